// Requests are compared, not blocks, so names and grouping do not matter.
#include "compiler/analysis/compare/requests.h"

#include <algorithm>

#include "runtime/format/network/decision.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// "GET https://*.example.com/v1/**"
std::string subject_of(const RequestGrant& grant, Target target, const Patterns& paths) {
  target.host = grant.host.value;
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
  } else if (request.certain) {
    change.query = {"request", request.method, to_string(request.url)};
  }
  return change;
}

// Adds a change unless its subject was reported for another host of the same block.
void add_once(Changes& changes, Change change) {
  if (std::ranges::count(changes, change.subject, &Change::subject) == 0) {
    changes.push_back(std::move(change));
  }
}

Patterns allowed_before(const RequestSides& sides, const Target& target) {
  Patterns paths;
  for (const RequestGrant& old : sides.old.networks()) {
    if (!reaches(old, target)) continue;
    std::ranges::move(paths_for(old.allow, target.method), std::back_inserter(paths));
  }
  return paths;
}

// Holds every way in which a server might read a path that `pattern` matches. The readings agree
// up to the first wildcard, escape or parameter.
std::string readings_of(const std::string& pattern) {
  const std::size_t end = pattern.find_first_of("*%;");
  if (end == std::string::npos) return pattern;
  const std::string start = pattern.substr(0, end);
  return start + (start.ends_with('/') ? "**" : "*/**");
}

// A `deny` of "/a/b" also refuses "/a%2Fb", so lifting it widens `allow GET "/*"`.
std::optional<FoundRequest> find_disguised(const RequestSides& sides, const RequestGrant& grant,
                                           const Target& target, const Patterns& denied) {
  Patterns readings;
  for (const std::string& pattern : paths_for(grant.allow, target.method)) {
    readings.push_back(readings_of(pattern));
  }
  const auto found =
      find_url_path({with_spellings(denied), readings}, sides.now.denied_paths(target));
  if (!found) return std::nullopt;
  for (std::string path = found->path; found->certain; path.replace(path.rfind('/'), 1, "%2F")) {
    if (sides.now.allows(grant, target, path) && deny_matches(denied, path)) {
      return FoundRequest{target.method, target.at(path),
                          line_for(grant.allow, target.method, path)};
    }
    if (path.rfind('/') == 0) break;
  }
  return FoundRequest{target.method, target.at(denied.front()), grant.origin, false};
}

}  // namespace

Changes gained_requests(const RequestSides& sides, const RequestGrant& grant) {
  Changes changes;
  for (const Target& target : sides.hosts.targets_of(grant)) {
    const Patterns known = allowed_before(sides, target);
    for (const std::string& pattern : paths_for(grant.allow, target.method)) {
      if (const auto request = sides.now.find(grant, target, {{pattern}}, known)) {
        add_once(changes,
                 allowed(subject_of(grant, target, {pattern}), {"not allowed"}, grant, *request));
      }
    }
  }
  return changes;
}

Changes lifted_denials(const RequestSides& sides, const RequestGrant& grant) {
  Changes changes;
  for (const Target& target : sides.hosts.targets_of(grant)) {
    for (const RequestLine& line : sides.old.denials(target)) {
      auto request = sides.now.find(grant, target, {line.paths});
      if (!request) request = find_disguised(sides, grant, target, line.paths);
      if (!request) continue;
      add_once(changes, allowed(subject_of(grant, target, line.paths), {"denied", line.origin},
                                grant, *request));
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
  append(changes, wider_terms(sides, grants));
  return changes;
}

Changes neutral_network(const Sides& sides) {
  return changed_purposes("network", sides.before.networks, sides.after.networks);
}

}  // namespace policyc
