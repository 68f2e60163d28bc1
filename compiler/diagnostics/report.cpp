#include "compiler/diagnostics/report.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/markup.h"
#include "compiler/diagnostics/render.h"
#include "runtime/base/digest.h"
#include "runtime/base/path.h"
#include "runtime/base/result.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t hashed_units = 100;
constexpr std::uint64_t radix = 37;
constexpr char16_t end_mark = 0xffff;

// UTF-16 without blanks, and with one kind of line ending.
std::u16string significant_units(std::string_view text) {
  std::u16string units;
  for (char32_t previous = 0; !text.empty();) {
    const auto [value, length] = decode_utf8(text).value_or(CodePoint{0xfffd, 1});
    text.remove_prefix(length);
    if (value > 0xffff) {
      units += static_cast<char16_t>(0xd7c0 + (value >> 10));
      units += static_cast<char16_t>(0xdc00 + (value & 0x3ff));
    } else if (value != ' ' && value != '\t' && (value != '\n' || previous != '\r')) {
      units += value == '\r' ? u'\n' : static_cast<char16_t>(value);
    }
    previous = value;
  }
  return units + end_mark;
}

PlacedMessage placed(Span span, std::string_view message, const Sources& sources) {
  PlacedMessage result{shortened(message, longest_message), std::nullopt};
  if (span.source == SourceId::none) return result;
  result.place = {std::string(sources.name(span.source)), sources.position(span),
                  sources.position({span.source, span.end, span.end})};
  return result;
}

Json::Object as_json(const PlacedMessage& placed) {
  Json::Object object{{"message", placed.message}};
  if (const auto& place = placed.place) {
    object.insert({{"file", place->file},
                   {"line", place->begin.line},
                   {"column", place->begin.column},
                   {"end_line", place->end.line},
                   {"end_column", place->end.column}});
  }
  return object;
}

bool is_in_a_file(const PlacedMessage& placed) {
  return placed.place &&
         (!placed.place->file.starts_with("std.") || placed.place->file.ends_with(".policy"));
}

// Review tools can point only into the repository, so a std module's line goes into the text.
SourcePlace anchor_of(const Finding& finding) {
  return is_in_a_file(finding.what) ? *finding.what.place : SourcePlace{finding.policy};
}

std::string with_place(const PlacedMessage& placed) {
  std::string message = printable(placed.message);
  if (!placed.place) return message;
  return fmt::format("{} ({}:{})", message, printable(placed.place->file),
                     placed.place->begin.line);
}

std::string text_of(const Finding& finding) {
  std::string text =
      is_in_a_file(finding.what) ? printable(finding.what.message) : with_place(finding.what);
  if (!finding.hint.empty()) text += "\nhelp: " + printable(finding.hint);
  for (const PlacedMessage& note : finding.notes) text += "\nnote: " + with_place(note);
  return text;
}

// In a SARIF message, square brackets make links and braces make placeholders.
Json sarif_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("[]\\").contains(letter)) escaped += '\\';
    escaped.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }
  return Json::Object{{"text", escaped}};
}

Json sarif_location(const SourcePlace& place) {
  const std::string path = percent_encoded(normalise_path(place.file), [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) == 0 &&
           !std::string_view("/-._~").contains(letter);
  });
  const Json::Object region{{"startLine", place.begin.line},
                            {"startColumn", place.begin.column},
                            {"endLine", place.end.line},
                            {"endColumn", place.end.column}};
  const Json::Object artifact{{"uri", (path.starts_with('/') ? "file://" : "") + path}};
  return Json::Object{
      {"physicalLocation", Json::Object{{"artifactLocation", artifact}, {"region", region}}}};
}

// GitHub requires all three texts.
Json sarif_rule(Code code) {
  const std::string_view explanation = explanation_of(code);
  const std::size_t stop = explanation.find(". ");
  const std::string_view first_sentence =
      stop == std::string_view::npos ? explanation : explanation.substr(0, stop + 1);
  const std::string help =
      fmt::format("{}\n\n`policyc explain {}` prints this.", explanation, name_of(code));
  return Json::Object{{"id", name_of(code)},
                      {"name", name_of(code)},
                      {"shortDescription", sarif_text(first_sentence)},
                      {"fullDescription", sarif_text(explanation)},
                      {"help", sarif_text(help)},
                      {"defaultConfiguration", Json::Object{{"level", severity_name(code)}}}};
}

// Findings on std's lines all point at the policy's first line, so their text tells them apart.
Json sarif_fingerprints(const Finding& finding) {
  std::string hash = finding.line_hash;
  if (hash.empty()) hash = digest_of(finding.what.message).hex().substr(0, 16) + ":1";
  return Json::Object{{"primaryLocationLineHash", std::move(hash)}};
}

}  // namespace

// A hash of the text from the line's start on, and how many lines so far have had that hash.
std::vector<std::string> line_hashes(std::string_view text) {
  const std::u16string units = significant_units(text);
  std::vector<std::string> hashes;
  std::map<std::uint64_t, std::size_t> seen;
  for (std::size_t start = 0; start < units.size(); ++start) {
    if (start > 0 && units[start - 1] != u'\n') continue;
    std::uint64_t hash = 0;
    for (std::size_t at = start; at < start + hashed_units; ++at)
      hash = (hash * radix) + (at < units.size() ? units[at] : 0U);
    hashes.push_back(fmt::format("{:x}:{}", hash, ++seen[hash]));
  }
  return hashes;
}

