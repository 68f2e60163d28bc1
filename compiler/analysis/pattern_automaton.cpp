// All the patterns run together as one automaton over characters, and a state is the set of places
// reached in them. Characters that no place awaits behave alike, so one stands for them all.
//
// Is "a*" inside ["a", "ab*"]? After "a" the moves are "b", which both sides accept, and the
// stand-in "x", which only "a*" does. The example is "ax".
#include "compiler/analysis/pattern_automaton.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

struct Step {
  enum class Kind : std::uint8_t {
    letter,
    star,
    segments,  // `**`: skips the next step, or enters it with a slash
    anything,
    end,
  };
  Kind kind;
  std::size_t set;
  char32_t letter = 0;
};

// How much of a valid name the path ends in. "", "." and ".." are not names.
enum class Name : std::uint8_t { empty, dot, two_dots, valid };

Name name_after(Name name, char32_t letter) {
  if (letter == '/') return Name::empty;
  if (letter != '.' || name >= Name::two_dots) return Name::valid;
  return name == Name::empty ? Name::dot : Name::two_dots;
}

using PlaceSet = std::vector<std::size_t>;  // in order, each once

class Automaton {
 public:
  // The last set is the one to stay outside of.
  explicit Automaton(const std::vector<Patterns>& sets) : outside_(sets.size() - 1) {
    for (std::size_t set = 0; set < sets.size(); ++set) {
      for (const std::string& pattern : sets[set]) add(pattern, set);
    }
  }

  // Every path is read with a leading slash.
  [[nodiscard]] PlaceSet start() const { return after(start_, '/'); }

  [[nodiscard]] PlaceSet after(const PlaceSet& places, char32_t letter) const {
    PlaceSet next;
    next.reserve(places.size() + 2);
    for (const std::size_t place : places) {
      const Step& step = steps_[place];
      const bool stays =
          step.kind == Step::Kind::anything || (step.kind == Step::Kind::star && letter != '/');
      if (stays) enter(next, place);
      if (step.letter == letter) enter(next, place + 1);
    }
    std::ranges::sort(next);
    next.erase(std::unique(next.begin(), next.end()), next.end());
    return next;
  }

  [[nodiscard]] std::vector<char32_t> moves(const PlaceSet& places) const {
    std::set<char32_t> awaited{'/'};
    for (const std::size_t place : places) awaited.insert(steps_[place].letter);
    awaited.erase(0);
    // ASCII for as long as it lasts, so that an example can stand in a URL.
    static constexpr std::u32string_view plain = U"xyzabcdefghijklmnopqrstuvw0123456789_-~";
    char32_t other = plain.front();
    for (char32_t next = 1; awaited.contains(other); ++next) {
      other = next < plain.size() ? plain[next] : U'à' + next;
    }
    std::vector<char32_t> letters{other};
    letters.insert(letters.end(), awaited.begin(), awaited.end());
    return letters;
  }

  [[nodiscard]] bool is_alive(const PlaceSet& places) const {
    std::size_t next_set = 0;
    for (const std::size_t place : places) {
      if (steps_[place].set == next_set) ++next_set;
    }
    return next_set >= outside_;
  }

  [[nodiscard]] bool accepts(const PlaceSet& places) const {
    std::size_t next_set = 0;
    for (const std::size_t place : places) {
      if (steps_[place].kind == Step::Kind::end && steps_[place].set == next_set) ++next_set;
    }
    return next_set == outside_;
  }

 private:
  void add(std::string_view pattern, std::size_t set) {
    const std::size_t first = steps_.size();
    for (const std::string_view segment : split(pattern, '/')) {
      if (segment == "**") {
        steps_.insert(steps_.end(),
                      {{Step::Kind::segments, set, '/'}, {Step::Kind::anything, set}});
      } else if (!segment.empty()) {
        add_segment(segment, set);
      }
    }
    steps_.push_back({Step::Kind::end, set});
    enter(start_, first);
  }

  void add_segment(std::string_view segment, std::size_t set) {
    steps_.push_back({Step::Kind::letter, set, '/'});
    while (!segment.empty()) {
      const CodePoint letter = decode_utf8(segment).value_or(CodePoint{U'\ufffd', 1});
      steps_.push_back(letter.value == '*' ? Step{Step::Kind::star, set}
                                           : Step{Step::Kind::letter, set, letter.value});
      segment.remove_prefix(letter.length);
    }
  }

  // Adds a place, and those that follow it when wildcards match nothing.
  void enter(PlaceSet& places, std::size_t place) const {
    while (places.empty() || places.back() != place) {
      places.push_back(place);
      const Step::Kind kind = steps_[place].kind;
      if (kind == Step::Kind::letter || kind == Step::Kind::end) return;
      place += kind == Step::Kind::segments ? 2 : 1;
    }
  }

  std::size_t outside_;
  std::vector<Step> steps_;
  PlaceSet start_;
};

// Breadth first. The path has no leading slash.
std::optional<FoundPath> search(const Automaton& automaton, std::size_t& budget) {
  using State = std::pair<PlaceSet, Name>;
  std::set<State> seen{{automaton.start(), Name::empty}};
  std::vector<std::pair<const State*, std::string>> queue{{&*seen.begin(), ""}};
  for (std::size_t index = 0; index < queue.size(); ++index) {
    const auto& [places, name] = *queue[index].first;
    const std::string path = std::move(queue[index].second);
    if (name == Name::valid && automaton.accepts(places)) return FoundPath{path};
    for (const char32_t letter : automaton.moves(places)) {
      if (letter == '/' && name != Name::valid) continue;
      if (budget < places.size()) return FoundPath{.certain = false};
      budget -= places.size();
      PlaceSet next = automaton.after(places, letter);
      if (!automaton.is_alive(next)) continue;
      const auto [state, is_new] = seen.emplace(std::move(next), name_after(name, letter));
      if (is_new) append_utf8(queue.emplace_back(&*state, path).second, letter);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<FoundPath> search_automaton(std::vector<Patterns> inside, const Patterns& outside,
                                          std::size_t& budget) {
  const bool is_absolute = inside.front().front().starts_with('/');
  inside.push_back(outside);
  auto found = search(Automaton(inside), budget);
  if (found && found->certain && is_absolute) found->path = join_path("/", found->path);
  return found;
}

}  // namespace policyc::compiler
