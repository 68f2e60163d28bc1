#include "runtime/supervisor/network/broker_plan.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"

namespace policyc::supervisor {
namespace {

constexpr Size host_file_limit = mebibytes(16);

// Debian and Alpine; Fedora; openSUSE.
constexpr std::array system_certificates{"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem"};

Result<std::string> trusted_certificates(const HostSettings& settings) {
  std::string certificates;
  if (const auto& file = settings.network.ca_file) {
    certificates = from_saved_text(TRY(within("`ca_file`", read_file(*file, host_file_limit))));
    if (!certificates.contains("-----BEGIN CERTIFICATE-----"))
      return fail("`ca_file`: {} holds no certificate in PEM form", *file);
    certificates += '\n';
  }
  const auto* const system = std::ranges::find_if(system_certificates, path_exists);
  if (system != system_certificates.end()) certificates += TRY(read_file(*system, host_file_limit));
  // Comments between certificates may be in any encoding, and the task is JSON.
  std::erase_if(certificates, [](char byte) { return (byte & 0x80) != 0; });
  return certificates;
}

}  // namespace

sandbox::SandboxPlan broker_plan(const sandbox::SandboxPlan& job_plan, Helper& broker, Duration life, int link) {
  Limits& limits = broker.bundle.limits;
  limits.time = life;
  limits.cpu_time = {2 * life.milliseconds};
  sandbox::SandboxPlan plan = helper_plan(job_plan, broker, link);
  plan.host_network = true;
  for (const char* path : {"/etc/resolv.conf", "/etc/hosts"})
    plan.generated[path] = read_file(path, host_file_limit).value_or("");
  // A static program can load no other source of names.
  plan.generated["/etc/nsswitch.conf"] = "hosts: files dns\n";
  MountTable& mounts = broker.bundle.mounts;
  for (const auto& [path, content] : plan.generated) {
    if (std::ranges::count(mounts, path, &Mount::path) == 0)
      mounts.push_back({.kind = MountKind::generated, .path = path});
  }
  return plan;
}

Result<broker::BrokerTask> broker_task(const Bundle& job, const HostSettings& settings) {
  return broker::BrokerTask{job.broker, settings.network.hosts, TRY(trusted_certificates(settings)),
                    job.limits.time};
}

}  // namespace policyc::supervisor
