#include "tests/unit/compiler/analysis/compare/comparing.h"
#include "tests/unit/compiler/analysis/compare/output_texts.h"

namespace policyc {
namespace {

constexpr const char* formulas = "permit = formulas because \"sums\"";

std::string expect(const std::string& lines) {
  return output("r", "\"r\"") + "expect { " + lines + " }\n";
}

TEST_CASE("outputs and postconditions: their widenings, and nothing else") {
  const std::string all = "\"*.json\"";
  const std::vector<Case> cases{
      {output("a", all), "", ""},
      {output("a", all) + output("b", "\"b*.json\"", "count = 0..1; size = 1kB"), output("a", all),
       "size of output a"},
      {output("a", all, "count = 0..2"),
       output("a", "\"a*.json\"", "count = 0..2") + output("b", "\"b*.json\"", "count = 0..1"),
       "count of output a?"},
      {output("a", all, "count = 2..3"), output("a", all, "count = 1..3"), "count of output a"},
      {output("a", all),
       output("a", all) + output("b", "\"b.json\"", "count = 0..1; when = always"), ""},
      {output("a", all, "schema = \"a.json\""), output("a", all, "schema = \"b.json\""),
       "schema of output a?"},
      {output("a", all, "schema = \"a.json\""), output("a", all), "schema of output a"},
      {expect("output.r.n >= 1"), expect("output.r.n > 0"), "expect"},
      {expect("output.r.n >= 1"), expect("output.r.n in 2..5"), ""},
      {expect("output.r.n != \"a\""), expect("output.r.n in [\"b\", \"c\"]"), ""},
      {expect("output.r.n == 1"), expect("output.r.n == 1 or denials == 0"), "expect"},
      {expect("output.r.n <= output.r.m"), expect("output.r.n < output.r.m"), "expect?"},
      {expect("output.r.n == 1"),
       output("r", "\"r\"") + output("s", "\"s\"") + "expect { output.s.n == 1 }",
       "path of output s; expect"},
      {"", "expect { exit in 0..1 }", "expect"},
      {"", "expect { denials == 0 }", ""},
      {typed("json"), typed("[json, png]"), "type of output a"},
      {typed("[json, png]"), typed("png"), ""},
      {typed("json"), typed("binary"), "type of output a"},
      {typed("binary"), typed("[png, zip]"), ""},
      {typed("text"), typed("csv"), "type of output a?"},
      {typed("[csv, text]"), typed("text"), "type of output a?"},
      {typed("json"), typed("csv") + typed("text", "", "b"),
       "type of output a?; type of output b?"},
      {typed("csv"), typed("csv", formulas), "permit of output a"},
      {typed("csv"), typed("csv", formulas) + typed("csv", "", "b"), ""},
      {typed("csv", formulas), typed("csv"), ""},
      {typed("csv", "scan = \"a.yar\""), typed("csv"), "scan of output a"},
      {typed("csv", "scan = \"a.yar\""), typed("csv", "scan = \"b.yar\""), "scan of output a?"},
      {typed("csv"), typed("csv", "scan = \"b.yar\""), ""},
      {typed("zip"), typed("zip", "depth = 2; entries = 5"), "depth of output a"},
      {typed("[zip, binary]", "entries = 5"), typed("binary"), "entries of output a"},
      {typed("binary"), typed("tar", "expanded = 1GiB"), "expanded of output a"},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    CHECK(subjects(find_widenings(load(each.before), load(each.after))) == each.found);
  }
}

TEST_CASE("outputs and postconditions: a refactoring is no change") {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {output("a", "\"**/*\"", "schema = \"a.json\""),
       output("b", "\"**\"", "schema = \"spaced.json\"")},
      {output("a", "\"a\"") + output("b", "\"b\""), output("c", R"(["a", "b"])", "count = 2")},
      {expect("output.r.n in 1..3"),
       output("s", "\"r\"") + "expect { output.s.n >= 1; not output.s.n > 3 }"},
  };
  for (const auto& pair : pairs) {
    INFO(pair.first, " → ", pair.second);
    CHECK(diff_policies(load(pair.first), load(pair.second)).is_empty());
  }
}

TEST_CASE("outputs and postconditions: a ceiling binds what it writes") {
  const std::vector<Case> cases{
      {output("any", "\"*.json\""), output("a", "\"a*.json\"", "count = 0..9; size = 1GiB"), ""},
      {output("any", "\"*.json\"", "size = 1MiB"), output("a", "\"a*\""),
       "path of output a; size of output a"},
      {"", typed("csv", formulas), "permit of output a"},
      {typed("csv"), typed("csv", formulas), "permit of output a"},
      {typed("[csv, text]", formulas), typed("text", formulas), ""},
      {typed("zip"), typed("zip", "depth = 3"), ""},
      {typed("zip", "depth = 2"), typed("zip", "depth = 3"), "depth of output a"},
  };
  for (const Case& each : cases) {
    INFO(each.after, " within ", each.before);
    CHECK(subjects(find_excess(load(each.after), load(each.before))) == each.found);
  }
}

}  // namespace
}  // namespace policyc
