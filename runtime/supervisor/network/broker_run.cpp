#include "runtime/supervisor/network/broker_run.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <tuple>
#include <utility>

#include "runtime/base/hasher.h"
#include "runtime/base/packet.h"
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/supervisor/network/job_network.h"
#include "runtime/supervisor/network/trust_files.h"

namespace policyc::supervisor {
namespace {

using broker::BrokerMessage;
using broker::BrokerSignal;

constexpr Duration fetch_patience = seconds(300);  // for all of a job's fetches together
constexpr Duration answer_patience = seconds(30);
constexpr Duration end_patience = seconds(5);
// For what a job wrote to a stream just before it exited.
constexpr Duration upload_patience = seconds(3);
constexpr std::size_t chunk_size = 1UL << 16;
constexpr int messages_in_a_turn = 64;
constexpr Size host_file_limit = mebibytes(16);
constexpr Size room_for_metadata = mebibytes(1024);

// Debian and Alpine; Fedora; openSUSE.
constexpr std::array system_certificates{"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem"};

Result<std::string> trusted_certificates(const HostSettings& settings) {
  std::string certificates;
  if (const auto& file = settings.network.ca_file) {
    certificates = from_saved_text(TRY(within("`ca_file`", read_file(*file, host_file_limit))));
    if (!certificates.contains("-----BEGIN CERTIFICATE-----"))
      return fail("`ca_file`: {} holds no certificate in PEM form", *file);
    certificates += '\n';
  }
  const auto* const system = std::ranges::find_if(system_certificates, path_exists);
  if (system != system_certificates.end()) certificates += TRY(read_file(*system, host_file_limit));
  // Comments between certificates may be in any encoding, and the task is JSON.
  std::erase_if(certificates, [](char byte) { return (byte & 0x80) != 0; });
  return certificates;
}

// The broker resolves names as the host does.
std::map<std::string, std::string> resolver_files() {
  std::map<std::string, std::string> files;
  for (const char* path : {"/etc/resolv.conf", "/etc/hosts"})
    files[path] = read_file(path, host_file_limit).value_or("");
  // A static program can load no other source of names.
  files["/etc/nsswitch.conf"] = "hosts: files dns\n";
  return files;
}

// The broker's own bundle, with time enough for this job and a place for each of `files`.
Bundle fitted_to_job(Bundle bundle, const Bundle& served,
                     const std::map<std::string, std::string>& files) {
  const Limits& job = served.limits;
  // It holds each package whole until it is checked, and a growing buffer is briefly there twice.
  for (const NetworkRule& network : served.broker.networks) {
    if (!network.packages.empty())
      bundle.limits.memory.bytes += (2 * network.download.bytes) + room_for_metadata.bytes;
  }
  bundle.limits.time = fetch_patience + job.time + job.grace + 2 * answer_patience;
  bundle.limits.cpu_time = 2 * bundle.limits.time;
  for (const auto& [path, content] : files) {
    if (std::ranges::count(bundle.mounts, path, &Mount::path) == 0)
      bundle.mounts.push_back({.kind = MountKind::generated, .path = path});
  }
  return bundle;
}

Digest digest_of_terms(std::string task, const std::map<std::string, std::string>& files) {
  for (const auto& [path, content] : files) add_part(task, content);
  return digest_of(task);
}

Failure broker_failed(std::string_view how, const ServiceEnd& ended) {
  const std::string& said = ended.complaints;
  return fail("the broker failed: {}{}{}", how, said.empty() ? "" : ": ",
              shortened(trim(said), 500));
}

}  // namespace

Result<broker::BrokerTask> broker_task(const Bundle& job, const HostSettings& settings) {
  return broker::BrokerTask{job.broker, settings.network.hosts, TRY(trusted_certificates(settings)),
                            job.limits.time};
}

Result<> BrokerRun::prepare(const HostSettings& settings) {
  helper_ = TRY(find_helper("broker"));
  const std::string task = broker::encode_broker_task(TRY(broker_task(job_, settings)));
  auto [ours, theirs] = TRY(make_packet_sockets());
  link_ = std::move(ours);
  const auto files = resolver_files();
  proxy_ = settings.network.upstream_proxy;
  told_ = digest_of_terms(task, files);
  helper_.bundle = fitted_to_job(std::move(helper_.bundle), job_, files);
  const sandbox::SandboxSpec spec{
      .bundle = helper_.bundle, .generated = files, .host_network = true};
  session_ = TRY(within("the broker", supervisor_.open_helper(spec)));
  command_ = TRY(within("the broker", helper_.load_into(*session_, task, theirs.get())));
  return {};
}

bool BrokerRun::is_current(const HostSettings& settings) const {
  const auto task = broker_task(job_, settings);
  return task && settings.network.upstream_proxy == proxy_ &&
         digest_of_terms(broker::encode_broker_task(*task), resolver_files()) == told_;
}

Result<> BrokerRun::start(evidence::Journal& journal,
                          const std::vector<secrets::Credential>& credentials,
                          const Redactor& redactor) {
  ledger_.open(journal, redactor);
  TRY(within("the broker", session_->start_service(*command_)));
  is_started_ = true;
  fetch_deadline_ = monotonic_time() + fetch_patience;
  for (const auto& [secret, expires] : credentials) {
    TRY(send({BrokerSignal::secret, secret.name, secret.value,
              static_cast<std::uint64_t>(time_until(expires).count())}));
  }
  return proxy_ ? send({.signal = BrokerSignal::proxy, .text = *proxy_}) : Result<>();
}

Result<FetchedFile> BrokerRun::fetch(const FetchRule& rule, sandbox::Sandbox& job) {
  const std::string path = fmt::format("/in/{}/{}", rule.name, rule.file);
  Measured body;
  TRY(job.stage(path, false, [&](int file) -> Result<> {
    body = TRY(download(rule, file));
    return {};
  }));
  if (rule.digest && body.digest != *rule.digest) {
    return fail("{} has the digest {}, but the policy approves {} ({})", rule.url,
                to_string(body.digest), to_string(*rule.digest), rule.rule);
  }
  return FetchedFile{rule.name, rule.url, path, body.digest, body.size};
}

// The body comes through a pipe and is hashed here, so a broker that was taken over still cannot
// change a pinned file.
Result<Measured> BrokerRun::download(const FetchRule& rule, int file) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  Fd body(ends[0]);
  TRY(send({.signal = BrokerSignal::fetch, .name = rule.name, .descriptor = Fd(ends[1])}));
  std::string chunk(chunk_size, '\0');
  Hasher hasher;
  Size size;
  for (bool is_reported = false; body || !is_reported;) {
    if (TRY(wait(fetch_deadline_, body.get()))) {
      const auto message = TRY(receive());
      if (!message) continue;
      if (message->signal != BrokerSignal::fetched) return lose("it sent a message out of turn");
      if (!message->text.empty()) return fail("{}", shortened(message->text, 1000));
      is_reported = true;
      continue;
    }
    const std::size_t length = TRY(read_some(body.get(), chunk.data(), chunk.size()));
    if (length == 0) body.reset();
    size.bytes += length;
    if (size > rule.size) return fail("it is larger than `size` ({})", to_string(rule.size));
    hasher.add({chunk.data(), length});
    TRY(write_all(file, {chunk.data(), length}));
  }
  return Measured{hasher.finish(), size};
}

