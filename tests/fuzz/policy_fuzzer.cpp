#include "compiler/analysis/analyse.h"
#include "compiler/backend/bundle.h"
#include "compiler/check/load.h"
#include "compiler/diagnostics/render.h"
#include "compiler/diagnostics/report.h"
#include "compiler/syntax/format.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

void require_safe_report(const compiler::Diagnostics& diagnostics,
                         const compiler::Sources& sources) {
  const std::string text = compiler::render_text(diagnostics, sources);
  require(printable_lines(text) == text, "diagnostics cannot control a terminal");
  compiler::Report report;
  report.add("fuzz.policy", diagnostics, sources);
  required(parse_json(pretty_json(compiler::report_as_json(report))), "diagnostics are JSON");
}

void require_stable_layout(std::string_view input) {
  const auto formatted = compiler::format_policy_text(input);
  if (formatted) {
    require(required(compiler::format_policy_text(*formatted), "formatted text can be formatted") ==
                *formatted,
            "formatting twice changes nothing");
    return;
  }
  compiler::Diagnostics errors;
  compiler::parse_policy_text(compiler::with_plain_line_ends(input), compiler::SourceId::none,
                              errors);
  require(!errors.empty(), "only a syntax error keeps a short text from being formatted");
}

}  // namespace

void fuzz(std::string_view input) {
  require_stable_layout(input);
  const auto reader = [&](const compiler::WantedFile& wanted) -> Result<std::string> {
    const std::string& path = wanted.path;
    if (path.ends_with(".json")) return R"({"type": "object"})";
    return std::string(path.ends_with("main.policy") ? input : "const imported = 1\n");
  };
  const compiler::LoadedPolicy loaded =
      required(compiler::load_policy("main.policy", reader), "any text loads");
  require_safe_report(loaded.diagnostics, loaded.sources);
  if (!loaded.policy) return;
  require(!compiler::has_errors(loaded.diagnostics), "text with errors gives no policy");

  const compiler::Diagnostics findings = analyse(*loaded.policy);
  require_safe_report(findings, loaded.sources);
  if (compiler::has_errors(findings)) return;
  if (const auto bundle = compiler::generate_bundle(*loaded.policy)) {
    require(
        required(parse_bundle(encode_bundle(*bundle)), "the runtime reads the bundle") == *bundle,
        "the runtime reads what the compiler meant");
  }
}

}  // namespace policyc
