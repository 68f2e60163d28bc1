#include "compiler/describe/describe.h"

#include <algorithm>
#include <array>

#include "compiler/describe/describe_rules.h"
#include "compiler/describe/fields.h"
#include "compiler/describe/unusual_grants.h"
#include "compiler/model/settings.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_files_listed = 100;

std::string file_line(const ListedFile& file) {
  if (file.is_folder) return file.name + "/";
  if (!file.digest) return fmt::format("{} -> {}", file.name, file.link_target.value_or(""));
  return fmt::format("{}  {}{}  {}", file.name, count_of(file.size.bytes, "byte"),
                     file.executable ? ", executable" : "", to_string(*file.digest));
}

// A folder is shown only if it is empty. Git's own files come last, or they would fill the list.
Lines file_lines(const FileList& files, const std::string& folder) {
  std::vector<std::reference_wrapper<const ListedFile>> shown(files.begin(), files.end());
  std::erase_if(shown, [&](const ListedFile& file) {
    return file.is_folder && (file.name == "." || lists_anything_beneath(files, file.name));
  });
  std::ranges::stable_partition(
      shown, [](const ListedFile& file) { return !file.name.starts_with(".git/"); });
  Lines lines;
  for (const ListedFile& file : shown) {
    if (lines.size() == most_files_listed) {
      lines.push_back(fmt::format("AND {} MORE, of {} bytes in all: `show --json` lists them",
                                  shown.size() - most_files_listed, total_size(files).bytes));
      break;
    }
    lines.push_back(folder + file_line(file));
  }
  return lines;
}

Lines input_file_lines(const Request& request) {
  Lines lines;
  for (const auto& [name, files] : request.inputs) {
    const std::string folder = fmt::format("/in/{}/", name);
    Lines own = file_lines(files, folder);
    if (own.empty()) lines.push_back(folder + " is empty");
    std::ranges::move(own, std::back_inserter(lines));
  }
  return lines;
}

std::string input_line(const InputContract& input) {
  return fmt::format("{}: {}{}{}, count {}, {} in all{}{}", input.name, join(input.files, " or "),
                     input.exclude.empty() ? "" : " except " + join(input.exclude, " and "),
                     input.gitignore ? ", without what git ignores" : "", to_string(input.count),
                     to_string(input.size), input.writable ? ", writable" : "",
                     input.executable ? ", executable" : "");
}

std::string inspection_text(const OutputContract& output) {
  std::string text;
  if (const auto& archive = output.archive) {
    text += fmt::format(", archives: entries {}, expanded {}, depth {}", archive->entries,
                        to_string(archive->expanded), archive->depth);
  }
  if (!output.changes.empty()) text += ", the job's changes to /in/" + output.changes;
  if (output.invalid_files == InvalidFiles::discard) text += ", invalid files are discarded";
  if (output.scan) text += ", scanned with YARA rules";
  const Lines permits =
      each(output.permits, [](Permit permit) { return std::string(to_string(permit)); });
  return permits.empty() ? text : text + ", PERMITS " + join(permits, " and ");
}

std::string output_line(const OutputContract& output) {
  const Lines types =
      each(output.types, [](OutputType type) { return std::string(to_string(type)); });
  return fmt::format("{}: {}, {}{}, count {}, {} each, {} in all{}{}", output.name,
                     join(output.paths, " or "), join(types, " or "),
                     output.schema ? " with a schema" : "", to_string(output.count),
                     to_string(output.size), to_string(output.total), inspection_text(output),
                     output.when == ExportWhen::always ? ", even if the job fails" : "");
}

// The first line has every limit that the second does not.
Lines limit_lines(const Limits& limits) {
  static constexpr std::array second_line{"time", "cpu_time", "grace", "log", "code"};
  const auto text_of = [&](std::string_view name) {
    const SettingInfo& limit = *find_setting(Block::limits, name);
    return fmt::format("{} {}", name, quantity_text(limit, amount_of(limit, limits)));
  };
  Lines first;
  for (const SettingInfo& limit : settings_of(Block::limits)) {
    if (std::ranges::count(second_line, limit.name) == 0) first.push_back(text_of(limit.name));
  }
  return {join(first, ", "), join(each(second_line, text_of), ", ")};
}

