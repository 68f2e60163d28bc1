#include "runtime/gateway/core/proposed_job.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/envelope.h"
#include "runtime/request/file_set.h"
#include "runtime/request/proposal.h"

namespace policyc::gateway {

void describe(auto& field, ProposedFile& file) {
  field.optional("name", file.name);
  field.optional("text", file.text);
  field.optional("base64", file.base64);
  field.optional("executable", file.executable);
  field.optional("folder", file.folder);
  field.optional("path", file.path);
}

void describe(auto& field, ProposedJob& job) {
  field("policy", job.policy);
  field("correlation_id", job.correlation_id);
  field("command", job.command);
  field.optional("code", job.code);
  field.optional("inputs", job.inputs);
  field.optional("stdin", job.standard_input);
}

namespace {

constexpr std::size_t correlation_id_limit = 200;
constexpr Size command_limit = kibibytes(120);  // under the kernel's limit on one argument

Failure invalid(Failure failure) {
  return of_kind(ErrorKind::invalid_proposal, std::move(failure));
}

Result<> add_inline(FileSet& set, const ProposedFile& file) {
  if (!file.name || file.text.has_value() == file.base64.has_value() || file.folder || file.path) {
    return invalid(
        fail("a file has `name` and one of `text` and `base64`; an input's may have `folder` "
             "and `path` instead"));
  }
  if (file.text) return set.add_bytes(*file.name, *file.text, file.executable);
  const auto bytes = decode_base64(*file.base64);
  if (!bytes) return invalid(fail("the `base64` of {} is not base64", shortened(*file.name, 200)));
  return set.add_bytes(*file.name, *bytes, file.executable);
}

Result<> add_input_file(FileSet& set, const ProposedFile& file, const Caller& caller) {
  if (!file.folder || !file.path || file.name || file.text || file.base64 || file.executable) {
    return add_inline(set, file);
  }
  const auto root = caller.folders.find(*file.folder);
  if (root == caller.folders.end()) {
    return of_kind(ErrorKind::forbidden,
                   fail("no folder `{}` is offered to you", shortened(*file.folder, 80)));
  }
  return within(fmt::format("folder `{}`", root->first), set.add_from(root->second, *file.path));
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

Result<> store_input(const std::string& folder, const InputContract& input,
                     const std::vector<ProposedFile>& files, const Caller& caller,
                     PrivateFiles& private_files, JobRecord& record) {
  FileSet set = TRY(
      FileSet::create(folder, {input.files, input.count.most, input.size, "size", &private_files}));
  for (const ProposedFile& file : files) TRY(add_input_file(set, file, caller));
  if (const auto note = set.credentials_note())
    record.notes.push_back(fmt::format("input `{}`: {}", input.name, *note));
  if (set.skipped() > 0) {
    record.notes.push_back(fmt::format("input `{}`: left out {} not matching {}", input.name,
                                       count_of(set.skipped(), "file"), join(input.files, " or ")));
  }
  return {};
}

Result<Proposal> store_files(const std::string& folder, const Bundle& bundle, const Caller& caller,
                             const ProposedJob& job, PrivateFiles private_files,
                             JobRecord& record) {
  Proposal proposal{.command = job.command, .is_examined = true};
  // `freeze_job` refuses the names that the policy does not declare.
  for (const auto& [name, files] : job.inputs) proposal.inputs[name] = {};
  for (const InputContract& input : bundle.inputs) {
    const auto given = job.inputs.find(input.name);
    if (given == job.inputs.end()) {
      if (input.count.least == 0) continue;
      return invalid(fail("the policy requires the input `{}`; add it to `inputs`", input.name));
    }
    const std::string place = join_path(folder, "in/" + input.name);
    TRY(within(fmt::format("input `{}`", input.name),
               store_input(place, input, given->second, caller, private_files, record)));
    proposal.inputs[input.name] = {place};
  }
  if (!job.code.empty()) {
    proposal.code = folder + "/code";
    FileSet set = TRY(FileSet::create(
        *proposal.code, {{"**"}, listed_file_limit, bundle.limits.code, "limits.code"}));
    for (const ProposedFile& file : job.code) TRY(within("code", add_inline(set, file)));
  }
  if (!job.standard_input.empty()) {
    FileSet set =
        TRY(FileSet::create(folder, {{"*"}, 1, bundle.process.stdin_limit, "process.stdin"}));
    TRY(set.add_bytes("stdin", job.standard_input, false));
    proposal.standard_input = folder + "/stdin";
  }
  return proposal;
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

Result<ProposedJob> read_proposed_job(const Json& json) {
  ProposedJob job = TRY(decode<ProposedJob>(json));
  const std::string& id = job.correlation_id;
  if (id.empty() || id.size() > correlation_id_limit || printable(id) != id) {
    return fail("correlation_id must be 1 to {} bytes of printable text", correlation_id_limit);
  }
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
                             JobRecord& record) {
  const Offer& offer = offers.by_name.at(job.policy);
  const JobFolder folder = offers.config.state.job(record.id);
  Proposal proposal = TRY(store_files(folder.files(), offer.bundle, caller, job,
                                      TRY(private_files_for(offers.config, job)), record));
  proposal.host = offers.host;
  proposal.home = offers.config.home.path();
  auto frozen = freeze_job(proposal, offer.bundle, offer.digest, record.created);
  // Our own copies are readable, so what is missing is something that the proposal names.
  if (!frozen) {
    // What was left out may be why an input has too few files.
    return invalid(fail("{}{}{}", frozen.error().text(), record.notes.empty() ? "" : "; ",
                        join(record.notes, "; ")));
  }
  frozen->request.job_id = record.id;

  Envelope request{.payload_type = std::string(request_payload_type),
                   .payload = encode_request(frozen->request),
                   .hints = to_json(frozen->locations)};
  if (offer.bundle.approval.require.contains(gateway_role)) request.sign(offers.key);
  TRY(replace_file(folder.request(), encode_envelope(request), 0600));

  record.bundle_digest = offer.digest;
  record.request_digest = digest_of(request.payload);
  record.expires = frozen->request.expires;
  return {};
}

}  // namespace policyc::gateway
