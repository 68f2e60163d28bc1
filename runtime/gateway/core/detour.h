// A call that another member of the cluster should answer. The core only says so, in a refusal that
// stands if nobody else answers. Its transport then sends the caller's own request there.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/cluster/member.h"
#include "runtime/net/head.h"

namespace policyc::gateway {

// Where a proposal may run. One that has been passed on is not passed on again.
enum class Placement : std::uint8_t { anywhere, here_if_free, here };

constexpr auto names_of(Placement /*value*/) { return choices("anywhere", "here_if_free", "here"); }

struct Detour {
  std::vector<cluster::Member> members;  // the owner, or else some that may take new work
  std::optional<Placement> new_work{};
  bool is_repeatable =
      true;  // or else whoever hears no answer must be told that it may have been done
};

struct MembersAnswer {
  Json body;
  net::Fields fields;
};

// Gives a member's answer to the present request, which has no body.
using AskMember = std::function<Result<MembersAnswer>(const cluster::Member&)>;

}  // namespace policyc::gateway
