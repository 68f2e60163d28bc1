#include "compiler/analysis/query/answerer.h"

namespace policyc::compiler {
namespace {

// Only tests of the arguments that are left out remain.
Condition with_given_arguments(const Condition& condition, const AskedCall& asked) {
  if (condition.kind == Condition::Kind::test) {
    if (!asked.is_given.at(condition.test.position)) return condition;
    return holds(condition, asked.call.arguments) ? all_of({}) : any_of({});
  }
  std::vector<Condition> operands;
  operands.reserve(condition.operands.size());
  for (const Condition& operand : condition.operands)
    operands.push_back(with_given_arguments(operand, asked));
  if (condition.kind == Condition::Kind::negation) return negation(std::move(operands.front()));
  return (condition.kind == Condition::Kind::all_of ? all_of : any_of)(std::move(operands));
}

}  // namespace

std::optional<Access> access_of(QuestionKind kind) {
  if (kind == QuestionKind::read) return Access::read;
  if (kind == QuestionKind::write) return Access::write;
  if (kind == QuestionKind::execute) return Access::execute;
  return std::nullopt;
}

const JobFiles& Answerer::files() {
  if (!files_) files_.emplace(*policy_);
  return *files_;
}

Answer Answerer::ask_of_host(Access access, const std::string& path) {
  Answer own = query_host_path(files(), access, path);
  if (own.allowed) return own;
  for (const VerifierBlock& verifier : policy_->verifiers) {
    const Answer other = query_host_path(JobFiles(verifier.policy), access, path);
    if (!other.allowed) continue;
    return {.allowed = true,
            .subject = own.subject,
            .outcome = "allowed, to the verifier " + verifier.name,
            .rule = other.rule,
            .is_of_verifier = true};
  }
  return own;
}

Result<Answer> Answerer::answer(const Question& question) {
  const std::vector<std::string>& words = question.words;
  const QuestionKind kind = question.kind;
  if (kind == QuestionKind::request) {
    if (words.size() != 2) return fail("`request` takes a method and a URL");
    return query_request(*policy_, words[0], words[1], question.address);
  }
  if (kind == QuestionKind::tcp) {
    if (words.size() != 1) return fail("`tcp` takes one HOST:PORT");
    return query_stream(*policy_, words[0], question.address);
  }
  if (question.address) return fail("`--address` applies only to `request` and `tcp`");
  if (kind == QuestionKind::run) return query_run(*policy_, files(), words);
  if (kind == QuestionKind::step) return query_step(*policy_, words);
  if (kind == QuestionKind::package) {
    if (words.size() != 1) return fail("`package` takes one purl");
    return query_package(*policy_, words[0]);
  }
  const auto access = access_of(kind);
  if (!access) {
    const Architecture architecture = architecture_of(question);
    return query_syscall(*policy_, architecture, TRY(parse_call(architecture, words)).call);
  }
  if (words.size() != 1) return fail("`{}` takes one path", to_string(kind));
  if (!words[0].starts_with('/')) return fail("give an absolute path, as the job would see it");
  return question.is_of_host ? ask_of_host(*access, words[0])
                             : query_path(*policy_, files(), *access, words[0]);
}

Result<Answer> Answerer::answer(const TestedQuestion& tested) {
  Answer plain = TRY(answer(tested.question));
  if (plain.depends_on_processes) return fail("no answer holds for every job: {}", plain.advice);
  if (plain.is_of_verifier && tested.is_allowed) plain.allowed = false;
  if (tested.question.kind != QuestionKind::syscall || tested.is_allowed || plain.allowed)
    return plain;
  const Architecture architecture = architecture_of(tested.question);
  AskedCall asked = TRY(parse_call(architecture, tested.question.words));
  auto& by_call = rules_by_call_[architecture];
  if (!by_call) by_call = rules_by_call(policy_->syscalls, architecture);
  const Condition executes =
      permitted((*by_call)[asked.call.number], policy_->syscalls.default_action.value);
  const Witness others = TRY(solver_.find_arguments(with_given_arguments(executes, asked)));
  if (!others) return plain;
  for (std::size_t position = 0; position < others->size(); ++position) {
    if (!asked.is_given.at(position)) asked.call.arguments.at(position) = others->at(position);
  }
  return query_syscall(*policy_, architecture, asked.call);
}

}  // namespace policyc::compiler
