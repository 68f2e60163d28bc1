#include "compiler/repository/findings.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/diagnostics/render.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// A note is cut at a fixed length, so a long list takes several.
void name_policies(ListedFinding& finding) {
  constexpr std::size_t note_length = longest_message / 2;
  const Code code = finding.diagnostic.code;
  const std::string_view verb =
      code == Code::widening || code == Code::ceiling_lifted ? "widens" : "is found in";
  std::vector<Note>& notes = finding.diagnostic.notes;
  notes.push_back({{}, fmt::format("this {} {}", verb, finding.policies.front())});
  for (const std::string& policy : std::span(finding.policies).subspan(1)) {
    if (notes.back().message.size() < note_length) {
      notes.back().message += ", " + policy;
    } else {
      notes.push_back({{}, "and " + policy});
    }
  }
}

}  // namespace

std::vector<ListedFinding> list_findings(const Review& review) {
  std::vector<ListedFinding> listed;
  std::vector<std::string> places;  // the file that each is in
  std::map<std::tuple<std::string, std::uint32_t, Code, std::string>, std::size_t> positions;
  for (const ReviewedFile& file : review.files) {
    Diagnostics all = file.diagnostics;
    for (const BaseFinding& finding : file.against_base) all.push_back(finding.diagnostic);
    for (const Diagnostic* found : in_reading_order(all)) {
      const std::string place = normalise_path(file.sources.name(found->span.source));
      // Review tools cannot point into std, so such a finding is shown at each policy.
      const bool can_be_shared = place.ends_with(".policy");
      const auto [known, is_new] =
          positions.try_emplace({can_be_shared ? place : file.path + place, found->span.begin,
                                 found->code, found->message},
                                listed.size());
      if (is_new) {
        listed.push_back({&file, *found, {}});
        places.push_back(place);
      }
      std::vector<std::string>& policies = listed[known->second].policies;
      if (policies.empty() || policies.back() != file.path) policies.push_back(file.path);
    }
  }
  for (std::size_t index = 0; index < listed.size() && review.files.size() > 1; ++index) {
    ListedFinding& finding = listed[index];
    if (finding.policies.size() > 1 || normalise_path(finding.file->path) != places[index])
      name_policies(finding);
  }
  return listed;
}

}  // namespace policyc::compiler
