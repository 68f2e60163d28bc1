#include "runtime/gateway/core/proposed_job.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/envelope.h"
#include "runtime/request/proposal.h"

namespace policyc::gateway {

void describe(auto& field, ProposedFile& file) {
  field.optional("name", file.name);
  field.optional("text", file.text);
  field.optional("base64", file.base64);
  field.optional("digest", file.digest);
  field.optional("executable", file.executable);
  field.optional("folder", file.folder);
  field.optional("path", file.path);
}

void describe(auto& field, ProposedJob& job) {
  field("policy", job.policy);
  field("correlation_id", job.correlation_id);
  if (!job.opens_session) field("command", job.command);
  field.optional("reason", job.reason);
  field.optional("code", job.code);
  field.optional("inputs", job.inputs);
  field.optional("layers", job.layers);
  if (!job.opens_session) field.optional("stdin", job.standard_input);
}

namespace {

constexpr std::size_t correlation_id_limit = 200;
constexpr Size command_limit = kibibytes(120);  // under the kernel's limit on one argument

// Whose files they are, and where else than in the proposal their bytes may be.
struct FileSources {
  const Caller& caller;
  PrivateFiles private_files;
  StoredFiles& stored;
};

Result<> add_named(Gatherer& gatherer, const ProposedFile& file, StoredFiles& stored) {
  const std::array contents{file.text.has_value(), file.base64.has_value(),
                            file.digest.has_value()};
  if (!file.name || std::ranges::count(contents, true) != 1 || file.folder || file.path) {
    return proposers_mistake(fail(
        "a file has `name` and one of `text`, `base64` and `digest`; an input's may have `folder` "
        "and `path` instead"));
  }
  if (file.digest)
    return gatherer.add_stored(*file.name, TRY(stored.open(*file.digest)), file.executable);
  if (file.text) return gatherer.add_inline(*file.name, *file.text, file.executable);
  const auto bytes = decode_base64(*file.base64);
  if (!bytes)
    return proposers_mistake(fail("the `base64` of {} is not base64", shortened(*file.name, 200)));
  return gatherer.add_inline(*file.name, *bytes, file.executable);
}

bool is_from_folder(const ProposedFile& file) {
  return file.folder && file.path && !file.name && !file.text && !file.base64 && !file.digest &&
         !file.executable.value_or(false);
}

Result<> add_from_folder(Gatherer& gatherer, const std::string& alias, const std::string& path,
                         const Caller& caller) {
  const auto root = caller.folders.find(alias);
  if (root == caller.folders.end()) {
    return of_kind(ErrorKind::forbidden,
                   fail("no folder `{}` is offered to you", shortened(alias, 80)));
  }
  return within(fmt::format("folder `{}`", alias), gatherer.add_beneath(root->second, path));
}

Result<PrivateFiles> private_files_for(const GatewayConfig& config, const ProposedJob& job) {
  const bool reads_folders = std::ranges::any_of(job.inputs, [](const auto& input) {
    return std::ranges::any_of(input.second,
                               [](const auto& file) { return file.folder.has_value(); });
  });
  if (!reads_folders) return PrivateFiles();
  PrivateFiles files = TRY(PrivateFiles::of(config.home));
  files.add_file(config.path, "the gateway's configuration");
  return files;
}

Result<Gathered> store_set(const std::string& folder, GatherRules rules,
                           const std::vector<ProposedFile>& files, FileSources& sources,
                           bool packs = false) {
  const Caller& caller = sources.caller;
  std::vector<std::string> offered;
  offered.reserve(caller.folders.size());
  for (const auto& [alias, path] : caller.folders) offered.push_back(path);
  const bool takes_folders = rules.is_input;
  Gatherer gatherer = TRY(
      Gatherer::for_caller(std::move(rules), sources.private_files, std::move(offered), folder));
  if (packs) gatherer.pack_into(folder + ".pack");
  for (const ProposedFile& file : files) {
    if (!takes_folders || !is_from_folder(file)) TRY(add_named(gatherer, file, sources.stored));
  }
  for (const ProposedFile& file : files) {
    if (file.folder && file.path) TRY(add_from_folder(gatherer, *file.folder, *file.path, caller));
  }
  return gatherer.finish();
}

Result<JobFiles> store_files(const std::string& folder, const Bundle& bundle,
                             const ProposedJob& job, FileSources sources) {
  JobFiles files;
  for (const InputContract& input : bundle.inputs) {
    const auto given = job.inputs.find(input.name);
    if (given == job.inputs.end()) {
      if (input.count.least == 0) continue;
      return proposers_mistake(
          fail("the policy requires the input `{}`; add it to `inputs`", input.name));
    }
    files.inputs[input.name] =
        TRY(within(fmt::format("input `{}`", input.name),
                   store_set(join_path(folder, "in/" + input.name), rules_for_input(input),
                             given->second, sources, needs_no_person(bundle.approval))));
  }
  if (!job.code.empty()) {
    files.code = TRY(within("code", store_set(folder + "/code", rules_for_code(bundle.limits.code),
                                              job.code, sources)));
  }
  if (!job.standard_input.empty()) {
    files.standard_input =
        TRY(store_set(folder, rules_for_standard_input(bundle.process.stdin_limit),
                      {{.name = "stdin", .text = job.standard_input}}, sources));
    files.standard_input->locations = {folder + "/stdin"};
  }
  return files;
}

}  // namespace

// Near enough, and without parsing: each member or element follows a comma or an opening bracket.
bool has_too_many_values(std::string_view json) {
  std::size_t count = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (letter == '\\') ++at;
    } else if (letter == ',' || letter == '[' || letter == '{') {
      ++count;
    }
  }
  return count > json_value_limit;
}

