// One thing that a job might try, as `policyc query` and a test's `allowed` and `denied` ask it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

enum class QuestionKind : std::uint8_t {
  syscall,
  read,
  write,
  execute,
  request,
  tcp,
  run,
  step,
  package
};

// In the order of the enumeration.
inline constexpr std::array<std::string_view, 9> question_kind_names{
    "syscall", "read", "write", "execute", "request", "tcp", "run", "step", "package"};

using policyc::to_string;  // which the next line would hide
std::string_view to_string(QuestionKind kind);
std::optional<QuestionKind> find_question_kind(std::string_view name);

struct Question {
  QuestionKind kind = QuestionKind::read;
  // As `policyc query FILE KIND` takes them: a path; a method and a URL; "HOST:PORT"; a command;
  // a syscall and its arguments, as in {"socket", "domain=AF_INET"}; what `check_step_words`
  // takes; or a purl.
  std::vector<std::string> words{};
  std::optional<std::string> address{};        // what the host of a request or stream resolves to
  std::optional<Architecture> architecture{};  // of a syscall
  bool is_of_host = false;  // a path is the host's, wherever the job would find it
  auto operator<=>(const Question&) const = default;
};

// As a test writes it after `allowed` or `denied`: `syscall socket(domain = AF_INET)`.
std::string question_text(const Question& question);

// `command`, `cell`, `terminal`, `export`, `read`, `write`, `env NAME` or `port NUMBER`.
Result<> check_step_words(const std::vector<std::string>& words);

struct AskedCall {
  SyscallData call;
  std::array<bool, 6> is_given{};  // the other arguments are zero
};

// `words` are a syscall's name or number, then its arguments: `2`, `0x10`, `-1`, `null`,
// `SOCK_STREAM|SOCK_CLOEXEC`, or by name, `domain=AF_INET`.
Result<AskedCall> parse_call(Architecture architecture, const std::vector<std::string>& words);

// Of a syscall: the one that it names, or else this machine's, unless only another has the call.
Architecture architecture_of(const Question& question);

}  // namespace policyc::compiler
