// A PDF lists the offsets of its objects in a table, and ends with the offset of that table:
//
//   1 0 obj … endobj   2 0 obj … endobj   xref [offset of 1] [offset of 2] trailer …   startxref N
//
// The file is read from its start, which passes over comments, strings and the data of streams.
// Then the table is followed from `startxref`. Each offset in it must be where that reading found
// the very object, or another section of the table. Each section that was found must be reached.
#include "runtime/inspector/types/pdf_layout.h"

#include <array>

#include "runtime/base/text.h"
#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

struct PdfEntry {
  enum class Kind : std::uint8_t { free, in_file, packed };
  std::uint64_t number = 0;
  Kind kind = Kind::free;
  std::uint64_t place = 0;  // an offset in the file, or the number of an object stream
  std::uint64_t index = 0;  // in that stream
};

// One section of the cross-reference table, in either of its forms.
struct PdfSection {
  std::vector<PdfEntry> entries;  // by number
  PdfValue trailer;
};

using EntryKind = PdfEntry::Kind;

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
  return PdfEntry{number, in_use && *offset != 0 ? EntryKind::in_file : EntryKind::free, *offset};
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
  return PdfEntry{number, is_unused ? EntryKind::free : static_cast<EntryKind>(fields[0]),
                  fields[1], fields[2]};
}

// `text` follows the keyword `xref`.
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

// `data` follows the keyword `stream`.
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

// Before what an offset means, or before `endstream`.
constexpr std::size_t max_padding = 32;

struct Definition {
  std::uint64_t number;
  std::size_t keyword;  // the offset of `obj`
  bool is_listed = false;
};

// A stream whose /Length is in another object, and which was taken to end at `endstream`.
struct MeasuredLater {
  std::uint64_t length_object;
  std::size_t start;
  std::size_t length;
};

// Takes `12 0 obj`, and gives the 12.
std::optional<std::uint64_t> take_object_header(std::string_view& text) {
  std::string_view rest = text;
  const std::string_view number = take_while(rest, decimal_digits);
  if (take_while(rest, markup_spaces).empty() || take_while(rest, decimal_digits).empty())
    return {};
  take_while(rest, markup_spaces);
  const std::optional<std::uint64_t> value = parse_unsigned(number);
  if (value && skip(rest, "obj")) {
    text = rest;
    return value;
  }
  return {};
}

bool stream_ends_at(std::string_view data, std::uint64_t length) {
  if (length > data.size()) return false;
  data.remove_prefix(length);
  const std::size_t padding = data.substr(0, max_padding).find_first_not_of(markup_spaces);
  return padding != std::string_view::npos && data.substr(padding).starts_with("endstream");
}

class LayoutReader {
 public:
  LayoutReader(std::string_view bytes, PdfBudget& budget)
      : bytes_(bytes), rest_(bytes), budget_(budget) {}

  Result<PdfLayout> read() && {
    while (skip_pdf_space(rest_), !rest_.empty()) {
      const std::size_t start = offset();
      if (const Result<> read = read_part(); !read) {
        return fail("at byte {}: {}", start, read.error().message);
      }
    }
    TRY(within("it reads in two ways", check_lengths()));
    TRY(within("its cross-reference table does not match its objects", follow_table()));
    return std::move(layout_);
  }

 private:
  [[nodiscard]] std::size_t offset() const { return bytes_.size() - rest_.size(); }

  Result<> read_part() {
    const std::size_t start = offset();
    if (const std::optional<std::uint64_t> number = take_object_header(rest_)) {
      definitions_[start] = {*number, offset() - std::string_view("obj").size()};
      return read_object(*number, start);
    }
    if (skip(rest_, "xref")) {
      sections_[start] = TRY(within("the cross-reference table", take_pdf_table(rest_)));
    } else if (skip(rest_, "trailer")) {
      TRY(take_pdf_value(rest_));
    } else if (skip(rest_, "startxref")) {
      last_pointer_ = start;
      skip_pdf_space(rest_);
      first_section_ = parse_unsigned(take_while(rest_, decimal_digits));
    } else if (!skip(rest_, "endobj") && take_while(rest_, decimal_digits).empty()) {
      take(rest_, 1);
    }
    return {};
  }

  Result<> read_object(std::uint64_t number, std::size_t start) {
    PdfValue object = TRY(take_pdf_value(rest_));
    if (const std::optional<std::uint64_t> integer = object.integer()) integers_[number] = *integer;
    skip_pdf_space(rest_);
    if (!skip(rest_, "stream")) return {};
    const std::string_view data = rest_;
    TRY(skip_stream_data(object));
    const PdfValue* type = object.find("Type");
    if (type == nullptr || !type->is_name("XRef")) return {};
    layout_.table_streams.insert(definitions_[start].keyword);
    sections_[start] = TRY(within("the cross-reference stream",
                                  read_pdf_table_stream(std::move(object), data, budget_)));
    return {};
  }

  // Viewers believe a /Length that leads to `endstream`, and otherwise look for that word.
  Result<> skip_stream_data(const PdfValue& stream) {
    skip(rest_, "\r");
    skip(rest_, "\n");
    if (const auto length = stream.integer("Length"); length && stream_ends_at(rest_, *length)) {
      rest_.remove_prefix(*length);
    }
    const std::size_t length = rest_.find("endstream");
    if (length == std::string_view::npos) return fail("a stream does not end");
    const PdfValue* stated = stream.find("Length");
    if (stated != nullptr && stated->kind == PdfValue::Kind::reference) {
      measured_later_.push_back({parse_unsigned(stated->text).value_or(0), offset(), length});
    }
    take(rest_, length + std::string_view("endstream").size());
    return {};
  }

