#include <algorithm>

#include "compiler/backend/bundle.h"
#include "compiler/review/requests.h"
#include "runtime/base/text.h"
#include "runtime/rules/packages/names.h"
#include "runtime/rules/packages/requests.h"

namespace policyc::compiler {
namespace {

using PackageNames = std::vector<std::string>;

PackageNames in_lower_case(PackageNames names) {
  std::ranges::transform(names, names.begin(), [](auto& name) { return to_lower_ascii(name); });
  return names;
}

PackageNames allowed_names(const PackagesBlock& packages) {
  return packages.allow.value.empty() ? PackageNames{"*"} : packages.allow.value;
}

// A name that `old` denies, which `now` allows and does not deny.
std::optional<std::string> lifted_name(const PackagesBlock& old, const PackagesBlock& now) {
  const PackageNames still_denied = in_lower_case(now.deny.value);
  const PackageNames allowed = in_lower_case(allowed_names(now));
  for (const std::string& denied : in_lower_case(old.deny.value)) {
    for (const std::string& name : allowed) {
      const bool is_within_denial = pattern_covers(denied, name);
      if (!is_within_denial && !pattern_covers(name, denied)) continue;
      const std::string& both = is_within_denial ? name : denied;
      if (first_uncovered({both}, still_denied) != nullptr) return both;
    }
  }
  return std::nullopt;
}

bool has_weaker_lockfile(const Sides& sides, const PackageNames& old, const PackageNames& now) {
  // A ceiling cannot know where a policy's project is.
  return !old.empty() && (now.empty() || (!sides.is_ceiling && !std::ranges::includes(old, now)));
}

// Where the broker would take the block's metadata from.
std::vector<Url> registries_of(const Policy& policy, const PackagesBlock& packages) {
  const BrokerRules rules = generate_broker_rules(policy);
  const PackageRule& rule = *std::ranges::find(rules.packages, packages.name, &PackageRule::name);
  std::vector<Url> registries;
  for (const std::string& path : registry_paths(rules, rule))
    registries.push_back(metadata_url(rules, rule, {.base = path}));
  return registries;
}

// One host may have several, such as a vetted mirror beside an open proxy.
Changes new_registries(const Sides& sides, const PackagesBlock& old, const PackagesBlock& now) {
  const std::vector<Url> known = registries_of(sides.before, old);
  for (const Url& url : registries_of(sides.after, now)) {
    const auto covers_it = [&](const Url& other) {
      return other.host == "*" ||
             (covers_host(other.host, url.host) && other.protocol == url.protocol &&
              other.port == url.port && other.path == url.path);
    };
    if (std::ranges::any_of(known, covers_it)) continue;
    return {{"registry of packages " + now.name,
             {to_string(known.front()), old.registry_host.origin},
             {to_string(url), now.registry_host.origin},
             "install another registry's packages"}};
  }
  return {};
}

Changes compare_packages(const Sides& sides, const PackagesBlock& old, const PackagesBlock& now) {
  Changes changes;
  const auto add = [&](std::string_view name, auto member, const auto& text_of,
                       std::string example) {
    const auto stance = [&](const PackagesBlock& block) {
      return Stance{std::string(text_of((block.*member).value)),
                    written_or((block.*member).origin, block.origin)};
    };
    changes.push_back({fmt::format("{} of packages {}", name, now.name), stance(old), stance(now),
                       std::move(example)});
  };
  const auto plain = [](auto value) { return to_string(value); };
  const auto list_or = [](const char* none) {
    return [none](const PackageNames& names) {
      return names.empty() ? none : shortened(join(names, ", "), 200);
    };
  };
  if (now.ecosystem.value != old.ecosystem.value) {
    add("ecosystem", &PackagesBlock::ecosystem, plain, "install packages of another kind");
    return changes;
  }
  append(changes, new_registries(sides, old, now));
  PackageNames known = allowed_names(old);
  std::ranges::copy(now.deny.value, std::back_inserter(known));
  const PackageNames allowed = allowed_names(now);
  if (const std::string* name = first_uncovered(allowed, known))
    add("allow", &PackagesBlock::allow, list_or("any"),
        "install " + (*name == "*" ? "any package" : *name));
  if (const auto name = lifted_name(old, now))
    add("deny", &PackagesBlock::deny, list_or("none"), "install " + *name);
  if (has_weaker_lockfile(sides, old.lockfiles.value, now.lockfiles.value))
    add("lockfile", &PackagesBlock::lockfiles, list_or("none"),
        "install what that lockfile does not pin");
  if (now.min_age.value < old.min_age.value)
    add("min_age", &PackagesBlock::min_age, plain, "install a newer release");
  if (now.severity.value > old.severity.value) {
    add("severity", &PackagesBlock::severity, plain, "install a version with a worse advisory");
  } else if (old.severity.value != AdvisorySeverity::any &&
             now.database_age.value > old.database_age.value &&
             sides.binds(old.database_age.origin)) {
    add("database_age", &PackagesBlock::database_age, plain, "be scanned with older advisories");
  }
  if (now.scripts.value && !old.scripts.value)
    add(
        "scripts", &PackagesBlock::scripts, [](bool on) { return on ? "true" : "false"; },
        "run a package's install scripts");
  return changes;
}

}  // namespace

Changes wider_packages(const Sides& sides, const SharedRequest& shared) {
  const auto& old = shared.old->packages;
  const auto& now = shared.now->packages;
  if (!old) return {};
  if (!now) {
    return {{.subject = "packages of " + shared.now->title(),
             .before = {"judged by packages " + old->name, old->origin},
             .after = {"not judged", shared.now->origin},
             .example = shared.request.text() + ", whatever it is for",
             .certain = shared.request.certain}};
  }
  return compare_packages(sides, *old, *now);
}

}  // namespace policyc::compiler
