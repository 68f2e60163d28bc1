// A bundle does not record which parameters a profile was given, and `python.installed(prefix =
// "/home")` makes a mount that cites the standard library. So a mount or a variable counts as
// standard only if the library's own text spells it out.
#include "compiler/describe/unusual_grants.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <set>

#include "compiler/check/modules.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// Empty for a line of any other file.
std::string_view standard_text_at(std::string_view rule) {
  const std::string_view file = rule.substr(0, rule.rfind(':'));
  for (const StandardModule& module : standard_modules()) {
    if (file == fmt::format("std.{}", module.name)) return module.text;
  }
  return {};
}

bool is_standard_variable(const std::string& name, const std::string& value) {
  const std::string start = fmt::format("env {} = ", name);
  return std::ranges::any_of(standard_modules(), [&](const StandardModule& module) {
    const std::string_view text = module.text;
    const bool takes_parameter = text.contains(start) && !text.contains(start + '"');
    // A parameter's default is written somewhere in the module.
    return text.contains(fmt::format("{}\"{}\"", takes_parameter ? "= " : start, value));
  });
}

std::string network_summary(const NetworkRule& network) {
  std::set<std::string> methods;
  for (const RequestRule& rule : network.allow)
    methods.insert(rule.methods.begin(), rule.methods.end());
  std::string what = join({methods.begin(), methods.end()}, ", ");
  if (network.protocol == Protocol::tcp) what = "any bytes";
  if (!network.packages.empty()) what = "requests for packages";
  return fmt::format("reaches {}://{}:{}{} with {}: {}", to_string(network.protocol), network.host,
                     network.port,
                     network.addresses.empty() ? "" : " at " + join(network.addresses, " "),
                     what.empty() ? "no request" : what, network.purpose);
}

void add_broker_grants(Lines& lines, const BrokerRules& broker) {
  for (const NetworkRule& network : broker.networks) lines.push_back(network_summary(network));
  for (const FetchRule& fetch : broker.fetches)
    lines.push_back(fmt::format("downloads {}{}", fetch.url, fetch.digest ? "" : ", unchecked"));
  for (const SecretRule& secret : broker.secrets)
    lines.push_back(fmt::format("uses the secret {}: {}", secret.name, secret.purpose));
}

void add_mount_grants(Lines& lines, const MountTable& mounts) {
  for (const Mount& mount : mounts) {
    if (mount.executable && (mount.kind == MountKind::scratch || mount.writable)) {
      lines.push_back("may run what it writes to " + mount.path);
    } else if (mount.executable &&
               (mount.kind == MountKind::input || mount.kind == MountKind::layer)) {
      lines.push_back("may run the files of " + mount.path);
    }
    if (is_standard_mount(mount)) continue;
    if (mount.kind == MountKind::link)
      lines.push_back(fmt::format("links {} to {}", mount.path, mount.source));
    if (!has_source(mount)) continue;
    if (mount.kind == MountKind::device) {
      lines.push_back("uses the host's device " + mount.source);
    } else {
      lines.push_back(fmt::format("{} {}{}", mount.executable ? "reads and runs" : "reads",
                                  mount.kind == MountKind::host ? "the host's " : "",
                                  mount.source));
    }
  }
}

bool makes_memory_files(const Bundle& bundle) {
  return std::ranges::any_of(all_architectures, [&](Architecture on) {
    const SyscallData call{audit_value(on), find_syscall(on, "memfd_create")->number, {}};
    const auto run = run_bpf(bundle.filters[on].loaded, call);
    return !run || !run->constant || run->result == SECCOMP_RET_ALLOW ||
           run->result == SECCOMP_RET_LOG;
  });
}

void add_output_grants(Lines& lines, const std::vector<OutputContract>& outputs) {
  for (const OutputContract& output : outputs) {
    for (const Permit permit : output.permits)
      lines.push_back(fmt::format("output {} may hold {}", output.name, to_string(permit)));
    if (std::ranges::count(output.types, OutputType::binary) > 0)
      lines.push_back(fmt::format("output {} may be any binary file", output.name));
  }
}

// Every dangerous syscall needs a reason, so the reasons name them all.
void add_explained_grants(Lines& lines, const std::vector<StatedReason>& reasons) {
  static constexpr std::array restricting{"deny ", "kill ", "hide ", "assert "};
  for (const StatedReason& stated : reasons) {
    const auto starts = [&](std::string_view word) { return stated.text.starts_with(word); };
    if (std::ranges::any_of(restricting, starts) || !standard_text_at(stated.rule).empty())
      continue;
    lines.push_back(fmt::format("{} because \"{}\"", shortened(stated.text, 200), stated.reason));
  }
}

}  // namespace

bool is_standard_mount(const Mount& mount) {
  if (mount.kind == MountKind::input || mount.kind == MountKind::output ||
      mount.kind == MountKind::layer)
    return false;
  if (mount.rule.empty()) return true;
  if (mount.kind == MountKind::device && mount.source == own_terminal_device) return true;
  const std::string_view text = standard_text_at(mount.rule);
  if (!has_source(mount)) return !text.empty() && !mount.executable;
  return mount.kind != MountKind::host && text.contains('"' + mount.source + '"');
}

Lines unusual_grants(const Bundle& bundle) {
  Lines lines;
  add_broker_grants(lines, bundle.broker);
  add_mount_grants(lines, bundle.mounts);
  if (makes_memory_files(bundle)) lines.emplace_back("may run what it writes to a file in memory");
  for (const auto& [name, value] : bundle.process.environment) {
    if (!is_standard_variable(name, value)) lines.push_back(fmt::format("sets {}={}", name, value));
  }
  add_output_grants(lines, bundle.outputs);
  for (const LayerRule& layer : bundle.layers)
    lines.push_back(
        fmt::format("mounts the layer {}, which a job of `{}` made", layer.name, layer.policy));
  for (const LayerOutput& output : bundle.layer_outputs)
    lines.push_back(
        fmt::format("stores /out/{} as a layer, which later jobs may run", output.path));
  add_explained_grants(lines, bundle.reasons);
  for (const Verifier& verifier : bundle.verifiers) {
    for (const std::string& line : unusual_grants(verifier.bundle))
      lines.push_back(fmt::format("verifier {}: {}", verifier.name, line));
  }
  return lines;
}

}  // namespace policyc::compiler
