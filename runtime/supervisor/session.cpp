#include "runtime/supervisor/session.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/format/envelope.h"
#include "runtime/sandbox/boundaries/boundaries.h"
#include "runtime/supervisor/limit_meter.h"
#include "runtime/supervisor/watch.h"

namespace policyc::supervisor {
namespace {

constexpr Size complaint_limit = kibibytes(64);
constexpr const char* helper_suffix = "-check";
constexpr int helpers_shared_descriptor = 3;

// False if the sandbox had nothing to tell.
bool collect_complaints(sandbox::Sandbox& sandbox, Instant deadline, std::string& complaints) {
  const auto events = sandbox.next_events(deadline, {});
  for (const sandbox::Event& event : events) {
    const auto* printed = std::get_if<sandbox::Printed>(&event);
    if (printed != nullptr && printed->stream == sandbox::Stream::error &&
        complaints.size() < complaint_limit.bytes) {
      complaints += printed->bytes;
    }
  }
  return !events.empty();
}

}  // namespace

Result<std::unique_ptr<Session>> Supervisor::open_job(sandbox::SandboxSpec spec) {
  sandbox::HostTerms terms = terms_;
  // Most jobs get a helper, so its cgroups are named along with the job's.
  if (terms.announce) {
    terms.announce = [this](const std::vector<std::string>& of_job) {
      std::vector<std::string> cgroups;
      for (const std::string& cgroup : of_job)
        cgroups.insert(cgroups.end(), {cgroup, cgroup + helper_suffix});
      return terms_.announce(cgroups);
    };
  }
  return open(std::move(spec), std::move(terms));
}

Result<std::unique_ptr<Session>> Supervisor::open_helper(sandbox::SandboxSpec spec) {
  sandbox::HostTerms terms = terms_;
  terms.announce = nullptr;
  terms.name += helper_suffix;
  for (int number = 2; names_in_use_.contains(terms.name); ++number)
    terms.name = fmt::format("{}{}-{}", terms_.name, helper_suffix, number);
  return open(std::move(spec), std::move(terms));
}

bool Supervisor::wake() {
  terms_.waits = false;
  return std::ranges::all_of(open_, [](Session* session) { return session->sandbox().wake(); });
}

Result<std::unique_ptr<Session>> Supervisor::open(sandbox::SandboxSpec spec,
                                                  sandbox::HostTerms terms) {
  const Bundle& bundle = spec.bundle;
  std::string name = terms.name;
  auto sandbox =
      TRY(sandbox::boundary_of(bundle.boundary).prepare(std::move(spec), std::move(terms)));
  names_in_use_.insert(name);
  return std::unique_ptr<Session>(new Session(*this, bundle, std::move(name), std::move(sandbox)));
}

Session::Session(Supervisor& supervisor, const Bundle& bundle, std::string name,
                 std::unique_ptr<sandbox::Sandbox> sandbox)
    : supervisor_(supervisor),
      bundle_(bundle),
      name_(std::move(name)),
      sandbox_(std::move(sandbox)) {
  supervisor_.open_.insert(this);
}

Session::~Session() { std::ignore = close(); }

Result<LoadedCommand> Session::load(const sandbox::JobCommand& command) {
  TRY(sandbox_->load(command));
  std::vector<std::string>& degraded = supervisor_.degraded_;
  for (const std::string& control : sandbox_->protections().degraded) {
    if (std::ranges::count(degraded, control) == 0) degraded.push_back(control);
  }
  return LoadedCommand();
}

Result<Observation> Session::run(const Step& step) {
  const Instant started = monotonic_time();
  TRY(denials_ ? sandbox_->begin() : spawn());
  if (step.once_started) step.once_started();
  return watch_job(*sandbox_, bundle_, step, supervisor_.stop_requests_, *denials_, started);
}

Result<> Session::start_early(LoadedCommand /*command*/) { return spawn(); }

Result<> Session::spawn() {
  denials_.emplace(bundle_.filters[host_architecture()], TRY(sandbox_->spawn()));
  return {};
}

Result<> Session::watch_early(Instant deadline, std::span<pollfd> others) {
  do {
    for (const sandbox::Event& event : sandbox_->next_events(deadline, others)) {
      if (std::holds_alternative<sandbox::StateChanged>(event)) continue;
      const auto* refused = std::get_if<sandbox::RefusedCall>(&event);
      if (refused == nullptr || !denials_) return fail("it printed something before it had a job");
      const DenialLedger::Ruling ruling = denials_->judge(*refused);
      if (const auto* fatal = std::get_if<FatalCall>(&ruling)) return fail("{}", fatal->why);
      sandbox_->answer(*refused, std::get<sandbox::CallAnswer>(ruling));
    }
    const sandbox::JobState& state = sandbox_->state();
    if (state.first_end || state.was_killed_for_call || state.is_over())
      return fail("it ended before it had a job");
    if (std::ranges::any_of(others, &pollfd::revents)) return {};
  } while (monotonic_time() < deadline);
  if (!denials_) return {};
  LimitMeter meter(bundle_.limits, *sandbox_, false);
  for (const auto& cause : {meter.sample_folders(), meter.sample_usage()}) {
    if (cause) return fail("{}", cause->detail);
  }
  return {};
}

Result<> Session::start_service(LoadedCommand /*command*/) {
  TRY(sandbox_->spawn());
  sandbox_->ignore_refused_calls();
  return {};
}

ServiceEnd Session::end_service(Duration patience) {
  ServiceEnd ended;
  const sandbox::JobState& state = sandbox_->state();
  const Instant deadline = monotonic_time() + patience;
  while (!state.first_end && !state.is_over() && monotonic_time() < deadline)
    collect_complaints(*sandbox_, deadline, ended.complaints);
  if (!sandbox_->kill()) return ended;
  while (collect_complaints(*sandbox_, monotonic_time(), ended.complaints)) {
  }
  ended.end = state.first_end;
  return ended;
}

Result<> Session::close() {
  if (name_.empty()) return {};
  supervisor_.open_.erase(this);
  auto destroyed = sandbox_->destroy();
  // A name whose cgroup may be left is not used again.
  if (destroyed) supervisor_.names_in_use_.erase(name_);
  if (!destroyed) supervisor_.cleanup_ = destroyed;
  name_.clear();
  return destroyed;
}

Result<LoadedCommand> Helper::load_into(Session& session, std::string_view task, int shared) const {
  const Fd input = TRY(memory_file(task));
  // Otherwise a helper that was taken over could fill the host's memory through it.
  if (fcntl(input.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    return fail_errno("cannot make a helper's task read-only");
  return session.load(
      {.arguments = {base_name(program)},
       .program = program,
       .program_is_on_host = true,
       .lent_descriptors = {{STDIN_FILENO, input.get()}, {helpers_shared_descriptor, shared}}});
}

Result<Helper> find_helper(std::string_view name) {
  Helper helper{TRY(find_helper_program(name))};
  const std::string policy = TRY(libexec_path(fmt::format("{}.json", name)));
  const std::string context = fmt::format("the {}'s policy", name);
  const std::string payload = TRY(within(context, read_file(policy, envelope_size_limit)));
  helper.bundle = TRY(within(context, parse_bundle(payload)));
  return helper;
}

std::vector<std::string> helper_files(std::string_view name) {
  return {find_helper_program(name).value_or(""),
          libexec_path(fmt::format("{}.json", name)).value_or("")};
}

}  // namespace policyc::supervisor
