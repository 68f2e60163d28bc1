// The syntax of a PDF object.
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

}  // namespace policyc::inspector
