#include <algorithm>

#include "compiler/review/domains.h"

namespace policyc::compiler {
namespace {

// A mounted layer is known by its place, because code trusts what it finds there. One that is made
// is known by its name, because that is what other policies trust.

std::string layer_term(Size size) { return to_string(size); }
std::string layer_term(CountRange range) { return to_string(range); }
std::string layer_term(std::uint64_t count) { return std::to_string(count); }
std::string layer_term(bool value) { return value ? "true" : "false"; }
std::string layer_term(const std::string& text) { return text.empty() ? "any" : text; }
std::string layer_term(const std::optional<std::string>& rules) {
  return rules ? to_string(digest_of(*rules)).substr(0, 19) : "none";
}

template <typename Written>
struct LayerComparison {
  const Sides& sides;
  const Written& old;
  const Written& now;
  std::string title;
  Changes changes{};

  void add(std::string_view name, auto member, std::string example) {
    const auto stance = [&](const Written& block) {
      return Stance{layer_term((block.*member).value),
                    written_or((block.*member).origin, block.origin)};
    };
    changes.push_back(
        {fmt::format("{} of {}", name, title), stance(old), stance(now), std::move(example)});
  }

  void add_if_larger(std::string_view name, auto member) {
    if ((now.*member).value > (old.*member).value && sides.binds((old.*member).origin))
      add(name, member, "hold " + layer_term((now.*member).value));
  }
};

std::string maker_text(const LayerBlock& layer) {
  if (layer.from.value.empty()) return "any policy";
  if (layer.maker.name.empty()) return layer.maker.meaning.substr(0, 19);
  return fmt::format("{} ({})", layer.maker.name, layer.maker.meaning.substr(0, 19));
}

Changes compare_mounted(const Sides& sides, const LayerBlock& old, const LayerBlock& now) {
  const std::string& path = now.path.value;
  LayerComparison<LayerBlock> layer{sides, old, now, "layer " + now.name};
  // Whatever the other policy lets into a layer becomes code here, so any change to it counts.
  if (!old.from.value.empty() && old.maker.meaning != now.maker.meaning) {
    layer.changes.push_back({.subject = "from of " + layer.title,
                             .before = {maker_text(old), old.from.origin},
                             .after = {maker_text(now), written_or(now.from.origin, now.origin)},
                             .example = "find what another policy made at " + path,
                             .certain = false});
  } else if (!old.output.value.empty() && old.output.value != now.output.value) {
    layer.add("output", &LayerBlock::output, "find another output at " + path);
  }
  if (now.optional.value && !old.optional.value && sides.binds(old.optional.origin))
    layer.add("optional", &LayerBlock::optional, "run without it");
  if (now.executable.value && !old.executable.value)
    layer.add("executable", &LayerBlock::executable, "execute " + path);
  if (now.writable.value && !old.writable.value)
    layer.add("writable", &LayerBlock::writable, "write " + path);
  if (now.writable.value && old.writable.value) {
    layer.add_if_larger("size", &LayerBlock::size);
    layer.add_if_larger("files", &LayerBlock::files);
  }
  return layer.changes;
}

Changes compare_made(const Sides& sides, const LayerOutputBlock& old, const LayerOutputBlock& now) {
  LayerComparison<LayerOutputBlock> layer{sides, old, now, "output " + now.name};
  if (now.path.value != old.path.value)
    layer.add("path", &LayerOutputBlock::path, "store /out/" + now.path.value);
  if (now.count.value.least < old.count.value.least && sides.binds(old.count.origin))
    layer.add("count", &LayerOutputBlock::count, "be accepted without it");
  // If neither side sets it, it grew only because `total` did.
  if (old.size.origin.is_written() || now.size.origin.is_written())
    layer.add_if_larger("size", &LayerOutputBlock::size);
  layer.add_if_larger("total", &LayerOutputBlock::total);
  layer.add_if_larger("entries", &LayerOutputBlock::entries);
  if (old.scan.value && old.scan.value != now.scan.value)
    layer.add("scan", &LayerOutputBlock::scan, "store a file that only one side's rules pass");
  return layer.changes;
}

Changes wider_made_layers(const Sides& sides) {
  const auto& before = sides.before.layer_outputs;
  const auto& after = sides.after.layer_outputs;
  const bool are_outputs_free =
      !sides.binds_unwritten() && sides.before.outputs.empty() && before.empty();
  Changes changes;
  for (const LayerOutputBlock& now : after) {
    if (const auto old = std::ranges::find(before, now.name, &LayerOutputBlock::name);
        old != before.end()) {
      append(changes, compare_made(sides, *old, now));
    } else if (!are_outputs_free) {
      changes.push_back({"output " + now.name,
                         {"absent"},
                         {"a layer", now.origin},
                         fmt::format("store /out/{} for later jobs", now.path.value)});
    }
  }
  for (const LayerOutputBlock& old : before) {
    if (std::ranges::count(after, old.name, &LayerOutputBlock::name) > 0) continue;
    // The files in that folder would fall to the other outputs, or be dropped unseen.
    const bool is_idle =
        sides.is_ceiling || (sides.after.outputs.empty() &&
                             sides.after.undeclared_outputs.value == UndeclaredOutputs::reject);
    if (is_idle && (old.count.value.least == 0 || !sides.binds(old.count.origin))) continue;
    changes.push_back(
        {"output " + old.name, {"a layer", old.origin}, {"absent"}, "be accepted without it"});
  }
  return changes;
}

}  // namespace

Changes wider_layers(const Sides& sides) {
  Changes changes = wider_made_layers(sides);
  for (const LayerBlock& now : sides.after.layers) {
    const auto old = std::ranges::find(sides.before.layers, now.path.value,
                                       [](auto& it) { return it.path.value; });
    if (old != sides.before.layers.end()) {
      append(changes, compare_mounted(sides, *old, now));
      continue;
    }
    changes.push_back(
        {"layer " + now.name,
         {"absent"},
         {"at " + now.path.value, now.origin},
         fmt::format("{} what {} made", now.executable.value ? "run" : "read", maker_text(now))});
  }
  return changes;
}

}  // namespace policyc::compiler
