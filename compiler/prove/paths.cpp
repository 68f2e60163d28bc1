#include "compiler/prove/paths.h"

namespace policyc::compiler::proof {
namespace {

// Enough for a list that fills the largest filter, whose values and gaps each make a path.
constexpr std::size_t most_paths = 20'000;

bool compares_word_with_constant(const Step& step, const Path& path) {
  return step.is_branch() && step.verb != Verb::if_any_bit && step.source == Place::constant &&
         path.loaded_word;
}

// Where the first part of `values` ends, if the step does not treat them all alike.
std::optional<std::uint32_t> find_cut(const Step& step, Interval values) {
  const std::uint32_t constant = step.constant;
  if (constant < values.first || constant > values.last) return std::nullopt;
  if (step.verb != Verb::if_greater && constant > values.first) return constant - 1;
  if (step.verb != Verb::if_at_least && constant < values.last) return constant;
  return std::nullopt;
}

// The way that a branch goes, if it is the same for every call on the path.
std::optional<bool> direction(const Step& step, const Path& path) {
  if (!step.is_branch() || step.source != Place::constant || !path.loaded_word) return std::nullopt;
  const Interval values = path.box[*path.loaded_word];
  if (step.verb == Verb::if_any_bit) {
    return values.is_single() ? std::optional((values.first & step.constant) != 0) : std::nullopt;
  }
  if (find_cut(step, values)) return std::nullopt;
  if (step.verb == Verb::if_equal) return values.first == step.constant;
  return step.verb == Verb::if_greater ? values.first > step.constant
                                       : values.first >= step.constant;
}

}  // namespace

Path follow(const Program& program, Path path) {
  while (true) {
    const Step& step = program[path.position];
    if (step.source == Place::call_word) {
      path.loaded_word = step.constant;
      ++path.position;
    } else if (step.verb == Verb::jump) {
      path.position = step.if_true;
    } else if (const auto taken = direction(step, path)) {
      path.position = *taken ? step.if_true : step.if_false;
    } else {
      return path;
    }
  }
}

std::optional<std::vector<Path>> divide(const Program& program, const Path& start) {
  std::vector<Path> finished;
  std::vector<Path> waiting{start};
  while (!waiting.empty()) {
    if (finished.size() >= most_paths) return std::nullopt;
    const Path path = follow(program, waiting.back());
    waiting.pop_back();
    const Step& step = program[path.position];
    const std::size_t word = path.loaded_word.value_or(0);
    const auto cut =
        compares_word_with_constant(step, path) ? find_cut(step, path.box[word]) : std::nullopt;
    if (cut) {
      waiting.emplace_back(path).box[word].first = *cut + 1;
      waiting.emplace_back(path).box[word].last = *cut;
    } else {
      finished.push_back(path);
    }
  }
  return finished;
}

}  // namespace policyc::compiler::proof
