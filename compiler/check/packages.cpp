#include "compiler/check/packages.h"

#include <algorithm>
#include <set>

#include "compiler/check/merge.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/url.h"
#include "runtime/rules/packages/names.h"

namespace policyc::compiler {
namespace {

struct RegistryPlace {
  std::string host;
  std::optional<Url> url{};  // if one was written
  Origin origin{};

  [[nodiscard]] std::string path_or(std::string usual) const {
    if (!url) return usual;
    return url->path.substr(0, url->path.find_last_not_of('/') + 1);
  }
};

RegistryPlace registry_place(const Setting<std::string>& written) {
  const auto url = parse_url(written.value);
  if (!url) return {written.value, std::nullopt, written.origin};
  return {url->host, *url, written.origin};
}

class PackagesReader {
 public:
  PackagesReader(Checker& checker, Draft& draft, const Policy& policy, const std::string& name)
      : checker_(checker),
        draft_(draft),
        policy_(policy),
        name_(name),
        block_(checker, draft, Block::packages, name) {}

  void add_to(std::map<std::string, PackagesBlock>& by_network) {
    const RegistryPlace registry = registry_place(block_.text("registry"));
    const RegistryPlace files = registry_place(block_.text("files"));
    const PackagesBlock packages = read_terms(registry);
    purpose_ = block_.text("purpose");
    block_.report_missing(block_.origin().span);
    check_terms(packages);
    if (registry.host.empty()) return;

    const bool serves_files = files.host.empty();
    const bool is_npm = packages.ecosystem.value == Ecosystem::npm;
    // A Python index may keep its files anywhere on its host.
    const std::string paths = is_npm         ? packages.path + "/**"
                              : serves_files ? "/**"
                                             : packages.path + "/*";
    add_network(packages.registry_block, registry, paths, true);
    by_network.emplace(packages.registry_block, packages);
    if (serves_files) return;
    add_network(name_ + "_files", files, files.path_or("") + "/**", files.host == registry.host);
    by_network.emplace(name_ + "_files", packages);
  }

 private:
  PackagesBlock read_terms(const RegistryPlace& registry) {
    const auto ecosystem = block_.number<Ecosystem>("ecosystem");
    const bool is_npm = ecosystem.value == Ecosystem::npm;
    add_up_denials();
    return {.name = name_,
            .ecosystem = ecosystem,
            .registry_block = name_ + (is_npm ? "_registry" : "_index"),
            .registry_host = {registry.host, registry.origin},
            .path = registry.path_or(is_npm ? "" : "/simple"),
            .allow = patterns_of("allow", ecosystem.value),
            .deny = patterns_of("deny", ecosystem.value),
            .lockfiles = block_.words("lockfile"),
            .min_age = block_.number<Duration>("min_age"),
            .severity = block_.number<AdvisorySeverity>("severity"),
            .database_age = block_.number<Duration>("database_age"),
            .scripts = block_.number<bool>("scripts"),
            .origin = block_.origin()};
  }

  // As with every other `deny`, no profile's is ever overruled.
  void add_up_denials() {
    auto& settings = draft_.blocks.at({Block::packages, name_}).settings;
    const auto proposals = settings.find("deny");
    if (proposals == settings.end()) return;
    std::set<std::string> all;
    for (const auto& [instance, proposal] : proposals->second) {
      if (proposal.value) all.insert(proposal.value->words.begin(), proposal.value->words.end());
    }
    for (auto& [instance, proposal] : proposals->second) {
      if (proposal.value && checker_.spend(all.size(), proposal.origin.span))
        proposal.value->words.assign(all.begin(), all.end());
    }
  }

  Setting<std::vector<std::string>> patterns_of(std::string_view setting, Ecosystem ecosystem) {
    auto patterns = block_.words(setting);
    for (std::string& written : patterns.value) {
      if (auto pattern = package_pattern(ecosystem, written)) {
        written = std::move(*pattern);
        continue;
      }
      refuse(patterns.origin,
             fmt::format("no {} package can be called `{}`", to_string(ecosystem),
                         shortened(written, 80)),
             "write a name with no version, or the start of one and `*`");
    }
    return patterns;
  }

