#include "compiler/review/violations.h"

#include <algorithm>

#include "compiler/analysis/guards.h"
#include "compiler/analysis/startable.h"
#include "compiler/review/diff.h"

namespace policyc::compiler {
namespace {

// A diagnostic names its assertion only by a span, and the ceiling's own spans would be mistaken
// for places in the policy. So this is one more source, whose text is the locations of the
// ceiling's assertions, one after another: "ceiling.policy:4ceiling.policy:9".
class CeilingLocations {
 public:
  // Makes each assertion's span point at its location here.
  explicit CeilingLocations(Assertions& assertions) {
    for_each_origin(assertions, [this](Origin& origin) { adopt(origin); });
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

// A verifier has a sandbox of its own, but nobody approves it, and it needs none of the job's
// files.
Assertions for_verifier(Assertions assertions) {
  assertions.always_paths.clear();
  std::erase_if(assertions.settings, [](const SettingAssertion& assertion) {
    const auto& [block, owner, name] = assertion.key;
    return block != Block::limits && block != Block::scratch && block != Block::syscalls &&
           name != "boundary" && name != "image" && !name.starts_with("env ");
  });
  for (GuardedAssertion& guarded : assertions.guarded) guarded.claim = for_verifier(guarded.claim);
  return assertions;
}

Diagnostics check_demands(Assertions demands, const Policy& subject, const Policy& job) {
  static constexpr std::string_view own_opening = "this assertion is false: ";
  const CeilingLocations locations(demands);
  Diagnostics errors;
  for (Diagnostic& found : refute_assertions(subject, demands, job)) {
    if (found.message.starts_with(own_opening)) found.message.erase(0, own_opening.size());
    const auto location = locations.at(found.span);
    const std::string place = location ? " at " + *location : "";
    Diagnostic error{
        Code::ceiling_assertion_false,
        found.notes.empty() ? subject.origin.span : found.notes.front().span,
        fmt::format("the ceiling's assertion{} does not hold: {}", place, found.message),
        "change the policy; no reason lifts a ceiling"};
    if (found.notes.size() > 1 && !locations.at(found.notes.back().span))
      error.notes.push_back(found.notes.back());
    errors.push_back(std::move(error));
  }
  return errors;
}

}  // namespace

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

Diagnostics check_within(const Policy& policy, const Policy& ceiling, const std::string& name) {
  Diagnostics errors = check_demands(ceiling.assertions, policy, policy);
  for (const VerifierBlock& verifier : policy.verifiers) {
    for (Diagnostic& error : check_demands(for_verifier(ceiling.assertions),
                                           with_inputs_of(policy, verifier), policy)) {
      error.message += ", in the verifier " + verifier.name;
      errors.push_back(std::move(error));
    }
  }
  for (const Change& change : find_excess(policy, ceiling)) {
    errors.push_back(diagnostic_of(Code::beyond_ceiling, change, policy,
                                   name.empty() ? "in the ceiling" : "in the ceiling " + name,
                                   "grant less; no reason lifts a ceiling"));
  }
  return errors;
}

}  // namespace policyc::compiler
