// Walks a schema and a value together.
//
// References let a small schema ask for exponential work, so each step is paid for from a budget
// that grows with the value. Once that is spent the walk only unwinds, and `validate` rejects
// whatever the walk concluded: a `not` cannot turn "gave up" into "conforms".
//
// `unevaluatedProperties` and `unevaluatedItems` judge what no other keyword looked at. A subschema
// that succeeds therefore tells its parent which members or items it covered, by position.
#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/rules/schema/assertions.h"
#include "runtime/rules/schema/compiled_schema.h"
#include "runtime/rules/schema/schema.h"
#include "runtime/rules/schema/values.h"

namespace policyc {
namespace {

using enum SchemaKeyword;

constexpr std::uint64_t base_budget = 2'000'000;
constexpr std::uint64_t budget_per_weight = 500;
constexpr std::size_t nesting_limit = 1024;

// The way from the whole value to a part. It becomes text only when there is something to report.
struct Place {
  const Place* parent = nullptr;
  JsonView name{};  // or else the part is the item at `index`
  std::size_t index = 0;

  [[nodiscard]] std::string pointer() const {
    if (parent == nullptr) return "";
    return child_pointer(parent->pointer(), name.is_string() ? name.text() : std::to_string(index));
  }
};

using Coverage = std::vector<bool>;

struct Subject {
  JsonView value;
  const Place& place;
  bool reports = true;  // false where failing is no violation, as in one branch of an `anyOf`
  Coverage* covered = nullptr;  // null if nobody asks

  [[nodiscard]] Subject quietly() const { return {value, place, false, covered}; }
  void cover(std::size_t position) const {
    if (covered != nullptr) (*covered)[position] = true;
  }
};

auto positions_in(JsonView value) { return std::views::iota(std::size_t{0}, value.part_count()); }

class Validator {
 public:
  Validator(const CompiledSchema& schema, std::uint64_t budget)
      : schema_(schema), budget_(budget) {}

  std::vector<SchemaViolation> run(JsonView value) && {
    const bool conforms = check(0, {value, Place{}});
    if (gave_up_) {
      return {
          {"", "a value that the schema can decide within its work limit", "one that needs more"}};
    }
    if (conforms != violations_.empty()) broken_invariant("a schema's verdict has no reason");
    return std::move(violations_);
  }

 private:
  bool spend(std::uint64_t steps) {
    if (steps > budget_ || resources_.size() > nesting_limit) gave_up_ = true;
    if (!gave_up_) budget_ -= steps;
    return !gave_up_;
  }

  [[nodiscard]] bool wants_reasons(const Subject& subject) const {
    return subject.reports && !gave_up_ && violations_.size() < schema_violation_limit;
  }

  bool reject(const Subject& subject, std::string_view expected, std::string_view found = "") {
    if (wants_reasons(subject)) {
      violations_.push_back({subject.place.pointer(), std::string(expected),
                             found.empty() ? describe_json(subject.value) : std::string(found)});
    }
    return false;
  }

  // Goes on after a failure only to collect more reasons.
  template <typename Range, typename Test>
  bool holds_for_all(const Range& range, const Subject& subject, Test test) {
    bool holds = true;
    std::size_t position = 0;
    for (const auto& element : range) {
      if (!spend(1)) return false;
      if (!test(element, position++)) holds = false;
      if (!holds && !wants_reasons(subject)) break;
    }
    return holds;
  }

  bool check(SchemaNodeIndex index, const Subject& subject) {
    const SchemaNode& node = schema_.nodes[index];
    if (node.rejects_all) return reject(subject, "nothing here");
    const bool tracks = subject.covered || (!node.rules.empty() &&
                                            node.rules.back().row->keyword >= unevaluated_items);
    Coverage covered(tracks ? subject.value.part_count() : 0);
    if (!spend(1 + covered.size())) return false;

    const Subject own{subject.value, subject.place, subject.reports, tracks ? &covered : nullptr};
    resources_.push_back(node.resource);
    const bool holds = holds_for_all(node.rules, own, [&](const SchemaRule& rule, std::size_t) {
      return check_assertion(rule, own) && check_subschemas(node, rule, own);
    });
    resources_.pop_back();

    // A failure that is reported settles the verdict. Its members still count as covered, so that
    // they are not reported a second time.
    for (std::size_t position = 0; position < covered.size(); ++position) {
      if (covered[position] && (holds || subject.reports)) subject.cover(position);
    }
    return holds;
  }

