// In a diff an input is known by its name, which the job sees. Under a ceiling names do not matter.
#include <algorithm>

#include "compiler/analysis/compare/domains.h"
#include "compiler/analysis/pattern_search.h"
#include "runtime/format/pattern.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// Where the extension starts, or the end if there is none.
std::size_t extension_of(std::string_view pattern) {
  const std::size_t dot = pattern.find_last_of("./");
  return dot == std::string_view::npos || pattern[dot] == '/' ? pattern.size() : dot;
}

Patterns with_lower_extensions(Patterns patterns) {
  for (std::string& pattern : patterns) {
    const std::size_t dot = extension_of(pattern);
    pattern = pattern.substr(0, dot) + to_lower_ascii(pattern.substr(dot));
  }
  return patterns;
}

bool takes(const Patterns& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern_matches_any_extension_case(pattern, name);
  });
}

// A name is taken if it matches as written, or with both extensions in lower case. For a pattern
// with a plain extension, the first implies the second.
std::optional<FoundPath> find_new_file(const Patterns& before, const Patterns& after) {
  Patterns open_ended = after;
  std::erase_if(open_ended, [](const std::string& pattern) {
    const std::string extension = pattern.substr(extension_of(pattern));
    return !extension.empty() && !has_wildcard(extension);
  });
  auto found = find_path({with_lower_extensions(after)}, with_lower_extensions(before));
  if (!found) found = find_path({open_ended}, before);
  if (found && (!takes(after, found->path) || takes(before, found->path))) found->certain = false;
  return found;
}

struct InputGrant {
  std::string_view name;
  Setting<bool> InputBlock::* setting;
  const char* verb;
};

constexpr InputGrant grants[] = {{"executable", &InputBlock::executable, "execute"},
                                 {"writable", &InputBlock::writable, "write"}};

// These bind under a ceiling even as defaults.
Changes new_grants(const InputBlock& old, const InputBlock& input) {
  const std::string folder = "/in/" + input.name;
  Changes changes;
  for (const auto& [name, setting, verb] : grants) {
    if (!(input.*setting).value || (old.*setting).value) continue;
    changes.push_back({fmt::format("{} of input {}", name, input.name),
                       {"false", old.origin},
                       {"true", (input.*setting).origin},
                       fmt::format("{} {}", verb, folder),
                       {verb, folder}});
  }
  return changes;
}

Changes compare_input(const Sides& sides, const InputBlock& old, const InputBlock& input) {
  Changes changes;
  const auto add = [&](std::string_view name, auto member, const auto& text_of,
                       const std::string& example, bool certain = true) {
    if (!sides.binds((old.*member).origin)) return;
    changes.push_back(
        {.subject = fmt::format("{} of input {}", name, input.name),
         .before = {text_of((old.*member).value), written_or((old.*member).origin, old.origin)},
         .after = {text_of((input.*member).value),
                   written_or((input.*member).origin, input.origin)},
         .example = "be given " + example,
         .certain = certain});
  };
  const auto quantity = [](auto value) { return to_string(value); };
  const auto list = [](const Patterns& patterns) { return join(patterns, ", "); };
  if (const auto found = find_new_file(old.files.value, input.files.value)) {
    add("files", &InputBlock::files, list, found->path, found->certain);
  }
  const CountRange count = input.count.value;
  if (count.most > old.count.value.most) {
    add("count", &InputBlock::count, quantity, count_of(count.most, "file"));
  } else if (count.least < old.count.value.least && !sides.is_ceiling) {
    add("count", &InputBlock::count, quantity, count_of(count.least, "file"));
  }
  if (input.size.value > old.size.value) {
    add("size", &InputBlock::size, quantity, to_string(input.size.value));
  }
  for (Change& change : new_grants(old, input)) changes.push_back(std::move(change));
  return changes;
}

Changes compare_by_name(const Sides& sides, const InputBlock& input) {
  const auto old = std::ranges::find(sides.before.inputs, input.name, &InputBlock::name);
  if (old != sides.before.inputs.end()) return compare_input(sides, *old, input);
  const std::string folder = "/in/" + input.name;
  return {{"input " + input.name,
           {"absent"},
           {join(input.files.value, ", "), input.origin},
           "read " + folder,
           {"read", folder}}};
}

// The input takes its files and bytes out of a block of the ceiling that still has room for it,
// trying its namesake first. If none has, the nearest miss is reported.
Changes fit_into(std::vector<InputBlock>& room, const Sides& sides, const InputBlock& input) {
  if (room.empty()) return new_grants({}, input);
  std::vector<InputBlock*> blocks;
  for (InputBlock& block : room) {
    blocks.insert(block.name == input.name ? blocks.begin() : blocks.end(), &block);
  }
  Changes nearest;
  for (InputBlock* block : blocks) {
    Changes excess = compare_input(sides, *block, input);
    if (excess.empty()) {
      CountRange& count = block->count.value;
      count = {0, count.most - std::min(count.most, input.count.value.most)};
      block->size.value.bytes -= std::min(block->size.value.bytes, input.size.value.bytes);
      return {};
    }
    if (nearest.empty() || excess.size() < nearest.size()) nearest = std::move(excess);
  }
  return nearest;
}

}  // namespace

Changes wider_inputs(const Sides& sides) {
  std::vector<InputBlock> room = sides.before.inputs;
  Changes changes;
  for (const InputBlock& input : sides.after.inputs) {
    const Changes more =
        sides.is_ceiling ? fit_into(room, sides, input) : compare_by_name(sides, input);
    changes.insert(changes.end(), more.begin(), more.end());
  }
  return changes;
}

}  // namespace policyc
