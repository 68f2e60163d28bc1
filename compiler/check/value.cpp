#include "compiler/check/value.h"

#include "runtime/base/result.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

Integer Value::denominator() const {
  Integer power = 1;
  for (int done = 0; done < decimals; ++done) power *= 10;
  return power;
}

std::span<const Value> Value::items() const {
  if (kind == Kind::list) return *parts;
  return {this, 1};
}

Value with_parts(Value value, std::vector<Value> parts) {
  value.parts = std::make_shared<const std::vector<Value>>(std::move(parts));
  return value;
}

std::string describe(const Value& value) {
  switch (value.kind) {
    case Value::Kind::unknown:
      return "a value";
    case Value::Kind::integer:
      return "a whole number";
    case Value::Kind::decimal:
      return "a decimal number";
    case Value::Kind::size:
      return "a size";
    case Value::Kind::duration:
      return "a duration";
    case Value::Kind::boolean:
      return value.number != 0 ? "`true`" : "`false`";
    case Value::Kind::null:
      return "`null`";
    case Value::Kind::string:
      return "a string";
    case Value::Kind::name:
      return fmt::format("the name `{}`", shortened(value.text, 60));
    case Value::Kind::flags:
      return fmt::format("constants of the family \"{}\"", value.text);
    case Value::Kind::range:
      return "a range";
    case Value::Kind::list:
      return "a list";
  }
  broken_invariant("a value of no kind");
}

std::string identity_of(const Value& value) {
  // A string's file matters, because a schema's path is relative to it.
  const SourceId file = value.kind == Value::Kind::string ? value.written_in : SourceId::none;
  std::string identity = fmt::format("({} {} {} {} {} {}:{}", static_cast<int>(value.kind),
                                     value.number, value.decimals, static_cast<unsigned>(file),
                                     value.hiding.has_value(), value.text.size(), value.text);
  if (value.parts) {
    for (const Value& part : *value.parts) identity += identity_of(part);
  }
  return identity += ')';
}

}  // namespace policyc::compiler
