// With a margin of 50 bytes, in a file of 1000:
//
//   the job asks for     bytes=100-199
//   the server is asked  bytes=50-249      `widen`
//   the job is told      bytes 100-199/1000, and gets the Window {50, 150} of that body `narrow`
#include "runtime/broker/masking/byte_range.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/base/units.h"
#include "runtime/broker/http/fields.h"

namespace policyc::broker {
namespace {

// Azure's storage has a field of its own, which wins over the standard one.
constexpr std::array range_fields{"Range", "x-ms-range"};

// Small enough that no sum overflows.
std::optional<std::uint64_t> parse_position(std::string_view text) {
  const auto position = parse_unsigned(text);
  if (!position) return std::nullopt;
  return std::min(*position, largest_quantity);
}

std::uint64_t reduced(std::uint64_t number, std::uint64_t by) {
  return number - std::min(number, by);
}

// What follows `prefix` in a field that has one item.
std::string after_prefix(const net::Fields& fields, std::string_view name,
                         std::string_view prefix) {
  const auto items = net::items_of(fields, name);
  return items.size() == 1 && items[0].starts_with(prefix) ? items[0].substr(prefix.size()) : "";
}

bool has_item_starting(const net::Fields& fields, std::string_view name, std::string_view prefix) {
  return std::ranges::any_of(net::items_of(fields, name),
                             [&](const std::string& item) { return item.starts_with(prefix); });
}

struct ContentRange {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t total;

  [[nodiscard]] bool is_whole() const { return start == 0 && end == total; }
};

std::optional<ContentRange> content_range_of(const net::Head& part) {
  const std::string text = after_prefix(part.fields, "content-range", "bytes ");
  const auto halves = split(text, '/');
  if (halves.size() != 2) return std::nullopt;
  const auto ends = split(halves[0], '-');
  if (ends.size() != 2) return std::nullopt;
  const auto first = parse_position(ends[0]);
  const auto last = parse_position(ends[1]);
  const auto total = parse_position(halves[1]);
  if (!first || !last || !total || *first > *last || *last >= *total) return std::nullopt;
  const std::uint64_t length = *last + 1 - *first;
  if (part.content_length.value_or(length) != length) return std::nullopt;
  return ContentRange{*first, *last + 1, *total};
}

}  // namespace

std::uint64_t Window::share_of(std::uint64_t length) const {
  return reduced(std::min(length, end), start);
}

bool counts_in_bytes(const net::Head& response) {
  return has_item_starting(response.fields, "content-range", "bytes") ||
         has_item_starting(response.fields, "content-type", "multipart/byteranges");
}

bool is_byte_part(const net::Head& response, std::string_view method, const net::Fields& request) {
  // The 200 for a piece of an upload may repeat that piece's Content-Range.
  if (response.status != 206 && (response.status != 200 || method != "GET")) return false;
  const bool asked_for_bytes = std::ranges::any_of(
      range_fields, [&](const char* name) { return has_item_starting(request, name, "bytes"); });
  if (const auto given = content_range_of(response))
    return !given->is_whole() || (asked_for_bytes && response.status == 206);
  if (response.status == 200) return asked_for_bytes && counts_in_bytes(response);
  return counts_in_bytes(response) ||
         (asked_for_bytes && net::values_of(response.fields, "content-range").empty());
}

bool may_choose_a_part(const net::Fields& request) {
  return std::ranges::any_of(request, [](const net::Field& field) {
    const std::string name = to_lower_ascii(field.name);
    return (name.contains("range") && name != "if-range") ||
           to_lower_ascii(field.value).starts_with("bytes=");
  });
}

bool remove_ranges(net::Fields& request) {
  const std::size_t before = request.size();
  for (const char* name : range_fields) net::remove_fields(request, name);
  return request.size() < before;
}

std::optional<ByteRange> ByteRange::widen(net::Fields& request, std::uint64_t margin) {
  std::optional<ByteRange> wanted;
  for (const char* name : range_fields) {
    if (const auto range = parse(after_prefix(request, name, "bytes="), margin)) {
      net::set_field(request, {name, range->widened()});
      wanted = range;
    } else if (has_item_starting(request, name, "bytes")) {
      net::remove_fields(request, name);
    }
  }
  // These sums would cover the margins too.
  net::remove_fields(request, "x-ms-range-get-content-md5");
  net::remove_fields(request, "x-ms-range-get-content-crc64");
  return wanted;
}

std::optional<ByteRange> ByteRange::parse(std::string_view text, std::uint64_t margin) {
  const auto ends = split(text, '-');
  if (ends.size() != 2) return std::nullopt;
  ByteRange range;
  range.first_ = parse_position(ends[0]);
  range.last_ = parse_position(ends[1]);
  range.margin_ = margin;
  if ((!range.first_ && !ends[0].empty()) || (!range.last_ && !ends[1].empty()))
    return std::nullopt;
  const bool is_empty = range.first_ ? range.last_.value_or(*range.first_) < *range.first_
                                     : range.last_.value_or(0) == 0;
  if (is_empty) return std::nullopt;
  return range;
}

std::string ByteRange::widened() const {
  return fmt::format("bytes={}-{}", first_ ? std::to_string(reduced(*first_, margin_)) : "",
                     last_ ? std::to_string(*last_ + margin_) : "");
}

std::optional<Window> ByteRange::narrow(net::Head& part) const {
  const auto given = content_range_of(part);
  if (!given || (part.status != 200 && part.status != 206)) return std::nullopt;
  const std::uint64_t total = given->total;
  const std::uint64_t start = first_.value_or(reduced(total, last_.value_or(0)));
  const std::uint64_t end = first_ && last_ ? std::min(*last_ + 1, total) : total;
  if (start >= total) {
    part.status = 416;
    part.phrase = "Range Not Satisfiable";
    part.content_length = 0;
    remove_validators(part.fields);
    net::set_field(part.fields, {"Content-Range", fmt::format("bytes */{}", total)});
    return Window{0, 0};
  }
  if (given->start > reduced(start, margin_) || given->end < std::min(end + margin_, total))
    return std::nullopt;
  if (given->start != start || given->end != end) remove_content_validators(part.fields);
  // This server may have ignored the range, and then its 200 would pass the part off as the whole.
  if (part.status == 200 && given->is_whole() && end - start < total) {
    part.status = 206;
    part.phrase = "Partial Content";
  }
  part.content_length = end - start;
  net::set_field(part.fields,
                 {"Content-Range", fmt::format("bytes {}-{}/{}", start, end - 1, total)});
  return Window{start - given->start, end - given->start};
}

}  // namespace policyc::broker
