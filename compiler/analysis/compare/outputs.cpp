// Outputs are compared by the files that they let out, never by name. A file must satisfy every
// output that it matches, so an old output's demand is kept if each of its files that can still
// leave matches some new output that demands as much.
//
// With "*.json" of 1MiB before, and "*.json" of 2MiB beside "a*" of 1MiB after, "a.json" is as it
// was, and the example is ".json".
#include <algorithm>
#include <functional>
#include <set>

#include "compiler/analysis/compare/domains.h"
#include "compiler/analysis/pattern_search.h"
#include "runtime/format/digest.h"
#include "runtime/format/pattern.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

using Outputs = std::vector<OutputBlock>;
using OutputTest = std::function<bool(const OutputBlock&)>;
using Amount = std::uint64_t (*)(const OutputBlock&);

Patterns patterns_of(const Outputs& outputs, const OutputTest& chosen) {
  Patterns patterns;
  for (const OutputBlock& output : outputs) {
    const Patterns& own = output.paths.value;
    if (chosen(output)) patterns.insert(patterns.end(), own.begin(), own.end());
  }
  return patterns;
}

bool any_output(const OutputBlock& /*output*/) { return true; }

bool matches(const OutputBlock& output, const std::string& path) {
  return std::ranges::any_of(output.paths.value, [&](const std::string& pattern) {
    return pattern_matches(pattern, path);
  });
}

// How many paths match, if there are only so many.
std::uint64_t path_count(const OutputBlock& output) {
  const Patterns& paths = output.paths.value;
  if (std::ranges::any_of(paths, has_wildcard)) return largest_quantity;
  return std::set(paths.begin(), paths.end()).size();
}

std::uint64_t most_files(const OutputBlock& output) {
  return std::min(output.count.value.most, path_count(output));
}

std::uint64_t largest_file(const OutputBlock& output) {
  return std::min(output.size.value.bytes, output.total.value.bytes);
}

std::uint64_t most_bytes(const OutputBlock& output) {
  return std::min(output.total.value.bytes, output.size.value.bytes * most_files(output));
}

bool has_type(const OutputBlock& output, OutputType type) {
  return std::ranges::find(output.types.value, type) != output.types.value.end();
}

bool has_schema(const OutputBlock& output, const std::string& schema) {
  return output.schema.value && is_same_json(*output.schema.value, schema);
}

bool has_permit(const OutputBlock& output, Permit permit) {
  return std::ranges::count(output.permits.value, permit) > 0;
}

bool has_any_type(const OutputBlock& output, std::initializer_list<OutputType> types) {
  return std::ranges::any_of(types, [&](OutputType type) { return has_type(output, type); });
}

// `binary` takes them too, under the default limits.
bool takes_archives(const OutputBlock& output) {
  return std::ranges::any_of(output.types.value, is_archive) ||
         has_type(output, OutputType::binary);
}

// Formats that are known by their header get the same inspection under `binary`.
bool admits(const OutputBlock& output, OutputType type) {
  const bool has_header = is_archive(type) || type == OutputType::png || type == OutputType::jpeg;
  return has_type(output, type) || (has_header && has_type(output, OutputType::binary));
}

// Can listing this type reject a file that another listed type would take?
bool adds_a_check(const OutputBlock& output, OutputType type) {
  using enum OutputType;
  if (type == json || type == jsonl) return output.schema.value.has_value();
  return type == csv || type == html || type == svg || type == xml || type == patch || type == text;
}

bool reads_most_text(const OutputBlock& output) {
  using enum OutputType;
  return has_any_type(output, {text, binary, csv, html});
}

std::string name_of_text(const Setting<std::optional<std::string>>& text) {
  static constexpr std::size_t shown_length = 19;
  if (!text.value) return "none";
  return to_string(digest_of(*text.value)).substr(0, shown_length);
}

std::string limit_text(Size limit) { return to_string(limit); }
std::string limit_text(std::uint64_t limit) { return std::to_string(limit); }