Result<> BrokerRun::inform(sandbox::Sandbox& job, std::vector<AdvisoryDatabase> databases) {
  for (const PackageRule& packages : job_.broker.packages) {
    for (const std::string& path : packages.lockfiles) {
      const std::size_t end = path.find('/', path.starts_with("/in/") ? 4 : 1);
      const Fd folder = TRY(job.staged_folder(path.substr(0, end)));
      TRY(send({.signal = BrokerSignal::lockfile,
                .name = packages.name,
                .descriptor = TRY(open_beneath(folder.get(), path.substr(end + 1), O_RDONLY))}));
    }
  }
  return renew_advisories(std::move(databases));
}

Result<> BrokerRun::renew_advisories(std::vector<AdvisoryDatabase> databases) {
  for (auto& [heading, index, size] : databases) {
    const std::string version = file_version(AT_FDCWD, descriptor_path(index.get()));
    if (std::exchange(advisory_versions_[heading.ecosystem], version) == version) continue;
    ledger_.note_advisories(heading.ecosystem, heading.as_of);
    TRY(send({.signal = BrokerSignal::advisories,
              .number = size.bytes,
              .descriptor = std::move(index)}));
  }
  return {};
}

Result<> BrokerRun::serve(sandbox::Sandbox& job, std::vector<Fd> sockets) {
  if (sockets.empty()) return finish();
  const std::vector<sandbox::Listener> listeners = network_listeners(job_.broker);
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    const NetworkRule* stream = stream_of(job_.broker, listeners.at(index));
    TRY(send({.signal = BrokerSignal::listener,
              .name = std::string(stream != nullptr ? "stream" : role_of(listeners.at(index))),
              .text = stream != nullptr ? stream->name : "",
              .descriptor = std::move(sockets[index])}));
  }
  TRY(send({BrokerSignal::serve}));
  const BrokerMessage serving =
      TRY(await(BrokerSignal::serving, monotonic_time() + answer_patience));
  const auto files = TRY(trust_files(serving.text));
  for (const auto& file : files) {
    TRY(job.stage(std::string(file.first), false,
                  [&](int staged) { return write_all(staged, file.second); }));
  }
  return {};
}

