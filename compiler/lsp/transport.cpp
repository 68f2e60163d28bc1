#include "compiler/lsp/transport.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler::lsp {
namespace {

constexpr std::string_view header_end = "\r\n\r\n";

Result<std::uint64_t> content_length(std::string_view header) {
  constexpr std::string_view name = "content-length:";
  for (const std::string_view line : split(header, '\n')) {
    if (!to_lower_ascii(line).starts_with(name)) continue;
    const std::string_view digits = trim(line.substr(name.size()));
    if (const auto length = parse_unsigned(digits)) return *length;
    return fail("the Content-Length `{}` is not a number of bytes", shortened(digits, 40));
  }
  return fail("a message has no Content-Length header");
}

}  // namespace

Result<bool> Transport::read_more() {
  std::array<char, 16384> buffer{};
  const std::size_t count = TRY(read_some(input_, buffer.data(), buffer.size()));
  unread_.append(buffer.data(), count);
  return count > 0;
}

Result<std::optional<std::uint64_t>> Transport::read_header() {
  while (!unread_.contains(header_end) && unread_.size() <= header_size_limit.bytes) {
    if (TRY(read_more())) continue;
    if (unread_.empty()) return std::nullopt;
    return fail("the input ends inside a message's header");
  }
  const std::size_t end = unread_.find(header_end);
  if (end > header_size_limit.bytes - header_end.size()) {
    return fail("a message's header is larger than {}", to_string(header_size_limit));
  }
  const std::uint64_t length = TRY(content_length(std::string_view(unread_).substr(0, end)));
  unread_.erase(0, end + header_end.size());
  return length;
}

Result<std::optional<std::string>> Transport::receive() {
  const auto length = TRY(read_header());
  if (!length) return std::nullopt;
  const bool fits = *length <= message_size_limit.bytes;
  std::string body;
  for (std::uint64_t missing = *length; missing > 0;) {
    if (unread_.empty() && !TRY(read_more())) return fail("the input ends inside a message");
    const std::size_t count = std::min(missing, unread_.size());
    if (fits) body.append(unread_, 0, count);
    unread_.erase(0, count);
    missing -= count;
  }
  if (fits) return body;
  return Failure(
      {fmt::format("a message is larger than {}", to_string(message_size_limit)), EFBIG});
}

bool Transport::has_input() const {
  pollfd waiting{.fd = input_, .events = POLLIN};
  return !unread_.empty() || (::poll(&waiting, 1, 0) > 0 && (waiting.revents & POLLIN) != 0);
}

Result<> Transport::send(Json::Object message) const {
  message["jsonrpc"] = "2.0";
  const std::string body = canonical_json(std::move(message));
  return write_all(output_, fmt::format("Content-Length: {}{}{}", body.size(), header_end, body));
}

}  // namespace policyc::compiler::lsp
