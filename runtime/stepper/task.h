// A task from the stepper's side: its keeper, and the other ends of its streams.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <functional>
#include <span>

#include "runtime/stepper/link/stepper_link.h"

namespace policyc::stepper {

class Task {
 public:
  static constexpr std::size_t watched_count = 5;

  Task(FrameLink& host, std::uint32_t number) : host_(host), number_(number) {}

  // The keeper calls `close_others` first, for the descriptors that it inherits.
  Result<> start(const TaskSpec& spec, const std::function<void()>& close_others);
  void obey(Signal signal, const std::string& bytes);

  [[nodiscard]] pid_t keeper() const { return keeper_; }
  [[nodiscard]] std::array<pollfd, watched_count> wanted() const;
  // False once the keeper has gone.
  bool attend(std::span<const pollfd> seen);
  // For a keeper that was killed.
  void end_if_running();
  void close_descriptors();

 private:
  Result<std::array<Fd, 4>> open_pipes(bool has_results);
  Result<std::array<Fd, 4>> open_terminal(std::uint64_t size);
  void resize(std::uint64_t size) const;
  bool pass_on(std::size_t stream, std::uint64_t most);
  void drain(std::size_t streams);
  void feed_input();
  void end(int status);

  FrameLink& host_;
  std::uint32_t number_;
  pid_t keeper_ = 0;
  Fd orders_;
  std::array<Fd, 3> streams_;  // output, error and results
  Fd input_;
  std::string pending_input_;
  bool ends_input_ = false;
  bool is_terminal_ = false;
  bool is_within_line_ = false;
  bool has_ended_ = false;
  std::uint64_t credit_ = 0;
};

}  // namespace policyc::stepper
