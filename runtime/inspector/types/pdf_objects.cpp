#include "runtime/inspector/types/pdf_objects.h"

#include <array>
#include <cstdlib>
#include <set>

#include "runtime/base/text.h"
#include "runtime/inspector/types/inflate.h"
#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

using Kind = PdfValue::Kind;
using namespace std::string_view_literals;

constexpr std::string_view pdf_spaces = "\0\t\n\f\r "sv;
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
  while (take_while(text, pdf_spaces), !skip(text, ">")) {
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

constexpr std::size_t max_stream_bytes = std::size_t{64} << 20;
constexpr std::size_t base_budget = std::size_t{4} << 20;
constexpr std::size_t budget_per_byte = 64;

// A filter and its parameters may each be a list of one.
const PdfValue* find_sole(const PdfValue& stream, std::string_view key) {
  const PdfValue* value = stream.find(key);
  const bool is_list = value != nullptr && value->kind == PdfValue::Kind::array;
  return is_list && value->items.size() == 1 ? value->items.data() : value;
}

int paeth(int left, int above, int corner) {
  const auto distance = [&](int guess) { return std::abs(left + above - corner - guess); };
  return std::ranges::min({left, above, corner}, {}, distance);
}

// As in PNG, each row starts with a byte that says how its bytes follow from their neighbours.
Result<std::string> undo_prediction(std::string_view rows, std::size_t columns) {
  if (rows.size() % (columns + 1) != 0) return fail("its last row is cut short");
  std::string plain;
  const auto earlier = [&](std::size_t distance) -> int {
    return distance > plain.size() ? 0 : static_cast<unsigned char>(plain[plain.size() - distance]);
  };
  while (!rows.empty()) {
    const auto method = static_cast<unsigned char>(take(rows, 1)[0]);
    if (method > 4) return fail("a row has an unknown predictor");
    for (std::size_t column = 0; column < columns; ++column) {
      const int left = column == 0 ? 0 : earlier(1);
      const int above = earlier(columns);
      const int corner = column == 0 ? 0 : earlier(columns + 1);
      const std::array guesses{0, left, above, (left + above) / 2, paeth(left, above, corner)};
      plain += static_cast<char>(take(rows, 1)[0] + guesses[method]);
    }
  }
  return plain;
}

Result<std::string> apply_parameters(const PdfValue& parameters, std::string content) {
  const auto setting = [&](std::string_view key, std::uint64_t otherwise) {
    return parameters.find(key) == nullptr ? otherwise : parameters.integer(key).value_or(0);
  };
  const bool is_plain = parameters.kind == PdfValue::Kind::dictionary || parameters.is_word("null");
  const std::uint64_t predictor = setting("Predictor", 1);
  if (is_plain && predictor == 1) return content;
  const std::uint64_t columns = setting("Columns", 1);
  if (predictor < 10 || predictor > 15 || columns == 0 || columns > max_stream_bytes ||
      setting("Colors", 1) != 1 || setting("BitsPerComponent", 8) != 8 ||
      parameters.find("BPC") != nullptr) {
    return fail("its /DecodeParms are not those of a PNG predictor on bytes");
  }
  return undo_prediction(content, columns);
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
  while (take_while(text, pdf_spaces), text.starts_with('%')) take_until(text, "\r\n");
}

Result<PdfValue> take_pdf_value(std::string_view& text) {
  std::size_t count = 0;
  return take_value_at(text, 0, count);
}

PdfBudget::PdfBudget(std::size_t file_size) : left_(base_budget + budget_per_byte * file_size) {}

Result<> PdfBudget::spend(std::size_t bytes) {
  if (bytes > left_) return fail("its objects overlap or expand too much");
  left_ -= bytes;
  return {};
}

Result<std::string> decode_pdf_stream(const PdfValue& stream, std::string_view data,
                                      PdfBudget& budget) {
  skip(data, "\r");
  const bool starts_line = skip(data, "\n");
  const PdfValue* filter = find_sole(stream, "Filter");
  if (filter == nullptr) {
    if (!starts_line) return fail("no line feed follows `stream`");
    data = data.substr(0, data.find("endstream"));
    TRY(budget.spend(data.size()));
    return std::string(data);
  }
  if (!filter->is_name("FlateDecode") || stream.find("DP") != nullptr) {
    return fail("it has a filter other than FlateDecode");
  }
  std::string content;
  const std::size_t before = data.size();
  TRY(take_inflated(data, std::min(budget.left(), max_stream_bytes),
                    [&](std::string_view piece) { content += piece; }));
  TRY(budget.spend(before - data.size() + content.size()));
  const PdfValue* parameters = find_sole(stream, "DecodeParms");
  return parameters == nullptr ? content : apply_parameters(*parameters, std::move(content));
}

}  // namespace policyc::inspector