Lines expectation_lines(const std::vector<Postcondition>& conditions) {
  Lines lines = each(conditions, [](const Postcondition& condition) { return condition.text; });
  const auto is_about_exit = [](const auto& each) { return mentions(each.test, Operation::exit); };
  if (std::ranges::none_of(conditions, is_about_exit)) lines.insert(lines.begin(), "exit == 0");
  return lines;
}

std::string approval_line(const ApprovalRule& approval) {
  const Lines roles = each(approval.require, [](const auto& role) {
    return fmt::format("{} {}", role.second, role.first);
  });
  return fmt::format("{}; a request is valid for up to {}", join(roles, " and "),
                     to_string(approval.valid));
}

std::string expiry_line(Timestamp expires, Timestamp now) {
  if (expires <= now) return to_string(expires) + " (EXPIRED)";
  const std::int64_t left = (expires - now) / seconds(1);
  return fmt::format("{} (in {}min {}s)", to_string(expires), left / 60, left % 60);
}

std::string image_line(const Bundle& bundle) {
  if (bundle.image_digest) return to_string(*bundle.image_digest);
  return bundle.image == ImageKind::host ? "host" : "pinned: any that a request names by digest";
}

std::string filter_line(const Bundle& bundle) {
  return join(each(all_architectures,
                   [&](Architecture architecture) {
                     return fmt::format("{} instructions on {}",
                                        bundle.filters[architecture].loaded.size(),
                                        to_string(architecture));
                   }),
              ", ");
}

Lines mount_lines(const MountTable& mounts) {
  const std::string table = describe_mounts(mounts);
  return each(split(trim(table), '\n'), [](std::string_view line) { return std::string(line); });
}

Lines folded_mount_lines(const MountTable& mounts) {
  MountTable others = mounts;
  const std::size_t standard = std::erase_if(others, is_standard_mount);
  Lines lines{fmt::format("{}: the system's programs and settings, and private folders",
                          count_of(standard, "standard mount"))};
  if (!others.empty()) std::ranges::move(mount_lines(others), std::back_inserter(lines));
  return lines;
}

using MountLister = Lines (*)(const MountTable&);

std::string variable_line(const std::pair<const std::string, std::string>& variable) {
  return variable.first + "=" + variable.second;
}

std::string reason_line(const StatedReason& stated) {
  return fmt::format("{}: {} because \"{}\"", stated.rule, stated.text, stated.reason);
}

std::string content_line(const std::string& title, const std::string& content) {
  return fmt::format("{}  {}  {}", title, count_of(content.size(), "byte"),
                     to_string(digest_of(content)));
}

std::string frozen_file_line(const FrozenFile& file) {
  return content_line("/code/" + file.name, file.content);
}

// The code of verifiers is listed with them.
Lines frozen_text_lines(const Bundle& bundle) {
  Lines lines;
  const auto add = [&](const std::optional<std::string>& text, const std::string& use) {
    if (text) lines.push_back(content_line(use, *text));
  };
  for (const OutputContract& output : bundle.outputs) {
    add(output.schema, "schema of output " + output.name);
    add(output.scan, "scan rules of output " + output.name);
  }
  for (const LayerOutput& output : bundle.layer_outputs)
    add(output.scan, "scan rules of output " + output.name);
  for (const NetworkRule& network : bundle.broker.networks) {
    for (const RequestRule& line : network.allow)
      add(line.schema,
          fmt::format("schema of a request in network {} ({})", network.name, line.rule));
  }
  return lines;
}

// Its labels are indented, so that they cannot pass for the job's.
std::string describe_verifier(const Verifier& verifier, MountLister list_mounts) {
  const Bundle& own = verifier.bundle;
  return field("verifier", fmt::format("{}: {}", verifier.name, own.purpose)) +
         field("  command", shell_words(verifier.command)) +
         field("  code", each(verifier.code, frozen_file_line)) +
         field("  boundary", std::string(to_string(own.boundary))) +
         field("  image", image_line(own)) +
         field("  env", each(own.process.environment, variable_line)) +
         field("  workdir", own.process.workdir) + field("  mounts", list_mounts(own.mounts)) +
         field("  limits", limit_lines(own.limits)) +
         field("  reasons", each(own.reasons, reason_line));
}

