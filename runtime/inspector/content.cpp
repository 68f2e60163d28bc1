// A file is judged as the narrowest thing that it is, so that listing a wide type never opens a way
// round the rules of a narrow one. With `type = [json, csv, text]`:
//
//   a.json   {"a": [1,    must be json, by its name; that it is text does not help
//   a.out    <html>…      is unmistakably html, which is not listed
//   a.py     @dataclass   is text, and no spreadsheet would open it
//
// A member of an archive is judged like a file of `type = binary`.
// compiler/review/output_types.cpp reasons about these steps, and must change with them.
#include "runtime/inspector/content.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/inspector/archives.h"
#include "runtime/inspector/documents/documents.h"
#include "runtime/inspector/json_outputs.h"
#include "runtime/inspector/office.h"
#include "runtime/inspector/office_package.h"
#include "runtime/inspector/opened_as.h"
#include "runtime/inspector/sheet_formulas.h"
#include "runtime/inspector/signatures.h"
#include "runtime/inspector/types/patch_binaries.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/text.h"
#include "runtime/inspector/word_fields.h"
#include "runtime/rules/extensions/extensions.h"

namespace policyc::inspector {
namespace {

// For an archive under `binary`, whose contract has no limits for it.
constexpr ArchiveLimits default_archive_limits{10'000, mebibytes(100), 1};
// Under a longer list of types, why a file is not each of them would bury what matters.
constexpr std::size_t most_refusals = 4;

struct DocumentType {
  OutputType type;
  Result<Findings> (*check)(std::string_view bytes, const Permits& permits);
};

// Review counts on `text` to take whatever `markdown` does.
Result<Findings> check_markdown_text(std::string_view bytes, const Permits& permits) {
  Findings findings = TRY(check_text(bytes, permits));
  if (!findings.empty()) return findings;
  return check_markdown(bytes, permits);
}

// These overlap, so a file must satisfy every one that can read it.
constexpr std::array binding_types{
    DocumentType{OutputType::png, check_png},   DocumentType{OutputType::jpeg, check_jpeg},
    DocumentType{OutputType::pdf, check_pdf},   DocumentType{OutputType::svg, check_svg},
    DocumentType{OutputType::xml, check_xml},   DocumentType{OutputType::patch, check_patch},
    DocumentType{OutputType::html, check_html}, DocumentType{OutputType::text, check_text},
};
// These can read any text, which says nothing about it. They take a file that no other type has.
constexpr std::array last_types{DocumentType{OutputType::csv, check_csv},
                                DocumentType{OutputType::markdown, check_markdown_text}};

// The types that one file may have.
class Expected {
 public:
  Expected(std::string_view name, std::vector<OutputType> listed) : listed_(std::move(listed)) {
    const std::optional<OutputType> named = type_of_extension(name);
    if (named && lists(*named)) only_ = named;
    if (listed_.size() == 1) only_ = listed_.front();
  }

  [[nodiscard]] std::optional<OutputType> only() const { return only_; }
  [[nodiscard]] bool lists(OutputType type) const { return std::ranges::count(listed_, type) != 0; }
  [[nodiscard]] bool has(OutputType type) const { return only_ ? only_ == type : lists(type); }
  [[nodiscard]] bool admits(OutputType type) const { return has(type) || has(OutputType::binary); }

  [[nodiscard]] std::string mismatch(std::string_view content) const {
    if (only_ && listed_.size() > 1) {
      return fmt::format("its content is {}, but its name says {}", content, to_string(*only_));
    }
    std::vector<std::string> names;
    names.reserve(listed_.size());
    for (const OutputType type : listed_) names.emplace_back(to_string(type));
    return fmt::format("its content is {}, but `type` is {}", content, join(names, " or "));
  }

 private:
  std::vector<OutputType> listed_;
  std::optional<OutputType> only_;
};

// A page may be saved as page.txt, and a drawing as drawing.xml.
bool is_also(OutputType recognised, OutputType named) {
  using enum OutputType;
  if (named == xml) return recognised == svg || recognised == html;
  return (named == text || named == markdown) &&
         (recognised == html || recognised == svg || recognised == xml || recognised == patch);
}

// `patch` refuses a row of stars, which may start a context diff. In a README it is a banner, and
// without one of these lines it names no file to change.
bool has_diff_header(std::string_view bytes) {
  constexpr std::array headers{"--- ",  "+++ ",   "*** ", "@@ -",
                               "diff ", "index:", "- -",  "content-"};
  while (!bytes.empty()) {
    skip(bytes, byte_order_mark);
    take_while(bytes, " \t\r\n\v\f>X");
    const std::string start = to_lower_ascii(take_until(bytes, "\n").substr(0, 8));
    if (std::string_view line = start; skip_any(line, headers)) return true;
  }
  return false;
}

void append(Findings& findings, const Findings& more) {
  for (const std::string& finding : more) {
    if (std::ranges::count(findings, finding) == 0) findings.push_back(finding);
  }
}

Findings findings_of(const Result<>& result) {
  return result ? Findings() : Findings{printable(shortened(result.error().message, 1000))};
}

Result<> result_of(const Findings& findings) {
  return findings.empty() ? Result<>() : fail("{}", join(findings, "; "));
}

// Judges one exported file, with everything inside it.
class Judge {
 public:
  Judge(const ContentRules& rules, std::optional<PrintSearch>& secrets)
      : rules_(rules),
        secrets_(secrets),
        budget_{rules.contract.archive.value_or(default_archive_limits)} {}

  ContentVerdict judge(std::string_view name, std::string_view bytes, const Expected& expected) {
    std::optional<Findings> certain = judge_container(name, bytes, expected);
    if (!certain) certain = judge_recognised(bytes, expected);
    // A program can carry another format's signature further on.
    if (certain) append(*certain, check_runnable(bytes));
    ContentVerdict verdict =
        certain ? ContentVerdict{std::move(*certain)} : judge_by_trial(name, bytes, expected);
    Findings& findings = verdict.findings;
    for (const auto check : {check_office_document, check_rtf, check_sylk}) {
      if (findings.empty()) findings = findings_of(check(bytes, rules_.permits));
    }
    for (const auto check : {check_opened_by_viewer, check_opened_by_spreadsheet}) {
      if (findings.empty()) findings = check(name, bytes, expected.only(), rules_.permits);
    }
    append(findings, search(bytes));
    return verdict;
  }

  // For a file in a patch or a layer, which no type's rules apply to. Judging it unpacks it, if it
  // is an archive, and so finds the secrets inside.
  Result<> search_untyped_file(std::string_view bytes) {
    only_unpacks_ = true;
    if (secrets_) judge_container("", bytes, {"", {OutputType::binary}});
    return result_of(search(bytes));
  }

 private:
  // Runs the scan rules over the bytes, and over the text that they read as. Secrets are looked for
  // in that text; whoever has the bytes has searched those.
  Findings search(std::string_view bytes) {
    if (!rules_.scanner && !secrets_) return {};
    Findings findings = rules_.scanner ? rules_.scanner->scan(bytes) : Findings();
    if (const std::optional<std::string> text = text_as_read(bytes)) {
      append(findings, findings_of(check_no_secret(*text)));
      if (rules_.scanner && findings.empty()) findings = rules_.scanner->scan(*text);
    }
    return findings;
  }

  InnerChecks inner_checks() {
    return {.search = [this](std::string_view bytes) -> Result<> {
              TRY(check_no_secret(bytes));
              return result_of(search(bytes));
            },
            .member = [this](std::string_view name, std::string_view bytes) -> Result<> {
              TRY(check_no_secret(bytes));
              return check_member(name, bytes);
            }};
  }

  std::optional<Findings> judge_container(std::string_view name, std::string_view bytes,
                                          const Expected& expected) {
    using enum OutputType;
    if (is_parquet(bytes)) {
      if (!expected.admits(parquet)) return Findings{expected.mismatch("parquet")};
      return findings_as(parquet, check_parquet(bytes, rules_.permits, inner_checks()));
    }
    // A tar comes first, because one whose last member is a zip also ends like a zip.
    if (!bytes.starts_with("PK\3\4") && is_tar(bytes, expected.has(tar) && !expected.has(binary))) {
      if (!expected.admits(tar)) return Findings{expected.mismatch("tar")};
      return one_level_down([&] { return check_tar(bytes); });
    }
    if (compression_of(bytes)) {
      if (!expected.admits(tar)) return Findings{expected.mismatch("compressed data")};
      return one_level_down([&] { return check_compressed(name, bytes, expected); });
    }
    if (is_zip(bytes)) return one_level_down([&] { return check_zip(bytes, expected); });
    if (const auto kind = opaque_archive_kind(bytes)) {
      return Findings{fmt::format("it is {}, which cannot be inspected", *kind)};
    }
    return std::nullopt;
  }

  Findings one_level_down(const std::function<Result<>()>& walk) {
    if (budget_.depth == budget_.limits.depth) {
      return {fmt::format("archives nest deeper than `depth`, which is {}", budget_.limits.depth)};
    }
    ++budget_.depth;
    const Result<> walked = walk();
    --budget_.depth;
    return findings_of(walked);
  }

  Result<> check_tar(std::string_view bytes) {
    std::string tail;
    const auto visit = [this](std::string_view name, std::string_view content) {
      return check_member(name, content);
    };
    return walk_tar(bytes, budget_, visit, [&](std::string_view piece) {
      if (secrets_) secrets_->search_piece(piece, tail);
      return check_no_secret();
    });
  }

  // Searches `bytes`, and fails if any search has found a secret.
  Result<> check_no_secret(std::string_view bytes = {}) {
    if (!secrets_) return {};
    secrets_->search(bytes);
    return secrets_->found().empty() ? Result<>() : fail("it holds a secret");
  }

  Result<> check_zip(std::string_view bytes, const Expected& expected) {
    const std::vector<ZipEntry> layout =
        TRY(within("it is not a sound zip", read_zip_layout(bytes)));
    const OutputType type = type_of_zip(layout);
    const bool is_word_or_slides = type == OutputType::docx || type == OutputType::pptx;
    if (!expected.admits(type) && !(is_word_or_slides && expected.has(OutputType::zip))) {
      return fail("{}", expected.mismatch(to_string(type)));
    }
    const bool is_office = is_office_package(layout);
    const bool is_open_document = is_open_document_package(layout);
    std::optional<OfficePackage> package;
    if (is_word_or_slides && expected.has(type)) package.emplace();
    const auto visit = [&](std::string_view name, std::string_view content) -> Result<> {
      TRY(check_no_secret(content));
      if (is_office) TRY(check_office_part(name, content, rules_.permits));
      if (is_open_document) TRY(check_open_document_part(name, content, rules_.permits));
      if (package) package->add(name, content);
      if (is_office || is_open_document) {
        if (const auto whole = with_missing_png_end(content)) return check_member(name, *whole);
      }
      if (!is_word_or_slides || !is_chart_workbook(name)) return check_member(name, content);
      // A chart's data is a part of the document, so it takes no level of `depth`.
      TRY(check_zip(content, {"", {OutputType::xlsx}}));
      return result_of(search(content));
    };
    TRY(walk_zip(bytes, layout, budget_, visit));
    if (!package) return {};
    return within(fmt::format("it is not {}", to_string(type)), package->check_whole(type));
  }

  Result<> check_compressed(std::string_view name, std::string_view bytes,
                            const Expected& expected) {
    const std::string content = TRY(decompress(bytes, budget_));
    TRY(check_no_secret(content));
    if (!expected.has(OutputType::binary)) return fail("{}", expected.mismatch("compressed data"));
    return within("once decompressed", check_member(name.substr(0, name.rfind('.')), content));
  }

  Result<> check_member(std::string_view name, std::string_view bytes) {
    const Findings findings = judge(name, bytes, {name, {OutputType::binary}}).findings;
    return only_unpacks_ ? check_no_secret() : result_of(findings);
  }

  [[nodiscard]] std::optional<Findings> judge_recognised(std::string_view bytes,
                                                         const Expected& expected) const {
    const std::optional<OutputType> type = recognise(bytes);
    if (!type) return std::nullopt;
    if (expected.admits(*type)) return judge_as(*type, bytes);
    const std::optional<OutputType> named = expected.only();
    if (!named || !expected.lists(*type) || !is_also(*type, *named)) {
      return Findings{expected.mismatch(to_string(*type))};
    }
    const Findings findings = judge_as(*type, bytes);
    return findings.empty() ? judge_as(*named, bytes) : findings;
  }

  [[nodiscard]] Findings judge_as(OutputType type, std::string_view bytes) const {
    const auto* found = std::ranges::find(binding_types, type, &DocumentType::type);
    if (found == binding_types.end())
      found = std::ranges::find(last_types, type, &DocumentType::type);
    return findings_as(type, found->check(bytes, rules_.permits));
  }

  // The first of these types that can read the file decides. Those that cannot say why not.
  std::optional<ContentVerdict> judge_as_json(std::string_view bytes, const Expected& expected,
                                              Findings& refusals) {
    using enum OutputType;
    if (expected.has(notebook)) {
      const Result<Findings> findings = check_notebook(bytes, rules_.permits, inner_checks());
      if (findings) return ContentVerdict{*findings};
      append(refusals, findings_as(notebook, findings));
    }
    for (const auto& [type, check] : {std::pair{json, &check_json}, {jsonl, &check_json_lines}}) {
      if (!expected.has(type)) continue;
      Result<ContentVerdict> verdict = check(bytes, rules_);
      if (verdict) return std::move(*verdict);
      const Findings refusal = findings_as(type, Failure(verdict.error()));
      if (!expected.only() && is_json_but_for_nan(type, bytes)) return ContentVerdict{refusal};
      append(refusals, refusal);
    }
    return std::nullopt;
  }

  ContentVerdict judge_by_trial(std::string_view name, std::string_view bytes,
                                const Expected& expected) {
    using enum OutputType;
    Findings refusals;
    if (auto verdict = judge_as_json(bytes, expected, refusals)) return std::move(*verdict);
    std::optional<OutputType> taken_as;
    for (const auto& [type, check] : binding_types) {
      if (!expected.has(type)) continue;
      if (type == patch && expected.has(text) && !has_diff_header(bytes)) continue;
      const Result<Findings> findings = check(bytes, rules_.permits);
      if (findings && !findings->empty()) return {*findings};
      if (findings) taken_as = type;
      append(refusals, findings_as(type, findings));
    }
    Findings objections;  // of those that could read it, which say more than the refusals
    for (const auto& [type, check] : last_types) {
      if (taken_as || !expected.has(type)) continue;
      const Result<Findings> findings = check(bytes, rules_.permits);
      if (findings && findings->empty()) taken_as = type;
      if (!findings || objections.empty())
        append(findings ? objections : refusals, findings_as(type, findings));
    }
    if (taken_as == csv || (taken_as && !expected.lists(csv))) return {};
    if (!taken_as && !expected.has(binary)) {
      return {objections.empty() ? with_headerless(refusals, expected) : objections};
    }
    const Findings runnable = taken_as ? Findings() : check_runnable(bytes);
    return {runnable.empty() ? check_imported_as_table(name, bytes, rules_.permits) : runnable};
  }

  static Findings with_headerless(Findings refusals, const Expected& expected) {
    using enum OutputType;
    for (const OutputType type : {zip, xlsx, docx, pptx, tar, parquet}) {
      if (!expected.has(type)) continue;
      append(refusals, findings_as(type, fail("it lacks that format's {}",
                                              type == parquet ? "header or footer" : "header")));
    }
    if (refusals.empty()) refusals.emplace_back("the output permits no type");
    if (refusals.size() <= most_refusals) return refusals;
    const auto as_text = std::ranges::find_if(
        refusals, [](const std::string& refusal) { return refusal.starts_with("it is not text"); });
    if (as_text == refusals.end()) return refusals;
    return {*as_text + "; it is no other listed type either, and `binary` is not listed"};
  }

  [[nodiscard]] Findings check_runnable(std::string_view bytes) const {
    if (const auto kind = executable_kind(bytes); kind && !rules_.permits.executables) {
      return {fmt::format("it is {}, which needs `permit = [executables]`", *kind)};
    }
    if (is_ole_document(bytes) && !rules_.permits.active_content) {
      return {"it is an OLE document, which needs `permit = [active_content]`"};
    }
    return {};
  }

  const ContentRules& rules_;
  std::optional<PrintSearch>& secrets_;
  ArchiveBudget budget_;
  bool only_unpacks_ = false;  // so a member that would be refused does not end the search
};

ContentVerdict unless_leaked(ContentVerdict verdict, const std::optional<PrintSearch>& secrets) {
  if (!secrets || secrets->found().empty()) return verdict;
  // Any other finding might quote a part of it.
  return {.findings = {"it holds a secret, once unpacked or decoded"}, .secrets = secrets->found()};
}

}  // namespace

Result<ContentRules> prepare_content_rules(const OutputContract& contract) {
  const auto permits = [&](Permit permit) {
    return std::ranges::count(contract.permits, permit) != 0;
  };
  ContentRules rules{.contract = contract,
                     .permits = {.formulas = permits(Permit::formulas),
                                 .active_content = permits(Permit::active_content),
                                 .executables = permits(Permit::executables),
                                 .inner_links = !contract.changes.empty()}};
  if (contract.schema) rules.schema = TRY(within("its schema", Schema::parse(*contract.schema)));
  if (contract.scan)
    rules.scanner = TRY(within("its scan rules", Scanner::compile(*contract.scan)));
  return rules;
}

ContentVerdict check_content(std::string_view name, std::string_view bytes,
                             const ContentRules& rules) {
  std::optional<PrintSearch> secrets;
  if (!rules.prints.empty()) secrets.emplace(rules.prints);
  ContentVerdict verdict = Judge(rules, secrets).judge(name, bytes, {name, rules.contract.types});
  if (!rules.contract.changes.empty() && (secrets || rules.scanner)) {
    append(verdict.findings, findings_of(visit_binary_files(bytes, [&](std::string_view file) {
             return Judge(rules, secrets).search_untyped_file(file);
           })));
  }
  return unless_leaked(std::move(verdict), secrets);
}

ContentVerdict search_content(std::string_view bytes, const ContentRules& rules) {
  std::optional<PrintSearch> secrets;
  if (!rules.prints.empty()) secrets.emplace(rules.prints);
  return unless_leaked({findings_of(Judge(rules, secrets).search_untyped_file(bytes))}, secrets);
}

}  // namespace policyc::inspector
