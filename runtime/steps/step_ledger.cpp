#include "runtime/steps/step_ledger.h"

#include <algorithm>

#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/format/session_fields.h"

namespace policyc::steps {
namespace {

// A receipt is one record of the log. These keep it within that, whatever a session does.
constexpr std::uint64_t listed_other_step_limit = 10'000;
constexpr std::size_t listed_words_size = 200;
constexpr std::size_t listed_denial_limit = 1000;
constexpr std::size_t denials_of_one_step = 20;
constexpr Size all_words_limit = mebibytes(8);
constexpr Size all_exports_limit = mebibytes(8);

bool is_counted(StepKind kind) { return kind == StepKind::command || kind == StepKind::cell; }

std::vector<std::string> listed_words(const std::vector<std::string>& words,
                                      const Redactor& redactor) {
  std::vector<std::string> listed;
  std::size_t size = 0;
  for (const std::string& word : words) {
    if (size >= listed_words_size) {
      listed.emplace_back("…");
      break;
    }
    listed.push_back(shortened(redactor.masked(word), listed_words_size));
    size += listed.back().size() + 3;
  }
  return listed;
}

}  // namespace

StepLedger::StepLedger(const SessionRule& rule, const Digest& request, evidence::Journal& journal,
                       Redactor redactor)
    : rule_(rule),
      request_(request),
      journal_(journal),
      outflow_{std::move(redactor), rule.download},
      account_{random_hex(16)} {}

Result<> StepLedger::check_place(const SignedStep& step) const {
  const auto refuse = [](Failure failure) {
    return of_kind(ErrorKind::conflict, std::move(failure));
  };
  if (step.session != account_.id) return refuse(fail("the step was signed for another session"));
  if (step.number != taken_ + 1)
    return refuse(fail("this is step {}, and the session's next is {}", step.number, taken_ + 1));
  if (step.previous != latest())
    return refuse(fail("the step was signed to follow another step than the session's last"));
  return {};
}

Result<> StepLedger::check_budgets(const StepPlan& plan) const {
  if (is_counted(plan.kind) && counted_ == rule_.steps)
    return of_kind(ErrorKind::forbidden,
                   fail("the session has taken all its `steps` ({}); close it", rule_.steps));
  if (account_.uploaded.bytes + plan.upload.bytes > rule_.upload.bytes) {
    return of_kind(ErrorKind::too_large,
                   fail("the step brings {}, and {} are left of the session's `upload` ({})",
                        count_of(plan.upload.bytes, "byte"),
                        rule_.upload.bytes - account_.uploaded.bytes, to_string(rule_.upload)));
  }
  return {};
}

Result<> StepLedger::note(SessionAccount news, evidence::Durability durability) {
  account_.downloaded = {rule_.download.bytes - outflow_.room.bytes};
  news.id = account_.id;
  news.unlisted_steps = account_.unlisted_steps;
  news.last_step = account_.last_step;
  news.uploaded = account_.uploaded;
  news.downloaded = account_.downloaded;
  return journal_.note_session(news, durability);
}

Result<> StepLedger::open() { return note({}, evidence::Durability::unsynced); }

Result<StepRecord> StepLedger::begin(const StepPlan& plan, const Digest& digest,
                                     std::vector<Signer> signers, evidence::Durability durability) {
  StepRecord step{.number = ++taken_,
                  .digest = digest,
                  .kind = plan.kind,
                  .words = listed_words(plan.words, outflow_.redactor),
                  .started = current_time()};
  if (is_counted(plan.kind)) ++counted_;
  account_.last_step = digest;
  account_.uploaded.bytes += plan.upload.bytes;
  if (!is_counted(plan.kind) && taken_ - counted_ > listed_other_step_limit) {
    ++account_.unlisted_steps;
    if (durability == evidence::Durability::synced) TRY(note({}, durability));
    return step;
  }
  words_size_ += canonical_json(encode(step.words)).size();
  if (words_size_ > all_words_limit.bytes) step.words = {"…"};
  std::vector<std::string> keys;
  std::ranges::transform(signers, std::back_inserter(keys), &Signer::key_id);
  if (std::exchange(last_signers_, keys) != keys) step.signers = std::move(signers);
  account_.steps.push_back(step);
  TRY(note({.steps = {step}}, durability));
  return step;
}

void StepLedger::add_new_denials(StepRecord& step, const std::vector<Denial>& all,
                                 std::vector<std::uint64_t>& counts) const {
  counts.resize(all.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::uint64_t added = all[index].count - std::exchange(counts[index], all[index].count);
    if (added == 0 || step.denials.size() == denials_of_one_step) continue;
    Denial& denial = step.denials.emplace_back(all[index]);
    denial.count = added;
    for (std::string* text : {&denial.what, &denial.call, &denial.allowed_by})
      *text = outflow_.redactor.masked(*text);
  }
}

Result<> StepLedger::end(StepRecord& step, const std::vector<Denial>& syscalls,
                         const std::vector<Denial>& requests) {
  step.took = current_time() - step.started;
  add_new_denials(step, syscalls, syscall_counts_);
  add_new_denials(step, requests, request_counts_);
  const auto listed =
      std::ranges::lower_bound(account_.steps, step.number, {}, &StepRecord::number);
  if (listed == account_.steps.end() || listed->number != step.number) return {};
  *listed = step;
  listed_denials_ += step.denials.size();
  // The receipt's own `denials` still has them all.
  if (listed_denials_ > listed_denial_limit) listed->denials.clear();
  return note({.steps = {*listed}}, evidence::Durability::unsynced);
}

void StepLedger::add_to_last_step(const std::vector<LimitEvent>& events) {
  if (!account_.steps.empty())
    std::ranges::copy(events, std::back_inserter(account_.steps.back().limit_events));
}

Result<> StepLedger::add_export(ExportRecord record) {
  const std::size_t size = exports_size_ + canonical_json(encode(record)).size();
  if (size > all_exports_limit.bytes) {
    return of_kind(
        ErrorKind::too_large,
        fail("the records of a session's exports take at most {}; close it to get its files",
             to_string(all_exports_limit)));
  }
  exports_size_ = size;
  account_.exports.push_back(record);
  return note({.exports = {std::move(record)}}, evidence::Durability::synced);
}

SessionAccount StepLedger::close() {
  account_.downloaded = {rule_.download.bytes - outflow_.room.bytes};
  return std::move(account_);
}

}  // namespace policyc::steps
