// What an expression comes to, once constants and parameters are replaced.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/diagnostics/span.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

// Holds every signed and unsigned 64-bit value.
using Integer = __int128;

// A declared name that is also a syscall, an errno or a syscall constant.
struct Hiding {
  Span use;
  Span declaration;
};

// Text points into a syntax tree or a built-in table, so values are cheap to copy.
struct Value {
  enum class Kind : std::uint8_t {
    unknown,  // fits everywhere: it is already reported, or a parameter that nobody has given
    integer,
    decimal,   // `number` / 10^`decimals`
    size,      // `number` in bytes
    duration,  // `number` in milliseconds
    boolean,
    null,
    string,
    name,   // a bare word, whose meaning depends on where it is used
    flags,  // syscall constants joined by `|` or `&`: `text` is their family
    range,
    list,  // never holds a list
  };
  Integer number = 0;
  Kind kind = Kind::unknown;
  std::uint8_t decimals = 0;
  SourceId written_in = SourceId::none;  // `span` moves to where a constant is used; this does not
  Span span{};
  std::string_view text{};
  // A list's items, a range's two ends, or the flags' integer for each architecture (null if none).
  std::shared_ptr<const std::vector<Value>> parts{};
  std::optional<Hiding> hiding{};

  [[nodiscard]] bool is_unknown() const { return kind == Kind::unknown; }
  [[nodiscard]] bool is_number() const { return kind == Kind::integer || kind == Kind::decimal; }
  [[nodiscard]] Integer denominator() const;
  // Wherever a list is expected, one value will do.
  [[nodiscard]] std::span<const Value> items() const;
};

Value with_parts(Value value, std::vector<Value> parts);
// "a size", "the name `x`".
std::string describe(const Value& value);
// Equal for values that mean the same.
std::string identity_of(const Value& value);

}  // namespace policyc::compiler
