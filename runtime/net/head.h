// The start line and header fields of an HTTP/1 message.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc::net {

struct Field {
  std::string name;
  std::string value;
  bool operator==(const Field&) const = default;
};
using Fields = std::vector<Field>;

struct Head {
  std::string method{};
  std::string target{};
  unsigned status = 0;
  std::string phrase{};
  bool is_http_1_0 = false;
  Fields fields{};

  bool keeps_alive = false;
  bool is_chunked = false;
  std::optional<std::uint64_t> content_length{};
};

// A `pattern` is a name in lower case, or the start of one and "*". It matches in any case, and
// with "_" for "-", as gateways to CGI read it.
bool matches_field_name(std::string_view pattern, std::string_view name);
std::vector<std::string_view> values_of(const Fields& fields, std::string_view pattern);
// The items of comma-separated lists, in lower case.
std::vector<std::string> items_of(const Fields& fields, std::string_view pattern);
void remove_fields(Fields& fields, std::string_view pattern);
// In place of any of that name.
void set_field(Fields& fields, Field field);

// "Name: value\r\n" for each.
std::string field_lines(const Fields& fields);

}  // namespace policyc::net
