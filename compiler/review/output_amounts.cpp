// Counts of overlapping outputs are hard to add up exactly, so each question has two estimates. One
// is a bound that every job keeps, and only that can prove a limit. The other is a job that can
// really be written, and only that makes a widening certain.
//
// "*.json" had at most 2 files. Now "a*.json" has at most 2 and "b*.json" 1. The bound is their
// sum, and since each has names of its own, such as "ax.json" and "axx.json", a job reaches it.
#include "compiler/review/output_amounts.h"

#include <algorithm>
#include <set>

#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

// What an output lets out if it has only so many names for its files.
using OutputMeasure = std::uint64_t (*)(const OutputBlock&, std::uint64_t names);

std::uint64_t files_in(const OutputBlock& output, std::uint64_t names) {
  return std::min(most_files(output), names);
}

std::uint64_t bytes_in(const OutputBlock& output, std::uint64_t names) {
  return std::min(output.total.value.bytes, output.size.value.bytes * files_in(output, names));
}

std::uint64_t sum(std::uint64_t one, std::uint64_t other) {
  return std::min(one + other, largest_quantity);
}

// Every file of the old output is under some heir, and may all be under one.
std::uint64_t bound_on(const Heirs& heirs, OutputMeasure amount, std::uint64_t enough) {
  const auto amount_of = [&](const OutputBlock* heir) { return amount(*heir, largest_quantity); };
  std::uint64_t bound = 0;
  if (const Outputs covers = heirs.covering(); !covers.empty()) {
    bound = amount_of(*std::ranges::min_element(covers, {}, amount_of));
  } else {
    heirs.find([&](const OutputBlock& heir) {
      bound = sum(bound, amount_of(&heir));
      return false;
    });
  }
  if (bound <= enough) return bound;
  // An heir that has them all has any one of them.
  const auto sample = heirs.escape_from(std::not_fn(any_output));
  if (!sample) return 0;
  for (const OutputBlock* heir : heirs.outputs().matching(sample->file.path)) {
    const auto is_heir = [&](const OutputBlock& output) { return &output == heir; };
    if (amount_of(heir) < bound && !heirs.escape_from(is_heir)) bound = amount_of(heir);
  }
  return bound;
}

// At least so many of the old output's paths match `heir` and no `rival`.
std::uint64_t names_for(const Heirs& heirs, const OutputBlock& heir, const OutputTest& rival) {
  // No pattern has a control character, so only a star can match this one, and it can be repeated.
  const Patterns stretchable{"**/*\1*/**"};
  const Patterns& old_paths = heirs.old().paths.value;
  const auto found =
      heirs.outputs().find_outside({heir.paths.value, old_paths, stretchable}, rival);
  if (found && found->certain) return largest_quantity;
  std::set<std::string_view> names;
  const auto add = [&](const Patterns& paths, const OutputBlock& other) {
    for (const std::string& path : paths) {
      if (has_wildcard(path) || !matches(other, path)) continue;
      const auto is_rival = [&](const OutputBlock* output) { return rival(*output); };
      if (std::ranges::none_of(heirs.outputs().matching(path), is_rival)) names.insert(path);
    }
  };
  add(heir.paths.value, heirs.old());
  add(old_paths, heir);
  return names.size();
}

// What some job reaches. It tries each heir alone, where outputs with as much room do not hinder
// it, and the heirs together, each with names that no other output has.
std::uint64_t reach(const Heirs& heirs, OutputMeasure amount, std::uint64_t limit) {
  std::uint64_t together = 0;
  std::uint64_t alone = 0;
  heirs.find([&](const OutputBlock& heir) {
    const auto has_less_room = [&](const OutputBlock& output) {
      return most_files(output) < most_files(heir) || largest_file(output) < largest_file(heir) ||
             bytes_in(output, largest_quantity) < bytes_in(heir, largest_quantity);
    };
    if (amount(heir, largest_quantity) > limit) {
      alone = amount(heir, names_for(heirs, heir, has_less_room));
      if (alone > limit) return true;
    }
    const auto is_another = [&](const OutputBlock& output) { return &output != &heir; };
    together = sum(together, amount(heir, names_for(heirs, heir, is_another)));
    return together > limit;
  });
  return std::max(alone, together);
}

