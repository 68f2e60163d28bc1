#include "runtime/rules/network/url_path.h"

#include <algorithm>
#include <boost/url/grammar/hexdig_chars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <optional>

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t escape_length = 3;
constexpr char inner_slash = '\0';

std::optional<char> escape_at_start(std::string_view text) {
  if (text.size() < escape_length || text[0] != '%') return std::nullopt;
  const auto high = boost::urls::grammar::hexdig_value(text[1]);
  const auto low = boost::urls::grammar::hexdig_value(text[2]);
  if (high < 0 || low < 0) return std::nullopt;
  return static_cast<char>((high * 16) + low);
}

// `rewrite` is given each escape's byte and its spelling.
std::string with_escapes_rewritten(std::string_view text, const auto& rewrite) {
  std::string result;
  while (!text.empty()) {
    const auto byte = escape_at_start(text);
    if (byte) {
      result += rewrite(*byte, text.substr(0, escape_length));
    } else {
      result += text.front();
    }
    text.remove_prefix(byte ? escape_length : 1);
  }
  return result;
}

std::string with_segments_decoded(std::string_view path) {
  return with_escapes_rewritten(
      path, [](char byte, std::string_view) { return byte == '/' ? inner_slash : byte; });
}

std::string split_at(char separator, std::string path) {
  std::ranges::replace(path, separator, '/');
  return path;
}

std::string without_parameters(std::string_view path) {
  std::string result;
  bool in_parameters = false;
  for (const char letter : path) {
    in_parameters = letter == ';' || (in_parameters && letter != '/');
    if (!in_parameters) result += letter;
  }
  return result;
}

Result<> check_escapes(std::string_view path) {
  for (std::size_t index = 0; index < path.size(); ++index) {
    if (path[index] == '%' && !escape_at_start(path.substr(index)))
      return fail("a `%` in a path must start an escape such as %25");
  }
  std::string text(path);
  for (std::size_t depth = 0; depth <= escape_depth_limit; ++depth) {
    std::string decoded = percent_decoded(text);
    if (decoded == text) return {};
    if (decoded.contains('\0')) return fail("a path cannot hold %00");
    text = std::move(decoded);
  }
  return fail("a path can be percent-encoded at most {} times over", escape_depth_limit);
}

Result<> check_segments(std::string_view reading) {
  if (reading.contains("//")) return fail("a path cannot have an empty segment, in any spelling");
  for (const std::string_view segment : split(reading, '/')) {
    if (segment == "." || segment == "..")
      return fail("a path cannot have a `.` or `..` segment, in any spelling");
  }
  return {};
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  return with_escapes_rewritten(text, [](char byte, std::string_view) { return byte; });
}

std::string with_upper_escapes(std::string_view path) {
  return with_escapes_rewritten(path, [](char byte, std::string_view) {
    return fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  });
}

Result<std::string> normalise_url_path(std::string_view path) {
  if (!path.starts_with('/')) return fail("a path must start with `/`");
  TRY(check_escapes(path));
  std::string normal = with_escapes_rewritten(path, [](char byte, std::string_view spelling) {
    return boost::urls::unreserved_chars(byte) ? std::string(1, byte) : std::string(spelling);
  });
  const auto readings = TRY(path_readings(normal, Parameters::may_be_dropped));
  for (const std::string& reading : readings) TRY(check_segments(reading));
  return normal;
}

Result<std::vector<std::string>> path_readings(std::string_view path, Parameters parameters) {
  std::vector<std::string> readings{with_upper_escapes(path)};
  if (!path.contains('%') && !path.contains(';')) return readings;
  const auto add = [&](std::string reading) {
    if (std::ranges::find(readings, reading) == readings.end())
      readings.push_back(std::move(reading));
  };
  for (std::size_t next = 0; next < readings.size(); ++next) {
    if (readings.size() > path_readings_limit)
      return fail("servers could read this path in more than {} ways", path_readings_limit);
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): adding moves the readings.
    const std::string reading = readings[next];
    add(with_segments_decoded(reading));
    add(split_at(inner_slash, reading));
    add(split_at('\\', reading));
    if (parameters == Parameters::may_be_dropped) add(without_parameters(reading));
  }
  return readings;
}

}  // namespace policyc
