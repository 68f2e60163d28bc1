// Diagnostics for programs, as JSON, SARIF, Markdown or GitHub annotations. They are cut loose from
// their sources, so that many files can share one report.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "runtime/base/json.h"

namespace policyc::compiler {

// One for each line, and so never none. They are the ones that GitHub's upload action would
// compute, since it warns of any others.
std::vector<std::string> line_hashes(std::string_view text);

struct SourcePlace {
  std::string file;
  Position begin{};
  Position end{};  // exclusive
};

struct PlacedMessage {
  std::string message;
  std::optional<SourcePlace> place;
};

struct Finding {
  Code code;
  std::string policy;  // the file being checked, which the place may be an import of
  PlacedMessage what;
  std::string hint;
  std::vector<PlacedMessage> notes;
  std::string line_hash{};              // empty unless it is in a file
  std::vector<std::string> policies{};  // all that have this same finding
};

struct Report {
  std::vector<Finding> findings;
  std::vector<std::string> unreadable;

  void add(const std::string& policy, const Diagnostics& diagnostics, const Sources& sources);
};

Json report_as_json(const Report& report);
// SARIF 2.1.0.
Json report_as_sarif(const Report& report);
// All text from a policy is in code spans.
std::string report_as_markdown(const Report& report);
// Workflow commands, which GitHub Actions turns into annotations.
std::string report_as_github(const Report& report);

}  // namespace policyc::compiler
