// Outputs are compared by the files that they let out, never by name. A file must satisfy every
// output that it matches, so an old output's demand is kept if each of its files that can still
// leave matches some new output that demands as much.
//
// With "*.json" of 1MiB before, and "*.json" of 2MiB beside "a*" of 1MiB after, "a.json" is as it
// was, and the example is ".json".
#include <algorithm>
#include <functional>
#include <set>

#include "compiler/review/domains.h"
#include "compiler/review/output_amounts.h"
#include "compiler/review/output_types.h"
#include "runtime/base/digest.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

std::string name_of_text(const Setting<std::optional<std::string>>& text) {
  static constexpr std::size_t shown_length = 19;
  if (!text.value) return "none";
  return to_string(digest_of(*text.value)).substr(0, shown_length);
}

std::string limit_text(Size limit) { return to_string(limit); }
std::string limit_text(std::uint64_t limit) { return std::to_string(limit); }

template <typename T>
std::set<T> all_listed(const Policy& policy, Setting<std::vector<T>> OutputBlock::* setting) {
  std::set<T> all;
  for (const OutputBlock& output : policy.outputs) {
    all.insert((output.*setting).value.begin(), (output.*setting).value.end());
  }
  return all;
}

// What is worked out once about the new outputs.
struct NewOutputs {
  NewOutputs(const Policy& after, const OutputIndex& old_outputs)
      : index(after),
        required(after, index, old_outputs),
        types(all_listed(after, &OutputBlock::types)),
        permits(all_listed(after, &OutputBlock::permits)) {
    for (const OutputBlock& output : after.outputs) {
      for (const std::string& pattern : output.paths.value) {
        for (const OutputBlock* old : old_outputs.matching(pattern))
          first_within.emplace(old, &output);
      }
    }
  }

  OutputIndex index;
  RequiredFiles required;
  std::set<OutputType> types;
  std::set<Permit> permits;
  std::map<const OutputBlock*, const OutputBlock*> first_within;  // by old output
};

// The demands of one old output, held against the new ones.
class Demands {
 public:
  Demands(const Sides& sides, const NewOutputs& outputs, const OutputBlock& old, Changes& changes)
      : sides_(sides),
        outputs_(outputs),
        old_(old),
        heirs_(outputs.index, old),
        changes_(changes) {}

  void check() {
    check_types();
    check_dropped_types();
    check_named_types();
    if (old_.schema.value) check_schema();
    if (old_.scan.value) check_scan();
    check_permits();
    if (old_.invalid_files.value == InvalidFiles::reject) check_invalid_files();
    if (sides_.binds(old_.changes.origin)) check_changes();
    check_archive_limit("entries", &OutputBlock::entries);
    check_archive_limit("expanded", &OutputBlock::expanded);
    check_archive_limit("depth", &OutputBlock::depth);
    if (sides_.binds(old_.size.origin)) check_size();
    if (sides_.binds(old_.when.origin) && old_.when.value == ExportWhen::accepted) check_when();
    if (sides_.binds(old_.count.origin)) check_most_files();
    if (sides_.binds(old_.total.origin)) check_total();
    // Whoever names a file in a ceiling, and gives no count, has written that it must be there.
    if (sides_.binds(old_.count.origin) || path_count(old_) < largest_quantity) check_least_files();
    check_discarded();
  }

 private:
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

  // For a demand on content, which an output of other types might never look at.
  [[nodiscard]] std::optional<Escape> escape_from_demand(const OutputTest& keeps) const {
    return heirs_.escape_from(
        [&](const OutputBlock& output) { return keeps(output) && keeps_types(old_, output); },
        std::not_fn(keeps));
  }

  // Is the file let out by one output alone, so that no other can refuse the example?
  [[nodiscard]] bool is_plain(const Escape& escape) const {
    return escape.file.certain && outputs_.index.matching(escape.file.path).size() == 1;
  }

  void check_types() {
    for (const OutputType type : outputs_.types) {
      if (admits(old_, type)) continue;
      const auto found =
          escape_from_demand([&](const OutputBlock& output) { return !has_type(output, type); });
      if (!found) continue;
      const bool may_be_covered =
          has_type(old_, OutputType::binary) ||
          (has_type(old_, OutputType::text) && type != OutputType::binary) ||
          (has_type(old_, OutputType::json) && type == OutputType::notebook);
      const std::string name(to_string(type));
      report("type", &OutputBlock::types, *found->through, {"not " + name, name},
             fmt::format("export {} as {}", found->file.path, name),
             is_plain(*found) && !may_be_covered);
    }
  }

  // [csv, text] rejects a.txt if it is a table with a formula, which `text` alone lets out.
  void check_dropped_types() {
    for (const OutputType type : old_.types.value) {
      // An output with a new type has been reported for that.
      const auto found = escape_from_demand([&](const OutputBlock& output) {
        return !drops_check(old_, output, type) || !admits_all_of(old_, output);
      });
      if (!found) continue;
      const std::string name(to_string(type));
      report("type", &OutputBlock::types, *found->through, {name, "not " + name},
             fmt::format("export {} without its being checked as {}", found->file.path, name),
             false);
      changes_.back().remedy =
          fmt::format("add {} to its types: a file must satisfy each that can read it", name);
    }
  }

