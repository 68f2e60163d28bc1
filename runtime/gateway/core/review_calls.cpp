#include "runtime/gateway/core/review_calls.h"

#include <ranges>
#include "runtime/base/base64.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/format/request.h"
#include "runtime/gateway/store/event_log.h"
#include "runtime/home/trust_store.h"

namespace policyc::gateway {
namespace {

struct ReviewersAnswer {
  std::optional<Digest> request_digest;
  std::optional<std::string> key;
  std::optional<std::string> signature;
  std::optional<std::string> reject;
};

void describe(auto& field, ReviewersAnswer& answer) {
  field.optional("request_digest", answer.request_digest);
  field.optional("key", answer.key);
  field.optional("signature", answer.signature);
  field.optional("reject", answer.reject);
}

Reply not_a_reviewer() {
  return refusal(Outcome::forbidden, "only a reviewer may do this, and a caller cannot be one");
}

std::expected<Envelope, Reply> frozen_request(const StateFolder& state, const JobRecord& record) {
  auto request = read_envelope(state.job(record.id).request(), request_payload_type);
  if (!request || digest_of(request->payload) != record.request_digest)
    return refuse(Outcome::conflict, "the request's file is no longer the one that was frozen");
  return std::move(*request);
}

// The compiler has the words for a bundle, and the runtime never links it.
Result<std::string> ask_policyc(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), TRY(program_folder()) + "/policyc");
  return capture_program(arguments, "", seconds(10), "/", mebibytes(16));
}

Result<std::pair<Fd, ListedFile>> open_listed(const Envelope& envelope, std::string_view path) {
  const Request request = TRY(parse_request(envelope.payload));
  const FileLocations locations = TRY(parse_file_locations(envelope.hints));
  const auto open_among = [&](const FileList& files, std::size_t prefix,
                              FileFinder finder) -> Result<std::pair<Fd, ListedFile>> {
    const ListedFile* file = find_listed(files, path.substr(prefix));
    if (file == nullptr || !file->digest) return fail("it is not listed");
    return std::pair{TRY(finder.open(*file)), *file};
  };
  if (path.starts_with("code/")) return open_among(request.code, 5, locations.for_code());
  for (const auto& [name, files] : request.inputs) {
    if (const std::string prefix = "in/" + name + "/"; path.starts_with(prefix))
      return open_among(files, prefix.size(), locations.for_input(name));
  }
  return open_among(request.standard_input ? FileList{*request.standard_input} : FileList{}, 0,
                    locations.for_standard_input());
}

std::optional<Reply> record_rejection(const JobFolder& folder, const std::string& reason) {
  const Result<Decision> decision = decide(folder, rejection_for(reason));
  if (!decision || !sync_path(folder.path))
    return refusal(Outcome::failed, "the rejection cannot be recorded");
  if (decision->is_rejection) return std::nullopt;
  return refusal(Outcome::conflict, "the job has been approved meanwhile");
}

std::optional<Reply> record_signature(const Offers& offers, const JobRecord& record,
                                      const PublicKey& key, const ReviewersAnswer& answer) {
  if (answer.request_digest != record.request_digest)
    return refusal(Outcome::conflict, "the job's request is not the one that you were shown");
  auto request = frozen_request(offers.config.state, record);
  if (!request) return request.error();
  const std::string signature = decode_base64(*answer.signature).value_or("");
  if (!key.verifies(signed_bytes(*request), signature))
    return refusal(Outcome::invalid, "the signature is not this key's, over this request");
  const Offer* offer = offers.offer_of(record);
  if (offer == nullptr) return refusal(Outcome::conflict, "the job's policy has changed");
  const auto trust = read_trust(offers.config.home);
  if (!trust) return refusal(Outcome::failed, "the host's trust store cannot be read");
  if (const auto may = check_may_approve(*trust, key.id(), offer->bundle.approval.require); !may)
    return refusal(Outcome::forbidden, may.error().text());
  request->add_signature(key, signature);
  if (request->signatures.size() > signature_count_limit)
    return refusal(Outcome::conflict, "the request has too many signatures");
  if (!replace_file_durably(offers.config.state.job(record.id).request(), encode_envelope(*request),
                            0600))
    return refusal(Outcome::failed, "the signature cannot be recorded");
  return std::nullopt;
}

}  // namespace

