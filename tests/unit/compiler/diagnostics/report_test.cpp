#include "compiler/diagnostics/report.h"
#include "compiler/diagnostics/diagnostic.h"
#include "runtime/base/text.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

// The expected values are those in the tests of github/codeql-action.
TEST_CASE("line hashes are those of GitHub's upload action") {
  CHECK(join(line_hashes(""), " ") == "c129715d7a2bc9a3:1");
  CHECK(join(line_hashes(" a\r\nb\n  \t\tc\r d"), " ") ==
        "271789c17abda88f:1 54703d4cd895b18:1 180aee12dab6264:1 a23a3dc5e078b07b:1");
  std::string repeated;
  for (int line = 0; line < 10; ++line) repeated += "Lorem ipsum dolor sit amet.\n";
  CHECK(line_hashes(repeated).at(5) == "a7f2ff13bc495cf2:6");
}

TEST_CASE("every explanation fits GitHub's limit for a rule's description") {
  for (const Code code : all_codes()) CHECK(explanation_of(code).size() < 900);
}

}  // namespace
}  // namespace policyc::compiler
