// A compiled policy: the prepared lists that the runtime carries out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/json.h"
#include "runtime/format/arguments.h"
#include "runtime/format/boundary_kind.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/contracts.h"
#include "runtime/format/layer_rules.h"
#include "runtime/format/mount_table.h"
#include "runtime/format/postcondition.h"
#include "runtime/format/session_rule.h"
#include "runtime/format/syscall_filter.h"

namespace policyc {

enum class ImageKind : std::uint8_t { host, pinned };

// A file in /code that comes with the bundle.
struct FrozenFile {
  std::string name;
  std::string content;  // any bytes
  bool operator==(const FrozenFile&) const = default;
};

// An entry program that may have only some arguments.
struct CommandRule {
  std::string program;  // a pattern
  AllowedArguments arguments;
  auto operator<=>(const CommandRule&) const = default;
};

struct ProcessRules {
  std::vector<std::string> run;  // patterns for an entry program that may have any arguments
  std::map<std::string, std::string> environment;
  Size stdin_limit;
  std::string workdir;
  std::vector<CommandRule> commands{};
  std::vector<FrozenFile> code{};  // sorted by name; if empty, a request brings its own
  bool operator==(const ProcessRules&) const = default;
};

// A line of the policy that gives a reason, kept for reviewers and approvers.
struct StatedReason {
  std::string rule;
  std::string text;  // the statement, without its `because`
  std::string reason;
  bool operator==(const StatedReason&) const = default;
};

struct Verifier;

struct Bundle {
  std::string name;
  std::string version;
  std::string purpose;
  BoundaryKind boundary = BoundaryKind::process;
  ImageKind image = ImageKind::host;
  std::optional<Digest> image_digest{};  // the one pinned image that a request may name
  ProcessRules process;
  MountTable mounts;
  std::vector<AssertedPath> asserted_paths{};
  PerArchitecture<SyscallFilter> filters;
  Limits limits;
  BrokerRules broker;
  std::vector<InputContract> inputs;
  std::vector<OutputContract> outputs;
  UndeclaredOutputs undeclared_outputs = UndeclaredOutputs::reject;
  ApprovalRule approval;
  std::vector<Postcondition> postconditions;  // without the implied `exit == 0`
  std::vector<StatedReason> reasons;
  std::vector<Verifier> verifiers;     // sorted by name
  std::optional<Timestamp> expires{};  // the first moment without one of its grants
  std::optional<SessionRule> session{};
  std::vector<LayerOutput> layer_outputs{};
  std::vector<LayerRule> layers{};  // sorted by name
  bool operator==(const Bundle&) const = default;
};

// A second program, which must exit 0 for the job to be accepted.
struct Verifier {
  std::string name;
  std::string rule;
  // It has no inputs, outputs, postconditions or verifiers. The runtime adds the job's inputs and
  // /in/outputs to its mounts.
  Bundle bundle;
  std::vector<FrozenFile> code;
  std::vector<std::string> command;
  bool operator==(const Verifier&) const = default;
};

Json to_json(const Bundle& bundle);
// The payload: canonical JSON.
std::string encode_bundle(const Bundle& bundle);
// Refuses unknown fields, a newer format, and paths or patterns that are not well formed.
Result<Bundle> parse_bundle(std::string_view payload);

}  // namespace policyc