Reply ReviewCalls::list(const Caller& reviewer) {
  if (!reviewer.is_reviewer) return not_a_reviewer();
  Json::Array waiting;
  const auto add = [&](const JobRecord& record, Json summary) {
    (*waiting.emplace_back(std::move(summary)).if_object())["expires"] = to_string(record.expires);
  };
  if (Cluster* cluster = scheduler_.cluster()) {
    auto jobs = cluster->list_jobs(reviewer, {.state = JobState::waiting});
    if (!jobs) return std::move(jobs.error());
    // One whose request is still being frozen has no expiry yet.
    for (const cluster::SharedJob& job : std::views::reverse(*jobs)) {
      if (job.record.expires > current_time()) add(job.record, summary_of(job));
    }
  } else {
    for (const JobRecord& record : scheduler_.unended_jobs_of(reviewer)) {
      if (record.state == JobState::waiting) add(record, reporter_.summary(record));
    }
  }
  return {Outcome::ok, Json::Object{{"approvals", std::move(waiting)}}};
}

std::expected<ReviewCalls::Frozen, Reply> ReviewCalls::frozen(const Caller& reviewer,
                                                              std::string_view id) {
  if (!reviewer.is_reviewer) return std::unexpected(not_a_reviewer());
  RecordOrRefusal record = scheduler_.while_waiting(
      reviewer, id, [](const JobRecord& /*record*/) { return std::nullopt; });
  if (!record) return std::unexpected(std::move(record.error()));
  auto request = frozen_request(offers_.state, *record);
  if (!request) return std::unexpected(std::move(request.error()));
  return Frozen{std::move(*record), std::move(*request)};
}

Reply ReviewCalls::get(const Caller& reviewer, std::string_view id) {
  auto job = frozen(reviewer, id);
  if (!job) return std::move(job.error());
  const auto describe_it = [&]() -> Result<Json> {
    const std::string bundle = offers_.state.bundle(job->record.bundle_digest);
    Json answer = reporter_.report(job->record);
    job->request.hints = {};  // they are paths on the host
    answer.if_object()->insert(
        {{"request", TRY(parse_json(encode_envelope(job->request)))},
         {"bundle",
          TRY(parse_json(encode_envelope(TRY(read_envelope(bundle, bundle_payload_type)))))},
         {"unusual", TRY(ask_policyc({"show", "--unusual", bundle}))},
         {"terms", TRY(ask_policyc({"show", bundle}))}});
    return answer;
  };
  auto answer = describe_it();
  if (answer) return {Outcome::ok, std::move(*answer)};
  return refusal(Outcome::failed,
                 without_host_paths(*offers_.config(), job->record.id, answer.error().text()));
}

DownloadOrRefusal ReviewCalls::file(const Caller& reviewer, std::string_view id,
                                    std::string_view path) {
  const auto job = frozen(reviewer, id);
  if (!job) return std::unexpected(job.error());
  auto found = open_listed(job->request, path);
  if (!found) return refuse(Outcome::not_found, "the request has no such file");
  return checked_download(std::move(found->first), {*found->second.digest, found->second.size});
}

Reply ReviewCalls::decide(const Caller& reviewer, std::string_view id, const Json& body) {
  if (!reviewer.is_reviewer) return not_a_reviewer();
  const auto answer = decode<ReviewersAnswer>(body);
  if (!answer) return refusal(Outcome::invalid, answer.error().message);
  if (answer->reject ? answer->key || answer->signature
                     : !answer->request_digest || !answer->key || !answer->signature)
    return refusal(Outcome::invalid,
                   "give `request_digest`, `key` and `signature`, or else `reject`");
  const Result<PublicKey> key = answer->key ? parse_public_key(*answer->key) : PublicKey{};
  if (!key) return refusal(Outcome::invalid, "key: " + key.error().message);
  RecordOrRefusal record = scheduler_.while_waiting(reviewer, id, [&](const JobRecord& waiting) {
    auto refused = answer->reject ? record_rejection(offers_.state.job(id), *answer->reject)
                                  : record_signature(*offers_.now(), waiting, *key, *answer);
    Json::Object fields{{"job_id", id}, {"reviewer", reviewer.name}};
    if (answer->key) fields["key_id"] = key->id();
    if (!refused) log_event(answer->reject ? "rejection" : "signature", std::move(fields));
    return refused;
  });
  return record ? Reply{Outcome::ok, reporter_.report(*record)} : std::move(record.error());
}

}  // namespace policyc::gateway