// The demands of one old output, held against the new ones.
class Demands {
 public:
  Demands(const Sides& sides, const OutputBlock& old, Changes& changes)
      : sides_(sides), old_(old), outputs_(sides.after.outputs), changes_(changes) {
    for (const OutputBlock& output : outputs_) {
      if (find_path({output.paths.value, old.paths.value}, {})) heirs_.push_back(&output);
    }
  }

  void check() {
    if (heirs_.empty()) return;
    check_types();
    if (!sides_.is_ceiling) check_dropped_types();
    if (old_.schema.value) check_schema();
    if (old_.scan.value) check_scan();
    check_permits();
    check_archive_limit("entries", &OutputBlock::entries);
    check_archive_limit("expanded", &OutputBlock::expanded);
    check_archive_limit("depth", &OutputBlock::depth);
    if (sides_.binds(old_.size.origin)) check_size();
    if (sides_.binds(old_.when.origin) && old_.when.value == ExportWhen::accepted) check_when();
    if (sides_.binds(old_.count.origin)) check_most_files();
    if (sides_.binds(old_.total.origin)) check_total();
    if (!sides_.is_ceiling) check_least_files();
  }

 private:
  struct Escape {
    FoundPath file;
    const OutputBlock* through;
  };

  // A file of the old output that can leave through an `open` output, and matches no `strict` one.
  [[nodiscard]] std::optional<Escape> escape_from(const OutputTest& strict,
                                                  const OutputTest& open = any_output) const {
    const Patterns held = patterns_of(outputs_, strict);
    for (const OutputBlock* heir : heirs_) {
      if (!open(*heir)) continue;
      if (auto file = find_path({heir->paths.value, old_.paths.value}, held)) {
        return Escape{std::move(*file), heir};
      }
    }
    return std::nullopt;
  }

  template <typename T>
  void report(std::string_view name, Setting<T> OutputBlock::* setting, const OutputBlock& output,
              std::pair<std::string, std::string> values, const std::string& example,
              bool certain) {
    changes_.push_back(
        {.subject = fmt::format("{} of output {}", name, output.name),
         .before = {std::move(values.first), written_or((old_.*setting).origin, old_.origin)},
         .after = {std::move(values.second), written_or((output.*setting).origin, output.origin)},
         .example = example,
         .certain = certain});
  }

  // One file can be of several types, as a CSV file is also text. So an output holds a file to the
  // old types only if it has no other.
  [[nodiscard]] bool has_only_old_types(const OutputBlock& output) const {
    return std::ranges::all_of(output.types.value,
                               [&](OutputType type) { return admits(old_, type); });
  }

  // For a demand on content, which an output of other types might never look at.
  [[nodiscard]] std::optional<Escape> escape_from_demand(const OutputTest& keeps) const {
    return escape_from(
        [&](const OutputBlock& output) { return keeps(output) && has_only_old_types(output); },
        std::not_fn(keeps));
  }

  // Is the file let out by one output alone, so that no other can refuse the example?
  [[nodiscard]] bool is_plain(const Escape& escape) const {
    const auto is_matched = [&](const OutputBlock& each) {
      return matches(each, escape.file.path);
    };
    return escape.file.certain && std::ranges::count_if(outputs_, is_matched) == 1;
  }

  void check_types() {
    std::set<OutputType> types;
    for (const OutputBlock* heir : heirs_) {
      types.insert(heir->types.value.begin(), heir->types.value.end());
    }
    for (const OutputType type : types) {
      if (admits(old_, type)) continue;
      const auto found =
          escape_from_demand([&](const OutputBlock& output) { return !has_type(output, type); });
      if (!found) continue;
      const bool may_be_covered = has_type(old_, OutputType::binary) ||
                                  (has_type(old_, OutputType::text) && type != OutputType::binary);
      const std::string name(to_string(type));
      report("type", &OutputBlock::types, *found->through, {"not " + name, name},
             fmt::format("export {} as {}", found->file.path, name),
             is_plain(*found) && !may_be_covered);
    }
  }

