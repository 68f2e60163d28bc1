// Failure as a value. An Error's message is a lower-case phrase that names the cause.
#pragma once

#include <fmt/core.h>

#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace policyc {

struct Error {
  std::string message;
  int system_code = 0;  // the errno, when a system call failed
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
