#include "runtime/request/proposal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/progress.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/home/home.h"
#include "runtime/images/store.h"
#include "runtime/layers/store.h"
#include "runtime/request/entry_program.h"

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
  if (!proposal.code && proposal.inputs.empty() && !proposal.standard_input) return PrivateFiles();
  const auto home = Home::open_existing(proposal.home);
  return home ? PrivateFiles::of(*home) : PrivateFiles();
}

Result<Gathered> gather_paths(const std::vector<std::string>& paths, GatherRules rules,
                              PrivateFiles& private_files) {
  Gatherer gatherer(std::move(rules), private_files);
  for (const std::string& path : paths) TRY(gatherer.add_path(path));
  return gatherer.finish();
}

// Exactly one regular file, wherever `path` leads.
Result<Gathered> gather_standard_input(const std::string& path, Size limit,
                                       PrivateFiles& private_files) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
  if (S_ISDIR(status.st_mode)) return fail("{} is a folder, not a file", path);
  return gather_paths({S_ISREG(status.st_mode) ? TRY(real_path(path)) : path},
                      rules_for_standard_input(limit), private_files);
}

// The copy is in memory, and its descriptor survives exec.
Result<Gathered> gather_own_input(Size limit) {
  const Fd copy = TRY(memory_file());
  const auto [digest, size] = TRY(measure_file(STDIN_FILENO, {limit.bytes + 1}, copy.get()));
  if (size > limit)
    return of_kind(
        ErrorKind::too_large,
        fail("there is more than the policy's `process.stdin` allows ({})", to_string(limit)));
  const int inherited = TRY(inheritable_copy(copy.get()));
  return Gathered{.files = {{.name = std::to_string(inherited), .size = size, .digest = digest}},
                  .locations = {descriptor_path(inherited)}};
}

Result<JobFiles> gather_job_files(const Proposal& proposal, const Bundle& bundle) {
  const Progress progress("hashing");
  PrivateFiles private_files = TRY(private_files_for(proposal));
  JobFiles files;
  if (proposal.code) {
    files.code = TRY(within(
        "code", gather_paths({*proposal.code}, rules_for_code(bundle.limits.code), private_files)));
  }
  for (const InputContract& input : bundle.inputs) {
    const std::string context = fmt::format("input `{}`", input.name);
    if (const auto given = proposal.inputs.find(input.name); given != proposal.inputs.end()) {
      files.inputs[input.name] =
          TRY(within(context, gather_paths(given->second, rules_for_input(input), private_files)));
    } else if (input.count.least > 0) {
      return fail("{}: it is required; add --input {}=PATH", context, input.name);
    }
  }
  if (proposal.takes_own_input) {
    files.standard_input = TRY(within("stdin", gather_own_input(bundle.process.stdin_limit)));
  } else if (proposal.standard_input) {
    files.standard_input =
        TRY(within("stdin", gather_standard_input(*proposal.standard_input,
                                                  bundle.process.stdin_limit, private_files)));
  }
  return files;
}

Result<> add_files(FrozenJob& job, JobFiles files, const Bundle& bundle) {
  const auto take_remarks = [&](Gathered& gathered, std::string_view label, const std::string& at) {
    for (const std::string& note : gathered.notes)
      job.notes.push_back(fmt::format("{}: {}", label, note));
    if (!gathered.detours.empty()) job.locations.detours[at] = std::move(gathered.detours);
    if (gathered.pack) job.locations.packs[at] = *gathered.pack;
  };
  take_remarks(files.code, "code", "/code");
  const bool is_frozen = !bundle.process.code.empty();
  if (is_frozen && !files.code.files.empty()) return code_is_frozen(bundle.process);
  job.request.code = is_frozen ? listing_of(bundle.process.code) : std::move(files.code.files);
  job.locations.code = std::move(files.code.locations);
  for (const InputContract& input : bundle.inputs) {
    Gathered& gathered = files.inputs[input.name];
    const std::string label = fmt::format("input `{}`", input.name);
    if (const std::size_t count = count_files(gathered.files); !input.count.contains(count)) {
      return fail("{}: found {} matching {}, but the policy's `count` is {} ({}){}{}", label,
                  count_of(count, "file"), join(input.files, " or "), to_string(input.count),
                  input.rule, gathered.notes.empty() ? "" : "; ", join(gathered.notes, "; "));
    }
    take_remarks(gathered, label, "/in/" + input.name);
    job.request.inputs[input.name] = std::move(gathered.files);
    if (!gathered.locations.empty())
      job.locations.inputs[input.name] = std::move(gathered.locations);
  }
  if (!files.standard_input) return {};
  ListedFile& listed = files.standard_input->files.front();
  listed.modified.reset();
  job.request.standard_input = std::move(listed);
  job.locations.standard_input = std::move(files.standard_input->locations.front());
  return {};
}

