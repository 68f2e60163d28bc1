#include "runtime/format/bundle.h"

#include <algorithm>
#include <set>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/format/broker_fields.h"
#include "runtime/format/commands.h"
#include "runtime/format/contract_fields.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {

constexpr auto names_of(ImageKind /*value*/) { return choices("host", "pinned"); }
constexpr auto names_of(RefusalCause /*value*/) { return choices("rule", "default", "unknown"); }
constexpr auto names_of(MountKind /*value*/) {
  return choices("image", "host", "device", "link", "hidden", "scratch", "code", "input", "output",
                 "proc", "generated", "supplied", "terminals", "layer");
}

constexpr auto names_of(Access /*value*/) { return choices("read", "write", "execute"); }

Json encode(const BpfProgram& program) { return encode_base64(encode_bpf(program)); }

Result<> read_json(const Json& json, BpfProgram& program) {
  const auto bytes = json.if_string() != nullptr ? decode_base64(*json.if_string()) : std::nullopt;
  if (!bytes) return wrong_kind(json, "base64");
  program = TRY(within("", decode_bpf(*bytes)));
  return {};
}

void describe(auto& field, Mount& mount) {
  field("kind", mount.kind);
  field("path", mount.path);
  field.optional("source", mount.source);
  field.optional("executable", mount.executable);
  field.optional("optional", mount.optional);
  field.optional("size_bytes", mount.size);
  field.optional("files", mount.files);
  field.optional("rule", mount.rule);
  field.optional("reason", mount.reason);
  field.optional("writable", mount.writable);
}

void describe(auto& field, AssertedPath& asserted) {
  field("path", asserted.path);
  field("access", asserted.access);
  field("rule", asserted.rule);
}

void describe(auto& field, Refusal& refusal) {
  field("cause", refusal.cause);
  field.optional("kills", refusal.kills);
  field.optional("errno", refusal.error_number);
  field.optional("rule", refusal.rule);
  field.optional("reason", refusal.reason);
}

void describe(auto& field, SyscallFilter& filter) {
  field("loaded", filter.loaded);
  field("answers", filter.answers);
  field("refusals", filter.refusals);
  field("dangerous", filter.dangerous);
}

void describe(auto& field, PerArchitecture<SyscallFilter>& filters) {
  for (const Architecture which : all_architectures) field(to_string(which), filters[which]);
}

void describe(auto& field, StatedReason& stated) {
  field("rule", stated.rule);
  field("text", stated.text);
  field("reason", stated.reason);
}

Json encode(const FrozenFile& file) {
  return Json::Object{{"name", file.name}, {"base64", encode_base64(file.content)}};
}

Result<> read_json(const Json& json, FrozenFile& file) {
  FieldReader field(json);
  field("name", file.name);
  field("base64", file.content);
  TRY(field.finish());
  auto content = decode_base64(file.content);
  if (!content) return fail(".base64: it is not base64");
  file.content = std::move(*content);
  return {};
}

void describe(auto& field, CommandRule& rule) {
  field("program", rule.program);
  field("arguments", rule.arguments.patterns);
  field.optional("rest", rule.arguments.has_rest);
}

// A program with `arguments` is not in `run`, and an older runtime refuses the fields that it
// lacks.
void describe(auto& field, ProcessRules& process) {
  field("run", process.run);
  field("env", process.environment);
  field("stdin_bytes", process.stdin_limit);
  field("workdir", process.workdir);
  field.optional("commands", process.commands);
  field.optional("code", process.code);
}

void describe(auto& field, Verifier& verifier) {
  field("name", verifier.name);
  field("rule", verifier.rule);
  field("bundle", verifier.bundle);
  field("code", verifier.code);
  field("command", verifier.command);
}

void describe(auto& field, LayerRule& layer) {
  field("name", layer.name);
  field("policy", layer.policy);
  field("bundle", layer.bundle);
  field("output", layer.output);
  field.optional("optional", layer.is_optional);
  field("rule", layer.rule);
}

constexpr auto names_of(Interpreter /*value*/) { return choices("none", "python", "node"); }

