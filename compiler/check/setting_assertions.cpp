#include "compiler/check/setting_assertions.h"

#include <algorithm>

#include "compiler/check/evaluate.h"
#include "compiler/check/syscall_rules.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using AssertionScope = SettingAssertion::Scope;

constexpr std::array single_blocks{Block::process, Block::syscalls, Block::limits, Block::approval,
                                   Block::session};
constexpr std::array repeated_blocks{Block::scratch,  Block::input,   Block::output,
                                     Block::secret,   Block::network, Block::fetch,
                                     Block::packages, Block::layer,   Block::verify};

// Empty for anything but names with dots between them.
std::vector<std::string> dotted_parts(const Expression& expression) {
  if (expression.kind == Expression::Kind::name) return {expression.text};
  if (expression.kind != Expression::Kind::member) return {};
  std::vector<std::string> parts = dotted_parts(expression.operands[0]);
  if (!parts.empty()) parts.push_back(expression.text);
  return parts;
}

std::optional<Block> block_called(std::string_view name, std::span<const Block> among) {
  const auto found = std::ranges::find_if(among, [&](Block one) { return to_string(one) == name; });
  return found == among.end() ? std::nullopt : std::optional(*found);
}

// Without its `setting`. Nothing if the parts cannot name one.
std::optional<SettingAssertion> subject_of(const std::vector<std::string>& parts) {
  const std::string subject = join(parts, ".");
  const auto about = [&](SettingKey key, AssertionScope scope = AssertionScope::one) {
    return SettingAssertion{.subject = subject, .key = std::move(key), .scope = scope};
  };
  if (parts.empty() || parts.size() > 3) return std::nullopt;
  if (parts.size() == 1) return about({Block::policy, "", parts[0]});
  if (subject == "inputs.size") return about({Block::input, "", "size"}, AssertionScope::sum);
  if (subject == "outputs.total") return about({Block::output, "", "total"}, AssertionScope::sum);
  if (const auto block = block_called(parts[0], single_blocks))
    return about({*block, "", join({parts.begin() + 1, parts.end()}, " ")});
  const auto block = block_called(parts[0], repeated_blocks);
  if (!block) return std::nullopt;
  if (parts.size() == 2) return about({*block, "", parts[1]}, AssertionScope::every);
  return about({*block, parts[1], parts[2]});
}

const SettingInfo* find_asserted(Checker& checker, const SettingKey& key, Span span) {
  const auto words = split(key.name, ' ');
  const SettingInfo* setting = find_setting(key.block, words[0]);
  if (setting != nullptr && (setting->presence == Presence::keyed) == (words.size() == 2))
    return setting;
  std::vector<std::string_view> names;
  for (const SettingInfo& other : settings_of(key.block)) names.push_back(other.name);
  const std::string hint =
      setting != nullptr
          ? "write it as `process.env.PATH`, `approval.require.reviewer` or `limits.memory`"
          : did_you_mean(words[0], names,
                         fmt::format("name a setting of the `{}` block", to_string(key.block)));
  checker.report(
      {Code::unknown_setting, span,
       fmt::format("there is no {} `{}`", key.block == Block::limits ? "limit" : "setting",
                   checker.quote(span)),
       hint});
  return nullptr;
}

// A bound may lie outside the setting's range.
std::optional<SettingValue> amount_in(const Site& site, const SettingInfo& setting,
                                      const Value& value) {
  const auto bound = as_quantity(site.checker, site.scope(), setting, value);
  if (!bound) return std::nullopt;
  if (*bound >= 0 && *bound <= largest_quantity)
    return SettingValue{static_cast<std::uint64_t>(*bound)};
  site.checker.report({Code::out_of_range, value.span, "no limit can have this value",
                       "write a bound that is neither negative nor huge"});
  return std::nullopt;
}

bool add_value(const Site& site, SettingAssertion& assertion, const Value& value) {
  const SettingInfo& setting = *assertion.setting;
  if (value.kind == Value::Kind::name && value.text == "none" && setting.default_text == "none" &&
      setting.presence != Presence::defaulted) {
    assertion.values.emplace_back();
    return true;
  }
  if (setting.type == SettingType::file || setting.type == SettingType::files) {
    site.checker.report({Code::type_mismatch, value.span,
                         fmt::format("`{}` cannot be compared with a file", assertion.subject),
                         "compare `code` with `none`; a ceiling demands a file by naming it"});
    return false;
  }
  const auto checked = is_ordered(setting) && setting.type != SettingType::choice
                           ? amount_in(site, setting, value)
                           : check_setting(site.checker, site.scope(), setting, value);
  if (checked) assertion.values.emplace_back(as_decided(setting, *checked));
  return checked.has_value();
}

// `!=` would hold of [csv, binary], or of "*.example.com", although it includes what is ruled out.
bool misleads_if_unequal(const SettingInfo& setting, const Value& value) {
  using enum SettingType;
  if (setting.type == choices) return value.text != "none";
  static constexpr std::array inclusive{patterns, query, addresses, host, url, command, ports};
  return value.kind != Value::Kind::name && std::ranges::count(inclusive, setting.type) > 0;
}

}  // namespace

void assert_setting(const Site& site, const Statement& statement) {
  const Expression& claim = *statement.value;
  const auto refuse = [&](Span span, std::string message, std::string hint) {
    site.checker.report({Code::malformed_statement, span, std::move(message), std::move(hint)});
  };
  const Form form{.example = "assert limits.memory <= 1GiB", .needs_value = true};
  if (!site.checker.has_form(statement, form)) return;
  const bool compares = claim.kind == Expression::Kind::comparison;
  auto assertion = compares ? subject_of(dotted_parts(claim.operands[0])) : std::nullopt;
  if (!assertion) {
    refuse(compares ? claim.operands[0].span : claim.span,
           "this assertion must compare one setting with a value",
           "write it as `assert limits.memory <= 1GiB`");
    return;
  }
  assertion->setting = find_asserted(site.checker, assertion->key, claim.operands[0].span);
  if (assertion->setting == nullptr) return;
  assertion->origin = site.checker.origin_of(statement);
  const auto comparison = assertion->comparison = find_comparison(claim.text);
  if (comparison > Comparison::not_equal && !is_ordered(*assertion->setting)) {
    refuse(claim.span, fmt::format("the values of `{}` have no order", assertion->subject),
           "compare it with `==`, `!=` or `in`");
    return;
  }
  const Value value = evaluate(site.checker, site.scope(), claim.operands[1]);
  const auto candidates = comparison ? std::span(&value, 1) : value.items();
  if (candidates.empty()) refuse(value.span, "no value is in this", "list at least one");
  if (comparison == Comparison::not_equal && misleads_if_unequal(*assertion->setting, value)) {
    refuse(
        claim.span,
        fmt::format("`{}` could differ from this value and still include it", assertion->subject),
        "say what it may be, with `in [a, b]`");
  }
  for (const Value& candidate : candidates) {
    if (!add_value(site, *assertion, candidate)) return;
  }
  site.draft.policy.assertions.settings.push_back(std::move(*assertion));
}

}  // namespace policyc::compiler
