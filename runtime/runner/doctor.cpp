// The probe is a job like any other: this program, printing its version. It may always degrade, so
// that one run finds every shortfall and not only the first.
#include "runtime/runner/doctor.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>

#include "runtime/format/keys.h"
#include "runtime/sandbox/cgroup.h"
#include "runtime/sandbox/gvisor/host_side.h"
#include "runtime/sandbox/host_support.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/supervisor/network/broker_plan.h"
#include "runtime/supervisor/network/broker_run.h"
#include "runtime/acceptance/inspection_run.h"
#include "runtime/supervisor/watch.h"
#include "runtime/base/libexec.h"
#include "runtime/base/text.h"

namespace policyc::runner {
namespace {

constexpr const char* install_helpers =
    "install libexec/policyc beside the folder that holds policyrun, from the same build and "
    "executable by everyone";

Bundle probe_bundle(const std::string& host_folder) {
  Bundle bundle;
  bundle.process.workdir = "/";
  bundle.limits = {.memory = mebibytes(256),
                   .processes = 8,
                   .cpu_millicores = 1000,
                   .open_files = 64,
                   .time = seconds(60),
                   .cpu_time = seconds(60),
                   .log = kibibytes(64)};
  bundle.filters[host_architecture()].loaded = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  bundle.mounts = {{.kind = MountKind::proc, .path = "/proc"},
                   {.kind = MountKind::device, .path = "/dev/null", .source = "/dev/null"},
                   {.kind = MountKind::host, .path = "/folder", .source = host_folder},
                   {.kind = MountKind::scratch, .path = "/tmp", .size = mebibytes(1), .files = 8}};
  for (const char* tree : {"/usr", "/lib", "/lib64"}) {
    bundle.mounts.push_back({.path = tree, .source = tree, .executable = true, .optional = true});
  }
  return bundle;
}

Result<std::string> make_empty_folder() {
  const char* chosen = secure_getenv("TMPDIR");
  std::string folder = fmt::format(
      "{}/policyrun-doctor-{}", TRY(real_path(chosen != nullptr ? chosen : "/tmp")), random_hex(8));
  // Whatever the umask, a borrowed identity must be able to read it.
  if (mkdir(folder.c_str(), 0755) != 0 || chmod(folder.c_str(), 0755) != 0) {
    return fail_errno("cannot make {}", folder);
  }
  return folder;
}

Diagnosis refusal(std::string control, const std::string& message) {
  const std::size_t end = message.find(sandbox::before_remedy);
  return {std::move(control), Health::missing, message.substr(0, end),
          end == std::string::npos ? "" : message.substr(end + sandbox::before_remedy.size())};
}

class Examination {
 public:
  Examination(const HostSettings& settings, bool allow_degraded)
      : settings_(settings),
        allow_degraded_(allow_degraded),
        folder_(make_empty_folder()),
        bundle_(probe_bundle(folder_.value_or(""))) {}
  Examination(const Examination&) = delete;
  Examination& operator=(const Examination&) = delete;
  ~Examination() {
    if (folder_) rmdir(folder_->c_str());
  }

  std::vector<Diagnosis> run() {
    probed_ = run_probe();
    if (!probed_) probe_without_sandbox();
    std::vector<Diagnosis> found{sandbox(), inside("proc", "the job gets its own"), overlay(),
                                 landlock()};
    for (const char* limit : {"memory", "swap", "processes", "cpu", "cpu_time"}) {
      found.push_back(cgroup_limit(limit));
    }
    found.push_back(inspector());
    found.push_back(broker());
    found.push_back(unpacker());
    found.push_back(gvisor());
    return found;
  }

 private:
  Result<> run_probe() {
    if (!folder_) return Failure(folder_.error());
    TRY(stop_requests_.hold());
    const auto sandbox = TRY(sandbox::prepare_sandbox(plan_));
    sandbox::SealedSandbox sealed = TRY(sandbox->seal());
    protections_ = sealed.protections;
    return run_trial(bundle_, *sandbox, sealed);
  }

