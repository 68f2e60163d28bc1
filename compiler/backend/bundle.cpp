#include "compiler/backend/bundle.h"

#include <algorithm>

#include "compiler/analysis/guards.h"
#include "compiler/analysis/layout.h"
#include "compiler/analysis/syscalls/dangerous_calls.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr Size page_size = kibibytes(4);
constexpr Size spare_bytes = mebibytes(1);
constexpr std::uint64_t spare_files = 64;
constexpr std::uint64_t folders_for_any_depth = 4;  // for each file, where a pattern has `**`

// Quantities stop at the largest that a bundle can hold.
std::uint64_t sum(std::uint64_t first, std::uint64_t second) {
  return std::min(first + second, largest_quantity);
}

std::uint64_t product(std::uint64_t first, std::uint64_t second) {
  return second != 0 && first > largest_quantity / second ? largest_quantity : first * second;
}

std::uint64_t inodes_for_each_file(const OutputBlock& output) {
  std::uint64_t most = 1;
  for (const std::string& pattern : output.paths.value) {
    std::uint64_t inodes = 0;
    for (const std::string_view segment : split(pattern, '/')) {
      inodes += segment == "**" ? folders_for_any_depth + 1 : 1;
    }
    most = std::max(most, inodes);
  }
  return most;
}

// A job that keeps to its contracts must never find /out full. So there is room for each file's
// last page and folders, and for a second copy of the largest file, to write it and then rename.
void bound_output_folder(Mount& mount, const Policy& policy) {
  std::uint64_t bytes = spare_bytes.bytes;
  std::uint64_t largest_file = 0;
  mount.files = spare_files;
  for (const LayerOutputBlock& layer : policy.layer_outputs) {
    bytes = sum(bytes, sum(layer.total.value.bytes, product(layer.entries.value, page_size.bytes)));
    mount.files = sum(mount.files, layer.entries.value);
  }
  for (const OutputBlock& output : policy.outputs) {
    const std::uint64_t count = output.count.value.most;
    const std::uint64_t total =
        std::min(output.total.value.bytes, product(output.size.value.bytes, count));
    bytes = sum(bytes, sum(total, product(count, page_size.bytes)));
    largest_file = std::max(largest_file, std::min(total, output.size.value.bytes));
    mount.files = sum(mount.files, product(count, inodes_for_each_file(output)));
  }
  // Whole pages, which is what the kernel gives. The spare bytes cover what is rounded away.
  mount.size = {sum(bytes, largest_file) / page_size.bytes * page_size.bytes};
}

std::vector<RequestRule> rules_of(const std::vector<RequestLine>& lines) {
  std::vector<RequestRule> rules;
  rules.reserve(lines.size());
  for (const RequestLine& line : lines) {
    rules.push_back({.methods = line.methods,
                     .paths = line.paths,
                     .schema = line.schema.value,
                     .rule = line.origin.location,
                     .reason = line.origin.reason});
  }
  return rules;
}

SecretRule rule_of(const SecretBlock& secret) {
  return {.name = secret.name,
          .purpose = secret.purpose.value,
          .header = secret.header.value,
          .basic_user = secret.basic_user.value,
          .lifetime = secret.lifetime.value,
          .rule = secret.origin.location};
}

NetworkRule rule_of(const NetworkBlock& network) {
  return {.name = network.name,
          .purpose = network.purpose.value,
          .host = network.host.value,
          .protocol = network.protocol.value,
          .port = network.port.value,
          .addresses = network.addresses.value,
          .allow = rules_of(network.allow),
          .deny = rules_of(network.deny),
          .query = network.query.value,
          .redirects = network.redirects.value,
          .credential = network.credential.value,
          .requests = network.requests.value,
          .upload = network.upload.value,
          .download = network.download.value,
          .response = network.response.value,
          .expires = network.expires.value,
          .rule = network.origin.location,
          .packages = network.packages ? network.packages->name : ""};
}

PackageRule rule_of(const PackagesBlock& packages) {
  return {.name = packages.name,
          .ecosystem = packages.ecosystem.value,
          .registry = packages.registry_block,
          .path = packages.path,
          .allow = packages.allow.value,
          .deny = packages.deny.value,
          .lockfiles = packages.lockfiles.value,
          .min_age = packages.min_age.value,
          .severity = packages.severity.value,
          .database_age = packages.database_age.value,
          .scripts = packages.scripts.value,
          .rule = packages.origin.location};
}

LayerOutput rule_of(const LayerOutputBlock& output) {
  return {output.name,       output.path.value,     output.count.value.least > 0,
          output.size.value, output.total.value,    output.entries.value,
          output.scan.value, output.origin.location};
}

LayerRule rule_of(const LayerBlock& layer) {
  return {layer.name,         layer.maker.name,     layer.maker.bundle,
          layer.output.value, layer.optional.value, layer.origin.location};
}

FetchRule rule_of(const FetchBlock& fetch) {
  return {.name = fetch.name,
          .url = fetch.url.value,
          .file = fetch.file,
          .digest = fetch.digest.value,
          .size = fetch.size.value,
          .addresses = fetch.addresses.value,
          .redirects = fetch.redirects.value,
          .credential = fetch.credential.value,
          .rule = fetch.origin.location};
}

template <typename Written>
auto rules_of_each(const std::vector<Written>& blocks) {
  std::vector<decltype(rule_of(blocks.front()))> rules;
  rules.reserve(blocks.size());
  for (const Written& block : blocks) rules.push_back(rule_of(block));
  return rules;
}

