// Three passes: read every subschema and note its names, resolve the references among them, and
// refuse references that lead in a circle without ever descending into the value.
#include <algorithm>
#include <array>
#include <optional>

#include "runtime/base/text.h"
#include "runtime/rules/schema/compiled_schema.h"
#include "runtime/rules/schema/schema.h"
#include "runtime/rules/schema/uri.h"
#include "runtime/rules/schema/values.h"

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

std::optional<std::string> find_string(JsonView schema, std::string_view name) {
  const std::optional<JsonView> member = schema.find(name);
  if (!member || !member->is_string()) return std::nullopt;
  return std::string(member->text());
}

Result<SchemaDraft> find_draft(std::string_view uri) {
  std::string_view bare = uri;
  if (bare.starts_with("http:") || bare.starts_with("https:")) bare.remove_prefix(bare.find('/'));
  if (bare.ends_with('#')) bare.remove_suffix(1);
  for (const auto& [known, draft] : draft_uris) {
    if (bare == known) return draft;
  }
  return fail("only drafts 7 and 2020-12 are supported, not {}", describe_text(uri));
}

// What a subschema inherits from those around it.
struct Scope {
  SchemaDraft draft = SchemaDraft::draft2020;
  std::size_t resource = 0;
};

enum class MisspeltFormats : std::uint8_t { refuse, ignore };

class SchemaReader {
 public:
  explicit SchemaReader(MisspeltFormats misspelt_formats) : misspelt_formats_(misspelt_formats) {}

  Result<CompiledSchema> read(const JsonDocument& document) && {
    schema_.source = document;
    TRY(add_resource("", document.root()));
    TRY(read_schema(document.root(), "", {}));
    for (SchemaNode& node : schema_.nodes) {
      for (SchemaRule& rule : node.rules) {
        if (rule.row->keyword != SchemaKeyword::reference) continue;
        TRY(located(child_pointer(node.pointer, rule.row->name), resolve(node, rule)));
      }
    }
    return std::move(schema_);
  }

 private:
  Result<SchemaNodeIndex> read_schema(JsonView source, const std::string& pointer, Scope scope) {
    const SchemaNodeIndex index = schema_.nodes.size();
    if (index == subschema_limit) {
      return fail_at(pointer, fmt::format("there are more than {} subschemas", subschema_limit));
    }
    schema_.nodes.emplace_back();
    node_of_[source.identity()] = index;
    SchemaNode node{.pointer = pointer, .rejects_all = source.kind() == JsonKind::no};
    if (source.is_object()) {
      scope = TRY(read_identifiers(source, pointer, index, scope));
      node.rules = TRY(read_rules(source, pointer, scope));
    } else if (!source.is_bool()) {
      return fail_at(
          pointer, "expected a schema (an object, true or false), found " + describe_json(source));
    }
    node.resource = scope.resource;
    schema_.nodes[index] = std::move(node);
    return index;
  }

  Result<Scope> read_identifiers(JsonView source, const std::string& pointer, SchemaNodeIndex index,
                                 Scope scope) {
    if (const auto uri = find_string(source, "$schema")) {
      scope.draft = TRY(located(pointer + "/$schema", find_draft(*uri)));
    }
    const auto id = find_string(source, "$id");
    const bool hidden = scope.draft == SchemaDraft::draft7 && source.find("$ref") && index != 0;
    if (id && !hidden) {
      scope.resource = TRY(located(pointer + "/$id", read_id(*id, source, index, scope)));
    }
    if (const auto name = find_string(source, "$anchor")) {
      TRY(located(pointer + "/$anchor", add_anchor(scope.resource, *name, index)));
    }
    if (const auto name = find_string(source, "$dynamicAnchor")) {
      TRY(located(pointer + "/$dynamicAnchor", add_anchor(scope.resource, *name, index)));
      schema_.resources[scope.resource].dynamic_anchors[*name] = index;
    }
    return scope;
  }

