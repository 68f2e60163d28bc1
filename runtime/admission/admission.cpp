#include "runtime/admission/admission.h"

#include <algorithm>
#include <utility>

#include "runtime/admission/private_mounts.h"
#include "runtime/admission/signers.h"
#include "runtime/admission/single_use.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/home/trust_store.h"
#include "runtime/layers/store.h"

namespace policyc::admission {
namespace {

// Who may sign for this run: the trusted keys, or the caller's own.
class Authority {
 public:
  static Result<Authority> of(const Home& home, const HostSettings& settings,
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

  [[nodiscard]] Result<std::vector<Signer>> signers(const Envelope& envelope,
                                                    const RequiredRoles& required,
                                                    std::string_view what) const {
    return fill_roles(TRY(check_signatures(envelope, trust_, what)),
                      is_self_ ? RequiredRoles{{"self", 1}} : required, what);
  }

  [[nodiscard]] Result<std::vector<Signer>> publishers(const ReadBundle& bundle,
                                                       const RequiredRoles& required) const {
    if (bundle.trust != trust_) return signers(bundle.envelope, required, "bundle");
    return fill_roles(bundle.signatures, required, "bundle");
  }

  [[nodiscard]] const TrustStore& trust() const { return trust_; }

 private:
  TrustStore trust_;
  bool is_self_ = false;
};

// A bundle is built where the host's secrets may be unknown.
Result<> check_frozen_code(const Bundle& bundle, PrivateFiles& private_files) {
  for (const FrozenFile& file : bundle.process.code) {
    TRY(within(fmt::format("code: {} cannot enter a job", file.name),
               private_files.check_content(file.content)));
  }
  for (const Verifier& verifier : bundle.verifiers) {
    for (const FrozenFile& file : verifier.code) {
      TRY(within(fmt::format("verifier `{}`: {} cannot enter a job", verifier.name, file.name),
                 private_files.check_content(file.content)));
    }
  }
  return {};
}

FilesSummary summary_of(const FileList& files) {
  return {digest_of(files), count_files(files), total_size(files)};
}

void note_request(JobIdentity& identity, const Request& request) {
  identity.job_id = request.job_id;
  identity.origin = request.origin;
  identity.command = request.command;
  if (!request.opens_session) identity.program_digest = request.entry.digest;
  identity.image_digest = request.image;
  identity.guest_digest = request.guest;
  identity.code = summary_of(request.code);
  for (const auto& [name, files] : request.inputs) identity.inputs[name] = summary_of(files);
  if (request.standard_input) identity.stdin_digest = request.standard_input->digest;
}

Result<> check_host(const Home& home, const Request& request) {
  if (!request.host) return {};
  const std::string own = TRY(home.read_public_key()).id();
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
    locations.packs.erase("/in/" + name);
  }
  if (given.standard_input) locations.standard_input = given.standard_input;
  return locations;
}

Result<std::vector<SecretHost>> hosts_given_secret(const BrokerRules& rules,
                                                   std::string_view secret) {
  std::vector<SecretHost> places;
  for (const NetworkRule& network : rules.networks) {
    if (network.credential == secret)
      places.push_back({network.protocol, network.host, network.port});
  }
  for (const FetchRule& fetch : rules.fetches) {
    if (fetch.credential != secret) continue;
    // The broker refuses to start unless the URL is canonical.
    const std::size_t path = fetch.url.find('/', std::string_view("https://").size());
    places.push_back(TRY(parse_secret_host(fetch.url.substr(0, path))));
  }
  return places;
}

Result<> check_grant(const SecretSettings& secret, const std::vector<SecretHost>& places,
                     const JobIdentity& job) {
  for (const SecretHost& place : places) {
    const auto covers = [&](const std::string& entry) {
      const auto allowed = parse_secret_host(entry);
      return allowed && allowed->covers(place);
    };
    if (std::ranges::any_of(secret.hosts, covers)) continue;
    return fail(
        "the policy sends it to {} on port {}{}, but its `hosts` in host.json are {}; to allow "
        "that, add \"{}\"",
        place.host, place.port, place.protocol == Protocol::http ? " without TLS" : "",
        join(secret.hosts, ", "), to_string(place));
  }
  if (job.self_approved && !secret.self_approved) {
    return fail(
        "it is not for self-approved jobs; use build, request and approve, or set its "
        "`self_approved` in host.json");
  }
  const auto is_listed = [&](const Signer& signer) {
    return std::ranges::count(*secret.publishers, signer.key_id) != 0;
  };
  if (secret.publishers && std::ranges::none_of(job.bundle_signers, is_listed))
    return fail("the bundle was not published by one of its `publishers` in host.json");
  return {};
}

Result<AdmittedBundle> without_private_files(const Home& home, const Digest& digest,
                                             Bundle bundle) {
  PrivateFiles private_files = TRY(PrivateFiles::of(home));
  TRY(check_frozen_code(bundle, private_files));
  auto private_paths = TRY(paths_to_keep_out(home, private_files, bundle));
  hide_key_copies(private_files, bundle, private_paths);
  return AdmittedBundle{digest, std::move(bundle), std::move(private_files),
                        std::move(private_paths)};
}

Result<> check_makers_trusted(const TrustStore& trust, const LayerClaim& claim,
                              const std::string& name) {
  const auto check = [&]() -> Result<> {
    TRY(check_not_revoked(trust, claim.bundle));
    for (const Digest& bundle : claim.source_bundles) TRY(check_not_revoked(trust, bundle));
    return check_not_revoked(trust, claim.signers);
  };
  return within(fmt::format("a job that the layer `{}` came from", name), check());
}

Result<> admit_layers(const Home& home, const TrustStore& trust, const Request& request,
                      const Bundle& bundle, JobIdentity& identity) {
  for (const LayerRule& rule : bundle.layers) {
    if (!request.layers.contains(rule.name)) continue;
    const LayerClaim claim = TRY(find_claim(home, request, rule, identity.self_approved));
    TRY(check_makers_trusted(trust, claim, rule.name));
    note_use(home, claim);
    identity.layers[rule.name] = {claim.digest, claim.job_id, claim.bundle};
  }
  return {};
}

// Adds to `identity` as it goes.
Result<AdmittedJob> check_submission(const Home& home, const HostSettings& settings,
                                     const Submission& submission, JobIdentity& identity) {
  identity.self_approved = submission.self_approved_key.has_value();
  const Envelope signed_request =
      TRY(within("the request", read_envelope(submission.request_path, request_payload_type)));
  identity.request_digest = digest_of(signed_request.payload);
  const std::optional<ReadBundle>& ahead = submission.read_ahead;
  const Envelope signed_bundle =
      ahead ? ahead->envelope
            : TRY(within("the bundle", read_envelope(submission.bundle_path, bundle_payload_type)));
  const Digest bundle_digest = digest_of(signed_bundle.payload);
  identity.bundle_digest = bundle_digest;

  // Each payload is parsed only after its signatures are checked.
  const Authority authority = TRY(Authority::of(home, settings, submission));
  const RequiredRoles to_publish = roles_to_publish(settings);
  identity.bundle_signers = TRY(ahead ? authority.publishers(*ahead, to_publish)
                                      : authority.signers(signed_bundle, to_publish, "bundle"));
  TRY(check_not_revoked(authority.trust(), bundle_digest));
  Bundle bundle =
      ahead ? ahead->parsed : TRY(within("the bundle", parse_bundle(signed_bundle.payload)));
  identity.policy = bundle.name;
  identity.policy_version = bundle.version;
  identity.boundary = bundle.boundary;

  identity.approvers = TRY(authority.signers(signed_request, bundle.approval.require, "request"));
  Request request = TRY(within("the request", parse_request(signed_request.payload)));
  note_request(identity, request);
  if (request.bundle_digest != bundle_digest) {
    return fail(
        "the bundle differs from the one that was approved: the request names {}, and this is {}",
        to_string(request.bundle_digest), to_string(bundle_digest));
  }
  TRY(check_against_bundle(request, bundle));
  TRY(check_not_expired(bundle, current_time()));
  TRY(check_host(home, request));
  TRY(check_usable(home, request));
  TRY(check_secret_grants(settings, bundle.broker, identity));
  TRY(admit_layers(home, authority.trust(), request, bundle, identity));

  FileLocations locations = TRY(locations_of(signed_request, request, submission.locations));
  AdmittedBundle safe = TRY(without_private_files(home, bundle_digest, std::move(bundle)));
  return AdmittedJob{std::move(safe.bundle), std::move(request), std::move(locations),
                     std::move(safe.private_files), std::move(safe.private_paths)};
}

}  // namespace

Result<AdmittedBundle> admit_bundle(const Home& home, const HostSettings& settings,
                                    Submission& submission) {
  Envelope envelope = TRY(read_envelope(submission.bundle_path, bundle_payload_type));
  const Digest digest = digest_of(envelope.payload);
  TrustStore trust = TRY(read_trust(home));
  TRY(check_not_revoked(trust, digest));
  Signatures signatures = TRY(check_signatures(envelope, trust, "bundle"));
  TRY(fill_roles(signatures, roles_to_publish(settings), "bundle"));
  Bundle bundle = TRY(parse_bundle(envelope.payload));
  TRY(check_not_expired(bundle, current_time()));
  submission.read_ahead = {std::move(envelope), bundle, std::move(trust), std::move(signatures)};
  return without_private_files(home, digest, std::move(bundle));
}

Decision admit(const Home& home, const HostSettings& settings, const Submission& submission) {
  JobIdentity identity;
  Result<AdmittedJob> job = check_submission(home, settings, submission, identity);
  return {std::move(identity), std::move(job)};
}

namespace {

Result<Authority> authority_over(const Home& home, const HostSettings& settings,
                                 const Submission& submission, const JobIdentity& job) {
  Authority authority = TRY(Authority::of(home, settings, submission));
  TRY(check_not_revoked(authority.trust(), job.bundle_digest.value()));
  TRY(check_not_revoked(authority.trust(), job.bundle_signers));
  TRY(check_not_revoked(authority.trust(), job.approvers));
  for (const auto& [name, layer] : job.layers) {
    for (const LayerClaim& claim : TRY(within(fmt::format("the layer `{}`", name),
                                              standing_claims(home, tenant_of(job.origin), layer))))
      TRY(check_makers_trusted(authority.trust(), claim, name));
  }
  return authority;
}

}  // namespace

Result<> check_still_trusted(const Home& home, const HostSettings& settings,
                             const Submission& submission, const JobIdentity& job) {
  TRY(authority_over(home, settings, submission, job));
  return {};
}

Result<StepSigners> check_step_signers(const Home& home, const HostSettings& settings,
                                       const Submission& submission, const JobIdentity& job,
                                       const RequiredRoles& required, const Envelope& step) {
  const Authority authority = TRY(authority_over(home, settings, submission, job));
  return StepSigners{authority.signers(step, required, "step")};
}

Result<> check_secret_grants(const HostSettings& settings, const BrokerRules& rules,
                             const JobIdentity& job) {
  for (const SecretRule& rule : rules.secrets) {
    const std::vector<SecretHost> places = TRY(hosts_given_secret(rules, rule.name));
    if (places.empty()) continue;
    const auto secret = settings.secrets.find(rule.name);
    if (secret == settings.secrets.end())
      return fail("the policy uses the secret `{}`, which `secrets` in host.json lacks", rule.name);
    TRY(within(fmt::format("the secret `{}`", rule.name),
               check_grant(secret->second, places, job)));
  }
  return {};
}

Result<JobImages> JobImages::open(const Home& home, const Request& request, const Bundle& bundle) {
  JobImages images;
  TRY(images.add(home, request.image));
  TRY(within("its guest", images.add(home, request.guest)));
  for (const Verifier& verifier : bundle.verifiers)
    TRY(within("the verifier " + verifier.name, images.add(home, verifier.bundle.image_digest)));
  if (!request.opens_session && !bundle.broker.needs_broker())
    images.layer_check_ = StampCheck::sample;
  for (const auto& [name, digest] : request.layers)
    images.layers_.emplace(name, TRY(open_layer(home, digest, images.layer_check_)));
  return images;
}

std::map<std::string, std::string> JobImages::layer_roots() const {
  std::map<std::string, std::string> roots;
  for (const auto& [name, layer] : layers_) roots[name] = layer.path;
  return roots;
}

std::future<Result<>> JobImages::finish_checking() const {
  if (layers_.empty() || layer_check_ == StampCheck::all) return {};
  return std::async(std::launch::async, [this]() -> Result<> {
    for (const auto& [name, layer] : layers_) TRY(check_layer_unchanged(layer));
    return {};
  });
}

std::string JobImages::root_of(const std::optional<Digest>& image) const {
  return image ? images_.at(*image).path : "";
}

Result<> JobImages::add(const Home& home, const std::optional<Digest>& image) {
  if (image && !images_.contains(*image)) images_.emplace(*image, TRY(open_image(home, *image)));
  return {};
}

}  // namespace policyc::admission
