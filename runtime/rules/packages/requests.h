// What a request to a registry is for. Beneath the registry's path, these are all that pass:
//
//   npm    /NAME          /NAME/-/NAME-VERSION.tgz
//   PyPI   /NAME/         a wheel or a source archive, wherever the page /NAME/ says it is
#pragma once

#include <optional>
#include <string>

#include "runtime/format/broker_rules.h"
#include "runtime/rules/network/url.h"
#include "runtime/rules/packages/names.h"

namespace policyc {

struct PackageRequest {
  PackageId package;  // with a version exactly if it asks for a file
  std::string base;   // the path beneath which its metadata is
};

// The registry's own path, and any that an `allow` of its network rule names. The shortest is
// first.
std::vector<std::string> registry_paths(const BrokerRules& rules, const PackageRule& packages);

// For a request that `network` allows, and which has `packages`. Fails unless it is for the
// metadata or a file of a package whose name the rule allows.
Result<PackageRequest> judge_package_request(const BrokerRules& rules, const NetworkRule& network,
                                             std::string_view method, const Url& url);

// With an empty name, the registry itself.
Url metadata_url(const BrokerRules& rules, const PackageRule& packages,
                 const PackageRequest& request);

bool is_wheel(std::string_view path);
// By the name of a wheel or a source archive, which is the last segment of `path`.
std::optional<PackageId> python_file_at(std::string_view path);

}  // namespace policyc
