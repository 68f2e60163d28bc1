#include "runtime/stepper/link/stepper_link.h"

#include "runtime/base/parts.h"
#include "runtime/base/text.h"

namespace policyc::stepper {

std::string encode_spec(const TaskSpec& spec) {
  return joined_parts({std::to_string(std::to_underlying(spec.work)), joined_parts(spec.arguments),
                       joined_parts(spec.programs), joined_parts(spec.environment), spec.workdir,
                       std::to_string(spec.terminal_size), std::to_string(spec.credit)});
}

Result<TaskSpec> decode_spec(std::string_view bytes) {
  const auto list = [](std::string_view part) {
    return split_parts(part).value_or(std::vector<std::string>{});
  };
  const auto number = [](std::string_view part) { return parse_unsigned(part).value_or(0); };
  const std::vector<std::string> parts = list(bytes);
  if (parts.size() != 7) return fail("the stepper is from another build");
  return TaskSpec{static_cast<Work>(number(parts[0])),
                  list(parts[1]),
                  list(parts[2]),
                  list(parts[3]),
                  parts[4],
                  number(parts[5]),
                  number(parts[6])};
}

}  // namespace policyc::stepper
