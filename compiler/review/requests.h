// What the comparisons of `network`, `fetch` and `secret` blocks share.
#pragma once

#include <algorithm>

#include "compiler/analysis/grant_search.h"
#include "compiler/review/domains.h"

namespace policyc::compiler {

struct RequestSides : Sides {
  explicit RequestSides(const Sides& sides) : Sides(sides), old(before), now(after) {
    hosts.add(before);
    hosts.add(after);
  }

  RequestSearch old;
  RequestSearch now;
  HostExamples hosts;
};

// A request that both blocks allow, and so the terms of `old` bind `now`.
struct SharedRequest {
  const RequestGrant* old;
  const RequestGrant* now;
  FoundRequest request;
};

// What `grant` allows and no `network` block of `before` does.
Changes gained_requests(const RequestSides& sides, const RequestGrant& grant);
// What `grant` allows and a `deny` of `before` refuses.
Changes lifted_denials(const RequestSides& sides, const RequestGrant& grant);

// Addresses, credential and redirects, which a fetch has too.
Changes wider_route(const Sides& sides, const SharedRequest& shared);
// Which packages pass, and on what terms.
Changes wider_packages(const Sides& sides, const SharedRequest& shared);
// Every term of the `network` blocks of `before`, for the requests that they share with `grants`.
Changes wider_terms(const RequestSides& sides, const std::vector<const RequestGrant*>& grants);

// The fetches of `after` that `before` has no place for. The others' changes are added.
std::vector<const RequestGrant*> unmatched_fetches(const RequestSides& sides, Changes& changes);

// Of blocks that kept their name.
template <typename T>
Changes changed_purposes(std::string_view kind, const std::vector<T>& before,
                         const std::vector<T>& after) {
  Changes changes;
  for (const T& now : after) {
    const auto old = std::ranges::find(before, now.name, &T::name);
    if (old == before.end() || old->purpose.value == now.purpose.value) continue;
    changes.push_back({fmt::format("purpose of {} {}", kind, now.name),
                       {old->purpose.value, old->purpose.origin},
                       {now.purpose.value, now.purpose.origin}});
  }
  return changes;
}

}  // namespace policyc::compiler
