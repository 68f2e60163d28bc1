#include "runtime/broker/control.h"

#include <poll.h>
#include <unistd.h>

#include <sys/mman.h>
#include <algorithm>

#include "runtime/base/console.h"
#include "runtime/broker/fetch.h"
#include "runtime/broker/listeners.h"

namespace policyc::broker {
namespace {

constexpr std::size_t fetch_error_limit = 1000;

class Control {
 public:
  explicit Control(const BrokerTask& task)
      : task_(task), job_{.rules = task.rules, .dialer = Dialer(task)} {}

  Result<> compile_schemas() {
    for (const NetworkRule& network : task_.rules.networks) {
      for (const RequestRule& rule : network.allow) {
        if (!rule.schema) continue;
        job_.schemas.emplace(&rule, TRY(within(rule.rule, Schema::parse(*rule.schema))));
      }
    }
    return {};
  }

  Result<> obey() {
    net::Watched link{Fd(broker_link_descriptor)};
    std::vector<BrokerMessage> postponed;
    job_.reporter.on_other_message([&](BrokerMessage message) {
      postponed.push_back(std::move(message));
      link.wake();
    });
    while (true) {
      for (BrokerMessage& message : std::exchange(postponed, {})) TRY(take(std::move(message)));
      // Receiving would stop every task while it waits.
      if (pollfd ready{link.get(), POLLIN, 0}; poll(&ready, 1, 0) <= 0) {
        link.wait(net::Readiness::readable);
        continue;
      }
      auto message = TRY(receive_broker_message(link.get()));
      if (!message) return fail("the supervisor is gone");
      TRY(take(std::move(*message)));
    }
  }

 private:
  Result<> take(BrokerMessage message) {
    switch (message.signal) {
      case BrokerSignal::secret: {
        const SecretRule* rule = task_.rules.find_secret(message.name);
        if (rule == nullptr) return fail("no rule has the secret {}", message.name);
        const Duration lifetime{static_cast<std::int64_t>(message.number)};
        return job_.keyring.add(*rule, message.text, net::from_now(lifetime));
      }
      case BrokerSignal::proxy:
        return job_.dialer.use_proxy(message.text);
      case BrokerSignal::fetch:
        return start_fetch(message.name, std::move(message.descriptor));
      case BrokerSignal::lockfile:
        job_.packages[message.name].locked.merge(
            locked_checksums(TRY(read_all(message.descriptor.get(), lockfile_size_limit))));
        return {};
      case BrokerSignal::advisories:
        return map_advisories(message.descriptor.get(), {message.number});
      case BrokerSignal::listener:
        listeners_.push_back(std::move(message));
        return {};
      case BrokerSignal::serve:
        return serve();
      case BrokerSignal::finish:
        await_uploads(job_, net::from_now(Duration{static_cast<std::int64_t>(message.number)}));
        job_.reporter.abandon_all();
        _exit(0);
      default:
        return fail("a message came out of turn");
    }
  }

  Result<> map_advisories(int file, Size size) {
    const void* start = mmap(nullptr, size.bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED) return fail_errno("cannot read the advisories");
    const std::string_view index(static_cast<const char*>(start), size.bytes);
    job_.advisories[TRY(read_advisory_heading(index, size)).ecosystem] = index;
    return {};
  }

  Result<> start_fetch(const std::string& name, Fd pipe) {
    const auto rule = std::ranges::find(task_.rules.fetches, name, &FetchRule::name);
    if (rule == task_.rules.fetches.end()) return fail("no rule has the fetch {}", name);
    return net::start_task([this, rule, pipe = std::make_shared<Fd>(std::move(pipe))] {
      const Result<> fetched = fetch(job_, *rule, pipe->get());
      pipe->reset();
      Reporter::send(
          {BrokerSignal::fetched, rule->name,
           fetched ? "" : job_.reporter.safe(fetched.error().message, fetch_error_limit)});
    });
  }

  Result<> serve() {
    if (job_.authority) return fail("it is serving already");
    job_.authority = TRY(Authority::create(task_.time));
    for (const NetworkRule& network : task_.rules.networks)
      job_.budgets.try_emplace(&network, network, job_.reporter, monotonic_time());
    for (BrokerMessage& listener : listeners_)
      TRY(start_listener(job_, listener.name, listener.text, std::move(listener.descriptor)));
    Reporter::send({.signal = BrokerSignal::serving, .text = job_.authority->certificate_pem()});
    return {};
  }

  const BrokerTask& task_;
  JobContext job_;
  std::vector<BrokerMessage> listeners_;
};

}  // namespace

Result<> run_broker(const BrokerTask& task) {
  TRY(check_destinations(task.rules));
  Control control(task);
  TRY(control.compile_schemas());
  TRY(net::start_task([&control] {
    // Other tasks are in the middle of their work, so nothing is unwound.
    print_error("policyc-broker", control.obey().error().message);
    _exit(1);
  }));
  net::run_tasks();
  return {};
}

}  // namespace policyc::broker