  void check_terms(const PackagesBlock& packages) {
    if (packages.scripts.value && packages.scripts.origin.reason.empty()) {
      refuse(packages.scripts.origin, "with `scripts`, installing a package runs its code",
             "remove this, or say why it is needed with `because \"…\"`");
    }
    if (packages.database_age.origin.is_written() &&
        packages.severity.value == AdvisorySeverity::any) {
      refuse(packages.database_age.origin, "this block asks for no scanning",
             "add a `severity` such as `medium`, or remove `database_age`");
    }
    for (const std::string& path : packages.lockfiles.value) {
      const auto holds_it = [&](const InputBlock& input) {
        return path.starts_with("/in/" + input.name + "/");
      };
      if (path.starts_with("/code/") || std::ranges::any_of(policy_.inputs, holds_it) ||
          draft_.has_lost_blocks || is_written_as_ceiling(policy_))
        continue;
      refuse(packages.lockfiles.origin,
             fmt::format("the lockfile `{}` is not among the approved files", path),
             "name a file in `/code`, or in `/in/NAME` of an input");
    }
    if (packages.ecosystem.value == Ecosystem::npm && !packages.scripts.value)
      check_scripts_stay_off();
  }

  // npm reads its variables in any letter case, and with `-` for `_`.
  void check_scripts_stay_off() {
    for (const auto& [name, value] : policy_.process.environment) {
      if (to_lower_ascii(name) != "npm_config_ignore_scripts" || value.value == "true") continue;
      refuse(value.origin, "this would let npm run the packages' install scripts",
             fmt::format("write `packages {} {{ scripts = true because \"…\" }}` instead", name_));
    }
  }

  // A file server on another host gets neither the registry's credential nor its port.
  void add_network(const std::string& name, const RegistryPlace& place, const std::string& paths,
                   bool is_on_registry_host) {
    const BlockDraft& written = draft_.blocks.at({Block::packages, name_});
    BlockDraft& network = draft_.blocks[{Block::network, name}];
    network.origin = written.origin;
    network.has_lost_settings |= written.has_lost_settings;
    for (const auto& [key, proposals] : written.settings) {
      const bool is_of_host = key == "credential" || key == "port" || key == "protocol";
      if (std::ranges::count(settings_passed_on, key) == 0 || (is_of_host && !is_on_registry_host))
        continue;
      for (const auto& [instance, proposal] : proposals)
        propose({checker_, draft_, instance}, network, key, proposal);
    }
    const std::string purpose = purpose_.value.empty() ? "Download packages" : purpose_.value;
    network.settings.try_emplace(
        "purpose", Proposals{{0, {SettingValue{.words = {purpose}}, written.origin}}});
    fix(network, "host", {.words = {place.host}}, place.origin);
    if (place.url) {
      const Protocol protocol = place.url->protocol;
      if (place.url->query) refuse(place.origin, "a registry's URL has no query", "remove it");
      if (protocol == Protocol::http || network.settings.contains("protocol"))
        fix(network, "protocol",
            {std::to_underlying(protocol), 0, {std::string(to_string(protocol))}}, place.origin);
      if (place.url->port != default_port(protocol) || network.settings.contains("port"))
        fix(network, "port", {place.url->port}, place.origin);
    }
    add_allow(name, paths, place.origin);
  }

  // The URL is what reviewers read, so nothing may move the block elsewhere.
  void fix(BlockDraft& network, const std::string& key, const SettingValue& value,
           const Origin& origin) {
    Proposals& proposals = network.settings[key];
    for (const auto& [instance, proposal] : proposals) {
      if (proposal.value && proposal.value != value) {
        refuse(proposal.origin, fmt::format("packages `{}` has another `{}`", name_, key),
               "change its `registry` or `files` instead");
      }
    }
    if (proposals.empty()) proposals[0] = {value, origin};
  }

  void add_allow(const std::string& network, const std::string& paths, const Origin& origin) {
    auto& rules = draft_.requests[network];
    const auto allows_get = [](const RequestDraft& rule) {
      return rule.allow_block && std::ranges::count(rule.line.methods, "GET") > 0;
    };
    if (std::ranges::any_of(rules, allows_get)) return;
    const auto pattern = parse_path_pattern(paths);
    if (!pattern || paths.substr(0, paths.rfind('/')).contains('*'))
      return refuse(origin, "this URL's path cannot be a registry's", "write it with no wildcard");
    rules.push_back({{.methods = {"GET"}, .paths = {*pattern}, .origin = origin}, network});
  }

  void refuse(const Origin& origin, std::string message, std::string hint) {
    checker_.report({Code::bad_packages, origin.span, std::move(message), std::move(hint)});
  }

  Checker& checker_;
  Draft& draft_;
  const Policy& policy_;
  const std::string& name_;
  BlockReader block_;
  Setting<std::string> purpose_;
};

}  // namespace

std::map<std::string, PackagesBlock> add_registry_blocks(Checker& checker, Draft& draft,
                                                         const Policy& policy) {
  std::map<std::string, PackagesBlock> by_network;
  for (const auto& [key, block] : draft.blocks) {
    if (key.first == Block::packages)
      PackagesReader(checker, draft, policy, key.second).add_to(by_network);
  }
  return by_network;
}

}  // namespace policyc::compiler
