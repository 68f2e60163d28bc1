// The syntax tree. Parentheses and comments are gone; nothing is resolved yet.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/diagnostics/span.h"

namespace policyc::compiler {

struct Word {
  std::string text{};
  Span span{};
};

struct Expression {
  enum class Kind : std::uint8_t {
    broken,  // already reported
    name,
    string,  // `text` has its escapes decoded
    number,  // `text` is as written, with its unit
    list,
    range,
    member,    // operand.text
    index,     // operand[operand]
    call,      // operand(operands…)
    labelled,  // text = operand, in a call
    minus,
    bit_and,
    bit_or,
    comparison,  // `text` is the operator, which may be "in"
    negation,
    all_of,
    any_of,
  };
  Kind kind = Kind::broken;
  Span span{};
  std::string text{};
  std::vector<Expression> operands{};

  [[nodiscard]] bool is_name(std::string_view word) const {
    return kind == Kind::name && text == word;
  }
};

struct Parameter {
  Word name;
  Expression type;
  std::optional<Expression> default_value{};
};

// keyword arguments… (parameters) = value if condition with refusal { body } because "reason"
//
// A line of `expect` has only a value.
struct Statement {
  // It has a syntax error. Only its first two words are kept, to prevent follow-on errors.
  bool is_broken = false;
  bool is_bound = false;  // `assert limits.time < 1h`: the comparison is the value
  Span span{};            // without the reason
  Word keyword{};
  std::vector<Expression> arguments{};
  std::vector<Parameter> parameters{};
  std::optional<Expression> value{};
  std::optional<Expression> condition{};
  std::optional<Expression> refusal{};
  std::optional<std::vector<Statement>> body{};
  std::optional<Word> reason{};
  std::optional<Word> until{};  // the date after a reason, as written
  // `assert … if read "/srv/hr/**"`: the words after that `if`.
  std::vector<Expression> guard{};
  bool is_final = false;  // `keyword` is then the word after `final`
};

using SyntaxTree = std::vector<Statement>;

}  // namespace policyc::compiler
