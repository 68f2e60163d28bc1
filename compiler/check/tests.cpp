#include "compiler/check/tests.h"

#include "compiler/check/blocks.h"
#include "compiler/check/merge.h"

namespace policyc::compiler {
namespace {

std::optional<Setting<std::string>> file_named(BlockReader& block, std::string_view name) {
  if (!block.is_written(name)) return std::nullopt;
  return block.text(name);
}

std::optional<TestJob> read_job(Checker& checker, BlockReader& block) {
  TestJob job{.command = block.words("command"),
              .code = file_named(block, "code"),
              .outcome = block.number<TestedOutcome>("outcome"),
              .golden = file_named(block, "golden"),
              .standard_input = file_named(block, "stdin")};
  for (const std::string& name : block.keys("input"))
    job.inputs[name] = block.words("input " + name);
  if (block.is_written("command")) return job;
  const bool describes_job = job.code || job.golden || job.standard_input || !job.inputs.empty() ||
                             block.is_written("outcome");
  if (describes_job && block.is_whole()) {
    checker.report({Code::bad_test, block.origin().span,
                    "this test describes a job, and has no `command`",
                    R"(add one, as in `command = ["python3", "/code/main.py"]`)"});
  }
  return std::nullopt;
}

PolicyTest check_test(Checker& checker, Module& module, const Statement& definition) {
  const std::size_t known_errors = checker.diagnostics().size();
  Draft draft;
  draft.instances.push_back({{&module}});
  add_block({checker, draft, 0}, definition, Block::test, "");
  BlockReader block(checker, draft, Block::test);
  PolicyTest test{
      .name = definition.arguments[0].text,
      .origin = block.origin(),
      .policy = file_named(block, "policy").value_or(Setting{module.name, block.origin()}),
      .questions = std::move(draft.questions),
      .snapshot = file_named(block, "snapshot"),
      .job = read_job(checker, block)};
  if (checker.diagnostics().size() > known_errors || !block.is_whole()) return test;
  const auto refuse = [&](Span span, std::string message, std::string hint) {
    checker.report({Code::bad_test, span, std::move(message), std::move(hint)});
  };
  for (const Ending& ending : draft.policy.endings)
    refuse(ending.origin.span, "a test grants nothing that could end", "remove `until`");
  if (!block.is_written("policy") && module.policy == nullptr && known_errors == 0) {
    refuse(test.origin.span, "this test has no policy to test",
           "name its file, as in `policy = \"./report.policy\"`");
  } else if (test.questions.empty() && !test.snapshot && !test.job && known_errors == 0) {
    refuse(test.origin.span, "this test checks nothing",
           "add an `allowed` or `denied` line, a `snapshot` or a `command`");
  }
  return test;
}

}  // namespace

std::vector<PolicyTest> check_tests(Checker& checker, Module& module) {
  std::vector<PolicyTest> tests;
  ByName<Span> names;
  for (const Statement* definition : module.tests) {
    if (checker.has_stopped()) break;
    const Expression& name = definition->arguments[0];
    if (const auto [earlier, is_new] = names.emplace(name.text, name.span); !is_new) {
      checker.report({Code::duplicate_name,
                      name.span,
                      fmt::format("there are two tests `{}`", name.text),
                      "rename or remove one of them",
                      {{earlier->second, "the first is here"}}});
    }
    tests.push_back(check_test(checker, module, *definition));
  }
  return tests;
}

}  // namespace policyc::compiler
