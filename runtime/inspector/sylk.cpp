// A line is a record. In a cell's or a name's, the field E holds a formula:   C;X1;Y1;K3;E1+2
#include "runtime/inspector/sylk.h"

#include "runtime/inspector/sheet_formulas.h"
#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

// A doubled semicolon is part of the field.
std::string_view take_field(std::string_view& record) {
  std::size_t end = record.find(';');
  while (end != std::string_view::npos && record.substr(end).starts_with(";;")) {
    end = record.find(';', end + 2);
  }
  const std::string_view field = take(record, end);
  take(record, 1);
  return field;
}

}  // namespace

Result<> check_sylk(std::string_view bytes, const Permits& permits) {
  if (permits.active_content || !bytes.starts_with("ID;")) return {};
  for (; !bytes.empty(); take(bytes, 1)) {
    std::string_view record = take_until(bytes, "\r\n");
    if (!skip(record, "C;") && !skip(record, "NN;")) continue;
    while (!record.empty()) {
      std::string_view field = take_field(record);
      if (!skip(field, "E")) continue;
      // An escape can spell any character.
      const std::string_view active =
          field.contains('\x1b') ? "a formula with escapes" : active_part_of_formula(field, false);
      if (active.empty()) continue;
      return fail("it is SYLK with {}, which needs `permit = [active_content]`", active);
    }
  }
  return {};
}

}  // namespace policyc::inspector