void describe(auto& field, SessionRule& session) {
  field("purpose", session.purpose);
  field("steps", session.steps);
  field("step_time_ms", session.step_time);
  field("idle_ms", session.idle);
  field("upload_bytes", session.upload);
  field("download_bytes", session.download);
  field("ports", session.ports);
  field("exports", session.exports);
  field("terminal", session.terminal);
  field("any_variable", session.sets_any_variable);
  field("variables", session.variables);
  field("interpreter", session.interpreter);
  field("preload", session.preload);
  field("require", session.require);
  field("rule", session.rule);
}

constexpr std::int64_t bundle_format = 1;

void describe(auto& field, Bundle& bundle) {
  std::int64_t format = bundle_format;
  field("format", format);
  field("name", bundle.name);
  field("version", bundle.version);
  field("purpose", bundle.purpose);
  field("boundary", bundle.boundary);
  field("image", bundle.image);
  field.optional("image_digest", bundle.image_digest);
  field("process", bundle.process);
  field("mounts", bundle.mounts);
  field.optional("asserted_paths", bundle.asserted_paths);
  field("filters", bundle.filters);
  field("limits", bundle.limits);
  field("broker", bundle.broker);
  field("inputs", bundle.inputs);
  field("outputs", bundle.outputs);
  field("undeclared_outputs", bundle.undeclared_outputs);
  field("approval", bundle.approval);
  field("postconditions", bundle.postconditions);
  field("reasons", bundle.reasons);
  field.optional("verifiers", bundle.verifiers);
  field.optional("expires", bundle.expires);
  field.optional("session", bundle.session);
  field.optional("layer_outputs", bundle.layer_outputs);
  field.optional("layers", bundle.layers);
}