Lines session_lines(const Bundle& bundle) {
  if (!bundle.session) return {};
  const SessionRule& rule = *bundle.session;
  Lines lines{rule.purpose,
              fmt::format("{} of up to {}; idle {}; upload {}; download {}; {}",
                          count_of(rule.steps, "step"), to_string(rule.step_time),
                          to_string(rule.idle), to_string(rule.upload), to_string(rule.download),
                          count_of(rule.exports, "export"))};
  for (const auto& [role, count] : rule.require)
    lines.push_back(fmt::format("each step is signed by {} {}", count, role));
  if (rule.interpreter != Interpreter::none) {
    lines.push_back(fmt::format("cells in {}{}{}", to_string(rule.interpreter),
                                rule.preload.empty() ? "" : ", with ", join(rule.preload, ", ")));
  }
  if (rule.terminal) lines.emplace_back("a step may have a terminal");
  if (rule.sets_any_variable || !rule.variables.empty())
    lines.push_back("a step may set " +
                    (rule.sets_any_variable ? "any variable" : join(rule.variables, ", ")));
  for (const std::uint32_t port : rule.ports)
    lines.push_back(fmt::format("a step may connect to port {}", port));
  return lines;
}

std::string command_line(const Request& request) {
  if (!request.opens_session) return shell_words(request.command);
  return "none yet: this opens a session, whose steps choose the commands";
}

std::string layer_output_line(const LayerOutput& output) {
  return fmt::format("{}: /out/{}{}, up to {} in all, {} each, {} entries{}  # {}", output.name,
                     output.path, output.is_required ? "" : " if it is there",
                     to_string(output.total), to_string(output.size), output.entries,
                     output.scan ? ", scanned" : "", output.rule);
}

std::string layer_rule_line(const LayerRule& layer) {
  return fmt::format("{}: the output {} of {}, {}{}  # {}", layer.name, layer.output, layer.policy,
                     layer.bundle ? to_string(*layer.bundle) : "which is this bundle",
                     layer.is_optional ? ", optional" : "", layer.rule);
}

std::string named_layer_line(const std::pair<const std::string, Digest>& layer) {
  return layer.first + ": " + to_string(layer.second);
}

std::string describe_grants(const Bundle& bundle, MountLister list_mounts) {
  const bool discards = bundle.undeclared_outputs == UndeclaredOutputs::discard;
  std::string text = field_if_any("session", session_lines(bundle)) +
                     field("network", network_lines(bundle.broker)) +
                     field_if_any("fetches", fetch_lines(bundle.broker)) +
                     field_if_any("layers from", each(bundle.layers, layer_rule_line)) +
                     field_if_any("makes", each(bundle.layer_outputs, layer_output_line)) +
                     field("secrets", secret_lines(bundle.broker)) +
                     field("environment", each(bundle.process.environment, variable_line)) +
                     field("workdir", bundle.process.workdir) +
                     field("mounts", list_mounts(bundle.mounts)) +
                     field("undeclared", discards ? "other files in /out are discarded"
                                                  : "any other file in /out rejects the export") +
                     field("reasons", each(bundle.reasons, reason_line));
  for (const Verifier& verifier : bundle.verifiers)
    text += describe_verifier(verifier, list_mounts);
  return text;
}

// No signature vouches for it: anyone can write a request.
std::string reason_field(const Request& request) {
  if (request.reason.empty()) return "";
  return field("reason", Lines{"UNTRUSTED: the proposer's own words, which nothing has checked",
                               string_literal(request.reason)});
}

std::string requester_line(const Request& request) {
  return request.requester.empty() ? "the request does not say"
                                   : request.requester + " (as the request says)";
}

std::string verifier_program_line(const std::pair<const std::string, EntryProgram>& entry) {
  return fmt::format("{}: {}  {}", entry.first, entry.second.path, to_string(entry.second.digest));
}

