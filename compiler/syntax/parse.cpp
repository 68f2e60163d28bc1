// Runs the generated parser, and copies its tree into ours.
#include "compiler/syntax/parse.h"

#include <PolicyParser.h>

#include <algorithm>
#include <memory>

#include "compiler/syntax/habits.h"
#include "compiler/syntax/tokens.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Parser = grammar::PolicyParser;
using Kind = Expression::Kind;
using Tokens = std::vector<Token>;

// `found` is never the first token, because START is.
Advice explain_unexpected(const SourceText& file, const Token* found,
                          const antlr4::misc::IntervalSet& expected) {
  const auto wants = [&](std::size_t type) { return expected.contains(type); };
  const Token& previous = found[-1];
  const std::string text = shortened(file.at(found->span), 40);
  const std::string seen =
      found->type == Parser::END ? "the end of the statement" : "`" + text + "`";
  const auto expect = [&](std::string_view what, std::string hint) {
    return Advice{fmt::format("expected {}, found {}", what, seen), std::move(hint)};
  };
  if (text == "not") return {"`not` cannot follow a value", "write `not value in [a, b]`"};
  if (previous.type == Parser::BECAUSE) return expect("a reason", "write `because \"…\"`");
  if (previous.type == Parser::UNTIL) return expect("a date", "write it as `until 2027-03-31`");
  if (found->type == Parser::UNTIL)
    return {"a grant that ends needs a reason", "write `because \"…\"` before `until`"};
  if (wants(Parser::STRING)) return expect("a value", "write a number, string, name or list here");
  if (previous.type == Parser::START) {
    return expect("a statement", "start with a word; to continue a line, use parentheses");
  }
  if (wants(Parser::NAME)) return expect("a name", "write letters, digits and `_`");
  if (wants(Parser::COLON)) return expect("`:` and a type", "write, for example, `memory: size`");
  if (wants(Parser::OPEN_BRACE)) return expect("`{`", "open the block on this line");
  if (found->type == Parser::ASSIGN) {
    return {"unexpected `=`", "compare with `==`; put each setting on its own line"};
  }
  if (wants(Parser::CLOSE_BRACKET)) return expect("`,` or `]`", "separate items with commas");
  if (wants(Parser::CLOSE_PAREN)) return expect("`)`", "separate arguments with commas");
  if (found->type == Parser::IF || found->type == Parser::WITH) {
    return {"unexpected " + seen, "a rule's clauses come in the order `if`, `with`, `because`"};
  }
  if (found->type == Parser::COMMA) {
    return {"unexpected `,`", "write a list as `[a, b]`; end a statement with a new line or `;`"};
  }
  if (found->type == Parser::COMPARE) {
    return {"unexpected " + seen, "set with `=`; in a condition, join comparisons with `and`"};
  }
  return expect("the end of the statement", "start a new line here, or put text in double quotes");
}

// An error abandons the innermost statement, and parsing goes on with the next.
class SkipStatement : public antlr4::DefaultErrorStrategy {
 public:
  SkipStatement(const SourceText& file, const Tokens& tokens) : file_(&file), tokens_(&tokens) {}

  void sync(antlr4::Parser* /*parser*/) override {}

  antlr4::Token* recoverInline(antlr4::Parser* parser) override {
    throw antlr4::InputMismatchException(parser);
  }

  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& error) override {
    if (!is_in_statement(parser)) return;
    const Token* found = &tokens_->at(parser->getCurrentToken()->getTokenIndex());
    if (is_already_reported(found)) return;
    auto [message, hint] =
        explain_habit(*file_, *tokens_, found)
            .value_or(explain_unexpected(*file_, found, error.getExpectedTokens()));
    file_->report({Code::syntax, found->span, std::move(message), std::move(hint)});
  }

  void recover(antlr4::Parser* parser, std::exception_ptr error) override {
    if (!is_in_statement(parser) || file_->diagnostics->size() >= error_count_limit) {
      std::rethrow_exception(error);
    }
    for (int depth = 0;;) {
      const std::size_t type = parser->consume()->getType();
      if (type == Parser::OPEN_BRACE) ++depth;
      if (type == Parser::CLOSE_BRACE) --depth;
      if ((type == Parser::END && depth <= 0) || type == antlr4::Token::EOF) return;
    }
  }

 private:
  static bool is_in_statement(antlr4::Parser* parser) {
    const std::size_t rule = parser->getContext()->getRuleIndex();
    return rule == Parser::RuleStatement || rule == Parser::RuleExpectation;
  }

  static bool is_already_reported(const Token* token) {
    while (token->type != Parser::END && token->type != Parser::BROKEN) ++token;
    return token->type == Parser::BROKEN;
  }

  const SourceText* file_;
  const Tokens* tokens_;
};