  [[nodiscard]] Result<> check_lengths() const {
    for (const auto& [length_object, start, length] : measured_later_) {
      const auto stated = integers_.find(length_object);
      if (stated != integers_.end() && stated->second > length &&
          stream_ends_at(bytes_.substr(start), stated->second)) {
        return fail("the stream at byte {} holds `endstream` before its end", start);
      }
    }
    return {};
  }

  // The element of `places` that starts at `offset`, perhaps after a few spaces.
  template <typename Places>
  auto find_at(Places& places, std::uint64_t offset) const {
    if (offset > bytes_.size()) return places.end();
    const std::size_t padding = bytes_.substr(offset, max_padding).find_first_not_of(markup_spaces);
    return padding == std::string_view::npos ? places.end() : places.find(offset + padding);
  }

  Result<> follow_table() {
    // Viewers search for this word from the end, and know nothing of comments there.
    if (bytes_.rfind("startxref") != last_pointer_) return fail("the last `startxref` is hidden");
    const bool has_table = !sections_.empty() || first_section_ != 0;
    if (last_pointer_ != std::string_view::npos && has_table) TRY(follow_sections());
    if (!sections_.empty()) return fail("nothing leads to byte {}", sections_.begin()->first);
    for (const auto& [start, definition] : definitions_) {
      const auto entry = latest_.find(definition.number);
      if (!definition.is_listed && entry != latest_.end() &&
          entry->second.kind != EntryKind::free) {
        return fail("object {} is defined again, at byte {}", definition.number, start);
      }
    }
    return place_packed_objects();
  }

  // From the last revision to the first. A hybrid file marks as free what its /XRefStm lists.
  Result<> follow_sections() {
    for (std::optional<std::uint64_t> next = first_section_;;) {
      const PdfSection section = TRY(take_section(next));
      TRY(add_entries(section, false));
      if (section.trailer.find("XRefStm") != nullptr) {
        const std::optional<std::uint64_t> start = section.trailer.integer("XRefStm");
        // An update may repeat it from the trailer before.
        if (hybrid_streams_.insert(start).second) {
          const PdfSection stream = TRY(take_section(start));
          TRY(add_entries(stream, false));
          TRY(add_entries(stream, true));
        }
      }
      TRY(add_entries(section, true));
      if (section.trailer.find("Prev") == nullptr) return {};
      next = section.trailer.integer("Prev");
      if (next == 0) return {};
    }
  }

  Result<PdfSection> take_section(std::optional<std::uint64_t> start) {
    if (!start) return fail("the offset of a section is not a number");
    const auto section = find_at(sections_, *start);
    if (section == sections_.end()) return fail("no further section is at byte {}", *start);
    return std::move(sections_.extract(section).mapped());
  }

  Result<> add_entries(const PdfSection& section, bool free_ones) {
    for (const PdfEntry& entry : section.entries) {
      if ((entry.kind == EntryKind::free) != free_ones) continue;
      PdfEntry& latest = latest_.try_emplace(entry.number, entry).first->second;
      if (entry.kind != EntryKind::in_file) continue;
      const auto found = find_at(definitions_, entry.place);
      if (found == definitions_.end() || found->second.number != entry.number) {
        return fail(
            "object {} does not start at byte {}, or lies inside another object or a comment",
            entry.number, entry.place);
      }
      found->second.is_listed = true;
      layout_.numbers[found->second.keyword] = entry.number;
      if (latest.kind == EntryKind::in_file)
        keywords_.try_emplace(entry.number, found->second.keyword);
    }
    return {};
  }

  Result<> place_packed_objects() {
    for (const auto& [number, entry] : latest_) {
      if (entry.kind != EntryKind::packed) continue;
      const auto stream = keywords_.find(entry.place);
      if (stream == keywords_.end()) return fail("the stream of object {} is missing", number);
      layout_.packed.push_back({number, stream->second, entry.index});
    }
    return {};
  }

  std::string_view bytes_;
  std::string_view rest_;
  PdfBudget& budget_;

  // What reading from the start found. The first two are by offset.
  std::map<std::size_t, Definition> definitions_;
  std::map<std::size_t, PdfSection> sections_;  // until the table reaches them
  std::map<std::uint64_t, std::uint64_t> integers_;
  std::vector<MeasuredLater> measured_later_;
  std::size_t last_pointer_ = std::string_view::npos;  // the offset of `startxref`
  std::optional<std::uint64_t> first_section_;

  // What the table says. The first two are of the last revision, by number.
  std::map<std::uint64_t, PdfEntry> latest_;
  std::map<std::uint64_t, std::size_t> keywords_;
  std::set<std::optional<std::uint64_t>> hybrid_streams_;
  PdfLayout layout_;
};

}  // namespace

Result<PdfLayout> read_pdf_layout(std::string_view bytes, PdfBudget& budget) {
  return LayoutReader(bytes, budget).read();
}

}  // namespace policyc::inspector