  bool check_assertion(const SchemaRule& rule, const Subject& subject) {
    if (!spend(assertion_cost(rule, subject.value))) return false;
    if (assertion_holds(rule, subject.value)) return true;
    if (!wants_reasons(subject)) return false;
    const SchemaViolation violation = explain_assertion(rule, subject.value);
    return reject(subject, violation.expected, violation.found);
  }

  bool check_subschemas(const SchemaNode& node, const SchemaRule& rule, const Subject& subject) {
    switch (rule.row->keyword) {
      case reference:
        return check(target_of(rule), subject);
      case all_of:
        return holds_for_all(rule.children, subject, [&](SchemaNodeIndex child, std::size_t) {
          return check(child, subject);
        });
      case any_of:
      case one_of:
        return check_alternatives(rule, subject);
      case negation:
        return !check(rule.children.front(), {subject.value, subject.place, false}) ||
               reject(subject, "a value that the schema under `not` refuses");
      case condition: {
        const bool met = check(rule.children.front(), subject.quietly());
        const SchemaRule* branch = node.find(met ? consequence : alternative);
        return branch == nullptr || check(branch->children.front(), subject);
      }
      case dependencies:
        return holds_for_all(rule.named, subject, [&](const auto& dependency, std::size_t) {
          return !subject.value.find(dependency.first) || check(dependency.second, subject);
        });
      case properties:
      case pattern_properties:
      case additional_properties:
      case unevaluated_properties:
      case property_names:
        return !subject.value.is_object() || check_members(node, rule, subject);
      case prefix_items:
      case items:
      case unevaluated_items:
        return !subject.value.is_array() || check_items(node, rule, subject);
      case contains:
        return !subject.value.is_array() || check_contains(node, rule, subject);
      default:
        return true;
    }
  }

  // A dynamic reference goes to the outermost resource being checked that has its anchor.
  SchemaNodeIndex target_of(const SchemaRule& rule) {
    const std::optional<std::string>& name = rule.dynamic_anchor;
    if (name && spend(resources_.size())) {
      for (const std::size_t resource : resources_) {
        const NamedSchemaNodes& anchors = schema_.resources[resource].dynamic_anchors;
        if (const auto anchor = anchors.find(*name); anchor != anchors.end()) return anchor->second;
      }
    }
    return rule.children.front();
  }

  bool check_alternatives(const SchemaRule& rule, const Subject& subject) {
    const bool exclusive = rule.row->keyword == one_of;
    std::size_t matches = 0;
    for (const SchemaNodeIndex child : rule.children) {
      if (!spend(1)) return false;
      if (check(child, subject.quietly())) ++matches;
      if (matches == 1 && !exclusive && subject.covered == nullptr) break;
    }
    if (exclusive ? matches == 1 : matches >= 1) return true;
    if (!wants_reasons(subject)) return false;
    return reject(
        subject,
        fmt::format("a match for {} one of the {} under `{}`", exclusive ? "exactly" : "at least",
                    count_of(rule.children.size(), "schema"), rule.row->name),
        fmt::format("{}, which matches {}", describe_json(subject.value), matches));
  }

