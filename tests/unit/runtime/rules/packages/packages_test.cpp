#include "runtime/base/text.h"
#include "runtime/rules/packages/cvss.h"
#include "runtime/rules/packages/lockfile.h"
#include "runtime/rules/packages/osv.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

void check_ascending(Ecosystem ecosystem, std::string_view versions) {
  std::optional<Version> earlier;
  for (const std::string_view text : split(versions, ' ')) {
    CAPTURE(std::string(text));
    const auto version = Version::parse(ecosystem, text);
    CHECK((version > earlier));
    earlier = version;
  }
}

// `members` follow the id. Each advisory covers every version of `bolt`.
std::string advisory_text(std::string_view id, std::string_view members) {
  return fmt::format(R"({{"id": "{}", {} "modified": "2026-01-01T00:00:00Z", "affected": [{{
    "package": {{"ecosystem": "npm", "name": "bolt"}},
    "ranges": [{{"type": "SEMVER", "events": [{{"introduced": "0"}}]}}]}}]}})",
                     id, members);
}

std::string verdict(const std::vector<std::string>& advisories, AdvisorySeverity worst) {
  OsvExport read(Ecosystem::npm);
  for (const std::string& text : advisories) must(read.add(text));
  const std::string index = must(std::move(read).finish(std::nullopt, Timestamp{}));
  const auto version = Version::parse(Ecosystem::npm, "1.2.3");
  if (!version) return "no version";
  return error_of(
      must(PackageAdvisories::find(index, Ecosystem::npm, "bolt")).judge(*version, worst));
}

}  // namespace

TEST_CASE("versions are in the order of their specifications' examples") {
  check_ascending(
      Ecosystem::npm,
      "1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-beta 1.0.0-beta.2 "
      "1.0.0-beta.11 1.0.0-rc.1 1.0.0 2.0.0 2.1.0 2.1.1 2.10.0 99999999999999999999.0.0");
  check_ascending(Ecosystem::pypi,
                  "1.dev0 1.0.dev456 1.0a1 1.0a2.dev456 1.0a12.dev456 1.0a12 1.0b1.dev456 1.0b2 "
                  "1.0b2.post345.dev456 1.0b2.post345 1.0rc1.dev456 1.0rc1 1.0 1.0.post456.dev34 "
                  "1.0.post456 1.0.15 1.1.dev1 1!0.1");
}

TEST_CASE("another spelling of a Python version is the same version") {
  for (const char* spelling : {"1.0.0rc1", "v1RC01", "1.0-pre.1", "0!1.0c1", "1.0rc1+cpu"})
    CHECK((Version::parse(Ecosystem::pypi, spelling) == Version::parse(Ecosystem::pypi, "1rc1")));
  for (const char* text : {"", "1.", "1..2", "a", "1.0 ", "1.0+", "!1"})
    CHECK_FALSE(Version::parse(Ecosystem::pypi, text).has_value());
}

TEST_CASE("CVSS base scores") {
  CHECK(cvss_base_score("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H") == 98);
  CHECK(cvss_base_score("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H") == 100);
  CHECK(cvss_base_score("CVSS:3.0/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N") == 61);
  CHECK(cvss_base_score("CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H") == 78);
  CHECK_FALSE(cvss_base_score("CVSS:3.1/AV:N/AC:L").has_value());
  CHECK_FALSE(cvss_base_score("AV:N/AC:L/Au:N/C:P/I:P/A:P").has_value());
}

TEST_CASE("an advisory counts as the worst that is known of it") {
  constexpr std::string_view low = R"("database_specific": {"severity": "LOW"},)";
  const std::string scored =
      R"("severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}],)";
  const std::string unrated = advisory_text("B", R"("aliases": ["A"],)");
  CHECK(verdict({advisory_text("A", low)}, AdvisorySeverity::low) == "(it succeeded)");
  CHECK(verdict({advisory_text("A", low)}, AdvisorySeverity::none).contains("which is low"));
  CHECK(verdict({advisory_text("A", scored + std::string(low))}, AdvisorySeverity::medium)
            .contains("which is high"));
  const std::string also_unscored = R"("aliases": ["A"], "severity": [{"score": "CVSS:4.0/AV:N"},
    {"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}],)";
  CHECK(
      verdict({advisory_text("A", low), advisory_text("B", also_unscored)}, AdvisorySeverity::high)
          .contains("which is critical"));
  CHECK(verdict({unrated}, AdvisorySeverity::high).contains("which is unrated"));
  CHECK(verdict({unrated, advisory_text("A", low)}, AdvisorySeverity::low) == "(it succeeded)");
  CHECK(verdict({advisory_text("A", R"("database_specific": {"cwe_ids": ["CWE-506"]},)")},
                AdvisorySeverity::any) == "is malicious (A)");
}

TEST_CASE("a range that ends at a whole series covers all of it") {
  const auto ending_at = [](const std::string& last) {
    std::string text = advisory_text("A", "");
    text.insert(text.rfind("{\"introduced"), R"({"last_affected": ")" + last + "\"},");
    return verdict({text}, AdvisorySeverity::none);
  };
  CHECK(ending_at("1.x").contains("has the advisory"));
  CHECK(ending_at("0.x") == "(it succeeded)");
}

TEST_CASE("a digest in a comment locks nothing") {
  const std::string hash = "--hash=sha256:" + std::string(64, 'a');
  CHECK(locked_checksums("bolt==1 " + hash + "\n").size() == 1);
  CHECK(locked_checksums("# bolt==1 " + hash + "\n").empty());
}

}  // namespace policyc
