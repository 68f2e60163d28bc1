// What the fuzzers share. Each defines `fuzz`, which must hold for any bytes.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc {

void fuzz(std::string_view input);

// Aborts, so that libFuzzer keeps the input.
void require(bool holds, std::string_view property);

template <typename T>
T required(Result<T> result, std::string_view property) {
  auto explained = within(property, std::move(result));
  if (!explained) require(false, explained.error().message);
  return take_value(explained);
}

// Whatever `parse` accepts can be written, and then reads and is written the same.
auto require_round_trip(std::string_view input, const auto& parse, const auto& write) {
  auto parsed = parse(input);
  if (!parsed) {
    require(!parsed.error().message.empty(), "a refusal names its cause");
    return parsed;
  }
  const auto& written = write(*parsed);
  const auto again = required(parse(written), "what was written can be read");
  require(write(again) == written, "writing is stable");
  return parsed;
}

}  // namespace policyc
