#include "compiler/check/assemble.h"

#include <algorithm>

#include "compiler/check/expectations.h"
#include "compiler/check/merge.h"
#include "compiler/check/outputs.h"
#include "compiler/check/setting_values.h"
#include "compiler/check/verifiers.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

std::string_view sample_of(const SettingInfo& setting) {
  if (setting.type == SettingType::command) return "[\"…\"]";
  return setting.choices.empty() ? "\"…\"" : split(setting.choices, ' ')[0];
}

// The decided settings of one block, in the model's types. A wrong or missing value is empty.
class BlockReader {
 public:
  BlockReader(Checker& checker, Draft& draft, Block kind, const std::string& name = "")
      : checker_(&checker), draft_(&draft), kind_(kind), block_(&draft.blocks[{kind, name}]) {}

  [[nodiscard]] const Origin& origin() const { return block_->origin; }
  [[nodiscard]] bool is_written(std::string_view name) const {
    return block_->settings.contains(name);
  }

  Setting<SettingValue> get(std::string_view name) {
    if (is_written(name)) {
      const Proposal* chosen =
          decide(*checker_, *draft_, name, block_->settings.find(name)->second);
      return chosen != nullptr ? Setting{*chosen->value, chosen->origin} : Setting<SettingValue>{};
    }
    const SettingInfo& setting = *find_setting(kind_, name);
    if (setting.presence == Presence::defaulted) return {default_of(*checker_, setting)};
    if (setting.presence == Presence::required) missing_.push_back(&setting);
    return {};
  }

  // A quantity, a boolean or an enum.
  template <typename T>
  Setting<T> number(std::string_view name) {
    auto [value, origin] = get(name);
    if constexpr (std::is_same_v<T, Duration>) {
      return {Duration{static_cast<std::int64_t>(value.number)}, std::move(origin)};
    } else {
      return {T(value.number), std::move(origin)};
    }
  }

  Setting<std::string> text(std::string_view name) {
    auto [value, origin] = get(name);
    return {value.words.empty() ? "" : std::move(value.words[0]), std::move(origin)};
  }

  Setting<std::vector<std::string>> words(std::string_view name) {
    auto [value, origin] = get(name);
    return {std::move(value.words), std::move(origin)};
  }

  Setting<CountRange> range(std::string_view name) {
    auto [value, origin] = get(name);
    return {{value.number, value.most}, std::move(origin)};
  }

  // The keys that were given to a keyed setting.
  [[nodiscard]] std::vector<std::string> keys(const std::string& name) const {
    std::vector<std::string> found;
    for (const auto& setting : block_->settings) {
      if (setting.first.starts_with(name + " "))
        found.push_back(setting.first.substr(name.size() + 1));
    }
    return found;
  }

  // Reports, in one error, the required settings that were asked for and not there.
  void report_missing(Span span) const {
    if (missing_.empty() || block_->has_lost_settings || draft_->has_lost_blocks) return;
    std::vector<std::string> names;
    std::vector<std::string> lines;
    for (const SettingInfo* setting : missing_) {
      names.emplace_back(setting->name);
      lines.push_back(fmt::format("{} = {}", setting->name, sample_of(*setting)));
    }
    checker_->report(
        {Code::missing_setting, span,
         fmt::format("this {} has no `{}`", kind_ == Block::verify ? "verifier" : to_string(kind_),
                     join(names, "` and no `")),
         fmt::format("add `{}`", join(lines, "` and `"))});
  }

 private:
  Checker* checker_;
  Draft* draft_;
  Block kind_;
  BlockDraft* block_;
  std::vector<const SettingInfo*> missing_;
};

void read_body(BlockReader block, Policy& policy) {
  policy.purpose = block.text("purpose");
  policy.version = block.text("version");
  policy.boundary = block.number<Boundary>("boundary");
  policy.image = block.number<ImageKind>("image");
  policy.undeclared_outputs = block.number<UndeclaredOutputs>("undeclared_outputs");
  block.report_missing(policy.origin.span);
}

void read_process(BlockReader block, ProcessBlock& process) {
  for (const std::string& name : block.keys("env"))
    process.environment[name] = block.text("env " + name);
  process.stdin_limit = block.number<Size>("stdin");
  process.workdir = block.text("workdir");
}

Setting<Action> read_default_action(BlockReader block) {
  auto [value, origin] = block.get("default");
  if (value.words.empty())
    return {{Effect::deny, static_cast<std::uint32_t>(value.number)}, origin};
  static constexpr std::array effects{Effect::kill, Effect::log, Effect::allow};
  return {{effects.at(value.number)}, origin};
}

