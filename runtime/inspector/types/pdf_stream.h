// The content of the streams that give a PDF its structure: those of objects and of references.
#pragma once

#include <string>
#include <string_view>

#include "runtime/inspector/types/pdf_value.h"

namespace policyc::inspector {

// The bytes that may yet be read or inflated. It keeps the work linear where objects overlap.
class PdfBudget {
 public:
  explicit PdfBudget(std::size_t file_size);
  Result<> spend(std::size_t bytes);
  [[nodiscard]] std::size_t left() const { return left_; }

 private:
  std::size_t left_;
};

// `data` is all that follows the keyword `stream`.
Result<std::string> decode_pdf_stream(const PdfValue& stream, std::string_view data,
                                      PdfBudget& budget);

}  // namespace policyc::inspector
