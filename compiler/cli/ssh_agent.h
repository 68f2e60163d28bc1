// Signing by the ssh-agent at $SSH_AUTH_SOCK. An agent's Ed25519 signature is a plain one.
#pragma once

#include <string>
#include <string_view>

#include "runtime/format/keys.h"

namespace policyc::compiler {

Result<> check_agent_has(const PublicKey& key);
Result<std::string> sign_with_agent(const PublicKey& key, std::string_view message);

}  // namespace policyc::compiler
