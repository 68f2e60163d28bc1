#include "compiler/driver/layer_makers.h"

#include <algorithm>
#include <map>

#include "compiler/backend/bundle.h"
#include "compiler/driver/read_root.h"
#include "compiler/snapshot/snapshot.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t maker_limit = 64;

struct CompiledMaker {
  LayerMaker maker;
  std::vector<LayerOutputBlock> outputs;
};

Result<std::string> chosen_output(const LayerBlock& layer, const CompiledMaker& compiled) {
  const auto& outputs = compiled.outputs;
  const std::string& name = layer.output.value.empty() ? layer.name : layer.output.value;
  if (std::ranges::count(outputs, name, &LayerOutputBlock::name) > 0) return name;
  if (layer.output.value.empty() && outputs.size() == 1) return outputs.front().name;
  return fail("the policy `{}` has no output `{}` of the type `layer`", compiled.maker.name, name);
}

class MakerFinder {
 public:
  explicit MakerFinder(const MakerLoader& load) : load_(load) {}

  Diagnostics complete(Policy& policy, const std::string& path, const FileReader& reader) {
    const std::string own = normalise_path(path);
    makers_.try_emplace(own, fail("{} in turn needs a layer from this policy", own));
    Diagnostics errors;
    for (LayerBlock& layer : policy.layers) {
      if (layer.from.value.empty()) continue;
      const std::string place = normalise_path(join_path(parent_path(own), layer.from.value));
      const Result<CompiledMaker> compiled =
          place == own ? CompiledMaker{{policy.name, "self"}, policy.layer_outputs}
                       : compile(place, reader_beneath(reader, parent_path(layer.from.value)));
      const auto output = compiled ? chosen_output(layer, *compiled) : Failure(compiled.error());
      if (output) {
        layer.maker = compiled->maker;
        layer.output.value = *output;
        continue;
      }
      errors.push_back(
          refusal_at(layer.from.origin.span, output.error())
              .value_or(Diagnostic{Code::bad_layer, layer.from.origin.span, output.error().message,
                                   "name a policy that compiles and makes this layer, relative to "
                                   "the folder of this one"}));
    }
    for (LaterPolicy& later : policy.later) {
      if (errors.empty()) errors = complete(later.policy, path, reader);
    }
    return errors;
  }

 private:
  Result<CompiledMaker> compile(const std::string& path, const FileReader& reader) {
    if (const auto known = makers_.find(path); known != makers_.end()) return known->second;
    if (makers_.size() > maker_limit)
      return fail("layers lead to more than {} policies", maker_limit);
    Result<CompiledMaker> compiled = compile_anew(path, reader);
    return makers_.insert_or_assign(path, std::move(compiled)).first->second;
  }

  Result<CompiledMaker> compile_anew(const std::string& path, const FileReader& reader) {
    LoadedPolicy loaded = TRY(load_(path, reader));
    if (!loaded.policy) {
      for (const Diagnostic& found : loaded.diagnostics) {
        if (has_errors({found})) return fail("{} does not compile: {}", path, found.message);
      }
      return fail("{} has no policy", path);
    }
    Policy& policy = *loaded.policy;
    if (const Diagnostics errors = complete(policy, path, reader); !errors.empty())
      return fail("{} does not compile: {}", path, errors.front().message);
    const Bundle bundle = TRY(within(path, generate_bundle(policy)));
    return CompiledMaker{
        {policy.name, to_string(meaning_digest(policy)), digest_of(encode_bundle(bundle))},
        policy.layer_outputs};
  }

  const MakerLoader& load_;
  std::map<std::string, Result<CompiledMaker>> makers_;  // one that is under way has an error
};

}  // namespace

Diagnostics find_layer_makers(Policy& policy, const std::string& path, const FileReader& reader,
                              const MakerLoader& load) {
  return MakerFinder(load).complete(policy, path, reader);
}

}  // namespace policyc::compiler
