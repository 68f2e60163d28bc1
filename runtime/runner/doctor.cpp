// The host is examined by running a trial job like any other: this program, printing its version.
// It may always degrade, so that one run finds every shortfall and not only the first. Then each
// helper and each other boundary gets a trial of its own. The home is only read, apart from its
// cache of booted guests.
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

#include "runtime/acceptance/changes.h"
#include "runtime/acceptance/inspection.h"
#include "runtime/admission/signers.h"
#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/evidence/health.h"
#include "runtime/home/trust_store.h"
#include "runtime/runner/sandboxes.h"
#include "runtime/sandbox/boundaries/boundaries.h"
#include "runtime/sandbox/linux/cgroup.h"
#include "runtime/sandbox/linux/cgroup_parents.h"
#include "runtime/sandbox/linux/host_support.h"
#include "runtime/sandbox/linux/landlock.h"
#include "runtime/supervisor/network/broker_run.h"
#include "runtime/supervisor/session.h"

namespace policyc::runner {
namespace {

using sandbox::install_helpers;

Bundle trial_bundle(const std::string& host_folder) {
  Bundle bundle;
  bundle.process.workdir = "/";
  // A limit that is left out is zero, which means what jobs had before there was that limit.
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

Result<> run_trial(supervisor::Session& session, supervisor::LoadedCommand command) {
  supervisor::LogSink printed;
  const Termination end = TRY(session.run({command, printed, printed})).termination;
  TRY(session.close());
  if (end.reason == EndReason::exited && end.exit_code == 0) return {};
  return fail("a trial job failed: {}", end.detail);
}

Diagnosis diagnosis_of(std::string control, const Result<>& checked, std::string when_well) {
  if (checked) return {std::move(control), Health::ok, std::move(when_well)};
  return {std::move(control), Health::missing, checked.error().message, checked.error().remedy};
}

class Examination {
 public:
  Examination(const Home& home, const HostSettings& settings, bool allow_degraded)
      : home_(home),
        settings_(settings),
        allow_degraded_(allow_degraded),
        folder_(make_empty_folder()),
        bundle_(trial_bundle(folder_.value_or(""))) {}
  Examination(const Examination&) = delete;
  Examination& operator=(const Examination&) = delete;
  ~Examination() {
    if (folder_) rmdir(folder_->c_str());
  }

  std::vector<Diagnosis> run() {
    probed_ = run_probe();
    if (!probed_) probe_without_sandbox();
    std::vector<Diagnosis> found{
        diagnosis_of("sandbox", probed_, "a trial job ran in namespaces, under seccomp"),
        inside("proc", "the job gets its own"), overlay(), landlock()};
    for (const char* limit : {"memory", "swap", "processes", "cpu", "cpu_time"}) {
      found.push_back(cgroup_limit(limit));
    }
    found.push_back(inspector());
    found.push_back(differ());
    found.push_back(broker());
    found.push_back(unpacker());
    for (std::size_t index = 0; index < names_of(BoundaryKind{}).size(); ++index) {
      const auto kind = static_cast<BoundaryKind>(index);
      if (kind != bundle_.boundary) found.push_back(other_boundary(kind));
    }
    return found;
  }

 private:
  Result<> run_probe() {
    if (!folder_) return Failure(folder_.error());
    TRY(stop_requests_.defer_signals());
    const auto session = TRY(supervisor_.open_job({.bundle = bundle_}));
    const supervisor::LoadedCommand command =
        TRY(session->load({.arguments = {"policyrun", "--version"},
                           .program = "/proc/self/exe",
                           .program_is_on_host = true}));
    protections_ = session->sandbox().protections();
    return run_trial(*session, command);
  }

  // The operator should learn of all problems at once, and these need no namespace.
  void probe_without_sandbox() {
    protections_ = {.allow_degraded = true};
    sandbox::Cgroup cgroup(name_);
    has_probed_cgroups_ = cgroup.create(bundle_.limits, protections_).has_value();
    std::ignore = cgroup.remove();
    if (sandbox::landlock_abi() == 0)
      std::ignore = protections_.do_without(sandbox::missing_landlock());
  }

  [[nodiscard]] std::optional<Diagnosis> shortfall(const std::string& control) const {
    const auto found =
        std::ranges::find(protections_.shortfalls, control, &sandbox::Shortfall::control);
    if (found == protections_.shortfalls.end()) return std::nullopt;
    return Diagnosis{control, allow_degraded_ ? Health::degraded : Health::missing, found->cause,
                     found->remedy, found->substitute};
  }

  static Diagnosis unknown(const std::string& control) {
    return {control, Health::unknown, "it cannot be probed until a sandbox can be made"};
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
    const bool is_v1 = sandbox::cgroup_parents().version == CgroupVersion::v1;
    return {limit, Health::ok, is_v1 ? "cgroup v1" : "cgroup v2"};
  }

  Result<> try_inspector() {
    const Fd empty = TRY(open_file(folder_.value_or(""), O_RDONLY | O_DIRECTORY));
    TRY(acceptance::Inspector(supervisor_).run({}, empty.get()));
    return {};
  }

  Diagnosis inspector() {
    const auto broken = [](const Error& error) {
      return Diagnosis{"inspector", Health::missing, error.text(), install_helpers};
    };
    const auto found = supervisor::find_helper("inspector");
    if (!found) return broken(found.error());
    if (!probed_) return unknown("inspector");
    if (const auto ran = try_inspector(); !ran) return broken(ran.error());
    return {"inspector", Health::ok, found->program};
  }

  Result<> try_differ() {
    const Fd empty = TRY(open_file(folder_.value_or(""), O_RDONLY | O_DIRECTORY));
    TRY(acceptance::run_differ({}, empty.get(), empty.get(), supervisor_));
    return {};
  }

  // Only a policy with `changes` needs it.
  Diagnosis differ() {
    const auto found = supervisor::find_helper("differ");
    if (found && !probed_) return unknown("differ");
    const Result<> ran = found ? try_differ() : Failure(found.error());
    if (ran) return {"differ", Health::ok, found->program};
    return {"differ", Health::limited,
            "jobs that export their changes are refused: " + ran.error().text(), install_helpers};
  }

  // It is granted nothing, so it connects to nothing.
  Result<> try_broker() {
    evidence::Journal no_journal;
    supervisor::BrokerRun run(supervisor_, bundle_);
    TRY(run.prepare(settings_));
    TRY(run.start(no_journal, {}, {}));
    return run.finish();
  }

  Diagnosis broker() {
    // Only a policy with a `network` or `fetch` block needs it.
    const auto broken = [](const Error& error, const char* remedy) {
      return Diagnosis{"broker", Health::limited,
                       "jobs that use the network are refused: " + error.text(), remedy};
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

  // Gives what that boundary alone had to do without.
  Result<std::optional<sandbox::Shortfall>> try_boundary(BoundaryKind kind) {
    Bundle bundle = bundle_;
    bundle.boundary = kind;
    const auto guest = needs_guest(bundle) ? TRY(latest_guest(home_)) : std::nullopt;
    const OpenImage checked = guest ? TRY(open_image(home_, *guest)) : OpenImage{};
    sandbox::HostTerms terms = host_terms(home_, "", guest);
    supervisor::Supervisor own({.name = name_, .allow_degraded = true, .guest = terms.guest},
                               stop_requests_);
    const auto session = TRY(own.open_job({.bundle = bundle}));
    const supervisor::LoadedCommand command = TRY(session->load({{"true"}, "/usr/bin/true"}));
    std::optional<sandbox::Shortfall> lacking;
    for (const sandbox::Shortfall& it : session->sandbox().protections().shortfalls) {
      if (!shortfall(it.control)) lacking = it;
    }
    TRY(run_trial(*session, command));
    return lacking;
  }

  Diagnosis other_boundary(BoundaryKind kind) {
    const std::string control(policyc::to_string(kind));
    const sandbox::Boundary& boundary = sandbox::boundary_of(kind);
    const Result<std::string> installed = boundary.examine_host();
    if (installed && !probed_) return unknown(control);
    const auto ran = installed ? try_boundary(kind) : Failure(installed.error());
    if (const auto lacking = ran.value_or(std::nullopt)) {
      return {control, Health::limited,
              fmt::format("a trial job ran, but this host cannot enforce `{}`: {}",
                          lacking->control, lacking->cause),
              lacking->remedy, lacking->substitute};
    }
    if (ran) return {control, Health::ok, "a trial job ran under " + *installed};
    // Only a policy that names it needs it.
    return {control, Health::limited,
            fmt::format("jobs that ask for {} are refused: {}", traits_of(kind).title,
                        ran.error().message),
            ran.error().remedy};
  }

  const Home& home_;
  const HostSettings& settings_;
  bool allow_degraded_;
  supervisor::StopRequests stop_requests_;
  Result<std::string> folder_;
  Bundle bundle_;
  std::string name_ = "policyrun-doctor-" + random_hex(8);
  supervisor::Supervisor supervisor_{{.name = name_, .allow_degraded = true}, stop_requests_};
  Result<> probed_;
  sandbox::Protections protections_;
  bool has_probed_cgroups_ = true;
};

std::vector<std::string> paths_in(const std::string& folder, std::string_view ending) {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>{})) {
    if (name.ends_with(ending)) paths.push_back(join_path(folder, name));
  }
  return paths;
}

Result<> check_evidence(const Home& home, const HostSettings& settings) {
  TRY(evidence::check_log_end(home));
  TRY(evidence::check_log_chain(home));
  return evidence::check_log_quota(home, settings.evidence_bytes);
}

Result<> check_disks(const Home& home) {
  TRY(evidence::check_disk_room(home.path()));
  return path_exists(home.evidence()) ? evidence::check_disk_room(home.evidence()) : Result<>();
}

Result<> check_role(const TrustStore& trust, const std::string& role) {
  const std::string* revoked = nullptr;
  for (const auto& [id, key] : trust.keys) {
    if (std::ranges::count(key.roles, role) == 0) continue;
    if (!key.revoked) return {};
    revoked = &id;
  }
  if (revoked == nullptr) return {};
  return with_advice(
      fail("key {} is revoked, and no other has the role `{}`", revoked->substr(0, 16), role),
      "trust a new key with `policyrun trust add`");
}

// A gateway keeps its private key in the home, and its bundles in a folder there.
Result<> check_gateways(const Home& home, const TrustStore& trust, const HostSettings& settings) {
  for (const std::string& path : paths_in(home.path(), ".key")) {
    const auto key = read_private_key(path);
    const auto trusted = key ? trust.keys.find(key->public_key().id()) : trust.keys.end();
    if (trusted != trust.keys.end() && trusted->second.revoked)
      return with_advice(fail("the key {} is revoked", path),
                         "remove it, and give its gateway a new one");
  }
  for (const std::string& state : paths_in(home.path(), "")) {
    for (const std::string& path : paths_in(state + "/bundles", ".bundle")) {
      const auto bundle = read_envelope(path, bundle_payload_type);
      const auto published =
          bundle ? admission::check_published(*bundle, trust, settings) : Result<>();
      if (published || published.error().kind != ErrorKind::signer_revoked) continue;
      return with_advice(fail("a gateway offers {}, whose signer's key is revoked", path),
                         "build it with another key or take it off offer, and restart the gateway");
    }
  }
  return {};
}

// A revocation is for ever, so a revoked key is a fault only while something still needs it.
Result<> check_keys(const Home& home, const HostSettings& settings) {
  const TrustStore trust = TRY(read_trust(home));
  TRY(check_gateways(home, trust, settings));
  for (const std::string& role : settings.bundle_roles) TRY(check_role(trust, role));
  return check_role(trust, "approver");
}

}  // namespace

std::vector<Diagnosis> examine_host(const Home& home, const HostSettings& settings,
                                    bool allow_degraded) {
  return Examination(home, settings, allow_degraded).run();
}

std::vector<Diagnosis> examine_home(const Home& home, const HostSettings& settings) {
  return {diagnosis_of("evidence", check_evidence(home, settings),
                       "the log is unbroken, and within its quota"),
          diagnosis_of("disk", check_disks(home), "the home has room"),
          diagnosis_of("keys", check_keys(home, settings), "none that is still needed is revoked")};
}

std::string_view to_string(Health health) {
  constexpr std::array names{"ok", "limited", "degraded", "missing", "unknown"};
  return names.at(static_cast<std::size_t>(health));
}

}  // namespace policyc::runner
