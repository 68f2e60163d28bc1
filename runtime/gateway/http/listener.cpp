#include "runtime/gateway/http/listener.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"

namespace policyc::gateway {
namespace {

constexpr int socket_type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

template <typename SocketAddress>
sockaddr* generic(SocketAddress& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

Result<> remove_stale_socket(const std::string& path, sockaddr_un& address) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return fail("{} exists and is not a socket", path);
  const Fd probe(socket(AF_UNIX, socket_type, 0));
  if (connect(probe.get(), generic(address), sizeof address) == 0 || errno == EAGAIN)
    return fail("another program is listening on {}", path);
  if (errno != ECONNREFUSED) return fail_errno("cannot tell whether {} is in use", path);
  if (unlink(path.c_str()) != 0) return fail_errno("cannot remove the stale socket {}", path);
  return {};
}

Result<Address> parse_host(std::string_view host) {
  return parse_address(to_lower_ascii(host) == "localhost" ? "127.0.0.1" : host);
}

bool is_loopback(const Address& address) {
  return address.is_v6 ? address == *parse_address("::1") : address.bytes[0] == 127;
}

// Gives the port, which the kernel chooses if `port` is 0.
Result<std::uint16_t> bind_port(int socket, const Address& address, std::uint16_t port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::memcpy(&v4.sin_addr, address.bytes.data(), sizeof v4.sin_addr);
  std::memcpy(&v6.sin6_addr, address.bytes.data(), sizeof v6.sin6_addr);
  sockaddr* chosen = address.is_v6 ? generic(v6) : generic(v4);
  socklen_t length = address.is_v6 ? sizeof v6 : sizeof v4;
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(socket, chosen, length) != 0 || listen(socket, SOMAXCONN) != 0 ||
      getsockname(socket, chosen, &length) != 0)
    return fail_errno("cannot listen on {} port {}", to_string(address), port);
  return ntohs(address.is_v6 ? v6.sin6_port : v4.sin_port);
}

// OpenSSL's first error is the cause, and its last only says which layer gave up.
Failure fail_loading(std::string_view what, const std::string& path) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return fail("cannot use {} as the TLS {}: {}", path, what,
              reason != nullptr ? reason : "it is not PEM");
}

}  // namespace

Result<Listener> listen_on_socket_file(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path)
    return fail("a socket's path must have 1 to {} bytes", sizeof address.sun_path - 1);
  path.copy(address.sun_path, path.size());

  // A socket looks stale between another gateway's bind and its listen, so they take turns. Anyone
  // who can read the folder can hold this lock, so the wait for it is short.
  const std::string folder_path = path.substr(0, path.rfind('/') + 1) + ".";
  const Fd folder = TRY(open_file(folder_path, O_RDONLY | O_DIRECTORY));
  for (int tries = 0; tries < 100 && flock(folder.get(), LOCK_EX | LOCK_NB) != 0; ++tries)
    usleep(10'000);
  TRY(remove_stale_socket(path, address));

  Fd made(socket(AF_UNIX, socket_type, 0));
  if (!made || bind(made.get(), generic(address), sizeof address) != 0)
    return fail_errno("cannot make the socket {}", path);
  // Callers are other users. Each request is authenticated, and the folder says who may try.
  if (fchmodat(AT_FDCWD, path.c_str(), 0666, AT_SYMLINK_NOFOLLOW) != 0 ||
      listen(made.get(), SOMAXCONN) != 0)
    return fail_errno("cannot listen on {}", path);
  return Listener{.socket = std::move(made), .name = "unix:" + path, .socket_file = path};
}

void remove_socket_files(const std::vector<Listener>& listeners) {
  for (const Listener& listener : listeners) {
    if (!listener.socket_file.empty()) unlink(listener.socket_file.c_str());
  }
}

Result<Listener> listen_on_port(std::string_view host_and_port, net::Owned<SSL_CTX> tls) {
  const std::size_t colon = host_and_port.rfind(':');
  const std::string_view host = host_and_port.substr(0, colon);
  const auto address = parse_host(host);
  const auto port = parse_unsigned(host_and_port.substr(colon + 1));
  if (!address || !port || *port > UINT16_MAX || address->is_v6 != host.starts_with('['))
    return fail("`{}` is not an address and a port, such as 127.0.0.1:8080 or [::1]:8080",
                host_and_port);
  if (!tls && !is_loopback(*address))
    return fail(
        "{} is not a loopback address, and tokens would cross the network in the clear: "
        "set `tls` in the configuration",
        host);

  Fd made(socket(address->is_v6 ? AF_INET6 : AF_INET, socket_type, 0));
  if (!made) return fail_errno("cannot make a socket");
  const std::uint16_t bound =
      TRY(bind_port(made.get(), *address, static_cast<std::uint16_t>(*port)));
  return Listener{.socket = std::move(made),
                  .name = fmt::format("{}://{}:{}", tls ? "https" : "http", host, bound),
                  .tls = std::move(tls)};
}

Result<net::Owned<SSL_CTX>> load_tls_identity(const std::string& certificate,
                                              const std::string& key) {
  net::Owned<SSL_CTX> context = TRY(net::make_tls_context());
  // A service has nobody to ask for a pass phrase.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()) != 1)
    return fail_loading("certificate", certificate);
  if (SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1)
    return fail_loading("key", key);
  return context;
}

bool names_loopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_unsigned(host.substr(colon + 1)))
    host = host.substr(0, colon);
  const auto address = parse_host(host);
  return address && is_loopback(*address);
}

}  // namespace policyc::gateway
