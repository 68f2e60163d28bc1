#include "runtime/gateway/core/value_limit.h"

namespace policyc::gateway {

// Near enough, and without parsing: each member or element follows a comma or an opening bracket.
bool has_too_many_values(std::string_view json) {
  std::size_t count = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (letter == '\\') ++at;
    } else if (letter == ',' || letter == '[' || letter == '{') {
      ++count;
    }
  }
  return count > json_value_limit;
}

}  // namespace policyc::gateway
