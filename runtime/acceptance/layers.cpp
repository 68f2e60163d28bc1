#include "runtime/acceptance/layers.h"

#include <fcntl.h>
#include <set>

#include "runtime/acceptance/inspection.h"
#include "runtime/base/text.h"
#include "runtime/layers/tree.h"

namespace policyc::acceptance {
namespace {

Result<std::optional<LeftLayer>> find_layer(const LayerOutput& output, int out,
                                            const supervisor::Interruption& interruption) {
  auto folder = open_beneath(out, output.path, O_RDONLY | O_DIRECTORY);
  if (!folder && folder.error().system_code == ENOENT) {
    if (!output.is_required) return std::nullopt;
    return fail("there is no folder /out/{}", output.path);
  }
  if (!folder) return fail("/out/{} is not a folder that can be read", output.path);
  MadeLayer measured =
      TRY(measure_layer(folder->get(), output, [&](const std::string& name) -> Result<> {
        const std::string path = output.path + "/" + name;
        if (const auto why = why_torn(interruption, out, path, path)) return fail("{}", *why);
        return {};
      }));
  return LeftLayer{std::move(measured), std::move(*folder)};
}

}  // namespace

Result<std::vector<LeftLayer>> find_layers(const Bundle& bundle, int out,
                                           const supervisor::Interruption& interruption) {
  std::vector<LeftLayer> layers;
  for (const LayerOutput& output : bundle.layer_outputs) {
    auto layer = TRY(within("output " + output.name, find_layer(output, out, interruption)));
    if (layer) layers.push_back(std::move(*layer));
  }
  return layers;
}

Result<StoredLayers> keep_layers(const std::vector<LeftLayer>& layers, const std::string& tenant,
                                 const LayerDestination& destination) {
  StoredLayers stored;
  if (layers.empty()) return stored;
  const Home& home = destination.home;
  std::map<std::string, UsedLayer> sources = destination.used;
  for (const auto& [name, used] : sources)
    TRY(within(fmt::format("the layer `{}`, which it used", name),
               standing_claims(home, tenant, used)));
  stored.made = TRY(store_layers(home, layers, tenant, destination.quota));
  for (const MadeLayer& layer : stored.made.layers) {
    // This job takes the place of an earlier maker of the same files, however it came by them.
    for (const StoredClaim& earlier : claims_on(home, layer.digest)) {
      const LayerClaim& claim = earlier.claim;
      if (claim.tenant == tenant)
        sources[layer.output + " " + claim.job_id] = {claim.digest, claim.job_id, claim.bundle};
    }
  }
  std::set<std::pair<std::string, Digest>> listed;
  for (PackageRecord& package : TRY(packages_in(home, sources))) {
    if (listed.emplace(package.purl, package.digest).second)
      stored.inherited_packages.push_back(std::move(package));
  }
  if (listed.size() > listed_package_limit)
    return fail("the layers that it used have more than {} packages", listed_package_limit);
  return stored;
}

}  // namespace policyc::acceptance
