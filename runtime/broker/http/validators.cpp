#include "runtime/broker/http/validators.h"

#include <algorithm>
#include <array>

namespace policyc::broker {
namespace {

constexpr auto of_content = std::to_array<std::string_view>(
    {"content-md5", "content-digest", "signature", "signature-input", "x-amz-checksum-*",
     "x-amz-crc32", "x-ms-content-crc64"});

constexpr auto of_whole_file = std::to_array<std::string_view>(
    {"digest", "repr-digest", "unencoded-digest", "etag", "docker-content-digest", "x-goog-hash",
     "x-checksum*", "x-ms-blob-content-md5"});

bool is_among(const auto& patterns, const net::Field& field) {
  return std::ranges::any_of(
      patterns, [&](std::string_view pattern) { return net::matches_field_name(pattern, field.name); });
}

bool is_validator(const net::Field& field) {
  if (net::matches_field_name("etag", field.name) && field.value.starts_with("W/")) return false;
  return is_among(of_content, field) || is_among(of_whole_file, field);
}

}  // namespace

bool has_validators(const net::Fields& fields) { return std::ranges::any_of(fields, is_validator); }

void remove_validators(net::Fields& fields) { std::erase_if(fields, is_validator); }

void remove_content_validators(net::Fields& fields) {
  std::erase_if(fields, [](const net::Field& field) { return is_among(of_content, field); });
}

bool forbids_changes(const net::Fields& fields) {
  return std::ranges::count(net::items_of(fields, "cache-control"), "no-transform") != 0;
}

}  // namespace policyc::broker
