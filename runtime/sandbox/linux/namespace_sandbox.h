// A sandbox of Linux namespaces, from the supervisor's side. It talks to two parties in turn: the
// trusted set-up (set_up.h) until that is done, and then process 1 (guest/protocol.h).
//
// A boundary that builds on it says how the set-up goes, and how refused calls travel.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/linux/entry_check.h"
#include "runtime/sandbox/linux/input_copier.h"
#include "runtime/sandbox/linux/network_counters.h"
#include "runtime/sandbox/linux/sampling.h"
#include "runtime/sandbox/linux/set_up.h"

namespace policyc::sandbox {

class NamespaceSandbox : public Sandbox {
 public:
  NamespaceSandbox(SandboxSpec spec, HostTerms terms);
  NamespaceSandbox(const NamespaceSandbox&) = delete;
  NamespaceSandbox& operator=(const NamespaceSandbox&) = delete;
  ~NamespaceSandbox() override;

  // Returns once files can be staged. `first_program` is the file for process 1.
  Result<> prepare(const std::string& first_program);

  Result<> warm_up(const std::string& likely_program) override;
  bool wake() final;
  Result<> stage(const std::string& path, bool executable, const Content& content) final;
  Result<> stage_small(std::span<const SmallFile> files) final;
  Result<> stage_link(const std::string& path, const std::string& target) final;
  Result<> stage_folder(const std::string& path) final;
  Result<> stage_times(std::span<const StagedTime> times) final;
  Result<> stage_standard_input(const Content& content) final;
  Result<Fd> staged_folder(const std::string& path) final;
  Result<> seal() final;
  Result<> load(const JobCommand& command) override;
  [[nodiscard]] const Protections& protections() const final { return protections_; }
  std::vector<Fd> take_listeners() final { return std::move(listeners_); }
  Result<CallTerms> spawn() final;
  Result<> begin() final;
  std::vector<Event> next_events(Instant deadline, std::span<pollfd> others) final;
  [[nodiscard]] const JobState& state() const final { return state_; }
  void ignore_refused_calls() final { refused_calls_.reset(); }
  ResourceUsage usage() override;
  std::optional<std::uint64_t> count_refusals() override { return cgroup_.count_refusals(); }
  Result<std::vector<FolderUsage>> folder_usage() final;
  void terminate() final;
  void kill_from_inside(bool list_survivors) final;
  Result<> kill() final;
  Result<Fd> snapshot(const std::string& path) final;
  Result<> put_output(const std::string& path, const Content& content) final;
  [[nodiscard]] std::optional<std::uint64_t> attempts_to_leave() const override {
    return network_counters_.attempts_to_leave();
  }
  Result<> destroy() final;

 protected:
  [[nodiscard]] const Bundle& bundle() const { return spec_.bundle; }
  [[nodiscard]] const std::vector<Listener>& listeners() const { return spec_.listeners; }
  [[nodiscard]] const Cores& cores() const { return claim_.cores(); }
  // Tells process 1 all but the command.
  [[nodiscard]] Result<> send_task_ahead() const;
  // Negative before `spawn`, and once no process is left that could call.
  [[nodiscard]] int refused_calls() const { return refused_calls_.get(); }

  virtual Result<> create_cgroup(Cgroup& cgroup, Protections& protections) const = 0;
  // Runs in the new namespaces, and returns only if it fails.
  virtual Result<> set_up(SetUp& steps) const = 0;
  // From the text of `started`.
  virtual Result<CallTerms> take_call_terms(std::string_view text) = 0;
  // Called when `refused_calls` is readable. It must not wait.
  virtual void receive_call(std::vector<Event>& events) = 0;

 private:
  enum class Phase : std::uint8_t { setting_up, set_up, loading, loaded, started, destroyed };

  struct WritableFolder {
    const Mount* mount;
    Fd folder;
    FolderAmount allowance;
  };

  Result<> announce_and_create_cgroup();
  Result<pid_t> start_set_up();
  Result<> await_set_up();
  Result<> take_from_set_up(Message<SetUpSignal> message);
  Result<GuestMessage> await_guest(GuestSignal signal);
  template <typename T>
  Result<T> explained(Result<T> received);
  [[nodiscard]] Result<std::string> sources_version() const;
  Result<int> folder_for(const std::string& path);
  Result<> start_copier();
  void close_staging();
  void hear_guest(std::size_t most_messages);
  void add_process_sample(Size in_sockets);

  SandboxSpec spec_;
  HostTerms terms_;
  Phase phase_ = Phase::setting_up;
  bool is_sealed_ = false;
  bool starts_early_ = false;
  std::string sources_when_made_;  // if it waits
  CoreClaim claim_ = CoreClaim::for_job(spec_.bundle);
  std::optional<EntryCheck> entry_;
  Cgroup cgroup_;
  Protections protections_;
  HostIdentity identity_;
  Fd first_process_;  // a pidfd
  SetUpChannel set_up_;
  GuestChannel guest_;

  Fd root_;  // writable
  Fd standard_input_;
  // Lists are sorted, so most files share a folder with the one before.
  std::pair<std::string, Fd> last_folder_;
  std::map<std::string, Fd> staged_;
  std::vector<WritableFolder> writable_;
  std::unique_ptr<InputCopier> copier_;
  std::vector<Fd> listeners_;
  std::array<Fd, 2> streams_;  // by Stream
  Fd refused_calls_;

  JobState state_;
  ResourceUsage usage_;
  bool is_usage_final_ = false;
  std::optional<SocketGauge> sockets_;
  NetworkCounters network_counters_;
  Fd proc_;  // kept only to stand in for a missing controller
};

// The path of policyc-NAME, or an error with the remedy.
Result<std::string> find_first_program(std::string_view name);

}  // namespace policyc::sandbox