namespace {

Result<> check_patterns(const std::vector<std::string>& patterns) {
  for (const auto& pattern : patterns) TRY(within(pattern, check_pattern(pattern)));
  return {};
}

Result<> check_process(const ProcessRules& process) {
  if (!is_normal_absolute(process.workdir)) return fail("`workdir` is not an absolute path");
  for (const auto& [name, value] : process.environment) {
    if (name.empty() || name.contains('=') || name.contains('\0') || value.contains('\0')) {
      return fail("the environment variable `{}` is not well formed", name);
    }
  }
  for (const CommandRule& rule : process.commands) {
    for (const ArgumentPattern& pattern : rule.arguments.patterns)
      TRY(within(rule.program, check_argument_pattern(pattern.value_or(""))));
  }
  TRY(within("its code", check_file_list(listing_of(process.code))));
  return check_patterns(entry_programs(process));
}

Result<> check_mount(const Mount& mount) {
  if (!is_normal_absolute(mount.path) || (has_source(mount) && !is_normal_absolute(mount.source)) ||
      mount.source.contains('\0')) {
    return fail("the mount at {} has a path that is not well formed", mount.path);
  }
  // To tmpfs, zero means no limit.
  const bool is_writable = mount.kind == MountKind::scratch || mount.kind == MountKind::output;
  if (((is_writable || mount.kind == MountKind::terminals) && mount.files == 0) ||
      ((is_writable || mount.writable) && mount.size.bytes == 0)) {
    return fail("the mount at {} has no bound", mount.path);
  }
  return {};
}

Result<> check_output(const OutputContract& output, const std::vector<InputContract>& inputs) {
  TRY(check_patterns(output.paths));
  if (output.changes.empty()) return {};
  const auto input = std::ranges::find(inputs, output.changes, &InputContract::name);
  if (input == inputs.end() || !input->writable || output.paths.size() != 1 ||
      !is_normal_relative(output.paths[0]) || has_wildcard(output.paths[0]) ||
      output.types != std::vector{OutputType::patch}) {
    return fail("the output {} is not one patch of a writable input", output.name);
  }
  return {};
}

Result<> check_layers(const Bundle& bundle) {
  for (const LayerOutput& output : bundle.layer_outputs) {
    if (!is_normal_relative(output.path)) return fail("the layer {} has no folder", output.name);
  }
  for (const Mount& mount : bundle.mounts) {
    if (mount.kind == MountKind::layer &&
        std::ranges::count(bundle.layers, mount.source, &LayerRule::name) != 1)
      return fail("it does not say who makes the layer at {}", mount.path);
  }
  return {};
}

Result<> check_bundle(const Bundle& bundle);

Result<> check_isolation(const Bundle& bundle) {
  if (bundle.image == ImageKind::host && bundle.image_digest)
    return fail("it names both the host's files and an image");
  for (const Verifier& verifier : bundle.verifiers) {
    const Bundle& own = verifier.bundle;
    if (own.boundary < bundle.boundary)
      return fail("the verifier {} has a weaker boundary than its job", verifier.name);
    if (own.image == ImageKind::pinned && !own.image_digest)
      return fail("the verifier {} does not name its image", verifier.name);
  }
  return {};
}

Result<> check_verifier(const Verifier& verifier) {
  const Bundle& own = verifier.bundle;
  if (!own.inputs.empty() || !own.outputs.empty() || !own.postconditions.empty() ||
      !own.verifiers.empty() || !own.layers.empty() || !own.layer_outputs.empty()) {
    return fail("a verifier has no inputs, outputs, layers, postconditions or verifiers");
  }
  if (own.broker != BrokerRules{}) return fail("a verifier has no network or secrets");
  if (!own.process.code.empty()) return fail("a verifier's code belongs beside its command");
  if (verifier.command.empty()) return fail("its command is empty");
  for (const FrozenFile& file : verifier.code) {
    if (!is_normal_relative(file.name)) return fail("`{}` cannot name a file", file.name);
  }
  return check_bundle(own);
}

// The compiler never writes these faults, but a signature does not show who wrote a bundle.
Result<> check_bundle(const Bundle& bundle) {
  TRY(check_isolation(bundle));
  TRY(check_process(bundle.process));
  for (const Mount& mount : bundle.mounts) TRY(check_mount(mount));
  for (const AssertedPath& asserted : bundle.asserted_paths) {
    if (!is_normal_absolute(asserted.path)) return fail("an asserted path is not well formed");
  }
  std::set<std::string_view> input_names;
  for (const InputContract& input : bundle.inputs) {
    if (!is_normal_relative(input.name) || input.name.contains('/') || input.name == "outputs" ||
        !input_names.insert(input.name).second) {
      return fail("`{}` cannot name an input", input.name);
    }
    TRY(check_patterns(input.files));
    TRY(check_patterns(input.exclude));
  }
  TRY(check_broker_rules(bundle.broker));
  TRY(check_layers(bundle));
  for (const FetchRule& fetch : bundle.broker.fetches) {
    if (fetch.name == "outputs" || !input_names.insert(fetch.name).second)
      return fail("`{}` cannot name a fetch", fetch.name);
  }
  for (const OutputContract& output : bundle.outputs) TRY(check_output(output, bundle.inputs));
  for (const Verifier& verifier : bundle.verifiers)
    TRY(within(verifier.name, check_verifier(verifier)));
  const auto needs_nobody = [](const auto& required) {
    return required.empty() ||
           std::ranges::any_of(required, [](auto& role) { return role.second == 0; });
  };
  if (needs_nobody(bundle.approval.require) ||
      (bundle.session && needs_nobody(bundle.session->require)))
    return fail("it requires no approval");
  if (bundle.session && (!bundle.process.code.empty() || !bundle.process.commands.empty()))
    return fail("a session cannot be held to frozen code or to some arguments");
  return {};
}

}  // namespace

std::string_view to_string(OutputType type) { return name_in(type); }
std::string_view to_string(Interpreter interpreter) { return name_in(interpreter); }
std::string_view to_string(Permit permit) { return name_in(permit); }
std::string_view to_string(MountKind kind) { return name_in(kind); }
std::string_view to_string(Access access) { return name_in(access); }

bool mentions(const Term& term, Operation operation) {
  return term.operation == operation || std::ranges::any_of(term.operands, [&](const Term& part) {
           return mentions(part, operation);
         });
}

Json to_json(const Bundle& bundle) { return encode(bundle); }
std::string encode_bundle(const Bundle& bundle) { return canonical_json(encode(bundle)); }

Result<Bundle> parse_bundle(std::string_view payload) {
  const Json json = TRY(parse_json(payload));
  TRY(check_format(json, bundle_format));
  Bundle bundle = TRY(decode<Bundle>(json));
  TRY(check_bundle(bundle));
  return bundle;
}

}  // namespace policyc
