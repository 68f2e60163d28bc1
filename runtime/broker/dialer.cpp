#include "runtime/broker/dialer.h"

#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "runtime/base/base64.h"
#include "runtime/broker/http/wire.h"
#include "runtime/rules/network/address_kinds.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::broker {
namespace {

constexpr Duration connect_timeout = seconds(30);
// While another address is left to try.
constexpr Duration short_timeout = seconds(3);

Address address_of(const addrinfo& entry) {
  Address address{.is_v6 = entry.ai_family == AF_INET6};
  if (address.is_v6) {
    std::memcpy(address.bytes.data(), &reinterpret_cast<sockaddr_in6*>(entry.ai_addr)->sin6_addr,
                sizeof(in6_addr));
  } else {
    std::memcpy(address.bytes.data(), &reinterpret_cast<sockaddr_in*>(entry.ai_addr)->sin_addr,
                sizeof(in_addr));
  }
  return address;
}

Result<std::vector<Address>> ask_system(const std::string& host) {
  const addrinfo wanted{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  int error = 0;
  net::run_off_thread([&] { error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); });
  if (error != 0) return fail("cannot resolve {}: {}", host, gai_strerror(error));
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next)
    addresses.push_back(address_of(*entry));
  freeaddrinfo(found);
  return addresses;
}

// `open` takes an address and a deadline.
Result<Upstream> first_to_answer(const std::vector<Address>& addresses, Instant deadline,
                                 const auto& open) {
  Error error{"it has no address"};
  for (const Address& address : addresses) {
    const Duration wait_limit = &address == &addresses.back() ? connect_timeout : short_timeout;
    auto stream = open(address, std::min(deadline, net::from_now(wait_limit)));
    if (stream) return Upstream{std::move(*stream), address};
    error = std::move(stream.error());
  }
  return Failure(std::move(error));
}

}  // namespace

std::expected<Route, RefusedAddress> Route::judge(const std::string& host,
                                                  std::vector<Address> addresses,
                                                  const std::vector<std::string>& ranges) {
  for (Address& address : addresses) {
    address = unmapped(address);
    if (const auto judged = within(host, judge_address(ranges, address)); !judged)
      return std::unexpected(RefusedAddress{address, judged.error().message});
  }
  return Route(std::move(addresses));
}

Result<> Dialer::use_proxy(std::string_view text) {
  constexpr std::string_view scheme = "http://";
  if (!text.starts_with(scheme)) return fail("`upstream_proxy` must start with {}", scheme);
  text.remove_prefix(scheme.size());
  if (text.ends_with('/')) text.remove_suffix(1);
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    proxy_authorization_ = fmt::format("Proxy-Authorization: Basic {}\r\n",
                                       encode_base64(percent_decoded(text.substr(0, at))));
    text.remove_prefix(at + 1);
  }
  const auto url = parse_url(Protocol::http, text, "/");
  if (!url) return fail("`upstream_proxy` does not end in a host and a port");
  proxy_ = *url;
  return {};
}

Result<std::vector<Address>> Dialer::resolve(const std::string& host) const {
  if (const auto literal = parse_address(host)) return std::vector{*literal};
  const auto listed = hosts_.find(host);
  if (listed == hosts_.end()) return ask_system(host);
  std::vector<Address> addresses;
  addresses.reserve(listed->second.size());
  for (const std::string& text : listed->second) addresses.push_back(TRY(parse_address(text)));
  return addresses;
}

Result<Upstream> Dialer::connect(const Url& url, const Route& route, Instant deadline) {
  const auto open = [&](const Address& address, Instant until) {
    return proxy_ ? within("the upstream proxy", tunnel_to(address, url.port, until))
                  : net::Stream::connect(address, url.port, until);
  };
  Upstream upstream = TRY(within(url.host, first_to_answer(route.addresses(), deadline, open)));
  upstream.stream->limit_time(std::min(deadline, net::from_now(connect_timeout)));
  if (url.protocol == Protocol::https)
    TRY(within(url.host, upstream.stream->start_tls(TRY(trust_.new_session(url.host)))));
  upstream.stream->limit_time(deadline);
  return upstream;
}

Result<std::unique_ptr<net::Stream>> Dialer::tunnel_to(const Address& address, std::uint32_t port,
                                                       Instant deadline) const {
  if (!proxy_) broken_invariant("a tunnel needs a proxy");
  const auto open = [port = proxy_->port](const Address& proxy, Instant until) {
    return net::Stream::connect(proxy, port, until);
  };
  auto stream = TRY(first_to_answer(TRY(resolve(proxy_->host)), deadline, open)).stream;
  stream->limit_time(deadline);
  const std::string target = address.is_v6 ? fmt::format("[{}]:{}", to_string(address), port)
                                           : fmt::format("{}:{}", to_string(address), port);
  TRY(stream->write(
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", target, proxy_authorization_)));
  TRY(stream->flush());
  const auto answer = TRY(receive_response(*stream, "CONNECT"));
  if (!answer) return fail("it closed the connection");
  if (answer->head().status / 100 != 2) return fail("it answered {}", answer->head().status);
  return stream;
}

}  // namespace policyc::broker
