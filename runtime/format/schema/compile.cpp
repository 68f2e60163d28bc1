// Three passes: read every subschema and note its names, resolve the references among them, and
// refuse references that lead in a circle without ever descending into the value.
#include <algorithm>
#include <array>
#include <optional>

#include "runtime/format/schema/compiled_schema.h"
#include "runtime/format/schema/schema.h"
#include "runtime/format/schema/uri.h"
#include "runtime/format/schema/values.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr std::size_t subschema_limit = 100'000;
constexpr std::size_t regex_instruction_limit = 1'000'000;  // all patterns together

constexpr auto draft_uris = std::to_array<std::pair<std::string_view, SchemaDraft>>({
    {"//json-schema.org/draft-07/schema", SchemaDraft::draft7},
    {"//json-schema.org/draft/2020-12/schema", SchemaDraft::draft2020},
});

Failure fail_at(std::string_view pointer, std::string_view message) {
  return fail("at {}: {}", pointer.empty() ? "the top" : printable(pointer), message);
}

template <typename T>
Result<T> located(std::string_view pointer, Result<T> result) {
  if (!result) return fail_at(pointer, result.error().message);
  return result;
}

const std::string* find_string(const Json& schema, std::string_view name) {
  const Json* member = schema.find(name);
  return member ? member->if_string() : nullptr;
}

Result<SchemaDraft> find_draft(std::string_view uri) {
  std::string_view bare = uri;
  if (bare.starts_with("http:") || bare.starts_with("https:")) bare.remove_prefix(bare.find('/'));
  if (bare.ends_with('#')) bare.remove_suffix(1);
  for (const auto& [known, draft] : draft_uris) {
    if (bare == known) return draft;
  }
  return fail("only drafts 7 and 2020-12 are supported, not {}", describe_json(uri));
}

// What a subschema inherits from those around it.
struct Scope {
  SchemaDraft draft = SchemaDraft::draft2020;
  std::size_t resource = 0;
};

class SchemaReader {
 public:
  Result<CompiledSchema> read(const Json& document) && {
    TRY(add_resource("", document));
    TRY(read_schema(document, "", {}));
    for (SchemaNode& node : schema_.nodes) {
      for (SchemaRule& rule : node.rules) {
        if (rule.row->keyword != SchemaKeyword::reference) continue;
        TRY(located(child_pointer(node.pointer, rule.row->name), resolve(node, rule)));
      }
    }
    return std::move(schema_);
  }

 private:
  Result<SchemaNodeIndex> read_schema(const Json& source, const std::string& pointer, Scope scope) {
    const SchemaNodeIndex index = schema_.nodes.size();
    if (index == subschema_limit) {
      return fail_at(pointer, fmt::format("there are more than {} subschemas", subschema_limit));
    }
    schema_.nodes.emplace_back();
    node_of_[&source] = index;
    SchemaNode node{.pointer = pointer, .rejects_all = source == Json(false)};
    if (source.if_object()) {
      scope = TRY(read_identifiers(source, pointer, index, scope));
      node.rules = TRY(read_rules(source, pointer, scope));
    } else if (!source.if_bool()) {
      return fail_at(
          pointer, "expected a schema (an object, true or false), found " + describe_json(source));
    }
    node.resource = scope.resource;
    schema_.nodes[index] = std::move(node);
    return index;
  }

  Result<Scope> read_identifiers(const Json& source, const std::string& pointer,
                                 SchemaNodeIndex index, Scope scope) {
    if (const std::string* uri = find_string(source, "$schema")) {
      scope.draft = TRY(located(pointer + "/$schema", find_draft(*uri)));
    }
    const std::string* id = find_string(source, "$id");
    const bool hidden = scope.draft == SchemaDraft::draft7 && source.find("$ref") && index != 0;
    if (id != nullptr && !hidden) {
      scope.resource = TRY(located(pointer + "/$id", read_id(*id, source, index, scope)));
    }
    if (const std::string* name = find_string(source, "$anchor")) {
      TRY(located(pointer + "/$anchor", add_anchor(scope.resource, *name, index)));
    }
    if (const std::string* name = find_string(source, "$dynamicAnchor")) {
      TRY(located(pointer + "/$dynamicAnchor", add_anchor(scope.resource, *name, index)));
      schema_.resources[scope.resource].dynamic_anchors[*name] = index;
    }
    return scope;
  }

