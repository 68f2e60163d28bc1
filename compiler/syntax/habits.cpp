#include "compiler/syntax/habits.h"

#include <PolicyParser.h>

#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Type = grammar::PolicyParser;
constexpr std::size_t longest_quote = 100;

// Reads the statement around an unexpected token. Statements lie between START and END.
class HabitFinder {
 public:
  HabitFinder(const SourceText& file, std::span<const Token> tokens, const Token* found)
      : file_(&file), last_(&tokens.back()), found_(found), first_(found), end_(end_of(found)) {
    while (first_[-1].type != Type::START) --first_;
  }

  [[nodiscard]] std::optional<Advice> find() const {
    const bool has_key = is_any(*first_, {Type::NAME, Type::STRING}) && found_ <= first_ + 1;
    if (has_key && first_[1].type == Type::COLON) {
      return Advice{"settings are written with `=`, not `:`", "write " + rewritten_setting()};
    }
    if (first_->type == Type::STRING && first_[1].type == Type::ASSIGN) {
      return Advice{"a setting's name takes no quotes", "write " + rewritten_setting()};
    }
    if (found_ == first_) return bad_start();
    if (found_->type == Type::OPEN_BRACE && found_[-1].type == Type::ASSIGN) return map();
    if (found_->type == Type::COMMA) return comma();
    if (found_->type == Type::MINUS && found_[-1].type == Type::NUMBER &&
        found_[1].type == Type::NUMBER) {
      return Advice{"a range is written with `..`",
                    fmt::format("write `{}..{}`", quote(found_ - 1), quote(found_ + 1))};
    }
    if (found_->type == Type::ASSIGN && is_any(found_[-2], {Type::IF, Type::AND, Type::OR}) &&
        found_ + 1 < end_) {
      return Advice{"a condition compares with `==`",
                    fmt::format("write `{} == {}`", quote(found_ - 1), quote(found_ + 1))};
    }
    return std::nullopt;
  }

 private:
  // Where the statement ends, or its block begins.
  [[nodiscard]] const Token* end_of(const Token* token) const {
    while (token < last_ && !is_any(*token, {Type::END, Type::OPEN_BRACE})) ++token;
    return token;
  }

  [[nodiscard]] std::string quote(const Token* begin, const Token* end) const {
    if (end > begin && end[-1].type == Type::COMMA) --end;
    if (end <= begin) return "…";
    const std::string_view text = file_->at(file_->span(begin->span.begin, end[-1].span.end));
    return shortened(on_one_line(text.substr(0, 4 * longest_quote)), longest_quote);
  }
  [[nodiscard]] std::string quote(const Token* token) const { return quote(token, token + 1); }

  [[nodiscard]] std::string key_at(const Token* token) const {
    std::string key = quote(token);
    std::erase(key, '"');
    return key;
  }

  // The `- item` lines below, with commas between them.
  [[nodiscard]] std::string dashed_items() const {
    std::string items;
    for (const Token* end = end_; end + 2 < last_ && end[1].type == Type::START &&
                                  end[2].type == Type::MINUS && items.size() <= longest_quote;) {
      const Token* item = end + 3;
      end = end_of(item);
      items += (items.empty() ? "" : ", ") + quote(item, end);
    }
    return shortened(items, longest_quote);
  }

  [[nodiscard]] std::string rewritten_setting() const {
    const std::string key = key_at(first_);
    const std::string items = dashed_items();
    const bool has_value = first_ + 2 < end_;
    if (!has_value && items.empty()) return fmt::format("`{} {{ … }}`", key);
    const std::string value = has_value ? quote(first_ + 2, end_) : "[" + items + "]";
    // These are rules, which take no `=`.
    constexpr std::string_view rules = " allow deny kill read execute hide device scratch run use ";
    return fmt::format("`{}{}{}`", key, rules.contains(" " + key + " ") ? " " : " = ", value);
  }

  [[nodiscard]] std::optional<Advice> bad_start() const {
    if (found_->type == Type::OPEN_BRACE) {
      return Advice{"a block needs a name before its `{`", "write `policy NAME { … }`"};
    }
    if (found_->type != Type::MINUS) return std::nullopt;
    if (quote(first_, end_) == "---") return Advice{"a policy is not YAML", "remove this line"};
    return Advice{"the items of a list take no `-`", "put them in brackets, with commas between"};
  }

  [[nodiscard]] Advice map() const {
    const std::string name = quote(first_, found_ - 1);
    if (name != "env") {
      return {"a block takes no `=`", fmt::format("write `{} {{ … }}`", name)};
    }
    const Token* variable = found_ + 2;
    const bool has_variable = found_[1].type == Type::START && variable + 1 < last_ &&
                              is_any(variable[1], {Type::ASSIGN, Type::COLON});
    return {"`env` sets one variable",
            fmt::format("write a line for each, as in `env {} = {}`",
                        has_variable ? key_at(variable) : "NAME",
                        has_variable ? quote(variable + 2, end_of(variable)) : "\"value\"")};
  }

  [[nodiscard]] std::optional<Advice> comma() const {
    if (found_[1].type == Type::END) return Advice{"a line ends without a `,`", "remove it"};
    const Token* item = found_ - 1;
    if (found_ + 2 < end_ && found_[2].type == Type::ASSIGN && item != first_ &&
        first_[1].type == Type::ASSIGN) {
      return Advice{"unexpected `,`", "write `;` between settings, or start a new line"};
    }
    if (item != first_ + 1 && (item != first_ + 2 || first_[1].type != Type::ASSIGN)) {
      return std::nullopt;
    }
    const Token* end = found_;
    while (end->type == Type::COMMA && is_any(end[1], {Type::NAME, Type::STRING})) end += 2;
    if (end == found_) return std::nullopt;
    return Advice{"a list needs brackets", fmt::format("write `[{}]`", quote(item, end))};
  }

  const SourceText* file_;
  const Token* last_;
  const Token* found_;
  const Token* first_;
  const Token* end_;
};

}  // namespace

std::optional<Advice> explain_habit(const SourceText& file, std::span<const Token> tokens,
                                    const Token* found) {
  return HabitFinder(file, tokens, found).find();
}

std::optional<Diagnostic> explain_unquoted(const SourceText& file, Span stray) {
  if (!std::string_view("/*").contains(file.text[stray.begin])) return std::nullopt;
  constexpr std::string_view edges = " \t\n,;=()[]{}\"#";
  const std::size_t begin = file.text.find_last_of(edges, stray.begin) + 1;
  const std::size_t end = std::min(file.text.find_first_of(edges, stray.begin), file.text.size());
  const std::string_view word = file.text.substr(begin, end - begin);
  const bool is_comment =
      file.at(stray).starts_with("//") ? !word.contains("://") : word.starts_with("/*");
  const bool is_arithmetic = word.size() == 1 || (word[0] >= '0' && word[0] <= '9');
  if (is_comment || is_arithmetic || word.size() > longest_quote) return std::nullopt;
  return Diagnostic{Code::syntax, file.span(begin, end), "this text needs double quotes",
                    fmt::format("write `\"{}\"`", word)};
}

}  // namespace policyc::compiler
