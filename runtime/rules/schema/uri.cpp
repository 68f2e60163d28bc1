#include "runtime/rules/schema/uri.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t uri_length_limit = 2048;

// Each part keeps its punctuation: "https:", "//host", "/a/b", "?query".
struct UriParts {
  std::string scheme;
  std::string authority;
  std::string path;
  std::string query;
};

UriParts split_uri(std::string_view text) {
  const auto take = [&](std::size_t length) {
    std::string part(text.substr(0, length));
    text.remove_prefix(part.size());
    return part;
  };
  UriParts parts;
  const std::size_t colon = text.find_first_of(":/?");
  if (colon != std::string_view::npos && text[colon] == ':') parts.scheme = take(colon + 1);
  if (text.starts_with("//")) parts.authority = take(text.find_first_of("/?", 2));
  parts.path = take(text.find('?'));
  parts.query = text;
  return parts;
}

std::string without_dot_segments(std::string_view path) {
  const std::size_t root = path.starts_with('/') ? 1 : 0;
  const std::vector<std::string_view> segments = split(path, '/');
  std::vector<std::string> kept;
  for (const std::string_view& segment : segments) {
    if (segment == ".." && kept.size() > root) kept.pop_back();
    if (segment != "." && segment != "..") {
      kept.emplace_back(segment);
    } else if (&segment == &segments.back()) {
      kept.emplace_back();
    }
  }
  return join(kept, "/");
}

std::string resolve_resource(const UriParts& base, UriParts target) {
  if (target.scheme.empty() && target.authority.empty()) {
    target.authority = base.authority;
    if (target.path.empty()) {
      target.path = base.path;
      if (target.query.empty()) target.query = base.query;
    } else if (!target.path.starts_with('/')) {
      const bool bare_host = base.path.empty() && !base.authority.empty();
      target.path.insert(0, bare_host ? "/" : base.path.substr(0, base.path.rfind('/') + 1));
    }
  }
  if (target.scheme.empty()) target.scheme = base.scheme;
  return target.scheme + target.authority + without_dot_segments(target.path) + target.query;
}

Result<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
        return fail("`%` in a URI must be followed by two hexadecimal digits");
      }
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::string unescaped_token(std::string_view token) {
  std::string name;
  while (!token.empty()) {
    const bool escape = token.starts_with("~0") || token.starts_with("~1");
    name += token.starts_with("~1") ? '/' : token.front();
    token.remove_prefix(escape ? 2 : 1);
  }
  return name;
}

std::optional<JsonView> find_item(JsonView array, std::string_view token) {
  std::size_t index = 0;
  std::from_chars(token.begin(), token.end(), index);
  if (index >= array.part_count() || std::to_string(index) != token) return std::nullopt;
  return array.part(index);
}

}  // namespace

Result<SchemaUri> resolve_uri(std::string_view base, std::string_view reference) {
  if (base.size() + reference.size() > uri_length_limit) {
    return fail("a URI and its base may hold at most {} bytes", uri_length_limit);
  }
  const std::size_t hash = std::min(reference.find('#'), reference.size());
  std::string fragment =
      TRY(percent_decoded(reference.substr(std::min(hash + 1, reference.size()))));
  return SchemaUri{resolve_resource(split_uri(base), split_uri(reference.substr(0, hash))),
                   std::move(fragment)};
}

std::optional<JsonView> follow_json_pointer(JsonView root, std::string_view pointer) {
  if (pointer.empty()) return root;
  std::optional<JsonView> value = root;
  for (const std::string_view token : split(pointer.substr(1), '/')) {
    value = value->is_array() ? find_item(*value, token) : value->find(unescaped_token(token));
    if (!value) break;
  }
  return value;
}

}  // namespace policyc
