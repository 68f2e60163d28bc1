#include "compiler/review/review.h"

#include "compiler/analysis/assertions.h"
#include "compiler/review/diff.h"
#include "compiler/analysis/request_checks.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"
#include "compiler/analysis/verifiers.h"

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

// The ceiling's spans mean nothing among the policy's sources. Each becomes an index into the
// returned locations, by which a failure is traced back to its assertion.
std::vector<std::string> number_assertions(Assertions& assertions) {
  std::vector<std::string> locations;
  const auto number_one = [&](Origin& origin) {
    const auto index = static_cast<std::uint32_t>(locations.size());
    locations.push_back(origin.location);
    origin.span = {SourceId::none, index, index};
  };
  const auto number = [&](auto& list) {
    for (auto& assertion : list) number_one(assertion.origin);
  };
  number(assertions.syscalls);
  number(assertions.paths);
  number(assertions.limits);
  number(assertions.requests);
  for (Origin& origin : assertions.never_network) number_one(origin);
  return locations;
}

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
  const std::vector<std::string> locations = number_assertions(policy.assertions);
  Diagnostics errors;
  for (Diagnostic& found : false_assertions(policy)) {
    if (found.message.starts_with(own_opening)) found.message.erase(0, own_opening.size());
    const bool is_traced = found.span.source == SourceId::none;
    const std::string place = is_traced ? " at " + locations.at(found.span.begin) : "";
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
