// Settings that a policy has exactly once. Each is a row here, named as in the table of settings,
// which knows how its values are written.
#include "compiler/check/settings.h"

#include <span>

#include "compiler/review/domains.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Number = Setting<std::uint64_t>;

template <typename T>
Number number_of(const Setting<T>& setting) {
  if constexpr (std::is_same_v<T, Size>) {
    return {setting.value.bytes, setting.origin};
  } else if constexpr (std::is_same_v<T, Duration>) {
    return {static_cast<std::uint64_t>(setting.value.milliseconds), setting.origin};
  } else {
    return {static_cast<std::uint64_t>(setting.value), setting.origin};
  }
}

// Reads the setting at the end of a chain of members.
template <auto... members>
Number read(const Policy& policy) {
  return number_of((policy.*....*members));
}

template <auto member>
constexpr auto limit = read<&Policy::limits, member>;

enum class Wider : std::uint8_t { if_larger, if_smaller };

struct Row {
  Block block;
  std::string_view name;
  Number (*read)(const Policy&);
  std::string_view example;  // {} is the wider value
  Wider wider = Wider::if_larger;
};

constexpr Row policy_rows[] = {
    {Block::policy, "boundary", read<&Policy::boundary>, "run behind the {} boundary",
     Wider::if_smaller},
    {Block::policy, "undeclared_outputs", read<&Policy::undeclared_outputs>,
     "be accepted with an undeclared file in /out"},
};

constexpr Row limit_rows[] = {
    {Block::limits, "memory", limit<&LimitsBlock::memory>, "use {} of memory"},
    {Block::limits, "processes", limit<&LimitsBlock::processes>, "have {} processes"},
    {Block::limits, "cpu", limit<&LimitsBlock::cpu_millicores>, "use {} cores"},
    {Block::limits, "open_files", limit<&LimitsBlock::open_files>, "hold {} files open"},
    {Block::limits, "code", limit<&LimitsBlock::code>, "bring {} of code"},
    {Block::limits, "time", limit<&LimitsBlock::time>, "run for {}"},
    {Block::limits, "cpu_time", limit<&LimitsBlock::cpu_time>, "use {} of processor time"},
    {Block::limits, "grace", limit<&LimitsBlock::grace>, "run for {} after SIGTERM"},
    {Block::limits, "log", limit<&LimitsBlock::log>, "print {}"},
    {Block::process, "stdin", read<&Policy::process, &ProcessBlock::stdin_limit>,
     "read {} from standard input"},
};

constexpr Row approval_rows[] = {
    {Block::approval, "valid", read<&Policy::approval, &ApprovalBlock::valid>,
     "start {} after the request was made"},
};

std::string text_of(const SettingInfo& setting, std::uint64_t value) {
  if (setting.type != SettingType::choice) return quantity_text(setting, value);
  return std::string(split(setting.choices, ' ').at(value));
}

// The one derived setting is `cpu_time`. A ceiling that sets what it follows from has set it.
bool binds(const Sides& sides, const SettingInfo& setting, const Number& before) {
  const LimitsBlock& limits = sides.before.limits;
  return sides.binds(before.origin) ||
         (setting.presence == Presence::derived && sides.binds(limits.time.origin) &&
          sides.binds(limits.cpu_millicores.origin));
}

Changes compare_rows(const Sides& sides, std::span<const Row> rows) {
  Changes changes;
  for (const Row& row : rows) {
    const SettingInfo& setting = *find_setting(row.block, row.name);
    const Number before = row.read(sides.before);
    const Number after = row.read(sides.after);
    const bool is_wider =
        row.wider == Wider::if_larger ? after.value > before.value : after.value < before.value;
    // It grew only because the settings that it follows did, and those are reported.
    const bool follows_others = setting.presence == Presence::derived &&
                                !before.origin.is_written() && !after.origin.is_written();
    if (!is_wider || follows_others || !binds(sides, setting, before)) continue;
    const std::string value = text_of(setting, after.value);
    changes.push_back({std::string(row.name),
                       {text_of(setting, before.value), before.origin},
                       {value, after.origin},
                       fmt::format(fmt::runtime(row.example), value)});
  }
  return changes;
}

std::string image_text(const Policy& policy) {
  if (policy.image_digest) return to_string(*policy.image_digest);
  return policy.image.value == ImageKind::host ? "host" : "pinned";
}

// Another image's programs are other programs. Only `pinned` leaves the choice open.
bool has_wider_image(const Policy& before, const Policy& after) {
  return before.image.value != after.image.value ||
         (before.image_digest && before.image_digest != after.image_digest);
}

std::string image_example(const Policy& policy) {
  if (policy.image_digest) return "run on the image " + to_string(*policy.image_digest);
  return policy.image.value == ImageKind::host ? "run on the host's files"
                                               : "run on any image that its request names";
}

std::string signers_of(const ApprovalBlock& approval) {
  std::vector<std::string> signers;
  signers.reserve(approval.require.size());
  for (const auto& [role, count] : approval.require) {
    signers.push_back(fmt::format("{} {}", count.value, role));
  }
  return join(signers, " and ");
}

}  // namespace

Changes wider_settings(const Sides& sides) {
  Changes changes = compare_rows(sides, policy_rows);
  if (has_wider_image(sides.before, sides.after)) {
    changes.push_back({"image",
                       {image_text(sides.before), sides.before.image.origin},
                       {image_text(sides.after), sides.after.image.origin},
                       image_example(sides.after)});
  }
  return changes;
}

Changes wider_limits(const Sides& sides) { return compare_rows(sides, limit_rows); }

// Who holds which role is the host's affair, so no role can stand in for another.
Changes wider_approval(const Sides& sides) {
  Changes changes = compare_rows(sides, approval_rows);
  const auto& required = sides.after.approval.require;
  for (const auto& [role, old] : sides.before.approval.require) {
    const auto found = required.find(role);
    const Number now = found != required.end() ? found->second : Number{};
    if (now.value >= old.value || !sides.binds(old.origin)) continue;
    changes.push_back({"require " + role,
                       {std::to_string(old.value), old.origin},
                       {std::to_string(now.value), now.origin},
                       "run when signed by " + signers_of(sides.after.approval)});
  }
  return changes;
}

Changes neutral_settings(const Sides& sides) {
  Changes changes;
  const auto compare = [&](const char* name, const Setting<std::string>& before,
                           const Setting<std::string>& after) {
    if (before.value == after.value) return;
    changes.push_back({name, {before.value, before.origin}, {after.value, after.origin}});
  };
  const Policy& before = sides.before;
  const Policy& after = sides.after;
  compare("name", {before.name, before.origin}, {after.name, after.origin});
  compare("purpose", before.purpose, after.purpose);
  compare("version", before.version, after.version);
  return changes;
}

}  // namespace policyc::compiler
