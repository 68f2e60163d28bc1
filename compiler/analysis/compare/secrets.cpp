// A secret is known by its name, even under a ceiling, because the name chooses the host's value.
// Where it is sent is a term of each request.
#include <algorithm>

#include "compiler/analysis/compare/requests.h"

namespace policyc {
namespace {

Stance presentation_of(const SecretBlock& secret) {
  if (!secret.basic_user.value) return {secret.header.value, secret.header.origin};
  return {"basic, as " + *secret.basic_user.value, secret.basic_user.origin};
}

Stance lifetime_of(const SecretBlock& secret) {
  return {to_string(secret.lifetime.value), written_or(secret.lifetime.origin, secret.origin)};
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
    if (old->header.value != now.header.value || old->basic_user.value != now.basic_user.value) {
      changes.push_back({"presentation of " + title, presentation_of(*old), presentation_of(now),
                         "send it as " + presentation_of(now).value});
    }
    if (now.lifetime.value > old->lifetime.value && sides.binds(old->lifetime.origin)) {
      changes.push_back({"lifetime of " + title, lifetime_of(*old), lifetime_of(now),
                         "use it for " + to_string(now.lifetime.value)});
    }
  }
  return changes;
}

Changes neutral_secrets(const Sides& sides) {
  return changed_purposes("secret", sides.before.secrets, sides.after.secrets);
}

}  // namespace policyc