  // [json, png] rejects a picture that is named a.json, which `png` alone lets out.
  void check_named_types() {
    std::set<OutputType> types = outputs_.types;
    types.insert(old_.types.value.begin(), old_.types.value.end());
    for (const OutputType type : types) {
      // An output that differs in more than this has been reported.
      const auto found = escape_from_demand([&](const OutputBlock& output) {
        return !widens_by_name(old_, output, type) || !keeps_checks(old_, output);
      });
      if (!found) continue;
      const std::string name(to_string(type));
      const bool is_dropped = has_type(old_, type);
      report("type", &OutputBlock::types, *found->through,
             is_dropped ? std::pair{name, "not " + name} : std::pair{"not " + name, name},
             fmt::format("export a file that is named as {}, {}", name,
                         is_dropped ? "and is of another type" : "and is checked as nothing else"),
             false);
      changes_.back().remedy =
          fmt::format("{} its types, or write paths that cannot have an extension of {}",
                      is_dropped ? "add " + name + " to" : "remove " + name + " from", name);
    }
  }

  // A ceiling binds this even as its default, as it does a permit.
  void check_invalid_files() {
    const auto found = heirs_.escape_from([](const OutputBlock& output) {
      return output.invalid_files.value == InvalidFiles::reject;
    });
    if (!found) return;
    const bool has_room =  // for the failing file, beside those that must pass
        std::max<std::uint64_t>(found->through->count.value.least, 1) < most_files(*found->through);
    report("invalid_files", &OutputBlock::invalid_files, *found->through, {"reject", "discard"},
           fmt::format("be accepted although {} fails inspection", found->file.path),
           found->file.certain && has_room);
  }

  // The runtime's patch is true to the input, and the job's need not be. But only the runtime's
  // may hold links. So neither is the narrower.
  void check_changes() {
    const std::string& input = old_.changes.value;
    const auto found = heirs_.escape_from(
        [&](const OutputBlock& output) { return output.changes.value == input; });
    if (!found) return;
    const std::string& now = found->through->changes.value;
    const auto shown = [](const std::string& name) { return name.empty() ? "none" : name; };
    report("changes", &OutputBlock::changes, *found->through, {shown(input), shown(now)},
           now.empty() ? fmt::format("write {} itself", found->file.path)
                       : fmt::format("export {} as a patch of the input {}", found->file.path, now),
           false);
  }

  // A demand that is a file's text: other text may accept more or less.
  void check_text(std::string_view name, Setting<std::optional<std::string>> OutputBlock::* setting,
                  const std::optional<Escape>& found) {
    if (!found) return;
    const bool is_replaced = std::ranges::any_of(
        outputs_.index.matching(found->file.path),
        [&](const OutputBlock* output) { return (output->*setting).value.has_value(); });
    report(name, setting, *found->through,
           {name_of_text(old_.*setting), name_of_text(found->through->*setting)},
           fmt::format("export {} with content that only one side's {} accepts", found->file.path,
                       name),
           found->file.certain && !is_replaced);
  }

  // Where no JSON is listed, the check of types decides whether some can pass as another type.
  void check_schema() {
    const auto keeps = [&](const OutputBlock& output) {
      return !takes_json(output) ||
             (output.schema.value && is_same_json(*output.schema.value, *old_.schema.value));
    };
    check_text("schema", &OutputBlock::schema, escape_from_demand(keeps));
  }

  // Every file is scanned, whatever its type.
  void check_scan() {
    const auto keeps = [&](const OutputBlock& output) {
      return output.scan.value == old_.scan.value;
    };
    check_text("scan", &OutputBlock::scan, heirs_.escape_from(keeps));
  }

