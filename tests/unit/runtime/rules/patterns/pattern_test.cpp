#include "runtime/rules/patterns/pattern.h"

#include "tests/unit/support.h"

namespace policyc {
namespace {

TEST_CASE("patterns") {
  CHECK(pattern_matches("/a/**", "/a"));
  CHECK(pattern_matches("/a/**/c*e", "/a/x/y/cde"));
  CHECK(pattern_matches("*", ".hidden"));
  CHECK(!pattern_matches("*.csv", "a/b.csv"));
  CHECK(!pattern_matches("/a/**", "/ab"));
  CHECK(!pattern_matches("/a", "a"));
  CHECK(!pattern_matches("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(200, 'a')));
  CHECK(pattern_matches_any_extension_case("**/*.csv", "A/B.CSV"));
  CHECK(!pattern_matches_any_extension_case("a.csv", "A.csv"));
  for (const char* bad : {"", "a//b", "../a", "a**", "a\n", "a/"}) CHECK(!check_pattern(bad));
}

}  // namespace
}  // namespace policyc
