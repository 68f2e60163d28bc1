#include "compiler/lsp/navigation.h"

#include <set>
#include <utility>

#include "compiler/lsp/context.h"

namespace policyc::compiler::lsp {
namespace {

// The piece that holds the byte at `offset`, or empty.
Piece piece_at(const Declarations& file, std::size_t offset) {
  for (const Piece piece : split_pieces(file.text().plain())) {
    const Extent extent = file.extent_of(piece);
    if (extent.begin <= offset && offset < extent.end) return piece;
  }
  return {};
}

struct Mention {
  Symbol symbol;
  Extent extent;
};

std::optional<Mention> mention_at(Library& library, std::size_t offset) {
  const Declarations& own = library.own();
  for (const ImportLine& line : own.imports()) {
    if (offset < line.target.begin || offset > line.target.end) continue;
    const Declarations* module = library.find(line.file);
    if (module == nullptr) return std::nullopt;
    return Mention{module->as_module(line.alias), line.target};
  }
  Piece name = piece_at(own, offset);
  if (!is_name(name) && offset > 0) name = piece_at(own, offset - 1);
  if (!is_name(name)) return std::nullopt;
  const Extent extent = own.extent_of(name);
  for (Symbol& symbol : symbols_at(library, extent.begin)) {
    if (symbol.name == name) return Mention{std::move(symbol), extent};
  }
  for (const std::string_view keyword : {"const", "profile", "policy", "output", "secret"}) {
    for (Symbol& symbol : own.named(keyword)) {
      if (symbol.declared.begin == extent.begin) return Mention{std::move(symbol), extent};
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Json> complete(Library& library, std::size_t offset) {
  const Declarations& own = library.own();
  const Piece before = offset > 0 ? piece_at(own, offset - 1) : Piece();
  const Extent typed{is_name(before) ? own.extent_of(before).begin : offset, offset};
  // In a comment, a string or a number.
  const bool is_literal = before.starts_with('#') || (ends_value(before) && !is_name(before));
  const Symbols symbols = is_literal ? Symbols() : symbols_at(library, typed.begin);

  // Editors filter the list themselves, and ask again as more is typed if it is incomplete.
  const bool is_incomplete = symbols.size() > completion_limit;
  const Json range = own.text().range(typed);
  Json::Array items;
  std::set<std::string_view> listed;
  for (const Symbol& symbol : symbols) {
    if (items.size() == completion_limit) break;
    if (is_incomplete && !symbol.name.starts_with(own.text().at(typed))) continue;
    if (!listed.insert(symbol.name).second) continue;
    items.emplace_back(
        Json::Object{{"label", symbol.name},
                     {"kind", std::to_underlying(symbol.kind)},
                     {"detail", symbol.detail},
                     {"documentation", symbol.documentation},
                     {"textEdit", Json::Object{{"range", range}, {"newText", symbol.name}}}});
  }
  return Json::Object{{"isIncomplete", is_incomplete}, {"items", std::move(items)}};
}

Result<Json> hover(Library& library, std::size_t offset) {
  const auto mention = mention_at(library, offset);
  if (!mention) return Json();
  std::string text = mention->symbol.detail;
  if (!mention->symbol.documentation.empty()) text += "\n\n" + mention->symbol.documentation;
  // Not Markdown, in which somebody's comment could show a link or load an image.
  return Json::Object{{"contents", Json::Object{{"kind", "plaintext"}, {"value", std::move(text)}}},
                      {"range", library.own().text().range(mention->extent)}};
}

Result<Json> find_definition(Library& library, std::size_t offset) {
  const auto mention = mention_at(library, offset);
  if (!mention || mention->symbol.file.empty()) return Json();
  return library.location(mention->symbol.file, mention->symbol.declared);
}

}  // namespace policyc::compiler::lsp