  // The resource that the subschema belongs to.
  Result<std::size_t> read_id(const std::string& id, const Json& source, SchemaNodeIndex index,
                              Scope scope) {
    const SchemaUri uri = TRY(resolve_uri(schema_.resources[scope.resource].uri, id));
    if (uri.resource != schema_.resources[scope.resource].uri) {
      scope.resource = TRY(add_resource(uri.resource, source));
    }
    if (uri.fragment.empty()) return scope.resource;
    if (scope.draft != SchemaDraft::draft7) {
      return fail("in draft 2020-12 an `$id` has no fragment; use `$anchor`");
    }
    TRY(add_anchor(scope.resource, uri.fragment, index));
    return scope.resource;
  }

  Result<std::size_t> add_resource(const std::string& uri, const Json& source) {
    const std::size_t resource = schema_.resources.size();
    if (!resource_named_.emplace(uri, resource).second) {
      return fail("two subschemas are named {}", describe_json(uri));
    }
    schema_.resources.push_back({uri});
    resource_sources_.push_back(&source);
    return resource;
  }

  Result<> add_anchor(std::size_t resource, const std::string& name, SchemaNodeIndex index) {
    if (schema_.resources[resource].anchors.emplace(name, index).first->second == index) return {};
    return fail("two subschemas have the anchor {}", describe_json(name));
  }

  Result<std::vector<SchemaRule>> read_rules(const Json& source, const std::string& pointer,
                                             Scope scope) {
    std::vector<SchemaRule> rules;
    for (const auto& [name, value] : *source.if_object()) {
      const std::string place = child_pointer(pointer, name);
      SchemaRule rule{TRY(located(place, find_schema_keyword(source, name, scope.draft)))};
      TRY(fill_rule(rule, value, place, scope));
      if (rule.row->keyword != SchemaKeyword::inert) rules.push_back(std::move(rule));
    }
    std::ranges::sort(rules, {}, [](const SchemaRule& rule) { return rule.row->keyword; });
    return rules;
  }

  Result<> fill_rule(SchemaRule& rule, const Json& value, const std::string& pointer, Scope scope) {
    switch (rule.row->shape) {
      case KeywordShape::schema:
        return add_child(rule, value, pointer, scope);
      case KeywordShape::schema_list:
        for (const Json& item : *value.if_array()) {
          const std::string place = child_pointer(pointer, std::to_string(rule.children.size()));
          TRY(add_child(rule, item, place, scope));
        }
        return {};
      case KeywordShape::schema_map:
      case KeywordShape::pattern_map:
      case KeywordShape::names_map:
      case KeywordShape::names_or_schema_map:
        return fill_map(rule, *value.if_object(), pointer, scope);
      case KeywordShape::pattern:
        rule.value = value;
        return located(pointer, add_pattern(rule, *value.if_string()));
      case KeywordShape::types:
        rule.value = value.if_array() ? value : Json(Json::Array(1, value));
        return {};
      case KeywordShape::list:
        rule.value = value;
        std::ranges::sort(*rule.value.if_array(), json_precedes);
        return {};
      default:
        rule.value = value;
        return {};
    }
  }

  Result<> fill_map(SchemaRule& rule, const Json::Object& members, const std::string& pointer,
                    Scope scope) {
    const KeywordShape shape = rule.row->shape;
    const bool takes_names =
        shape == KeywordShape::names_map || shape == KeywordShape::names_or_schema_map;
    Json::Object name_lists;
    for (const auto& [name, member] : members) {
      if (takes_names && member.if_array()) {
        name_lists.emplace(name, member);
        continue;
      }
      const std::string place = child_pointer(pointer, name);
      if (shape == KeywordShape::pattern_map) TRY(located(place, add_pattern(rule, name)));
      TRY(add_child(rule, member, place, scope));
      rule.named[name] = rule.children.back();
    }
    rule.value = std::move(name_lists);
    return {};
  }

