#include "runtime/gateway/http/server.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>

#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/e2b/service.h"
#include "runtime/gateway/http/call_threads.h"
#include "runtime/gateway/http/event_stream.h"
#include "runtime/gateway/http/guess_brake.h"
#include "runtime/gateway/http/relay.h"
#include "runtime/gateway/http/request.h"
#include "runtime/gateway/store/event_log.h"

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
// More than any of E2B's JSON.
constexpr Size rewindable_e2b_body = mebibytes(2);

std::optional<uid_t> peer_user(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) return std::nullopt;
  return peer.uid;
}

bool send_file(net::Stream& stream, int file, Size length) {
  stream.limit_time(net::from_now(time_for_file(length)), file_patience);
  std::string buffer(kibibytes(128).bytes, '\0');
  for (std::uint64_t sent = 0; sent < length.bytes; net::give_way()) {
    const ssize_t got = pread(file, buffer.data(), std::min(buffer.size(), length.bytes - sent),
                              static_cast<off_t>(sent));
    if (got <= 0 || !stream.write({buffer.data(), static_cast<std::size_t>(got)})) return false;
    sent += static_cast<std::uint64_t>(got);
  }
  return true;
}

bool send_body(net::Stream& stream, const Body& body) {
  if (body.file) return send_file(stream, body.file->get(), body.length);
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
  bool is_from_member;
  std::string peer = peer_name(descriptor, user);
  CallerPointer caller{};  // while a call of theirs is in progress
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
    must_stop_waiting = true;
    stream.interrupt();
  }
};

// One request, from its head to its answer.
struct Exchange {
  net::MessageParser parser{net::MessageKind::request};
  Instant started = monotonic_time();
  Hop hop{};
  std::string target{};
  std::string_view route{};
  bool is_public = false;
  CallerPointer caller{};
  std::optional<EventStream> events{};
  bool ends_as_event = false;  // if it succeeds, though no event came before
};

// The target and the fields are the client's own text, and may hold a secret.
void log_request(const Exchange& exchange, const Response& response, const Connection& connection) {
  const bool is_probe = exchange.is_public && response.status == 200;
  if (is_probe || exchange.parser.head().method.empty()) return;
  const auto took = std::chrono::duration_cast<Duration>(monotonic_time() - exchange.started);
  Json::Object fields{{"status", response.status}, {"ms", took.count()}, {"peer", connection.peer}};
  if (!exchange.route.empty()) fields["route"] = exchange.route;
  if (exchange.caller)
    fields[exchange.caller->is_reviewer ? "reviewer" : "caller"] = exchange.caller->name;
  const auto traces = values_of(exchange.parser.head().fields, "traceparent");
  if (std::string trace = traces.size() == 1 ? read_traceparent(traces[0]) : ""; !trace.empty())
    fields["traceparent"] = std::move(trace);
  log_event(response.has_wrong_token ? "wrong_token" : "request", std::move(fields));
}

class Server {
 public:
  Server(Gateway& gateway, std::optional<std::string> monitor)
      : gateway_(gateway), monitor_(std::move(monitor)) {}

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
      Connection connection{net::Stream(Fd(descriptor)), descriptor, user, listener.is_for_members};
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
      return other->caller != nullptr &&
             (caller == nullptr || other->caller->name == caller->name) &&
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

