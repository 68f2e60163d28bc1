// The one interface to a sandbox, whatever separates it from the host.
//
// A `Boundary` makes a `Sandbox` from a bundle alone. Files and a command come later:
//
//   prepare → stage… → seal → load → spawn → next_events… → kill → snapshot → destroy
//
// One that is made before its job is known goes through `warm_up` and `wake` after `prepare`. It
// may also start the runtime's own program between those two, and take its files afterwards:
//
//   prepare → warm_up → load → spawn → next_events… → wake → stage… → seal → begin → next_events…
//
// Nothing of the job runs before `spawn`, so a failure up to there is a clean refusal. No operation
// gives out a descriptor that belongs to the job, because none could leave a virtual machine.
#pragma once

#include <poll.h>

#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/bundle.h"
#include "runtime/sandbox/events.h"
#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

// A socket on the sandbox's loopback, on which the broker serves the job.
struct Listener {
  std::string address;     // IPv4, or IPv6 without brackets
  std::uint16_t port = 0;  // zero for a raw socket, which sees attempts at closed ports
  bool is_udp = false;
};

// What is in a sandbox.
struct SandboxSpec {
  const Bundle& bundle;                              // it must outlive the sandbox
  std::string image_root{};                          // the stored tree of a pinned image
  std::map<std::string, std::string> layer_roots{};  // by name; one that is missing is empty
  std::map<std::string, std::string> generated{};    // the content of further generated files
  std::vector<Listener> listeners{};
  bool host_network = false;  // for the broker itself
};

// The kernel that a virtual machine boots.
struct StoredGuest {
  Digest digest;
  std::string root;       // its stored tree
  std::string snapshots;  // a folder for the boundary to keep booted guests in
};

// The terms on which this host gives a sandbox.
struct HostTerms {
  std::string name;                          // unique on this host
  std::vector<std::string> private_paths{};  // no mount may expose them
  bool allow_degraded = false;
  bool waits = false;        // its job is not known yet
  std::string cache_file{};  // where a boundary may keep what is slow to learn about this host
  std::optional<StoredGuest> guest{};
  // Told the cgroups that a crash would leave, before they are made. A failure ends `prepare`.
  std::function<Result<>(const std::vector<std::string>& cgroups)> announce{};
};

struct JobCommand {
  std::vector<std::string> arguments;
  std::string program;             // a path in the job
  std::optional<Digest> digest{};  // what `program` must hold; none only for the runtime's own
  bool observes_paths = false;     // gives `PathTried` events
  bool starts_early = false;       // before the sandbox's files; its time counts from `begin`
  // These two are for the runtime's own programs, which run behind `process`.
  bool program_is_on_host = false;
  // The host's descriptors, by the number that each gets: 0 or 3. A folder may be read through one.
  std::map<int, int> lent_descriptors{};
};

// How a started job's refused calls reach the supervisor.
struct CallTerms {
  // They come by seccomp notification. So a signal can take one back, and the job must be kept
  // from adding a listener of its own.
  bool are_notified = false;
  bool kernel_kills = false;  // otherwise the supervisor carries out `kill` rules
};

// Writes a file's bytes to `sink`, in order. It must not keep `sink`.
using Content = std::function<Result<>(int sink)>;

struct SmallFile {
  std::string path;
  bool executable = false;
  std::optional<timespec> modified{};
  std::string content{};
};

struct StagedTime {
  std::string path;
  timespec modified;
};

// What a job has written, as acceptance reads it.
class WrittenFiles {
 public:
  WrittenFiles() = default;
  WrittenFiles(const WrittenFiles&) = delete;
  WrittenFiles& operator=(const WrittenFiles&) = delete;
  virtual ~WrittenFiles() = default;

  // A folder on the host with what the job left in the writable mount at `path`. A sandbox's can
  // change until `kill`, and stays readable after `destroy`.
  virtual Result<Fd> snapshot(const std::string& path) = 0;
  // Puts a file at `path`, which is relative to /out, in place of whatever the job left there or in
  // its way. Ask once that cannot change. `snapshot`'s folders then show it.
  virtual Result<> put_output(const std::string& path, const Content& content) = 0;
};

class Sandbox : public WrittenFiles {
 public:
  // For one that `waits`. Returns once the set-up is done, and `likely_program` is hashed.
  virtual Result<> warm_up(const std::string& likely_program) = 0;
  // Ends the waiting. False if `prepare` would now make a different sandbox, or refuse one.
  virtual bool wake() = 0;

