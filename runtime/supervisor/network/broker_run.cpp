#include "runtime/supervisor/network/broker_run.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "runtime/supervisor/network/broker_plan.h"
#include "runtime/supervisor/network/job_network.h"
#include "runtime/base/packet.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::supervisor {
namespace {

constexpr Duration answer_patience = seconds(30);
constexpr Duration end_patience = seconds(5);
constexpr std::size_t chunk_size = 1UL << 16;
constexpr int messages_in_a_turn = 64;

Duration after(Duration wait) { return {monotonic_time().milliseconds + wait.milliseconds}; }

Duration left_until(Duration deadline) {
  return {std::max<std::int64_t>(deadline.milliseconds - monotonic_time().milliseconds, 0)};
}

}  // namespace

Result<> BrokerRun::prepare() {
  helper_ = TRY(find_helper("broker"));
  const Bundle& job = job_plan_.bundle;
  const std::string task = broker::encode_broker_task(TRY(broker_task(job, settings_)));
  auto [ours, theirs] = TRY(make_packet_sockets());
  link_ = std::move(ours);
  const Duration life{fetch_patience.milliseconds + job.limits.time.milliseconds +
                      job.limits.grace.milliseconds + 2 * answer_patience.milliseconds};
  side_.emplace(broker_plan(job_plan_, helper_, life, theirs.get()), receipt_);
  sandbox_ = TRY(within("the broker", side_->prepare()));
  TRY(write_all(TRY(sandbox_->stage_standard_input()).get(), task));
  sealed_ = TRY(within("the broker", side_->seal()));
  return {};
}

Result<> BrokerRun::start(const std::vector<secrets::Credential>& credentials, const Redactor& redactor) {
  ledger_.redact(redactor);
  // With the listener closed, the kernel answers each denied call with ENOSYS.
  TRY(within("the broker", sandbox_->start()));
  is_started_ = true;
  fetch_deadline_ = after(fetch_patience);
  for (const auto& [secret, expires] : credentials) {
    TRY(send({broker::BrokerSignal::secret, secret.name, secret.value,
              static_cast<std::uint64_t>(left_until(expires).milliseconds)}));
  }
  const auto& proxy = settings_.network.upstream_proxy;
  return proxy ? send({.signal = broker::BrokerSignal::proxy, .text = *proxy}) : Result<>();
}

Result<> BrokerRun::fetch(const FetchRule& rule, sandbox::Sandbox& job) {
  const std::string path = fmt::format("/in/{}/{}", rule.name, rule.file);
  const Fd file = TRY(job.supply_file(path));
  TRY(download(rule, file.get()));
  // The digest is ours, so a broker that was taken over still cannot change a pinned file.
  lseek(file.get(), 0, SEEK_SET);
  const auto [digest, size] = TRY(measure_file(file.get(), rule.size));
  if (rule.digest && digest != *rule.digest) {
    return fail("{} has the digest {}, but the policy approves {} ({})", rule.url,
                to_string(digest), to_string(*rule.digest), rule.rule);
  }
  receipt_.fetched.push_back({rule.name, rule.url, path, digest, size});
  return {};
}

Result<> BrokerRun::download(const FetchRule& rule, int file) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  Fd body(ends[0]);
  TRY(send({.signal = broker::BrokerSignal::fetch, .name = rule.name, .descriptor = Fd(ends[1])}));
  std::string chunk(chunk_size, '\0');
  Size size;
  for (bool is_reported = false; body || !is_reported;) {
    if (TRY(wait(fetch_deadline_, body.get()))) {
      const auto message = TRY(hear());
      if (!message) continue;
      if (message->signal != broker::BrokerSignal::fetched) return lose("it sent a message out of turn");
      if (!message->text.empty()) return fail("{}", shortened(message->text, 1000));
      is_reported = true;
      continue;
    }
    const std::size_t length = TRY(read_some(body.get(), chunk.data(), chunk.size()));
    if (length == 0) body.reset();
    size.bytes += length;
    if (size > rule.size) return fail("it is larger than `size` ({})", to_string(rule.size));
    TRY(write_all(file, {chunk.data(), length}));
  }
  return {};
}

