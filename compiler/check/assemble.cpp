#include "compiler/check/assemble.h"

#include <algorithm>

#include "compiler/check/contracts.h"
#include "compiler/check/draft.h"
#include "compiler/check/endings.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/expectations.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/layers.h"
#include "compiler/check/merge.h"
#include "compiler/check/network.h"
#include "compiler/check/process.h"
#include "compiler/check/profiles.h"
#include "compiler/check/session.h"
#include "compiler/check/verifiers.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

void read_body(BlockReader block, Policy& policy) {
  policy.purpose = block.text("purpose");
  policy.version = block.text("version");
  policy.boundary = block.number<BoundaryKind>("boundary");
  policy.image = block.number<ImageKind>("image");
  const auto named = block.words("image");
  for (const std::string& word : named.value) {
    if (const auto digest = parse_digest(word)) policy.image_digest = *digest;
  }
  policy.undeclared_outputs = block.number<UndeclaredOutputs>("undeclared_outputs");
  policy.unwritten = block.number<Unwritten>("unwritten");
  block.report_missing(policy.origin.span);
}

void check_devices(Checker& checker, const Policy& policy) {
  const BoundaryTraits boundary = traits_of(policy.boundary.value);
  if (!boundary.has_own_kernel) return;
  for (const PathRule& rule : policy.paths) {
    if (rule.kind != PathRuleKind::device || std::ranges::count(own_kernel_devices, rule.path) > 0)
      continue;
    checker.report_unsupported(
        rule.origin.span, fmt::format("this device under {}", boundary.title),
        fmt::format("{} passes no host device through; remove it, or use `boundary = process`",
                    boundary.title));
  }
}

Setting<Action> read_default_action(BlockReader block) {
  auto [value, origin] = block.get("default");
  if (value.words.empty())
    return {{Effect::deny, static_cast<std::uint32_t>(value.number)}, origin};
  static constexpr std::array effects{Effect::kill, Effect::log, Effect::allow};
  return {{effects.at(value.number)}, origin};
}

LimitsBlock read_limits(BlockReader block) {
  LimitsBlock limits;
  for (const SettingInfo& limit : settings_of(Block::limits)) {
    auto [amount, origin] = limit.presence == Presence::derived
                                ? block.number_or(limit.name, limit.grant->derive(limits.values))
                                : block.number<std::uint64_t>(limit.name);
    set_amount(limit, limits.values, amount);
    limits.origins[limit.name] = std::move(origin);
  }
  return limits;
}

// The default applies only if nobody names a role, so it can never stand in for a written one.
ApprovalBlock read_approval(BlockReader block) {
  ApprovalBlock approval{.valid = block.number<Duration>("valid")};
  for (const std::string& role : block.keys("require")) {
    approval.require[role] = block.number<std::uint64_t>("require " + role);
  }
  if (approval.require.empty())
    approval.require["approver"] = block.number_or<std::uint64_t>("require approver", 1);
  return approval;
}

PathRule read_scratch(BlockReader block, const std::string& path) {
  return {.kind = PathRuleKind::scratch,
          .path = path,
          .size = block.number<Size>("size"),
          .files = block.number<std::uint64_t>("files"),
          .executable = block.number<bool>("executable"),
          .origin = block.origin()};
}

VerifierDraft read_verifier(BlockReader block, const std::string& name) {
  VerifierDraft verifier{.name = name,
                         .policy = block.text("policy"),
                         .code = block.words("code"),
                         .command = block.words("command"),
                         .origin = block.origin()};
  block.report_missing(block.origin().span);
  return verifier;
}

// Those of std are evaluated only when used: tests check the rest.
void check_constants(Checker& checker) {
  for (Module& module : checker.modules()) {
    if (module.is_standard) continue;
    for (const Statement& statement : module.tree) {
      if (statement.keyword.text != "const" || statement.arguments.empty()) continue;
      const auto constant = module.constants.find(statement.arguments[0].text);
      if (constant != module.constants.end()) evaluate_constant(checker, module, constant->second);
    }
  }
}