  // [csv, text] rejects a table with a formula, which `text` alone lets out.
  void check_dropped_types() {
    for (const OutputType type : old_.types.value) {
      if (!adds_a_check(old_, type)) continue;
      const auto found = escape_from_demand([&](const OutputBlock& output) {
        return has_type(output, type) || !reads_most_text(output) || !has_only_old_types(output);
      });
      if (!found) continue;
      const std::string name(to_string(type));
      report("type", &OutputBlock::types, *found->through, {name, "not " + name},
             fmt::format("export {} without its being checked as {}", found->file.path, name),
             false);
    }
  }

  // A demand that is a file's text: other text may accept more or less.
  void check_text(std::string_view name, Setting<std::optional<std::string>> OutputBlock::* setting,
                  const OutputTest& keeps) {
    const auto found = escape_from_demand(keeps);
    if (!found) return;
    const bool is_replaced = std::ranges::any_of(outputs_, [&](const OutputBlock& output) {
      return (output.*setting).value && matches(output, found->file.path);
    });
    report(name, setting, *found->through,
           {name_of_text(old_.*setting), name_of_text(found->through->*setting)},
           fmt::format("export {} with content that only one side's {} accepts", found->file.path,
                       name),
           found->file.certain && !is_replaced);
  }

  void check_schema() {
    check_text("schema", &OutputBlock::schema,
               [&](const OutputBlock& output) { return has_schema(output, *old_.schema.value); });
  }

  void check_scan() {
    check_text("scan", &OutputBlock::scan,
               [&](const OutputBlock& output) { return output.scan.value == old_.scan.value; });
  }

  void check_permits() {
    std::set<Permit> permits;
    for (const OutputBlock* heir : heirs_) {
      permits.insert(heir->permits.value.begin(), heir->permits.value.end());
    }
    for (const Permit permit : permits) {
      if (has_permit(old_, permit)) continue;
      const auto found = escape_from_demand(
          [&](const OutputBlock& output) { return !has_permit(output, permit); });
      if (!found) continue;
      const std::string name(to_string(permit));
      report("permit", &OutputBlock::permits, *found->through, {"not " + name, name},
             fmt::format("export {} with {}", found->file.path, name), is_plain(*found));
    }
  }

  template <typename T>
  void check_archive_limit(std::string_view name, Setting<T> OutputBlock::* limit) {
    if (!takes_archives(old_) || !sides_.binds((old_.*limit).origin)) return;
    const T bound = (old_.*limit).value;
    const auto found = escape_from_demand([&](const OutputBlock& output) {
      return !takes_archives(output) || (output.*limit).value <= bound;
    });
    if (!found) return;
    const std::string value = limit_text((found->through->*limit).value);
    report(name, limit, *found->through, {limit_text(bound), value},
           fmt::format("export {} as an archive with {} = {}", found->file.path, name, value),
           is_plain(*found));
  }

  void check_size() {
    const std::uint64_t bound = sides_.is_ceiling ? old_.size.value.bytes : largest_file(old_);
    const auto found =
        escape_from([&](const OutputBlock& output) { return largest_file(output) <= bound; });
    if (!found) return;
    report("size", &OutputBlock::size, *found->through,
           {to_string(Size{bound}), to_string(Size{largest_file(*found->through)})},
           fmt::format("export {} with {} bytes", found->file.path, bound + 1),
           found->file.certain);
  }

  void check_when() {
    const auto found = escape_from(
        [](const OutputBlock& output) { return output.when.value == ExportWhen::accepted; });
    if (!found) return;
    report("when", &OutputBlock::when, *found->through, {"accepted", "always"},
           fmt::format("export {} after failing", found->file.path), found->file.certain);
  }

  // No less than the new outputs let the old one's files come to. Exact when there is one heir.
  [[nodiscard]] std::uint64_t bound_on(Amount amount) const {
    std::uint64_t bound = 0;
    for (const OutputBlock* heir : heirs_)
      bound = std::min(bound + amount(*heir), largest_quantity);
    for (const OutputBlock* heir : heirs_) {
      const auto is_heir = [&](const OutputBlock& output) { return &output == heir; };
      if (amount(*heir) < bound && !escape_from(is_heir)) bound = amount(*heir);
    }
    return bound;
  }

  [[nodiscard]] bool has_one_heir_within() const {
    return heirs_.size() == 1 && is_subset(heirs_.front()->paths.value, old_.paths.value);
  }