  Result<> run_trial(const Bundle& bundle, sandbox::Sandbox& sandbox, sandbox::SealedSandbox& sealed) {
    supervisor::LogSink printed;
    const supervisor::Observation seen =
        TRY(supervisor::start_and_watch({bundle, sandbox, sealed, printed, printed, stop_requests_}));
    TRY(sandbox.destroy());
    if (seen.termination.reason == EndReason::exited && seen.termination.exit_code == 0) return {};
    return fail("a trial job failed: {}", seen.termination.detail);
  }

  // The operator should learn of all problems at once, and these need no namespace.
  void probe_without_sandbox() {
    protections_ = {.allow_degraded = true};
    sandbox::Cgroup cgroup(cgroups_, plan_.name);
    has_probed_cgroups_ = cgroup.create(bundle_.limits, protections_).has_value();
    std::ignore = cgroup.remove();
    if (sandbox::landlock_abi() == 0) std::ignore = protections_.do_without(sandbox::missing_landlock());
  }

  [[nodiscard]] std::optional<Diagnosis> shortfall(const std::string& control) const {
    const auto found = std::ranges::find(protections_.shortfalls, control, &sandbox::Shortfall::control);
    if (found == protections_.shortfalls.end()) return std::nullopt;
    return Diagnosis{control, allow_degraded_ ? Health::degraded : Health::missing, found->cause,
                     found->remedy, found->substitute};
  }

  static Diagnosis unknown(const std::string& control) {
    return {control, Health::unknown, "it cannot be probed until a sandbox can be made"};
  }

  [[nodiscard]] Diagnosis sandbox() const {
    if (!probed_) return refusal("sandbox", probed_.error().message);
    return {"sandbox", Health::ok, "a trial job ran in namespaces, under seccomp"};
  }

  [[nodiscard]] Diagnosis inside(const std::string& control, const char* when_well) const {
    if (!probed_) return unknown(control);
    return shortfall(control).value_or(Diagnosis{control, Health::ok, when_well});
  }

  [[nodiscard]] Diagnosis overlay() const {
    Diagnosis found = inside("overlay", "sockets and FIFOs in mounted folders lead nowhere");
    if (found.health == Health::ok || found.health == Health::unknown) return found;
    // Only a policy that mounts a folder outside the system's trees needs it.
    found.health = Health::limited;
    found.substitute = "folders are bound read-only, so their sockets and FIFOs reach the host";
    return found;
  }

  [[nodiscard]] Diagnosis landlock() const {
    if (auto missing = shortfall("landlock")) return *missing;
    const int abi = sandbox::landlock_abi();
    const std::vector<std::string> gaps = sandbox::landlock_gaps(abi);
    if (gaps.empty()) return {"landlock", Health::ok, fmt::format("ABI {}", abi)};
    return {"landlock", Health::limited, fmt::format("ABI {} {}", abi, join(gaps, "; ")),
            "use Linux 6.12 or later"};
  }

  [[nodiscard]] Diagnosis cgroup_limit(const std::string& limit) const {
    if (auto missing = shortfall(limit)) return *missing;
    if (!has_probed_cgroups_) return unknown(limit);
    if (limit == "swap" && shortfall("memory")) {
      return {limit, Health::unknown, "it is limited only together with memory"};
    }
    return {limit, Health::ok, cgroups_.version == CgroupVersion::v1 ? "cgroup v1" : "cgroup v2"};
  }

  Result<> try_inspector(const supervisor::Helper& found) {
    const Fd empty = TRY(open_file(folder_.value_or(""), O_RDONLY | O_DIRECTORY));
    Receipt unused;
    const auto inspection = TRY(acceptance::Inspection::prepare(found, empty.get(), plan_, unused));
    TRY(inspection->run({}, stop_requests_));
    return {};
  }

