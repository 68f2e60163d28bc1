#include "compiler/lsp/outline.h"

#include <algorithm>
#include <cctype>

#include "compiler/syntax/parse.h"

namespace policyc::compiler::lsp {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::size_t string_length(std::string_view text) {
  bool is_escaped = false;
  for (std::size_t index = 1; index < text.size(); ++index) {
    if (text[index] == '\n') return index;
    if (text[index] == '"' && !is_escaped) return index + 1;
    is_escaped = text[index] == '\\' && !is_escaped;
  }
  return text.size();
}

std::size_t piece_length(std::string_view text) {
  if (text[0] == '#') return std::min(text.find('\n'), text.size());
  if (text[0] == '"') return string_length(text);
  if (text.starts_with("..")) return 2;
  const auto letters = std::ranges::find_if_not(text, is_word_letter) - text.begin();
  return std::max<std::size_t>(1, static_cast<std::size_t>(letters));
}

// A bracket that is never closed must not swallow the statements below it.
bool list_goes_on(Piece last, Piece next) {
  if (is_any(next, {"const", "import", "profile", "test"})) return false;
  return !ends_value(last) || is_any(next, {"\n", ")", "]", ",", "|", "&", "and", "or"});
}

}  // namespace

Pieces split_pieces(std::string_view text) {
  Pieces pieces;
  while (pieces.size() < token_limit) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
    if (text.empty()) break;
    pieces.push_back(text.substr(0, piece_length(text)));
    text.remove_prefix(pieces.back().size());
  }
  return pieces;
}

bool is_name(Piece piece) {
  return !piece.empty() && is_word_letter(piece[0]) && (piece[0] < '0' || piece[0] > '9');
}

bool is_string(Piece piece) { return piece.starts_with('"'); }

bool is_any(Piece piece, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, piece) != choices.end();
}

std::string_view without_quotes(Piece piece) {
  if (!is_string(piece)) return piece;
  piece.remove_prefix(1);
  if (piece.ends_with('"')) piece.remove_suffix(1);
  return piece;
}

bool ends_value(Piece piece) {
  if (piece.empty() || is_any(piece, {"if", "with", "and", "or", "not", "in"})) return false;
  return is_word_letter(piece[0]) || is_string(piece) || is_any(piece, {")", "]"});
}

std::vector<Phrase> read_outline(std::string_view text) {
  Pieces pieces = split_pieces(text);
  std::erase_if(pieces, [](Piece piece) { return piece.starts_with('#'); });
  std::vector<Phrase> phrases(1);
  std::size_t open_lists = 0;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const Piece piece = pieces[index];
    const Piece next = index + 1 < pieces.size() ? pieces[index + 1] : Piece();
    Phrase& phrase = phrases.back();
    if (piece == "\n" && open_lists > 0 && list_goes_on(phrase.from_end(0), next)) continue;
    if (!is_any(piece, {"\n", ";", "{", "}"})) {
      if (is_any(piece, {"(", "["})) ++open_lists;
      if (is_any(piece, {")", "]"}) && open_lists > 0) --open_lists;
      phrase.pieces.push_back(piece);
      continue;
    }
    open_lists = 0;
    std::optional<std::size_t> parent = phrase.parent;
    if (piece == "{") parent = phrases.size() - 1;
    if (piece == "}" && parent) parent = phrases[*parent].parent;
    if (piece == "{" || !phrase.pieces.empty()) phrases.emplace_back();
    phrases.back().parent = parent;
  }
  return phrases;
}

}  // namespace policyc::compiler::lsp
