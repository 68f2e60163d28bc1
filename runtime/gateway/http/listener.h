// The sockets that `policygate serve` accepts connections on.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/net/openssl.h"

namespace policyc::gateway {

struct Listener {
  Fd socket;
  std::string name;         // "unix:PATH" or "http://127.0.0.1:8080"
  std::string socket_file;  // empty for TCP
  net::Owned<SSL_CTX> tls;
  bool is_for_members = false;  // of a cluster
};

// Replaces a socket file that nobody listens on, and nothing else.
Result<Listener> listen_on_socket_file(const std::string& path);
void remove_socket_files(const std::vector<Listener>& listeners);
// "HOST:PORT", where port 0 takes a free one. Without `tls`, the host must be loopback.
Result<Listener> listen_on_port(std::string_view host_and_port, net::Owned<SSL_CTX> tls);

// Both files are PEM, and may be the same one.
Result<net::Owned<SSL_CTX>> load_tls_identity(const std::string& certificate,
                                              const std::string& key);

// Of a Host field: is it `localhost` or a loopback address, with or without a port?
bool names_loopback(std::string_view host);

}  // namespace policyc::gateway
