#include "compiler/review/output_index.h"

#include <algorithm>

#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

Patterns paths_of(const Policy& policy) {
  Patterns paths;
  for (const OutputBlock& output : policy.outputs) {
    paths.insert(paths.end(), output.paths.value.begin(), output.paths.value.end());
  }
  return paths;
}

// "logs/a*_7_*.json" gives "logs/a*.json", and "logs/**/*_7_*.json" gives "logs/**/*.json".
std::string outline(const std::string& pattern) {
  if (!has_wildcard(pattern)) return pattern;
  const std::size_t first = pattern.find('*');
  const std::size_t last = pattern.rfind('*');
  const std::string_view middle = std::string_view(pattern).substr(first, last - first + 1);
  std::string wildcards = "*";
  if (middle.contains('/') || middle == "**") {
    wildcards = middle.starts_with("**") ? "**" : "*/**";
    if (!middle.ends_with("**")) wildcards += "/*";
  }
  return pattern.substr(0, first) + wildcards + pattern.substr(last + 1);
}

// They are all in one vector, so this is the policy's order.
Outputs each_once(Outputs outputs) {
  std::ranges::sort(outputs);
  outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
  return outputs;
}

const OutputBlock* first_of(const Outputs& outputs, const OutputTest& accepts) {
  const auto found =
      std::ranges::find_if(outputs, [&](const OutputBlock* output) { return accepts(*output); });
  return found == outputs.end() ? nullptr : *found;
}

}  // namespace

bool matches(const OutputBlock& output, std::string_view path) {
  return std::ranges::any_of(output.paths.value, [&](const std::string& pattern) {
    return pattern_matches(pattern, path);
  });
}

OutputIndex::OutputIndex(const Policy& policy) : paths_(paths_of(policy)) {
  for (const OutputBlock& output : policy.outputs) {
    owners_.insert(owners_.end(), output.paths.value.size(), &output);
    Patterns outlines;
    std::ranges::transform(output.paths.value, std::back_inserter(outlines), outline);
    outline_by_output_[&output] = &*outlines_.insert(std::move(outlines)).first;
  }
}

const Patterns& OutputIndex::outline_of(const OutputBlock& output) const {
  return *outline_by_output_.at(&output);
}

Outputs OutputIndex::owners_of(const PatternSet::Positions& positions) const {
  Outputs owners;
  for (const std::size_t position : positions) owners.push_back(owners_[position]);
  return each_once(std::move(owners));
}

Outputs OutputIndex::matching(std::string_view path) const {
  return owners_of(paths_.matching(path));
}

Outputs OutputIndex::covering(std::string_view pattern) const {
  return owners_of(paths_.covering(pattern));
}

Outputs OutputIndex::overlapping(const Patterns& patterns) const {
  PatternSet::Positions positions;
  for (const std::string& pattern : patterns) {
    std::ranges::copy(paths_.overlapping(pattern), std::back_inserter(positions));
  }
  return owners_of(positions);
}

std::optional<FoundPath> OutputIndex::find_outside(std::vector<Patterns> inside,
                                                   const OutputTest& excluded) const {
  return find_path_outside(std::move(inside), paths_,
                           [&](std::size_t position) { return excluded(*owners_[position]); });
}

Heirs::Heirs(const OutputIndex& outputs, const OutputBlock& old) : outputs_(outputs), old_(old) {
  for (const std::string& pattern : old.paths.value) {
    std::ranges::copy(covers_.emplace_back(outputs.covering(pattern)),
                      std::back_inserter(nearest_));
  }
  nearest_ = each_once(std::move(nearest_));
  std::ranges::stable_partition(
      nearest_, [&](const OutputBlock* heir) { return heir->paths.value == old.paths.value; });
}

Outputs Heirs::covering() const {
  Outputs whole = nearest_;
  for (const Outputs& covers : covers_) {
    std::erase_if(whole, [&](auto* heir) { return !std::ranges::binary_search(covers, heir); });
  }
  return whole;
}

const OutputBlock* Heirs::find(const OutputTest& accepts) const {
  if (const OutputBlock* heir = first_of(nearest_, accepts)) return heir;
  if (!others_) {
    std::ranges::set_difference(outputs_.overlapping(old_.paths.value), each_once(nearest_),
                                std::back_inserter(others_.emplace()));
  }
  return first_of(*others_, accepts);
}

std::optional<Escape> Heirs::escape_from(const OutputTest& strict, const OutputTest& open) const {
  const auto is_held = [&](const Outputs& covers) { return first_of(covers, strict) != nullptr; };
  if (std::ranges::all_of(covers_, is_held)) return std::nullopt;
  const auto find_in = [&](const Patterns& paths) {
    return outputs_.find_outside({paths, old_.paths.value}, strict);
  };
  // Once one heir has no such file, a search of its outline may settle all that share it.
  std::unordered_map<const Patterns*, bool> is_settled;
  std::optional<FoundPath> file;
  const OutputBlock* through = find([&](const OutputBlock& heir) {
    if (!open(heir) || strict(heir)) return false;
    const Patterns& outline = outputs_.outline_of(heir);
    const auto [settled, is_first] = is_settled.try_emplace(&outline, false);
    if (settled->second) return false;
    file = find_in(heir.paths.value);
    if (!file && is_first && outline != heir.paths.value) settled->second = !find_in(outline);
    return file.has_value();
  });
  if (through == nullptr) return std::nullopt;
  return Escape{std::move(*file), through};
}

}  // namespace policyc::compiler
