#include "runtime/gateway/remote/http_client.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/net/openssl.h"
#include "runtime/net/parser.h"
#include "runtime/rules/network/address.h"

namespace policyc::gateway {
namespace {

constexpr Duration waiting_step{250};

void limit_waits(int socket, Duration patience) {
  const timeval limit{.tv_sec = patience / seconds(1),
                      .tv_usec = (patience % seconds(1)).count() * 1000};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit);
}

// The limit on sending also bounds `connect`.
Fd connect_within(Duration patience, const sockaddr* address, socklen_t length) {
  Fd opened(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  limit_waits(opened.get(), patience);
  const int on = 1;
  if (address->sa_family != AF_UNIX)
    setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(opened.get(), address, length) != 0) opened.reset();
  return opened;
}

Result<Fd> connect_to(const Endpoint& endpoint, Duration patience) {
  if (!endpoint.socket_file.empty()) {
    sockaddr_un address{.sun_family = AF_UNIX};
    endpoint.socket_file.copy(address.sun_path, sizeof address.sun_path - 1);
    if (Fd opened = connect_within(patience, reinterpret_cast<sockaddr*>(&address), sizeof address))
      return opened;
    return fail_errno("cannot connect to {}", endpoint.socket_file);
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &hints, &found))
    return fail("cannot find {}: {}", endpoint.host, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  for (const addrinfo* it = found; it != nullptr; it = it->ai_next) {
    if (Fd opened = connect_within(patience, it->ai_addr, it->ai_addrlen)) return opened;
  }
  return fail_errno("cannot connect to {}", endpoint.authority);
}

Result<net::Owned<SSL>> session_that_checks_host(const HttpClient& client) {
  const std::string& host = client.endpoint.host;
  const net::Owned<SSL_CTX> context = TRY(net::make_tls_context());
  if ((client.ca_file ? SSL_CTX_load_verify_file(context.get(), client.ca_file->c_str())
                      : SSL_CTX_set_default_verify_paths(context.get())) != 1)
    return net::fail_openssl("cannot read the trusted certificates");
  net::Owned<SSL> session(SSL_new(context.get()));
  if (!session || SSL_set1_host(session.get(), host.c_str()) != 1 ||
      (!parse_address(host) && SSL_set_tlsext_host_name(session.get(), host.c_str()) != 1))
    return net::fail_openssl("cannot start TLS");
  SSL_set_verify(session.get(), SSL_VERIFY_PEER, nullptr);
  return session;
}

Result<net::Owned<SSL>> start_tls(const HttpClient& client, int socket) {
  net::Owned<SSL> session =
      client.make_tls_session ? client.make_tls_session() : TRY(session_that_checks_host(client));
  if (!session || SSL_set_fd(session.get(), socket) != 1)
    return net::fail_openssl("cannot start TLS");
  if (SSL_connect(session.get()) == 1) return session;
  const long verdict = SSL_get_verify_result(session.get());
  if (verdict == X509_V_OK) return net::fail_openssl("the TLS handshake failed");
  ERR_clear_error();
  return fail("the certificate of {} is not trusted: {}", client.endpoint.host,
              X509_verify_cert_error_string(verdict));
}

class Connected {
 public:
  Connected(int socket, net::Owned<SSL> tls, const HttpRequest& request)
      : socket_(socket), tls_(std::move(tls)), request_(request) {
    if (tls_ && request.keeps_waiting) limit_waits(socket, waiting_step);
  }

  Result<> send(std::string_view bytes) {
    if (!tls_) return write_all(socket_, bytes);
    for (std::size_t sent = 0; SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &sent) != 1;) {
      if (!may_try_again()) return net::fail_openssl("cannot send the request");
    }
    return {};
  }

  // A body that cannot be read is not ended, so the server never takes a part for the whole.
  Result<> send_chunks() {
    for (bool is_last = false; !is_last;) {
      const Result<std::string_view> piece = request_.body();
      if (!piece) {
        shutdown(socket_, SHUT_RDWR);
        return Failure(piece.error());
      }
      TRY(send(fmt::format("{:x}\r\n{}\r\n", piece->size(), *piece)));
      is_last = piece->empty();
    }
    return {};
  }

  Result<net::Head> receive(const BodySink& sink) {
    net::MessageParser parser(request_.method == "HEAD" ? net::MessageKind::response_without_body
                                                        : net::MessageKind::response);
    for (std::size_t length = 0; length == 0;) {
      if (!TRY(fill())) return fail("the connection closed with no answer");
      length = TRY(parser.read_head(unread_));
      unread_.erase(0, length);
    }
    if (request_.on_head) TRY(request_.on_head(parser.head()));
    while (!parser.is_done()) {
      const net::BodyStep step = TRY(parser.read_body(unread_));
      if (!step.piece.empty()) TRY(sink(parser.head(), step.piece));
      unread_.erase(0, step.consumed);
      if (step.consumed == 0 && !TRY(fill())) TRY(parser.end_of_input());
    }
    return parser.head();
  }

