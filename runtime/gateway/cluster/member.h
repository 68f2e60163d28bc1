// A cluster's settings, and one of its gateways as the others know it.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/base/units.h"

namespace policyc::gateway::cluster {

struct Settings {
  std::string database_file;
  std::string secret_file;
  std::uint64_t port = 8444;
  Duration lost_after = std::chrono::minutes(5);

  bool operator==(const Settings&) const = default;
};

struct Member {
  std::string id;       // of its host key
  std::string address;  // "HOST:PORT"
};

// What a member shows of itself when it asks for a job or for a turn.
struct Standing {
  std::string member;
  std::uint64_t instance = 0;
  std::uint64_t revocations = 0;  // that it has put into force
};

}  // namespace policyc::gateway::cluster
