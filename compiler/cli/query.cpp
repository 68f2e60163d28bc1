#include <fcntl.h>

#include "compiler/analysis/query/answerer.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/driver/find_policies.h"
#include "compiler/repository/parallel.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

struct PolicyAnswer {
  LoadedPolicy loaded;
  std::optional<Answer> answer{};  // none for a library, and for a file with errors
};

Question question_of(const Arguments& arguments) {
  Question question{.kind = find_question_kind(arguments.get("KIND")).value(),
                    .words = arguments.all("WHAT"),
                    .address = arguments.find("--address"),
                    .architecture = chosen_architecture(arguments)};
  question.is_of_host =
      access_of(question.kind) && question.words.size() == 2 && question.words.front() == "host";
  if (question.is_of_host) question.words.erase(question.words.begin());
  return question;
}

// Whoever asks a whole folder about a path means a file, under whatever name a job would find it.
Result<PolicyAnswer> ask(const std::string& path, const RootChoice& root, Question question,
                         bool is_of_folder) {
  PolicyAnswer found{TRY(check_policy(path, reader_for(path, root), PolicyRole::job_or_ceiling))};
  if (!found.loaded.policy) return found;
  Answerer answerer(*found.loaded.policy);
  Answer& answer = found.answer.emplace(TRY(answerer.answer(question)));
  if (answer.allowed || !access_of(question.kind) || question.is_of_host) return found;
  question.is_of_host = true;
  Answer elsewhere = TRY(answerer.answer(question));
  if (!elsewhere.allowed) return found;
  if (is_of_folder) {
    answer = std::move(elsewhere);
  } else if (answer.advice.empty() && !elsewhere.is_of_verifier &&
             !is_within(elsewhere.place, question.words.front())) {
    answer.advice = "but the job has the host's files of that name, as " + elsewhere.place;
  }
  return found;
}

Json json_of_answer(const std::string& path, const PolicyAnswer& found) {
  const Answer& answer = *found.answer;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::Object{{"policy", path},
                      {"name", found.loaded.policy->name},
                      {"question", answer.subject},
                      {"allowed", answer.allowed},
                      {"outcome", answer.outcome},
                      {"location", or_null(answer.rule.location)},
                      {"reason", or_null(answer.rule.reason)},
                      {"cause", or_null(answer.cause)},
                      {"advice", or_null(answer.advice)}};
}

// A policy that could not be asked might allow it, so the status is then neither 0 nor 1.
Result<Status> query_folder(const Arguments& arguments, bool wants_json) {
  const RootChoice root = chosen_root(arguments);
  const Question question = question_of(arguments);
  FoundPolicies found = find_policies_to_check(arguments.get("FILE"), root, nullptr);
  const auto answers =
      map_in_parallel(found.files, [&](auto& path) { return ask(path, root, question, true); });
  Json::Array allowing;
  std::size_t asked = 0;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const std::string& path = found.files[index];
    const Result<PolicyAnswer>& one = answers[index];
    if (!one || has_errors(one->loaded.diagnostics)) {
      if (one) print_diagnostics(one->loaded.diagnostics, one->loaded.sources);
      found.problems.push_back({fmt::format("{} was not asked: {}", path,
                                            one ? "it does not compile" : one.error().message)});
    }
    if (!one || !one->answer) continue;
    ++asked;
    if (!one->answer->allowed) continue;
    allowing.push_back(json_of_answer(path, *one));
    if (!wants_json)
      print_out(printable(path) + ": " + answer_text(*one->answer, one->loaded.sources));
  }
  Status status = allowing.empty() ? Status::finding : Status::fine;
  Json::Array unreadable;
  for (const Error& problem : found.problems) {
    status = report(with_fix(problem), Status::unusable);
    unreadable.emplace_back(problem.message);
  }
  print_out(wants_json ? pretty_json(Json::Object{
                             {"allowing", allowing}, {"asked", asked}, {"unreadable", unreadable}})
                       : fmt::format("allowed by {} of {}\n", allowing.size(), asked));
  return status;
}

// 1 means "denied", so a policy that does not compile exits 2.
Result<Status> query(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const bool wants_json = arguments.get("--format") == "json";
  if (open_file(path, O_PATH | O_DIRECTORY)) return query_folder(arguments, wants_json);
  const PolicyAnswer found = TRY(ask(path, chosen_root(arguments), question_of(arguments), false));
  if (!found.answer) {
    print_diagnostics(found.loaded.diagnostics, found.loaded.sources);
    return fail("{} has no policy that compiles", path);
  }
  print_out(wants_json ? pretty_json(json_of_answer(path, found))
                       : answer_text(*found.answer, found.loaded.sources));
  return found.answer->allowed ? Status::fine : Status::finding;
}

}  // namespace

Command query_command() {
  return {.name = "query",
          .summary =
              "Ask whether a policy allows one call, path, request, command, step or package, and "
              "by which rule",
          .example = "policyc query report.policy syscall socket AF_INET6 SOCK_STREAM",
          .options = {{"FILE", Arity::required, "", "A policy, or a folder of them"},
                      {"KIND",
                       Arity::required,
                       "",
                       "What to ask about",
                       {"syscall", "read", "write", "execute", "request", "tcp", "run", "step",
                        "package"}},
                      {"WHAT", Arity::at_least_one, "",
                       "A syscall and its arguments, a path in the job, a method and a URL, "
                       "HOST:PORT, a command, a kind of step, or a purl"},
                      {"--address", Arity::optional, "IP", "What the host resolves to"},
                      architecture_option(),
                      {"--format", Arity::optional, "FORMAT", "By default, text", {"text", "json"}},
                      root_option()},
          .run = exit_status_of<query>};
}

}  // namespace policyc::compiler
