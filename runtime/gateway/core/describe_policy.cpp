#include "runtime/base/json_fields.h"
// After the templates that it uses.
#include "runtime/format/broker_fields.h"
#include "runtime/format/commands.h"
#include "runtime/format/contract_fields.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {
namespace {

template <typename Item, typename Describe>
Json::Array each(const std::vector<Item>& items, Describe describe_one) {
  Json::Array described;
  described.reserve(items.size());
  for (const Item& item : items) described.emplace_back(describe_one(item));
  return described;
}

void add_schema(Json::Object& members, const char* name, const std::optional<std::string>& text) {
  if (text) members[name] = parse_json(*text).value_or(Json(*text));
}

Json::Object describe_input(const InputContract& input) {
  return {{"name", input.name},
          {"folder", "/in/" + input.name},
          {"files", encode(input.files)},
          {"exclude", encode(input.exclude)},
          {"gitignore", input.gitignore},
          {"count", encode(input.count)},
          {"total_bytes", input.size.bytes},
          {"writable", input.writable}};
}

Json::Object describe_output(const OutputContract& output) {
  Json::Object members{
      {"name", output.name},
      {"paths", each(output.paths, [](const std::string& path) { return "/out/" + path; })},
      {"types", encode(output.types)},
      {"count", encode(output.count)},
      {"size_bytes", output.size.bytes},
      {"total_bytes", output.total.bytes},
      {"when", encode(output.when)},
      {"invalid_files", encode(output.invalid_files)}};
  if (!output.changes.empty()) members["written_by_runtime_from"] = "/in/" + output.changes;
  add_schema(members, "schema", output.schema);
  if (!output.permits.empty()) members["permits"] = encode(output.permits);
  if (output.archive) members["archive"] = encode(*output.archive);
  return members;
}

Json::Object describe_request(const RequestRule& rule) {
  Json::Object members{{"methods", encode(rule.methods)}, {"paths", encode(rule.paths)}};
  add_schema(members, "body_schema", rule.schema);
  return members;
}

Json::Object describe_network(const NetworkRule& rule) {
  Json::Object members{
      {"purpose", rule.purpose},
      {"origin", fmt::format("{}://{}:{}", to_string(rule.protocol), rule.host, rule.port)},
      {"upload_bytes", rule.upload.bytes},
      {"download_bytes", rule.download.bytes}};
  if (rule.protocol == Protocol::tcp) {
    members["connections"] = rule.requests;
    return members;
  }
  members.insert({{"allow", each(rule.allow, describe_request)},
                  {"deny", each(rule.deny, describe_request)},
                  {"query", rule.query.any ? Json("any") : encode(rule.query.names)},
                  {"redirects", to_string(rule.redirects)},
                  {"credential_is_added", !rule.credential.empty()},
                  {"requests", rule.requests},
                  {"response_bytes", rule.response.bytes}});
  return members;
}

// Where a mount comes from on the host is not the caller's business.
Json::Array describe_filesystem(const Bundle& bundle) {
  Json::Array places;
  for (const Mount& mount : bundle.mounts) {
    Json::Object place{{"path", mount.path}};
    if (mount.kind == MountKind::scratch || mount.kind == MountKind::output) {
      place["access"] = mount.executable ? "write and execute" : "write";
      place["size_bytes"] = mount.size.bytes;
    } else if (mount.kind == MountKind::image || mount.kind == MountKind::host ||
               mount.kind == MountKind::code) {
      place["access"] = mount.executable ? "read and execute" : "read";
    } else {
      continue;
    }
    places.emplace_back(std::move(place));
  }
  for (const FetchRule& fetch : bundle.broker.fetches) {
    places.emplace_back(Json::Object{{"path", fmt::format("/in/{}/{}", fetch.name, fetch.file)},
                                     {"access", "read"}});
  }
  return places;
}

Json::Object describe_layer_output(const LayerOutput& output) {
  return {{"name", output.name},
          {"folder", "/out/" + output.path},
          {"required", output.is_required},
          {"total_bytes", output.total.bytes},
          {"entries", output.entries}};
}

Json::Object describe_layer(const LayerRule& layer, const MountTable& mounts) {
  Json::Object members{
      {"name", layer.name}, {"made_by", layer.policy}, {"optional", layer.is_optional}};
  for (const Mount& mount : mounts) {
    if (mount.kind == MountKind::layer && mount.source == layer.name)
      members.insert({{"folder", mount.path}, {"writable", mount.writable}});
  }
  return members;
}

Json::Object describe_verifier(const Verifier& verifier) {
  return {{"name", verifier.name}, {"purpose", verifier.bundle.purpose}};
}

Json::Object describe_session(const SessionRule& rule) {
  return {{"purpose", rule.purpose},
          {"steps", rule.steps},
          {"step_time_ms", encode(rule.step_time)},
          {"idle_ms", encode(rule.idle)},
          {"upload_bytes", rule.upload.bytes},
          {"download_bytes", rule.download.bytes},
          {"ports", encode(rule.ports)},
          {"exports", rule.exports},
          {"terminal", rule.terminal},
          {"step_env", rule.sets_any_variable ? Json("any") : encode(rule.variables)},
          {"interpreter", to_string(rule.interpreter)},
          {"preload", encode(rule.preload)}};
}

Json::Object describe_command(const CommandRule& rule) {
  return {{"program", rule.program},
          {"arguments", encode(rule.arguments.patterns)},
          {"rest", rule.arguments.has_rest}};
}

}  // namespace

Json describe_policy(const std::string& name, const Bundle& bundle) {
  Json limits = encode(bundle.limits);
  (*limits.if_object())["stdin_bytes"] = bundle.process.stdin_limit.bytes;
  Json approval = encode(bundle.approval);
  (*approval.if_object())["automatic"] = needs_no_person(bundle.approval);
  Json::Object members{
      {"name", name},
      {"version", bundle.version},
      {"purpose", bundle.purpose},
      {"programs", encode(entry_programs(bundle.process))},
      {"environment", encode(bundle.process.environment)},
      {"workdir", bundle.process.workdir},
      {"filesystem", describe_filesystem(bundle)},
      {"inputs", each(bundle.inputs, describe_input)},
      {"outputs", each(bundle.outputs, describe_output)},
      {"undeclared_outputs", encode(bundle.undeclared_outputs)},
      {"postconditions",
       each(bundle.postconditions, [](const Postcondition& condition) { return condition.text; })},
      {"verifiers", each(bundle.verifiers, describe_verifier)},
      {"network", each(bundle.broker.networks, describe_network)},
      {"limits", std::move(limits)},
      {"approval", std::move(approval)}};
  const ProcessRules& process = bundle.process;
  if (!process.commands.empty()) members["commands"] = each(process.commands, describe_command);
  if (!process.code.empty())
    members["code"] = each(process.code, [](auto& file) { return "/code/" + file.name; });
  if (bundle.session && needs_no_person({.require = bundle.session->require}))
    members["session"] = describe_session(*bundle.session);
  if (!bundle.layer_outputs.empty())
    members["layer_outputs"] = each(bundle.layer_outputs, describe_layer_output);
  if (!bundle.layers.empty())
    members["layers"] =
        each(bundle.layers, [&](auto& layer) { return describe_layer(layer, bundle.mounts); });
  if (!bundle.broker.packages.empty()) members["packages"] = encode(bundle.broker.packages);
  if (bundle.expires) members["expires"] = encode(*bundle.expires);
  return members;
}

}  // namespace policyc::gateway
