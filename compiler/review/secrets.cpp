// A secret is known by its name, even under a ceiling, because the name chooses the host's value.
// Where it is sent is a term of each request.
#include <algorithm>

#include "compiler/review/requests.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Stance presentation_of(const SecretBlock& secret) {
  if (!secret.basic_user.value) return {secret.header.value, secret.header.origin};
  return {"basic, as " + *secret.basic_user.value, secret.basic_user.origin};
}

// Letter case does not count in a header's name.
std::string header_of(const SecretBlock& secret) {
  const std::string& header = secret.header.value;
  const std::size_t colon = std::min(header.find(':'), header.size());
  return to_lower_ascii(header.substr(0, colon)) + header.substr(colon);
}

Stance lifetime_of(const SecretBlock& secret) {
  return {to_string(secret.lifetime.value), written_or(secret.lifetime.origin, secret.origin)};
}

// Each host with the secret that it is given.
using Recipients = std::set<std::pair<std::string, std::string>>;

Recipients recipients_of(const RequestSearch& search) {
  Recipients recipients;
  for (const auto* grants : {&search.networks(), &search.fetches()}) {
    for (const RequestGrant& grant : *grants) {
      if (!grant.credential.value.empty())
        recipients.emplace(grant.host.value, grant.credential.value);
    }
  }
  return recipients;
}

std::vector<std::string> hosts_receiving(const Recipients& recipients, const std::string& secret) {
  std::vector<std::string> hosts;
  for (const auto& [host, name] : recipients) {
    if (name == secret) hosts.push_back(host);
  }
  return hosts;
}

// A host that was given a secret may still hold it. The broker masks it only while the job sends it
// somewhere, and searches ranges and codings strictly only for hosts that get a secret.
std::optional<std::string> host_that_may_echo(const RequestSearch& now, const Recipients& kept,
                                              const std::string& secret, const std::string& given) {
  const bool is_masked = !hosts_receiving(kept, secret).empty();
  for (const auto* grants : {&now.networks(), &now.fetches()}) {
    for (const RequestGrant& grant : *grants) {
      const std::string& own = grant.host.value;
      if (!covers_host(own, given) && !covers_host(given, own)) continue;
      if (grant.allow.empty() || (grant.fetch != nullptr && grant.fetch->digest.value)) continue;
      const std::string& host = covers_host(own, given) ? given : own;
      const auto is_for_host = [&](const auto& each) { return covers_host(each.first, host); };
      if (!is_masked || std::ranges::none_of(kept, is_for_host)) return host;
    }
  }
  return std::nullopt;
}

// A secret that is gone is worded as a new one is, so that a diff shows the change once.
Changes unmasked_secrets(const RequestSides& sides) {
  const Recipients before = recipients_of(sides.old);
  const Recipients after = recipients_of(sides.now);
  Changes changes;
  for (const SecretBlock& old : sides.before.secrets) {
    const std::vector<std::string> given = hosts_receiving(before, old.name);
    std::optional<std::string> host;
    for (const std::string& each : given) {
      if (!host) host = host_that_may_echo(sides.now, after, old.name, each);
    }
    if (!host) continue;
    Change change{.subject = "secret " + old.name,
                  .before = {presentation_of(old).value, old.origin},
                  .after = {"absent"},
                  .example = fmt::format("read it unmasked, if {} gives it back", *host),
                  .certain = false};
    const auto now = std::ranges::find(sides.after.secrets, old.name, &SecretBlock::name);
    if (now != sides.after.secrets.end()) {
      const std::vector<std::string> kept = hosts_receiving(after, old.name);
      change.subject.insert(0, "hosts of ");
      change.before.value = join(given, ", ");
      change.after = {kept.empty() ? "none" : join(kept, ", "), now->origin};
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace

Changes wider_secrets(const Sides& sides) {
  Changes changes;
  for (const SecretBlock& now : sides.after.secrets) {
    const std::string title = "secret " + now.name;
    const auto old = std::ranges::find(sides.before.secrets, now.name, &SecretBlock::name);
    if (old == sides.before.secrets.end()) {
      changes.push_back(
          {title, {"absent"}, {presentation_of(now).value, now.origin}, "use the host's " + title});
      continue;
    }
    // A server may log or echo one header and not another, so none is the stricter.
    if (header_of(*old) != header_of(now) || old->basic_user.value != now.basic_user.value) {
      changes.push_back({"presentation of " + title, presentation_of(*old), presentation_of(now),
                         "send it as " + presentation_of(now).value});
    }
    if (now.lifetime.value > old->lifetime.value && sides.binds(old->lifetime.origin)) {
      changes.push_back({"lifetime of " + title, lifetime_of(*old), lifetime_of(now),
                         "use it for " + to_string(now.lifetime.value)});
    }
  }
  // A ceiling only offers its secrets.
  if (!sides.is_ceiling) append(changes, unmasked_secrets(RequestSides(sides)));
  return changes;
}

Changes neutral_secrets(const Sides& sides) {
  return changed_purposes("secret", sides.before.secrets, sides.after.secrets);
}

}  // namespace policyc::compiler
