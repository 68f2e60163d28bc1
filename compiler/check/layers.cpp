#include "compiler/check/layers.h"

#include <algorithm>

#include "compiler/check/merge.h"
#include "runtime/base/path.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t layer_limit = 16;
constexpr Size usual_layer_size = mebibytes(256);
constexpr std::uint64_t usual_layer_entries = 100'000;

void refuse_layer(Checker& checker, const Origin& origin, std::string message, std::string hint) {
  checker.report({Code::bad_layer, origin.span, std::move(message), std::move(hint)});
}

void check_layer_output(Checker& checker, BlockReader& block, const LayerOutputBlock& output,
                        const Policy& policy) {
  for (const char* other :
       {"changes", "schema", "when", "invalid_files", "expanded", "depth", "permit"}) {
    if (!block.is_written(other)) continue;
    checker.report({Code::setting_needs_type, block.get(other).origin.span,
                    fmt::format("`{}` does not apply to a layer", other), "remove it"});
  }
  if (output.count.value.most != 1) {
    refuse_layer(checker, output.count.origin, "an output makes one layer",
                 "write `count = 0..1` if it may be missing; `entries` bounds its files");
  }
  for (const LayerOutputBlock& other : policy.layer_outputs) {
    if (is_within(other.path.value, output.path.value) ||
        is_within(output.path.value, other.path.value)) {
      refuse_layer(checker, output.path.origin,
                   fmt::format("this folder overlaps that of `{}`", other.name),
                   "give each layer a folder of its own");
    }
  }
}

LayerBlock read_layer(BlockReader block, const std::string& name) {
  LayerBlock layer{.name = name,
                   .from = block.text("from"),
                   .output = block.text("output"),
                   .path = block.text("path"),
                   .optional = block.number<bool>("optional"),
                   .executable = block.number<bool>("executable"),
                   .writable = block.number<bool>("writable"),
                   .size = block.number<Size>("size"),
                   .files = block.number<std::uint64_t>("files"),
                   .origin = block.origin()};
  layer.maker.meaning = layer.from.value;
  block.report_missing(block.origin().span);
  if (!layer.writable.value) {
    block.forget("size");
    block.forget("files");
  }
  return layer;
}

}  // namespace

bool add_layer_output(Checker& checker, Draft& draft, Policy& policy, const std::string& name) {
  BlockReader block(checker, draft, Block::output, name);
  if (!block.is_written("type")) return false;
  const auto types = block.words("type");
  if (std::ranges::count(types.value, "layer") == 0) return false;
  const auto paths = block.words("path");
  LayerOutputBlock output{.name = name,
                          .count = block.range("count"),
                          .total = block.number_or("total", usual_layer_size),
                          .entries = block.number_or("entries", usual_layer_entries),
                          .scan = block.optional_text("scan"),
                          .origin = block.origin()};
  output.size = block.number_or("size", output.total.value);
  block.report_missing(block.origin().span);
  if (types.value.size() > 1)
    refuse_layer(checker, types.origin, "a layer can be of no other type", "write `type = layer`");
  if (paths.value.empty()) return true;
  output.path = {paths.value.front(), paths.origin};
  if (paths.value.size() > 1 || has_wildcard(output.path.value))
    refuse_layer(checker, paths.origin, "a layer is one folder", "write `path = \"node_modules\"`");
  check_layer_output(checker, block, output, policy);
  policy.layer_outputs.push_back(std::move(output));
  return true;
}

void assemble_layers(Checker& checker, Draft& draft, Policy& policy) {
  for (const auto& [key, written] : draft.blocks) {
    if (key.first != Block::layer) continue;
    const LayerBlock& layer = policy.layers.emplace_back(
        read_layer({checker, draft, Block::layer, key.second}, key.second));
    for (const Origin* origin : {&layer.size.origin, &layer.files.origin}) {
      if (origin->is_written() && !layer.writable.value)
        refuse_layer(checker, *origin, "the job cannot write to this layer",
                     "remove this, or add `writable = true`");
    }
    for (InputBlock& input : policy.inputs) {
      const std::string start = "/in/" + input.name + "/";
      if (layer.path.value.starts_with(start))
        input.exclude.value.push_back(layer.path.value.substr(start.size()));
    }
  }
  if (std::max(policy.layers.size(), policy.layer_outputs.size()) > layer_limit) {
    checker.report({Code::compiler_limit, policy.origin.span,
                    fmt::format("a policy makes and mounts at most {} layers", layer_limit),
                    "put several folders in one"});
  }
}

}  // namespace policyc::compiler
