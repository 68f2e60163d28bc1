// The names that `$id` and `$ref` use. They are only compared, and nothing is ever fetched.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/json_document.h"

namespace policyc {

struct SchemaUri {
  std::string resource;
  std::string fragment;  // percent-decoded
};

// RFC 3986, section 5.2. `base` has no fragment.
Result<SchemaUri> resolve_uri(std::string_view base, std::string_view reference);
// RFC 6901.
std::optional<JsonView> follow_json_pointer(JsonView root, std::string_view pointer);

}  // namespace policyc