void Report::add(const std::string& policy, const Diagnostics& diagnostics,
                 const Sources& sources) {
  std::map<SourceId, std::vector<std::string>> hashes;
  for (const Diagnostic* diagnostic : in_reading_order(diagnostics)) {
    Finding finding{diagnostic->code,
                    policy,
                    placed(diagnostic->span, diagnostic->message, sources),
                    shortened(diagnostic->hint, longest_message),
                    {}};
    for (const Note& note : diagnostic->notes)
      finding.notes.push_back(placed(note.span, note.message, sources));
    if (is_in_a_file(finding.what)) {
      auto& lines = hashes[diagnostic->span.source];
      if (lines.empty()) lines = line_hashes(sources.text(diagnostic->span.source));
      finding.line_hash =
          lines[std::min<std::size_t>(anchor_of(finding).begin.line, lines.size()) - 1];
    }
    finding.policies = {policy};
    findings.push_back(std::move(finding));
  }
}

Json report_as_json(const Report& report) {
  Json::Array diagnostics;
  for (const Finding& finding : report.findings) {
    Json::Array notes;
    for (const PlacedMessage& note : finding.notes) notes.emplace_back(as_json(note));
    Json::Object object = as_json(finding.what);
    object.insert({{"code", name_of(finding.code)},
                   {"severity", severity_name(finding.code)},
                   {"policy", finding.policy},
                   {"policies", Json::Array(finding.policies.begin(), finding.policies.end())},
                   {"hint", finding.hint},
                   {"notes", std::move(notes)}});
    diagnostics.emplace_back(std::move(object));
  }
  return Json::Object{
      {"diagnostics", std::move(diagnostics)},
      {"unreadable", Json::Array(report.unreadable.begin(), report.unreadable.end())}};
}

Json report_as_sarif(const Report& report) {
  std::vector<Code> codes;
  Json::Array rules;
  Json::Array results;
  for (const Finding& finding : report.findings) {
    const auto index = std::ranges::find(codes, finding.code) - codes.begin();
    if (index == std::ssize(codes)) {
      codes.push_back(finding.code);
      rules.push_back(sarif_rule(finding.code));
    }
    results.emplace_back(
        Json::Object{{"ruleId", name_of(finding.code)},
                     {"ruleIndex", index},
                     {"level", severity_name(finding.code)},
                     {"message", sarif_text(text_of(finding))},
                     {"partialFingerprints", sarif_fingerprints(finding)},
                     {"locations", Json::Array{sarif_location(anchor_of(finding))}}});
  }
  Json::Array notifications;
  for (const std::string& message : report.unreadable) {
    notifications.emplace_back(
        Json::Object{{"level", "error"}, {"message", sarif_text(printable(message))}});
  }
  const Json invocation = Json::Object{{"executionSuccessful", notifications.empty()},
                                       {"toolExecutionNotifications", notifications}};
  const Json driver = Json::Object{{"name", "policyc"}, {"rules", std::move(rules)}};
  const Json run = Json::Object{{"tool", Json::Object{{"driver", driver}}},
                                {"columnKind", "unicodeCodePoints"},
                                {"invocations", Json::Array{invocation}},
                                {"results", std::move(results)}};
  return Json::Object{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                      {"version", "2.1.0"},
                      {"runs", Json::Array{run}}};
}

std::string report_as_markdown(const Report& report) {
  std::vector<std::string> items;
  items.reserve(report.unreadable.size() + report.findings.size());
  for (const std::string& message : report.unreadable)
    items.push_back(fmt::format("- **unreadable**: {}\n", code_span(message)));
  // Errors come first, so that warnings cannot crowd one out.
  for (const Severity severity : {Severity::error, Severity::warning}) {
    for (const Finding& finding : report.findings) {
      if (severity_of(finding.code) != severity) continue;
      const SourcePlace place = anchor_of(finding);
      std::string item = fmt::format(
          "- **{} {}** in {}\n", severity_name(finding.code), name_of(finding.code),
          code_span(fmt::format("{}:{}", normalise_path(place.file), place.begin.line)));
      const std::string text = text_of(finding);
      for (const std::string_view line : split(text, '\n')) item += "  - " + code_span(line) + "\n";
      items.push_back(std::move(item));
    }
  }
  std::string text = fmt::format("### Policy check: {}\n\n",
                                 items.empty() ? "no finding" : count_of(items.size(), "finding"));
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (text.size() + items[index].size() > markdown_limit) {
      return text + fmt::format("\n**Left out for length: {}.** Run `policyc check` to see all.\n",
                                count_of(items.size() - index, "finding"));
    }
    text += items[index];
  }
  return text;
}

std::string report_as_github(const Report& report) {
  std::string text;
  for (const Finding& finding : report.findings) {
    const auto [file, begin, end] = anchor_of(finding);
    // Columns are taken only for an annotation within one line.
    const std::string columns =
        begin.line == end.line ? fmt::format(",col={},endColumn={}", begin.column, end.column) : "";
    text +=
        fmt::format("::{} file={},line={},endLine={}{},title={}::{}\n", severity_name(finding.code),
                    github_property(normalise_path(file)), begin.line, end.line, columns,
                    name_of(finding.code), github_data(text_of(finding)));
  }
  for (const std::string& message : report.unreadable)
    text += "::error::" + github_data(printable(message)) + "\n";
  return text;
}

}  // namespace policyc::compiler
