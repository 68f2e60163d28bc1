#include "runtime/broker/http/fields.h"

#include <algorithm>
#include <array>
#include <span>

#include "runtime/base/text.h"

namespace policyc::broker {
namespace {

using Patterns = std::span<const std::string_view>;

constexpr auto hop_by_hop = std::to_array<std::string_view>(
    {"connection", "keep-alive", "te", "transfer-encoding", "content-length", "upgrade",
     "http2-settings", "proxy", "proxy-*"});

constexpr auto overrides = std::to_array<std::string_view>(
    {"host", "forwarded", "x-forwarded", "x-forwarded-*", "x-http-method*", "x-method-override",
     "x-original-*", "x-rewrite-*", "x-override-url", "x-host", "x-http-host-override",
     "x-http-destinationurl", "x-real-ip", "x-envoy-*", "x-middleware-*"});

// It would send the client to another protocol or host.
constexpr auto alternatives = std::to_array<std::string_view>({"alt-svc"});

constexpr auto head_only = std::to_array<std::string_view>(
    {"trailer", "expect", "authorization", "accept-encoding", "range", "request-range", "if-*",
     "content-encoding", "content-range", "content-type", "location"});

net::Fields end_to_end(const net::Fields& fields, Patterns also_dropped) {
  std::vector<std::string> named = net::items_of(fields, "connection");
  std::ranges::sort(named);
  net::Fields kept;
  for (const net::Field& field : fields) {
    const auto is_it = [&](std::string_view pattern) {
      return net::matches_field_name(pattern, field.name);
    };
    if (std::ranges::none_of(hop_by_hop, is_it) && std::ranges::none_of(also_dropped, is_it) &&
        !std::ranges::binary_search(named, to_lower_ascii(field.name)))
      kept.push_back(field);
  }
  return kept;
}

constexpr auto of_content = std::to_array<std::string_view>(
    {"content-md5", "content-digest", "signature", "signature-input", "x-amz-checksum-*",
     "x-amz-crc32", "x-ms-content-crc64"});

constexpr auto of_whole_file = std::to_array<std::string_view>(
    {"digest", "repr-digest", "unencoded-digest", "etag", "docker-content-digest", "x-goog-hash",
     "x-checksum*", "x-ms-blob-content-md5"});

bool is_among(const auto& patterns, const net::Field& field) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return net::matches_field_name(pattern, field.name);
  });
}

bool is_validator(const net::Field& field) {
  if (net::matches_field_name("etag", field.name) && field.value.starts_with("W/")) return false;
  return is_among(of_content, field) || is_among(of_whole_file, field);
}

}  // namespace

net::Fields request_fields_to_forward(const net::Fields& fields) {
  return end_to_end(fields, overrides);
}

net::Fields response_fields_to_forward(const net::Fields& fields) {
  return end_to_end(fields, alternatives);
}

net::Fields request_trailers_to_forward(const net::Fields& trailers) {
  return end_to_end(request_fields_to_forward(trailers), head_only);
}

net::Fields response_trailers_to_forward(const net::Fields& trailers) {
  return end_to_end(response_fields_to_forward(trailers), head_only);
}

bool has_validators(const net::Fields& fields) { return std::ranges::any_of(fields, is_validator); }

void remove_validators(net::Fields& fields) { std::erase_if(fields, is_validator); }

void remove_content_validators(net::Fields& fields) {
  std::erase_if(fields, [](const net::Field& field) { return is_among(of_content, field); });
}

bool forbids_changes(const net::Fields& fields) {
  return std::ranges::count(net::items_of(fields, "cache-control"), "no-transform") != 0;
}

}  // namespace policyc::broker
