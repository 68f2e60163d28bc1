#include "compiler/check/outputs.h"

#include <algorithm>

namespace policyc::compiler {
namespace {

struct TypedSetting {
  std::string_view name;
  const Origin* origin;
  bool (*applies_to)(OutputType);
  std::string_view types;
};

bool holds_json(OutputType type) { return type == OutputType::json || type == OutputType::jsonl; }

void check_settings_apply(Checker& checker, const OutputBlock& output) {
  constexpr std::string_view archives = "`zip`, `tar` or `xlsx`";
  const TypedSetting settings[] = {
      {"schema", &output.schema.origin, holds_json, "`json` or `jsonl`"},
      {"entries", &output.entries.origin, is_archive, archives},
      {"expanded", &output.expanded.origin, is_archive, archives},
      {"depth", &output.depth.origin, is_archive, archives},
  };
  for (const auto& [name, origin, applies_to, types] : settings) {
    if (!origin->is_written() || std::ranges::any_of(output.types.value, applies_to)) continue;
    checker.report({Code::setting_needs_type,
                    origin->span,
                    fmt::format("`{}` applies to no type of the output `{}`", name, output.name),
                    fmt::format("remove it, or add the type {}", types),
                    {{output.types.origin.span, "its types are set here"}}});
  }
}

}  // namespace

void check_output(Checker& checker, const OutputBlock& output) {
  // Without types, their error has been reported.
  if (!output.types.value.empty()) check_settings_apply(checker, output);
  if (!output.permits.value.empty() && output.permits.origin.reason.empty()) {
    checker.report(
        {Code::permit_needs_reason, output.permits.origin.span,
         fmt::format("the output `{}` may hold content that acts on whoever opens it", output.name),
         "remove this, or say why it is needed with `because \"…\"`"});
  }
}

}  // namespace policyc::compiler
