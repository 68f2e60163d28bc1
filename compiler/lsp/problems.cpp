#include "compiler/lsp/problems.h"

#include <algorithm>

#include "compiler/diagnostics/suggest.h"
#include "compiler/driver/compile.h"
#include "compiler/lsp/declarations.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler::lsp {
namespace {

constexpr std::size_t note_limit = 16;

std::optional<std::string_view> suggestion_in(std::string_view hint) {
  constexpr std::string_view start = "did you mean `";
  constexpr std::string_view end = "`?";
  if (!hint.starts_with(start) || !hint.ends_with(end)) return std::nullopt;
  return hint.substr(start.size(), hint.size() - start.size() - end.size());
}

// A diagnostic may cover more than the slip: `python.scrpt`, `memry = 1GiB`, `report["rws"]`.
// None if the slip is elsewhere, such as in a constant that the text names.
std::optional<Piece> find_slip(std::string_view written, std::string_view meant, Code code) {
  const Pieces pieces = split_pieces(written);
  if (pieces.empty() || meant.empty()) return std::nullopt;
  const bool is_quantity = !is_name(meant) && !is_name(written) && !is_string(written);
  if (is_quantity || code == Code::import_failed) return written;
  if (meant.ends_with(fmt::format(".{}", written))) return written;
  std::optional<Piece> slip;
  for (const Piece piece : pieces) {
    const bool is_near = closest_name(without_quotes(piece), {meant}).has_value();
    if (is_near && !(slip && code == Code::profile_argument)) slip = piece;
  }
  // A schema's field may have a name that cannot be written bare.
  const bool is_bare = is_name(meant) && split_pieces(meant).size() == 1;
  return slip && (is_bare || is_string(*slip)) ? slip : std::nullopt;
}

class Translator {
 public:
  Translator(const Workspace& workspace, const Document& document, const Sources& sources)
      : library_(workspace, document), document_(&document), sources_(&sources) {}

  void add(const Diagnostic& diagnostic, Problems& problems) {
    const bool is_here = is_own(diagnostic.span);
    const Extent extent = shown_at(diagnostic);
    std::string message = printable(diagnostic.message);
    if (!diagnostic.hint.empty()) message += "\n" + printable(diagnostic.hint);
    Json::Array related;
    if (!is_here && diagnostic.span.source != SourceId::none) {
      message.insert(0, fmt::format("in {}:{}: ", printable(base_name(file_of(diagnostic.span))),
                                    sources_->line(diagnostic.span)));
      relate(related, {diagnostic.span, diagnostic.message});
    }
    for (const Note& note : diagnostic.notes) relate(related, note);
    Json shown = Json::Object{{"range", library_.own().text().range(extent)},
                              {"severity", severity_of(diagnostic.code) == Severity::error ? 1 : 2},
                              {"code", name_of(diagnostic.code)},
                              {"source", "policyc"},
                              {"message", std::move(message)},
                              {"relatedInformation", std::move(related)}};
    if (auto action = is_here ? fix_for(diagnostic, shown) : std::nullopt) {
      problems.fixes.push_back({extent, std::move(*action)});
    }
    problems.diagnostics.push_back(std::move(shown));
  }

 private:
  [[nodiscard]] std::string file_of(Span span) const {
    return span.source == SourceId::none ? "" : normalise_path(sources_->name(span.source));
  }
  [[nodiscard]] bool is_own(Span span) const { return file_of(span) == document_->path; }

  // A problem in another file still stops this one from compiling, so it is shown here too.
  Extent shown_at(const Diagnostic& diagnostic) {
    if (is_own(diagnostic.span)) return {diagnostic.span.begin, diagnostic.span.end};
    for (const Note& note : diagnostic.notes) {
      if (is_own(note.span)) return {note.span.begin, note.span.end};
    }
    for (const ImportLine& line : library_.own().imports()) {
      if (line.file == file_of(diagnostic.span)) return line.target;
    }
    const Symbols policies = library_.own().named("policy");
    return policies.empty() ? Extent() : policies[0].declared;
  }

  void relate(Json::Array& related, const Note& note) {
    if (note.span.source == SourceId::none || related.size() >= note_limit) return;
    if (auto location = library_.location(file_of(note.span), {note.span.begin, note.span.end})) {
      related.emplace_back(
          Json::Object{{"location", std::move(*location)}, {"message", printable(note.message)}});
    }
  }

  std::optional<Json> fix_for(const Diagnostic& diagnostic, const Json& shown) {
    const auto meant = suggestion_in(diagnostic.hint);
    if (!meant) return std::nullopt;
    const Declarations& own = library_.own();
    const std::string_view written = own.text().at({diagnostic.span.begin, diagnostic.span.end});
    const auto slip = find_slip(written, *meant, diagnostic.code);
    if (!slip) return std::nullopt;
    const Json edit =
        Json::Object{{"range", own.text().range(own.extent_of(*slip))},
                     {"newText", is_string(*slip) ? Json(canonical_json(*meant)) : Json(*meant)}};
    const Json changes = Json::Object{{document_->uri, Json::Array(1, edit)}};
    return Json::Object{{"title", fmt::format("Change to `{}`", printable(*meant))},
                        {"kind", "quickfix"},
                        {"isPreferred", true},
                        {"diagnostics", Json::Array(1, shown)},
                        {"edit", Json::Object{{"changes", changes}}}};
  }

  Library library_;
  const Document* document_;
  const Sources* sources_;
};

}  // namespace

Result<Problems> find_problems(const Workspace& workspace, const Document& document,
                               const Result<std::vector<Ceiling>>& ceilings) {
  Problems problems;
  const auto reader = [&](const WantedFile& wanted) {
    problems.paths_read.insert(normalise_path(wanted.path));
    return workspace.read(document, wanted);
  };
  const std::vector<Ceiling> none;
  LoadedPolicy checked =
      TRY(check_under_ceilings(document.path, reader, ceilings ? *ceilings : none));
  Diagnostics& found = checked.diagnostics;
  if (!ceilings && checked.policy) {
    found.push_back(
        {Code::beyond_ceiling, checked.policy->origin.span,
         "this policy cannot be held against its ceiling: " + ceilings.error().message});
  }
  // Warnings have no limit of their own, and must not crowd out an error.
  std::ranges::stable_sort(found, {}, [](const Diagnostic& one) { return severity_of(one.code); });
  Translator translator(workspace, document, checked.sources);
  for (const Diagnostic& diagnostic : found) {
    if (problems.diagnostics.size() <= error_count_limit) translator.add(diagnostic, problems);
  }
  return problems;
}

}  // namespace policyc::compiler::lsp