std::string read_traceparent(std::string_view value) {
  const auto parts = split(value, '-');
  const auto is_id = [](std::string_view part, std::size_t length) {
    return is_lower_hex(part, length) && part.find_first_not_of('0') != part.npos;
  };
  if (parts.size() < 4 || !is_lower_hex(parts[0], 2) || parts[0] == "ff" ||
      (parts[0] == "00" && parts.size() > 4) || !is_id(parts[1], 32) || !is_id(parts[2], 16) ||
      !is_lower_hex(parts[3], 2))
    return "";
  return fmt::format("00-{}-{}-{}", parts[1], parts[2], parts[3]);
}

Result<> check_correlation_id(const std::string& id) {
  if (!id.empty() && id.size() <= correlation_id_limit && printable(id) == id) return {};
  return fail("correlation_id must be 1 to {} bytes of printable text", correlation_id_limit);
}

Result<ProposedJob> read_proposed_job(const Json& json, bool opens_session) {
  ProposedJob job{.opens_session = opens_session};
  if (auto read = read_json(json, job); !read) return outermost(std::move(read.error()));
  TRY(check_correlation_id(job.correlation_id));
  if (job.reason.size() > reason_length_limit)
    return fail("reason: it is longer than {} bytes", reason_length_limit);
  std::size_t length = 0;
  for (const std::string& word : job.command) {
    if (word.contains('\0')) return fail("command: a word has a NUL");
    length += word.size() + 1 + sizeof(char*);
  }
  if (length > command_limit.bytes) {
    return fail("command: it is longer than {}; put the program in `code`",
                to_string(command_limit));
  }
  return job;
}

Result<> freeze_proposed_job(const Offers& offers, const Caller& caller, const ProposedJob& job,
                             StoredFiles& stored, JobRecord& record) {
  const Offer& offer = offers.by_name.at(job.policy);
  const JobFolder folder = offers.config.state.job(record.id);
  Proposal proposal{.command = job.command, .host = offers.host, .home = offers.config.home.path()};
  proposal.requester = fmt::format("caller {} of tenant {}, through the gateway",
                                   shortened(caller.name, 100), shortened(caller.tenant, 100));
  proposal.origin = {caller.name, caller.tenant, job.correlation_id, record.traceparent};
  proposal.reason = job.reason;
  proposal.layers = job.layers;
  proposal.opens_session = job.opens_session;
  if (job.opens_session && offer.bundle.session &&
      !needs_no_person({.require = offer.bundle.session->require})) {
    return of_kind(ErrorKind::forbidden,
                   fail("the policy has people sign each step, and the gateway signs only as "
                        "itself; its `session` needs `require 1 {}`",
                        gateway_role));
  }
  for (const auto& [name, files] : job.inputs) proposal.inputs[name] = {};
  if (const auto checked = check_proposal(proposal, offer.bundle); !checked)
    return proposers_mistake(Failure(checked.error()));
  PrivateFiles private_files = TRY(private_files_for(offers.config, job));
  JobFiles files = TRY(
      store_files(folder.files(), offer.bundle, job, {caller, std::move(private_files), stored}));
  // A worktree's repository may lie in a folder that the proposal does not name.
  for (const auto& [name, input] : files.inputs)
    std::ranges::copy(input.git_folders_read, std::back_inserter(record.folders));
  auto frozen = freeze_job(proposal, std::move(files), offer.bundle, offer.digest, record.created);
  if (!frozen) return proposers_mistake(Failure(frozen.error()));
  record.notes = std::move(frozen->notes);
  record.sources = stored.sources();
  frozen->request.job_id = record.id;

  Envelope request{.payload_type = std::string(request_payload_type),
                   .payload = encode_request(frozen->request),
                   .hints = to_json(frozen->locations)};
  if (offer.bundle.approval.require.contains(gateway_role)) request.sign(offers.key);
  TRY(replace_file(folder.request(), encode_envelope(request), 0600));

  record.program = frozen->request.entry.path;
  record.bundle_digest = offer.digest;
  record.request_digest = digest_of(request.payload);
  record.expires = frozen->request.expires;
  return {};
}

}  // namespace policyc::gateway
