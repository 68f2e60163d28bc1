#include "runtime/inspector/types/pdf_layout.h"
#include "runtime/inspector/types/types.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

bool passes(std::string_view bytes) {
  const Result<inspector::Findings> findings = inspector::check_pdf(bytes, {});
  return findings && findings->empty();
}

}  // namespace

// The input is a PDF.
void fuzz(std::string_view input) {
  if (!passes(input)) return;
  inspector::PdfBudget budget(input.size());
  const inspector::PdfLayout layout =
      required(inspector::read_pdf_layout(input, budget), "what passes has one reading");

  // An action takes the place of each listed object in turn, and every offset stays right.
  constexpr std::string_view action = "obj<</JS()>>";
  for (const auto& [keyword, number] : layout.numbers) {
    require(input.substr(keyword).starts_with("obj"), "the table leads to objects");
    require(!passes(std::string(input).replace(keyword, action.size(), action)),
            "whatever the table leads to is judged");
  }
}

}  // namespace policyc
