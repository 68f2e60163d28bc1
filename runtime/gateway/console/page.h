// The reviewers' page: one document, with its style and script inside it.
#pragma once

#include <string>

namespace policyc::gateway {

struct ConsolePage {
  std::string html;
  // It admits that style and script by their digests, and calls to the gateway, and nothing else.
  std::string security_policy;
};

const ConsolePage& console_page();

}  // namespace policyc::gateway
