#include "runtime/gateway/e2b/sandbox.h"

#include <csignal>

#include <climits>
#include "runtime/base/path.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/gateway/core/cluster.h"

namespace policyc::gateway::e2b {
namespace {

// A session may also end by a limit, or be closed through another transport.
constexpr Duration sweep_interval = seconds(10);

Cause cause_of_errno(std::uint64_t number) {
  switch (number) {
    case ENOENT:
      return Cause::not_found;
    case EEXIST:
      return Cause::exists;
    case EACCES:
    case EPERM:
    case EROFS:
      return Cause::forbidden;
    case ENOSPC:
    case EDQUOT:
      return Cause::no_space;
    default:
      return Cause::invalid;
  }
}

OrRefusal<steps::StepAnswer> as_caller_now(
    const Call& call, const std::function<AnswerOrRefusal(const Caller&)>& ask) {
  const CallerPointer caller = call.gateway.as_now(*call.caller);
  if (!caller) return std::unexpected(refusal_of(caller_has_changed()));
  AnswerOrRefusal answer = ask(*caller);
  if (answer) return std::move(*answer);
  Refusal refused = refusal_of(answer.error());
  if (!call.gateway.sessions().is_open(call.sandbox->id)) refused.cause = Cause::ended;
  return std::unexpected(std::move(refused));
}

}  // namespace

std::string make_token(Gateway& gateway, const std::string& sandbox_id, const Caller& holder) {
  if (gateway.cluster() == nullptr) return random_hex(32);
  const std::string text = fmt::format("{}.{}", random_hex(32), holder.name);
  return fmt::format("{}.{}", text, gateway.cluster()->link.tag_for(sandbox_id + " " + text));
}

CallerPointer holder_of_token(Gateway& gateway, const std::string& sandbox_id,
                              std::string_view token) {
  const std::size_t first = token.find('.');
  const std::size_t last = token.rfind('.');
  if (first == last ||
      !gateway.cluster()->link.has_tag(fmt::format("{} {}", sandbox_id, token.substr(0, last)),
                                       token.substr(last + 1)))
    return nullptr;
  return gateway.caller_named(token.substr(first + 1, last - first - 1));
}

Sandboxes::~Sandboxes() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Sandboxes::add(const SandboxPointer& sandbox) {
  const std::scoped_lock lock(mutex_);
  by_id_[sandbox->id] = sandbox;
  if (!thread_.joinable()) thread_ = std::thread([this] { close_late_ones(); });
}

void Sandboxes::set_end(Sandbox& sandbox, Timestamp ends) {
  {
    const std::scoped_lock lock(sandbox.mutex);
    sandbox.ends = ends;
  }
  const std::scoped_lock lock(mutex_);
  has_changed_ = true;
  changed_.notify_one();
}

SandboxPointer Sandboxes::find(const std::string& id) {
  if (!gateway_.sessions().is_open(id)) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

std::vector<SandboxPointer> Sandboxes::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<SandboxPointer> sandboxes;
  sandboxes.reserve(by_id_.size());
  for (const auto& [id, sandbox] : by_id_) sandboxes.push_back(sandbox);
  return sandboxes;
}

bool Sandboxes::close(const SandboxPointer& sandbox, Duration wait) {
  {
    const std::scoped_lock lock(mutex_);
    if (by_id_.erase(sandbox->id) == 0) return false;
  }
  gateway_.sessions().close(*sandbox->creator, sandbox->id, wait);
  return true;
}

void Sandboxes::close_late_ones() {
  while (true) {
    Duration pause = sweep_interval;
    for (const SandboxPointer& sandbox : all()) {
      std::unique_lock lock(sandbox->mutex);
      const Duration left = sandbox->ends - current_time();
      lock.unlock();
      if (left > Duration{} && gateway_.sessions().is_open(sandbox->id)) {
        pause = std::min(pause, left);
      } else {
        close(sandbox, {});
      }
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, pause,
                      [&] { return std::exchange(has_changed_, false) || is_closed_; });
    if (is_closed_) return;
  }
}

OrRefusal<steps::StepAnswer> Call::act(StepAction action, steps::Patience patience) const {
  return as_caller_now(*this, [&](const Caller& now) {
    return gateway.sessions().act(now, sandbox->id, std::move(action), patience);
  });
}

OrRefusal<steps::StepAnswer> Call::await(std::uint64_t step, Duration patience) const {
  return as_caller_now(*this, [&](const Caller& now) {
    return gateway.sessions().await_step(now, sandbox->id, step, {patience, true});
  });
}

OrRefusal<steps::StepAnswer> Call::carry_out(StepAction action) const {
  steps::StepAnswer answer = E2B_TRY(act(std::move(action)));
  if (auto failure = failure_in(answer)) return std::unexpected(std::move(*failure));
  if (answer.record.end == StepEnd::unfinished)
    return refuse(Cause::failed, "another call has taken the step's answer");
  return answer;
}

OrRefusal<> Call::check_not_elsewhere(const std::string& sandbox_id) const {
  auto elsewhere = gateway.cluster() != nullptr ? gateway.cluster()->detour_for(*caller, sandbox_id)
                                                : std::nullopt;
  if (!elsewhere) return {};
  if (auto& detour = elsewhere->detour) detour->is_repeatable = head.method == "GET";
  return std::unexpected(refusal_of(*elsewhere));
}

OrRefusal<std::string> Call::path_of(const std::string& given) const {
  const ProcessRules& process = sandbox->bundle->process;
  if (given.empty() || given.size() >= PATH_MAX || find_invalid_utf8(given))
    return refuse(Cause::invalid, fmt::format("a path is 1 to {} bytes of UTF-8", PATH_MAX - 1));
  std::string path = join_path(process.workdir, given);
  if (given == "~" || given.starts_with("~/")) {
    const auto home = process.environment.find("HOME");
    if (home == process.environment.end())
      return refuse(Cause::invalid, "the policy sets no HOME for `~` to stand for");
    path = home->second + given.substr(1);
  }
  // Only the sandbox knows where ".." leads after a link.
  return (path + "/").contains("/../") ? path : normalise_path(path);
}

std::optional<std::uint64_t> Call::time_allowed() const {
  const auto given = values_of(head.fields, "connect-timeout-ms");
  const std::uint64_t milliseconds = given.empty() ? 0 : parse_unsigned(given[0]).value_or(0);
  return milliseconds == 0 ? std::nullopt : std::optional(((milliseconds - 1) / 1000) + 1);
}

std::optional<Refusal> failure_in(const steps::StepAnswer& answer) {
  if (answer.record.end == StepEnd::failed)
    return Refusal{cause_of_errno(answer.system_error), std::string(trim(answer.errors))};
  if (answer.record.end == StepEnd::time)
    return Refusal{Cause::late,
                   "it passed its time-out or the policy's `step_time`, and was ended"};
  if (answer.dropped == 0) return std::nullopt;
  return Refusal{
      Cause::too_large,
      "the answer is larger than 16MiB, or than what is left of the policy's `download`"};
}

}  // namespace policyc::gateway::e2b
