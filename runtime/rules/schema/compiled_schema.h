// A schema after compilation: a graph with one node for each subschema, and references resolved.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/base/json_document.h"
#include "runtime/rules/schema/formats.h"
#include "runtime/rules/schema/keywords.h"
#include "runtime/rules/schema/regex.h"

namespace policyc {

using SchemaNodeIndex = std::size_t;
using NamedSchemaNodes = std::map<std::string, SchemaNodeIndex, std::less<>>;

// One keyword of one subschema. Its shape decides which members are filled.
struct SchemaRule {
  const SchemaKeywordRow* row = nullptr;
  JsonView value{};                 // as written
  std::vector<JsonView> choices{};  // of `type`, or sorted of `enum`
  const SchemaFormat* format = nullptr;
  std::optional<std::string> dynamic_anchor{};  // that a `$dynamicRef` names
  std::vector<SchemaNodeIndex> children{};
  NamedSchemaNodes named{};
  std::vector<Regex> patterns{};  // of `patternProperties`, one for each child
};

struct SchemaNode {
  std::string pointer;  // for messages
  std::size_t resource = 0;
  bool rejects_all = false;
  std::vector<SchemaRule> rules{};  // in the order of SchemaKeyword

  [[nodiscard]] const SchemaRule* find(SchemaKeyword keyword) const {
    for (const SchemaRule& rule : rules) {
      if (rule.row->keyword == keyword) return &rule;
    }
    return nullptr;
  }
};

// The whole document, or a subschema with an `$id`.
struct SchemaResource {
  std::string uri;
  NamedSchemaNodes anchors{};
  NamedSchemaNodes dynamic_anchors{};
};

struct CompiledSchema {
  JsonDocument source;            // rules point into it
  std::vector<SchemaNode> nodes;  // the first is the root
  std::vector<SchemaResource> resources;
};

}  // namespace policyc
