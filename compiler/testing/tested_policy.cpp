#include "compiler/testing/tested_policy.h"

#include <algorithm>

#include "compiler/analysis/analyse.h"

namespace policyc::compiler {

Result<std::unique_ptr<TestedPolicy>> TestedPolicy::load(const std::string& path, FileReader reader,
                                                         const std::vector<Ceiling>& ceilings) {
  const bool is_named_ceiling = ceiling_at(path, ceilings) != nullptr;
  LoadedPolicy loaded = TRY(check_under_ceilings(path, reader, ceilings));
  if (has_errors(loaded.diagnostics)) loaded.policy.reset();
  return std::make_unique<TestedPolicy>(path, std::move(reader), std::move(loaded),
                                        is_named_ceiling);
}

Answerer& TestedPolicy::answerer() {
  if (!answerer_) answerer_.emplace(policy());
  return *answerer_;
}

// The working copy of a ceiling was not held against any, so nothing may run under it.
Result<> TestedPolicy::check_can_run() const {
  if (is_named_ceiling_ || (is_written_as_ceiling(policy()) && has_errors(analyse(policy()))))
    return fail("{} is a ceiling, and no job runs under it", path_);
  return {};
}

const Result<ProvedBundle>& TestedPolicy::proved() {
  const auto prove = [&]() -> Result<ProvedBundle> {
    TRY(check_can_run());
    return TRY(CompiledPolicy::generate(policy(), SeccompBackend::builtin)).prove();
  };
  if (!proved_) proved_ = prove();
  return *proved_;
}

}  // namespace policyc::compiler
