// One section of a PDF's cross-reference table, in either of its forms.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/inspector/types/pdf_stream.h"

namespace policyc::inspector {

struct PdfEntry {
  enum class Kind : std::uint8_t { free, in_file, packed };
  std::uint64_t number = 0;
  Kind kind = Kind::free;
  std::uint64_t place = 0;  // an offset in the file, or the number of an object stream
  std::uint64_t index = 0;  // in that stream
};

struct PdfSection {
  std::vector<PdfEntry> entries;  // by number
  PdfValue trailer;
};

// `text` follows the keyword `xref`.
Result<PdfSection> take_pdf_table(std::string_view& text);
// `data` follows the keyword `stream`.
Result<PdfSection> read_pdf_table_stream(PdfValue stream, std::string_view data, PdfBudget& budget);

}  // namespace policyc::inspector
