// The compiled form of an `expect` line, and how a receipt records its outcome.
//
// `length(output.report.files) in 1..3` is
//   in_range(length(member(output "report", literal "files")), literal 1, literal 3)
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/json.h"

namespace policyc {

enum class Operation : std::uint8_t {
  literal,           // `value`; a size is in bytes and a duration in milliseconds
  output,            // the content of the one JSON file of the output that `value` names
  exit,              // the job's exit code
  denials,           // how many calls and requests were denied
  network_requests,  // how many requests were forwarded
  member,            // of an object by a string, or of an array by an index from 0
  length,            // of an array, an object, or a string in characters
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in_list,   // the subject, then the candidates
  in_range,  // the subject, the least, the most
  negation,
  all_of,
  any_of,
};

struct Term {
  Operation operation = Operation::literal;
  Json value{};
  std::vector<Term> operands{};
  bool operator==(const Term&) const = default;
};

struct Postcondition {
  std::string text;  // as written
  std::string rule;  // "report.policy:12"
  std::string reason{};
  Term test;
  bool operator==(const Postcondition&) const = default;
};

struct PostconditionResult {
  std::string text;
  std::string rule;
  bool holds = false;
  std::string detail{};  // when it does not hold: the values found, or what is missing
};

bool mentions(const Term& term, Operation operation);

}  // namespace policyc
