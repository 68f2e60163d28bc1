// Readers disagree on which objects a PDF has: they follow, or rebuild, a table that may point
// anywhere, even into a string or an image. So the table is ignored, and whatever follows any `obj`
// or `trailer` in the file is judged, as is every object of every object stream. One budget of
// bytes, for reading and for inflating, keeps that linear where objects overlap.
#include <array>
#include <map>
#include <set>

#include "runtime/inspector/types/findings.h"
#include "runtime/inspector/types/inflate.h"
#include "runtime/inspector/types/markup.h"
#include "runtime/inspector/types/pdf_value.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

using Kind = PdfValue::Kind;
using ObjectNumber = std::optional<std::uint64_t>;

constexpr std::size_t max_object_stream_bytes = std::size_t{64} << 20;
constexpr std::size_t base_budget = std::size_t{4} << 20;
constexpr std::size_t budget_per_byte = 64;

struct ActiveNames {
  std::string_view names;
  std::string_view meaning;
};

constexpr std::array active_names{
    ActiveNames{"JavaScript JS", "JavaScript"},
    ActiveNames{"Launch GoToR GoToE", "an action that opens another file"},
    ActiveNames{"AA", "an automatic action"},
    ActiveNames{"EmbeddedFile EmbeddedFiles EF FileAttachment", "an embedded file"},
    ActiveNames{"XFA SubmitForm ImportData", "a form that sends or loads data"},
    ActiveNames{"RichMedia RichMediaExecute Rendition Movie Sound 3DD", "embedded media"},
    ActiveNames{"Encrypt", "encryption, which could hide anything"},
};

struct Survey {
  std::size_t budget;
  Findings findings;
  bool has_root = false;
  // A damaged stream does not end the survey, since a later trailer may explain it as encryption.
  Result<> streams;
  std::set<ObjectNumber> opened;            // what an OpenAction refers to
  std::map<ObjectNumber, bool> only_moves;  // whether all objects of a number just show a page
};

Result<> spend(Survey& survey, std::size_t bytes) {
  if (bytes > survey.budget) return fail("its objects overlap or expand too much");
  survey.budget -= bytes;
  return {};
}

bool is_move_to_page(const PdfValue& value) {
  const PdfValue* action = value.find("S");
  return value.kind == Kind::array ||
         (action != nullptr && action->is_name("GoTo") && value.find("Next") == nullptr);
}

void add_open_action(Survey& survey) {
  add_finding(survey.findings, "active content: an action that runs on opening (/OpenAction)");
}

void judge_value(const PdfValue& value, Survey& survey) {
  for (const auto& [names, meaning] : active_names) {
    if (value.kind != Kind::name || !is_among(value.text, names)) continue;
    add_finding(survey.findings, fmt::format("active content: {} (/{})", meaning, value.text));
  }
  if (const PdfValue* action = value.find("OpenAction")) {
    if (action->kind == Kind::reference) {
      survey.opened.insert(parse_unsigned(action->text));
    } else if (!is_move_to_page(*action)) {
      add_open_action(survey);
    }
  }
  const PdfValue* link = value.find("URI");
  if (link != nullptr && (link->kind != Kind::string || !is_plain_link(link->text))) {
    add_finding(survey.findings, "active content: a link to " + excerpt(link->text));
  }
  for (const PdfValue& item : value.items) judge_value(item, survey);
}

Result<PdfValue> take_object(std::string_view& text, ObjectNumber number, Survey& survey) {
  const std::size_t before = text.size();
  PdfValue object = TRY(take_pdf_value(text));
  skip_pdf_space(text);
  TRY(spend(survey, before - text.size()));
  judge_value(object, survey);
  survey.has_root |= object.find("Root") != nullptr;
  if (number) survey.only_moves.try_emplace(number, true).first->second &= is_move_to_page(object);
  return object;
}

Result<std::uint64_t> integer_of(const PdfValue* value) {
  const ObjectNumber number =
      value != nullptr && value->kind == Kind::word ? parse_unsigned(value->text) : std::nullopt;
  if (!number) return fail("an object stream's index is not valid");
  return *number;
}

