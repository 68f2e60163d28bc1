#include "compiler/review/unbound.h"

#include <algorithm>

#include "compiler/model/settings.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// The comparisons of the other files bind these whether or not a ceiling writes them. A test tries
// each row of the table of settings against them.
bool binds_as_default(const SettingKey& key) {
  static constexpr std::pair<Block, std::string_view> rows[] = {
      {Block::policy, " purpose version image unwritten "},
      {Block::scratch, " executable "},
      {Block::syscalls, " default "},
      {Block::input, " writable executable "},
      {Block::output, " invalid_files permit "},
      {Block::secret, " header basic "},
      {Block::network, " protocol port addresses query credential "},
      {Block::fetch, " protocol addresses redirects credential "},
      {Block::verify, " code "},
  };
  return std::ranges::any_of(rows, [&](const auto& row) {
    return row.first == key.block && row.second.contains(" " + key.name + " ");
  });
}

bool is_capped_by_assertion(const Policy& ceiling, const SettingKey& key) {
  const SettingInfo& setting = *ceiling.settings.at(key).info;
  return std::ranges::any_of(ceiling.assertions.settings, [&](const SettingAssertion& assertion) {
    if (assertion.setting != &setting) return false;
    if (assertion.scope == SettingAssertion::Scope::one && assertion.key != key) return false;
    if (!is_ordered(setting)) return assertion.comparison != Comparison::not_equal;
    const bool is_larger_wider = is_no_wider(setting, {}, {1, 1});
    return !holds(assertion, SettingValue{is_larger_wider ? largest_quantity : 0});
  });
}

bool is_free(const Policy& ceiling, const SettingKey& key, const DecidedSetting& decided) {
  const auto is_written = [&](std::string_view name) {
    return ceiling.settings.at({key.block, key.owner, std::string(name)}).origin.is_written();
  };
  if (is_capped_by_assertion(ceiling, key)) return false;
  if (key.name == "workdir") return !decided.final_bound;
  if (decided.origin.is_written() || binds_as_default(key)) return false;
  if (key.name == "new_files")
    return ceiling.settings.at({key.block, key.owner, "writable"}).value->number != 0;
  const auto& grant = decided.info->grant;
  return !grant || grant->sources.empty() ||
         !std::ranges::all_of(split(grant->sources, ' '), is_written);
}

bool has_credential(const NetworkBlock& block) { return !block.credential.value.empty(); }

// Was it bound in that block or, if the block is new, in any of its kind?
std::optional<Origin> earlier_bound(const Policy& before, const SettingKey& key) {
  for (const auto& [old_key, old] : before.settings) {
    const bool is_comparable = old_key.block == key.block && old_key.name == key.name &&
                               (old_key == key || !before.settings.contains(key));
    if (is_comparable && !is_free(before, old_key, old)) return old.origin;
  }
  return std::nullopt;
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

}  // namespace

std::vector<Unbound> find_unbound(const Policy& ceiling) {
  std::vector<Unbound> found;
  if (ceiling.unwritten.value == Unwritten::bound) return found;
  for (const auto& [key, decided] : ceiling.settings) {
    if (is_free(ceiling, key, decided)) found.push_back({dotted_name(key), "any value", key});
  }
  const auto add = [&](bool is_so, const char* subject, const char* freedom) {
    if (is_so) found.push_back({subject, freedom});
  };
  const auto is_about_exit = [](auto& line) { return mentions(line.test, Operation::exit); };
  add(true, "process.env",
      "any variable that is not `final`, which can change what a program loads");
  add(ceiling.process.run.empty(), "process.run", "any program that may be executed");
  add(true, "filesystem", "any readable file, at any readable path");
  add(ceiling.inputs.empty(), "inputs", "any input that is neither writable nor executable");
  add(!ceiling.inputs.empty(), "input names",
      "any name, for an input that fits one of the ceiling's");
  add(ceiling.outputs.empty(), "outputs", "any output without a `permit`");
  add(std::ranges::any_of(ceiling.networks, has_credential), "credentials",
      "a request without the ceiling's credential");
  add(std::ranges::none_of(ceiling.expectations, is_about_exit), "exit", "any exit code");
  add(true, "frozen files", "any schema, scan rules or code in the bundle");
  return found;
}

Changes find_lifts(const Policy& before, const Policy& after) {
  Changes changes;
  if (before.unwritten.value == Unwritten::bound && after.unwritten.value == Unwritten::free) {
    changes.push_back({"unwritten",
                       {"bound", before.unwritten.origin},
                       {"free", after.unwritten.origin},
                       "set any variable"});
  } else {
    const std::vector<Unbound> known = find_unbound(before);
    for (const Unbound& now : find_unbound(after)) {
      if (std::ranges::count(known, now.subject, &Unbound::subject) > 0) continue;
      const auto bound = now.setting ? earlier_bound(before, *now.setting) : Origin{};
      // These two come with the first input or credential, which is judged for itself.
      if (!bound || now.subject == "input names" || now.subject == "credentials") continue;
      changes.push_back({now.subject, {"bound", *bound}, {"left free"}, "have " + now.freedom});
    }
  }
  if (after.unwritten.value == Unwritten::free && !after.inputs.empty())
    add_freed_names("input", before.inputs, after.inputs, changes);
  if (after.unwritten.value == Unwritten::free || !after.networks.empty())
    add_freed_names("fetch", before.fetches, after.fetches, changes);
  for (Change& change : changes) change.domain = "ceiling";
  return changes;
}

}  // namespace policyc::compiler
