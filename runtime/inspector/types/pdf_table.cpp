#include "runtime/inspector/types/pdf_table.h"

#include <array>

#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

using Kind = PdfEntry::Kind;

// The standard's limit. Readers cut a larger number to 32 bits, or drop it.
constexpr std::uint64_t max_objects = 8'388'608;

struct NumberRange {
  std::uint64_t first;
  std::uint64_t count;
};

Result<NumberRange> range_of(std::optional<std::uint64_t> first,
                             std::optional<std::uint64_t> count) {
  if (!first || !count) return fail("a range of objects is not valid");
  if (*first > max_objects || *count > max_objects - *first) {
    return fail("an object's number is {} or more", max_objects);
  }
  return NumberRange{*first, *count};
}

std::optional<std::uint64_t> take_integer(std::string_view& text) {
  const std::string_view digits = take_while(text, decimal_digits);
  take_while(text, markup_spaces);
  return parse_unsigned(digits);
}

// 0000000017 00000 n
Result<PdfEntry> take_entry(std::string_view& text, std::uint64_t number) {
  const std::string_view line = take(text, 18);
  const std::optional<std::uint64_t> offset = parse_unsigned(line.substr(0, 10));
  const bool in_use = line.ends_with(" n");
  if (line.size() != 18 || !offset || line[10] != ' ' || !parse_unsigned(line.substr(11, 5)) ||
      (!in_use && !line.ends_with(" f"))) {
    return fail("the entry of object {} is not valid", number);
  }
  // macOS writes an unused number as in use at offset 0.
  return PdfEntry{number, in_use && *offset != 0 ? Kind::in_file : Kind::free, *offset};
}

Result<PdfSection> section_of(std::vector<PdfEntry> entries, PdfValue trailer) {
  std::ranges::sort(entries, {}, &PdfEntry::number);
  const auto twin = std::ranges::adjacent_find(entries, {}, &PdfEntry::number);
  if (twin != entries.end()) return fail("it lists object {} twice", twin->number);
  return PdfSection{std::move(entries), std::move(trailer)};
}

Result<std::vector<NumberRange>> ranges_of(const PdfValue& stream) {
  const PdfValue* index = stream.find("Index");
  if (index == nullptr) return std::vector{TRY(range_of(0, stream.integer("Size")))};
  if (index->kind != PdfValue::Kind::array || index->items.size() % 2 != 0) {
    return fail("its /Index is not valid");
  }
  std::vector<NumberRange> ranges;
  for (std::size_t at = 0; at < index->items.size(); at += 2) {
    ranges.push_back(TRY(range_of(index->items[at].integer(), index->items[at + 1].integer())));
  }
  return ranges;
}

using FieldWidths = std::array<std::size_t, 3>;

Result<FieldWidths> widths_of(const PdfValue& stream) {
  const PdfValue* list = stream.find("W");
  FieldWidths widths{};
  if (list == nullptr || list->items.size() != widths.size()) return fail("its /W is not valid");
  for (std::size_t field = 0; field < widths.size(); ++field) {
    widths[field] = list->items[field].integer().value_or(SIZE_MAX);
    if (widths[field] > sizeof(std::uint64_t)) return fail("its /W is not valid");
  }
  return widths;
}

Result<PdfEntry> take_row(std::string_view& rows, const FieldWidths& widths, std::uint64_t number) {
  // Without a field for its kind, an object is in the file.
  std::array<std::uint64_t, 3> fields{widths[0] == 0 ? 1U : 0U};
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (rows.size() < widths[field]) return fail("it ends before object {}", number);
    for (const char byte : take(rows, widths[field])) {
      fields[field] = fields[field] << 8 | static_cast<unsigned char>(byte);
    }
  }
  if (fields[0] > 2) return fail("the entry of object {} is not valid", number);
  const bool is_unused = fields[0] == 1 && fields[1] == 0;
  return PdfEntry{number, is_unused ? Kind::free : static_cast<Kind>(fields[0]), fields[1],
                  fields[2]};
}

}  // namespace

Result<PdfSection> take_pdf_table(std::string_view& text) {
  std::vector<PdfEntry> entries;
  while (skip_pdf_space(text), !skip(text, "trailer")) {
    const std::optional<std::uint64_t> first = take_integer(text);
    const NumberRange range = TRY(range_of(first, take_integer(text)));
    std::size_t line_end = 0;
    for (std::uint64_t index = 0; index < range.count; ++index) {
      // Some readers count bytes where others look for spaces.
      const std::size_t spaces = take_while(text, markup_spaces).size();
      if (index > 1 && spaces != line_end) return fail("its entries differ in length");
      line_end = spaces;
      entries.push_back(TRY(take_entry(text, range.first + index)));
    }
  }
  return section_of(std::move(entries), TRY(take_pdf_value(text)));
}

Result<PdfSection> read_pdf_table_stream(PdfValue stream, std::string_view data,
                                         PdfBudget& budget) {
  const FieldWidths widths = TRY(widths_of(stream));
  const std::string content = TRY(decode_pdf_stream(stream, data, budget));
  std::string_view rows = content;
  std::vector<PdfEntry> entries;
  for (const auto& [first, count] : TRY(ranges_of(stream))) {
    TRY(budget.spend(count * sizeof(PdfEntry)));
    for (std::uint64_t number = first; number < first + count; ++number) {
      entries.push_back(TRY(take_row(rows, widths, number)));
    }
  }
  return section_of(std::move(entries), std::move(stream));
}

}  // namespace policyc::inspector
