// Keeps a few `policyrun prepare` waiting on each shelf: one shelf for a policy's jobs, and one for
// its sessions. A runner leaves its shelf for one job, and never comes back.
//
// One thread starts the runners, and replaces those that are taken, stale or dead. The runners
// themselves decide whether a sandbox may serve, so nothing here bears on a job's safety.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/client/policyrun.h"

namespace policyc::gateway {

// So that a gateway with hundreds of policies does not hold hundreds of idle interpreters. The
// shelves that were used last are the ones that are stocked.
inline constexpr std::size_t stocked_shelf_limit = 16;

struct Stock {
  client::PrepareCommand command;
  std::size_t count = 0;
};

class Pool {
 public:
  // `wakeup` is an eventfd that does not block.
  Pool(client::Policyrun policyrun, const std::vector<Stock>& wanted, Fd wakeup);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { close(); }

  void start();
  // In place of what was wanted before. A shelf that is still wanted keeps its runners.
  void want(std::vector<Stock> wanted);
  // Only once no taken runner is left, since each is told to stop when this pool's thread ends.
  void close();

  // A runner that has been given `command`, if one was waiting. `program` is the job's entry
  // program, which the next runners hash ahead.
  std::optional<client::WaitingRunner> take(const client::RunCommand& command,
                                            const std::string& program);
  // A job has ended, so its cores are free for making the next sandboxes.
  void restock_soon();
  // Those whose sandbox is ready.
  [[nodiscard]] std::size_t ready_count();

 private:
  struct Waiting {
    client::WaitingRunner runner;
    std::string policyrun_version;
    bool is_ready = false;
  };

  struct Shelf {
    Stock stock;
    std::list<Waiting> waiting{};  // oldest first
    std::optional<Instant> restock_at = monotonic_time();
    Duration rest{};  // after failures in a row, between any two starts
    Instant last_start{};

    [[nodiscard]] std::optional<Instant> due() const;
  };

  void work();
  void rearrange(const std::vector<Stock>& wanted);
  std::list<Shelf>::iterator find_shelf(const std::string& bundle, bool is_session);
  void dismiss(client::WaitingRunner runner);
  void hear(Shelf& shelf);
  std::optional<Instant> restock(std::unique_lock<std::mutex>& lock);
  void wake() const;

  client::Policyrun policyrun_;
  Fd wakeup_;
  std::thread thread_;

  std::mutex mutex_;
  std::list<Shelf> shelves_;  // the one that was used last comes first
  std::list<client::Runner> leaving_;
  std::optional<std::vector<Stock>> newly_wanted_;
  bool is_closed_ = false;
};

}  // namespace policyc::gateway
