// A file is judged as the narrowest thing that it is, so that listing a wide type never opens a way
// round the rules of a narrow one. With `type = [csv, text]`:
//
//   <html>…     is unmistakably html, which is not listed
//   a,=SUM(B1)  is csv and has a formula; that it is also text does not help
//
// A member of an archive is judged like a file of `type = binary`.
#include "runtime/inspector/content.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/inspector/archives.h"
#include "runtime/inspector/office.h"
#include "runtime/inspector/sheet_formulas.h"
#include "runtime/inspector/signatures.h"
#include "runtime/inspector/word_fields.h"

namespace policyc::inspector {
namespace {

constexpr std::size_t parser_message_limit = 300;
// For an archive under `binary`, whose contract has no limits for it.
constexpr ArchiveLimits default_archive_limits{10'000, mebibytes(100), 1};

using Types = std::vector<OutputType>;

struct DocumentType {
  OutputType type;
  Result<Findings> (*check)(std::string_view bytes, const Permits& permits);
  std::array<std::string_view, 6> endings{};  // of names that make programs open a file as this
};

constexpr std::array document_types{
    DocumentType{OutputType::png, check_png},
    DocumentType{OutputType::jpeg, check_jpeg},
    DocumentType{OutputType::pdf, check_pdf, {".pdf"}},
    DocumentType{OutputType::svg, check_svg, {".svg"}},
    DocumentType{OutputType::xml, check_xml},
    DocumentType{OutputType::patch, check_patch},
    DocumentType{OutputType::csv, check_csv, {".csv", ".tsv"}},
    DocumentType{
        OutputType::html, check_html, {".html", ".htm", ".shtml", ".shtm", ".ehtml", ".hta"}},
    DocumentType{OutputType::text, check_text},
};

bool lists(const Types& types, OutputType type) { return std::ranges::count(types, type) != 0; }

bool admits(const Types& types, OutputType type) {
  return lists(types, type) || lists(types, OutputType::binary);
}

std::string unlisted(std::string_view kind, const Types& types) {
  std::vector<std::string> names;
  for (const OutputType type : types) names.emplace_back(to_string(type));
  return fmt::format("its content is {}, but `type` is {}", kind, join(names, " or "));
}

std::string is_not(OutputType type, const Error& error) {
  return fmt::format("it is not {}: {}", to_string(type),
                     printable(shortened(error.message, parser_message_limit)));
}

void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

Findings findings_of(const Result<>& result) {
  return result ? Findings() : Findings{printable(shortened(result.error().message, 1000))};
}

// Its first lines, two at least, have the same number of one separator outside quotes.
bool looks_like_table(std::string_view bytes) {
  constexpr std::size_t sample_size = 4096;
  return std::ranges::any_of(std::string_view(",;\t"), [&](char separator) {
    std::vector<std::size_t> counts{0};
    bool quoted = false;
    for (const char letter : bytes.substr(0, sample_size)) {
      if (letter == '"') quoted = !quoted;
      if (!quoted && letter == separator) ++counts.back();
      if (!quoted && letter == '\n') counts.push_back(0);
    }
    if (bytes.size() > sample_size || bytes.ends_with('\n')) counts.pop_back();
    return counts.size() >= 2 && counts.front() != 0 &&
           std::ranges::count(counts, counts.front()) == std::ssize(counts);
  });
}

// These two fail if the bytes are not of that type at all.
Result<ContentVerdict> check_json(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict verdict{.document = TRY(JsonDocument::parse(bytes))};
  if (!rules.schema) return verdict;
  for (const SchemaViolation& violation : rules.schema->validate(*verdict.document)) {
    verdict.findings.push_back(to_string(violation));
  }
  return verdict;
}

Result<ContentVerdict> check_json_lines(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict verdict;
  for (std::size_t number = 1; !bytes.empty(); ++number) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    if (number > 1 && line.starts_with("\xef\xbb\xbf")) {
      return fail("line {}: it starts with a byte-order mark", number);
    }
    const Result<ContentVerdict> record = check_json(line, rules);
    if (!record && !verdict.findings.empty()) break;
    if (!record) return fail("line {}: {}", number, record.error().message);
    for (const std::string& finding : record->findings) {
      verdict.findings.push_back(fmt::format("line {}: {}", number, finding));
      if (verdict.findings.size() == schema_violation_limit) return verdict;
    }
  }
  return verdict;
}

// Judges one exported file, with everything inside it.
class Judge {
 public:
  Judge(const ContentRules& rules, std::optional<PrintSearch>& secrets)
      : rules_(rules),
        secrets_(secrets),
        budget_{rules.contract.archive.value_or(default_archive_limits)} {}

