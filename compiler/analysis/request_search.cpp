// Methods, protocols and ports are few, and hosts fall into as many kinds as there are patterns, so
// only paths need a search. It takes a `deny` as written, while the broker also holds it against
// other readings of the path. So the search can only find too much, and each find is put to the
// broker's own judgement: `allow GET "/a;b"` beside `deny GET "/a"` yields nothing.
#include "compiler/analysis/request_search.h"

#include <algorithm>

#include "runtime/format/network/decision.h"
#include "runtime/format/network/url_path.h"
#include "runtime/format/pattern.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// How many finds the broker may refuse before a search gives up.
constexpr int attempt_limit = 8;

bool has_method(const RequestLine& line, const std::string& method) {
  return std::ranges::count(line.methods, method) > 0;
}

bool matches_any(const Patterns& patterns, std::string_view path) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return pattern_matches(pattern, path); });
}

RequestGrant grant_of(const FetchBlock& fetch) {
  const auto url = parse_url(fetch.url.value);
  if (!url) broken_invariant("a fetch's URL was not checked");
  const Origin& origin = fetch.url.origin;
  RequestGrant grant{{.name = fetch.name,
                      .host = {url->host, origin},
                      .protocol = {url->protocol, origin},
                      .port = {url->port, origin},
                      .addresses = fetch.addresses,
                      .query = {{.names = query_names(url->query.value_or(""))}, origin},
                      .redirects = fetch.redirects,
                      .credential = fetch.credential,
                      .requests = {1, origin},
                      .download = fetch.size,
                      .response = fetch.size,
                      .origin = fetch.origin},
                     &fetch};
  // A star in the path is read as a wildcard, and that only adds paths.
  const std::string path = parse_path_pattern(url->path).value_or("/**");
  grant.allow.push_back({.methods = {"GET"}, .paths = {path}, .origin = origin});
  if (fetch.redirects.value != Redirects::none) {
    grant.allow.push_back({.methods = {"GET"}, .paths = {"/**"}, .origin = fetch.redirects.origin});
    grant.query = {{.any = true}, fetch.redirects.origin};
  }
  return grant;
}

}  // namespace

std::optional<FoundPath> find_url_path(const std::vector<Patterns>& inside,
                                       const Patterns& outside) {
  if (auto found = find_path(inside, outside)) return found;
  const auto has_root = [](const Patterns& set) { return matches_any(set, "/"); };
  if (std::ranges::all_of(inside, has_root) && !has_root(outside)) return FoundPath{"/"};
  return std::nullopt;
}

bool covers_host(std::string_view outer, std::string_view inner) {
  return outer == any_host || host_covers(outer, inner);
}

bool reaches(const NetworkBlock& block, const Target& target) {
  return block.protocol.value == target.protocol && block.port.value == target.port &&
         covers_host(block.host.value, target.host);
}

Patterns paths_for(const std::vector<RequestLine>& lines, const std::string& method) {
  Patterns paths;
  for (const RequestLine& line : lines) {
    if (has_method(line, method)) paths.insert(paths.end(), line.paths.begin(), line.paths.end());
  }
  return paths;
}

Patterns with_spellings(const Patterns& denied) {
  Patterns all;
  for (const std::string& pattern : denied) {
    for (const std::string& reading :
         path_readings(pattern, Parameters::kept).value_or(Patterns{pattern})) {
      // `find_path` takes UTF-8 without NUL, so other bytes get letters of their own.
      static constexpr char32_t private_letters = 0xe000;
      std::string& spelling = all.emplace_back();
      for (const char letter : reading) {
        const auto byte = static_cast<unsigned char>(letter);
        append_utf8(spelling, byte > 0 && byte < 0x80 ? byte : private_letters + byte);
      }
    }
  }
  return all;
}

Origin line_for(const std::vector<RequestLine>& lines, const std::string& method,
                const std::string& path) {
  for (const RequestLine& line : lines) {
    if (has_method(line, method) && matches_any(line.paths, path)) return line.origin;
  }
  return lines.empty() ? Origin{} : lines.front().origin;
}

