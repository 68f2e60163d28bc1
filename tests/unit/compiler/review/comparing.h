// What the tests of comparisons share.
#pragma once

#include <random>

#include "compiler/review/diff.h"
#include "tests/unit/compiler/check/loading.h"

namespace policyc::compiler {

using Words = std::vector<std::string>;

inline Policy load_text(const std::string& text) {
  return policy_of(load_files({{"main.policy", text},
                               {"a.json", R"({"type": "object", "minProperties": 1})"},
                               {"spaced.json", R"({ "minProperties":1,"type":"object" })"},
                               {"b.json", R"({"type": "array"})"},
                               {"a.yar", "rule a { condition: true }"},
                               {"b.yar", "rule b { condition: false }"},
                               {"a.policy", policy_text("")},
                               {"b.policy", policy_text("syscalls { allow chroot }")},
                               {"env.policy", policy_text(R"(process { env A = "1" })")}}));
}

inline Policy load(const std::string& body) { return load_text(policy_text(body)); }

// The subjects between semicolons; a doubtful one ends in "?". Frozen files are left out: one comes
// with every new schema, and test_review_root.py covers them.
inline std::string subjects(const Changes& changes) {
  Words all;
  for (const Change& change : changes) {
    if (change.domain != "frozen") all.push_back(change.subject + (change.certain ? "" : "?"));
  }
  return join(all, "; ");
}

struct Case {
  std::string before;
  std::string after;
  std::string found;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  std::size_t below(std::size_t bound) { return engine_() % bound; }
  std::string pick(const Words& words) { return words[below(words.size())]; }

  // Two lists of lines that have most in common.
  std::pair<std::string, std::string> similar(std::size_t count, const auto& line) {
    std::pair<std::string, std::string> texts;
    for (std::size_t index = 0; index < count; ++index) {
      const std::string text = line() + "\n";
      const std::size_t side = below(5);
      if (side != 0) texts.first += text;
      if (side != 1) texts.second += text;
    }
    return texts;
  }

 private:
  std::mt19937 engine_;
};

// Every path of up to `depth` of these names.
inline Words paths_of(const Words& names, int depth) {
  Words all;
  if (depth == 0) return all;
  const Words rest = paths_of(names, depth - 1);
  for (const std::string& name : names) {
    all.push_back("/" + name);
    for (const std::string& tail : rest) all.push_back("/" + name + tail);
  }
  return all;
}

}  // namespace policyc::compiler
