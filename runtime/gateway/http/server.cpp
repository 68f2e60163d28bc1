#include "runtime/gateway/http/server.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>

#include "runtime/gateway/http/call_threads.h"
#include "runtime/gateway/http/event_stream.h"
#include "runtime/gateway/http/request.h"

namespace policyc::gateway {
namespace {

constexpr std::size_t connection_limit = 256;
// Fewer than the connections, so that one without a call can always make room for a new one.
constexpr std::size_t call_limit = 240;
// Fewer than the calls, so that those who wait for jobs can never keep `cancel` out.
constexpr std::size_t waiting_call_limit = 192;
constexpr std::size_t call_limit_per_caller = 64;  // that wait, and as many that do not
constexpr Duration idle_time = seconds(30);
constexpr Duration parting_time = seconds(2);
constexpr Duration short_pause{20};
// Some clients send `{}` with every POST.
constexpr Size ignored_body_limit = kibibytes(1);

std::optional<uid_t> peer_user(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) return std::nullopt;
  return peer.uid;
}

bool send_body(net::Stream& stream, const Body& body) {
  bool is_sent = true;
  bool is_first = true;
  body.write([&](std::string_view piece) {
    // A client that reads quickly would otherwise keep the other connections waiting.
    if (!std::exchange(is_first, false)) net::give_way();
    is_sent = is_sent && stream.write(piece);
  });
  return is_sent;
}

enum class CallKind : std::uint8_t { brief, waiting };

struct Connection {
  net::Stream stream;
  int descriptor;  // the stream's
  std::optional<uid_t> user;
  const Caller* caller = nullptr;  // while a call of theirs is in progress
  CallKind kind = CallKind::brief;
  std::atomic<bool> must_stop_waiting = false;
  Instant idle_since = monotonic_time();
  bool is_dropped = false;

  // With POLLRDHUP, that the client has only stopped sending is enough.
  [[nodiscard]] bool has_hung_up(short events = 0) const {
    pollfd socket{.fd = descriptor, .events = events};
    return poll(&socket, 1, 0) > 0;
  }

  void drop() {
    is_dropped = true;
    stream.interrupt();
  }
};

class Server {
 public:
  Server(Gateway& gateway, const Caller* monitor) : gateway_(gateway), monitor_(monitor) {}