  // Paths are the job's, beneath /code or /in. After `seal`, only a `supplied` mount takes files.
  virtual Result<> stage(const std::string& path, bool executable, const Content& content) = 0;
  // Quicker than one `stage` for each.
  virtual Result<> stage_small(std::span<const SmallFile> files) = 0;
  virtual Result<> stage_link(const std::string& path, const std::string& target) = 0;
  virtual Result<> stage_folder(const std::string& path) = 0;
  // Of files, folders and links that are staged already. No link is followed.
  virtual Result<> stage_times(std::span<const StagedTime> times) = 0;
  virtual Result<> stage_standard_input(const Content& content) = 0;
  // A folder on the host with what is staged at `path`, whatever the job does.
  virtual Result<Fd> staged_folder(const std::string& path) = 0;
  // Ends the staging, and gives the job its private copy of each writable input.
  virtual Result<> seal() = 0;

  // Does all that can fail before the program starts, and hashes the program on the host. It
  // implies `seal`, unless the command `starts_early`. A sandbox takes one command.
  virtual Result<> load(const JobCommand& command) = 0;
  // Complete after `load`.
  [[nodiscard]] virtual const Protections& protections() const = 0;
  // After `load`: sockets on which the job's connections arrive, in the order of the spec's.
  virtual std::vector<Fd> take_listeners() = 0;
  // Returns once the loaded program runs.
  virtual Result<CallTerms> spawn() = 0;
  // For a program that started early. It implies `seal`, and no file can be staged afterwards.
  virtual Result<> begin() = 0;

  // Waits until something happens, one of the caller's `others` is ready, or the deadline. A job
  // cannot keep this from returning. After `kill` it gives the rest of what was printed.
  virtual std::vector<Event> next_events(Instant deadline, std::span<pollfd> others) = 0;
  [[nodiscard]] virtual const JobState& state() const = 0;
  virtual void answer(const RefusedCall& refused, CallAnswer answer) = 0;
  // Where calls are notified, a `MissedCalls` event follows. Ask again only after that.
  virtual void count_missed_calls() = 0;
  // From now on each refused call fails with ENOSYS, and gives no event.
  virtual void ignore_refused_calls() = 0;
  virtual ResourceUsage usage() = 0;
  // Much cheaper than `usage`. It grows when a process is killed for memory, or a fork is refused.
  // Nothing if only `usage` can tell.
  virtual std::optional<std::uint64_t> count_refusals() = 0;
  // Cheap enough for every millisecond. The order is always the same.
  virtual Result<std::vector<FolderUsage>> folder_usage() = 0;

  // SIGTERM to every process.
  virtual void terminate() = 0;
  // SIGKILL to every process, from inside, so that the sandbox can still tell how the job ended.
  virtual void kill_from_inside(bool list_survivors) = 0;
  // SIGKILL to whatever is left. Succeeds only once no process remains.
  virtual Result<> kill() = 0;
  // How often the job tried to reach something beyond its loopback, if that is known. It may be
  // asked after `destroy`.
  [[nodiscard]] virtual std::optional<std::uint64_t> attempts_to_leave() const = 0;
  // Succeeds only once no process, mount or cgroup of the sandbox is left on the host.
  virtual Result<> destroy() = 0;
};

// What a boundary can observe. It enforces every setting of a bundle, or else `prepare` fails.
struct Abilities {
  bool observes_paths = false;
  std::vector<std::string> unobserved{};  // enforced but never reported; the receipt lists them
};

class Boundary {
 public:
  Boundary() = default;
  Boundary(const Boundary&) = delete;
  Boundary& operator=(const Boundary&) = delete;
  virtual ~Boundary() = default;

  [[nodiscard]] virtual Abilities abilities() const = 0;
  // The programs of this host that a sandbox runs by itself.
  [[nodiscard]] virtual std::vector<std::string> installed_files() const = 0;
  // For `doctor`: what it would run jobs under on this host, or why it cannot.
  [[nodiscard]] virtual Result<std::string> examine_host() const = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<Sandbox>> prepare(SandboxSpec spec,
                                                                 HostTerms terms) const = 0;
};

}  // namespace policyc::sandbox