  Result<> add_child(SchemaRule& rule, const Json& source, const std::string& pointer,
                     Scope scope) {
    rule.children.push_back(TRY(read_schema(source, pointer, scope)));
    return {};
  }

  Result<> add_pattern(SchemaRule& rule, const std::string& pattern) {
    Regex regex = TRY(
        within("cannot enforce the pattern " + describe_json(pattern), Regex::compile(pattern)));
    regex_instructions_ += regex.instruction_count();
    if (regex_instructions_ > regex_instruction_limit) {
      return fail("the schema's patterns are too large together");
    }
    rule.patterns.push_back(std::move(regex));
    return {};
  }

  Result<> resolve(const SchemaNode& node, SchemaRule& rule) const {
    const SchemaUri uri =
        TRY(resolve_uri(schema_.resources[node.resource].uri, *rule.value.if_string()));
    const auto resource = resource_named_.find(uri.resource);
    if (resource == resource_named_.end()) {
      return fail("{} is in another document; copy that schema into `$defs`",
                  describe_json(rule.value));
    }
    const auto target = find_fragment(resource->second, uri.fragment);
    if (!target) return fail("{} leads to no schema", describe_json(rule.value));
    rule.children.push_back(*target);
    const bool dynamic = rule.row->name == "$dynamicRef" &&
                         schema_.resources[resource->second].dynamic_anchors.contains(uri.fragment);
    rule.value = dynamic ? Json(uri.fragment) : Json();
    return {};
  }

  [[nodiscard]] std::optional<SchemaNodeIndex> find_fragment(std::size_t resource,
                                                             const std::string& fragment) const {
    if (fragment.empty() || fragment.starts_with('/')) {
      const auto node = node_of_.find(follow_json_pointer(*resource_sources_[resource], fragment));
      return node == node_of_.end() ? std::nullopt : std::optional(node->second);
    }
    const NamedSchemaNodes& anchors = schema_.resources[resource].anchors;
    const auto anchor = anchors.find(fragment);
    return anchor == anchors.end() ? std::nullopt : std::optional(anchor->second);
  }

  CompiledSchema schema_;
  std::map<const Json*, SchemaNodeIndex> node_of_;
  std::map<std::string, std::size_t> resource_named_;
  std::vector<const Json*> resource_sources_;
  std::size_t regex_instructions_ = 0;
};

// A dynamic reference is left out: its target depends on the value, so validation bounds it.
std::vector<SchemaNodeIndex> in_place_children(const SchemaNode& node) {
  std::vector<SchemaNodeIndex> children;
  for (const SchemaRule& rule : node.rules) {
    if (!applies_in_place(rule.row->keyword) || rule.value.if_string()) continue;
    children.insert(children.end(), rule.children.begin(), rule.children.end());
  }
  return children;
}

// Depth first, with a stack of its own because a chain of references can be very long.
Result<> refuse_loops(const std::vector<SchemaNode>& nodes) {
  enum class Visit : std::uint8_t { never, open, closed };
  std::vector<Visit> visits(nodes.size(), Visit::never);
  std::vector<SchemaNodeIndex> stack;
  for (SchemaNodeIndex index = nodes.size(); index-- > 0;) stack.push_back(index);
  while (!stack.empty()) {
    const SchemaNodeIndex index = stack.back();
    if (visits[index] != Visit::never) {
      visits[index] = Visit::closed;
      stack.pop_back();
      continue;
    }
    visits[index] = Visit::open;
    for (const SchemaNodeIndex child : in_place_children(nodes[index])) {
      if (visits[child] == Visit::open) {
        return fail_at(nodes[index].pointer, "references lead in a circle back to this schema");
      }
      if (visits[child] == Visit::never) stack.push_back(child);
    }
  }
  return {};
}

}  // namespace

Result<Schema> Schema::compile(const Json& document) {
  CompiledSchema compiled = TRY(SchemaReader().read(document));
  TRY(refuse_loops(compiled.nodes));
  Schema schema;
  schema.compiled_ = std::make_shared<const CompiledSchema>(std::move(compiled));
  return schema;
}

Result<Schema> Schema::parse(std::string_view text) { return compile(TRY(parse_json(text))); }

}  // namespace policyc
