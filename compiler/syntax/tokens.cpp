// Everything that depends on context is settled here, in four passes over the lexer's tokens:
// report mistakes, pair brackets, find where statements end, and tell keywords from names.
//
//   deny read if count in [1,⏎2,]⏎
//   START NAME NAME IF NAME IN OPEN_BRACKET NUMBER COMMA NUMBER CLOSE_BRACKET END
#include "compiler/syntax/tokens.h"

#include <PolicyLexer.h>
#include <PolicyParser.h>

#include <algorithm>
#include <array>

#include "compiler/syntax/habits.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Type = grammar::PolicyParser;
using Tokens = std::vector<Token>;

bool opens_list(const Token& token) {
  return is_any(token, {Type::OPEN_PAREN, Type::OPEN_BRACKET});
}
bool closes_list(const Token& token) {
  return is_any(token, {Type::CLOSE_PAREN, Type::CLOSE_BRACKET});
}
bool ends_value(const Token& token) {
  return closes_list(token) || is_any(token, {Type::NAME, Type::STRING, Type::NUMBER, Type::UNIT,
                                              Type::DATE, Type::CLOSE_BRACE});
}
bool starts_value(const Token& token) {
  return opens_list(token) || is_any(token, {Type::NAME, Type::STRING, Type::NUMBER, Type::MINUS});
}

void report_limit(const SourceText& file, Span span, std::size_t limit, std::string_view what,
                  std::string_view hint) {
  file.report(
      {Code::compiler_limit, span, fmt::format("more than {} {}", limit, what), std::string(hint)});
}

// The lexer reads ASCII only: its offsets are then byte offsets, and it can cache every transition.
std::optional<Tokens> run_lexer(const SourceText& file) {
  std::string ascii(file.text);
  std::ranges::replace_if(
      ascii, [](char byte) { return static_cast<unsigned char>(byte) > 0x7f; }, '\x7f');
  antlr4::ANTLRInputStream input(ascii);
  grammar::PolicyLexer lexer(&input);
  Tokens tokens;
  for (auto token = lexer.nextToken(); token->getType() != antlr4::Token::EOF;
       token = lexer.nextToken()) {
    tokens.push_back(
        {token->getType(), file.span(token->getStartIndex(), token->getStopIndex() + 1)});
    if (tokens.size() > token_limit) {
      report_limit(file, tokens.back().span, token_limit, "words and signs in one file",
                   "split the file, and join the parts with `import`");
      return std::nullopt;
    }
  }
  return tokens;
}

Diagnostic describe_mistake(const Token& token, std::string_view text) {
  switch (token.type) {
    case Type::FOREIGN_COMMENT:
      return {Code::comment_style,
              {token.span.source, token.span.begin, token.span.begin + 2},
              fmt::format("`{}` does not start a comment", text.substr(0, 2)),
              "start each line of a comment with `#`"};
    case Type::UNCLOSED_STRING:
      return {Code::bad_string, token.span, "this string has no closing quote",
              "end it with a straight `\"` on the same line"};
    case Type::SINGLE_QUOTED:
      return {Code::bad_string, token.span, "strings take double quotes",
              fmt::format("write `\"{}\"`", shortened(text.substr(1, text.size() - 2), 60))};
    case Type::DASHED_NAME: {
      std::string name = shortened(text, 60);
      std::ranges::replace(name, '-', '_');
      return {Code::syntax, token.span, "a name cannot hold `-`", fmt::format("write `{}`", name)};
    }
    default:
      return describe_stray(text, token.span);
  }
}

// Where the text that a mistake spoils ends: a would-be comment or string is not read as tokens.
std::size_t end_of_mistake(const SourceText& file, const Token& token) {
  const bool is_comment = file.at(token.span) == "/*";
  if (!is_comment && !file.at(token.span).starts_with("“")) return token.span.end;
  const std::string_view closing = is_comment ? "*/" : "”";
  const std::string_view reach =
      is_comment ? file.text : file.text.substr(0, file.text.find('\n', token.span.begin));
  const std::size_t end = reach.find(closing, token.span.begin + 2);
  return end == std::string_view::npos ? token.span.end : end + closing.size();
}

