// Requests are compared, not blocks, so names and grouping do not matter.
#include "compiler/review/requests.h"

#include <set>

#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// "GET https://*.example.com/v1/**"
std::string subject_of(const RequestGrant& grant, Target target, const Patterns& paths) {
  target.host = grant.host.value;
  if (target.protocol == Protocol::tcp) return "a stream to " + to_string(target.at(""));
  const std::string list = paths.size() == 1 ? paths.front() : "{" + join(paths, ", ") + "}";
  return target.method + " " + to_string(target.at("")) + list;
}

Change allowed(std::string subject, Stance before, const RequestGrant& grant,
               const FoundRequest& request) {
  Change change{.subject = std::move(subject),
                .before = std::move(before),
                .after = {"allowed", request.origin},
                .example = request.text(),
                .certain = request.certain};
  if (grant.fetch != nullptr) {
    change.subject += ", by " + grant.title();
  } else if (request.url.protocol == Protocol::tcp) {
    change.query = {"tcp", authority_of(request.url)};
  } else if (request.certain && !grant.packages) {
    change.query = {"request", request.method, to_string(request.url)};
  }
  return change;
}

}  // namespace

Changes gained_requests(const RequestSides& sides, const RequestGrant& grant) {
  Changes changes;
  // A pattern is reported for one host of its block.
  std::set<std::pair<std::string, std::string>> reported;
  for (const Target& target : sides.hosts.targets_of(grant)) {
    const GrantSearch search(sides.now, grant, target, {.outside = {&sides.old.allowed(target)}});
    for (const RulePath& path : sides.now.allowed(grant, target.method).written()) {
      if (reported.contains({target.method, path.written})) continue;
      const auto request = search.find_allowed_by(path);
      if (!request) continue;
      reported.emplace(target.method, path.written);
      changes.push_back(
          allowed(subject_of(grant, target, {path.written}), {"not allowed"}, grant, *request));
    }
  }
  return changes;
}

// A `deny` of "/a/b" also refuses "/a%2Fb", so lifting it widens `allow GET "/*"`.
Changes lifted_denials(const RequestSides& sides, const RequestGrant& grant) {
  Changes changes;
  std::set<std::pair<std::string, const RequestLine*>> reported;
  for (const Target& target : sides.hosts.targets_of(grant)) {
    const GrantSearch search(sides.now, grant, target);
    for (const RulePath& path : sides.old.denied(target).written()) {
      if (reported.contains({target.method, path.line})) continue;
      const auto request = search.find_covered_by(path.written);
      if (!request) continue;
      reported.emplace(target.method, path.line);
      changes.push_back(allowed(subject_of(grant, target, path.line->paths),
                                {"denied", path.line->origin}, grant, *request));
    }
  }
  return changes;
}

// Under a ceiling, a `network` block also permits a fetch of what it allows GET for.
Changes wider_network(const Sides& plain) {
  const RequestSides sides(plain);
  std::vector<const RequestGrant*> grants;
  Changes changes;
  if (sides.is_ceiling) grants = unmatched_fetches(sides, changes);
  for (const RequestGrant& grant : sides.now.networks()) grants.push_back(&grant);
  for (const RequestGrant* grant : grants) {
    append(changes, gained_requests(sides, *grant));
    append(changes, lifted_denials(sides, *grant));
  }
  // The two hosts of one `packages` block have the same terms.
  std::set<std::tuple<std::string, std::string, std::string>> reported;
  for (Change& change : wider_terms(sides, grants)) {
    if (!change.subject.contains(" of packages ") ||
        reported.emplace(change.subject, change.before.value, change.after.value).second)
      changes.push_back(std::move(change));
  }
  return changes;
}

Changes neutral_network(const Sides& sides) {
  return changed_purposes("network", sides.before.networks, sides.after.networks);
}

}  // namespace policyc::compiler