  void check_most_files() {
    const std::uint64_t most = std::min(bound_on(most_files), path_count(old_));
    if (most <= old_.count.value.most) return;
    report("count", &OutputBlock::count, *heirs_.front(),
           {fmt::format("at most {}", old_.count.value.most), fmt::format("at most {}", most)},
           fmt::format("export {} matching {}", count_of(most, "file"), old_paths()),
           has_one_heir_within());
  }

  void check_total() {
    // Then it can be passed only with more or larger files, which are reported.
    const bool is_implied = old_.total.value.bytes >= largest_file(old_) * most_files(old_);
    const Size total{bound_on(most_bytes)};
    if ((is_implied && !sides_.is_ceiling) || total <= old_.total.value) return;
    report("total", &OutputBlock::total, *heirs_.front(),
           {to_string(old_.total.value), to_string(total)},
           fmt::format("export {} in files matching {}", to_string(total), old_paths()),
           has_one_heir_within());
  }

  void check_least_files() {
    std::set<std::string> required;
    std::uint64_t least = 0;
    for (const OutputBlock* heir : heirs_) {
      const std::uint64_t own = heir->count.value.least;
      if (own > least && is_subset(heir->paths.value, old_.paths.value)) least = own;
      if (own < path_count(*heir)) continue;
      for (const std::string& path : heir->paths.value) {
        if (matches(old_, path)) required.insert(path);
      }
    }
    least = std::max<std::uint64_t>(least, required.size());
    if (least >= old_.count.value.least) return;
    report("count", &OutputBlock::count, *heirs_.front(),
           {fmt::format("at least {}", old_.count.value.least), fmt::format("at least {}", least)},
           fmt::format("be accepted with {} matching {}", count_of(least, "file"), old_paths()),
           has_one_heir_within());
  }

  [[nodiscard]] std::string old_paths() const { return join(old_.paths.value, " or "); }

  const Sides& sides_;
  const OutputBlock& old_;
  const Outputs& outputs_;
  Changes& changes_;
  std::vector<const OutputBlock*> heirs_;  // the new outputs that let out some of its files
};

Changes new_paths(const Sides& sides) {
  const Patterns known = patterns_of(sides.before.outputs, any_output);
  Changes changes;
  for (const OutputBlock& output : sides.after.outputs) {
    if (const auto found = find_path({output.paths.value}, known)) {
      changes.push_back({.subject = "path of output " + output.name,
                         .before = {"undeclared"},
                         .after = {join(output.paths.value, ", "), output.paths.origin},
                         .example = "export " + found->path,
                         .certain = found->certain});
    }
  }
  return changes;
}

// Those for files that no old output knows. A ceiling without outputs permits nothing.
Changes permits_of_new_paths(const Sides& sides) {
  const Patterns known = patterns_of(sides.before.outputs, any_output);
  Changes changes;
  for (const OutputBlock& output : sides.after.outputs) {
    if (output.permits.value.empty()) continue;
    const auto found = find_path({output.paths.value}, known);
    if (!found) continue;
    for (const Permit permit : output.permits.value) {
      const std::string name(to_string(permit));
      changes.push_back({.subject = "permit of output " + output.name,
                         .before = {"not " + name},
                         .after = {name, output.permits.origin},
                         .example = fmt::format("export {} with {}", found->path, name),
                         .certain = found->certain});
    }
  }
  return changes;
}

}  // namespace

bool is_same_json(const std::string& one, const std::string& other) {
  if (one == other) return true;
  const auto first = parse_json(one);
  const auto second = parse_json(other);
  return first && second && *first == *second;
}

Changes wider_outputs(const Sides& sides) {
  const bool are_paths_free = sides.is_ceiling && sides.before.outputs.empty();
  Changes changes = are_paths_free ? Changes{} : new_paths(sides);
  for (Change& change : permits_of_new_paths(sides)) changes.push_back(std::move(change));
  for (const OutputBlock& old : sides.before.outputs) Demands(sides, old, changes).check();
  return changes;
}

}  // namespace policyc
