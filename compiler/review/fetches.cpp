// A fetch is known by its name, because the job trusts what it finds in /in/NAME. Under a ceiling
// that gives the name no meaning, a fetch of the same URL or a `network` block may permit it.
#include <algorithm>

#include "compiler/review/requests.h"

namespace policyc::compiler {
namespace {

Stance digest_stance(const FetchBlock& fetch) {
  return {fetch.digest.value ? to_string(*fetch.digest.value) : "any",
          written_or(fetch.digest.origin, fetch.url.origin)};
}

Stance size_stance(const FetchBlock& fetch) {
  return {to_string(fetch.size.value), written_or(fetch.size.origin, fetch.origin)};
}

Change new_fetch(const RequestGrant& grant, Stance before) {
  const FetchBlock& fetch = *grant.fetch;
  const std::string& secret = fetch.credential.value;
  return {grant.title(),
          std::move(before),
          {fetch.url.value, fetch.url.origin},
          fmt::format("GET {}{}, into /in/{}/{}", fetch.url.value,
                      secret.empty() ? "" : " with the secret " + secret, fetch.name, fetch.file)};
}

Changes compare_fetch(const RequestSides& sides, const RequestGrant& old, const RequestGrant& now) {
  const FetchBlock& before = *old.fetch;
  const FetchBlock& after = *now.fetch;
  if (before.url.value != after.url.value)
    return {new_fetch(now, {before.url.value, before.url.origin})};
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
  return gained_requests(sides, fetch).empty() && lifted_denials(sides, fetch).empty() &&
         wider_terms(sides, {&fetch}).empty();
}

}  // namespace

// One to one. Namesakes are paired first, and then those that fit.
std::vector<const RequestGrant*> unmatched_fetches(const RequestSides& sides, Changes& changes) {
  std::vector<const RequestGrant*> unmatched;
  std::set<const RequestGrant*> taken;
  for (const RequestGrant& now : sides.now.fetches()) {
    const auto old = std::ranges::find(sides.old.fetches(), now.name, &RequestGrant::name);
    const auto input = std::ranges::find(sides.before.inputs, now.name, &InputBlock::name);
    if (old != sides.old.fetches().end()) {
      append(changes, compare_fetch(sides, *old, now));
      taken.insert(&*old);
    } else if (input != sides.before.inputs.end()) {
      changes.push_back(new_fetch(now, {"an input", input->origin}));
    } else {
      unmatched.push_back(&now);
    }
  }
  if (!sides.is_ceiling) return unmatched;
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
  for (const RequestGrant* grant : unmatched_fetches(sides, changes))
    changes.push_back(new_fetch(*grant, {"absent"}));
  return changes;
}

}  // namespace policyc::compiler
