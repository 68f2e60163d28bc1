// A forgiving reading of policy text. The parser drops a statement that is half typed, and a whole
// file whose braces do not pair, which is when an editor needs help most.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace policyc::compiler::lsp {

// A name, a number, a string, a comment, a line end or one sign. It is a view into the text.
using Piece = std::string_view;
using Pieces = std::vector<Piece>;

// Without spaces, and no more than the compiler reads of one file.
Pieces split_pieces(std::string_view text);
bool is_name(Piece piece);
bool is_string(Piece piece);
bool is_any(Piece piece, std::initializer_list<std::string_view> choices);
std::string_view without_quotes(Piece piece);
// Is an operator or a clause due after it, rather than a value?
bool ends_value(Piece piece);

// A statement without its block.
struct Phrase {
  Pieces pieces{};
  std::optional<std::size_t> parent{};  // the phrase whose block holds it

  // Empty beyond the end.
  [[nodiscard]] Piece at(std::size_t index) const {
    return index < pieces.size() ? pieces[index] : Piece();
  }
  // `from_end(0)` is the last.
  [[nodiscard]] Piece from_end(std::size_t index) const { return at(pieces.size() - 1 - index); }
};

// The last phrase is the one that the text ends in, and may be empty.
std::vector<Phrase> read_outline(std::string_view text);

}  // namespace policyc::compiler::lsp
