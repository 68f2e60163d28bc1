// A policy's syscall rules, with every name resolved for each architecture.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/model/origin.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

enum class Comparison : std::uint8_t {
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
};

// `(argument & mask) comparison value`, on the argument's low `bits` bits. Neither `mask` nor
// `value` has a higher bit set. If `is_signed`, both sides are read as two's complement.
struct ArgumentTest {
  std::uint8_t position = 0;
  std::uint8_t bits = 64;  // 16, 32 or 64
  bool is_signed = false;
  std::uint64_t mask = ~0ULL;
  Comparison comparison = Comparison::equal;
  std::uint64_t value = 0;
  bool operator==(const ArgumentTest&) const = default;
};

// The default, `all_of` nothing, always holds.
struct Condition {
  enum class Kind : std::uint8_t { all_of, any_of, negation, test };
  Kind kind = Kind::all_of;
  ArgumentTest test{};
  std::vector<Condition> operands{};

  [[nodiscard]] bool is_unconditional() const { return kind == Kind::all_of && operands.empty(); }
  bool operator==(const Condition&) const = default;
};

struct CallMatch {
  SyscallNumber number{};
  Condition condition{};
  // Where `condition` has gained the kernel's other spellings of the call: see kernel_reading.h.
  std::optional<Condition> written{};

  [[nodiscard]] const Condition& as_written() const { return written ? *written : condition; }
};

// The calls that one statement names. A name that an architecture lacks is absent there.
using CallSet = PerArchitecture<std::vector<CallMatch>>;

// Among rules, the later one wins. `log` is only ever a default.
enum class Effect : std::uint8_t { log, allow, deny, kill };

struct SyscallRule {
  Effect effect = Effect::deny;
  std::optional<std::uint32_t> error_number{};  // of a `deny … with`
  CallSet calls{};
  Origin origin{};
};

struct Action {
  Effect effect = Effect::deny;
  std::uint32_t error_number = 0;  // of a `deny`
  bool operator==(const Action&) const = default;
};

struct SyscallRules {
  Setting<Action> default_action{.value = {Effect::deny, 1 /* EPERM */}};
  std::vector<SyscallRule> rules{};
};

}  // namespace policyc::compiler
