#include "compiler/cli/remote_approvals.h"

#include "runtime/base/base64.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t whole_job_id = 32;
// The approval screen shows nothing of a larger one.
constexpr Size largest_fetched_file = mebibytes(16);

std::string text_in(const Json& object, std::string_view name) {
  const Json* member = object.find(name);
  return member != nullptr && member->if_string() != nullptr ? *member->if_string() : "";
}

Result<Envelope> envelope_in(const Json& answer, std::string_view name, std::string_view type) {
  const Json* member = answer.find(name);
  Envelope envelope =
      TRY(within(name, parse_envelope(member != nullptr ? canonical_json(*member) : "")));
  if (envelope.payload_type != type) return fail("the gateway's {} is another kind of file", name);
  return envelope;
}

std::string as_url_path(std::string_view path) {
  std::string encoded;
  for (const char byte : path) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
                          std::string_view("/._-").contains(byte);
    encoded +=
        is_plain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return encoded;
}

}  // namespace

Result<Json> RemoteApprovals::call(const gateway::HttpRequest& request) const {
  return within("the gateway's answer",
                parse_json(TRY(client_.fetch(request, {3 * envelope_size_limit.bytes}))));
}

Result<Json::Array> RemoteApprovals::waiting_jobs() const {
  const Json answer = TRY(call({.path = "/v1/approvals"}));
  const Json* jobs = answer.find("approvals");
  if (jobs == nullptr || jobs->if_array() == nullptr)
    return fail("the gateway's answer has no list");
  return *jobs->if_array();
}

Result<std::string> RemoteApprovals::list() const {
  std::string text;
  for (const Json& job : TRY(waiting_jobs())) {
    text += printable(fmt::format("{}  {} for {} of {}, until {}", text_in(job, "job_id"),
                                  text_in(job, "policy"), text_in(job, "caller"),
                                  text_in(job, "tenant"), text_in(job, "expires"))) +
            "\n";
  }
  return text.empty() ? "No job is waiting.\n" : text;
}

Result<std::string> RemoteApprovals::find(const std::string& start) const {
  if (start.size() < 8 || !is_lower_hex(start, start.size()))
    return fail("give the job's id, or at least its first 8 digits");
  if (start.size() == whole_job_id) return start;
  std::vector<std::string> ids;
  for (const Json& job : TRY(waiting_jobs())) {
    if (std::string id = text_in(job, "job_id");
        id.starts_with(start) && is_lower_hex(id, whole_job_id))
      ids.push_back(std::move(id));
  }
  if (ids.size() == 1) return ids.front();
  return fail("{} with {}", ids.empty() ? "no waiting job starts" : "several waiting jobs start",
              start);
}

Result<WaitingRequest> RemoteApprovals::fetch(const std::string& id) const {
  const Json answer = TRY(call({.path = "/v1/approvals/" + id}));
  WaitingRequest waiting{TRY(envelope_in(answer, "request", request_payload_type)),
                         TRY(envelope_in(answer, "bundle", bundle_payload_type)),
                         {.fetch = std::bind_front(&RemoteApprovals::fetch_file, this, id)}};
  if (TRY(within("the request", parse_request(waiting.request.payload))).job_id != id)
    return fail("the gateway gave the request of another job");
  return waiting;
}

Result<Fd> RemoteApprovals::fetch_file(const std::string& id, const std::string& place,
                                       const ListedFile& file) const {
  if (file.size > largest_fetched_file) return Failure(Error{"it is too large", ENOENT});
  const std::string path = place.empty() ? file.name : place + "/" + file.name;
  return memory_file(TRY(client_.fetch(
      {.path = fmt::format("/v1/approvals/{}/files/{}", id, as_url_path(path))}, file.size)));
}

Result<> RemoteApprovals::sign(const std::string& id, const Envelope& request,
                               const SigningKey& key) const {
  const Json decision = Json::Object{{"request_digest", to_string(digest_of(request.payload))},
                                     {"key", key.public_key().pem()},
                                     {"signature", encode_base64(TRY(key.signature_of(request)))}};
  TRY(call({.method = "POST", .path = "/v1/approvals/" + id, .json = canonical_json(decision)}));
  return {};
}

Result<> RemoteApprovals::reject(const std::string& id, const std::string& reason) const {
  TRY(call({.method = "POST",
            .path = "/v1/approvals/" + id,
            .json = canonical_json(Json::Object{{"reject", reason}})}));
  return {};
}

}  // namespace policyc::compiler