// `content` starts with pairs of an object's number and its offset from /First.
Result<> judge_packed_objects(const PdfValue& stream, std::string_view content, Survey& survey) {
  const std::uint64_t first = TRY(integer_of(stream.find("First")));
  std::string_view index = content;
  const auto take_integer = [&]() -> Result<std::uint64_t> {
    const PdfValue value = TRY(take_pdf_value(index));
    return integer_of(&value);
  };
  for (std::uint64_t left = TRY(integer_of(stream.find("N"))); left > 0; --left) {
    const std::uint64_t number = TRY(take_integer());
    const std::uint64_t offset = TRY(take_integer());
    if (first > content.size() || offset > content.size() - first) {
      return fail("an object lies outside its stream");
    }
    std::string_view text = content.substr(first + offset);
    TRY(take_object(text, number, survey));
  }
  return spend(survey, content.size() - index.size());
}

Result<> judge_stream(const PdfValue& stream, std::string_view data, Survey& survey) {
  if (stream.find("F") != nullptr) {
    add_finding(survey.findings, "active content: a stream that is read from another file (/F)");
  }
  // Some readers unpack objects from a stream whatever its /Type says.
  if (stream.find("First") == nullptr) return {};
  skip(data, "\r");
  skip(data, "\n");
  const PdfValue* filter = stream.find("Filter");
  if (filter == nullptr) return judge_packed_objects(stream, data, survey);
  if (filter->kind == Kind::array && filter->items.size() == 1) filter = filter->items.data();
  if (!filter->is_name("FlateDecode") || stream.find("DecodeParms") != nullptr ||
      stream.find("DP") != nullptr) {
    return fail("an object stream has a filter other than plain FlateDecode");
  }
  std::string content;
  const std::size_t before = data.size();
  TRY(take_inflated(data, std::min(survey.budget, max_object_stream_bytes),
                    [&](std::string_view piece) { content += piece; }));
  TRY(spend(survey, before - data.size() + content.size()));
  return judge_packed_objects(stream, content, survey);
}

// The 12 of text that ends in `12 0 `.
ObjectNumber number_before(std::string_view text) {
  text.remove_prefix(text.size() - std::min<std::size_t>(text.size(), 40));
  const auto take_back = [&](std::string_view bytes) {
    const std::string_view taken = text.substr(text.find_last_not_of(bytes) + 1);
    text.remove_suffix(taken.size());
    return taken;
  };
  for (const std::string_view bytes : {markup_spaces, decimal_digits, markup_spaces}) {
    take_back(bytes);
  }
  return parse_unsigned(take_back(decimal_digits));
}

Result<> judge_after_each(std::string_view keyword, std::string_view bytes, Survey& survey) {
  for (std::size_t at = bytes.find(keyword); at != std::string_view::npos;
       at = bytes.find(keyword, at + 1)) {
    const std::string_view before = bytes.substr(0, at);
    if (keyword == "obj" && is_ascii_letter(before.back())) continue;
    std::string_view text = bytes.substr(at + keyword.size());
    skip_pdf_space(text);
    TRY(spend(survey, bytes.size() - at - text.size()));
    const ObjectNumber number = number_before(before);
    // A number, a string or a reference does nothing by itself.
    if (!text.starts_with("<<") && !text.starts_with('[') && !text.starts_with('/')) {
      if (number) survey.only_moves[number] = false;
      continue;
    }
    const PdfValue object = TRY(take_object(text, number, survey));
    if (survey.streams && skip(text, "stream")) survey.streams = judge_stream(object, text, survey);
  }
  return {};
}

}  // namespace

Result<Findings> check_pdf(std::string_view bytes, const Permits& permits) {
  if (!bytes.starts_with("%PDF-")) return fail("it has no PDF signature");
  if (!trim(bytes).ends_with("%%EOF")) return fail("it does not end with %%EOF");
  if (permits.active_content) return Findings{};

  Survey survey{base_budget + budget_per_byte * bytes.size()};
  for (const std::string_view keyword : {"trailer", "obj"}) {
    Result<> judged = judge_after_each(keyword, bytes, survey);
    if (!survey.findings.empty()) return survey.findings;
    TRY(std::move(judged));
  }
  TRY(std::move(survey.streams));
  if (!survey.has_root) return fail("it has no root object");
  for (const ObjectNumber& number : survey.opened) {
    if (!survey.only_moves[number]) add_open_action(survey);
  }
  return survey.findings;
}

}  // namespace policyc
