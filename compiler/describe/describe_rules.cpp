#include "compiler/describe/describe_rules.h"

#include <algorithm>

#include "compiler/describe/fields.h"
#include "runtime/base/text.h"
#include "runtime/rules/confinement/cgroup_settings.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t widest_column = 40;

std::string request_line(std::string_view keyword, const RequestRule& request) {
  std::string line =
      fmt::format("  {} {} {}", keyword, join(request.methods, ","), join(request.paths, " "));
  if (request.schema) line += " with a schema";
  return line + "  # " + request.rule + (request.reason.empty() ? "" : ": " + request.reason);
}

std::string query_text(const QueryRule& query) {
  if (query.names.empty()) return query.any ? "any" : "none";
  return "\"" + join(query.names, "\" \"") + "\"";
}

std::string addresses_text(const std::vector<std::string>& ranges) {
  return ranges.empty() ? "public" : join(ranges, " ");
}

// What a network block and a fetch share.
std::string route_line(const auto& rule) {
  return fmt::format("  addresses {}, redirects {}, {}", addresses_text(rule.addresses),
                     to_string(rule.redirects),
                     rule.credential.empty() ? "no credential" : "credential " + rule.credential);
}

void add_package_lines(Lines& lines, const PackageRule& packages) {
  lines.push_back(fmt::format("  only {} packages, checked against the registry's digests  # {}",
                              to_string(packages.ecosystem), packages.rule));
  if (!packages.allow.empty()) lines.push_back("  allow " + join(packages.allow, " "));
  if (!packages.deny.empty()) lines.push_back("  deny " + join(packages.deny, " "));
  lines.push_back(fmt::format("  lockfile {}, min_age {}, severity {}{}, {}",
                              packages.lockfiles.empty() ? "none" : join(packages.lockfiles, " "),
                              to_string(packages.min_age), to_string(packages.severity),
                              packages.severity == AdvisorySeverity::any
                                  ? ""
                                  : ", database_age " + to_string(packages.database_age),
                              packages.scripts ? "RUNS INSTALL SCRIPTS" : "no scripts"));
}

std::string access_of(const Mount& mount) {
  std::string access = "read-only";
  if (mount.kind == MountKind::link) return "to " + mount.source;
  if (mount.kind == MountKind::hidden) access = "empty";
  if (mount.kind == MountKind::proc) return "private";
  if (mount.kind == MountKind::terminals) return "private, " + count_of(mount.files, "terminal");
  if (mount.kind == MountKind::device) access = "read and write";
  if (mount.kind == MountKind::scratch || mount.kind == MountKind::output) {
    access = fmt::format("writable, {}, {}", to_string(mount.size), count_of(mount.files, "file"));
  }
  if (mount.writable) {
    access = fmt::format("writable {}, {}, {}", mount.kind == MountKind::layer ? "overlay" : "copy",
                         to_string(mount.size),
                         count_of(mount.files != 0 ? mount.files : usual_new_files, "new file"));
  }
  if (mount.executable) access += ", executable";
  if (mount.optional) access += ", optional";
  if (mount.source.starts_with('/') && mount.source != mount.path)
    access += ", from " + mount.source;
  return access;
}

std::string section(std::string_view title, const std::vector<CgroupSetting>& settings) {
  std::string text = fmt::format("# {}\n", title);
  for (const CgroupSetting& setting : settings) {
    text += fmt::format("{} = {}\n", setting.file, setting.value);
  }
  return text;
}

}  // namespace

Lines network_lines(const BrokerRules& rules) {
  Lines lines;
  for (const NetworkRule& network : rules.networks) {
    lines.push_back(fmt::format("{}: {}://{}:{}  # {}", network.name, to_string(network.protocol),
                                network.host, network.port, network.rule));
    lines.push_back("  purpose: " + network.purpose);
    if (network.protocol == Protocol::tcp) {
      lines.emplace_back("  ANY BYTES, both ways: the broker does not read a stream");
      lines.push_back("  addresses " + addresses_text(network.addresses));
      lines.push_back(fmt::format("  connections {}, upload {}, download {}, expires {}",
                                  network.requests, to_string(network.upload),
                                  to_string(network.download), to_string(network.expires)));
      continue;
    }
    if (const PackageRule* packages = rules.packages_of(network))
      add_package_lines(lines, *packages);
    for (const RequestRule& rule : network.allow) lines.push_back(request_line("allow", rule));
    for (const RequestRule& rule : network.deny) lines.push_back(request_line("deny", rule));
    lines.push_back("  query " + query_text(network.query));
    lines.push_back(route_line(network));
    lines.push_back(fmt::format("  requests {}, upload {}, download {}, response {}, expires {}",
                                network.requests, to_string(network.upload),
                                to_string(network.download), to_string(network.response),
                                to_string(network.expires)));
  }
  return lines;
}

Lines fetch_lines(const BrokerRules& rules) {
  Lines lines;
  for (const FetchRule& fetch : rules.fetches) {
    lines.push_back(fmt::format("{}: {}  # {}", fetch.name, fetch.url, fetch.rule));
    lines.push_back(
        fmt::format("  /in/{}/{}, up to {}, {}", fetch.name, fetch.file, to_string(fetch.size),
                    fetch.digest ? to_string(*fetch.digest) : "ANY CONTENT: no digest"));
    lines.push_back(route_line(fetch));
  }
  return lines;
}

Lines secret_lines(const BrokerRules& rules) {
  Lines lines;
  for (const SecretRule& secret : rules.secrets) {
    const Lines hosts = hosts_given(rules, secret.name);
    lines.push_back(fmt::format("{}: sent to {}  # {}", secret.name,
                                hosts.empty() ? "no host" : join(hosts, ", "), secret.rule));
    lines.push_back("  purpose: " + secret.purpose);
    lines.push_back(fmt::format("  {} \"{}\", lifetime {}", secret.basic_user ? "basic" : "header",
                                secret.basic_user.value_or(secret.header),
                                to_string(secret.lifetime)));
  }
  return lines;
}

std::string describe_broker_rules(const BrokerRules& rules) {
  std::string text;
  const auto add = [&](std::string_view kind, const Lines& lines) {
    for (const std::string& line : lines)
      text += fmt::format("{}{}\n", line.starts_with(' ') ? "" : kind, printable(line));
  };
  if (rules.networks.empty()) text += "no network, apart from a private loopback\n";
  add("network ", network_lines(rules));
  add("fetch ", fetch_lines(rules));
  if (rules.secrets.empty()) text += "no secrets\n";
  add("secret ", secret_lines(rules));
  return text;
}

std::string describe_mounts(const MountTable& mounts) {
  std::size_t width = 0;
  for (const Mount& mount : mounts) width = std::max(width, mount.path.size());
  std::string text;
  for (const Mount& mount : mounts) {
    std::string line = fmt::format("{:<9}  {:<{}}  {}", to_string(mount.kind), mount.path,
                                   std::min(width, widest_column), access_of(mount));
    if (!mount.rule.empty()) line += "  # " + mount.rule;
    if (!mount.reason.empty()) line += ": " + mount.reason;
    text += printable(line) + "\n";
  }
  return text;
}

std::string describe_cgroup_settings(const Limits& limits) {
  return section("cgroup v2", cgroup_settings(limits, CgroupVersion::v2)) + "\n" +
         section("cgroup v1", cgroup_settings(limits, CgroupVersion::v1));
}

}  // namespace policyc::compiler