Result<BpfProgram> generate_danger_test(Architecture architecture) {
  SyscallRule matching{.effect = Effect::allow};
  for (DangerousCall& danger : dangerous_calls(architecture))
    matching.calls[architecture].push_back(std::move(danger.call));
  return generate_filter({.rules = {std::move(matching)}}, architecture);
}

Result<std::vector<Verifier>> generate_verifiers(const std::vector<VerifierBlock>& blocks) {
  std::vector<Verifier> verifiers;
  for (const VerifierBlock& block : blocks) {
    Bundle bundle = TRY(within("the verifier " + block.name, generate_bundle(block.policy)));
    verifiers.push_back({.name = block.name,
                         .rule = block.origin.location,
                         .bundle = std::move(bundle),
                         .code = block.code.value,
                         .command = block.command.value});
  }
  return verifiers;
}

std::vector<InputContract> generate_input_contracts(const std::vector<InputBlock>& inputs) {
  std::vector<InputContract> contracts;
  contracts.reserve(inputs.size());
  for (const InputBlock& input : inputs) {
    contracts.push_back({.name = input.name,
                         .files = input.files.value,
                         .count = input.count.value,
                         .size = input.size.value,
                         .executable = input.executable.value,
                         .writable = input.writable.value,
                         .rule = input.origin.location,
                         .exclude = input.exclude.value,
                         .gitignore = input.gitignore.value});
  }
  return contracts;
}

ApprovalRule generate_approval_rule(const ApprovalBlock& approval) {
  ApprovalRule rule{.valid = approval.valid.value};
  for (const auto& [role, count] : approval.require) rule.require[role] = count.value;
  return rule;
}

}  // namespace

MountTable generate_mounts(const Policy& policy) {
  MountTable table;
  for (Placement& placement : lay_out(policy).placements) {
    table.push_back(std::move(placement.mount));
    if (table.back().kind == MountKind::output) bound_output_folder(table.back(), policy);
  }
  return table;
}

std::vector<AssertedPath> generate_asserted_paths(const std::vector<PathAssertion>& assertions) {
  std::vector<AssertedPath> paths;
  for (const PathAssertion& assertion : assertions) {
    for (const std::string& pattern : assertion.patterns) {
      const std::size_t star = pattern.find('*');
      paths.push_back({star == std::string::npos ? pattern : parent_path(pattern.substr(0, star)),
                       assertion.access, assertion.origin.location});
    }
  }
  return paths;
}

BrokerRules generate_broker_rules(const Policy& policy) {
  BrokerRules rules{rules_of_each(policy.secrets), rules_of_each(policy.networks),
                    rules_of_each(policy.fetches)};
  for (const NetworkBlock& network : policy.networks) {
    if (network.packages && network.packages->registry_block == network.name)
      rules.packages.push_back(rule_of(*network.packages));
  }
  return rules;
}

std::vector<OutputContract> generate_output_contracts(const std::vector<OutputBlock>& outputs) {
  std::vector<OutputContract> contracts;
  contracts.reserve(outputs.size());
  for (const OutputBlock& output : outputs) {
    contracts.push_back({.name = output.name,
                         .paths = output.paths.value,
                         .types = output.types.value,
                         .schema = output.schema.value,
                         .count = output.count.value,
                         .size = output.size.value,
                         .total = output.total.value,
                         .when = output.when.value,
                         .rule = output.origin.location,
                         .permits = output.permits.value,
                         .scan = output.scan.value,
                         .invalid_files = output.invalid_files.value,
                         .changes = output.changes.value});
    if (std::ranges::any_of(output.types.value, is_archive)) {
      contracts.back().archive = {output.entries.value, output.expanded.value, output.depth.value};
    }
  }
  return contracts;
}

std::vector<Postcondition> generate_postconditions(const std::vector<Expectation>& expectations) {
  std::vector<Postcondition> conditions;
  conditions.reserve(expectations.size());
  for (const Expectation& expectation : expectations) {
    conditions.push_back({.text = expectation.text,
                          .rule = expectation.origin.location,
                          .reason = expectation.origin.reason,
                          .test = expectation.test});
  }
  return conditions;
}

Result<Bundle> generate_bundle(const Policy& policy) {
  PerArchitecture<SyscallFilter> filters;
  for (const Architecture architecture : all_architectures) {
    filters[architecture] = TRY(generate_supervised_filter(policy.syscalls, architecture));
    filters[architecture].dangerous = TRY(generate_danger_test(architecture));
  }
  std::vector<Verifier> verifiers = TRY(generate_verifiers(policy.verifiers));
  return Bundle{
      .name = policy.name,
      .version = policy.version.value,
      .purpose = policy.purpose.value,
      .boundary = policy.boundary.value,
      .image = policy.image.value,
      .image_digest = policy.image_digest,
      .process = process_rules_of(policy.process),
      .mounts = generate_mounts(policy),
      .asserted_paths = generate_asserted_paths(relied_on_paths(policy)),
      .filters = std::move(filters),
      .limits = policy.limits.values,
      .broker = generate_broker_rules(policy),
      .inputs = generate_input_contracts(policy.inputs),
      .outputs = generate_output_contracts(policy.outputs),
      .undeclared_outputs = policy.undeclared_outputs.value,
      .approval = generate_approval_rule(policy.approval),
      .postconditions = generate_postconditions(policy.expectations),
      .reasons = policy.reasons,
      .verifiers = std::move(verifiers),
      .expires = policy.endings.empty() ? std::nullopt : std::optional(policy.endings.front().time),
      .session = policy.session ? std::optional(policy.session->rule) : std::nullopt,
      .layer_outputs = rules_of_each(policy.layer_outputs),
      .layers = rules_of_each(policy.layers)};
}

}  // namespace policyc::compiler