// Reports one mistake on a line at most. Spaces and comments are dropped, and the rest is BROKEN.
Tokens without_mistakes(const SourceText& file, const Tokens& tokens) {
  Tokens result;
  bool line_is_reported = false;
  std::size_t resume = 0;
  for (const Token& token : tokens) {
    if (file.diagnostics->size() >= error_count_limit) break;
    if (token.span.begin < resume) continue;
    if (token.type == Type::NEWLINE) line_is_reported = false;
    if (!is_any(token, {Type::FOREIGN_COMMENT, Type::UNCLOSED_STRING, Type::SINGLE_QUOTED,
                        Type::DASHED_NAME, Type::STRAY})) {
      result.push_back(token);
      continue;
    }
    const std::string_view text = file.at(token.span);
    const char32_t first = decode_utf8(text).value_or(CodePoint{}).value;
    auto unquoted = line_is_reported ? std::nullopt : explain_unquoted(file, token.span);
    if (unquoted) {
      resume = unquoted->span.end;
      file.report(std::move(*unquoted));
      result.push_back({Type::BROKEN, token.span});
      line_is_reported = true;
      continue;
    }
    if (!line_is_reported) {
      if (!is_forbidden_character(first)) file.report(describe_mistake(token, text));
      resume = end_of_mistake(file, token);
    }
    line_is_reported = true;
    if (token.type != Type::FOREIGN_COMMENT && !is_look_alike_space(first)) {
      result.push_back({Type::BROKEN, token.span});
    }
  }
  return result;
}

// Makes unclosed `(` and `[` BROKEN. False if the nesting is too deep or braces do not pair.
bool pair_brackets(const SourceText& file, Tokens& tokens) {
  std::vector<Token*> open;
  const Token* last_mistake = nullptr;
  const auto abandon_lists = [&] {
    for (; !open.empty() && opens_list(*open.back()); open.pop_back()) {
      Token& opening = *open.back();
      if (last_mistake == nullptr || last_mistake < &opening) {
        file.report({Code::syntax, opening.span,
                     fmt::format("this `{}` is never closed", file.at(opening.span)),
                     opening.type == Type::OPEN_PAREN ? "add `)`" : "add `]`"});
      }
      opening.type = Type::BROKEN;
    }
  };
  for (Token& token : tokens) {
    if (token.type == Type::BROKEN) last_mistake = &token;
    if (is_any(token, {Type::OPEN_BRACE, Type::CLOSE_BRACE})) abandon_lists();
    if (opens_list(token) || token.type == Type::OPEN_BRACE) open.push_back(&token);
    if (closes_list(token) && !open.empty() && opens_list(*open.back())) open.pop_back();
    if (token.type == Type::CLOSE_BRACE) {
      if (open.empty()) {
        file.report({Code::syntax, token.span, "this `}` closes nothing",
                     "remove it, or add the missing `{` above"});
        return false;
      }
      open.pop_back();
    }
    if (open.size() > nesting_limit) {
      report_limit(file, token.span, nesting_limit, "levels of nested brackets",
                   "nest less deeply");
      return false;
    }
  }
  abandon_lists();
  // An unclosed string may have swallowed the brace.
  if (!open.empty() && last_mistake == nullptr) {
    file.report({Code::syntax, open.back()->span, "this `{` is never closed",
                 "add the missing `}`, to this block or to one inside it"});
  }
  return open.empty();
}

