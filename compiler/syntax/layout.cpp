// The author decides where a list breaks and where paragraphs end. Everything else is decided here.
//
// Comments and line ends are not tokens, so they are read from the gaps between tokens.
#include "compiler/syntax/layout.h"

#include <PolicyParser.h>

#include <algorithm>
#include <utility>

#include "compiler/syntax/parse.h"

namespace policyc::compiler {
namespace {

using Type = grammar::PolicyParser;
constexpr std::size_t indent_width = 2;
constexpr std::size_t widest_aligned_code = 60;

struct Comment {
  std::string_view text;
  std::size_t line_ends_before = 0;
};

struct Gap {
  std::vector<Comment> comments;
  std::size_t line_ends = 0;  // after the last comment

  void read(std::string_view text) {
    for (std::size_t offset = 0; offset < text.size(); ++offset) {
      if (text[offset] == '\n') ++line_ends;
      if (text[offset] != '#') continue;
      const std::string_view line = text.substr(offset, text.find('\n', offset) - offset);
      comments.push_back(
          {line.substr(0, line.find_last_not_of(" \t") + 1), std::exchange(line_ends, 0)});
      offset += line.size() - 1;
    }
  }
  [[nodiscard]] bool breaks_line() const { return line_ends > 0 || !comments.empty(); }
};

// A token that has text, or the end of the file.
struct Piece {
  Token token;
  std::string_view text;
  Gap before;
  bool starts_statement = false;
  bool spans_lines = false;  // of a bracket: its content is on lines of its own
};

bool opens(const Token& token) {
  return is_any(token,
                {Type::OPEN_BRACE, Type::OPEN_BRACKET, Type::OPEN_PAREN, Type::CALL, Type::INDEX});
}
bool closes(const Token& token) {
  return is_any(token, {Type::CLOSE_BRACE, Type::CLOSE_BRACKET, Type::CLOSE_PAREN});
}

std::vector<Piece> pieces_of(std::string_view text, const std::vector<Token>& tokens) {
  std::vector<Piece> pieces;
  Piece next;
  std::size_t end = 0;
  for (const Token& token : tokens) {
    if (token.type == Type::START) next.starts_statement = true;
    if (is_any(token, {Type::START, Type::END})) continue;
    next.token = token;
    next.text = text.substr(token.span.begin, token.span.end - token.span.begin);
    next.before.read(text.substr(end, token.span.begin - end));
    end = token.span.end;
    pieces.push_back(std::exchange(next, {}));
    // A comma stays with the item before it.
    if (token.type == Type::COMMA) std::swap(next.before, pieces.back().before);
  }
  return pieces;
}

// A list spans lines if it has a line break of its own. A block does unless it is empty, or is an
// innermost block that was written on one line.
void mark_spanning_brackets(std::vector<Piece>& pieces) {
  std::vector<Piece*> open;
  Piece* block = nullptr;  // the latest
  for (Piece& piece : pieces) {
    const bool is_empty_pair =
        closes(piece.token) && open.back() + 1 == &piece && piece.before.comments.empty();
    if (!open.empty() && !is_empty_pair) {
      const bool is_outermost_block = open.back() == block && open.size() == 1;
      if (piece.before.breaks_line() || is_outermost_block ||
          piece.token.type == Type::OPEN_BRACE) {
        open.back()->spans_lines = true;
      }
    }
    if (piece.token.type == Type::OPEN_BRACE) block = &piece;
    if (opens(piece.token)) open.push_back(&piece);
    if (!closes(piece.token)) continue;
    piece.spans_lines = open.back()->spans_lines;
    open.pop_back();
    if (piece.spans_lines && block != nullptr && std::ranges::count(open, block) > 0) {
      block->spans_lines = true;
    }
  }
}

// `64 MiB`, but not `0x1 B`, `0 xf` or `1 s t`, which would read differently when joined.
bool is_joinable_unit(const Piece& number, const Piece& unit, const Piece& next) {
  return number.text.find_first_not_of("0123456789_.") == std::string_view::npos &&
         std::string_view("BKkMGTmsh").contains(unit.text.front()) &&
         (next.starts_statement || next.token.type != Type::NAME);
}

// `piece` is neither the first piece nor the last.
bool has_space_before(const Piece* piece) {
  const Token& previous = piece[-1].token;
  const Token& token = piece->token;
  if (previous.type == Type::OPEN_BRACE) return token.type != Type::CLOSE_BRACE;
  if (token.type == Type::CLOSE_BRACE) return true;
  if (token.type == Type::UNIT) return !is_joinable_unit(piece[-1], *piece, piece[1]);
  return !opens(previous) && !closes(token) &&
         !is_any(previous, {Type::DOT, Type::DOTS, Type::MINUS}) &&
         !is_any(token, {Type::COMMA, Type::COLON, Type::DOT, Type::DOTS, Type::CALL, Type::INDEX});
}

struct Line {
  std::size_t depth = 0;
  bool follows_blank = false;
  std::string code{};
  std::string_view comment{};