  // The resource that the subschema belongs to.
  Result<std::size_t> read_id(const std::string& id, JsonView source, SchemaNodeIndex index,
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

  Result<std::size_t> add_resource(const std::string& uri, JsonView source) {
    const std::size_t resource = schema_.resources.size();
    if (!resource_named_.emplace(uri, resource).second) {
      return fail("two subschemas are named {}", describe_text(uri));
    }
    schema_.resources.push_back({uri});
    resource_sources_.push_back(source);
    return resource;
  }

  Result<> add_anchor(std::size_t resource, const std::string& name, SchemaNodeIndex index) {
    if (schema_.resources[resource].anchors.emplace(name, index).first->second == index) return {};
    return fail("two subschemas have the anchor {}", describe_text(name));
  }

  Result<std::vector<SchemaRule>> read_rules(JsonView source, const std::string& pointer,
                                             Scope scope) {
    std::vector<SchemaRule> rules;
    for (std::size_t index = 0; index < source.part_count(); ++index) {
      const std::string_view name = source.name(index).text();
      const std::string place = child_pointer(pointer, name);
      SchemaRule rule{TRY(located(place, find_schema_keyword(source, name, scope.draft))),
                      source.part(index)};
      TRY(fill_rule(rule, place, scope));
      if (rule.row->keyword != SchemaKeyword::inert) rules.push_back(std::move(rule));
    }
    std::ranges::sort(rules, {}, [](const SchemaRule& rule) { return rule.row->keyword; });
    return rules;
  }

  Result<> fill_rule(SchemaRule& rule, const std::string& pointer, Scope scope) {
    const JsonView value = rule.value;
    switch (rule.row->shape) {
      case KeywordShape::schema:
        return add_child(rule, value, pointer, scope);
      case KeywordShape::schema_list:
        for (const JsonView item : value.parts()) {
          const std::string place = child_pointer(pointer, std::to_string(rule.children.size()));
          TRY(add_child(rule, item, place, scope));
        }
        return {};
      case KeywordShape::schema_map:
      case KeywordShape::pattern_map:
      case KeywordShape::names_map:
      case KeywordShape::names_or_schema_map:
        return fill_map(rule, pointer, scope);
      case KeywordShape::pattern:
        return located(pointer, add_pattern(rule, value.text()));
      case KeywordShape::format:
        rule.format = find_schema_format(value.text());
        if (misspelt_formats_ == MisspeltFormats::ignore || !is_misspelt_format(value.text()))
          return {};
        return fail_at(pointer, fmt::format("the format {} is misspelt", describe_json(value)));
      case KeywordShape::types:
      case KeywordShape::list:
        if (!value.is_array()) rule.choices.push_back(value);
        std::ranges::copy(value.parts(), std::back_inserter(rule.choices));
        if (rule.row->shape == KeywordShape::list) std::ranges::sort(rule.choices);
        return {};
      default:
        return {};
    }
  }

  Result<> fill_map(SchemaRule& rule, const std::string& pointer, Scope scope) {
    const KeywordShape shape = rule.row->shape;
    const bool takes_names =
        shape == KeywordShape::names_map || shape == KeywordShape::names_or_schema_map;
    for (std::size_t index = 0; index < rule.value.part_count(); ++index) {
      const std::string name(rule.value.name(index).text());
      const JsonView member = rule.value.part(index);
      if (takes_names && member.is_array()) continue;
      const std::string place = child_pointer(pointer, name);
      if (shape == KeywordShape::pattern_map) TRY(located(place, add_pattern(rule, name)));
      TRY(add_child(rule, member, place, scope));
      rule.named[name] = rule.children.back();
    }
    return {};
  }

  Result<> add_child(SchemaRule& rule, JsonView source, const std::string& pointer, Scope scope) {
    rule.children.push_back(TRY(read_schema(source, pointer, scope)));
    return {};
  }

  Result<> add_pattern(SchemaRule& rule, std::string_view pattern) {
    Regex regex = TRY(
        within("cannot enforce the pattern " + describe_text(pattern), Regex::compile(pattern)));
    regex_instructions_ += regex.instruction_count();
    if (regex_instructions_ > regex_instruction_limit) {
      return fail("the schema's patterns are too large together");
    }
    rule.patterns.push_back(std::move(regex));
    return {};
  }

  Result<> resolve(const SchemaNode& node, SchemaRule& rule) const {
    const SchemaUri uri = TRY(resolve_uri(schema_.resources[node.resource].uri, rule.value.text()));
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
    if (dynamic) rule.dynamic_anchor = uri.fragment;
    return {};
  }

  [[nodiscard]] std::optional<SchemaNodeIndex> find_fragment(std::size_t resource,
                                                             const std::string& fragment) const {
    if (fragment.empty() || fragment.starts_with('/')) {
      const auto source = follow_json_pointer(resource_sources_[resource], fragment);
      const auto node = source ? node_of_.find(source->identity()) : node_of_.end();
      return node == node_of_.end() ? std::nullopt : std::optional(node->second);
    }
    const NamedSchemaNodes& anchors = schema_.resources[resource].anchors;
    const auto anchor = anchors.find(fragment);
    return anchor == anchors.end() ? std::nullopt : std::optional(anchor->second);
  }

  MisspeltFormats misspelt_formats_;
  CompiledSchema schema_;
  std::map<const JsonNode*, SchemaNodeIndex> node_of_;
  std::map<std::string, std::size_t> resource_named_;
  std::vector<JsonView> resource_sources_;
  std::size_t regex_instructions_ = 0;
};

// A dynamic reference is left out: its target depends on the value, so validation bounds it.
std::vector<SchemaNodeIndex> in_place_children(const SchemaNode& node) {
  std::vector<SchemaNodeIndex> children;
  for (const SchemaRule& rule : node.rules) {
    if (!applies_in_place(rule.row->keyword) || rule.dynamic_anchor) continue;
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

Result<CompiledSchema> compile_schema(const JsonDocument& document,
                                      MisspeltFormats misspelt_formats) {
  CompiledSchema compiled = TRY(SchemaReader(misspelt_formats).read(document));
  TRY(refuse_loops(compiled.nodes));
  return compiled;
}

}  // namespace

Schema::Schema(CompiledSchema compiled)
    : compiled_(std::make_shared<const CompiledSchema>(std::move(compiled))) {}

Result<Schema> Schema::compile(const JsonDocument& document) {
  return Schema(TRY(compile_schema(document, MisspeltFormats::refuse)));
}

Result<Schema> Schema::parse(std::string_view text) {
  const JsonDocument document = TRY(JsonDocument::parse(text));
  return Schema(TRY(compile_schema(document, MisspeltFormats::ignore)));
}

}  // namespace policyc