std::optional<Excess> excess_over(std::uint64_t limit, const Heirs& heirs, OutputMeasure amount,
                                  std::uint64_t most) {
  if (most <= limit) return std::nullopt;
  const std::uint64_t bound = std::min(bound_on(heirs, amount, limit), most);
  if (bound <= limit) return std::nullopt;
  const std::uint64_t reached = reach(heirs, amount, limit);
  return Excess{bound, reached > limit ? reached : bound, reached > limit};
}

}  // namespace

std::uint64_t path_count(const OutputBlock& output) {
  const Patterns& paths = output.paths.value;
  if (std::ranges::any_of(paths, has_wildcard)) return largest_quantity;
  return std::set<std::string_view>(paths.begin(), paths.end()).size();
}

std::uint64_t most_files(const OutputBlock& output) {
  return std::min(output.count.value.most, path_count(output));
}

std::uint64_t largest_file(const OutputBlock& output) {
  return std::min(output.size.value.bytes, output.total.value.bytes);
}

std::optional<Excess> too_many_files(const Heirs& heirs) {
  return excess_over(heirs.old().count.value.most, heirs, files_in, path_count(heirs.old()));
}

std::optional<Excess> too_many_bytes(const Heirs& heirs) {
  return excess_over(heirs.old().total.value.bytes, heirs, bytes_in, largest_quantity);
}

RequiredFiles::RequiredFiles(const Policy& after, const OutputIndex& outputs,
                             const OutputIndex& old_outputs)
    : outputs_(outputs), old_outputs_(old_outputs) {
  std::uint64_t required = 0;
  for (const OutputBlock& output : after.outputs) required += output.count.value.least;
  for (const OutputBlock& output : after.outputs) {
    if (output.count.value.least == 0) continue;
    for (const std::string& pattern : output.paths.value) {
      for (const OutputBlock* old : old_outputs.matching(pattern)) {
        Outputs& bearing = bearing_on_[old];
        if (bearing.empty() || bearing.back() != &output) bearing.push_back(&output);
      }
      are_crowded_ |= std::ranges::any_of(outputs.matching(pattern), [&](const OutputBlock* other) {
        return other != &output && other->count.value.most < required;
      });
    }
  }
}

// One file can serve several outputs, so only those that share no path add up.
std::uint64_t RequiredFiles::sum_of_disjoint(std::vector<Share> shares) const {
  std::ranges::stable_sort(shares, std::greater{}, &Share::files);
  std::set<const OutputBlock*> overlapped;
  std::uint64_t files = 0;
  for (const Share& share : shares) {
    if (overlapped.contains(share.output)) continue;
    files += share.files;
    if (&share == &shares.back()) break;
    const Outputs others = outputs_.overlapping(share.output->paths.value);
    overlapped.insert(others.begin(), others.end());
  }
  return files;
}

std::optional<Excess> RequiredFiles::too_few_for(const OutputBlock& old) const {
  const std::uint64_t needed = old.count.value.least;
  if (needed == 0) return std::nullopt;
  const auto bearing = bearing_on_.find(&old);
  const auto is_old = [&](const OutputBlock& output) { return &output == &old; };
  std::vector<Share> shares;
  std::set<std::string_view> named;  // files that must be there under exactly these names
  std::uint64_t enough = 0;          // for a job that gives each new output files of its own
  for (const OutputBlock* output : bearing == bearing_on_.end() ? Outputs{} : bearing->second) {
    const std::uint64_t least = output->count.value.least;
    const bool needs_every_path = least >= path_count(*output);
    std::set<std::string_view> elsewhere;
    for (const std::string& path : output->paths.value) {
      if (old_outputs_.find_outside({{path}}, is_old)) {
        elsewhere.insert(path);
      } else if (needs_every_path) {
        named.insert(path);
      }
    }
    const std::uint64_t within = least - std::min<std::uint64_t>(least, elsewhere.size());
    enough += within;
    if (std::ranges::any_of(elsewhere, has_wildcard)) continue;
    if (within >= needed) return std::nullopt;
    shares.push_back({output, within});
  }
  const std::uint64_t bound = std::max<std::uint64_t>(sum_of_disjoint(shares), named.size());
  if (bound >= needed) return std::nullopt;
  const bool certain =
      enough < needed && (!are_crowded_ || outputs_.overlapping(old.paths.value).empty());
  return Excess{bound, certain ? enough : bound, certain};
}

}  // namespace policyc::compiler