  [[nodiscard]] std::size_t code_width() const {
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    return (depth * indent_width) +
           static_cast<std::size_t>(std::ranges::count_if(code, starts_character));
  }
  [[nodiscard]] bool is_aligned() const {
    return !code.empty() && !comment.empty() && code_width() <= widest_aligned_code;
  }
};

class LineMaker {
 public:
  std::vector<Line> run(const std::vector<Piece>& pieces) {
    for (const Piece& piece : pieces) {
      const bool ends_lines = closes(piece.token) && piece.spans_lines;
      if (ends_lines && takes_last_comma(piece)) lines_.back().code += ',';
      add_comments(piece.before);
      if (piece.token.type == antlr4::Token::EOF) break;
      if (ends_lines) {
        lines_.push_back({--depth_});
        is_first_inside_ = follows_block_ = false;
      } else {
        separate(piece);
      }
      lines_.back().code += piece.text;
      if (opens(piece.token)) open(piece);
      if (closes(piece.token)) open_.pop_back();
      if (ends_lines && piece.token.type == Type::CLOSE_BRACE) follows_block_ = true;
    }
    return std::move(lines_);
  }

 private:
  [[nodiscard]] bool takes_last_comma(const Piece& closing) const {
    return is_any(open_.back()->token, {Type::OPEN_BRACKET, Type::CALL}) &&
           open_.back() + 1 != &closing;
  }

  void start_line(std::size_t line_ends_before) {
    lines_.push_back({depth_, !is_first_inside_ && (line_ends_before > 1 || follows_block_)});
    is_first_inside_ = follows_block_ = false;
  }

  void add_comments(const Gap& gap) {
    for (const Comment& comment : gap.comments) {
      if (comment.line_ends_before > 0 || lines_.empty()) start_line(comment.line_ends_before);
      lines_.back().comment = comment.text;
    }
  }

  void separate(const Piece& piece) {
    const bool may_break = open_.empty() || open_.back()->spans_lines;
    if (may_break && (is_first_inside_ || piece.starts_statement || piece.before.breaks_line())) {
      start_line(piece.before.line_ends);
      if (piece.starts_statement) statement_line_ = lines_.size() - 1;
      return;
    }
    if (piece.starts_statement && open_.back() + 1 != &piece) lines_.back().code += ';';
    if (piece.starts_statement || has_space_before(&piece)) lines_.back().code += ' ';
  }

  void open(const Piece& piece) {
    open_.push_back(&piece);
    if (!piece.spans_lines) return;
    if (piece.token.type == Type::OPEN_BRACE) set_off_statement();
    ++depth_;
    is_first_inside_ = true;
  }

  // Puts a blank line above the statement and the comments that lead up to it.
  void set_off_statement() {
    std::size_t first = statement_line_;
    while (first > 0 && !lines_[first].follows_blank && lines_[first - 1].code.empty()) --first;
    if (first > 0 && lines_[first - 1].depth == depth_) lines_[first].follows_blank = true;
  }

  std::vector<Line> lines_;
  std::vector<const Piece*> open_;
  std::size_t depth_ = 0;
  std::size_t statement_line_ = 0;
  bool is_first_inside_ = true;  // the file, or a bracket that spans lines
  bool follows_block_ = false;
};

// The lines from `first` whose comments share a column: where they end, and their widest code.
std::pair<std::size_t, std::size_t> aligned_run(const std::vector<Line>& lines, std::size_t first) {
  std::size_t end = first + 1;
  std::size_t width = lines[first].code_width();
  if (!lines[first].is_aligned()) return {end, width};
  for (; end < lines.size() && lines[end].is_aligned() && !lines[end].follows_blank; ++end) {
    width = std::max(width, lines[end].code_width());
  }
  return {end, width};
}

}  // namespace

Result<std::string> lay_out_tokens(std::string_view text, const std::vector<Token>& tokens) {
  std::vector<Piece> pieces = pieces_of(text, tokens);
  mark_spanning_brackets(pieces);
  const std::vector<Line> lines = LineMaker().run(pieces);
  std::string result;
  for (std::size_t index = 0; index < lines.size();) {
    for (const auto [end, width] = aligned_run(lines, index); index < end; ++index) {
      const Line& line = lines[index];
      if (line.follows_blank) result += '\n';
      result.append(line.depth * indent_width, ' ').append(line.code);
      if (!line.code.empty() && !line.comment.empty()) {
        result.append(width - line.code_width() + 2, ' ');
      }
      result.append(line.comment) += '\n';
      if (result.size() > policy_size_limit.bytes) {
        return fail("once formatted, the text would be larger than a policy may be");
      }
    }
  }
  return result;
}

std::vector<std::string_view> comments_of(std::string_view text, const std::vector<Token>& tokens) {
  std::vector<std::string_view> comments;
  for (const Piece& piece : pieces_of(text, tokens)) {
    for (const Comment& comment : piece.before.comments) comments.push_back(comment.text);
  }
  return comments;
}

}  // namespace policyc::compiler
