#include "runtime/rules/postconditions/judge.h"

#include "tests/unit/support.h"

namespace policyc {
namespace {

using enum Operation;

Term value(Json written) { return {literal, std::move(written)}; }
Term apply_to(Operation operation, std::vector<Term> operands) {
  return {operation, {}, std::move(operands)};
}
Term field(const char* name) { return apply_to(member, {{output, "report"}, value(name)}); }

// "holds", or else the detail.
std::string outcome(const Term& test) {
  const Json report = must(parse_json(R"({"rows": 50, "mean": 2.5, "name": "né", "ok": true,
      "none": null, "files": ["a", "b"], "big": 9007199254740993, "loud": "\u001b[2J"})"));
  const PostconditionResult result =
      judge({.text = "text", .rule = "a.policy:3", .test = test},
            {.exit_code = 3, .denials = 4, .network_requests = 5}, {{"report", report}});
  CHECK(result.rule == "a.policy:3");
  CHECK(result.holds == result.detail.empty());
  return result.holds ? "holds" : result.detail;
}

std::string outcome(Operation operation, std::vector<Term> operands) {
  return outcome(apply_to(operation, std::move(operands)));
}

TEST_CASE("postconditions compare numbers exactly, at each boundary") {
  const std::map<Operation, std::string> against_49_50_51{
      {equal, "-+-"},         {not_equal, "+-+"}, {less, "--+"},
      {less_or_equal, "-++"}, {greater, "+--"},   {greater_or_equal, "++-"}};
  for (const auto& [operation, expected] : against_49_50_51) {
    std::string found;
    for (const int other : {49, 50, 51}) {
      found += outcome(operation, {field("rows"), value(other)}) == "holds" ? '+' : '-';
    }
    CHECK(found == expected);
  }
  CHECK(outcome(greater, {field("big"), value(9007199254740992)}) == "holds");
  CHECK(outcome(in_range, {field("rows"), value(50), value(50)}) == "holds");
  CHECK(outcome(in_range, {field("mean"), value(1), value(2)}) == "output.report.mean is 2.5");
  CHECK(outcome(in_range, {field("mean"), value(3), value(4)}) == "output.report.mean is 2.5");
}

TEST_CASE("postconditions read facts, members and lengths") {
  CHECK(outcome(in_list, {{Operation::exit}, value(0), value(3)}) == "holds");
  CHECK(outcome(in_list, {{Operation::exit}, value(0), value(1)}) == "exit is 3");
  CHECK(outcome(equal, {{denials}, {network_requests}}) == "denials is 4, network.requests is 5");
  CHECK(outcome(equal, {apply_to(member, {field("files"), value(1)}), value("b")}) == "holds");
  CHECK(outcome(equal, {apply_to(length, {field("name")}), value(2)}) == "holds");
  CHECK(outcome(equal, {apply_to(length, {field("files")}), value(3)}) ==
        "length(output.report.files) is 2");
  CHECK(outcome(equal, {field("none"), value({})}) == "holds");
  CHECK(outcome(not_equal, {field("rows"), value({})}) == "holds");
  CHECK(outcome(equal, {field("loud"), value("")}) == R"(output.report.loud is "\x1b[2J")");
}

TEST_CASE("postconditions combine truths") {
  CHECK(outcome(field("ok")) == "holds");
  CHECK(outcome(negation, {field("ok")}) == "output.report.ok is true");
  CHECK(outcome(any_of, {value(false), field("ok")}) == "holds");
  CHECK(outcome(any_of, {value(false), value(false)}) == "it is never true");
  CHECK(outcome(all_of, {value(true), field("ok")}) == "holds");
  CHECK(outcome(all_of, {value(false), field("ok")}) != "holds");
  CHECK(mentions(apply_to(negation, {field("ok")}), output));
  CHECK_FALSE(mentions(field("ok"), Operation::exit));
}

TEST_CASE("what is missing or of the wrong kind fails a postcondition wherever it stands") {
  const std::map<std::string, Term> broken{
      {"output.report.absent is missing", field("absent")},
      {"output.other is missing", {output, "other"}},
      {"output.report.files[2] is missing", apply_to(member, {field("files"), value(2)})},
      {"output.report.files[-1] is missing", apply_to(member, {field("files"), value(-1)})},
      {"output.report.rows is 50, not an object", apply_to(member, {field("rows"), value("a")})},
      {"output.report.rows is 50, not true or false", field("rows")},
      {"output.report.none is null, not a number", apply_to(less, {field("none"), value(1)})},
      {"output.report.none is null, which cannot be compared with 0",
       apply_to(not_equal, {field("none"), value(0)})},
      {"the condition is malformed", apply_to(less, {value(1)})},
  };
  for (const auto& [detail, term] : broken) {
    CHECK(outcome(term) == detail);
    CHECK(outcome(negation, {term}) == detail);
    CHECK(outcome(any_of, {value(true), term}) == detail);
  }
}

}  // namespace
}  // namespace policyc
