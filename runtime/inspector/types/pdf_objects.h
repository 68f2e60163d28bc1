// The syntax of a PDF object, and the content of its stream.
//
//   << /Type /Page /Parent 2 0 R >>     a dictionary of four items: three names and a reference
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::inspector {

struct PdfValue {
  enum class Kind : std::uint8_t { word, name, string, reference, array, dictionary };
  Kind kind = Kind::word;       // a word is a number or a keyword
  std::string text;             // with escapes decoded; of a reference, its object's number
  std::vector<PdfValue> items;  // of a dictionary, keys and values in turn

  [[nodiscard]] bool is_name(std::string_view name) const {
    return kind == Kind::name && text == name;
  }
  [[nodiscard]] bool is_word(std::string_view word) const {
    return kind == Kind::word && text == word;
  }
  // The value of a key, if this is a dictionary that has it.
  [[nodiscard]] const PdfValue* find(std::string_view key) const;
  // Of a number that is digits alone: this one, or that under a key.
  [[nodiscard]] std::optional<std::uint64_t> integer() const;
  [[nodiscard]] std::optional<std::uint64_t> integer(std::string_view key) const;
};

// Skips comments too.
void skip_pdf_space(std::string_view& text);
Result<PdfValue> take_pdf_value(std::string_view& text);

// The bytes that may yet be read or inflated. It keeps the work linear where objects overlap.
class PdfBudget {
 public:
  explicit PdfBudget(std::size_t file_size);
  Result<> spend(std::size_t bytes);
  [[nodiscard]] std::size_t left() const { return left_; }

 private:
  std::size_t left_;
};

// Only for the streams that give a PDF its structure: those of objects and of references.
// `data` is all that follows the keyword `stream`.
Result<std::string> decode_pdf_stream(const PdfValue& stream, std::string_view data,
                                      PdfBudget& budget);

}  // namespace policyc::inspector
