// Failure as a value. An Error's message is a lower-case phrase that names the cause.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace policyc {

// What a caller may branch on, so that a message's wording can change freely.
enum class ErrorKind : std::uint8_t {
  other,
  invalid_proposal,  // a mistake in what a gateway's caller sent
  forbidden,         // a gateway's caller may not read what it named
  too_large,         // beyond a stated limit
  no_job_record,     // a gateway's job has no record, or only empty ones
  timed_out,         // a program was killed for taking too long
  signer_revoked,    // a bundle would be admitted, but for a revoked key
  conflict,          // a session cannot take this step now
  unavailable,       // a cluster's database did not carry out a statement
  no_such_program,   // the job would not find its entry program
  headers_too_long,  // of an HTTP message
  // Why the compiler does not take a file that may exist.
  outside_root,
  link_out_of_repository,
  not_a_policy,
  dot_file,
  private_key,
};

struct Error {
  std::string message;
  int system_code = 0;  // the errno, when a system call failed
  ErrorKind kind = ErrorKind::other;
  std::string remedy{};  // what the operator can do about it
  std::string_view before_remedy = ". To fix that, ";

  // The message, and then the remedy if there is one.
  [[nodiscard]] std::string text() const;
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

Failure make_failure(fmt::string_view format, fmt::format_args arguments);
Failure make_system_failure(fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
Failure fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return make_failure(format, fmt::make_format_args(arguments...));
}

// Like `fail`, with ": " and the description of the current errno appended.
template <typename... Arguments>
Failure fail_errno(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return make_system_failure(format, fmt::make_format_args(arguments...));
}

// These refine what `fail` gives: `return of_kind(ErrorKind::too_large, fail("…"));`
Failure of_kind(ErrorKind kind, Failure failure);
Failure with_remedy(Failure failure, std::string remedy);
// Like `with_remedy`, for a remedy that follows its message after a semicolon.
Failure with_advice(Failure failure, std::string remedy);

// Puts "context: " before the message of a failed result.
template <typename T>
Result<T> within(std::string_view context, Result<T> result) {
  if (!result) result.error().message.insert(0, std::string(context) + ": ");
  return result;
}

template <typename T>
T take_value(Result<T>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// For a broken invariant only, never for bad input.
[[noreturn]] void broken_invariant(std::string_view what);

}  // namespace policyc

// The value of a Result, or else a return of its error from the enclosing function.
#define TRY(...)                                                     \
  ({                                                                 \
    auto tried = (__VA_ARGS__);                                      \
    if (!tried) return ::policyc::Failure(std::move(tried.error())); \
    ::policyc::take_value(tried);                                    \
  })
