#include "runtime/broker/http/head.h"

#include <algorithm>
#include <array>
#include <span>

#include "runtime/support/text.h"

namespace policyc {
namespace {

using Patterns = std::span<const std::string_view>;

constexpr auto hop_by_hop = std::to_array<std::string_view>(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "content-length", "upgrade",
     "http2-settings", "proxy", "proxy-*"});

constexpr auto overrides = std::to_array<std::string_view>(
    {"host", "expect", "forwarded", "x-forwarded", "x-forwarded-*", "x-http-method*",
     "x-method-override", "x-original-*", "x-rewrite-*", "x-override-url", "x-host",
     "x-http-host-override", "x-http-destinationurl", "x-real-ip", "x-envoy-*", "x-middleware-*"});

// It would send the client to another protocol or host.
constexpr auto alternatives = std::to_array<std::string_view>({"alt-svc"});

char folded(char letter) {
  if (letter == '_') return '-';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool is_same_name(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, {}, folded, folded);
}

bool matches(std::string_view pattern, std::string_view name) {
  if (!pattern.ends_with('*')) return is_same_name(pattern, name);
  pattern.remove_suffix(1);
  return is_same_name(pattern, name.substr(0, pattern.size()));
}

Fields end_to_end(const Fields& fields, Patterns also_dropped) {
  std::vector<std::string> named = items_of(fields, "connection");
  std::ranges::sort(named);
  Fields kept;
  for (const Field& field : fields) {
    const auto is_it = [&](std::string_view pattern) { return matches(pattern, field.name); };
    if (std::ranges::none_of(hop_by_hop, is_it) && std::ranges::none_of(also_dropped, is_it) &&
        !std::ranges::binary_search(named, to_lower_ascii(field.name)))
      kept.push_back(field);
  }
  return kept;
}

}  // namespace

std::vector<std::string_view> values_of(const Fields& fields, std::string_view pattern) {
  std::vector<std::string_view> values;
  for (const Field& field : fields) {
    if (matches(pattern, field.name)) values.emplace_back(field.value);
  }
  return values;
}

std::vector<std::string> items_of(const Fields& fields, std::string_view pattern) {
  std::vector<std::string> items;
  for (const std::string_view value : values_of(fields, pattern)) {
    for (const std::string_view item : split(value, ',')) {
      if (!trim(item).empty()) items.push_back(to_lower_ascii(trim(item)));
    }
  }
  return items;
}

void remove_fields(Fields& fields, std::string_view pattern) {
  std::erase_if(fields, [&](const Field& field) { return matches(pattern, field.name); });
}

void set_field(Fields& fields, Field field) {
  std::erase_if(fields, [&](const Field& other) { return is_same_name(field.name, other.name); });
  fields.push_back(std::move(field));
}

Fields request_fields_to_forward(const Fields& fields) { return end_to_end(fields, overrides); }

Fields response_fields_to_forward(const Fields& fields) { return end_to_end(fields, alternatives); }

std::string field_lines(const Fields& fields) {
  std::string lines;
  for (const Field& field : fields)
    lines.append(field.name).append(": ").append(field.value).append("\r\n");
  return lines;
}

}  // namespace policyc