// One `build` for each rule of the grammar.
class TreeBuilder {
 public:
  TreeBuilder(const SourceText& file, const Tokens& tokens) : file_(&file), tokens_(&tokens) {}

  template <typename Built = Expression, typename Node>
  std::vector<Built> build_all(const std::vector<Node*>& nodes) {
    std::vector<Built> result;
    result.reserve(nodes.size());
    for (Node* node : nodes) result.push_back(build(node));
    return result;
  }

  Statement build(Parser::StatementContext* node) {
    if (node->exception) return broken_statement(node);
    Statement statement;
    if (auto* entry = node->entry()) {
      statement = build(entry);
    } else if (auto* profile = node->profile()) {
      statement.arguments.push_back(leaf(Kind::name, span_of(profile->NAME())));
      statement.parameters = build_all<Parameter>(profile->parameter());
      statement.body = build_all<Statement>(profile->block()->statement());
    } else if (auto* expect = node->expect()) {
      statement.body = build_all<Statement>(expect->expectation());
    } else {
      statement.is_bound = true;
      statement.value = build(node->bound()->expression());
    }
    auto* content = node->getRuleContext<antlr4::ParserRuleContext>(0);
    statement.span = span_of(content);
    statement.keyword = word_at(span_of(content->getStart()));
    statement.is_final = node->FINAL() != nullptr;
    if (statement.is_final) statement.span.begin = span_of(node->FINAL()).begin;
    if (auto* guard = node->guard()) {
      statement.guard = build_all(guard->operand());
      statement.span.end = span_of(guard).end;
    }
    add_reason(statement, node->reason());
    return statement;
  }

  Statement build(Parser::ExpectationContext* node) {
    if (node->exception) return broken_statement(node);
    Statement statement{.span = span_of(node->expression()), .value = build(node->expression())};
    add_reason(statement, node->reason());
    return statement;
  }

  Statement build(Parser::EntryContext* node) {
    Statement statement{.arguments = build_all(node->operand())};
    if (node->refusal != nullptr) {
      statement.refusal = std::move(statement.arguments.back());
      statement.arguments.pop_back();
    }
    if (node->value != nullptr) statement.value = build(node->value);
    if (node->condition != nullptr) statement.condition = build(node->condition);
    if (auto* block = node->block()) statement.body = build_all<Statement>(block->statement());
    return statement;
  }

  Parameter build(Parser::ParameterContext* node) {
    Parameter parameter{word_at(span_of(node->NAME())), build(node->operand())};
    if (auto* value = node->expression()) parameter.default_value = build(value);
    return parameter;
  }

  Expression build(Parser::ExpressionContext* node) {
    return chain<Parser::ConjunctionContext>(Kind::any_of, node);
  }
  Expression build(Parser::ConjunctionContext* node) {
    return chain<Parser::ComparisonContext>(Kind::all_of, node);
  }
  Expression build(Parser::RangeContext* node) {
    return chain<Parser::BitOrContext>(Kind::range, node);
  }
  Expression build(Parser::BitOrContext* node) {
    return chain<Parser::BitAndContext>(Kind::bit_or, node);
  }
  Expression build(Parser::BitAndContext* node) {
    return chain<Parser::OperandContext>(Kind::bit_and, node);
  }

  Expression build(Parser::ComparisonContext* node) {
    const auto sides = node->range();
    if (node->relation == nullptr) return prefixed(Kind::negation, node->NOT(), build(sides[0]));
    return prefixed(Kind::negation, node->NOT(),
                    {Kind::comparison, file_->span(span_of(sides[0]).begin, span_of(node).end),
                     word_at(span_of(node->relation)).text, build_all(sides)});
  }

  Expression build(Parser::OperandContext* node) {
    if (node->children.size() == 1) return build_atom(node);
    const auto suffixes = node->suffix();
    if (suffixes.size() > nesting_limit) {
      file_->report({Code::compiler_limit, span_of(suffixes[nesting_limit]),
                     fmt::format("more than {} fields in a row", nesting_limit),
                     "test a value that lies less deep"});
      return {Kind::broken, span_of(node)};
    }
    Expression result = build_atom(node);
    for (auto* suffix : suffixes) result = with_suffix(std::move(result), suffix);
    return prefixed(Kind::minus, node->MINUS(), std::move(result));
  }

  Expression build(Parser::ArgumentContext* node) {
    Expression value = build(node->expression());
    if (node->LABEL() == nullptr) return value;
    Expression label = leaf(Kind::labelled, span_of(node->LABEL()));
    label.operands.push_back(std::move(value));
    return label;
  }

