#include <tuple>

#include "runtime/broker/packages/npm.h"
#include "runtime/broker/packages/pypi.h"
#include "runtime/rules/packages/names.h"
#include "runtime/rules/packages/osv.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

// What the job is shown must list the same releases as the registry did.
void require_faithful(std::string_view text, const auto& read) {
  const Result<broker::Metadata> first = read(std::string(text));
  if (!first) return;
  const auto again = required(read(first->for_job), "the broker can read what it wrote");
  require(again.releases.size() == first->releases.size(), "no release is added or lost");
}

void require_usable_index(std::string_view text) {
  OsvExport advisories(Ecosystem::npm);
  if (!advisories.add(std::string(text))) return;
  const auto index = std::move(advisories).finish(std::nullopt, Timestamp{});
  if (!index) return;
  required(read_advisory_heading(*index, {index->size()}), "an index has a heading");
  const auto found =
      required(PackageAdvisories::find(*index, Ecosystem::npm, "bolt"), "an index can be searched");
  if (const auto version = Version::parse(Ecosystem::npm, "1.0.0"))
    std::ignore = found.judge(*version, AdvisorySeverity::low);
}

}  // namespace

// The input is a registry's metadata, an advisory, a lockfile, a purl or a version.
void fuzz(std::string_view input) {
  const broker::Objection objection = [](const broker::Release& release) {
    return release.version.starts_with('1') ? std::optional<std::string>("\"<no>") : std::nullopt;
  };
  const Url page = required(parse_url("https://a.test/simple/bolt/"), "the page has a URL");
  require_faithful(input, [&](std::string text) {
    return broker::read_npm_metadata(std::move(text), "bolt", objection);
  });
  require_faithful(input, [&](const std::string& text) {
    return broker::read_python_metadata(text, page, "bolt", objection);
  });
  require_usable_index(input);
  std::ignore = locked_checksums(std::string(input));
  std::ignore = Version::parse(Ecosystem::pypi, input);
  if (const auto package = parse_purl(input)) {
    require(is_same_package(*package, required(parse_purl(purl_of(*package)), "a purl reads back")),
            "a purl names its package");
  }
}

}  // namespace policyc
