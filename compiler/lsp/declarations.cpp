#include "compiler/lsp/declarations.h"

#include <algorithm>

#include "compiler/check/modules.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler::lsp {
namespace {

constexpr std::size_t shown_length_limit = 2000;

bool is_comment(std::string_view line) { return trim(line).starts_with('#'); }

// The comment lines that `text` starts with, without their `#`.
std::string leading_comment(std::string_view text) {
  std::vector<std::string> lines;
  const std::string start = shortened(text, shown_length_limit);
  for (const std::string_view line : split(start, '\n')) {
    if (!is_comment(line)) break;
    lines.emplace_back(trim(trim(line).substr(1)));
  }
  return printable_lines(join(lines, "\n"));
}

// Empty unless `offset` is at the first word of its line.
std::string comment_above(std::string_view text, std::size_t offset) {
  text = text.substr(0, text.substr(0, offset).find_last_not_of(" \t") + 1);
  if (!text.ends_with('\n')) return {};
  std::size_t begin = text.size();
  while (begin > 1) {
    const std::size_t above = text.rfind('\n', begin - 2) + 1;
    if (!is_comment(text.substr(above, begin - above))) break;
    begin = above;
  }
  return leading_comment(text.substr(begin));
}

}  // namespace

Declarations::Declarations(std::string file, std::string_view saved)
    : file_(std::move(file)), text_(saved), phrases_(read_outline(text_.plain())) {}

Extent Declarations::extent_of(Piece piece) const {
  const auto begin = static_cast<std::size_t>(piece.begin() - text_.plain().begin());
  return {begin, begin + piece.size()};
}

Symbol Declarations::declare(SymbolKind kind, Piece name, Piece first, Piece last) const {
  const Extent whole{extent_of(first).begin, extent_of(last).end};
  return {.name = std::string(name),
          .kind = kind,
          .detail = printable_lines(shortened(text_.at(whole), shown_length_limit)),
          .documentation = comment_above(text_.plain(), whole.begin),
          .file = file_,
          .declared = extent_of(name)};
}

std::vector<ImportLine> Declarations::imports() const {
  std::vector<ImportLine> lines;
  for (const Phrase& phrase : phrases_) {
    if (phrase.at(0) != "import" || lines.size() >= module_limit) continue;
    ImportLine line;
    if (is_string(phrase.at(1))) {
      const std::string_view written = without_quotes(phrase.at(1));
      if (written.starts_with('/')) continue;
      const std::string name = base_name(written);
      line = {name.substr(0, name.find('.')),
              normalise_path(join_path(parent_path(file_), written)), extent_of(phrase.at(1))};
    } else if (phrase.at(1) == "std" && is_name(phrase.at(3))) {
      line = {std::string(phrase.at(3)),
              fmt::format("std.{}", phrase.at(3)),
              {extent_of(phrase.at(1)).begin, extent_of(phrase.at(3)).end}};
    } else {
      continue;
    }
    if (phrase.from_end(1) == "as") line.alias = phrase.from_end(0);
    lines.push_back(std::move(line));
  }
  return lines;
}

Symbols Declarations::named(std::string_view keyword) const {
  SymbolKind kind = keyword == "const" ? SymbolKind::constant : SymbolKind::block;
  if (keyword == "profile") kind = SymbolKind::profile;
  Symbols symbols;
  for (const Phrase& phrase : phrases_) {
    if (phrase.at(0) != keyword || !is_name(phrase.at(1))) continue;
    symbols.push_back(declare(kind, phrase.at(1), phrase.at(0), phrase.from_end(0)));
  }
  return symbols;
}

Symbols Declarations::parameters_of(std::string_view profile) const {
  const auto header = std::ranges::find_if(phrases_, [&](const Phrase& phrase) {
    return phrase.at(0) == "profile" && phrase.at(1) == profile;
  });
  Symbols symbols;
  if (header == phrases_.end()) return symbols;
  const auto starts_parameter = [&](std::size_t index) {
    return is_name(header->at(index)) && header->at(index + 1) == ":";
  };
  const std::size_t end = header->pieces.size() - (header->from_end(0) == ")" ? 1 : 0);
  for (std::size_t first = 3; first < end; ++first) {
    if (!starts_parameter(first)) continue;
    std::size_t last = first + 1;
    while (last + 1 < end && !starts_parameter(last + 1)) ++last;
    if (header->at(last) == ",") --last;
    const Piece name = header->at(first);
    symbols.push_back(declare(SymbolKind::parameter, name, name, header->at(last)));
  }
  return symbols;
}

Symbol Declarations::as_module(std::string name) const {
  return {std::move(name), SymbolKind::module, printable(file_), leading_comment(text_.plain()),
          file_};
}

const Declarations* Library::find(const std::string& file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  auto& declarations = entry->second;
  if (!is_new) return declarations.get();
  if (file == document_->path) {
    const bool fits = document_->text.size() <= policy_size_limit.bytes;
    declarations = std::make_unique<Declarations>(file, fits ? document_->text : "");
  } else if (const std::string_view standard = standard_text(file); !standard.empty()) {
    declarations = std::make_unique<Declarations>(file, standard);
  } else if (imported_ <= modules_size_limit) {
    const auto text = workspace_->read_policy(*document_, file);
    if (!text) return nullptr;
    imported_.bytes += text->size();
    declarations = std::make_unique<Declarations>(file, *text);
  }
  return declarations.get();
}

const Declarations* Library::imported_as(std::string_view alias) {
  for (const ImportLine& line : own().imports()) {
    if (line.alias == alias) return find(line.file);
  }
  return nullptr;
}

Result<Json> Library::location(const std::string& file, Extent extent) {
  const Declarations* found = find(file);
  if (found == nullptr) return fail("cannot read {}", file);
  std::string uri = TRY(workspace_->uri_of(*document_, file));
  return Json::Object{{"uri", std::move(uri)}, {"range", found->text().range(extent)}};
}

}  // namespace policyc::compiler::lsp
