#include "compiler/review/violations.h"

#include "compiler/analysis/assertions.h"
#include "compiler/analysis/request_checks.h"
#include "compiler/analysis/startable.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"
#include "compiler/review/diff.h"

namespace policyc::compiler {
namespace {

Diagnostic diagnostic_of(Code code, const Change& change, const Policy& policy,
                         std::string_view other_side, const std::string& hint) {
  const Origin& cause = change.after.origin.is_written() ? change.after.origin : policy.origin;
  std::string message = fmt::format("{}: {} here, but {} {}", change.subject, change.after.value,
                                    change.before.value, other_side);
  if (change.before.origin.is_written()) message += " (" + change.before.origin.location + ")";
  if (!change.example.empty()) message += "; for example, " + change.example;
  if (!change.certain) message += "; this may grant more, so it counts";
  return {code, cause.span, std::move(message), change.remedy.empty() ? hint : change.remedy};
}

// A diagnostic names its assertion only by a span, and the ceiling's own spans would be mistaken
// for places in the policy. So this is one more source, whose text is the locations of the
// ceiling's assertions, one after another: "ceiling.policy:4ceiling.policy:9".
class CeilingLocations {
 public:
  // Makes each assertion's span point at its location here.
  explicit CeilingLocations(Assertions& assertions) {
    const auto adopt_all = [&](auto& list) {
      for (auto& assertion : list) adopt(assertion.origin);
    };
    adopt_all(assertions.syscalls);
    adopt_all(assertions.paths);
    adopt_all(assertions.limits);
    adopt_all(assertions.requests);
    for (Origin& origin : assertions.never_network) adopt(origin);
  }

  // Nothing for a place in the policy.
  [[nodiscard]] std::optional<std::string> at(Span span) const {
    if (span.source != SourceId::ceiling_locations) return std::nullopt;
    return text_.substr(span.begin, span.end - span.begin);
  }

 private:
  void adopt(Origin& origin) {
    const auto begin = static_cast<std::uint32_t>(text_.size());
    text_ += origin.location;
    origin.span = {SourceId::ceiling_locations, begin, static_cast<std::uint32_t>(text_.size())};
  }

  std::string text_;
};

Diagnostics false_assertions(const Policy& policy) {
  const Layout layout = lay_out(policy);
  Diagnostics found = check_path_assertions(policy, layout, JobTree(layout.placements));
  for (Diagnostic& each : check_limit_assertions(policy)) found.push_back(std::move(each));
  for (Diagnostic& each : check_request_assertions(policy)) found.push_back(std::move(each));
  if (policy.assertions.syscalls.empty()) return found;
  for (Diagnostic& each : analyse_syscalls(policy)) {
    if (each.code == Code::syscall_assertion_false || each.code == Code::syscall_undecided ||
        each.code == Code::deny_can_be_dodged) {
      found.push_back(std::move(each));
    }
  }
  return found;
}

Diagnostics check_assertions_of(const Policy& ceiling, Policy policy) {
  static constexpr std::string_view own_opening = "this assertion is false: ";
  policy.assertions = ceiling.assertions;
  const CeilingLocations locations(policy.assertions);
  Diagnostics errors;
  for (Diagnostic& found : false_assertions(policy)) {
    if (found.message.starts_with(own_opening)) found.message.erase(0, own_opening.size());
    const auto location = locations.at(found.span);
    const std::string place = location ? " at " + *location : "";
    errors.push_back(
        {Code::ceiling_assertion_false,
         found.notes.empty() ? policy.origin.span : found.notes.front().span,
         fmt::format("the ceiling's assertion{} does not hold: {}", place, found.message),
         "change the policy; no reason lifts a ceiling"});
  }
  return errors;
}

}  // namespace

Diagnostics check_within(const Policy& policy, const Policy& ceiling) {
  Diagnostics errors = check_assertions_of(ceiling, policy);
  for (const VerifierBlock& verifier : policy.verifiers) {
    for (Diagnostic& error : check_assertions_of(ceiling, with_inputs_of(policy, verifier))) {
      error.message += ", in the verifier " + verifier.name;
      errors.push_back(std::move(error));
    }
  }
  for (const Change& change : find_excess(policy, ceiling)) {
    errors.push_back(diagnostic_of(Code::beyond_ceiling, change, policy, "in the ceiling",
                                   "grant less; no reason lifts a ceiling"));
  }
  return errors;
}

Diagnostics check_widenings(const Policy& before, const Policy& after) {
  Diagnostics errors;
  for (const Change& change : find_widenings(before, after)) {
    errors.push_back(diagnostic_of(Code::widening, change, after, "before",
                                   "undo the change, or have it reviewed"));
  }
  return errors;
}

}  // namespace policyc::compiler
