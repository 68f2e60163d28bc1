// Judges a file's bytes. Each output type has a file of its own, and a row in content.cpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/contracts.h"
#include "runtime/format/schema/schema.h"

namespace policyc {

// A contract, with what is worked out once for all of its files.
struct ContentRules {
  OutputContract contract;
  std::optional<Schema> schema{};
};

struct ContentVerdict {
  std::vector<std::string> findings{};  // none if the file passes
  std::optional<Json> document{};       // what `expect` may read
};

Result<ContentRules> prepare_content_rules(const OutputContract& contract);
// The content decides which of the contract's types the file has; its name plays no part.
ContentVerdict check_content(std::string_view bytes, const ContentRules& rules);

// One for each type. It fails if the bytes are not of that type at all, and the next is tried.
Result<ContentVerdict> check_json(std::string_view bytes, const ContentRules& rules);

}  // namespace policyc
