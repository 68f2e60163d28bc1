#include "runtime/request/proposal.h"

#include <algorithm>

#include "runtime/base/progress.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/home/home.h"
#include "runtime/images/store.h"
#include "runtime/request/entry_program.h"
#include "runtime/request/gather.h"

namespace policyc {
namespace {

constexpr std::size_t job_id_bytes = 16;

// JSON would silently replace what is not UTF-8, and so change the command.
Result<> check_command(const std::vector<std::string>& command) {
  if (command.empty() || command.front().empty()) return fail("the command is empty");
  for (const std::string& word : command) {
    if (find_invalid_utf8(word)) {
      return fail("the command's word `{}` is not UTF-8; pass such data in a file",
                  printable(word));
    }
  }
  return {};
}

Result<> check_input_names(const Proposal& proposal, const Bundle& bundle) {
  std::vector<std::string> declared;
  declared.reserve(bundle.inputs.size());
  for (const InputContract& input : bundle.inputs) declared.push_back(input.name);
  for (const auto& [name, paths] : proposal.inputs) {
    if (std::ranges::find(declared, name) != declared.end()) continue;
    return fail("the policy has no input `{}`; it declares {}", name,
                declared.empty() ? "none" : join(declared, ", "));
  }
  return {};
}

Result<Timestamp> expiry_of(const Proposal& proposal, const ApprovalRule& approval, Timestamp now) {
  const Duration lifetime = proposal.lifetime.value_or(approval.valid);
  if (lifetime <= Duration::zero()) return fail("a request cannot expire as soon as it is made");
  if (lifetime > approval.valid) {
    return fail("the request would wait for {}, but the policy's `approval.valid` is {}",
                to_string(lifetime), to_string(approval.valid));
  }
  return now + lifetime;
}

// A request for another host can be made without a home, and that host checks for itself.
Result<PrivateFiles> private_files_for(const Proposal& proposal) {
  const bool has_files = proposal.code || !proposal.inputs.empty() || proposal.standard_input;
  if (!has_files || proposal.is_examined) return PrivateFiles();
  const auto home = Home::open_existing(proposal.home);
  return home ? PrivateFiles::of(*home) : PrivateFiles();
}

Result<> add_code(FrozenJob& job, const std::string& path, const Limits& limits,
                  PrivateFiles* private_files) {
  Gathered code = TRY(gather_files({path}, {.patterns = {"**"},
                                            .most_files = listed_file_limit,
                                            .size = limits.code,
                                            .size_setting = "limits.code",
                                            .private_files = private_files}));
  if (code.credentials_note) job.notes.push_back("code: " + *code.credentials_note);
  job.request.code = std::move(code.files);
  job.locations.code = std::move(code.locations);
  return {};
}

Result<> add_input(FrozenJob& job, const InputContract& input, const Proposal& proposal,
                   PrivateFiles* private_files) {
  const auto given = proposal.inputs.find(input.name);
  if (given == proposal.inputs.end()) {
    if (input.count.least > 0) return fail("it is required; add --input {}=PATH", input.name);
    job.request.inputs[input.name] = {};
    return {};
  }
  Gathered gathered = TRY(gather_files(given->second, {.patterns = input.files,
                                                       .most_files = input.count.most,
                                                       .size = input.size,
                                                       .size_setting = "size",
                                                       .private_files = private_files}));
  const std::string patterns = join(input.files, " or ");
  if (!input.count.contains(gathered.files.size())) {
    return fail("found {} matching {}, but the policy's `count` is {} ({}){}",
                count_of(gathered.files.size(), "file"), patterns, to_string(input.count),
                input.rule, gathered.credentials_note ? "; " + *gathered.credentials_note : "");
  }
  if (gathered.credentials_note)
    job.notes.push_back(fmt::format("input `{}`: {}", input.name, *gathered.credentials_note));
  if (gathered.skipped > 0) {
    job.notes.push_back(fmt::format("input `{}`: left out {} not matching {}, such as {}",
                                    input.name, count_of(gathered.skipped, "file"), patterns,
                                    gathered.first_skipped));
  }
  job.request.inputs[input.name] = std::move(gathered.files);
  job.locations.inputs[input.name] = std::move(gathered.locations);
  return {};
}

Result<> add_standard_input(FrozenJob& job, const std::string& path, const ProcessRules& process,
                            PrivateFiles* private_files) {
  Gathered gathered =
      TRY(gather_one_file(path, process.stdin_limit, "process.stdin", private_files));
  job.request.standard_input = std::move(gathered.files.front());
  job.locations.standard_input = std::move(gathered.locations.front());
  return {};
}

std::optional<Digest> image_of(const Proposal& proposal, const Bundle& bundle) {
  return proposal.image ? proposal.image : bundle.image_digest;
}

Result<EntryProgram> find_verifier_program(const Verifier& verifier,
                                           const std::optional<std::string>& home) {
  Request own{.command = verifier.command};
  for (const FrozenFile& file : verifier.code) {
    own.code.push_back({file.name, {file.content.size()}, true, digest_of(file.content)});
  }
  std::ranges::sort(own.code, {}, &ListedFile::name);
  return find_entry_program(own, verifier.bundle,
                            TRY(image_root_of({.home = home}, verifier.bundle)));
}

}  // namespace

Result<std::string> image_root_of(const Proposal& proposal, const Bundle& bundle) {
  const auto image = image_of(proposal, bundle);
  TRY(check_image(image, bundle));
  if (!image) return "";
  return TRY(open_image(TRY(Home::open(proposal.home)), *image)).path;
}

Result<FrozenJob> freeze_job(const Proposal& proposal, const Bundle& bundle,
                             const Digest& bundle_digest, Timestamp now) {
  const Progress progress("hashing");
  TRY(check_command(proposal.command));
  TRY(check_input_names(proposal, bundle));
  const std::string image_root = TRY(image_root_of(proposal, bundle));
  FrozenJob job;
  Request& request = job.request;
  request.job_id = random_hex(job_id_bytes);
  request.bundle_digest = bundle_digest;
  request.command = proposal.command;
  request.image = image_of(proposal, bundle);
  request.host = proposal.host;
  request.created = now;
  request.expires = TRY(expiry_of(proposal, bundle.approval, now));
  copy_bundle_terms(request, bundle);
  PrivateFiles known = TRY(private_files_for(proposal));
  PrivateFiles* private_files = proposal.is_examined ? nullptr : &known;
  if (proposal.code)
    TRY(within("code", add_code(job, *proposal.code, bundle.limits, private_files)));
  for (const InputContract& input : bundle.inputs) {
    TRY(within(fmt::format("input `{}`", input.name),
               add_input(job, input, proposal, private_files)));
  }
  if (proposal.standard_input) {
    TRY(within("stdin",
               add_standard_input(job, *proposal.standard_input, bundle.process, private_files)));
  }
  request.entry = TRY(find_entry_program(request, bundle, image_root));
  for (const Verifier& verifier : bundle.verifiers) {
    request.verifier_entries[verifier.name] =
        TRY(within(fmt::format("verifier `{}`", verifier.name),
                   find_verifier_program(verifier, proposal.home)));
  }
  // What the runtime would refuse is refused now, before anybody is asked to approve it.
  const Request as_read = TRY(parse_request(encode_request(request)));
  TRY(check_against_bundle(as_read, bundle));
  return job;
}

}  // namespace policyc