// A file that was emptied by accident must not pass. After an error, it may only seem empty.
void check_file_declares_something(Checker& checker, const Module& module) {
  if (module.policy != nullptr || !module.profiles.empty() || !module.constants.empty() ||
      !module.tests.empty())
    return;
  if (has_errors(checker.diagnostics())) return;
  checker.report({Code::empty_file,
                  {module.source},
                  "this file has no policy, profile or constant",
                  "write `policy NAME { … }`, or remove the file"});
}

// A file's name says where it was read, which is no part of the meaning. Its content is.
void settle_recorded_settings(Policy& policy) {
  const auto name_by_content = [&](const SettingKey& key, const std::vector<FrozenFile>& code) {
    DecidedSetting& decided = policy.settings.at(key);
    if (!decided.value) return;
    decided.value->words.clear();
    for (const FrozenFile& file : code)
      decided.value->words.push_back(to_string(digest_of(file.content)) + "/" + file.name);
    if (decided.final_bound) decided.final_bound->value = *decided.value;
  };
  name_by_content({Block::process, "", "code"}, policy.process.code.value);
  for (const VerifierBlock& verifier : policy.verifiers) {
    name_by_content({Block::verify, verifier.name, "code"}, verifier.code.value);
    DecidedSetting& file = policy.settings.at({Block::verify, verifier.name, "policy"});
    file.value = {.words = {verifier.name + ".policy"}};
    if (file.final_bound) file.final_bound->value = *file.value;
  }
  // These belong to their rules.
  std::erase_if(policy.settings, [](const auto& entry) {
    return entry.first.block == Block::run || entry.first.block == Block::allow;
  });
}

// The result means nothing if an error was reported.
Policy assemble_policy(Checker& checker, Draft& draft, const Statement& definition) {
  const auto reader = [&](Block kind) { return BlockReader(checker, draft, kind); };
  Policy policy = std::move(draft.policy);
  policy.name = definition.arguments[0].text;
  policy.origin = checker.origin_of(definition);
  policy.origin.span = definition.arguments[0].span;
  read_body(reader(Block::policy), policy);
  policy.syscalls.default_action = read_default_action(reader(Block::syscalls));
  policy.limits = read_limits(reader(Block::limits));
  policy.process = assemble_process(checker, draft, policy.limits.values);
  policy.approval = read_approval(reader(Block::approval));
  policy.session = assemble_session(checker, draft, policy);
  std::vector<VerifierDraft> verifiers;
  for (const auto& entry : draft.blocks) {
    const auto& [kind, name] = entry.first;
    const BlockReader block(checker, draft, kind, name);
    if (kind == Block::scratch) policy.paths.push_back(read_scratch(block, name));
    if (kind == Block::verify) verifiers.push_back(read_verifier(block, name));
  }
  assemble_contracts(checker, draft, policy);
  assemble_layers(checker, draft, policy);
  assemble_network(checker, draft, policy);
  policy.expectations = check_expectations(checker, draft, policy.outputs);
  check_devices(checker, policy);
  policy.settings = std::move(draft.decided);
  policy.verifiers = load_verifiers(checker, policy, verifiers);
  settle_recorded_settings(policy);
  for (const VerifierBlock& verifier : policy.verifiers)
    std::ranges::copy(verifier.policy.endings, std::back_inserter(policy.endings));
  std::ranges::stable_sort(policy.endings, {}, &Ending::time);
  return policy;
}

std::optional<Policy> policy_of(Checker& checker, Module& module) {
  if (module.policy == nullptr) return std::nullopt;
  Draft draft = expand_policy(checker, module);
  if (checker.has_stopped()) return std::nullopt;
  Policy policy = assemble_policy(checker, draft, *module.policy);
  policy.frozen = list_frozen_files(checker, policy);
  return policy;
}

}  // namespace

std::optional<Policy> check_whole_file(Checker& checker, Module& module) {
  check_constants(checker);
  std::optional<Policy> policy = policy_of(checker, module);
  check_remaining_profiles(checker);
  if (policy && !checker.is_of_verifier)
    add_later_policies(checker, *policy, [&] { return policy_of(checker, module); });
  check_file_declares_something(checker, module);
  return policy;
}

}  // namespace policyc::compiler