 private:
  Span span_of(antlr4::Token* token) const { return (*tokens_)[token->getTokenIndex()].span; }
  Span span_of(antlr4::tree::TerminalNode* node) const { return span_of(node->getSymbol()); }
  Span span_of(antlr4::ParserRuleContext* node) const {
    return file_->span(span_of(node->getStart()).begin, span_of(node->getStop()).end);
  }
  [[nodiscard]] Word word_at(Span span) const { return {std::string(file_->at(span)), span}; }
  [[nodiscard]] Expression leaf(Kind kind, Span span) const {
    return {kind, span, std::string(file_->at(span))};
  }

  Statement broken_statement(antlr4::ParserRuleContext* node) const {
    const Token* first = &(*tokens_)[node->getStart()->getTokenIndex() + 1];
    return {.is_broken = true,
            .span = first->span,
            .keyword = word_at(first->span),
            .arguments = {leaf(Kind::name, first[1].span)}};
  }

  void add_reason(Statement& statement, Parser::ReasonContext* node) const {
    if (node == nullptr) return;
    const Span span = span_of(node->STRING());
    if (auto text = decode_string(*file_, span)) statement.reason = {std::move(*text), span};
    if (auto* date = node->DATE()) statement.until = word_at(span_of(date));
  }

  // A rule of the form `part (operator part)*`.
  template <typename Part>
  Expression chain(Kind kind, antlr4::ParserRuleContext* node) {
    // The grammar fixes the child's type, and a checked cast for each of them is slow.
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast)
    if (node->children.size() == 1) return build(static_cast<Part*>(node->children[0]));
    return {kind, span_of(node), "", build_all(node->getRuleContexts<Part>())};
  }

  Expression prefixed(Kind kind, const std::vector<antlr4::tree::TerminalNode*>& prefixes,
                      Expression operand) const {
    for (std::size_t left = prefixes.size(); left > 0; --left) {
      Expression outer{kind, file_->span(span_of(prefixes[left - 1]).begin, operand.span.end)};
      outer.operands.push_back(std::move(operand));
      operand = std::move(outer);
    }
    return operand;
  }

  Expression build_atom(Parser::OperandContext* node) {
    if (auto* name = node->NAME()) return leaf(Kind::name, span_of(name));
    if (auto* string = node->STRING()) {
      auto text = decode_string(*file_, span_of(string));
      return {text ? Kind::string : Kind::broken, span_of(string), std::move(text).value_or("")};
    }
    if (auto* number = node->NUMBER()) {
      auto* last = node->UNIT() != nullptr ? node->UNIT() : number;
      const Span span = file_->span(span_of(number).begin, span_of(last).end);
      return {Kind::number, span, on_one_line(file_->at(span))};
    }
    if (auto* list = node->list()) return {Kind::list, span_of(list), "", build_all(list->range())};
    return build(node->expression());
  }

  Expression with_suffix(Expression subject, Parser::SuffixContext* node) {
    Expression result{Kind::call, file_->span(subject.span.begin, span_of(node).end)};
    result.operands.push_back(std::move(subject));
    if (auto* name = node->NAME()) {
      result.kind = Kind::member;
      result.text = file_->at(span_of(name));
    } else if (auto* index = node->expression()) {
      result.kind = Kind::index;
      result.operands.push_back(build(index));
    }
    for (auto* argument : node->argument()) result.operands.push_back(build(argument));
    return result;
  }

  const SourceText* file_;
  const Tokens* tokens_;
};

std::vector<std::unique_ptr<antlr4::Token>> for_parser(const Tokens& tokens) {
  std::vector<std::unique_ptr<antlr4::Token>> result;
  result.reserve(tokens.size());
  for (const Token& token : tokens) {
    result.push_back(std::make_unique<antlr4::CommonToken>(token.type));
  }
  return result;
}

}  // namespace

std::optional<SyntaxTree> parse_policy_text(std::string_view text, SourceId source,
                                            Diagnostics& diagnostics) {
  const SourceText file{text, source, &diagnostics};
  if (!check_characters(file)) return std::nullopt;
  const auto tokens = read_tokens(file);
  if (!tokens) return std::nullopt;

  antlr4::ListTokenSource token_source(for_parser(*tokens));
  antlr4::CommonTokenStream stream(&token_source);
  Parser parser(&stream);
  parser.removeErrorListeners();
  parser.setErrorHandler(std::make_shared<SkipStatement>(file, *tokens));
  try {
    return TreeBuilder(file, *tokens).build_all<Statement>(parser.file()->statement());
  } catch (const antlr4::RecognitionException&) {
    // Only the limit on errors should lead here, but a file must never fail without a word.
    file.report({Code::syntax, file.span(0, 0), "this file cannot be parsed",
                 "fix the other errors first"});
    return std::nullopt;
  }
}

}  // namespace policyc::compiler
