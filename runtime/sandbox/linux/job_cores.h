// A runtime starts a thread for each core that it finds. Under `cpu = 2` on a host with 64, those
// threads would share the time of two cores, and use up `processes`. So a job is given as many
// cores as its limit, and every source of the count agrees:
//
//   sched_getaffinity                      nproc, Go, Rust, Java, Node and musl
//   /sys/devices/system/cpu/online         glibc, and so Python and getconf
//   /proc/stat and /proc/cpuinfo           libuv, and scripts
//
// The cores keep the host's numbers, since `getcpu` tells those, and programs index tables by them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/bundle.h"

namespace policyc::sandbox {

using Cores = std::vector<unsigned>;  // ascending

// Those that this process may run on.
Cores own_cores();
Result<> keep_to_cores(const Cores& cores);
std::size_t whole_cores(const Limits& limits);
// Only a job that has a list of cores to read is kept to some, and told of no others.
bool has_own_cores(const Bundle& bundle);

// Cores for one job, from among those that the fewest other jobs have. A job's claim on a core is
// an abstract socket's name, so all users of a host see it, and it ends with its process.
class CoreClaim {
 public:
  CoreClaim(const Cores& candidates, std::size_t count, std::string_view prefix = "policyc");
  // Every core, unless the job has its own and its limit is less.
  static CoreClaim for_job(const Bundle& bundle);

  [[nodiscard]] const Cores& cores() const { return cores_; }
  // For a sandbox that waits, and so uses no core.
  void release() { names_.clear(); }
  // Claims the same cores again. False if others of `candidates` now have fewer jobs.
  bool renew(const Cores& candidates);

 private:
  void claim(Cores by_preference, std::size_t count);

  std::string prefix_;
  Cores cores_;
  std::vector<Fd> names_;
};

// "0-2,5"
std::string core_list(const Cores& cores);
// The first entry of the host's /proc/cpuinfo, once for each of `cores`.
std::string describe_cores(std::string_view host_description, const Cores& cores);

// By path in the job. Those in /proc are there only if the host has more cores than these.
std::map<std::string, std::string> core_files(const Cores& cores);
// For a kernel that numbers its cores from 0, and has a /proc of its own.
std::map<std::string, std::string> emulated_core_files(std::size_t count);

}  // namespace policyc::sandbox
