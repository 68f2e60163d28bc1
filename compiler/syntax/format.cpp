#include "compiler/syntax/format.h"

#include <algorithm>

#include "compiler/syntax/layout.h"
#include "compiler/syntax/parse.h"

namespace policyc::compiler {
namespace {

// Equality of trees, apart from their places in the text.
struct Same {
  template <typename Node>
  bool operator()(const std::vector<Node>& left, const std::vector<Node>& right) const {
    return std::ranges::equal(left, right, *this);
  }
  template <typename Node>
  bool operator()(const std::optional<Node>& left, const std::optional<Node>& right) const {
    return left && right ? (*this)(*left, *right) : !left && !right;
  }
  bool operator()(const Word& left, const Word& right) const { return left.text == right.text; }
  bool operator()(const Expression& left, const Expression& right) const {
    return left.kind == right.kind && text_of(left) == text_of(right) &&
           (*this)(left.operands, right.operands);
  }
  bool operator()(const Parameter& left, const Parameter& right) const {
    return (*this)(left.name, right.name) && (*this)(left.type, right.type) &&
           (*this)(left.default_value, right.default_value);
  }
  bool operator()(const Statement& left, const Statement& right) const {
    const Same& same = *this;
    return left.is_bound == right.is_bound && same(left.keyword, right.keyword) &&
           same(left.arguments, right.arguments) && same(left.parameters, right.parameters) &&
           same(left.value, right.value) && same(left.condition, right.condition) &&
           same(left.refusal, right.refusal) && same(left.body, right.body) &&
           same(left.reason, right.reason) && same(left.until, right.until) &&
           same(left.guard, right.guard) && left.is_final == right.is_final;
  }

  // A space before a unit means nothing.
  static std::string text_of(const Expression& expression) {
    std::string text = expression.text;
    if (expression.kind == Expression::Kind::number) std::erase(text, ' ');
    return text;
  }
};

struct ParsedText {
  SyntaxTree tree;
  std::vector<Token> tokens;
};

Result<ParsedText> parse_strictly(std::string_view text) {
  if (text.size() > policy_size_limit.bytes) return fail("the text is larger than a policy may be");
  Diagnostics errors;
  auto tree = parse_policy_text(text, SourceId::none, errors);
  if (!errors.empty()) {
    const Diagnostic& first = *std::ranges::min_element(errors, {}, &Diagnostic::span);
    return fail("line {}: {}", std::ranges::count(text.substr(0, first.span.begin), '\n') + 1,
                first.message);
  }
  auto tokens = read_tokens({text, SourceId::none, &errors});
  if (!tree || !tokens) broken_invariant("a text without errors has a tree");
  return ParsedText{std::move(*tree), std::move(*tokens)};
}

}  // namespace

Result<std::string> format_policy_text(std::string_view saved) {
  const std::string text = with_plain_line_ends(saved);
  const ParsedText before = TRY(parse_strictly(text));
  std::string formatted = TRY(lay_out_tokens(text, before.tokens));
  const ParsedText after = TRY(within("once formatted", parse_strictly(formatted)));
  if (!Same{}(before.tree, after.tree) ||
      comments_of(text, before.tokens) != comments_of(formatted, after.tokens)) {
    return fail("formatting would change the meaning or a comment, which is a bug in policyc");
  }
  return formatted;
}

}  // namespace policyc::compiler
