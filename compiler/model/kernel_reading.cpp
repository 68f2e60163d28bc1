// Each test that refuses is widened to the calls that the kernel takes for the same:
//
//   deny socket if domain == AF_PACKET   or domain == AF_INET and (type & 0xf) == SOCK_PACKET
//   deny prctl if arg1 == 1              or the low half of arg1 is 1, which is all that some
//                                        options read
//
// A test that permits stays as written, so `allow socket if domain == AF_INET` admits that packet
// socket, and the analyses say so.
#include "compiler/model/kernel_reading.h"

#include <algorithm>
#include <utility>

#include "compiler/model/evaluate.h"

namespace policyc::compiler {
namespace {

using Kind = Condition::Kind;

// `(argument & mask) == value`. These values are the same on every supported architecture.
struct Field {
  std::uint8_t position = 0;
  std::uint64_t mask = 0;
  std::uint64_t value = 0;
};

// Where `spelled` and `beside` hold, the kernel acts as if `spelled` had the value `meant`.
struct Alias {
  std::vector<std::string_view> calls;
  Field spelled;
  std::uint64_t meant = 0;
  std::vector<Field> beside{};
  // The call is not what its spelling says, so a refusal of "all but AF_INET" covers it too. Other
  // aliases are mere synonyms, and join only a refusal that names their value.
  bool is_disguise = false;
};

std::vector<Alias> list_aliases() {
  const auto bits = [](std::string_view name) { return constant_bits(Architecture::x86_64, name); };
  const auto domain = [&](std::string_view name) { return Field{0, UINT32_MAX, bits(name)}; };
  const auto type = [&](std::string_view name) { return Field{1, 0xf, bits(name)}; };
  const auto protocol = [](std::uint64_t value) { return Field{2, UINT32_MAX, value}; };
  constexpr std::uint64_t ipproto_smc = 256;
  const std::vector<std::string_view> sockets{"socket", "socketpair"};

  std::vector<Alias> aliases{
      {sockets, domain("AF_INET"), bits("AF_PACKET"), {type("SOCK_PACKET")}, true},
      {sockets, type("SOCK_RAW"), bits("SOCK_DGRAM"), {domain("AF_UNIX")}},
      {{"mmap"}, {3, bits("MAP_TYPE"), bits("MAP_SHARED_VALIDATE")}, bits("MAP_SHARED")},
      {{"mknod"}, {1, bits("S_IFMT"), 0}, bits("S_IFREG")},
      {{"mknodat"}, {2, bits("S_IFMT"), 0}, bits("S_IFREG")}};
  for (const std::string_view family : {"AF_INET", "AF_INET6"}) {
    aliases.push_back({sockets, domain(family), bits("AF_SMC"), {protocol(ipproto_smc)}});
    // Protocol 0 asks for the usual one of its type.
    for (const auto& [kind, usual] : {std::pair{"SOCK_STREAM", "IPPROTO_TCP"},
                                      {"SOCK_DGRAM", "IPPROTO_UDP"},
                                      {"SOCK_SEQPACKET", "IPPROTO_SCTP"},
                                      {"SOCK_DCCP", "IPPROTO_DCCP"}}) {
      aliases.push_back({sockets, protocol(0), bits(usual), {domain(family), type(kind)}});
    }
  }
  return aliases;
}

bool value_passes(const ArgumentTest& test, std::uint64_t value) {
  SyscallArguments arguments{};
  arguments[test.position] = value;
  return holds({Kind::test, test}, arguments);
}

Condition either(std::vector<Condition> spellings) {
  if (spellings.size() == 1) return std::move(spellings.front());
  return {.kind = Kind::any_of, .operands = std::move(spellings)};
}

// `test` on its argument's low half, or nothing if that adds no call.
std::optional<ArgumentTest> on_low_half(ArgumentTest test) {
  const std::uint64_t half = low_bits(test.bits / 2U);
  const bool is_negative = std::cmp_equal(sign_extended(test.value, test.bits),
                                          sign_extended(test.value, test.bits / 2U));
  if (test.mask <= half || test.comparison == Comparison::not_equal) return std::nullopt;
  if (test.value > half && !is_negative) return std::nullopt;
  const bool is_lower_bound =
      test.comparison == Comparison::greater || test.comparison == Comparison::greater_or_equal;
  if (is_lower_bound && test.value <= half) return std::nullopt;
  test.bits /= 2U;
  test.is_signed = false;
  test.mask &= half;
  test.value &= half;
  return test;
}

class Reader {
 public:
  Reader(const Condition& written, NativeCall call, Sense sense)
      : call_(call),
        whole_refuses_(sense == Sense::refuses),
        is_about_packets_(call.syscall.name == "socket" &&
                          (mentions(written, 0, constant_bits(call.architecture, "AF_PACKET")) ||
                           mentions(written, 1, constant_bits(call.architecture, "SOCK_PACKET")))) {
  }

