// The file is read from its start, which passes over comments, strings and the data of streams.
// Then the table is followed from `startxref`. Each offset in it must be where that reading found
// the very object, or another section of the table, and each section that was found must be
// reached.
#include "runtime/inspector/types/pdf_layout.h"

#include "runtime/inspector/types/pdf_table.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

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
      if (!definition.is_listed && entry != latest_.end() && entry->second.kind != Kind::free) {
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
      if ((entry.kind == Kind::free) != free_ones) continue;
      PdfEntry& latest = latest_.try_emplace(entry.number, entry).first->second;
      if (entry.kind != Kind::in_file) continue;
      const auto found = find_at(definitions_, entry.place);
      if (found == definitions_.end() || found->second.number != entry.number) {
        return fail(
            "object {} does not start at byte {}, or lies inside another object or a comment",
            entry.number, entry.place);
      }
      found->second.is_listed = true;
      layout_.numbers[found->second.keyword] = entry.number;
      if (latest.kind == Kind::in_file) keywords_.try_emplace(entry.number, found->second.keyword);
    }
    return {};
  }

  Result<> place_packed_objects() {
    for (const auto& [number, entry] : latest_) {
      if (entry.kind != Kind::packed) continue;
      const auto stream = keywords_.find(entry.place);
      if (stream == keywords_.end()) return fail("the stream of object {} is missing", number);
      layout_.packed.push_back({number, stream->second, entry.index});
    }
    return {};
  }

  using Kind = PdfEntry::Kind;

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