// Puts START and END around each statement, in place of line ends and semicolons.
Tokens mark_statements(const SourceText& file, const Tokens& tokens) {
  Tokens result{{Type::END, file.span(0, 0)}};  // so that every token has one before it
  const auto is_between = [&] { return is_any(result.back(), {Type::END, Type::OPEN_BRACE}); };
  const auto end_statement = [&] {
    const std::size_t end = result.back().span.end;
    if (!is_between()) result.push_back({Type::END, file.span(end, end)});
  };
  std::size_t depth = 0;
  bool is_spoiled = false;
  for (const Token& token : tokens) {
    if (is_between()) is_spoiled = false;
    is_spoiled = is_spoiled || token.type == Type::BROKEN;
    if (depth == 0 && is_any(token, {Type::NEWLINE, Type::SEMICOLON})) {
      // The lines of an unclosed list still belong together.
      const bool continues =
          result.back().type == Type::COMMA || file.at(result.back().span) == "[";
      if (!is_spoiled || !continues) end_statement();
      continue;
    }
    if (token.type == Type::NEWLINE) continue;
    if (token.type == Type::OPEN_BRACE && result.back().type == Type::END && result.size() > 1) {
      file.report({Code::syntax, token.span, "a block's `{` must be on the line of its name",
                   "move it to the end of the line above"});
      result.pop_back();
    }
    if (token.type == Type::CLOSE_BRACE) {
      end_statement();
    } else if (is_between()) {
      result.push_back({Type::START, file.span(token.span.begin, token.span.begin)});
    }
    if (opens_list(token)) ++depth;
    if (closes_list(token) && depth > 0) {
      --depth;
      if (result.back().type == Type::COMMA && ends_value(result.end()[-2])) result.pop_back();
    }
    result.push_back(token);
  }
  end_statement();
  result.erase(result.begin());
  return result;
}

// Gives words and brackets the types that their places call for, from left to right.
class KeywordFinder {
 public:
  KeywordFinder(const SourceText& file, Tokens& tokens) : file_(&file), tokens_(&tokens) {}

  void run() {
    for (here_ = 0; here_ < tokens_->size(); ++here_) {
      Token& token = (*tokens_)[here_];
      if (token.type == Type::START) {
        first_ = here_ + 1;
        depth_ = 0;
        continue;
      }
      if (opens_list(token)) ++depth_;
      if (closes_list(token)) --depth_;
      if (token.type == Type::OPEN_BRACE) in_expect_ = near(-1).type == Type::EXPECT;
      if (token.type == Type::CLOSE_BRACE) in_expect_ = false;
      token.type = type_here(token);
      if (token.type == Type::FINAL) ++first_;
    }
  }

 private:
  // A statement lies between START and END, so the tokens next to any of its own exist.
  [[nodiscard]] const Token& near(std::ptrdiff_t distance) const {
    return tokens_->begin()[static_cast<std::ptrdiff_t>(here_) + distance];
  }
  [[nodiscard]] std::string_view text_of(const Token& token) const { return file_->at(token.span); }
  [[nodiscard]] bool follows_keyword() const { return here_ == first_ + 1 && !in_expect_; }

  [[nodiscard]] std::size_t type_here(const Token& token) const {
    switch (token.type) {
      case Type::NAME:
        return here_ == first_ && !in_expect_ ? type_of_first_word() : type_of_word();
      case Type::OPEN_PAREN:
        if (near(-1).type == Type::NAME && !follows_keyword()) return Type::CALL;
        return token.type;
      case Type::OPEN_BRACKET:
        if (in_expect_ && ends_value(near(-1))) return Type::INDEX;
        return token.type;
      default:
        return token.type;
    }
  }

  [[nodiscard]] std::size_t type_of_first_word() const {
    const std::string_view word = text_of(near(0));
    if (near(1).type == Type::ASSIGN) return Type::NAME;
    if (word == "final" && near(-1).type == Type::START && near(1).type == Type::NAME)
      return Type::FINAL;
    if (word == "profile") return Type::PROFILE;
    if (word == "expect") return Type::EXPECT;
    const bool is_bound = word == "assert" && near(1).type == Type::NAME &&
                          (is_any(near(2), {Type::DOT, Type::COMPARE}) || text_of(near(2)) == "in");
    return is_bound ? Type::ASSERT : Type::NAME;
  }

