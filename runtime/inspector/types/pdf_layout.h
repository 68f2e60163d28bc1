// Which objects a PDF has. A viewer finds them through the cross-reference table, or else by
// reading the file from its start. A file in which those two readings differ is refused.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "runtime/inspector/types/pdf_objects.h"

namespace policyc::inspector {

// A place in an object stream.
struct PdfPackedObject {
  std::uint64_t number;
  std::size_t stream;  // the offset of the keyword `obj` of the stream
  std::uint64_t index;
};

// What the table lists. All are empty for a file that has none.
struct PdfLayout {
  std::map<std::size_t, std::uint64_t> numbers;  // by the offset of the object's keyword `obj`
  std::set<std::size_t> table_streams;           // likewise
  std::vector<PdfPackedObject> packed;           // of the last revision
};

Result<PdfLayout> read_pdf_layout(std::string_view bytes, PdfBudget& budget);

}  // namespace policyc::inspector
