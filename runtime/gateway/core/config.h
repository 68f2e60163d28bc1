// The operator's settings for a gateway. No caller can change them.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "runtime/base/result.h"
#include "runtime/base/units.h"
#include "runtime/gateway/cluster/member.h"
#include "runtime/gateway/store/retention.h"
#include "runtime/gateway/store/state_folder.h"
#include "runtime/home/home.h"

namespace policyc::gateway {

struct Caller {
  std::string name;
  std::string tenant;  // callers of one tenant share their jobs and correlation ids
  std::vector<std::string> policies;
  std::map<std::string, std::string> folders;  // alias → real path
  std::uint64_t proposals_per_minute = 120;
  std::uint64_t concurrency = 4;
  std::uint64_t sessions = 16;
  std::uint64_t most_pending = 64;  // its jobs that wait for approval or for their turn
  std::optional<std::string> token_sha256;
  std::optional<uid_t> user;
  // A reviewer has no tenant and no policy, and sees the jobs of `reviewed_tenants`, or else all.
  bool is_reviewer = false;
  std::optional<std::vector<std::string>> reviewed_tenants{};

  [[nodiscard]] bool sees_tenant(const std::string& other) const;
};

// How reviewers hear that a job waits.
struct Notification {
  std::vector<std::string> command{};
  std::optional<std::string> webhook{};
};

struct TlsFiles {
  std::string certificate;
  std::string key;
};

// Every path is absolute.
struct GatewayConfig {
  std::string path;  // of the file itself
  Home home{""};
  std::string key;
  StateFolder state;
  std::map<std::string, std::string> policies;  // the name that callers use → a bundle
  std::vector<Caller> callers;
  std::vector<Caller> reviewers{};
  Notification notify{};
  std::optional<TlsFiles> tls;
  std::optional<cluster::Settings> cluster{};
  std::uint64_t concurrency = 4;
  std::uint64_t sessions = 32;  // open at once, beside the jobs of `concurrency`
  std::uint64_t queue = 256;
  std::uint64_t prepared_jobs = 2;  // sandboxes that wait, for each policy
  std::uint64_t prepared_sessions = 1;
  Size largest_proposal = mebibytes(8);  // as JSON text; the transports enforce it
  Size largest_result = mebibytes(1);    // the content of one job's outputs
  Size largest_log = kibibytes(16);      // each of stdout and stderr
  Retention retention;
  Size upload_bytes = mebibytes(4096);  // for each tenant
  Duration keep_uploads_for = std::chrono::days(1);
  Duration drain_for = seconds(30);

  [[nodiscard]] const Caller* caller_named(std::string_view name) const;
  // The first caller or reviewer that `is_wanted`, or null.
  [[nodiscard]] const Caller* find_anyone(
      const std::function<bool(const Caller&)>& is_wanted) const;
};

Result<GatewayConfig> read_gateway_config(const std::string& path);

}  // namespace policyc::gateway
