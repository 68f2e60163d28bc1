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
      {Block::packages, " purpose files scripts "},
      {Block::layer, " executable writable "},
      {Block::verify, " code "},
      {Block::session, " purpose ports terminal step_env interpreter "},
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

bool has_credential(const NetworkBlock& block) { return !block.credential.value.empty(); }

}  // namespace

bool is_left_open(const Policy& ceiling, const SettingKey& key, const DecidedSetting& decided) {
  const auto is_written = [&](std::string_view name) {
    return ceiling.settings.at({key.block, key.owner, std::string(name)}).origin.is_written();
  };
  if (key.name == "workdir") return !decided.final_bound;
  if (decided.origin.is_written() || binds_as_default(key)) return false;
  if (key.name == "new_files")
    return ceiling.settings.at({key.block, key.owner, "writable"}).value->number != 0;
  const auto& grant = decided.info->grant;
  return !grant || grant->sources.empty() ||
         !std::ranges::all_of(split(grant->sources, ' '), is_written);
}

std::vector<Unbound> find_unbound(const Policy& ceiling) {
  std::vector<Unbound> found;
  if (ceiling.unwritten.value == Unwritten::bound) return found;
  for (const auto& [key, decided] : ceiling.settings) {
    if (is_left_open(ceiling, key, decided) && !is_capped_by_assertion(ceiling, key))
      found.push_back({dotted_name(key), "any value", key});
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
  add(ceiling.outputs.empty() && ceiling.layer_outputs.empty(), "outputs",
      "any output without a `permit`");
  add(std::ranges::any_of(ceiling.networks, has_credential), "credentials",
      "a request without the ceiling's credential");
  add(std::ranges::none_of(ceiling.expectations, is_about_exit), "exit", "any exit code");
  add(true, "frozen files", "any schema, scan rules or code in the bundle");
  return found;
}

}  // namespace policyc::compiler
