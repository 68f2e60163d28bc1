#include "runtime/runner/home_doctor.h"

#include <algorithm>
#include <cerrno>

#include "runtime/admission/publication.h"
#include "runtime/evidence/health.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::runner {
namespace {

// These errors end with their remedy, after the last semicolon.
Diagnosis diagnosis_of(std::string control, const Result<>& checked, std::string when_well) {
  if (checked) return {std::move(control), Health::ok, std::move(when_well)};
  const std::string& message = checked.error().message;
  const std::size_t end = message.rfind("; ");
  return {std::move(control), Health::missing, message.substr(0, end),
          end == std::string::npos ? "" : message.substr(end + 2)};
}

std::vector<std::string> paths_in(const std::string& folder, std::string_view ending) {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>{})) {
    if (name.ends_with(ending)) paths.push_back(join_path(folder, name));
  }
  return paths;
}

Result<> check_evidence(const std::string& home, const HostSettings& settings) {
  TRY(evidence::check_log_end(home));
  TRY(evidence::check_log_chain(home));
  return evidence::check_log_quota(home, settings.evidence_bytes);
}

Result<> check_disks(const std::string& home) {
  TRY(evidence::check_disk_room(home));
  return path_exists(home + "/evidence") ? evidence::check_disk_room(home + "/evidence") : Result<>();
}

Result<> check_role(const admission::TrustStore& trust, const std::string& role) {
  const std::string* revoked = nullptr;
  for (const auto& [id, key] : trust.keys) {
    if (std::ranges::count(key.roles, role) == 0) continue;
    if (!key.revoked) return {};
    revoked = &id;
  }
  if (revoked == nullptr) return {};
  return fail(
      "key {} is revoked, and no other has the role `{}`; trust a new key with `policyrun trust "
      "add`",
      revoked->substr(0, 16), role);
}

// A gateway keeps its private key in the home, and its bundles in a folder there.
Result<> check_gateways(const std::string& home, const admission::TrustStore& trust,
                        const HostSettings& settings) {
  for (const std::string& path : paths_in(home, ".key")) {
    const auto key = read_private_key(path);
    const auto trusted = key ? trust.keys.find(key->public_key().id()) : trust.keys.end();
    if (trusted != trust.keys.end() && trusted->second.revoked)
      return fail("the key {} is revoked; remove it, and give its gateway a new one", path);
  }
  for (const std::string& state : paths_in(home, "")) {
    for (const std::string& path : paths_in(state + "/bundles", ".bundle")) {
      const auto bundle = read_envelope(path, bundle_payload_type);
      const auto published = bundle ? admission::check_published(*bundle, trust, settings) : Result<>();
      if (published || published.error().system_code != EKEYREVOKED) continue;
      return fail(
          "a gateway offers {}, whose signer's key is revoked; build it with another key or take "
          "it "
          "off offer, and restart the gateway",
          path);
    }
  }
  return {};
}

// A revocation is for ever, so a revoked key is a fault only while something still needs it.
Result<> check_keys(const std::string& home, const HostSettings& settings) {
  const admission::TrustStore trust = TRY(admission::read_trust(home));
  TRY(check_gateways(home, trust, settings));
  for (const std::string& role : settings.bundle_roles) TRY(check_role(trust, role));
  return check_role(trust, "approver");
}

}  // namespace

std::vector<Diagnosis> examine_home(const std::string& home, const HostSettings& settings) {
  return {diagnosis_of("evidence", check_evidence(home, settings),
                       "the log is unbroken, and within its quota"),
          diagnosis_of("disk", check_disks(home), "the home has room"),
          diagnosis_of("keys", check_keys(home, settings), "none that is still needed is revoked")};
}

}  // namespace policyc::runner
