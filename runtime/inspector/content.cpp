#include "runtime/inspector/content.h"

#include <algorithm>
#include <array>

#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr std::size_t parser_message_limit = 300;

struct ContentType {
  OutputType type;
  Result<ContentVerdict> (*check)(std::string_view bytes, const ContentRules& rules);
};

// The first that recognises a file judges it, so narrower types come first.
constexpr std::array content_types{
    ContentType{OutputType::json, check_json},
};

}  // namespace

Result<ContentRules> prepare_content_rules(const OutputContract& contract) {
  ContentRules rules{contract};
  if (contract.schema) rules.schema = TRY(within("its schema", Schema::parse(*contract.schema)));
  return rules;
}

ContentVerdict check_content(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict refusal;
  for (const auto& [type, check] : content_types) {
    if (std::ranges::count(rules.contract.types, type) == 0) continue;
    Result<ContentVerdict> verdict = check(bytes, rules);
    if (verdict) return std::move(*verdict);
    refusal.findings.push_back(
        fmt::format("it is not {}: {}", to_string(type),
                    printable(shortened(verdict.error().message, parser_message_limit))));
  }
  if (refusal.findings.empty()) refusal.findings.emplace_back("the output permits no type");
  return refusal;
}

}  // namespace policyc
