#include "compiler/check/session.h"

#include "compiler/check/merge.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

std::optional<SessionBlock> assemble_session(Checker& checker, Draft& draft, const Policy& policy) {
  if (!draft.blocks.contains({Block::session, ""})) return std::nullopt;
  BlockReader block(checker, draft, Block::session);
  const auto steps = block.number<std::uint64_t>("steps");
  if (steps.value == 0) {
    // Its other settings mean nothing then. This one stays, for `final` and for assertions.
    return std::nullopt;
  }
  const SettingValue variables = block.get("step_env").value;
  SessionRule rule{.purpose = block.text("purpose").value,
                   .steps = steps.value,
                   .step_time = block.number_or("step_time", policy.limits.values.time).value,
                   .idle = block.number<Duration>("idle").value,
                   .upload = block.number<Size>("upload").value,
                   .download = block.number<Size>("download").value,
                   .exports = block.number<std::uint64_t>("exports").value,
                   .terminal = block.number<bool>("terminal").value,
                   .sets_any_variable = variables.number != 0,
                   .variables = variables.words,
                   .interpreter = block.number<Interpreter>("interpreter").value,
                   .preload = block.words("preload").value,
                   .rule = block.origin().location};
  const auto ports = block.words("ports");
  for (const std::string& port : ports.value)
    rule.ports.push_back(static_cast<std::uint32_t>(parse_unsigned(port).value_or(0)));
  for (const std::string& role : block.keys("require"))
    rule.require[role] = block.number<std::uint64_t>("require " + role).value;
  if (rule.require.empty()) {
    for (const auto& [role, count] : policy.approval.require)
      rule.require[role] = block.number_or("require " + role, count.value).value;
  }
  block.report_missing(block.origin().span);
  return SessionBlock{std::move(rule), block.origin()};
}

}  // namespace policyc::compiler