std::string request_terms(const Request& request, Timestamp now) {
  return field("job", request.job_id) +
         field("policy",
               fmt::format("{}, version {}", request.policy_name, request.policy_version)) +
         field("bundle", to_string(request.bundle_digest)) +
         field("boundary", std::string(to_string(request.boundary))) +
         (request.guest ? field("guest", to_string(*request.guest)) : "") +
         field("image", request.image ? to_string(*request.image) : "host") +
         (request.opens_session
              ? ""
              : field("program", request.entry.path + "  " + to_string(request.entry.digest))) +
         field_if_any("layers", each(request.layers, named_layer_line)) +
         field("inputs", input_file_lines(request)) +
         field("stdin", request.standard_input ? file_line(*request.standard_input) : "none") +
         field("outputs", each(request.outputs, output_line)) +
         field("expects", expectation_lines(request.postconditions)) +
         field_if_any("verifiers", each(request.verifier_entries, verifier_program_line)) +
         field("limits", limit_lines(request.limits)) +
         field("approval", approval_line(request.approval)) +
         field("host",
               request.host.value_or("ANY: each host that trusts the signers may run it once")) +
         field("created", to_string(request.created)) +
         field("expires", expiry_line(request.expires, now));
}

}  // namespace

std::string describe_envelope(const Envelope& envelope) {
  const Lines signers = each(envelope.signatures, [](const Signature& signature) {
    return (signature.key_id.empty() ? "no keyid" : shortened(signature.key_id, 64)) +
           " (not verified here)";
  });
  std::string_view kind = envelope.payload_type == bundle_payload_type ? "bundle" : "request";
  if (envelope.payload_type == acceptance_payload_type) kind = "acceptance";
  return field(kind, to_string(digest_of(envelope.payload))) + field("signatures", signers);
}

std::string describe_bundle(const Bundle& bundle) {
  return field("policy", fmt::format("{}, version {}", bundle.name, bundle.version)) +
         field("boundary", std::string(to_string(bundle.boundary))) +
         field("image", image_line(bundle)) + field("runs", command_lines(bundle.process)) +
         field_if_any("code", each(bundle.process.code, frozen_file_line)) +
         (bundle.expires ? field("expires", to_string(*bundle.expires)) : "") +
         field("inputs", each(bundle.inputs, input_line)) +
         field("stdin", "up to " + to_string(bundle.process.stdin_limit)) +
         field("outputs", each(bundle.outputs, output_line)) +
         field("expects", expectation_lines(bundle.postconditions)) +
         field("limits", limit_lines(bundle.limits)) +
         field("approval", approval_line(bundle.approval)) + field("filters", filter_line(bundle)) +
         field_if_any("frozen", frozen_text_lines(bundle)) + field("purpose", bundle.purpose) +
         describe_grants(bundle, mount_lines);
}

std::string describe_frozen_files(const Policy& policy) {
  return field_if_any("frozen", each(policy.frozen, [](const FrozenUse& file) {
                        return content_line(file.name + "  " + file.use, file.content);
                      }));
}

std::string describe_request(const Request& request, Timestamp now) {
  return field("asked by", requester_line(request)) + reason_field(request) +
         field("command", command_line(request)) +
         field("code", file_lines(request.code, "/code/")) + request_terms(request, now);
}

std::string describe_decision(const Request& request, const Bundle& bundle) {
  Lines code = file_lines(request.code, "/code/");
  if (!bundle.process.code.empty()) code.emplace_back("frozen into the bundle by its publisher");
  Lines unusual = unusual_grants(bundle);
  if (request.opens_session)
    unusual.emplace_back("the session's caller can read whatever the job can");
  if (!request.host) unusual.emplace_back("may run once on each host that trusts the signers");
  if (unusual.empty())
    unusual.emplace_back("nothing: no network, no secret, none of the host's data");
  return field("asked by", requester_line(request)) + reason_field(request) +
         field("purpose", bundle.purpose) + field("command", command_line(request)) +
         field("code", code) + field("unusual", unusual);
}

std::string describe_terms(const Request& request, const Bundle& bundle, Timestamp now) {
  return request_terms(request, now) + describe_grants(bundle, folded_mount_lines);
}

}  // namespace policyc::compiler
