// A policy's meaning: imports, constants and profiles are gone, and defaults are filled in.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/model/assertions.h"
#include "compiler/model/decided_settings.h"
#include "compiler/model/network.h"
#include "compiler/model/origin.h"
#include "compiler/model/process.h"
#include "compiler/model/syscall_rules.h"
#include "runtime/format/bundle.h"
#include "runtime/format/session_rule.h"

namespace policyc::compiler {

enum class PathRuleKind : std::uint8_t { read, execute, hide, link, device, scratch };

// Paths are normal and absolute. Scratch blocks of one path are merged; other rules may repeat.
struct PathRule {
  PathRuleKind kind = PathRuleKind::read;
  std::string path;      // in the job
  std::string source{};  // in the image or on the host; a link's target as written
  bool from_host = false;
  bool optional = false;
  Setting<Size> size{};  // this and the next two: scratch only
  Setting<std::uint64_t> files{};
  Setting<bool> executable{};
  Origin origin{};
};

// The table of settings ties each member of `values` to its name.
struct LimitsBlock {
  Limits values;
  std::map<std::string_view, Origin> origins;

  // `name` must be a limit's.
  [[nodiscard]] Origin origin_of(std::string_view name) const;
};

struct InputBlock {
  std::string name;
  Setting<std::vector<std::string>> files;
  Setting<CountRange> count;
  Setting<Size> size;
  Setting<bool> executable;
  Origin origin;
  Setting<bool> writable{};
  Setting<std::vector<std::string>> exclude{};
  Setting<bool> gitignore{};
  Setting<std::uint64_t> new_files{};  // writable inputs only
};

struct OutputBlock {
  std::string name;
  Setting<std::vector<std::string>> paths;
  Setting<std::vector<OutputType>> types;
  Setting<std::optional<std::string>> schema;  // the file's JSON text, known to compile
  Setting<CountRange> count;
  Setting<Size> size;
  Setting<Size> total;
  Setting<ExportWhen> when;
  Origin origin;
  Setting<std::vector<Permit>> permits{};
  Setting<std::optional<std::string>> scan{};  // the file's YARA rules, known to compile
  Setting<std::uint64_t> entries{};            // this and the next two: archives only
  Setting<Size> expanded{};
  Setting<std::uint64_t> depth{};
  Setting<InvalidFiles> invalid_files{};
  Setting<std::string> changes{};  // a writable input's name, or empty
};

// An `output` with `type = layer`.
struct LayerOutputBlock {
  std::string name;
  Setting<std::string> path;
  Setting<CountRange> count;
  Setting<Size> size;
  Setting<Size> total;
  Setting<std::uint64_t> entries;
  Setting<std::optional<std::string>> scan;
  Origin origin;
};

// What the driver finds out about the policy that a layer is `from`.
struct LayerMaker {
  std::string name{};
  std::string meaning{};           // a digest of that, or "self"; until then, the file's name
  std::optional<Digest> bundle{};  // none for "self"
};

struct LayerBlock {
  std::string name;
  Setting<std::string> from;  // relative to the compiled file's folder; empty only in a ceiling
  LayerMaker maker;
  Setting<std::string> output;
  Setting<std::string> path;
  Setting<bool> optional;
  Setting<bool> executable;
  Setting<bool> writable;
  Setting<Size> size;
  Setting<std::uint64_t> files;
  Origin origin;
};

struct ApprovalBlock {
  std::map<std::string, Setting<std::uint64_t>> require;  // by role
  Setting<Duration> valid;
};

// Where each setting was written is among the policy's `settings`.
struct SessionBlock {
  SessionRule rule;
  Origin origin;
};

struct Expectation {
  std::string text;
  Term test;
  Origin origin;
};

// A file whose bytes go into the bundle, and one thing that it is there for.
struct FrozenUse {
  std::string name;  // relative to the compiled file's folder
  std::string use;   // "schema of output report"
  std::string content;
  bool is_schema = false;
  Origin origin;
};

// How a ceiling treats what it does not write.
enum class Unwritten : std::uint8_t { free, bound };

// A grant with `until`.
struct Ending {
  Timestamp time;  // the first moment without it: the end of its last day, in UTC
  Origin origin;
};

struct VerifierBlock;
struct LaterPolicy;

struct Policy {
  std::string name;
  Origin origin;  // of the name
  Setting<std::string> purpose;
  Setting<std::string> version;
  Setting<BoundaryKind> boundary;
  Setting<ImageKind> image;
  std::optional<Digest> image_digest{};  // if `image` names one
  Setting<UndeclaredOutputs> undeclared_outputs;
  ProcessBlock process;
  std::vector<PathRule> paths;
  SyscallRules syscalls;
  LimitsBlock limits;
  std::vector<InputBlock> inputs;      // sorted by name
  std::vector<OutputBlock> outputs;    // sorted by name
  std::vector<SecretBlock> secrets;    // sorted by name
  std::vector<NetworkBlock> networks;  // sorted by name
  std::vector<FetchBlock> fetches;     // sorted by name
  ApprovalBlock approval;
  std::vector<Expectation> expectations;
  Assertions assertions;
  std::vector<StatedReason> reasons;
  std::vector<VerifierBlock> verifiers;  // sorted by name
  std::vector<FrozenUse> frozen{};
  Setting<Unwritten> unwritten{};
  std::vector<Ending> endings{};   // the earliest first, with those of the verifiers
  std::vector<LaterPolicy> later;  // one for each time among `endings`, in order
  DecidedSettings settings{};
  bool uses_standard_ceiling = false;
  std::optional<SessionBlock> session{};
  std::vector<LayerOutputBlock> layer_outputs{};  // sorted by name
  std::vector<LayerBlock> layers{};               // sorted by name
};

// What is left of a policy once the grants that end at or before `from` are taken out. No job runs
// under it, since the bundle has expired by then. Review holds a change against it, so that a grant
// cannot outlast its date by being written in another way.
struct LaterPolicy {
  Timestamp from;
  Policy policy;
};

struct VerifierBlock {
  std::string name;
  Policy policy;  // has no inputs, outputs, expectations or verifiers
  Origin policy_origin;
  Setting<std::vector<FrozenFile>> code;  // sorted by name
  Setting<std::vector<std::string>> command;
  Origin origin;
  std::map<std::string, std::string> code_sources{};  // where each file of `code` was read from
};

const Policy& policy_at(const Policy& policy, Timestamp time);
// "2027-03-31", for the time at which `until 2027-03-31` ends.
std::string last_day_before(Timestamp end);
// Does it use std.ceiling, or have something that only a ceiling may?
bool is_marked_as_ceiling(const Policy& policy);
// Or does it have nothing to run?
bool is_written_as_ceiling(const Policy& policy);

}  // namespace policyc::compiler
