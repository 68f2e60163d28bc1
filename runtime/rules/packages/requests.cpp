#include "runtime/rules/packages/requests.h"

#include <array>
#include <set>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/packages/versions.h"

namespace policyc {
namespace {

// `rest` is decoded, and follows the registry's path and a slash.
std::optional<PackageId> npm_package_at(std::string_view rest) {
  const std::size_t scope_end = rest.starts_with('@') ? rest.find('/') + 1 : 0;
  const auto name = package_name(Ecosystem::npm, rest.substr(0, rest.find('/', scope_end)));
  if (!name) return std::nullopt;
  rest.remove_prefix(name->size());
  if (rest.empty()) return PackageId{Ecosystem::npm, *name};
  // Some registries repeat the scope in the file's name.
  for (const std::string& stem : {name->substr(scope_end), *name}) {
    const std::string start = "/-/" + stem + "-";
    constexpr std::string_view end = ".tgz";
    if (!rest.starts_with(start) || !rest.substr(start.size()).ends_with(end)) continue;
    const std::string version(rest.substr(start.size(), rest.size() - start.size() - end.size()));
    if (Version::parse(Ecosystem::npm, version)) return PackageId{Ecosystem::npm, *name, version};
  }
  return std::nullopt;
}

std::optional<PackageId> python_project_at(std::string_view rest) {
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const auto name = package_name(Ecosystem::pypi, rest);
  return name ? std::optional(PackageId{Ecosystem::pypi, *name}) : std::nullopt;
}

std::optional<PackageRequest> read_request(const BrokerRules& rules, const NetworkRule& network,
                                           const PackageRule& packages, const Url& url) {
  const bool is_npm = packages.ecosystem == Ecosystem::npm;
  if (auto file = is_npm ? std::nullopt : python_file_at(url.path))
    return PackageRequest{std::move(*file), packages.path};
  if (url.query) return std::nullopt;
  const bool is_registry = network.name == packages.registry;
  std::vector<std::string> bases = registry_paths(rules, packages);
  if (!is_registry) bases.emplace_back();
  for (const std::string& base : bases) {
    if (!url.path.starts_with(base + "/")) continue;
    const std::string rest = percent_decoded(url.path.substr(base.size() + 1));
    auto package = is_npm ? npm_package_at(rest) : python_project_at(rest);
    if (package && (is_registry || !package->version.empty()))
      return PackageRequest{std::move(*package), is_registry ? base : packages.path};
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> registry_paths(const BrokerRules& rules, const PackageRule& packages) {
  std::set<std::string> paths{packages.path};
  for (const RequestRule& allow : rules.registry_of(packages).allow) {
    for (const std::string& pattern : allow.paths) {
      for (std::string path = parent_path(pattern.substr(0, pattern.find_first_of("*@")) + "x");
           path != "/" && !is_within(packages.path, path); path = parent_path(path))
        paths.insert(path);
    }
  }
  return {paths.begin(), paths.end()};
}

Result<PackageRequest> judge_package_request(const BrokerRules& rules, const NetworkRule& network,
                                             std::string_view method, const Url& url) {
  const PackageRule& packages = *rules.packages_of(network);
  auto request = method == "GET" ? read_request(rules, network, packages, url) : std::nullopt;
  if (!request) {
    return fail("packages `{}` passes only the metadata and files of {} packages, from {}",
                packages.name, to_string(packages.ecosystem),
                to_string(metadata_url(rules, packages, {.base = packages.path})));
  }
  TRY(judge_package_name(packages, request->package.name));
  return std::move(*request);
}

Url metadata_url(const BrokerRules& rules, const PackageRule& packages,
                 const PackageRequest& request) {
  const std::string& name = request.package.name;
  const NetworkRule& registry = rules.registry_of(packages);
  Url url{registry.protocol, registry.host, registry.port, request.base + "/" + name};
  if (packages.ecosystem == Ecosystem::pypi && !name.empty()) url.path += '/';
  if (!name.contains('/')) return url;
  // Every registry knows the slash of a scope escaped, but an `allow` may name the scope's folder.
  Url escaped = url;
  escaped.path.replace(url.path.rfind('/'), 1, "%2f");
  return judge_request(rules, "GET", escaped).allowed ? escaped : url;
}

bool is_wheel(std::string_view path) { return path.ends_with(".whl"); }

std::optional<PackageId> python_file_at(std::string_view path) {
  const std::string file = percent_decoded(path.substr(path.rfind('/') + 1));
  const auto package = [](std::string_view written, std::string_view version) {
    const auto name = package_name(Ecosystem::pypi, written);
    return name && Version::parse(Ecosystem::pypi, version)
               ? std::optional(PackageId{Ecosystem::pypi, *name, std::string(version)})
               : std::nullopt;
  };
  if (is_wheel(file)) {
    const auto parts = split(file, '-');
    return parts.size() == 5 || parts.size() == 6 ? package(parts[0], parts[1]) : std::nullopt;
  }
  for (const std::string_view end : {".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz"}) {
    if (!file.ends_with(end)) continue;
    // In older archives both the name and the version may hold a dash.
    const std::string_view stem(file.data(), file.size() - end.size());
    for (std::size_t dash = stem.find('-'); dash != std::string_view::npos;
         dash = stem.find('-', dash + 1)) {
      if (auto found = package(stem.substr(0, dash), stem.substr(dash + 1))) return found;
    }
  }
  return std::nullopt;
}

}  // namespace policyc
