// The one interface to a sandbox, whatever its boundary.
//
//   prepare_sandbox → stage_* → seal → supply_file → start → (terminate, clear) → kill → destroy
//
// Nothing of the job runs before `start`, so a failure up to there is a clean refusal.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/sandbox/cgroup_site.h"
#include "runtime/sandbox/job_state.h"
#include "runtime/sandbox/loopback.h"
#include "runtime/sandbox/protections.h"
#include "runtime/sandbox/resource_usage.h"
#include "runtime/base/file.h"

namespace policyc::sandbox {

struct SandboxPlan {
  const Bundle& bundle;
  const CgroupSite& cgroups;
  std::string name;  // unique on this host
  std::vector<std::string> command;
  std::string program;  // in the job; with `from_host`, on the host
  bool from_host = false;
  int handed = -1;                         // becomes descriptor 3; a folder may be read through it
  std::vector<std::string> private_paths;  // on the host; no mount may expose them
  bool allow_degraded = false;
  std::map<std::string, std::string> generated{};  // the content of further generated files
  std::vector<Listener> listeners{};               // made on the sandbox's loopback, for the broker
  bool host_network = false;                       // for the broker itself
  std::string image_root{};                        // the stored tree of a pinned image
  std::string home{};                              // keeps what runsc says of itself
  BpfProgram filter_front{};  // runs before the bundle's filter, and hands over further calls
  // Called before anything is made that could outlive a crash. A failure ends the preparation.
  std::function<Result<>()> announce{};
};

struct FolderAllowance {
  Size size;
  std::uint64_t files = 0;
};

// A scratch folder, a writable input or /out. It stays readable after the job has ended.
struct WritableFolder {
  const Mount* mount;
  Fd folder;
  FolderAllowance allowance;
};

struct SealedSandbox {
  Fd program;  // open for reading, as the job will find it
  Fd standard_output;
  Fd standard_error;
  std::vector<WritableFolder> writable;
  Protections protections;
  std::vector<Fd> listeners{};  // in the plan's order
};

struct StartedJob {
  Fd denied_calls;  // where they arrive
  SupervisionTerms terms;
};

class Sandbox {
 public:
  Sandbox() = default;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  virtual ~Sandbox() = default;

  // Paths are the job's, beneath /code or /in. Close each file before `seal`.
  virtual Result<Fd> stage_file(const std::string& path, bool executable) = 0;
  virtual Result<> stage_link(const std::string& path, const std::string& target) = 0;
  virtual Result<Fd> stage_standard_input() = 0;
  // A folder as it was staged, whatever the job does. It stays readable after the job has ended.
  virtual Result<Fd> staged_folder(const std::string& path) = 0;
  // Lets the sandbox go on with sealing while the caller does something else. `seal` implies it.
  virtual Result<> end_staging() = 0;
  virtual Result<SealedSandbox> seal() = 0;
  // A new file in a `supplied` mount, open to read and write. Close it before `start`.
  virtual Result<Fd> supply_file(const std::string& path) = 0;

  virtual Result<StartedJob> start() = 0;
  // Becomes readable when the first process has ended, or there is other news for `hear`.
  [[nodiscard]] virtual int end_descriptor() const = 0;
  // Takes in some of that news, without waiting.
  virtual const JobState& hear() = 0;
  virtual ResourceUsage usage() = 0;

  // SIGTERM to every process.
  virtual void terminate() = 0;
  // SIGKILL to every process, from inside, so that the sandbox can still tell how the job ended.
  virtual void clear(bool list_survivors) = 0;
  // SIGKILL to whatever is left. Succeeds only once no process remains, and gives the first
  // process's own end if it had one.
  virtual Result<std::optional<ProcessEnd>> kill() = 0;
  // Succeeds only once nothing of the sandbox is left on the host.
  virtual Result<> destroy() = 0;
};

// The plan and what it refers to must outlive the sandbox.
Result<std::unique_ptr<Sandbox>> prepare_sandbox(const SandboxPlan& plan);

}  // namespace policyc::sandbox
