#include "runtime/gateway/core/notifier.h"

#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/gateway/remote/http_client.h"
#include "runtime/gateway/store/event_log.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {
namespace {

constexpr Duration notice_patience = seconds(10);
constexpr std::size_t most_unsent_notices = 1000;
constexpr int notice_tries = 3;

// It has none of the proposer's own words, which a chat program would show as markup. Slack and its
// likes show `text`.
std::string notice_of(const JobRecord& record) {
  return canonical_json(
      Json::Object{{"event", "job_waiting"},
                   {"job_id", record.id},
                   {"policy", record.policy},
                   {"caller", record.caller},
                   {"tenant", record.tenant},
                   {"expires", to_string(record.expires)},
                   {"text", fmt::format("Job {} of {} waits for approval under the policy {}.",
                                        record.id, record.caller, record.policy)}});
}

Result<> post_notice(const std::string& address, const std::string& notice) {
  const HttpClient client{TRY(parse_endpoint(address))};
  const Instant deadline = monotonic_time() + notice_patience;
  const net::Head head =
      TRY(client.call({.method = "POST", .json = notice, .patience = notice_patience},
                      [&](const net::Head& /*head*/, std::string_view /*piece*/) -> Result<> {
                        return monotonic_time() < deadline ? Result<>()
                                                           : fail("its answer does not end");
                      }));
  return head.status / 100 == 2 ? Result<>() : fail("it answered {}", head.status);
}

}  // namespace

void Notifier::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  closed_.notify_all();
  thread_.close();
}

void Notifier::send_with_retries(std::string_view way, const std::string& id,
                                 const std::function<Result<>()>& send) {
  Result<> sent;
  for (int tries = 0; tries < notice_tries; ++tries) {
    {
      std::unique_lock lock(mutex_);
      if (closed_.wait_for(lock, seconds(tries), [&] { return is_closed_; })) return;
    }
    sent = send();
    if (sent) return log_event("notified", {{"job_id", id}, {"by", way}});
  }
  warn(fmt::format("the `notify` {} failed for job {}: {}", way, id, sent.error().message));
}

void Notifier::announce(const JobRecord& record) {
  const auto config = offers_.config();
  if (config->notify.command.empty() && !config->notify.webhook) return;
  if (unsent_ >= most_unsent_notices)
    return warn("too many notices are unsent, so none is sent for job " + record.id);
  ++unsent_;
  thread_.post([this, config, id = record.id, notice = notice_of(record)] {
    const Notification& notify = config->notify;
    if (!notify.command.empty()) {
      send_with_retries("command", id, [&]() -> Result<> {
        // What it printed may hold its own secret, such as a chat program's address.
        if (run_program(notify.command, notice + "\n", notice_patience, parent_path(config->path)))
          return {};
        return fail("it did not exit with 0 in time");
      });
    }
    if (notify.webhook)
      send_with_retries("webhook", id, [&] { return post_notice(*notify.webhook, notice); });
    --unsent_;
  });
}

}  // namespace policyc::gateway
