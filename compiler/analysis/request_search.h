// Which requests can leave a job? The answers hold for every URL, and come with an example.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/analysis/pattern_search.h"
#include "compiler/model/policy.h"
#include "runtime/format/network/url.h"

namespace policyc {

inline constexpr std::string_view any_host = "*";

// A request but for its path.
struct Target {
  std::string method;
  Protocol protocol = Protocol::https;
  std::string host;
  std::uint32_t port = 0;

  [[nodiscard]] Url at(std::string path) const { return {protocol, host, port, std::move(path)}; }
};

// A `network` block, or a `fetch` written as one: a GET of its path and, if it follows redirects,
// of any path and query on its host. Where else they may lead is up to the `network` blocks.
struct RequestGrant : NetworkBlock {
  const FetchBlock* fetch = nullptr;

  [[nodiscard]] std::string title() const { return (fetch ? "fetch " : "network ") + name; }
};

struct FoundRequest {
  std::string method;
  Url url;
  Origin origin;        // of the line that grants it
  bool certain = true;  // if not, the search gave up, and the path may be a pattern

  [[nodiscard]] std::string text() const { return method + " " + to_string(url); }
};

// As `find_path`, which leaves out "/".
std::optional<FoundPath> find_url_path(const std::vector<Patterns>& inside,
                                       const Patterns& outside);
// As `host_covers`, and `any_host` covers all.
bool covers_host(std::string_view outer, std::string_view inner);
bool reaches(const NetworkBlock& block, const Target& target);
Patterns paths_for(const std::vector<RequestLine>& lines, const std::string& method);
// The patterns of a `deny`, and their decoded spellings, which it holds for too.
Patterns with_spellings(const Patterns& denied);

// Hosts that no pattern tells apart behave alike, so each pattern needs one example.
class HostExamples {
 public:
  void add(const std::string& pattern) { patterns_.insert(pattern); }
  void add(const Policy& policy);
  // A host that `pattern` stands for, and no narrower pattern does.
  [[nodiscard]] std::string example_of(const std::string& pattern) const;
  // One target of each kind that the block has an `allow` for, the least special first.
  [[nodiscard]] std::vector<Target> targets_of(const NetworkBlock& block) const;

 private:
  std::set<std::string> patterns_;
};

std::vector<Target> targets_at(const NetworkBlock& block, const std::string& host);

// The policy must outlive it.
class RequestSearch {
 public:
  explicit RequestSearch(const Policy& policy);

  [[nodiscard]] const std::vector<RequestGrant>& networks() const { return networks_; }
  [[nodiscard]] const std::vector<RequestGrant>& fetches() const { return fetches_; }

  // The `deny` lines of every block that holds for the target's host.
  [[nodiscard]] std::vector<RequestLine> denials(const Target& target) const;
  [[nodiscard]] Patterns denied_paths(const Target& target) const;  // with their spellings
  // What the `network` blocks that name a host allow there, if `grant` is for `any_host`.
  [[nodiscard]] Patterns taken_from(const RequestGrant& grant, const Target& target) const;

  // A request that `grant` allows and no `deny` refuses, whose path is in every set of `inside` and
  // not in `outside`; or nothing, if it is proved that there is none.
  [[nodiscard]] std::optional<FoundRequest> find(const RequestGrant& grant, const Target& target,
                                                 std::vector<Patterns> inside,
                                                 Patterns outside = {}) const;
  // As the broker would judge it, were `grant` the policy's only one.
  [[nodiscard]] bool allows(const RequestGrant& grant, const Target& target,
                            const std::string& path) const;

 private:
  std::vector<RequestGrant> networks_;
  std::vector<RequestGrant> fetches_;
};

// The origin of the first line for this method that matches the path, or else of the first line.
Origin line_for(const std::vector<RequestLine>& lines, const std::string& method,
                const std::string& path);

}  // namespace policyc
