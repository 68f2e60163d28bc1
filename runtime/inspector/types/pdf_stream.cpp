#include "runtime/inspector/types/pdf_stream.h"

#include <array>
#include <cstdlib>

#include "runtime/inspector/types/inflate.h"
#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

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
