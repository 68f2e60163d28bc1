// Compared as policies, two ceilings have defaults where they write nothing. But there a ceiling
// admits any value, so deleting `memory = 1GiB` looks like a narrowing to 512MiB and lifts the
// bound.
#include "compiler/review/lifts.h"

#include <algorithm>
#include <set>

#include "compiler/model/settings.h"
#include "compiler/review/diff.h"
#include "compiler/review/unbound.h"

namespace policyc::compiler {
namespace {

template <typename T>
void unless_written(Setting<T>& setting, T widest) {
  if (!setting.origin.is_written()) setting.value = widest;
}

template <typename T>
void open_amount(Block block, std::string_view name, Setting<T>& setting) {
  unless_written(setting, T(find_setting(block, name)->most));
}

void open_output(OutputBlock& output) {
  const bool names_one_file =
      output.paths.value.size() == 1 && !output.paths.value[0].contains('*');
  const std::uint64_t most = find_setting(Block::output, "count")->most;
  if (!names_one_file) unless_written(output.count, {0, most});
  unless_written(output.when, ExportWhen::always);
  open_amount(Block::output, "size", output.size);
  open_amount(Block::output, "total", output.total);
  open_amount(Block::output, "entries", output.entries);
  open_amount(Block::output, "expanded", output.expanded);
  open_amount(Block::output, "depth", output.depth);
}

void open_network(NetworkBlock& network) {
  unless_written(network.redirects, Redirects::granted);
  open_amount(Block::network, "requests", network.requests);
  open_amount(Block::network, "upload", network.upload);
  open_amount(Block::network, "download", network.download);
  open_amount(Block::network, "response", network.response);
  open_amount(Block::network, "expires", network.expires);
  if (network.packages)
    open_amount(Block::packages, "database_age", network.packages->database_age);
}

// Blocks may be renamed, merged or covered by others, and only the ordinary comparison can pair
// them. So it is given each block at the most that the ceiling admits.
Policy with_blocks_opened(Policy ceiling) {
  ceiling.later.clear();
  if (ceiling.unwritten.value == Unwritten::bound) return ceiling;
  for (PathRule& rule : ceiling.paths) {
    if (rule.kind != PathRuleKind::scratch) continue;
    open_amount(Block::scratch, "size", rule.size);
    open_amount(Block::scratch, "files", rule.files);
  }
  for (InputBlock& input : ceiling.inputs) {
    unless_written(input.count, {0, find_setting(Block::input, "count")->most});
    open_amount(Block::input, "size", input.size);
    open_amount(Block::input, "new_files", input.new_files);
  }
  std::ranges::for_each(ceiling.outputs, open_output);
  std::ranges::for_each(ceiling.networks, open_network);
  for (LayerOutputBlock& output : ceiling.layer_outputs) {
    unless_written(output.count, {0, 1});
    open_amount(Block::output, "size", output.size);
    open_amount(Block::output, "total", output.total);
    open_amount(Block::output, "entries", output.entries);
  }
  for (LayerBlock& layer : ceiling.layers) {
    unless_written(layer.optional, true);
    open_amount(Block::layer, "size", layer.size);
    open_amount(Block::layer, "files", layer.files);
  }
  for (SecretBlock& secret : ceiling.secrets)
    open_amount(Block::secret, "lifetime", secret.lifetime);
  for (FetchBlock& fetch : ceiling.fetches) open_amount(Block::fetch, "size", fetch.size);
  return ceiling;
}

Changes freed_in_blocks(const Policy& before, const Policy& after) {
  std::set<std::pair<std::string_view, std::string>> plain;
  for (const Change& change : find_widenings(before, after))
    plain.emplace(change.domain, change.subject);
  Changes changes = find_widenings(with_blocks_opened(before), with_blocks_opened(after));
  std::erase_if(changes, [&](auto& one) { return plain.contains({one.domain, one.subject}); });
  for (Change& change : changes) change.remedy = "write the bound again, or have that reviewed";
  return changes;
}

// An assertion may still cap a setting that is no longer written, but perhaps at a higher value.
void add_freed_settings(const Policy& before, const Policy& after, Changes& changes) {
  for (const auto& [key, old] : before.settings) {
    const auto now = after.settings.find(key);
    if (!key.owner.empty() || now == after.settings.end()) continue;
    if (is_left_open(before, key, old) || !is_left_open(after, key, now->second)) continue;
    changes.push_back({dotted_name(key), {"bound", old.origin}, {"left free"}, "have any value"});
  }
  const std::vector<Unbound> known = find_unbound(before);
  for (const Unbound& now : find_unbound(after)) {
    // The last two come with the first input or credential, which is judged for itself.
    if (now.setting || std::ranges::count(known, now.subject, &Unbound::subject) > 0 ||
        now.subject == "input names" || now.subject == "credentials") {
      continue;
    }
    changes.push_back({now.subject, {"bound"}, {"left free"}, "have " + now.freedom});
  }
}

// A policy's input or fetch of that name no longer has to fit it, and may take any other's room.
template <typename T>
void add_freed_names(std::string_view kind, const std::vector<T>& before,
                     const std::vector<T>& after, Changes& changes) {
  for (const T& old : before) {
    if (std::ranges::count(after, old.name, &T::name) > 0) continue;
    changes.push_back({.subject = fmt::format("{} {}", kind, old.name),
                       .before = {"bound", old.origin},
                       .after = {"left free"},
                       .example = fmt::format("be given other files as /in/{}", old.name),
                       .certain = false});
  }
}

Changes lifts_at_one_time(const Policy& before, const Policy& after) {
  const bool is_free = after.unwritten.value == Unwritten::free;
  if (is_free && before.unwritten.value == Unwritten::bound) {
    return {{"unwritten",
             {"bound", before.unwritten.origin},
             {"free", after.unwritten.origin},
             "set any variable"}};
  }
  Changes changes = freed_in_blocks(before, after);
  if (is_free) add_freed_settings(before, after, changes);
  if (is_free && !after.inputs.empty())
    add_freed_names("input", before.inputs, after.inputs, changes);
  if (is_free || !after.networks.empty())
    add_freed_names("fetch", before.fetches, after.fetches, changes);
  return changes;
}

}  // namespace

Changes find_lifts(const Policy& before, const Policy& after) {
  Changes changes = lifts_at_one_time(before, after);
  std::set<std::string> reported;
  for (const Change& change : changes) reported.insert(change.subject);
  for (const Timestamp time : ending_times(before, after)) {
    for (Change& change : lifts_at_one_time(policy_at(before, time), policy_at(after, time))) {
      if (!reported.insert(change.subject).second) continue;
      change.subject += " after " + last_day_before(time);
      changes.push_back(std::move(change));
    }
  }
  for (Change& change : changes) change.domain = "ceiling";
  return changes;
}

}  // namespace policyc::compiler