 private:
  bool may_try_again() {
    const int error = SSL_get_error(tls_.get(), 0);
    return (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) &&
           request_.keeps_waiting && request_.keeps_waiting();
  }

  // False at the end.
  Result<bool> fill() {
    std::array<char, 65536> buffer;  // NOLINT(*-member-init): only what is read is used
    std::size_t length = 0;
    if (!tls_) length = TRY(read_some(socket_, buffer.data(), buffer.size()));
    while (tls_ && SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &length) != 1 &&
           SSL_get_error(tls_.get(), 0) != SSL_ERROR_ZERO_RETURN) {
      if (!may_try_again()) return net::fail_openssl("the answer was cut short");
    }
    unread_.append(buffer.data(), length);
    return length > 0;
  }

  int socket_;
  net::Owned<SSL> tls_;
  const HttpRequest& request_;
  std::string unread_;
};

std::string text_of(const HttpClient& client, const HttpRequest& request) {
  net::Fields fields = request.fields;
  fields.insert(fields.end(), {{"Host", client.endpoint.authority}, {"Connection", "close"}});
  if (!client.token.empty()) fields.push_back({"Authorization", "Bearer " + client.token});
  if (request.body) fields.push_back({"Transfer-Encoding", "chunked"});
  if (!request.json.empty())
    fields.insert(fields.end(), {{"Content-Type", "application/json"},
                                 {"Content-Length", std::to_string(request.json.size())}});
  const std::string target = client.endpoint.path + request.path;
  return fmt::format("{} {} HTTP/1.1\r\n{}\r\n{}", request.method, target.empty() ? "/" : target,
                     net::field_lines(fields), request.json);
}

Result<net::Head> exchange(const HttpClient& client, int socket, const HttpRequest& request,
                           const BodySink& sink) {
  Connected server(socket, client.endpoint.has_tls ? TRY(start_tls(client, socket)) : nullptr,
                   request);
  if (request.on_sending) request.on_sending();
  // A server that refuses the request may close before it has read it all, and says why.
  Result<> sent = server.send(text_of(client, request));
  if (sent && request.body) sent = server.send_chunks();
  Result<net::Head> head = server.receive(sink);
  if (!head) TRY(sent);
  return head;
}

}  // namespace

Result<net::Head> HttpClient::call(const HttpRequest& request, const BodySink& sink) const {
  const Fd socket = TRY(connect_to(endpoint, request.patience));
  if (request.on_socket) request.on_socket(socket.get());
  Result<net::Head> head = exchange(*this, socket.get(), request, sink);
  if (request.on_socket) request.on_socket(-1);
  return head;
}

Result<std::string> HttpClient::fetch(const HttpRequest& request, Size limit) const {
  std::string body;
  const net::Head head =
      TRY(call(request, [&](const net::Head& of, std::string_view piece) -> Result<> {
        body += piece;
        const Size most = of.status == 200 ? limit : kibibytes(64);
        return body.size() <= most.bytes ? Result<>()
                                         : fail("the answer is larger than {}", to_string(most));
      }));
  if (head.status == 200) return body;
  const Json answer = parse_json(body).value_or(Json());
  const Json* error = answer.find("error");
  const Json* message = error != nullptr ? error->find("message") : nullptr;
  const bool has_message = message != nullptr && message->if_string() != nullptr;
  return Failure(
      Error{fmt::format("the gateway answered {}{}", head.status,
                        has_message ? ": " + shortened(*message->if_string(), 2000) : ""),
            head.status == 404 ? ENOENT : 0});
}

Option token_file_option() {
  return {"--token-file", Arity::optional, "FILE",
          "Holds the gateway's token; by default it is $POLICYGATE_TOKEN"};
}

Option ca_option() {
  return {"--ca", Arity::optional, "FILE",
          "The certificates to trust in the gateway, in place of the system's"};
}

Result<HttpClient> gateway_client(const std::string& address, const Arguments& arguments) {
  HttpClient client{TRY(parse_endpoint(address)), arguments.find("--ca")};
  while (client.endpoint.path.ends_with('/')) client.endpoint.path.pop_back();
  const char* variable = std::getenv("POLICYGATE_TOKEN");
  const auto file = arguments.find("--token-file");
  const std::string given = file ? from_saved_text(TRY(read_file(*file, kibibytes(8))))
                            : variable != nullptr ? variable
                                                  : "";
  client.token = trim(given);
  if ((file && client.token.empty()) || printable(client.token) != client.token)
    return fail("a token is one line of text");
  return client;
}

}  // namespace policyc::gateway
