#include "runtime/gateway/remote/endpoint.h"

#include "tests/unit/support.h"

namespace policyc::gateway {
namespace {

TEST_CASE("an address names a socket, or a host with its port and path") {
  CHECK(must(parse_endpoint("unix:/run/a b")).socket_file == "/run/a b");
  const Endpoint hook = must(parse_endpoint("https://Hooks.example.test/a?key=1"));
  CHECK(hook.has_tls);
  CHECK(hook.host + " " + hook.port + " " + hook.path == "hooks.example.test 443 /a?key=1");
  const Endpoint local = must(parse_endpoint("http://[::1]:8080"));
  CHECK(local.host + " " + local.port + " " + local.authority == "::1 8080 [::1]:8080");
}

TEST_CASE("nothing leaves this host in the clear, and no address can add a header") {
  for (const char* address :
       {"http://example.test", "http://127.0.0.1.example.test", "http://10.0.0.1:80"})
    CHECK(error_of(parse_endpoint(address)).contains("only for loopback"));
  for (const char* address :
       {"", "unix:", "localhost:80", "https://", "https://a:99999", "https://a:", "https://me@a",
        "http://localhost@example.test", "https://a/\r\nX: y", "https://a?b"})
    CHECK_FALSE(parse_endpoint(address).has_value());
}

}  // namespace
}  // namespace policyc::gateway