LimitsBlock read_limits(BlockReader block) {
  LimitsBlock limits{.memory = block.number<Size>("memory"),
                     .processes = block.number<std::uint64_t>("processes"),
                     .cpu_millicores = block.number<std::uint64_t>("cpu"),
                     .open_files = block.number<std::uint64_t>("open_files"),
                     .code = block.number<Size>("code"),
                     .time = block.number<Duration>("time"),
                     .cpu_time = block.number<Duration>("cpu_time"),
                     .grace = block.number<Duration>("grace"),
                     .log = block.number<Size>("log")};
  if (!block.is_written("cpu_time")) {
    const auto millicores = static_cast<std::int64_t>(limits.cpu_millicores.value);
    limits.cpu_time.value = {(limits.time.value.milliseconds * millicores + 999) / 1000};
  }
  return limits;
}

// The default applies only if nobody names a role, so it can never stand in for a written one.
ApprovalBlock read_approval(BlockReader block) {
  ApprovalBlock approval{.valid = block.number<Duration>("valid")};
  for (const std::string& role : block.keys("require")) {
    approval.require[role] = block.number<std::uint64_t>("require " + role);
  }
  if (approval.require.empty()) approval.require["approver"] = {1};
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

InputBlock read_input(BlockReader block, const std::string& name) {
  return {.name = name,
          .files = block.words("files"),
          .count = block.range("count"),
          .size = block.number<Size>("size"),
          .executable = block.number<bool>("executable"),
          .origin = block.origin(),
          .writable = block.number<bool>("writable")};
}

template <typename Enum>
Setting<std::vector<Enum>> read_choices(BlockReader& block, std::string_view setting) {
  const auto choices = split(find_setting(Block::output, setting)->choices, ' ');
  const auto [names, origin] = block.words(setting);
  std::vector<Enum> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) {
    chosen.push_back(static_cast<Enum>(std::ranges::find(choices, name) - choices.begin()));
  }
  return {chosen, origin};
}

OutputBlock read_output(BlockReader block, const std::string& name) {
  OutputBlock output{.name = name,
                     .paths = block.words("path"),
                     .types = read_choices<OutputType>(block, "type"),
                     .count = block.range("count"),
                     .size = block.number<Size>("size"),
                     .total = block.number<Size>("total"),
                     .when = block.number<ExportWhen>("when"),
                     .origin = block.origin(),
                     .permits = read_choices<Permit>(block, "permit"),
                     .entries = block.number<std::uint64_t>("entries"),
                     .expanded = block.number<Size>("expanded"),
                     .depth = block.number<std::uint64_t>("depth")};
  if (auto [text, origin] = block.text("schema"); !text.empty()) output.schema = {text, origin};
  if (auto [text, origin] = block.text("scan"); !text.empty()) output.scan = {text, origin};
  if (!block.is_written("total")) {
    output.total.value = {std::min(output.size.value.bytes * output.count.value.most,
                                   find_setting(Block::output, "total")->most)};
  }
  block.report_missing(block.origin().span);
  return output;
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

}  // namespace

Policy assemble_policy(Checker& checker, Draft& draft, const Statement& definition) {
  const auto reader = [&](Block kind) { return BlockReader(checker, draft, kind); };
  Policy policy = std::move(draft.policy);
  policy.name = definition.arguments[0].text;
  policy.origin = checker.origin_of(definition);
  policy.origin.span = definition.arguments[0].span;
  read_body(reader(Block::policy), policy);
  read_process(reader(Block::process), policy.process);
  policy.syscalls.default_action = read_default_action(reader(Block::syscalls));
  policy.limits = read_limits(reader(Block::limits));
  policy.approval = read_approval(reader(Block::approval));
  std::vector<VerifierDraft> verifiers;
  for (const auto& entry : draft.blocks) {
    const auto& [kind, name] = entry.first;
    const BlockReader block(checker, draft, kind, name);
    if (kind == Block::scratch) policy.paths.push_back(read_scratch(block, name));
    if (kind == Block::input) policy.inputs.push_back(read_input(block, name));
    if (kind == Block::output) policy.outputs.push_back(read_output(block, name));
    if (kind == Block::verify) verifiers.push_back(read_verifier(block, name));
  }
  for (const OutputBlock& output : policy.outputs) check_output(checker, output);
  policy.expectations = check_expectations(checker, draft, policy.outputs);
  policy.verifiers = load_verifiers(checker, verifiers);
  return policy;
}

}  // namespace policyc
