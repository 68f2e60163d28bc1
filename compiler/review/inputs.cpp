// An input is known by its name, because code trusts /in/NAME. Under a ceiling, one whose name the
// ceiling does not use may take the room of any.
#include <algorithm>
#include <span>

#include "compiler/analysis/pattern_search.h"
#include "compiler/review/domains.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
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

// An exclusion covers all that is beneath it.
Patterns excluded_by(const InputBlock& input) {
  Patterns patterns = input.exclude.value;
  for (std::string& pattern : patterns) {
    if (pattern != "**" && !pattern.ends_with("/**")) pattern += "/**";
  }
  return patterns;
}

// A file that `strict` excludes and `loose` does not.
std::optional<FoundPath> find_unexcluded(const InputBlock& strict, const InputBlock& loose) {
  if (strict.exclude.value.empty()) return std::nullopt;
  if (auto taken = find_path({excluded_by(strict), loose.files.value}, excluded_by(loose)))
    return taken;
  // `files` may still take it with its extension in other letters.
  auto found = find_path({excluded_by(strict)}, excluded_by(loose));
  if (found) found->certain = false;
  return found;
}

std::string list_or_none(const Patterns& patterns) {
  return patterns.empty() ? "none" : join(patterns, ", ");
}

std::string truth_text(bool value) { return value ? "true" : "false"; }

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
         .example = example,
         .certain = certain});
  };
  const auto quantity = [](auto value) { return to_string(value); };
  if (const auto found = find_new_file(old.files.value, input.files.value)) {
    add("files", &InputBlock::files, list_or_none, "be given " + found->path, found->certain);
  }
  if (const auto found = find_unexcluded(old, input)) {
    add("exclude", &InputBlock::exclude, list_or_none, "be given " + found->path, found->certain);
  }
  if (old.gitignore.value && !input.gitignore.value) {
    add("gitignore", &InputBlock::gitignore, truth_text, "be given a file that git ignores");
  }
  const CountRange count = input.count.value;
  if (count.most > old.count.value.most) {
    add("count", &InputBlock::count, quantity, "be given " + count_of(count.most, "file"));
  } else if (count.least < old.count.value.least && input.name == old.name) {
    add("count", &InputBlock::count, quantity, "be given " + count_of(count.least, "file"));
  }
  if (input.size.value > old.size.value) {
    add("size", &InputBlock::size, quantity, "be given " + to_string(input.size.value));
  }
  if (old.writable.value && input.writable.value && input.new_files.value > old.new_files.value) {
    add(
        "new_files", &InputBlock::new_files,
        [](std::uint64_t files) { return std::to_string(files); },
        fmt::format("add {} to /in/{}", count_of(input.new_files.value, "file"), input.name));
  }
  for (Change& change : new_grants(old, input)) changes.push_back(std::move(change));
  return changes;
}

Change new_input(const InputBlock& input, Stance before) {
  const std::string folder = "/in/" + input.name;
  return {"input " + input.name,
          std::move(before),
          {join(input.files.value, ", "), input.origin},
          "read " + folder};
}

Changes compare_by_name(const Sides& sides, const InputBlock& input) {
  const auto old = std::ranges::find(sides.before.inputs, input.name, &InputBlock::name);
  if (old != sides.before.inputs.end()) return compare_input(sides, *old, input);
  Change change = new_input(input, {"absent"});
  if (std::ranges::count(sides.before.fetches, input.name, &FetchBlock::name) == 0)
    change.query = {"read", "/in/" + input.name};
  return {change};
}

// The input takes its files and bytes out of the first of these blocks of a ceiling that still has
// room for it. If none has, the nearest miss is reported.
Changes fit_into(std::span<InputBlock> blocks, const Sides& sides, const InputBlock& input) {
  if (blocks.empty()) return new_grants({}, input);
  Changes nearest;
  for (InputBlock& block : blocks) {
    Changes excess = compare_input(sides, block, input);
    if (excess.empty()) {
      CountRange& count = block.count.value;
      count = {0, count.most - std::min(count.most, input.count.value.most)};
      block.size.value.bytes -= std::min(block.size.value.bytes, input.size.value.bytes);
      if (input.writable.value)
        block.new_files.value -= std::min(block.new_files.value, input.new_files.value);
      return {};
    }
    if (nearest.empty() || excess.size() < nearest.size()) nearest = std::move(excess);
  }
  return nearest;
}

Changes inputs_beyond_ceiling(const Sides& sides) {
  std::vector<InputBlock> room = sides.before.inputs;
  const auto& fetches = sides.before.fetches;
  std::vector<const InputBlock*> others;
  Changes changes;
  for (const InputBlock& input : sides.after.inputs) {
    const auto namesake = std::ranges::find(room, input.name, &InputBlock::name);
    const auto fetch = std::ranges::find(fetches, input.name, &FetchBlock::name);
    if (namesake != room.end()) {
      append(changes, fit_into({namesake, 1}, sides, input));
    } else if (fetch != fetches.end()) {
      changes.push_back(new_input(input, {"fetched from " + fetch->url.value, fetch->origin}));
    } else {
      others.push_back(&input);
    }
  }
  for (const InputBlock* input : others) append(changes, fit_into(room, sides, *input));
  return changes;
}

}  // namespace

Changes wider_inputs(const Sides& sides) {
  if (!sides.binds_unwritten()) return inputs_beyond_ceiling(sides);
  Changes changes;
  for (const InputBlock& input : sides.after.inputs) append(changes, compare_by_name(sides, input));
  return changes;
}

Changes withheld_inputs(const Sides& sides) {
  const auto& inputs = sides.after.inputs;
  Changes changes;
  for (const InputBlock& old : sides.before.inputs) {
    // With `count = 0..`, a ceiling says that jobs need not have it.
    if (sides.is_ceiling && old.count.value.least == 0) continue;
    const Stance before{join(old.files.value, ", "), written_or(old.files.origin, old.origin)};
    const auto now = std::ranges::find(inputs, old.name, &InputBlock::name);
    if (now == inputs.end()) {
      changes.push_back({"/in/" + old.name, before, {"absent"}});
    } else if (find_new_file(now->files.value, old.files.value)) {
      changes.push_back(
          {"/in/" + old.name,
           before,
           {join(now->files.value, ", "), written_or(now->files.origin, now->origin)}});
    } else if (find_unexcluded(*now, old)) {
      changes.push_back({"/in/" + old.name,
                         before,
                         {"without " + list_or_none(now->exclude.value), now->exclude.origin}});
    } else if (now->gitignore.value && !old.gitignore.value) {
      changes.push_back(
          {"/in/" + old.name, before, {"without what git ignores", now->gitignore.origin}});
    }
  }
  for (const FetchBlock& old : sides.before.fetches) {
    if (std::ranges::count(sides.after.fetches, old.name, &FetchBlock::name) == 0)
      changes.push_back({"/in/" + old.name, {old.url.value, old.origin}, {"absent"}});
  }
  return changes;
}

}  // namespace policyc::compiler
