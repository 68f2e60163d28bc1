#include "runtime/inspector/types/pdf_value.h"

#include <set>

#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

using Kind = PdfValue::Kind;
using namespace std::string_view_literals;

constexpr std::string_view spaces = "\0\t\n\f\r "sv;
constexpr std::string_view delimiters = "\0\t\n\f\r ()<>[]{}/%"sv;
constexpr std::size_t max_depth = 64;
constexpr std::size_t max_values = 1'000'000;  // in one object
constexpr std::string_view judged_keys =
    "S URI OpenAction N First Filter DecodeParms Predictor Columns Colors BitsPerComponent "
    "Root Prev XRefStm Index";

PdfValue take_name(std::string_view& text) {
  std::string_view spelling = take_until(text, delimiters);
  std::string name(take_until(spelling, "#"));
  while (skip(spelling, "#")) {
    name += static_cast<char>(take_number(spelling, 16, 2));
    name += take_until(spelling, "#");
  }
  // Readers written in C end a name at an escaped NUL.
  return {Kind::name, name.substr(0, name.find('\0'))};
}

char take_escaped(std::string_view& text) {
  if (text[0] >= '0' && text[0] <= '7') return static_cast<char>(take_number(text, 8, 3));
  const char byte = take(text, 1)[0];
  const std::size_t known = "nrtbf"sv.find(byte);
  return known == std::string_view::npos ? byte : "\n\r\t\b\f"[known];
}

Result<PdfValue> take_string(std::string_view& text) {
  PdfValue string{Kind::string};
  for (std::size_t open = 1; !text.empty();) {
    const char byte = take(text, 1)[0];
    if (byte == '(') ++open;
    if (byte == ')' && --open == 0) return string;
    string.text += byte == '\\' && !text.empty() ? take_escaped(text) : byte;
  }
  return fail("a string does not end");
}

Result<PdfValue> take_hex_string(std::string_view& text) {
  std::string digits;
  while (take_while(text, spaces), !skip(text, ">")) {
    const std::string_view run = take_while(text, "0123456789abcdefABCDEF");
    if (run.empty()) return fail("a hexadecimal string is not valid");
    digits += run;
  }
  PdfValue string{Kind::string};
  for (std::string_view rest = digits; !rest.empty();) {
    string.text += static_cast<char>(take_number(rest, 16, 2));
  }
  return string;
}

// `12 0 R` has been read as three words.
void fold_reference(std::vector<PdfValue>& items) {
  if (items.size() < 3 || items.back().text != "R") return;
  const auto is_word = [](const PdfValue& item) { return item.kind == Kind::word; };
  if (!std::all_of(items.end() - 3, items.end(), is_word)) return;
  items.resize(items.size() - 2);
  items.back().kind = Kind::reference;
}

Result<> check_keys(const std::vector<PdfValue>& items) {
  if (items.size() % 2 != 0) return fail("a dictionary has a key without a value");
  std::set<std::string_view> seen;
  for (std::size_t index = 0; index < items.size(); index += 2) {
    const PdfValue& key = items[index];
    if (key.kind != Kind::name) return fail("a dictionary has a key that is not a name");
    // Readers differ on which value counts, which matters for the keys that are judged by value.
    if (is_among(key.text, judged_keys) && !seen.insert(key.text).second) {
      return fail("a dictionary repeats the key /{}", key.text);
    }
  }
  return {};
}

Result<PdfValue> take_value_at(std::string_view& text, std::size_t depth, std::size_t& count) {
  if (depth > max_depth) return fail("an object is nested more than {} deep", max_depth);
  if (++count > max_values) return fail("an object has more than {} values", max_values);
  skip_pdf_space(text);
  const bool is_dictionary = skip(text, "<<");
  if (is_dictionary || skip(text, "[")) {
    PdfValue container{is_dictionary ? Kind::dictionary : Kind::array};
    while (skip_pdf_space(text), !skip(text, is_dictionary ? ">>" : "]")) {
      container.items.push_back(TRY(take_value_at(text, depth + 1, count)));
      fold_reference(container.items);
    }
    if (is_dictionary) TRY(check_keys(container.items));
    return container;
  }
  if (skip(text, "/")) return take_name(text);
  if (skip(text, "(")) return take_string(text);
  if (skip(text, "<")) return take_hex_string(text);
  const std::string_view word = take_until(text, delimiters);
  if (word.empty()) return fail("an object is not well formed");
  return PdfValue{Kind::word, std::string(word)};
}

}  // namespace

const PdfValue* PdfValue::find(std::string_view key) const {
  for (std::size_t index = 0; kind == Kind::dictionary && index < items.size(); index += 2) {
    if (items[index].text == key) return &items[index + 1];
  }
  return nullptr;
}

std::optional<std::uint64_t> PdfValue::integer() const {
  return kind == Kind::word ? parse_unsigned(text) : std::nullopt;
}

std::optional<std::uint64_t> PdfValue::integer(std::string_view key) const {
  const PdfValue* value = find(key);
  return value != nullptr ? value->integer() : std::nullopt;
}

void skip_pdf_space(std::string_view& text) {
  while (take_while(text, spaces), text.starts_with('%')) take_until(text, "\r\n");
}

Result<PdfValue> take_pdf_value(std::string_view& text) {
  std::size_t count = 0;
  return take_value_at(text, 0, count);
}

}  // namespace policyc::inspector
