// Runs a sample job again and again, to find what its policy lacks.
#pragma once

#include <functional>

#include "compiler/driver/ceilings.h"
#include "compiler/learn/trial.h"

namespace policyc::compiler {

inline constexpr std::size_t least_rounds = 4;

struct PolicyFile {
  std::string path;
  std::string saved;  // its bytes
  FileReader reader;  // of the files that it names
  std::vector<Ceiling> ceilings{};

  // Going beyond a ceiling is an error like any other.
  [[nodiscard]] Result<Compilation> compile_with(const Additions& additions) const;
};

struct Lesson {
  Additions additions;  // the policy passes `check` with them
  std::vector<Withheld> withheld;
  Trial last;  // under the additions but for their hosts, and not observed
  std::size_t rounds = 0;
  bool ran_out_of_rounds = false;

  // As "name:port".
  [[nodiscard]] std::vector<std::string> hosts() const;
};

// The job runs at most `rounds` times. `written` is what the file means as it is.
Result<Lesson> learn(const PolicyFile& file, const Policy& written, const SampleJob& job,
                     std::size_t rounds, const std::function<void(const Trial&)>& on_round);

}  // namespace policyc::compiler