  void accept_from(const Listener& listener, net::Watched& socket) {
    while (!is_stopping_) {
      Fd accepted(accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (accepted) {
        start_connection(listener, std::move(accepted));
        net::give_way();
      } else if (errno == EAGAIN) {
        socket.wait(net::Readiness::readable);
      } else {
        net::pause_for(short_pause);  // out of descriptors or memory
      }
    }
  }

  void stop() {
    is_stopping_ = true;
    net::run_off_thread([&] { gateway_.shut_down(); });
    const Instant deadline = net::from_now(parting_time);
    while (!calls_of(nullptr).empty() && monotonic_time() < deadline) net::pause_for(short_pause);
    for (Connection* connection : connections_) connection->drop();
  }

 private:
  void start_connection(const Listener& listener, Fd accepted) {
    const bool is_local = !listener.socket_file.empty();
    const auto user = is_local ? peer_user(accepted.get()) : std::nullopt;
    const int descriptor = accepted.release();
    const auto started = net::start_task([this, &listener, descriptor, user] {
      Connection connection{net::Stream(Fd(descriptor)), descriptor, user};
      if (is_stopping_) return;
      make_room();
      const auto place = connections_.insert(connections_.end(), &connection);
      converse(connection, listener.tls.get());
      connections_.erase(place);
    });
    if (!started) close(descriptor);
  }

  // Refusing newcomers instead would let idle connections lock every caller out.
  void make_room() {
    std::size_t open = 0;
    Connection* idlest = nullptr;
    for (Connection* connection : connections_) {
      if (connection->is_dropped) continue;
      ++open;
      if (connection->caller != nullptr) continue;
      if (idlest == nullptr || connection->idle_since < idlest->idle_since) idlest = connection;
    }
    if (open >= connection_limit && idlest != nullptr) idlest->drop();
  }

  // Of one caller, or of all.
  [[nodiscard]] std::vector<Connection*> calls_of(const Caller* caller,
                                                  std::optional<CallKind> kind = {}) const {
    std::vector<Connection*> calls;
    std::ranges::copy_if(connections_, std::back_inserter(calls), [&](const Connection* other) {
      return other->caller != nullptr && (caller == nullptr || other->caller == caller) &&
             (!kind || other->kind == kind);
    });
    return calls;
  }

  // Over TCP, a client that has closed looks like one that has sent its request and is listening.
  // So such a wait is ended, with the job as it stands, when its place is needed.
  [[nodiscard]] bool await_place(const Caller* caller, CallKind kind, std::size_t limit) const {
    for (const Instant deadline = net::from_now(patience); monotonic_time() < deadline;) {
      const auto calls = calls_of(caller, kind);
      if (calls.size() < limit) return true;
      bool is_one_leaving = false;
      for (Connection* call : calls) {
        if (kind != CallKind::waiting || !call->has_hung_up(POLLRDHUP)) continue;
        call->must_stop_waiting = is_one_leaving = true;
      }
      if (!is_one_leaving) break;
      net::pause_for(short_pause);
    }
    return false;
  }

  OrRefusal<> take_place(Connection& connection, const Call& call) const {
    const CallKind kind = call.wait > Duration{} ? CallKind::waiting : CallKind::brief;
    if (kind == CallKind::waiting) std::ignore = await_place(nullptr, kind, waiting_call_limit);
    if (!await_place(call.caller, kind, call_limit_per_caller)) {
      return std::unexpected(refusal(
          429, fmt::format("this caller has {} requests {}", call_limit_per_caller,
                           kind == CallKind::waiting ? "that wait for jobs" : "in progress")));
    }
    // Others may have come in while this one waited its turn.
    const bool is_full =
        calls_of(nullptr).size() >= call_limit ||
        (kind == CallKind::waiting && calls_of(nullptr, kind).size() >= waiting_call_limit);
    if (is_full)
      return std::unexpected(refusal(503, "the gateway has too many requests in progress"));
    connection.caller = call.caller;
    connection.kind = kind;
    connection.must_stop_waiting = false;
    return {};
  }

  // On the call's own thread.
  Response carry_out(Call& call, const Connection& connection) {
    if (call.route->waits_itself || call.listener) return call.route->answer(gateway_, call);
    const Duration wait = std::exchange(call.wait, std::min(call.wait, follow_step));
    const Instant deadline = net::from_now(wait);
    Response response = call.route->answer(gateway_, call);
    if (wait == call.wait || response.job_under_way.empty()) return response;
    std::string().swap(call.body);
    return response_of(gateway_.follow_job(*call.caller, response.job_under_way, deadline, [&] {
      return connection.must_stop_waiting || connection.has_hung_up();
    }));
  }

  void converse(Connection& connection, SSL_CTX* tls) {
    net::Stream& stream = connection.stream;
    if (tls != nullptr) {
      net::Owned<SSL> session(SSL_new(tls));
      if (!session) return;
      SSL_set_accept_state(session.get());
      stream.limit_time(net::from_now(patience));
      if (!stream.start_tls(std::move(session))) return;
    }
    while (exchange(connection)) {
      // Requests that are already buffered would otherwise keep the other connections waiting.
      net::give_way();
      stream.limit_time(net::from_now(idle_time));
      if (stream.buffered().empty() && !stream.fill().value_or(false)) return;
    }
    stream.close_gently();
  }

  // False if the connection must close.
  bool exchange(Connection& connection) {
    net::MessageParser parser(net::MessageKind::request);
    std::optional<EventStream> events;
    auto answered = answer(connection, parser, events);
    const Response& response = answered ? *answered : answered.error();
    const net::Head& head = parser.head();
    const bool keeps_alive = answered && head.keeps_alive && !head.is_http_1_0 && !is_stopping_;

    net::Stream& stream = connection.stream;
    stream.limit_time(net::from_now(transfer_time), patience);
    const bool is_sent = events && (events->has_begun() || response.status == 200)
                             ? events->end_with(response)
                             : stream.write(head_of(response, keeps_alive)) &&
                                   (head.method == "HEAD" || send_body(stream, response.body)) &&
                                   stream.flush();
    if (!is_sent) connection.drop();
    connection.caller = nullptr;
    connection.idle_since = monotonic_time();
    return keeps_alive && !connection.is_dropped;
  }

  // A refusal may leave a part of the request unread, so it ends the connection.
  OrRefusal<Response> answer(Connection& connection, net::MessageParser& parser,
                             std::optional<EventStream>& events) {
    net::Stream& stream = connection.stream;
    if (auto read = read_head(stream, parser); !read) return std::unexpected(read.error());
    auto call = admit(gateway_, parser.head(), connection.user, stream.is_tls());
    if (!call) return std::unexpected(call.error());
    const Route& route = *call->route;
    if (route.is_public) return route.answer(gateway_, *call);

    if (auto taken = take_place(connection, *call); !taken) return std::unexpected(taken.error());
    call->is_monitor = call->caller == monitor_;

    const Size limit =
        route.body_schema.empty() ? ignored_body_limit : gateway_.config().largest_proposal;
    auto body = read_body(stream, parser, limit);
    if (!body) return std::unexpected(body.error());
    call->body = std::move(*body);

    Response response;
    if (call->wants_events) events.emplace(stream, !parser.head().is_http_1_0);
    const auto ran = threads_.run([&](const RunOnTask& on_task) {
      if (events) {
        call->listener = [&](const Printed& printed) {
          bool is_sent = false;
          on_task([&] { is_sent = events->send(printed); });
          return is_sent && !connection.must_stop_waiting && !connection.has_hung_up();
        };
      }
      response = carry_out(*call, connection);
    });
    if (!ran) return std::unexpected(refusal(503, ran.error().message));
    return response;
  }

  Gateway& gateway_;
  const Caller* monitor_;
  std::list<Connection*> connections_;
  CallThreads threads_;
  bool is_stopping_ = false;
};

}  // namespace

Result<> serve_http(Gateway& gateway, const Caller* monitor, std::vector<Listener> listeners,
                    Fd stop) {
  Server server(gateway, monitor);
  std::list<net::Watched> sockets;
  for (Listener& listener : listeners) {
    net::Watched& socket = sockets.emplace_back(std::move(listener.socket));
    TRY(net::start_task([&] { server.accept_from(listener, socket); }));
  }
  net::Watched signal(std::move(stop));
  TRY(net::start_task([&] {
    while (!signal.wait(net::Readiness::readable)) {
    }
    // The file goes first: once it looks stale, a successor may put its own there.
    remove_socket_files(listeners);
    for (const net::Watched& socket : sockets) shutdown(socket.get(), SHUT_RDWR);
    server.stop();
  }));
  net::run_tasks();
  return {};
}

}  // namespace policyc::gateway
