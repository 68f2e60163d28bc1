// The jobs of which a cluster's database may not know the latest. Any thread may use it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/base/units.h"

namespace policyc::gateway {

class UnsettledJobs {
 public:
  void add(const std::string& id);
  void remove(const std::string& id);
  // Until it is called, any job that an earlier gateway left may be one of them.
  void note_all_added();

  bool may_contain(const std::string& id);
  // False if it may still be one after `patience`.
  bool await_removal(const std::string& id, Duration patience);
  std::vector<std::string> ids();

  // So that one thread at a time settles a job. False if another has begun.
  bool begin_settling(const std::string& id);
  void end_settling(const std::string& id);

  // Ends every wait, now and later.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> ids_;
  std::set<std::string> settling_;
  bool has_all_ = false;
  bool is_closed_ = false;
};

}  // namespace policyc::gateway
