#include "compiler/testing/one_test.h"

#include <algorithm>
#include <cerrno>

#include "compiler/snapshot/snapshot.h"
#include "compiler/syntax/parse.h"
#include "compiler/testing/live/live.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

OneTest::OneTest(const PlannedTest& planned, TestedPolicy& subject, const TestRequest& request)
    : test_(*planned.test),
      sources_(planned.file->loaded().sources),
      subject_(subject),
      request_(request),
      files_(planned.file->path(), request.root),
      result_{.place = place_of(test_.origin.span, sources_),
              .name = test_.name,
              .policy = subject.path(),
              .questions = test_.questions.size(),
              .has_snapshot = test_.snapshot.has_value(),
              .has_job = test_.job.has_value()} {}

void OneTest::add_failure(Span span, std::string_view message, std::string detail) {
  result_.failures.push_back({place_of(span, sources_), printable(message), std::move(detail)});
}

void OneTest::ask_questions() {
  for (const TestedQuestion& tested : test_.questions) {
    const Result<Answer> answer = subject_.answerer().answer(tested);
    if (answer && answer->allowed == tested.is_allowed) continue;
    add_failure(
        tested.origin.span,
        fmt::format("`{}` is not true of {}", shortened(to_string(tested), 300), subject_.path()),
        answer ? std::string(trim(answer_text(*answer, subject_.loaded().sources)))
               : printable(answer.error().message));
  }
}

// One run may test policies for the host's files beside those for an image.
SampleJob OneTest::host() const {
  SampleJob host = request_.host;
  const Policy& policy = subject_.policy();
  if (policy.image.value == ImageKind::host || policy.image_digest) host.proposal.image.reset();
  return host;
}

void OneTest::ask_sandbox_too() {
  if (test_.questions.empty() || !subject_.check_can_run()) return;
  const auto answers = ask_sandbox(subject_.policy(), subject_.answerer(), test_.questions, host());
  if (!answers)
    return add_failure(test_.origin.span,
                       "the sandbox could not be asked: " + answers.error().text());
  for (std::size_t index = 0; index < answers->size(); ++index) {
    const auto& [was_asked, disagreement] = (*answers)[index];
    const TestedQuestion& tested = test_.questions[index];
    if (was_asked) ++result_.live_questions;
    if (disagreement.empty()) continue;
    const Answer answer = subject_.answerer().answer(tested.question).value_or(Answer{});
    add_failure(tested.origin.span,
                fmt::format("the kernel and the compiler disagree on `{}`",
                            shortened(question_text(tested.question), 300)),
                fmt::format("in the sandbox, {}\nthe compiler says {}", printable(disagreement),
                            trim(answer_text(answer, subject_.loaded().sources))));
  }
}

bool OneTest::is_first_to_write(UpdatedPlaces* updated, const Setting<std::string>& name) {
  if (updated == nullptr) return false;
  const std::string place = files_.resolve(name.value).value_or(name.value);
  const auto is_nested = [&](const std::string& other) {
    return other != place && (is_within(place, other) || is_within(other, place));
  };
  if (std::ranges::none_of(*updated, is_nested)) return updated->insert(place).second;
  add_failure(
      name.origin.span,
      fmt::format(
          "{} holds another snapshot or golden folder, or lies in one, so it was left alone",
          files_.shown(name.value)));
  return false;
}

Result<> OneTest::write_snapshot(const std::string& name) {
  const std::string path = TRY(files_.resolve(name));
  const auto saved = files_.read(name, snapshot_size_limit);
  if (!saved && saved.error().system_code != ENOENT) return Failure(saved.error());
  if (path.ends_with(".policy") || (saved && !trim(*saved).empty() && !is_snapshot(*saved)))
    return fail("{} is not a snapshot, so it was left alone", files_.shown(name));
  const std::string text = snapshot_of(subject_.policy());
  if (saved && with_plain_line_ends(*saved) == text) return {};
  TRY(make_folders(parent_path(path), 0777));
  TRY(replace_file(path, text));
  result_.notes.push_back("wrote " + printable(files_.shown(name)));
  return {};
}

void OneTest::check_snapshot(UpdatedPlaces* updated) {
  if (!test_.snapshot) return;
  const auto& [name, origin] = *test_.snapshot;
  const std::string shown = files_.shown(name);
  if (is_first_to_write(updated, *test_.snapshot)) {
    if (const auto written = write_snapshot(name); !written)
      add_failure(origin.span, written.error().message);
    return;
  }
  const auto saved = files_.read(name, snapshot_size_limit);
  const auto mismatch =
      saved ? describe_mismatch(shown, *saved, subject_.policy()) : Failure(saved.error());
  if (!mismatch) {
    const bool is_missing = mismatch.error().system_code == ENOENT;
    add_failure(origin.span, is_missing ? fmt::format("there is no {}; `--update` writes it", shown)
                                        : mismatch.error().message);
  } else if (*mismatch) {
    add_failure(origin.span,
                fmt::format("{} does not match {}; {}", subject_.path(), shown,
                            updated != nullptr ? "another test has just written it"
                                               : "if that is meant, `--update` rewrites it"),
                **mismatch);
  }
}

void OneTest::run_job(UpdatedPlaces* updated) {
  if (!test_.job) return;
  const TestJob& job = *test_.job;
  const bool writes = job.golden && is_first_to_write(updated, *job.golden);
  const Result<ProvedBundle>& proved = subject_.proved();
  auto verdict = proved ? run_test_job(job, files_, subject_.policy(), *proved, host(),
                                       writes ? GoldenUse::update : GoldenUse::compare)
                        : Failure(proved.error());
  if (!verdict) return add_failure(job.command.origin.span, verdict.error().text());
  was_interrupted_ = verdict->was_interrupted;
  std::ranges::move(verdict->notes, std::back_inserter(result_.notes));
  if (!verdict->message.empty()) add_failure(verdict->line, verdict->message, verdict->detail);
}

}  // namespace policyc::compiler