  OrRefusal<> take_place(Connection& connection, const CallerPointer& caller, CallKind kind) const {
    if (kind == CallKind::waiting) std::ignore = await_place(nullptr, kind, waiting_call_limit);
    if (!await_place(caller.get(), kind, call_limit_per_caller)) {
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
    connection.caller = caller;
    connection.kind = kind;
    connection.must_stop_waiting = false;
    return {};
  }

  // On the call's own thread.
  Response carry_out(Call& call) {
    // Its body may have taken a minute to arrive.
    if (call.caller) call.caller = gateway_.as_now(*call.caller);
    if (!call.caller) return response_of(caller_has_changed());
    const Instant deadline = net::from_now(std::min(call.wait, net::forever));
    Response response = call.route->answer(gateway_, call);
    if (call.route->waits_itself || call.listener || call.wait == Duration{} ||
        response.job_under_way.empty())
      return response;
    return response_of(
        gateway_.follow_job(*call.caller, response.job_under_way, deadline, call.is_abandoned));
  }

  // Nothing on one machine.
  std::optional<Relay> relay_for(Connection& connection, Exchange& exchange,
                                 const RunOnTask& on_task, std::function<bool()> is_abandoned) {
    if (gateway_.cluster() == nullptr) return std::nullopt;
    const auto send = [&](std::string_view bytes) {
      bool is_sent = false;
      on_task([&] {
        connection.stream.limit_time(net::from_now(transfer_time), file_patience);
        is_sent = connection.stream.write(bytes) && connection.stream.flush();
      });
      return is_sent;
    };
    return Relay(*gateway_.cluster(),
                 {exchange.parser.head(), exchange.target, exchange.hop, std::move(is_abandoned),
                  send, [&] { return exchange.parser.is_done(); }});
  }

  // Gives the call its ways to reach the connection, which only the connection's task may touch.
  void connect_call(Call& call, Connection& connection, Exchange& exchange,
                    const RunOnTask& on_task) {
    call.is_abandoned = [&] { return connection.must_stop_waiting || connection.has_hung_up(); };
    call.begin_waiting = [&] {
      bool may_wait = false;
      on_task([&] {
        may_wait = connection.kind == CallKind::waiting ||
                   take_place(connection, call.caller, CallKind::waiting);
      });
      return may_wait;
    };
    if (!exchange.events) return;
    call.send_message = [&](const Json& message) {
      on_task([&] {
        if (!exchange.events->send_message(message)) connection.must_stop_waiting = true;
      });
    };
    if (!call.route->can_stream) return;
    call.listener = [&](const Printed& printed) {
      bool is_sent = false;
      on_task([&] { is_sent = exchange.events->send(printed); });
      return is_sent && !call.is_abandoned();
    };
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
    while (serve_one(connection)) {
      // Requests that are already buffered would otherwise keep the other connections waiting.
      net::give_way();
      stream.limit_time(net::from_now(idle_time));
      if (stream.buffered().empty() && !stream.fill().value_or(false)) return;
    }
    stream.close_gently();
  }

  // False if the connection must close.
  bool serve_one(Connection& connection) {
    Exchange exchange;
    auto answered = answer(connection, exchange);
    const Response& response = answered ? *answered : answered.error();
    log_request(exchange, response, connection);
    if (response.has_wrong_token) {
      const Instant until = brake_.note_wrong_token(connection.peer);
      while (monotonic_time() < until && !connection.is_dropped && !is_stopping_)
        net::pause_for(short_pause);
    }
    const net::Head& head = exchange.parser.head();
    const bool keeps_alive = answered && head.keeps_alive && !head.is_http_1_0 && !is_stopping_;
    net::Stream& stream = connection.stream;
    stream.limit_time(net::from_now(transfer_time), patience);
    std::optional<EventStream>& events = exchange.events;
    const bool is_sent =
        response.is_sent ? !response.is_cut
        : events && (events->has_begun() || (exchange.ends_as_event && response.status == 200))
            ? events->end_with(response)
            : stream.write(head_of(response, keeps_alive)) &&
                  (head.method == "HEAD" || send_body(stream, response.body)) && stream.flush();
    if (!is_sent) connection.drop();
    connection.caller = nullptr;
    connection.idle_since = monotonic_time();
    return keeps_alive && !connection.is_dropped;
  }

  // A refusal may leave a part of the request unread, so it ends the connection.
  OrRefusal<Response> answer(Connection& connection, Exchange& exchange) {
    net::Stream& stream = connection.stream;
    net::MessageParser& parser = exchange.parser;
    if (auto read = read_head(stream, parser); !read) return std::unexpected(read.error());
    const Result<Hop> hop =
        connection.is_from_member ? read_hop(parser.head()) : Hop{.user = connection.user};
    if (!hop) return std::unexpected(refusal(400, hop.error().message));
    const auto target = check_head(parser.head(), hop->user, stream.is_tls());
    if (!target) return std::unexpected(target.error());
    exchange.hop = *hop;
    exchange.target = *target;
    if (e2b::Service::owns(*target)) return answer_e2b(connection, exchange);
    auto call = admit(gateway_, parser.head(), *target, hop->user);
    if (!call) return std::unexpected(call.error());
    const Route& route = *call->route;
    exchange.route = route.name;
    exchange.is_public = route.audience == Audience::anybody;
    exchange.caller = call->caller;
    if (exchange.is_public) return route.answer(gateway_, *call);
    const CallKind kind = call->wait > Duration{} ? CallKind::waiting : CallKind::brief;
    if (auto taken = take_place(connection, call->caller, kind); !taken)
      return std::unexpected(taken.error());
    call->is_monitor = call->caller->name == monitor_;
    if (route.body_schema == raw_bytes) return answer_upload(*call, {stream, parser, true});

    const auto config = gateway_.config();
    ReceivedBody body(budget_, config->state.path);
    call->body = &body;
    const Size limit = route.body_schema.empty() ? ignored_body_limit : config->largest_proposal;
    if (auto read = read_body(stream, parser, limit, body); !read)
      return std::unexpected(read.error());
    if (call->takes_events) exchange.events.emplace(stream, !parser.head().is_http_1_0);
    exchange.ends_as_event = route.can_stream;
    Response response;
    const auto ran = threads_.run([&](const RunOnTask& on_task) {
      connect_call(*call, connection, exchange, on_task);
      auto relay = relay_for(connection, exchange, on_task, call->is_abandoned);
      const auto answer_here = [&](Placement placement) {
        call->placement = placement;
        return carry_out(*call);
      };
      if (relay) {
        call->relay = &*relay;
        body.keep();
      }
      response =
          relay ? relay->answer(answer_here, [&] { return body.rewind(); }) : carry_out(*call);
    });
    if (!ran) return std::unexpected(refusal(503, ran.error().message));
    return response;
  }

  // The call's thread hashes and writes each piece, while this task reads none.
  OrRefusal<Response> answer_upload(Call& call, BodyPieces pieces) {
    OrRefusal<std::string_view> piece;
    Response response;
    const auto ran = threads_.run([&](const RunOnTask& on_task) {
      call.upload = [&]() -> Result<std::string_view> {
        on_task([&] { piece = pieces.next(); });
        if (!piece) return fail("the upload was cut");
        return *piece;
      };
      response = call.route->answer(gateway_, call);
    });
    if (!ran) return std::unexpected(refusal(503, ran.error().message));
    if (!piece) return std::unexpected(std::move(piece.error()));
    if (response.status != 200) return std::unexpected(std::move(response));
    return response;
  }

  OrRefusal<Response> answer_e2b(Connection& connection, Exchange& exchange) {
    const net::Head& head = exchange.parser.head();
    auto admitted = e2b_.admit(head, exchange.target);
    if (!admitted) return std::unexpected(response_of(std::move(admitted.error())));
    exchange.route = admitted->name;
    exchange.caller = admitted->caller;
    if (auto taken = take_place(connection, admitted->caller,
                                admitted->may_wait ? CallKind::waiting : CallKind::brief);
        !taken) {
      const e2b::Refusal full{e2b::Cause::rate_limited,
                              "too many calls of yours, or of all callers, are in progress"};
      return std::unexpected(response_of(e2b::answer_of(full, e2b::Dialect::rest)));
    }
    EventStream& stream = exchange.events.emplace(connection.stream, !head.is_http_1_0);
    BodyPieces pieces(connection.stream, exchange.parser, true);
    Response response;
    const auto ran = threads_.run([&](const RunOnTask& on_task) {
      const auto read = [&]() -> Result<std::string_view> {
        OrRefusal<std::string_view> piece;
        if (!exchange.parser.is_done()) on_task([&] { piece = pieces.next(); });
        return piece ? Result<std::string_view>(*piece)
                     : fail("the request's body was cut, or is malformed");
      };
      const auto send = [&](std::string_view type, std::string_view bytes) {
        bool is_sent = false;
        on_task([&] { is_sent = stream.send_bytes(type, bytes); });
        return is_sent;
      };
      // No SDK stops sending while it still listens.
      const auto has_left = [&] { return connection.has_hung_up(POLLRDHUP); };
      auto relay = relay_for(connection, exchange, on_task,
                             [&] { return connection.must_stop_waiting || has_left(); });
      // A call to a sandbox that is here is never passed on.
      RewindableBody body(read, relay && !admitted->sandbox ? rewindable_e2b_body : Size{});
      const auto answer_here = [&](Placement placement) {
        return response_of(e2b_.answer(
            head, *admitted,
            {body.rewind(), send, has_left, placement, relay ? relay->asking() : nullptr}));
      };
      response = relay ? relay->answer(answer_here, [&] { return body.rewind(); })
                       : answer_here(Placement::here);
    });
    if (!ran) return std::unexpected(refusal(503, ran.error().message));
    if (!exchange.parser.is_done()) return std::unexpected(std::move(response));
    return response;
  }

  Gateway& gateway_;
  e2b::Service e2b_{gateway_};
  std::optional<std::string> monitor_;
  std::list<Connection*> connections_;
  BodyBudget budget_;
  GuessBrake brake_;
  CallThreads threads_;
  bool is_stopping_ = false;
};

}  // namespace

Result<> serve_http(Gateway& gateway, const std::optional<std::string>& monitor,
                    std::vector<Listener> listeners, int signals) {
  Server server(gateway, monitor);
  std::list<net::Watched> sockets;
  for (Listener& listener : listeners) {
    net::Watched& socket = sockets.emplace_back(std::move(listener.socket));
    TRY(net::start_task([&] { server.accept_from(listener, socket); }));
  }
  TRY(net::start_task([&] {
    obey_signals(gateway, monitor, listeners, signals);
    // The file goes first: once it looks stale, a successor may put its own there.
    remove_socket_files(listeners);
    for (const net::Watched& socket : sockets) shutdown(socket.get(), SHUT_RDWR);
    server.stop();
  }));
  net::run_tasks();
  return {};
}

}  // namespace policyc::gateway