  ContentVerdict judge(std::string_view name, std::string_view bytes, const Types& types) {
    std::optional<Findings> certain = judge_archive(name, bytes, types);
    if (!certain) certain = judge_recognised(bytes, types);
    // A program can carry another format's signature further on.
    if (certain) append(*certain, check_runnable(bytes));
    ContentVerdict verdict =
        certain ? ContentVerdict{std::move(*certain)} : judge_by_trial(bytes, types);
    if (verdict.findings.empty()) verdict.findings = check_as_named(name, bytes, types);
    for (const auto check : {check_office_document, check_rtf, check_sylk}) {
      if (verdict.findings.empty()) verdict.findings = findings_of(check(bytes, rules_.permits));
    }
    if (rules_.scanner) append(verdict.findings, rules_.scanner->scan(bytes));
    return verdict;
  }

 private:
  std::optional<Findings> judge_archive(std::string_view name, std::string_view bytes,
                                        const Types& types) {
    // A tar comes first, because one whose last member is a zip also ends like a zip.
    const bool is_expected = lists(types, OutputType::tar) && !lists(types, OutputType::binary);
    if (!bytes.starts_with("PK\3\4") && is_tar(bytes, is_expected)) {
      if (!admits(types, OutputType::tar)) return Findings{unlisted("tar", types)};
      return one_level_down([&] { return check_tar(bytes); });
    }
    if (compression_of(bytes)) {
      if (!lists(types, OutputType::binary) && !lists(types, OutputType::tar)) {
        return Findings{unlisted("compressed data", types)};
      }
      return one_level_down([&] { return check_compressed(name, bytes, types); });
    }
    if (is_zip(bytes)) return one_level_down([&] { return check_zip(bytes, types); });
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

  Result<> check_zip(std::string_view bytes, const Types& types) {
    const std::vector<ZipEntry> layout =
        TRY(within("it is not a sound zip", read_zip_layout(bytes)));
    const OutputType type = is_workbook(layout) ? OutputType::xlsx : OutputType::zip;
    if (!admits(types, type)) return fail("{}", unlisted(to_string(type), types));
    const bool is_office = is_office_package(layout);
    const bool is_open_document = is_open_document_package(layout);
    return walk_zip(bytes, layout, budget_,
                    [&](std::string_view name, std::string_view content) -> Result<> {
                      TRY(check_no_secret(content));
                      if (is_office) TRY(check_office_part(name, content, rules_.permits));
                      if (is_open_document)
                        TRY(check_open_document_part(name, content, rules_.permits));
                      return check_member(name, content);
                    });
  }

  Result<> check_compressed(std::string_view name, std::string_view bytes, const Types& types) {
    const std::string content = TRY(decompress(bytes, budget_));
    TRY(check_no_secret(content));
    if (!lists(types, OutputType::binary)) return fail("{}", unlisted("compressed data", types));
    return within("once decompressed", check_member(name.substr(0, name.rfind('.')), content));
  }

  Result<> check_member(std::string_view name, std::string_view bytes) {
    const Findings findings = judge(name, bytes, {OutputType::binary}).findings;
    if (findings.empty()) return {};
    return fail("{}", join(findings, "; "));
  }

  [[nodiscard]] std::optional<Findings> judge_recognised(std::string_view bytes,
                                                         const Types& types) const {
    const std::optional<OutputType> type = recognise(bytes);
    if (!type) return std::nullopt;
    if (!admits(types, *type)) return Findings{unlisted(to_string(*type), types)};
    return judge_as(*std::ranges::find(document_types, *type, &DocumentType::type), bytes);
  }

  [[nodiscard]] Findings judge_as(const DocumentType& type, std::string_view bytes) const {
    const Result<Findings> findings = type.check(bytes, rules_.permits);
    return findings ? *findings : Findings{is_not(type.type, findings.error())};
  }

  [[nodiscard]] ContentVerdict judge_by_trial(std::string_view bytes, const Types& types) const {
    Findings refusals;
    for (const auto& [type, check] :
         {std::pair{OutputType::json, &check_json}, {OutputType::jsonl, &check_json_lines}}) {
      if (!lists(types, type)) continue;
      Result<ContentVerdict> verdict = check(bytes, rules_);
      if (verdict) return std::move(*verdict);
      refusals.push_back(is_not(type, verdict.error()));
    }
    // These overlap, so the file must satisfy every one that can read it.
    bool was_read = false;
    for (const DocumentType& type : document_types) {
      if (!lists(types, type.type)) continue;
      const Result<Findings> findings = type.check(bytes, rules_.permits);
      if (findings && !findings->empty()) return {*findings};
      if (findings)
        was_read = true;
      else
        refusals.push_back(is_not(type.type, findings.error()));
    }
    if (was_read) return {};
    if (lists(types, OutputType::binary)) return {check_binary(bytes)};
    for (const OutputType type : {OutputType::zip, OutputType::xlsx, OutputType::tar}) {
      if (lists(types, type)) refusals.push_back(is_not(type, {"it lacks that format's header"}));
    }
    if (refusals.empty()) refusals.emplace_back("the output permits no type");
    return {refusals};
  }

  // Whatever a file is, a browser or a spreadsheet opens it as what its name says.
  [[nodiscard]] Findings check_as_named(std::string_view name, std::string_view bytes,
                                        const Types& types) const {
    const std::string lower = to_lower_ascii(name);
    const auto named = std::ranges::find_if(document_types, [&](const DocumentType& type) {
      return std::ranges::any_of(
          type.endings, [&](auto ending) { return !ending.empty() && lower.ends_with(ending); });
    });
    // With that as its only type, it has just passed the same check.
    if (named == document_types.end() || types == Types{named->type}) return {};
    if (named->type == OutputType::csv) return find_formulas(bytes);
    // Some viewers need no signature, but a PDF without an object does nothing.
    const bool may_act = bytes.contains(named->type == OutputType::pdf ? "obj" : "<");
    return may_act && !rules_.permits.active_content ? judge_as(*named, bytes) : Findings();
  }

  // In any encoding: a spreadsheet also reads Latin-1, and UTF-16 after a byte-order mark.
  [[nodiscard]] Findings find_formulas(std::string_view bytes) const {
    if (auto findings = check_csv(bytes, rules_.permits); findings && findings->empty()) return {};
    std::string plain = from_saved_text(std::string(bytes));
    std::erase(plain, '\0');
    if (find_invalid_utf8(plain) || printable_lines(plain) != plain) {
      std::ranges::replace_if(
          plain,
          [](unsigned char byte) {
            return byte > '~' || (byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n');
          },
          '?');
    }
    return judge_as(*std::ranges::find(document_types, OutputType::csv, &DocumentType::type),
                    plain);
  }

  [[nodiscard]] Findings check_binary(std::string_view bytes) const {
    Findings findings = check_runnable(bytes);
    return findings.empty() && looks_like_table(bytes) ? find_formulas(bytes) : findings;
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
};

}  // namespace

Result<ContentRules> prepare_content_rules(const OutputContract& contract) {
  const auto permits = [&](Permit permit) {
    return std::ranges::count(contract.permits, permit) != 0;
  };
  ContentRules rules{.contract = contract,
                     .permits = {.formulas = permits(Permit::formulas),
                                 .active_content = permits(Permit::active_content),
                                 .executables = permits(Permit::executables)}};
  if (contract.schema) rules.schema = TRY(within("its schema", Schema::parse(*contract.schema)));
  if (contract.scan)
    rules.scanner = TRY(within("its scan rules", Scanner::compile(*contract.scan)));
  return rules;
}

ContentVerdict check_content(std::string_view name, std::string_view bytes,
                             const ContentRules& rules) {
  std::optional<PrintSearch> secrets;
  if (!rules.prints.empty()) secrets.emplace(rules.prints);
  ContentVerdict verdict = Judge(rules, secrets).judge(name, bytes, rules.contract.types);
  if (!secrets || secrets->found().empty()) return verdict;
  // Any other finding might quote a part of it.
  return {.findings = {"it holds a secret, once unpacked"}, .secrets = secrets->found()};
}

}  // namespace policyc::inspector