std::optional<Digest> image_of(const Proposal& proposal, const Bundle& bundle) {
  return proposal.image ? proposal.image : bundle.image_digest;
}

Result<std::optional<Digest>> guest_of(const Proposal& proposal, const Bundle& bundle) {
  if (!needs_guest(bundle) && proposal.guest) return fail("--guest is for a policy with a microVM");
  if (!needs_guest(bundle) || proposal.guest) return proposal.guest;
  const auto built = TRY(latest_guest(TRY(Home::open(proposal.home))));
  if (!built) return no_guest();
  return built;
}

Result<> check_layer_names(const Proposal& proposal, const Bundle& bundle) {
  for (const auto& [name, given] : proposal.layers) {
    if (std::ranges::count(bundle.layers, name, &LayerRule::name) == 0)
      return fail("the policy has no layer `{}`", shortened(name, 80));
  }
  for (const LayerRule& rule : bundle.layers) {
    if (rule.is_optional || proposal.layers.contains(rule.name)) continue;
    return fail(
        "the layer `{}` is required; name a job of the policy `{}` that made it, as in {}",
        rule.name, rule.policy,
        fmt::format(fmt::runtime(proposal.origin ? R"("layers": {{"{}": JOB}})" : "--layer {}=JOB"),
                    rule.name));
  }
  return {};
}

// Who will approve the job is not known yet, so admission may still refuse a self-approved layer.
Result<> add_layers(Request& request, StoredRoots& roots, const Proposal& proposal,
                    const Bundle& bundle) {
  for (const LayerRule& rule : bundle.layers) {
    const auto given = proposal.layers.find(rule.name);
    if (given == proposal.layers.end()) continue;
    const Home home = TRY(Home::open(proposal.home));
    const Digest digest = request.layers[rule.name] =
        TRY(within(fmt::format("the layer `{}`", rule.name),
                   resolve_layer(home, rule, given->second, tenant_of(request.origin))));
    TRY(find_claim(home, request, rule, true));
    roots.layers[rule.name] = TRY(open_layer(home, digest, StampCheck::sample)).path;
  }
  return {};
}

Result<EntryProgram> find_verifier_program(const Verifier& verifier,
                                           const std::optional<std::string>& home) {
  const Request own{.command = verifier.command, .code = listing_of(verifier.code)};
  return find_entry_program(own, verifier.bundle,
                            {TRY(image_root_of({.home = home}, verifier.bundle))});
}

}  // namespace

Result<std::string> image_root_of(const Proposal& proposal, const Bundle& bundle) {
  const auto image = image_of(proposal, bundle);
  TRY(check_image(image, bundle));
  if (!image) return "";
  return TRY(open_image(TRY(Home::open(proposal.home)), *image)).path;
}

Result<> check_proposal(const Proposal& proposal, const Bundle& bundle) {
  TRY(proposal.opens_session ? check_has_sessions(bundle) : check_command(proposal.command));
  TRY(check_input_names(proposal, bundle));
  TRY(check_layer_names(proposal, bundle));
  if (proposal.code && !bundle.process.code.empty()) return code_is_frozen(bundle.process);
  return check_image(image_of(proposal, bundle), bundle);
}

Result<FrozenJob> freeze_job(const Proposal& proposal, const Bundle& bundle,
                             const Digest& bundle_digest, Timestamp now) {
  TRY(check_proposal(proposal, bundle));
  return freeze_job(proposal, TRY(gather_job_files(proposal, bundle)), bundle, bundle_digest, now);
}

Result<FrozenJob> freeze_job(const Proposal& proposal, JobFiles files, const Bundle& bundle,
                             const Digest& bundle_digest, Timestamp now) {
  TRY(check_not_expired(bundle, now));
  StoredRoots roots{TRY(image_root_of(proposal, bundle))};
  FrozenJob job;
  Request& request = job.request;
  request.job_id = random_hex(job_id_bytes);
  request.bundle_digest = bundle_digest;
  request.command = proposal.command;
  request.image = image_of(proposal, bundle);
  request.guest = TRY(guest_of(proposal, bundle));
  request.host = proposal.host;
  request.requester = proposal.requester;
  request.origin = proposal.origin;
  request.reason = proposal.reason;
  request.created = now;
  request.expires = TRY(expiry_of(proposal, bundle.approval, now));
  copy_bundle_terms(request, bundle);
  TRY(add_files(job, std::move(files), bundle));
  TRY(add_layers(request, roots, proposal, bundle));
  request.opens_session = proposal.opens_session;
  if (!request.opens_session) request.entry = TRY(find_entry_program(request, bundle, roots));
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
