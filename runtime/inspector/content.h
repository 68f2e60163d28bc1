// Judges a file's bytes: decides their type, and holds them to that type's rules.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/format/contracts.h"
#include "runtime/inspector/types/types.h"
#include "runtime/rules/redaction/secret_prints.h"
#include "runtime/rules/scan/scan.h"
#include "runtime/rules/schema/schema.h"

namespace policyc::inspector {

// A contract, with what is worked out once for all of its files.
struct ContentRules {
  OutputContract contract;
  Permits permits{};
  std::optional<Schema> schema{};
  std::optional<Scanner> scanner{};
  SecretPrints prints{};
};

struct ContentVerdict {
  Findings findings{};                     // none if the file passes
  std::optional<JsonDocument> document{};  // what `expect` may read
  std::set<std::string> secrets{};         // found in what was unpacked
};

Result<ContentRules> prepare_content_rules(const OutputContract& contract);
// If the name's extension is that of a listed type, the file must be of that type. Otherwise the
// content decides which of the types it has.
ContentVerdict check_content(std::string_view name, std::string_view bytes,
                             const ContentRules& rules);

// For a file that no type's rules apply to: only the scan rules, and the search for secrets.
ContentVerdict search_content(std::string_view bytes, const ContentRules& rules);

}  // namespace policyc::inspector
