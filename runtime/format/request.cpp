#include "runtime/format/request.h"

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/format/contract_fields.h"
#include "runtime/format/listed_links.h"
#include "runtime/rules/patterns/name_filter.h"

namespace policyc {

void describe(auto& field, EntryProgram& entry) {
  field("path", entry.path);
  field("digest", entry.digest);
}

constexpr std::int64_t request_format = 1;

void describe(auto& field, Request& request) {
  std::int64_t format = request_format;
  field("format", format);
  field("job_id", request.job_id);
  field("bundle_digest", request.bundle_digest);
  field("command", request.command);
  field.optional("entry", request.entry);
  field.optional("session", request.opens_session);
  field.optional("image", request.image);
  field.optional("guest", request.guest);
  field.optional("layers", request.layers);
  field.optional("verifier_entries", request.verifier_entries);
  field("code", request.code);
  field("inputs", request.inputs);
  field("stdin", request.standard_input);
  field("created", request.created);
  field("expires", request.expires);
  field("host", request.host);
  field.optional("requester", request.requester);
  field.optional("origin", request.origin);
  field.optional("reason", request.reason);
  field("policy_name", request.policy_name);
  field("policy_version", request.policy_version);
  field.optional("boundary", request.boundary);
  field("outputs", request.outputs);
  field("limits", request.limits);
  field("approval", request.approval);
  field("postconditions", request.postconditions);
}

void describe(auto& field, Detour& detour) {
  field("name", detour.name);
  field.optional("folder", detour.folder);
  field.optional("base64", detour.base64);
}

void describe(auto& field, FileLocations& locations) {
  field.optional("code", locations.code);
  field.optional("inputs", locations.inputs);
  field.optional("stdin", locations.standard_input);
  field.optional("detours", locations.detours);
  field.optional("packs", locations.packs);
}

namespace {

template <typename T>
T entry_or_empty(const std::map<std::string, T>& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? T{} : found->second;
}

Result<> check_start(const Request& request) {
  if (request.opens_session) {
    if (request.command.empty() && request.entry == EntryProgram{} && !request.standard_input)
      return {};
    return fail("a session opens with no command and no standard input");
  }
  if (request.command.empty()) return fail("the command is empty");
  for (const auto& word : request.command) {
    if (word.contains('\0')) return fail("the command holds a NUL character");
  }
  if (!is_normal_absolute(request.entry.path)) return fail("the entry program's path is not plain");
  return {};
}

Result<> check_request(const Request& request) {
  if (!is_lower_hex(request.job_id, 32)) return fail("the job id is not 32 hex digits");
  TRY(check_start(request));
  if (request.reason.size() > reason_length_limit)
    return fail("the reason is longer than {} bytes", reason_length_limit);
  if (request.requester.size() > requester_length_limit)
    return fail("the requester's name is longer than {} bytes", requester_length_limit);

  std::size_t listed = request.code.size();
  std::size_t file_count = count_files(request.code);
  for (const auto& [name, files] : request.inputs) {
    listed += files.size();
    file_count += count_files(files);
  }
  if (file_count > listed_file_limit) return fail("it lists more than {} files", listed_file_limit);
  if (listed - file_count > listed_file_limit)
    return fail("it lists more than {} folders", listed_file_limit);
  TRY(within("code", check_file_list(request.code)));
  for (const auto& [name, files] : request.inputs) TRY(within(name, check_file_list(files)));
  if (!request.standard_input) return {};
  if (!request.standard_input->digest) return fail("stdin has no digest");
  return within("stdin", check_file_list({*request.standard_input}));
}

Result<> check_repeated_fields(const Request& request, const Bundle& bundle) {
  for (const auto& [name, same] : {
           std::pair{"policy_name", request.policy_name == bundle.name},
           {"policy_version", request.policy_version == bundle.version},
           {"boundary", request.boundary == bundle.boundary},
           {"outputs", request.outputs == bundle.outputs},
           {"limits", request.limits == bundle.limits},
           {"approval", request.approval == bundle.approval},
           {"postconditions", request.postconditions == bundle.postconditions},
       }) {
    if (!same) return fail("the request's `{}` differs from the bundle's", name);
  }
  return {};
}

// Approvers read the command, so the entry program must be the one that the command names.
Result<> check_program(const std::vector<std::string>& command, const EntryProgram& entry,
                       const ProcessRules& process) {
  TRY(check_command_rules(command, entry.path, process));
  if (std::ranges::count(paths_named_by(command.front(), process), entry.path) > 0) return {};
  return fail("the command `{}` does not name the entry program {}", command.front(), entry.path);
}

Result<> check_verifier_programs(const Request& request, const Bundle& bundle) {
  for (const Verifier& verifier : bundle.verifiers) {
    const auto entry = request.verifier_entries.find(verifier.name);
    if (entry == request.verifier_entries.end())
      return fail("the request lacks the program of verifier `{}`", verifier.name);
    TRY(within(verifier.name,
               check_program(verifier.command, entry->second, verifier.bundle.process)));
  }
  if (request.verifier_entries.size() == bundle.verifiers.size()) return {};
  return fail("the request names a verifier that the policy lacks");
}

Result<> check_size(std::string_view what, Size size, Size limit) {
  if (size <= limit) return {};
  return fail("{} is {} bytes, and the policy allows {}", what, size.bytes, to_string(limit));
}

Result<> check_input(const FileList& files, const InputContract& input) {
  if (!input.count.contains(count_files(files))) {
    return fail("input `{}` has {}, and the policy takes {} ({})", input.name,
                count_of(count_files(files), "file"), to_string(input.count), input.rule);
  }
  const NameFilter names{input.files, input.exclude};
  for (const ListedFile& file : files) {
    if (file.name == ".") continue;
    const bool fits = file.is_folder ? lists_anything_beneath(files, file.name) ||
                                           names.takes_empty_folder(file.name)
                                     : names.matches(file.name);
    if (!fits) {
      return fail("input `{}` takes {}, which {} does not match ({})", input.name,
                  join(input.files, ", "), printable(file.name), input.rule);
    }
    // A listed folder has its own turn.
    const bool is_parent_listed = find_listed(files, parent_path(file.name)) != nullptr;
    if (is_parent_listed ? names.excludes(file.name) : names.excludes_it_or_a_parent(file.name)) {
      return fail("input `{}` has {}, which the policy's `exclude` leaves out ({})", input.name,
                  printable(file.name), input.rule);
    }
  }
  return check_size(fmt::format("input `{}`", input.name), total_size(files), input.size);
}

Result<> check_inputs(const Request& request, const Bundle& bundle) {
  for (const InputContract& input : bundle.inputs) {
    const auto given = request.inputs.find(input.name);
    if (given == request.inputs.end()) return fail("the request lacks input `{}`", input.name);
    TRY(check_input(given->second, input));
  }
  if (request.inputs.size() != bundle.inputs.size()) {
    return fail("the request has an input that the policy does not declare");
  }
  return {};
}

// The list that holds a path of the job, and the path within it. Null outside /code and /in.
std::pair<const FileList*, std::string> list_holding(const Request& request,
                                                     const std::string& path) {
  if (path.starts_with("/code/")) return {&request.code, path.substr(path.find('/', 1) + 1)};
  for (const auto& [name, files] : request.inputs) {
    const std::string start = "/in/" + name + "/";
    if (path.starts_with(start)) return {&files, path.substr(start.size())};
  }
  return {};
}

// A layer would cover whatever was approved at its place.
Result<> check_room_for_layer(const Request& request, const Mount& mount) {
  const auto [files, name] = list_holding(request, mount.path);
  if (files == nullptr) return {};
  bool is_taken = lists_anything_beneath(*files, name);
  for (std::string above = name; above != "."; above = parent_path(above)) {
    const ListedFile* listed = find_listed(*files, above);
    is_taken |= listed != nullptr && !listed->is_folder;
  }
  if (!is_taken) return {};
  return fail("the layer `{}` goes at {}, and the request has a file or link in its way ({})",
              mount.source, mount.path, mount.rule);
}

Result<> check_named_layers(const Request& request, const Bundle& bundle) {
  for (const auto& [name, digest] : request.layers) {
    if (std::ranges::count(bundle.layers, name, &LayerRule::name) == 0)
      return fail("the policy has no layer `{}`", shortened(name, 80));
  }
  for (const LayerRule& layer : bundle.layers) {
    if (!layer.is_optional && !request.layers.contains(layer.name))
      return fail("the request lacks the layer `{}`", layer.name);
  }
  for (const Mount& mount : bundle.mounts) {
    if (mount.kind == MountKind::layer) TRY(check_room_for_layer(request, mount));
  }
  return {};
}

Result<> check_lockfiles(const Request& request, const PackageRule& packages) {
  for (const std::string& path : packages.lockfiles) {
    const auto [files, name] = list_holding(request, path);
    const ListedFile* listed = files != nullptr ? find_listed(*files, name) : nullptr;
    if (listed == nullptr || !listed->digest) {
      return fail("the policy demands the lockfile {}, and the request has no such file ({})", path,
                  packages.rule);
    }
    TRY(check_size("the lockfile " + path, listed->size, lockfile_size_limit));
  }
  return {};
}

}  // namespace

void copy_bundle_terms(Request& request, const Bundle& bundle) {
  request.policy_name = bundle.name;
  request.policy_version = bundle.version;
  request.boundary = bundle.boundary;
  request.outputs = bundle.outputs;
  request.limits = bundle.limits;
  request.approval = bundle.approval;
  request.postconditions = bundle.postconditions;
}

Result<> check_image(const std::optional<Digest>& image, const Bundle& bundle) {
  if (bundle.image == ImageKind::host) {
    if (!image) return {};
    return fail("the policy runs on the host's files; for an image it must say `image = pinned`");
  }
  if (!image) return fail("the policy runs on a pinned image, and none is named; add --image NAME");
  if (!bundle.image_digest || *bundle.image_digest == *image) return {};
  return fail("the policy runs only on the image {}, not on {}", to_string(*bundle.image_digest),
              to_string(*image));
}

Result<> check_has_sessions(const Bundle& bundle) {
  if (bundle.session) return {};
  return fail("the policy runs one command at a time; for steps it needs a `session` block");
}

Result<> check_against_bundle(const Request& request, const Bundle& bundle) {
  TRY(check_repeated_fields(request, bundle));
  TRY(check_image(request.image, bundle));
  if (request.guest.has_value() != needs_guest(bundle))
    return fail("a request names a guest exactly if its policy has a microVM");
  TRY(request.opens_session ? check_has_sessions(bundle)
                            : check_program(request.command, request.entry, bundle.process));
  TRY(check_verifier_programs(request, bundle));
  TRY(check_inputs(request, bundle));
  TRY(check_named_layers(request, bundle));
  for (const PackageRule& packages : bundle.broker.packages)
    TRY(check_lockfiles(request, packages));
  if (!request.opens_session)
    TRY(check_entry_links(request.entry.path, request.command, request, bundle));
  TRY(check_links_for_verifiers(request, bundle));
  if (!bundle.process.code.empty() && request.code != listing_of(bundle.process.code))
    return code_is_frozen(bundle.process);
  TRY(check_size("the code", total_size(request.code), bundle.limits.code));
  if (request.standard_input) {
    TRY(check_size("stdin", request.standard_input->size, bundle.process.stdin_limit));
  }
  const Duration life = request.expires - request.created;
  if (life > bundle.approval.valid) {
    return fail("the request would stay valid for {}, and the policy allows {}", to_string(life),
                to_string(bundle.approval.valid));
  }
  return {};
}

Json to_json(const Request& request) { return encode(request); }
std::string encode_request(const Request& request) { return canonical_json(encode(request)); }

Result<Request> parse_request(std::string_view payload) {
  const Json json = TRY(parse_json(payload));
  TRY(check_format(json, request_format));
  Request request = TRY(decode<Request>(json));
  TRY(check_request(request));
  return request;
}

FileFinder FileLocations::for_code() const {
  if (fetch) return FileFinder::elsewhere(std::bind_front(fetch, "code"));
  return FileFinder(code, entry_or_empty(detours, "/code"));
}

FileFinder FileLocations::for_input(const std::string& name) const {
  if (fetch) return FileFinder::elsewhere(std::bind_front(fetch, "in/" + name));
  return FileFinder(entry_or_empty(inputs, name), entry_or_empty(detours, "/in/" + name));
}

FileFinder FileLocations::for_standard_input() const {
  if (fetch) return FileFinder::elsewhere(std::bind_front(fetch, ""));
  return FileFinder(standard_input ? std::vector{*standard_input} : std::vector<std::string>{});
}

Json to_json(const FileLocations& locations) { return encode(locations); }

Result<FileLocations> parse_file_locations(const Json& hints) {
  if (hints.is_null()) return FileLocations{};
  return within("the request's hints", decode<FileLocations>(hints));
}

}  // namespace policyc
