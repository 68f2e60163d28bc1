// Settings that a policy has exactly once. Most are compared by the `grant` in their row of the
// table.
#include <algorithm>

#include "compiler/model/settings.h"
#include "compiler/review/domains.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

std::string setting_text(const SettingInfo& setting, std::uint64_t value) {
  if (setting.type != SettingType::choice) return quantity_text(setting, value);
  return std::string(split(setting.choices, ' ').at(value));
}

bool binds(const Sides& sides, const SettingInfo& setting, const Amount& before) {
  const auto is_bound = [&](std::string_view source) {
    return sides.binds(sides.before.limits.origin_of(source));
  };
  return sides.binds(before.origin) ||
         (setting.presence == Presence::derived &&
          std::ranges::all_of(split(setting.grant->sources, ' '), is_bound));
}

Changes wider_grants(const Sides& sides, Block block) {
  Changes changes;
  for (const SettingInfo& setting : settings_of(block)) {
    if (!setting.grant) continue;
    const Amount before = amount_of(setting, sides.before);
    const Amount after = amount_of(setting, sides.after);
    const bool is_wider = setting.grant->wider == Wider::if_larger ? after.value > before.value
                                                                   : after.value < before.value;
    // It grew only because the settings that it follows did, and those are reported.
    const bool follows_others = setting.presence == Presence::derived &&
                                !before.origin.is_written() && !after.origin.is_written();
    if (!is_wider || follows_others || !binds(sides, setting, before)) continue;
    const std::string value = setting_text(setting, after.value);
    changes.push_back({std::string(setting.name),
                       {setting_text(setting, before.value), before.origin},
                       {value, after.origin},
                       fmt::format(fmt::runtime(setting.grant->example), value)});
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
  Changes changes = wider_grants(sides, Block::policy);
  if (has_wider_image(sides.before, sides.after)) {
    changes.push_back({"image",
                       {image_text(sides.before), sides.before.image.origin},
                       {image_text(sides.after), sides.after.image.origin},
                       image_example(sides.after)});
  }
  return changes;
}

Changes wider_limits(const Sides& sides) {
  Changes changes = wider_grants(sides, Block::limits);
  append(changes, wider_grants(sides, Block::process));
  return changes;
}

// Who holds which role is the host's affair, so no role can stand in for another.
Changes wider_approval(const Sides& sides) {
  Changes changes = wider_grants(sides, Block::approval);
  const auto& required = sides.after.approval.require;
  for (const auto& [role, old] : sides.before.approval.require) {
    const auto found = required.find(role);
    const Amount now = found != required.end() ? found->second : Amount{};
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