  bool check_members(const SchemaNode& node, const SchemaRule& rule, const Subject& object) {
    const auto check_member = [&](std::size_t position, std::size_t) {
      const Place place{&object.place, object.value.name(position)};
      const std::string_view name = place.name.text();
      const auto apply = [&](SchemaNodeIndex child) {
        object.cover(position);
        const Subject part{object.value.part(position), place, object.reports};
        return schema_.nodes[child].rejects_all ? reject(part, "no such property")
                                                : check(child, part);
      };
      switch (rule.row->keyword) {
        case properties: {
          const auto child = rule.named.find(name);
          return child == rule.named.end() || apply(child->second);
        }
        case pattern_properties:
          return holds_for_all(rule.patterns, object, [&](const Regex& regex, std::size_t which) {
            return !matches_name(regex, name) || apply(rule.children[which]);
          });
        case additional_properties:
          return is_declared(node, name) || apply(rule.children.front());
        case unevaluated_properties:
          return (*object.covered)[position] || apply(rule.children.front());
        default:
          return spend(weight_of_text(name)) &&
                 check(rule.children.front(), {place.name, place, object.reports});
      }
    };
    return holds_for_all(positions_in(object.value), object, check_member);
  }

  bool matches_name(const Regex& regex, std::string_view name) {
    return spend(weight_of_text(name)) && regex.occurs_in(name);
  }

  bool is_declared(const SchemaNode& node, std::string_view name) {
    const SchemaRule* by_name = node.find(properties);
    if (by_name != nullptr && by_name->named.contains(name)) return true;
    const SchemaRule* by_pattern = node.find(pattern_properties);
    const auto matches = [&](const Regex& regex) { return matches_name(regex, name); };
    return by_pattern != nullptr && std::ranges::any_of(by_pattern->patterns, matches);
  }

  bool check_items(const SchemaNode& node, const SchemaRule& rule, const Subject& array) {
    const SchemaKeyword keyword = rule.row->keyword;
    const SchemaRule* prefix = node.find(prefix_items);
    const std::size_t prefix_length = prefix ? prefix->children.size() : 0;
    return holds_for_all(array.value.parts(), array, [&](JsonView item, std::size_t index) {
      const bool in_prefix = index < prefix_length;
      if (in_prefix != (keyword == prefix_items)) return true;
      if (keyword == unevaluated_items && (*array.covered)[index]) return true;
      array.cover(index);
      const Place place{&array.place, {}, index};
      return check(rule.children[in_prefix ? index : 0], {item, place, array.reports});
    });
  }

  bool check_contains(const SchemaNode& node, const SchemaRule& rule, const Subject& array) {
    std::int64_t matches = 0;
    for (std::size_t index = 0; index < array.value.part_count() && spend(1); ++index) {
      if (!check(rule.children.front(), {array.value.part(index), array.place, false})) continue;
      array.cover(index);
      ++matches;
    }
    const auto bound = [&](SchemaKeyword keyword, std::int64_t otherwise) {
      const SchemaRule* found = node.find(keyword);
      return found ? found->value.integer().value_or(otherwise) : otherwise;
    };
    const std::int64_t least = bound(min_contains, 1);
    const std::int64_t most = bound(max_contains, matches);
    if (least <= matches && matches <= most) return true;
    const bool few = matches < least;
    return reject(array,
                  fmt::format("at {} {} matching `contains`", few ? "least" : "most",
                              count_of(static_cast<std::size_t>(few ? least : most), "item")),
                  std::to_string(matches));
  }

  const CompiledSchema& schema_;
  std::uint64_t budget_;
  bool gave_up_ = false;
  std::vector<std::size_t> resources_;  // of each subschema being checked, outermost first
  std::vector<SchemaViolation> violations_;
};

}  // namespace

std::vector<SchemaViolation> Schema::validate(const JsonDocument& value) const {
  const JsonView root = value.root();
  return Validator(*compiled_, base_budget + budget_per_weight * weight_of(root)).run(root);
}

std::string to_string(const SchemaViolation& violation) {
  return fmt::format("at {}: expected {}, found {}",
                     violation.pointer.empty() ? "the top" : printable(violation.pointer),
                     violation.expected, violation.found);
}

}  // namespace policyc