  [[nodiscard]] Condition read(const Condition& condition, Sense sense) const {
    if (condition.kind == Kind::test) {
      return rewrite_refused_side(condition.test, sense,
                                  [this](const ArgumentTest& test) { return spellings_of(test); });
    }
    Condition result{condition.kind};
    for (const Condition& operand : condition.operands) {
      result.operands.push_back(
          read(operand, condition.kind == Kind::negation ? opposite(sense) : sense));
    }
    return result;
  }

 private:
  [[nodiscard]] Condition spellings_of(const ArgumentTest& test) const {
    static const std::vector<Alias> aliases = list_aliases();
    std::vector<Condition> spellings{{Kind::test, test}};
    if (const auto half = may_be_halved(test.position) ? on_low_half(test) : std::nullopt) {
      // Then the half's test holds wherever the whole's does.
      if (half->value == test.value && !test.is_signed) spellings.clear();
      spellings.push_back({Kind::test, *half});
    }
    for (const Alias& alias : aliases) {
      if (is_missed(alias, test)) spellings.push_back(condition_of(alias, test));
    }
    return either(std::move(spellings));
  }

  // A packet socket's protocol is an Ethernet type, of which the kernel keeps 16 bits.
  [[nodiscard]] bool may_be_halved(std::uint8_t position) const {
    const SyscallArgument* argument = argument_at(call_.syscall, position);
    return argument != nullptr &&
           (argument->width_varies || (is_about_packets_ && argument->name == "protocol"));
  }

  [[nodiscard]] bool is_missed(const Alias& alias, const ArgumentTest& test) const {
    const Field& spelled = alias.spelled;
    if (spelled.position != test.position) return false;
    if (test.comparison != Comparison::equal && !(alias.is_disguise && whole_refuses_))
      return false;
    const std::uint64_t other_bits = test.value & ~spelled.mask;
    return value_passes(test, alias.meant | other_bits) &&
           !value_passes(test, spelled.value | other_bits) &&
           std::ranges::count(alias.calls, call_.syscall.name) != 0;
  }

  [[nodiscard]] Condition condition_of(const Alias& alias, const ArgumentTest& test) const {
    Condition all{Kind::all_of};
    const auto add = [&](const Field& field) {
      const SyscallArgument& argument = *argument_at(call_.syscall, field.position);
      all.operands.push_back({Kind::test,
                              {field.position, argument.bits, argument.is_signed, field.mask,
                               Comparison::equal, field.value}});
    };
    const Field& spelled = alias.spelled;
    add({spelled.position, spelled.mask | test.mask, spelled.value | (test.value & ~spelled.mask)});
    std::ranges::for_each(alias.beside, add);
    return all;
  }

  NativeCall call_;
  bool whole_refuses_;
  bool is_about_packets_;
};

}  // namespace

ArgumentTest opposite(ArgumentTest test) {
  using enum Comparison;
  constexpr Comparison opposites[] = {not_equal, equal,         greater_or_equal,
                                      greater,   less_or_equal, less};
  test.comparison = opposites[std::to_underlying(test.comparison)];
  return test;
}

Condition rewrite_refused_side(const ArgumentTest& test, Sense sense,
                               const std::function<Condition(const ArgumentTest&)>& rewrite) {
  if (sense == Sense::refuses) return rewrite(test);
  Condition refused = rewrite(opposite(test));
  if (refused.kind == Kind::test) return {Kind::test, opposite(refused.test)};
  if (refused.is_unconditional()) return {Kind::any_of};
  return {.kind = Kind::negation, .operands = {std::move(refused)}};
}

bool mentions(const Condition& condition, std::uint8_t position, std::uint64_t value) {
  if (condition.kind == Kind::test) {
    return condition.test.position == position && condition.test.value == value;
  }
  return std::ranges::any_of(condition.operands, [&](const Condition& operand) {
    return mentions(operand, position, value);
  });
}

CallMatch as_the_kernel_reads(Condition written, NativeCall call, Sense sense) {
  if (written.is_unconditional()) return {call.syscall.number};
  CallMatch match{call.syscall.number, Reader(written, call, sense).read(written, sense)};
  if (match.condition != written) match.written = std::move(written);
  return match;
}

}  // namespace policyc::compiler