  void check_permits() {
    for (const Permit permit : outputs_.permits) {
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
    const auto found = heirs_.escape_from([&](const OutputBlock& output) {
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
    const auto found = heirs_.escape_from(
        [&](const OutputBlock& output) { return largest_file(output) <= bound; });
    if (!found) return;
    report("size", &OutputBlock::size, *found->through,
           {to_string(Size{bound}), to_string(Size{largest_file(*found->through)})},
           fmt::format("export {} with {} bytes", found->file.path, bound + 1),
           found->file.certain);
  }

  void check_when() {
    const auto found = heirs_.escape_from(
        [](const OutputBlock& output) { return output.when.value == ExportWhen::accepted; });
    if (!found) return;
    report("when", &OutputBlock::when, *found->through, {"accepted", "always"},
           fmt::format("export {} after failing", found->file.path), found->file.certain);
  }

  // The new output that took the old one's place, or null if there is none that stands out.
  [[nodiscard]] const OutputBlock* successor() const {
    if (const Outputs covers = heirs_.covering(); !covers.empty()) return covers.front();
    const auto within = outputs_.first_within.find(&old_);
    return within == outputs_.first_within.end() ? nullptr : within->second;
  }

  template <typename T>
  void report_amount(std::string_view name, Setting<T> OutputBlock::* setting,
                     std::pair<std::string, std::string> values, const std::string& example,
                     bool certain) {
    const OutputBlock* heir = successor();
    report(name, setting, heir != nullptr ? *heir : old_, std::move(values),
           fmt::format("{} matching {}", example, join(old_.paths.value, " or ")), certain);
    if (heir == nullptr) changes_.back().after.origin = {};
  }

  void check_most_files() {
    const auto excess = too_many_files(heirs_);
    if (!excess) return;
    report_amount("count", &OutputBlock::count,
                  {fmt::format("at most {}", old_.count.value.most),
                   fmt::format("at most {}", excess->bound)},
                  "export " + count_of(excess->reached, "file"), excess->certain);
  }

  void check_total() {
    // Then it can be passed only with more or larger files, which are reported.
    const bool is_implied = old_.total.value.bytes >= largest_file(old_) * most_files(old_);
    if (is_implied && !sides_.is_ceiling) return;
    const auto excess = too_many_bytes(heirs_);
    if (!excess) return;
    report_amount(
        "total", &OutputBlock::total, {to_string(old_.total.value), to_string(Size{excess->bound})},
        fmt::format("export {} in files", to_string(Size{excess->reached})), excess->certain);
  }

  void check_least_files() {
    const auto lack = outputs_.required.too_few_for(old_);
    if (!lack) return;
    report_amount("count", &OutputBlock::count,
                  {fmt::format("at least {}", old_.count.value.least),
                   fmt::format("at least {}", lack->bound)},
                  "be accepted with " + count_of(lack->reached, "file"), lack->certain);
    if (!sides_.is_ceiling) return;
    changes_.back().remedy = fmt::format(
        "require these files too; to make them optional, write `count = 0..{}` in the ceiling",
        old_.count.origin.is_written() ? old_.count.value.most : path_count(old_));
  }

  // A file that could reject the job, and is now dropped unseen. A change from `reject` to
  // `discard` is a widening by itself.
  void check_discarded() {
    const auto discards = [](const Policy& policy) {
      return policy.undeclared_outputs.value == UndeclaredOutputs::discard;
    };
    if (!discards(sides_.before) || !discards(sides_.after)) return;
    const auto found = outputs_.index.find_outside({old_.paths.value}, any_output);
    if (!found) return;
    changes_.push_back({.subject = "checks of output " + old_.name,
                        .before = {"made", old_.origin},
                        .after = {"skipped", sides_.after.undeclared_outputs.origin},
                        .example = fmt::format("be accepted whatever {} holds", found->path),
                        .certain = found->certain,
                        .remedy = "declare these files too, or reject undeclared outputs"});
  }

  const Sides& sides_;
  const NewOutputs& outputs_;
  const OutputBlock& old_;
  Heirs heirs_;
  Changes& changes_;
};

// Files that no old output knows. A ceiling without outputs leaves paths free, but permits nothing.
void check_new_paths(const Sides& sides, const OutputIndex& old_outputs, Changes& changes) {
  const bool are_paths_free = !sides.binds_unwritten() && sides.before.outputs.empty() &&
                              sides.before.layer_outputs.empty();
  for (const OutputBlock& output : sides.after.outputs) {
    if (are_paths_free && output.permits.value.empty()) continue;
    const auto found = old_outputs.find_outside({output.paths.value}, any_output);
    if (!found) continue;
    if (!are_paths_free) {
      changes.push_back({.subject = "path of output " + output.name,
                         .before = {"undeclared"},
                         .after = {join(output.paths.value, ", "), output.paths.origin},
                         .example = "export " + found->path,
                         .certain = found->certain});
    }
    for (const Permit permit : output.permits.value) {
      const std::string name(to_string(permit));
      changes.push_back({.subject = "permit of output " + output.name,
                         .before = {"not " + name},
                         .after = {name, output.permits.origin},
                         .example = fmt::format("export {} with {}", found->path, name),
                         .certain = found->certain});
    }
  }
}

}  // namespace

// The runtime reads a schema with the same parser, so what that cannot tell apart acts alike.
bool is_same_json(const std::string& one, const std::string& other) {
  if (one == other) return true;
  const auto first = parse_json(one);
  const auto second = parse_json(other);
  return first && second && *first == *second;
}

Changes wider_outputs(const Sides& sides) {
  const OutputIndex old_outputs(sides.before);
  const NewOutputs outputs(sides.after, old_outputs);
  Changes changes;
  check_new_paths(sides, old_outputs, changes);
  for (const OutputBlock& old : sides.before.outputs) Demands(sides, outputs, old, changes).check();
  return changes;
}

}  // namespace policyc::compiler