  Diagnosis inspector() {
    const auto broken = [](const Error& error) {
      return Diagnosis{"inspector", Health::missing, error.message, install_helpers};
    };
    const auto found = supervisor::find_helper("inspector");
    if (!found) return broken(found.error());
    if (!probed_) return unknown("inspector");
    if (const auto ran = try_inspector(*found); !ran) return broken(ran.error());
    return {"inspector", Health::ok, found->program};
  }

  // It is granted nothing, so it connects to nothing.
  Result<> try_broker() {
    evidence::RunningFile no_journal;
    Receipt unused;
    supervisor::BrokerRun run(plan_, settings_, no_journal, unused, stop_requests_);
    TRY(run.prepare());
    TRY(run.start({}, {}));
    return run.finish();
  }

  Diagnosis broker() {
    // Only a policy with a `network` or `fetch` block needs it.
    const auto broken = [](const Error& error, const char* remedy) {
      return Diagnosis{"broker", Health::limited,
                       "jobs that use the network are refused: " + error.message, remedy};
    };
    const auto found = supervisor::find_helper("broker");
    if (!found) return broken(found.error(), install_helpers);
    if (const auto task = supervisor::broker_task(bundle_, settings_); !task)
      return broken(task.error(), "correct `network` in host.json");
    if (!probed_) return unknown("broker");
    if (const auto ran = try_broker(); !ran) return broken(ran.error(), install_helpers);
    return {"broker", Health::ok, found->program};
  }

  // No job needs it.
  static Diagnosis unpacker() {
    const auto program = find_helper_program("unpacker");
    if (program) return {"unpacker", Health::ok, *program};
    return {"unpacker", Health::limited, "images cannot be imported: " + program.error().message,
            install_helpers};
  }

  Result<> try_gvisor() {
    Bundle bundle = bundle_;
    bundle.boundary = BoundaryKind::gvisor;
    const sandbox::SandboxPlan plan = supervisor::side_plan(plan_, bundle, {"true"}, "/usr/bin/true");
    const auto sandbox = TRY(sandbox::prepare_sandbox(plan));
    sandbox::SealedSandbox sealed = TRY(sandbox->seal());
    return run_trial(bundle, *sandbox, sealed);
  }

  Diagnosis gvisor() {
    const auto runsc = sandbox::examine_runsc("");
    if (runsc && !probed_) return unknown("gvisor");
    const Result<> ran = runsc ? try_gvisor() : Failure(runsc.error());
    if (ran) {
      return {"gvisor", Health::ok,
              fmt::format("a trial job ran under {}, version {}, with {}", runsc->path,
                          runsc->flags.version, runsc->flags.platform)};
    }
    // Only a policy with `boundary = gvisor` needs it.
    Diagnosis found =
        refusal("gvisor", "jobs that ask for gVisor are refused: " + ran.error().message);
    found.health = Health::limited;
    return found;
  }

  const HostSettings& settings_;
  bool allow_degraded_;
  supervisor::StopRequests stop_requests_;
  Result<std::string> folder_;
  Bundle bundle_;
  sandbox::CgroupSite cgroups_ = sandbox::claim_cgroup_site();
  sandbox::SandboxPlan plan_{.bundle = bundle_,
                    .cgroups = cgroups_,
                    .name = "policyrun-doctor-" + random_hex(8),
                    .command = {"policyrun", "--version"},
                    .program = "/proc/self/exe",
                    .from_host = true,
                    .allow_degraded = true};
  Result<> probed_;
  sandbox::Protections protections_;
  bool has_probed_cgroups_ = true;
};

}  // namespace

std::vector<Diagnosis> examine_host(const HostSettings& settings, bool allow_degraded) {
  return Examination(settings, allow_degraded).run();
}

std::string_view to_string(Health health) {
  constexpr std::array names{"ok", "limited", "degraded", "missing", "unknown"};
  return names.at(static_cast<std::size_t>(health));
}

}  // namespace policyc::runner