Result<> BrokerRun::serve(sandbox::Sandbox& job, std::vector<Fd> listeners) {
  if (listeners.empty()) return finish();
  for (std::size_t index = 0; index < listeners.size(); ++index) {
    TRY(send({.signal = broker::BrokerSignal::listener,
              .name = std::string(role_of(job_plan_.listeners.at(index))),
              .descriptor = std::move(listeners[index])}));
  }
  TRY(send({broker::BrokerSignal::serve}));
  const broker::BrokerMessage serving = TRY(await(broker::BrokerSignal::serving, after(answer_patience)));
  return write_all(TRY(job.supply_file(std::string(job_authority_path))).get(), serving.text);
}

Result<> BrokerRun::attend() {
  for (int turn = 0; turn < messages_in_a_turn && link_; ++turn) {
    if (turn > 0 && !wait_readable(link_.get(), {})) break;
    if (TRY(hear())) return lose("it sent a message out of turn");
  }
  return {};
}

void BrokerRun::wind_down() {
  if (link_ && !std::exchange(is_finishing_, true)) std::ignore = send({broker::BrokerSignal::finish});
}

Result<> BrokerRun::finish() {
  if (!is_started_) return side_ ? side_->destroy() : Result<>();
  wind_down();
  const Duration deadline = after(end_patience);
  while (link_) {
    if (!wait_readable(link_.get(), left_until(deadline)) || monotonic_time() > deadline) {
      lose("it did not answer");
    } else {
      std::ignore = hear();  // a fetch that was given up may still be reported
    }
  }
  if (health_) {
    wait_readable(sandbox_->end_descriptor(), end_patience);
    const auto end = sandbox_->kill().value_or(std::nullopt);
    if (!end || end->signalled || end->code != 0) lose("it ended");
  }
  is_started_ = false;
  TRY(side_->destroy());
  return health_;
}

Result<> BrokerRun::send(const broker::BrokerMessage& message) {
  // If it has ended, the next `hear` says so, after whatever it still reported.
  auto sent = broker::send_broker_message(link_.get(), message);
  if (sent || sent.error().system_code == EPIPE || sent.error().system_code == ECONNRESET)
    return {};
  return lose(sent.error().message);
}

Result<std::optional<broker::BrokerMessage>> BrokerRun::hear() {
  auto message = broker::receive_broker_message(link_.get());
  if (!message) return lose(message.error().message);
  if (!*message) {
    if (!is_finishing_) return lose("it ended");
    link_.reset();
    return std::nullopt;
  }
  const broker::BrokerSignal signal = (*message)->signal;
  if (signal == broker::BrokerSignal::fetched || signal == broker::BrokerSignal::serving) return message;
  if (auto taken = ledger_.take(std::move(**message)); !taken) return lose(taken.error().message);
  return std::nullopt;
}

Result<bool> BrokerRun::wait(Duration deadline, int other) {
  while (true) {
    if (const auto& cause = stop_requests_.check()) return fail("{}", *cause);
    if (monotonic_time() >= deadline) return fail("it took too long");
    std::array<pollfd, 3> watched{
        {{link_.get(), POLLIN, 0}, {other, POLLIN, 0}, {stop_requests_.descriptor(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(left_until(deadline).milliseconds));
    if (watched[0].revents != 0 || watched[1].revents != 0) return watched[0].revents != 0;
  }
}

Result<broker::BrokerMessage> BrokerRun::await(broker::BrokerSignal signal, Duration deadline) {
  while (true) {
    TRY(within("the broker", wait(deadline)));
    auto message = TRY(hear());
    if (!message) continue;
    if (message->signal != signal) return lose("it sent a message out of turn");
    return std::move(*message);
  }
}

// A broker that cannot be heard must forward nothing more.
Failure BrokerRun::lose(const std::string& how) {
  link_.reset();
  if (!health_) return Failure(health_.error());
  const bool is_gone = sandbox_->kill().has_value();
  const std::string said =
      is_gone ? read_all(sealed_->standard_error.get(), mebibytes(1)).value_or("") : "";
  health_ =
      fail("the broker failed: {}{}{}", how, said.empty() ? "" : ": ", shortened(trim(said), 500));
  return Failure(health_.error());
}

}  // namespace policyc::supervisor