std::vector<Target> targets_at(const NetworkBlock& block, const std::string& host) {
  std::set<std::string> methods;
  for (const RequestLine& line : block.allow) {
    methods.insert(line.methods.begin(), line.methods.end());
  }
  std::vector<Target> targets;
  targets.reserve(methods.size());
  for (const std::string& method : methods) {
    targets.push_back({method, block.protocol.value, host, block.port.value});
  }
  return targets;
}

void HostExamples::add(const Policy& policy) {
  for (const NetworkBlock& block : policy.networks) add(block.host.value);
  for (const FetchBlock& fetch : policy.fetches) add(std::string(host_of(fetch.url.value)));
}

std::string HostExamples::example_of(const std::string& pattern) const {
  if (!pattern.starts_with('*')) return pattern;
  for (std::size_t attempt = 0;; ++attempt) {
    const std::string mark = attempt == 0 ? "" : std::to_string(attempt);
    const std::string host =
        pattern == any_host ? "x.example" + mark : "x" + mark + pattern.substr(1);
    const auto is_narrower = [&](const std::string& other) {
      return covers_host(other, host) && !covers_host(other, pattern);
    };
    if (std::ranges::none_of(patterns_, is_narrower)) return host;
  }
}

std::vector<Target> HostExamples::targets_of(const NetworkBlock& block) const {
  const std::string& own = block.host.value;
  std::vector<Target> targets = targets_at(block, example_of(own));
  for (const std::string& pattern : patterns_) {
    if (pattern == own || !covers_host(own, pattern)) continue;
    std::ranges::move(targets_at(block, example_of(pattern)), std::back_inserter(targets));
  }
  return targets;
}

RequestSearch::RequestSearch(const Policy& policy) {
  for (const NetworkBlock& block : policy.networks) networks_.push_back({block});
  for (const FetchBlock& fetch : policy.fetches) fetches_.push_back(grant_of(fetch));
}

std::vector<RequestLine> RequestSearch::denials(const Target& target) const {
  std::vector<RequestLine> lines;
  for (const RequestGrant& block : networks_) {
    if (!covers_host(block.host.value, target.host)) continue;
    std::ranges::copy_if(block.deny, std::back_inserter(lines),
                         [&](const RequestLine& line) { return has_method(line, target.method); });
  }
  return lines;
}

Patterns RequestSearch::denied_paths(const Target& target) const {
  return with_spellings(paths_for(denials(target), target.method));
}

Patterns RequestSearch::taken_from(const RequestGrant& grant, const Target& target) const {
  Patterns paths;
  if (grant.host.value != any_host) return paths;
  for (const RequestGrant& block : networks_) {
    if (block.host.value == any_host || !reaches(block, target)) continue;
    std::ranges::move(paths_for(block.allow, target.method), std::back_inserter(paths));
  }
  return paths;
}

bool RequestSearch::allows(const RequestGrant& grant, const Target& target,
                           const std::string& path) const {
  const auto url = parse_url(to_string(target.at(path)));
  if (!url || !reaches(grant, target)) return false;
  const NetworkRule rule{.host = target.host,
                         .protocol = target.protocol,
                         .port = target.port,
                         .addresses = grant.addresses.value,
                         .allow = {{{target.method}, paths_for(grant.allow, target.method)}},
                         .deny = {{{target.method}, paths_for(denials(target), target.method)}}};
  return judge_request({.networks = {rule}}, target.method, *url).allowed;
}

std::optional<FoundRequest> RequestSearch::find(const RequestGrant& grant, const Target& target,
                                                std::vector<Patterns> inside,
                                                Patterns outside) const {
  if (!reaches(grant, target)) return std::nullopt;
  inside.insert(inside.begin(), paths_for(grant.allow, target.method));
  std::ranges::move(denied_paths(target), std::back_inserter(outside));
  std::ranges::move(taken_from(grant, target), std::back_inserter(outside));
  for (int attempt = 1;; ++attempt) {
    const auto found = find_url_path(inside, outside);
    if (!found) return std::nullopt;
    const bool certain = found->certain && allows(grant, target, found->path);
    if (certain || !found->certain || attempt == attempt_limit) {
      return FoundRequest{target.method, target.at(found->path),
                          line_for(grant.allow, target.method, found->path), certain};
    }
    outside.push_back(found->path);
  }
}

}  // namespace policyc