  // At an `if`. In an assertion about a syscall it may also start a condition, and then an argument
  // is compared, as in `if request == TIOCSTI`.
  [[nodiscard]] bool starts_guard() const {
    static constexpr std::array subjects{"network", "secret",  "read", "write",
                                         "execute", "request", "tcp",  "syscall"};
    const Token* first = &(*tokens_)[first_];
    if (in_expect_ || depth_ > 0 || text_of(*first) != "assert") return false;
    if (first->type == Type::ASSERT || text_of(first[2]) != "syscall") return true;
    return std::ranges::count(subjects, text_of(near(1))) > 0 &&
           !is_any(near(2), {Type::COMPARE, Type::AMPERSAND}) && text_of(near(2)) != "in";
  }

  [[nodiscard]] std::size_t type_of_word() const {
    static constexpr std::array<std::pair<std::string_view, std::size_t>, 6> infixes{{
        {"if", Type::IF},
        {"with", Type::WITH},
        {"because", Type::BECAUSE},
        {"and", Type::AND},
        {"or", Type::OR},
        {"in", Type::IN},
    }};
    const std::string_view word = text_of(near(0));
    if (near(-1).type == Type::DOT || follows_keyword()) return Type::NAME;
    if (!ends_value(near(-1))) {
      if (word == "not" && starts_value(near(1))) return Type::NOT;
      const bool is_label =
          depth_ > 0 && near(1).type == Type::ASSIGN && is_any(near(-1), {Type::CALL, Type::COMMA});
      return is_label ? Type::LABEL : Type::NAME;
    }
    // In `require 2 reviewer`, the word is a role.
    if (here_ == first_ + 2 && text_of(near(-2)) == "require") return Type::NAME;
    if (word == "if" && starts_guard()) return Type::GUARD;
    const bool follows_reason = near(-1).type == Type::STRING && near(-2).type == Type::BECAUSE;
    if (word == "until" && (follows_reason || near(1).type == Type::DATE)) return Type::UNTIL;
    for (const auto& [infix, type] : infixes) {
      if (word == infix) return type;
    }
    return near(-1).type == Type::NUMBER && near(1).type != Type::ASSIGN ? Type::UNIT : Type::NAME;
  }

  const SourceText* file_;
  Tokens* tokens_;
  std::size_t here_ = 0;
  std::size_t first_ = 0;  // the statement's first token
  int depth_ = 0;
  bool in_expect_ = false;
};

bool check_chains(const SourceText& file, const Tokens& tokens) {
  std::size_t prefixes = 0;
  std::size_t operators = 0;
  for (const Token& token : tokens) {
    prefixes = is_any(token, {Type::NOT, Type::MINUS}) ? prefixes + 1 : 0;
    if (token.type == Type::START) operators = 0;
    if (is_any(token, {Type::AND, Type::OR, Type::PIPE, Type::AMPERSAND})) ++operators;
    if (prefixes > nesting_limit) {
      report_limit(file, token.span, nesting_limit, "negations in a row", "write one, or none");
      return false;
    }
    if (operators > operator_limit) {
      report_limit(file, token.span, operator_limit, "operators in one statement",
                   "test with `in [a, b, c]`, or write several rules");
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Tokens> read_tokens(const SourceText& file) {
  const auto lexed = run_lexer(file);
  if (!lexed) return std::nullopt;
  Tokens tokens = without_mistakes(file, *lexed);
  if (file.diagnostics->size() >= error_count_limit) return std::nullopt;
  if (!pair_brackets(file, tokens)) return std::nullopt;
  tokens = mark_statements(file, tokens);
  KeywordFinder(file, tokens).run();
  if (!check_chains(file, tokens)) return std::nullopt;
  tokens.push_back({antlr4::Token::EOF, file.span(file.text.size(), file.text.size())});
  return tokens;
}

}  // namespace policyc::compiler