Result<> BrokerRun::attend() {
  for (int turn = 0; turn < messages_in_a_turn && link_; ++turn) {
    if (turn > 0 && !wait_readable(link_.get(), {})) break;
    if (TRY(receive())) return lose("it sent a message out of turn");
  }
  return {};
}

void BrokerRun::wind_down() {
  ledger_.note_stop();
  ask_to_finish({});
}

void BrokerRun::ask_to_finish(Duration patience) {
  if (!link_ || std::exchange(is_finishing_, true)) return;
  std::ignore = send(
      {.signal = BrokerSignal::finish, .number = static_cast<std::uint64_t>(patience.count())});
}

Result<> BrokerRun::finish() {
  if (std::exchange(is_started_, false)) hear_last_words();
  if (session_) TRY(std::exchange(session_, nullptr)->close());
  return health_;
}

// Tells the broker to end, and takes what it still has to report.
void BrokerRun::hear_last_words() {
  ask_to_finish(upload_patience);
  const Instant deadline = monotonic_time() + upload_patience + end_patience;
  while (link_) {
    if (!wait_readable(link_.get(), time_until(deadline)) || monotonic_time() > deadline) {
      lose("it did not answer");
    } else {
      std::ignore = receive();  // a fetch that was given up may still be reported
    }
  }
  if (!health_) return;
  const ServiceEnd ended = session_->end_service(end_patience);
  if (!ended.end || ended.end->signalled || ended.end->code != 0)
    health_ = broker_failed("it ended", ended);
}

Result<> BrokerRun::send(const BrokerMessage& message) {
  // If it has ended, the next `receive` says so, after whatever it still reported.
  auto sent = broker::send_broker_message(link_.get(), message);
  if (sent || sent.error().system_code == EPIPE || sent.error().system_code == ECONNRESET)
    return {};
  return lose(sent.error().message);
}

Result<std::optional<BrokerMessage>> BrokerRun::receive() {
  auto message = broker::receive_broker_message(link_.get());
  if (!message) return lose(message.error().message);
  if (!*message) {
    if (!is_finishing_) return lose("it ended");
    link_.reset();
    return std::nullopt;
  }
  const BrokerSignal signal = (*message)->signal;
  if (signal == BrokerSignal::fetched || signal == BrokerSignal::serving) return message;
  const auto& decision = (*message)->decision;
  const bool is_awaited =
      signal == BrokerSignal::forwarding && decision && broker::may_change_something(*decision);
  if (auto taken = ledger_.take(std::move(**message)); !taken) return lose(taken.error().message);
  if (is_awaited) TRY(send({BrokerSignal::noted}));
  return std::nullopt;
}

Result<bool> BrokerRun::wait(Instant deadline, int other) {
  StopRequests& stop_requests = supervisor_.stop_requests();
  while (true) {
    if (const auto& cause = stop_requests.check()) return fail("{}", *cause);
    if (monotonic_time() >= deadline) return fail("it took too long");
    std::array<pollfd, 3> watched{
        {{link_.get(), POLLIN, 0}, {other, POLLIN, 0}, {stop_requests.descriptor(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(time_until(deadline).count()));
    if (watched[0].revents != 0 || watched[1].revents != 0) return watched[0].revents != 0;
  }
}

Result<BrokerMessage> BrokerRun::await(BrokerSignal signal, Instant deadline) {
  while (true) {
    TRY(within("the broker", wait(deadline)));
    auto message = TRY(receive());
    if (!message) continue;
    if (message->signal != signal) return lose("it sent a message out of turn");
    return std::move(*message);
  }
}

// A broker that cannot be heard must forward nothing more.
Failure BrokerRun::lose(const std::string& how) {
  link_.reset();
  if (health_) health_ = broker_failed(how, session_->end_service({}));
  return Failure(health_.error());
}

}  // namespace policyc::supervisor
