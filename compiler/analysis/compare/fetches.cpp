// A fetch is known by its URL.
#include <algorithm>

#include "compiler/analysis/compare/requests.h"

namespace policyc {
namespace {

Stance digest_stance(const FetchBlock& fetch) {
  return {fetch.digest.value ? to_string(*fetch.digest.value) : "any",
          written_or(fetch.digest.origin, fetch.url.origin)};
}

Stance size_stance(const FetchBlock& fetch) {
  return {to_string(fetch.size.value), written_or(fetch.size.origin, fetch.origin)};
}

Changes compare_fetch(const RequestSides& sides, const RequestGrant& old, const RequestGrant& now) {
  const FetchBlock& before = *old.fetch;
  const FetchBlock& after = *now.fetch;
  Changes changes = wider_route(sides, {&old, &now, {"GET", *parse_url(after.url.value), {}}});
  if (before.digest.value && before.digest.value != after.digest.value) {
    changes.push_back({"digest of " + now.title(), digest_stance(before), digest_stance(after),
                       "be given other bytes from " + after.url.value});
  }
  if (after.size.value > before.size.value && sides.binds(before.size.origin)) {
    changes.push_back({"size of " + now.title(), size_stance(before), size_stance(after),
                       "be given " + to_string(after.size.value)});
  }
  append(changes, lifted_denials(sides, now));
  return changes;
}

// What a fetch of a ceiling does not permit, one of its `network` blocks still may.
bool is_within_networks(const RequestSides& sides, const RequestGrant& fetch) {
  return sides.is_ceiling && gained_requests(sides, fetch).empty() &&
         lifted_denials(sides, fetch).empty() && wider_terms(sides, {&fetch}).empty();
}

}  // namespace

// One to one. Those that fit are paired first, so that a renaming is no change.
std::vector<const RequestGrant*> unmatched_fetches(const RequestSides& sides, Changes& changes) {
  std::vector<const RequestGrant*> unmatched;
  std::set<const RequestGrant*> taken;
  for (const RequestGrant& now : sides.now.fetches()) unmatched.push_back(&now);
  const auto pair_up = [&](const auto& suits) {
    std::erase_if(unmatched, [&](const RequestGrant* now) {
      for (const RequestGrant& old : sides.old.fetches()) {
        if (old.fetch->url.value != now->fetch->url.value || taken.contains(&old)) continue;
        Changes wider = compare_fetch(sides, old, *now);
        if (!suits(old, *now, wider)) continue;
        append(changes, std::move(wider));
        taken.insert(&old);
        return true;
      }
      return false;
    });
  };
  pair_up([&](auto& old, auto& now, auto& wider) {
    return wider.empty() && old.fetch->size.value == now.fetch->size.value;
  });
  pair_up([](auto&, auto&, auto& wider) { return wider.empty(); });
  pair_up([&](auto&, auto& now, auto&) { return !is_within_networks(sides, now); });
  return unmatched;
}

Changes wider_fetches(const Sides& plain) {
  const RequestSides sides(plain);
  Changes changes;
  for (const RequestGrant* grant : unmatched_fetches(sides, changes)) {
    const FetchBlock& fetch = *grant->fetch;
    const std::string& secret = fetch.credential.value;
    changes.push_back(
        {grant->title(),
         {"absent"},
         {fetch.url.value, fetch.url.origin},
         "GET " + fetch.url.value + (secret.empty() ? "" : " with the secret " + secret)});
  }
  return changes;
}

}  // namespace policyc
