#include "compiler/analysis/setting_facts.h"

#include <algorithm>

#include "compiler/model/settings.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

template <typename T>
std::optional<Diagnostic> refute_sum(const SettingAssertion& assertion,
                                     const std::vector<T>& blocks,
                                     std::uint64_t (*bytes_of)(const T&)) {
  Size sum;
  for (const T& block : blocks) sum.bytes = std::min(sum.bytes + bytes_of(block), largest_quantity);
  if (holds(assertion, SettingValue{sum.bytes})) return std::nullopt;
  const auto words = split(assertion.subject, '.');
  Diagnostic error{Code::limit_assertion_false, assertion.origin.span,
                   fmt::format("`{}` is {}", assertion.subject, to_string(sum)),
                   fmt::format("it is the sum of all {}; change the `{}` of one, or the bound",
                               words[0], words[1])};
  const auto largest = std::ranges::max_element(blocks, {}, bytes_of);
  if (largest != blocks.end() && largest->origin.is_written())
    error.notes.push_back({largest->origin.span, "this is the largest"});
  return error;
}

std::uint64_t input_bytes(const InputBlock& input) { return input.size.value.bytes; }

std::uint64_t output_bytes(const OutputBlock& output) {
  return std::min(output.total.value.bytes, output.size.value.bytes * output.count.value.most);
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
  if (assertion.scope == SettingAssertion::Scope::sum) {
    return asked.block == Block::input ? refute_sum(assertion, policy.inputs, input_bytes)
                                       : refute_sum(assertion, policy.outputs, output_bytes);
  }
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
