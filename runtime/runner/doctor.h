// Whether this host and its home can run jobs, and what to do if they cannot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"

namespace policyc::runner {

enum class Health : std::uint8_t {
  ok,
  limited,   // ordinary jobs run, with less than a newer host gives
  degraded,  // jobs run with a substitute
  missing,   // jobs are refused
  unknown,   // another failure kept it from being probed
};

struct Diagnosis {
  std::string control;
  Health health = Health::ok;
  std::string detail{};  // unless it is ok, the cause
  std::string remedy{};
  std::string substitute{};
};

// What this host can enforce, found out by running a job in a real sandbox.
std::vector<Diagnosis> examine_host(const Home& home, const HostSettings& settings,
                                    bool allow_degraded);
// What in a home would make the host refuse jobs: its log, its disk and its keys.
std::vector<Diagnosis> examine_home(const Home& home, const HostSettings& settings);

std::string_view to_string(Health health);

}  // namespace policyc::runner
