#include "compiler/check/block_reader.h"

#include "compiler/check/merge.h"
#include "compiler/check/setting_values.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

std::string_view sample_of(const SettingInfo& setting) {
  if (setting.type == SettingType::command) return "[\"…\"]";
  return setting.choices.empty() ? "\"…\"" : split(setting.choices, ' ')[0];
}

std::string_view noun_for(Block kind) {
  if (kind == Block::verify) return "verifier";
  return kind == Block::network ? "network block" : to_string(kind);
}

}  // namespace

Setting<SettingValue> BlockReader::get(std::string_view name) {
  if (is_written(name)) {
    const SettingProposal* chosen =
        decide(*checker_, *draft_, name, block_->settings.find(name)->second);
    return chosen != nullptr ? Setting{*chosen->value, chosen->origin} : Setting<SettingValue>{};
  }
  const SettingInfo& setting = *find_setting(kind_, name);
  if (setting.presence == Presence::defaulted) return {default_of(*checker_, setting)};
  if (setting.presence == Presence::required) missing_.push_back(&setting);
  return {};
}

Setting<std::string> BlockReader::text(std::string_view name) {
  auto [value, origin] = get(name);
  return {value.words.empty() ? "" : std::move(value.words[0]), std::move(origin)};
}

Setting<std::optional<std::string>> BlockReader::optional_text(std::string_view name) {
  auto [value, origin] = get(name);
  if (value.words.empty()) return {};
  return {std::move(value.words[0]), std::move(origin)};
}

Setting<std::vector<std::string>> BlockReader::words(std::string_view name) {
  auto [value, origin] = get(name);
  return {std::move(value.words), std::move(origin)};
}

Setting<CountRange> BlockReader::range(std::string_view name) {
  auto [value, origin] = get(name);
  return {{value.number, value.most}, std::move(origin)};
}

std::vector<std::string> BlockReader::keys(const std::string& name) const {
  std::vector<std::string> found;
  for (const auto& setting : block_->settings) {
    if (setting.first.starts_with(name + " "))
      found.push_back(setting.first.substr(name.size() + 1));
  }
  return found;
}

void BlockReader::report_missing(Span span) const {
  if (missing_.empty() || !is_whole()) return;
  std::vector<std::string> names;
  std::vector<std::string> lines;
  for (const SettingInfo* setting : missing_) {
    names.emplace_back(setting->name);
    lines.push_back(fmt::format("{} = {}", setting->name, sample_of(*setting)));
  }
  checker_->report({Code::missing_setting, span,
                    fmt::format("this {} has no `{}`", noun_for(kind_), join(names, "` and no `")),
                    fmt::format("add `{}`", join(lines, "` and `"))});
}

}  // namespace policyc::compiler
