#include "runtime/evidence/packages.h"

#include "runtime/layers/claims.h"

namespace policyc::evidence {
namespace {

Json hashes_of(const Digest& digest) {
  return Json::Array{Json(Json::Object{{"alg", "SHA-256"}, {"content", digest.hex()}})};
}

Json bom_property(std::string_view name, const std::string& value) {
  return Json::Object{{"name", fmt::format("policyc:{}", name)}, {"value", value}};
}

Json component_of(const PackageRecord& package, const std::string& reference) {
  const PackageId id = parse_purl(package.purl).value_or(PackageId{.name = package.purl});
  Json::Object component{{"type", "library"},    {"bom-ref", reference},
                         {"name", id.name},      {"version", id.version},
                         {"purl", package.purl}, {"hashes", hashes_of(package.digest)}};
  if (package.layer)
    component["properties"] = Json::Array{bom_property("layer", to_string(*package.layer))};
  return component;
}

Json job_component(const Receipt& receipt) {
  Json::Array properties{bom_property("job_id", receipt.job_id.value_or("")),
                         bom_property("accepted", receipt.accepted ? "true" : "false")};
  for (const MadeLayer& layer : receipt.made_layers)
    properties.push_back(bom_property("made_layer", to_string(layer.digest)));
  return Json::Object{{"type", "application"},
                      {"name", receipt.policy},
                      {"version", receipt.policy_version},
                      {"properties", std::move(properties)}};
}

}  // namespace

Json bill_of_materials(const Receipt& receipt, const std::vector<PackageRecord>& packages) {
  // One version may have several files, such as a wheel and a source archive.
  std::map<std::string, const PackageRecord*> by_reference;
  for (const PackageRecord& package : packages)
    by_reference.try_emplace(package.purl + "?checksum=" + to_string(package.digest), &package);
  Json::Array components;
  std::map<std::string, Json::Array> affected;
  for (const auto& [reference, package] : by_reference) {
    components.push_back(component_of(*package, reference));
    for (const std::string& id : package->advisories)
      affected[id].emplace_back(Json::Object{{"ref", reference}});
  }
  Json::Array vulnerabilities;
  for (auto& [id, references] : affected)
    vulnerabilities.emplace_back(Json::Object{{"id", id}, {"affects", std::move(references)}});
  return Json::Object{{"bomFormat", "CycloneDX"},
                      {"specVersion", "1.6"},
                      {"version", 1},
                      {"metadata", Json::Object{{"timestamp", to_string(receipt.ended)},
                                                {"component", job_component(receipt)}}},
                      {"components", std::move(components)},
                      {"vulnerabilities", std::move(vulnerabilities)}};
}

Result<PackageSearch> PackageSearch::start(const Home& home, PackageId wanted) {
  PackageSearch search(std::move(wanted));
  for (Receipt& maker : TRY(receipts_of_makers(home, ""))) {
    if (!search.look_at(maker).empty()) search.makers_[maker.attempt] = std::move(maker);
  }
  return search;
}

std::set<std::string> PackageSearch::look_at(const Receipt& receipt) {
  std::set<std::string> found;
  for (const PackageRecord& package : receipt.packages) {
    const auto id = parse_purl(package.purl);
    if (id && is_same_package(wanted_, *id)) found.insert(package.purl);
  }
  for (const auto& [name, used] : receipt.layers) {
    if (const auto layer = layers_.find(used.digest); layer != layers_.end())
      found.insert(layer->second.begin(), layer->second.end());
  }
  for (const MadeLayer& made : receipt.made_layers)
    layers_[made.digest].insert(found.begin(), found.end());
  makers_.erase(receipt.attempt);
  return found;
}

}  // namespace policyc::evidence
