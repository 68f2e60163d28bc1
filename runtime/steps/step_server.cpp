#include "runtime/steps/step_server.h"

#include <algorithm>

#include "runtime/base/parts.h"
#include "runtime/base/text.h"
#include "runtime/format/listed_links.h"

namespace policyc::steps {
namespace {

constexpr Duration stepper_patience = seconds(60);
// A holder that reads no answers, or a stepper that reads no steps, is sent no more of them.
constexpr std::size_t backlog_limit = 16UL << 20;

pollfd wanted_of(const FrameLink& link, bool reads) {
  return {link.descriptor(),
          static_cast<short>((reads ? POLLIN : 0) | (link.unsent() > 0 ? POLLOUT : 0)), 0};
}

bool has_news(const pollfd& seen) { return (seen.revents & ~POLLOUT) != 0; }

}  // namespace

StepServer::StepServer(const Bundle& bundle, SessionHost& host, StepLedger& ledger, Fd caller,
                       StepperLink stepper)
    : bundle_(bundle),
      host_(host),
      ledger_(ledger),
      caller_(std::move(caller), call_size_limit),
      link_(std::move(stepper)),
      running_(bundle, stepper_, caller_, ledger.outflow(),
               [this](StepRecord& record) { return end_step(record); }),
      quiet_until_(monotonic_time() + (link_.listener ? stepper_patience : Duration{})) {
  if (link_.has_interpreter) running_.adopt_interpreter();
}

StepServer::Watched StepServer::wanted() const {
  if (!is_open_) return {{{-1, 0, 0}, {link_.listener.get(), POLLIN, 0}}};
  const bool takes_calls = !is_closing_ && caller_.unsent() + stepper_.unsent() < backlog_limit;
  return {wanted_of(caller_, takes_calls), wanted_of(stepper_, true)};
}

Instant StepServer::deadline() const {
  return running_.any_is_running() && !is_closing_ ? running_.deadline() : quiet_until_;
}

void StepServer::wind_down() {
  link_ = {};
  caller_ = {};
}

Result<> StepServer::greet() {
  if (link_.listener) TRY(link_.accept());
  is_open_ = true;
  TRY(ledger_.open());
  if (bundle_.session->interpreter != Interpreter::none)
    TRY(check_links(interpreter_task(bundle_)));
  if (bundle_.session->interpreter != Interpreter::none && !bundle_.session->preload.empty())
    running_.start_interpreter();
  queue(caller_, CallKind::opened, 0, joined_parts({ledger_.id(), to_string(ledger_.latest())}));
  quiet_until_ = monotonic_time() + bundle_.session->idle;
  return {};
}

Result<> StepServer::attend(const Watched& seen, const supervisor::Troubles& troubles) {
  troubles_ = &troubles;
  if (link_.listener && seen[1].revents == 0)
    return fail("the process that runs its steps did not start");
  if (!is_open_) {
    TRY(greet());
  } else if (has_news(seen[1])) {
    TRY(hear_stepper());
  }
  if (has_news(seen[0])) TRY(hear_caller());
  if (is_closing_ && monotonic_time() >= quiet_until_)
    return fail("the process that runs its steps did not end");
  if (!is_closing_) TRY(running_.keep_time());
  if (!running_.any_is_running() && !is_closing_ && monotonic_time() >= quiet_until_) {
    was_idle_ = true;
    TRY(begin_closing());
  }
  // A failure to send shows again as the end of that socket.
  std::ignore = stepper_.flush(Blocking::no);
  std::ignore = caller_.flush(Blocking::no);
  return {};
}

Result<> StepServer::hear_stepper() {
  if (!stepper_.receive(Blocking::no)) {
    stepper_ = {};
    return is_closing_ ? Result<>() : fail("{}", supervisor::stepper_was_lost);
  }
  while (const auto frame = TRY(stepper_.next())) TRY(running_.take(*frame));
  return {};
}

Result<> StepServer::hear_caller() {
  if (!caller_.receive(Blocking::no)) {
    caller_ = {};
    return is_closing_ ? Result<>() : fail("the session's holder has gone");
  }
  while (const auto call = TRY(caller_.next())) {
    if (!is_closing_) TRY(take_call(*call));
  }
  return {};
}

Result<> StepServer::refuse(std::uint32_t call, const Error& error, ErrorKind kind) {
  Error refusal = error;
  if (kind != ErrorKind::other) refusal.kind = kind;
  queue(caller_, CallKind::refusal, call, encode_refusal(refusal));
  return {};
}

// A link that the job makes later needs a folder that it can both write and execute, where it could
// as well put the program itself.
Result<> StepServer::check_links(const stepper::TaskSpec& task) const {
  for (const std::string& program : task.programs) {
    if (const auto checked = check_entry_links(program, task.arguments, host_.request(), bundle_);
        !checked)
      return of_kind(ErrorKind::forbidden, Failure(checked.error()));
  }
  return {};
}

Result<> StepServer::begin_closing() {
  TRY(host_.check_not_revoked());
  ledger_.add_to_last_step(troubles_->take_limit_events());
  is_closing_ = true;
  quiet_until_ = monotonic_time() + stepper_patience;
  stepper::queue(stepper_, stepper::Signal::quit, 0);
  return {};
}

Result<> StepServer::take_call(const Frame& call) {
  const auto kind = static_cast<CallKind>(call.kind);
  if (kind == CallKind::export_outputs) return export_outputs(call.number, call.bytes);
  if (kind == CallKind::close) {
    closing_status_ = static_cast<int>(
        std::min<std::uint64_t>(parse_unsigned(call.bytes).value_or(0), UINT8_MAX));
    return begin_closing();
  }
  if (kind != CallKind::step && kind != CallKind::wait)
    return fail("the session's holder spoke out of turn");
  const auto [patience, subject] = TRY(decode_call(call.bytes));
  if (kind == CallKind::step) return take_step(call.number, patience, subject);
  TRY(host_.check_not_revoked());
  const Result<> awaited =
      running_.await(parse_unsigned(subject).value_or(0), call.number, patience);
  return awaited ? awaited : refuse(call.number, awaited.error());
}

// A step that is refused leaves no trace, and its number is still free.
Result<> StepServer::take_step(std::uint32_t call, Patience patience, const std::string& text) {
  const auto envelope = parse_envelope(text);
  if (!envelope || envelope->payload_type != step_payload_type)
    return refuse(call, {"this is not a signed step"}, ErrorKind::invalid_proposal);
  // The payload is parsed only after its signatures are checked.
  auto signers = TRY(host_.check_signers(*envelope)).found;
  if (!signers) return refuse(call, signers.error(), ErrorKind::forbidden);
  const auto step = parse_step(envelope->payload);
  if (!step) return refuse(call, step.error(), ErrorKind::invalid_proposal);
  const auto admit = [&]() -> Result<StepPlan> {
    TRY(ledger_.check_place(*step));
    StepPlan plan = TRY(plan_step(step->action, bundle_, !ledger_.outflow().redactor.is_idle()));
    TRY(check_links(plan.task));
    TRY(ledger_.check_budgets(plan));
    if (plan.kind != StepKind::network) TRY(running_.check_room(plan, step->action));
    return plan;
  };
  const Result<StepPlan> plan = admit();
  if (!plan) return refuse(call, plan.error());

  const bool only_looks =
      plan->kind == StepKind::read || plan->kind == StepKind::list || plan->kind == StepKind::stat;
  const auto durability = host_.has_network() && !only_looks ? evidence::Durability::synced
                                                             : evidence::Durability::unsynced;
  StepRecord record =
      TRY(ledger_.begin(*plan, digest_of(envelope->payload), std::move(*signers), durability));
  queue(caller_, CallKind::admitted, call);
  if (plan->kind == StepKind::network) return close_network(call, std::move(record));
  TRY(running_.start(std::move(record), *plan, step->action));
  if (step->action.background) patience.time = {};
  return running_.await(step->number, call, patience);
}

Result<> StepServer::close_network(std::uint32_t call, StepRecord record) {
  TRY(host_.close_network());
  record.end = StepEnd::done;
  TRY(end_step(record));
  queue(caller_, CallKind::answer, call, encode_answer({std::move(record)}));
  return {};
}

Result<> StepServer::end_step(StepRecord& record) {
  if (!is_closing_) quiet_until_ = monotonic_time() + bundle_.session->idle;
  std::ranges::move(troubles_->take_limit_events(), std::back_inserter(record.limit_events));
  return ledger_.end(record, troubles_->denials, host_.network_denials());
}

Result<> StepServer::export_outputs(std::uint32_t call, const std::string& folder) {
  TRY(host_.check_not_revoked());
  if (exports_tried_ == bundle_.session->exports) {
    return refuse(
        call,
        {fmt::format("the session has made all its `exports` ({}); closing it exports once more",
                     exports_tried_)},
        ErrorKind::forbidden);
  }
  ++exports_tried_;
  const Result<Envelope> exported =
      TRY(host_.export_outputs({.number = ledger_.export_count() + 1, .after = ledger_.latest()},
                               folder, ledger_.outflow().leaked, [&](const ExportRecord& record) {
                                 return ledger_.add_export(record);
                               }));
  quiet_until_ = monotonic_time() + bundle_.session->idle;
  if (!exported) return refuse(call, exported.error(), ErrorKind::conflict);
  queue(caller_, CallKind::exported, call, encode_envelope(*exported));
  return {};
}

}  // namespace policyc::steps
