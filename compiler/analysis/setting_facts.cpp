#include "compiler/analysis/setting_facts.h"

#include <algorithm>

#include "compiler/model/settings.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// The most that each input may hold, or each output.
std::vector<Setting<Size>> sizes_of(const Policy& policy, Block kind) {
  std::vector<Setting<Size>> sizes;
  if (kind == Block::input) {
    for (const InputBlock& input : policy.inputs) sizes.push_back({input.size.value, input.origin});
    return sizes;
  }
  for (const OutputBlock& output : policy.outputs) {
    const Size of_each_file{output.size.value.bytes * output.count.value.most};
    sizes.push_back({std::min(output.total.value, of_each_file), output.origin});
  }
  for (const LayerOutputBlock& layer : policy.layer_outputs)
    sizes.push_back({layer.total.value, layer.origin});
  return sizes;
}

std::optional<Diagnostic> refute_sum(const SettingAssertion& assertion,
                                     const std::vector<Setting<Size>>& blocks) {
  Size sum;
  for (const auto& block : blocks)
    sum.bytes = std::min(sum.bytes + block.value.bytes, largest_quantity);
  if (holds(assertion, SettingValue{sum.bytes})) return std::nullopt;
  const auto words = split(assertion.subject, '.');
  Diagnostic error{Code::limit_assertion_false, assertion.origin.span,
                   fmt::format("`{}` is {}", assertion.subject, to_string(sum)),
                   fmt::format("it is the sum of all {}; change the `{}` of one, or the bound",
                               words[0], words[1])};
  const auto largest = std::ranges::max_element(blocks, {}, &Setting<Size>::value);
  if (largest != blocks.end() && largest->origin.is_written())
    error.notes.push_back({largest->origin.span, "this is the largest"});
  return error;
}

Diagnostic setting_error(const SettingAssertion& assertion, const SettingKey& key,
                         const DecidedSetting& decided) {
  const std::string place = key.block == Block::policy
                                ? "the policy"
                                : fmt::format("the `{}` block", to_string(key.block));
  Diagnostic error{
      key.block == Block::limits ? Code::limit_assertion_false : Code::setting_assertion_false,
      assertion.origin.span,
      fmt::format("`{}` is {}", dotted_name(key),
                  shortened(value_text(*assertion.setting, decided.value), 200)),
      fmt::format("set `{}` in {} to a value that the assertion allows", key.name, place)};
  if (decided.origin.is_written()) {
    error.notes.push_back({decided.origin.span, "set here"});
  } else {
    error.message += ", by default";
  }
  return error;
}

std::optional<Diagnostic> refute_setting(const SettingAssertion& assertion, const Policy& policy,
                                         JudgedAs role) {
  const SettingKey& asked = assertion.key;
  const auto fails = [&](const DecidedSetting& decided) {
    return (role == JudgedAs::job || decided.origin.is_written()) &&
           !holds(assertion, decided.value);
  };
  if (assertion.scope == SettingAssertion::Scope::sum)
    return refute_sum(assertion, sizes_of(policy, asked.block));
  if (assertion.scope == SettingAssertion::Scope::every) {
    for (const auto& [key, decided] : policy.settings) {
      if (decided.info == assertion.setting && fails(decided))
        return setting_error(assertion, key, decided);
    }
    return std::nullopt;
  }
  // Without sessions, a policy takes no steps, and nothing else about them can be false.
  if (asked.block == Block::session && !policy.session) {
    const DecidedSetting no_steps{.value = SettingValue{}};
    if (asked.name != "steps" || !fails(no_steps)) return std::nullopt;
    return setting_error(assertion, asked, no_steps);
  }
  const auto found = policy.settings.find(asked);
  if (found == policy.settings.end() && !asked.owner.empty() && role == JudgedAs::job) {
    return Diagnostic{
        Code::setting_assertion_false, assertion.origin.span,
        fmt::format("the policy has no `{}`", assertion.subject),
        fmt::format("add `{} {} {{ … }}`, or write `{}.{}` for every such block",
                    to_string(asked.block), asked.owner, to_string(asked.block), asked.name)};
  }
  // A variable or a role that nobody names has no value.
  const DecidedSetting decided = found != policy.settings.end() ? found->second : DecidedSetting{};
  if (!fails(decided)) return std::nullopt;
  return setting_error(assertion, asked, decided);
}

}  // namespace

Diagnostics check_setting_assertions(const Policy& policy, JudgedAs role) {
  Diagnostics errors;
  for (const SettingAssertion& assertion : policy.assertions.settings) {
    if (auto error = refute_setting(assertion, policy, role)) errors.push_back(std::move(*error));
  }
  return errors;
}

Diagnostics check_secret_assertions(const Policy& policy) {
  Diagnostics errors;
  for (const SecretAssertion& assertion : policy.assertions.secrets) {
    for (const SecretBlock& secret : policy.secrets) {
      if (!assertion.names.empty() && std::ranges::count(assertion.names, secret.name) == 0)
        continue;
      errors.push_back({Code::secret_assertion_false,
                        assertion.origin.span,
                        fmt::format("the job has the secret `{}`", secret.name),
                        "remove the block, or name the secrets that are ruled out",
                        {{secret.origin.span, "granted here"}}});
    }
  }
  return errors;
}

}  // namespace policyc::compiler
