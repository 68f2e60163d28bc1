#include "runtime/admission/admission.h"

#include "runtime/admission/key_copies.h"
#include "runtime/admission/private_mounts.h"
#include "runtime/admission/secret_grants.h"
#include "runtime/admission/signers.h"
#include "runtime/admission/single_use.h"
#include "runtime/home/home.h"

namespace policyc::admission {
namespace {

using Roles = std::map<std::string, std::uint64_t>;

// Who may sign for this run: the trusted keys, or the caller's own.
class Authority {
 public:
  static Result<Authority> of(const std::string& home, const HostSettings& settings,
                              const Submission& submission) {
    Authority authority;
    authority.trust_ = TRY(read_trust(home));
    if (!submission.self_approved_key) return authority;
    if (!settings.self_approval || settings.bundle_roles != std::vector<std::string>{"publisher"}) {
      return fail(
          "self-approval is off on this host (`{}` in host.json); use build, request and approve",
          settings.self_approval ? "bundle_roles" : "self_approval");
    }
    const PublicKey key = TRY(read_public_key(*submission.self_approved_key));
    authority.trust_.keys = {{key.id(), {.pem = key.pem(), .roles = {"self"}}}};
    authority.is_self_ = true;
    return authority;
  }

  [[nodiscard]] Result<std::vector<Signer>> signers(const Envelope& envelope, const Roles& required,
                                                    std::string_view what) const {
    return fill_roles(TRY(check_signatures(envelope, trust_, what)),
                      is_self_ ? Roles{{"self", 1}} : required, what);
  }

  [[nodiscard]] const TrustStore& trust() const { return trust_; }

 private:
  TrustStore trust_;
  bool is_self_ = false;
};

// A bundle is built where the host's secrets may be unknown.
Result<> check_verifiers_code(const Bundle& bundle, PrivateFiles& private_files) {
  for (const Verifier& verifier : bundle.verifiers) {
    for (const FrozenFile& file : verifier.code) {
      TRY(within(fmt::format("verifier `{}`: {} cannot enter a job", verifier.name, file.name),
                 private_files.check_content(file.content)));
    }
  }
  return {};
}

Roles one_of_each(const std::vector<std::string>& roles) {
  Roles required;
  for (const auto& role : roles) ++required[role];
  return required;
}

FilesSummary summary_of(const FileList& files) {
  return {digest_of(files), files.size(), total_size(files)};
}

void note_request(Receipt& receipt, const Request& request) {
  receipt.job_id = request.job_id;
  receipt.command = request.command;
  receipt.program_digest = request.entry.digest;
  receipt.image_digest = request.image;
  receipt.code = summary_of(request.code);
  for (const auto& [name, files] : request.inputs) receipt.inputs[name] = summary_of(files);
  if (request.standard_input) receipt.stdin_digest = request.standard_input->digest;
}

Result<> check_host(const std::string& home, const Request& request) {
  if (!request.host) return {};
  const std::string own = TRY(read_host_public_key(home)).id();
  if (*request.host == own) return {};
  return fail("the request is for the host {}, and this home's host key is {}", *request.host, own);
}

Result<FileLocations> locations_of(const Envelope& envelope, const Request& request,
                                   const FileLocations& given) {
  FileLocations locations = TRY(parse_file_locations(envelope.hints));
  if (!given.code.empty()) locations.code = given.code;
  for (const auto& [name, paths] : given.inputs) {
    if (!request.inputs.contains(name)) return fail("the request has no input `{}`", name);
    locations.inputs[name] = paths;
  }
  if (given.standard_input) locations.standard_input = given.standard_input;
  return locations;
}

}  // namespace

Result<AdmittedJob> admit(const std::string& home, const HostSettings& settings,
                          const Submission& submission, Receipt& receipt) {
  receipt.self_approved = submission.self_approved_key.has_value();
  const Envelope signed_request =
      TRY(within("the request", read_envelope(submission.request_path, request_payload_type)));
  receipt.request_digest = digest_of(signed_request.payload);
  const Envelope signed_bundle =
      TRY(within("the bundle", read_envelope(submission.bundle_path, bundle_payload_type)));
  const Digest bundle_digest = digest_of(signed_bundle.payload);
  receipt.bundle_digest = bundle_digest;

  // Each payload is parsed only after its signatures are checked.
  const Authority authority = TRY(Authority::of(home, settings, submission));
  receipt.bundle_signers =
      TRY(authority.signers(signed_bundle, one_of_each(settings.bundle_roles), "bundle"));
  TRY(check_not_revoked(authority.trust(), receipt));
  Bundle bundle = TRY(within("the bundle", parse_bundle(signed_bundle.payload)));
  receipt.policy = bundle.name;
  receipt.policy_version = bundle.version;
  receipt.boundary = bundle.boundary;

  receipt.approvers = TRY(authority.signers(signed_request, bundle.approval.require, "request"));
  Request request = TRY(within("the request", parse_request(signed_request.payload)));
  note_request(receipt, request);
  if (request.bundle_digest != bundle_digest) {
    return fail(
        "the bundle differs from the one that was approved: the request names {}, and this is {}",
        to_string(request.bundle_digest), to_string(bundle_digest));
  }
  TRY(check_against_bundle(request, bundle));
  TRY(check_host(home, request));
  TRY(check_usable(home, request));
  TRY(check_secret_grants(settings, bundle.broker, receipt));

  FileLocations locations = TRY(locations_of(signed_request, request, submission.locations));
  PrivateFiles private_files = TRY(PrivateFiles::of(home));
  TRY(check_verifiers_code(bundle, private_files));
  auto private_paths = TRY(paths_to_keep_out(home, private_files, bundle));
  hide_key_copies(private_files, bundle, private_paths);
  return AdmittedJob{std::move(bundle), std::move(request), std::move(locations),
                     std::move(private_files), std::move(private_paths)};
}

}  // namespace policyc::admission
