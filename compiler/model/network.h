// A policy's `network`, `secret` and `fetch` blocks. Values are as runtime/format/broker_rules.h
// describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/model/origin.h"
#include "runtime/format/broker_rules.h"

namespace policyc::compiler {

struct SecretBlock {
  std::string name;
  Setting<std::string> purpose;
  Setting<std::string> header;  // empty if `basic_user` is set
  Setting<std::optional<std::string>> basic_user;
  Setting<Duration> lifetime;
  Origin origin;
};

// An `allow` or a `deny`.
struct RequestLine {
  std::vector<std::string> methods;
  std::vector<std::string> paths;                // patterns, normalised as request paths are
  Setting<std::optional<std::string>> schema{};  // the file's JSON text, known to compile
  Origin origin{};
};

// A `packages` block makes one or two `network` blocks, and each of those has a copy of it.
struct PackagesBlock {
  std::string name;
  Setting<Ecosystem> ecosystem;
  std::string registry_block;
  Setting<std::string> registry_host;
  std::string path;
  Setting<std::vector<std::string>> allow;  // as `package_pattern` gives them
  Setting<std::vector<std::string>> deny;
  Setting<std::vector<std::string>> lockfiles;
  Setting<Duration> min_age;
  Setting<AdvisorySeverity> severity;
  Setting<Duration> database_age;
  Setting<bool> scripts;
  Origin origin;
};

// With Protocol::tcp it has no lines, and nothing that NetworkRule leaves empty.
struct NetworkBlock {
  std::string name;
  Setting<std::string> purpose;
  Setting<std::string> host;
  Setting<Protocol> protocol;
  Setting<std::uint32_t> port;
  Setting<std::vector<std::string>> addresses;  // canonical ranges; none means `public`
  std::vector<RequestLine> allow;
  std::vector<RequestLine> deny;
  Setting<QueryRule> query;
  Setting<Redirects> redirects;
  Setting<std::string> credential;  // empty, or a declared secret
  Setting<std::uint64_t> requests;
  Setting<Size> upload;
  Setting<Size> download;
  Setting<Size> response;
  Setting<Duration> expires;
  Origin origin;
  std::optional<PackagesBlock> packages{};
};

struct FetchBlock {
  std::string name;
  Setting<std::string> url;  // canonical
  std::string file;
  Setting<std::optional<Digest>> digest;
  Setting<Size> size;
  Setting<Protocol> protocol;  // the same as the URL's
  Setting<std::vector<std::string>> addresses;
  Setting<Redirects> redirects;
  Setting<std::string> credential;
  Origin origin;
};

// "https://*.example.com/v1/**"
struct UrlPattern {
  Protocol protocol = Protocol::https;
  std::string host;                     // as NetworkRule::host, or "*" for every host
  std::optional<std::uint32_t> port{};  // without one, every port
  std::string path;                     // a pattern
};

// `assert never request POST "https://*.example.com/**"`. `assert never tcp` is one too, of
// `stream_method` and Protocol::tcp.
struct RequestAssertion {
  std::vector<std::string> methods;
  std::vector<UrlPattern> urls;
  Origin origin;
};

}  // namespace policyc::compiler
