#include "runtime/gateway/store/job_record.h"

#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {

void describe(auto& field, JobRecord& record) {
  field("format", record.format);
  field("job_id", record.id);
  field("tenant", record.tenant);
  field("caller", record.caller);
  field("policy", record.policy);
  field("correlation_id", record.correlation_id);
  field("proposal_digest", record.proposal_digest);
  field("bundle_digest", record.bundle_digest);
  field("request_digest", record.request_digest);
  field("state", record.state);
  field("created", record.created);
  field("expires", record.expires);
  field.optional("ended", record.ended);
  field.optional("detail", record.detail);
  field.optional("notes", record.notes);
  field.optional("folders", record.folders);
  field.optional("session", record.is_session);
  field.optional("sources", record.sources);
  field.optional("traceparent", record.traceparent);
  field.optional("attempt", record.attempt);
  field.optional("number", record.number);
  field.optional("ended_by_age_clock_ms", record.ended_by_age_clock);
  field.optional("kept_bytes", record.kept);
}

namespace {

constexpr std::size_t job_id_length = 32;

std::string checksum_of(const Json& json) { return to_string(digest_of(canonical_json(json))); }

// A damaged copy may still parse, and must not be taken for the sound one. The checksum is
// optional, as in state from an earlier release.
Result<> check_and_remove_checksum(Json& json) {
  const Json* found = json.find("checksum");
  if (found == nullptr) return {};
  const std::string stated = found->if_string() != nullptr ? *found->if_string() : "";
  json.if_object()->erase("checksum");
  if (stated != checksum_of(json)) return fail("it does not match its checksum");
  return {};
}

Result<JobRecord> read_copy(const std::string& path) {
  const auto text = read_file(path, mebibytes(1));
  if (!text && text.error().system_code == ENOENT)
    return of_kind(ErrorKind::no_job_record, Failure(text.error()));
  if (!text) return Failure(text.error());
  if (text->empty()) return of_kind(ErrorKind::no_job_record, fail("{} is empty", path));
  return within(path, parse_job_record(*text, base_name(parent_path(path))));
}

// `first` is what job.json gave.
Result<JobRecord> or_spare(Result<JobRecord> first, const JobFolder& folder) {
  if (first) return first;
  auto spare = read_copy(folder.spare_record());
  return spare || first.error().kind == ErrorKind::no_job_record ? spare : first;
}

}  // namespace

std::string job_id_for(std::string_view host, std::string_view tenant,
                       std::string_view correlation_id) {
  const Json parts = Json::Array{"policygate job", host, tenant, correlation_id};
  return digest_of(canonical_json(parts)).hex().substr(0, job_id_length);
}

bool is_job_id(std::string_view text) { return is_lower_hex(text, job_id_length); }

Result<JobRecord> parse_job_record(std::string_view text, std::string_view id) {
  Json json = TRY(parse_json(text));
  TRY(check_format(json, 1));
  TRY(check_and_remove_checksum(json));
  JobRecord record = TRY(decode<JobRecord>(json));
  if (record.id != id) return fail("it is the record of another job");
  return record;
}

std::string encode_job_record(const JobRecord& record) {
  Json json = encode(record);
  json.if_object()->emplace("checksum", checksum_of(json));
  return canonical_json(json) + "\n";
}

Result<JobRecord> read_job_record(const JobFolder& folder) {
  return or_spare(read_copy(folder.record()), folder);
}

Result<JobRecord> read_and_mend_job_record(const JobFolder& folder) {
  const auto first = read_copy(folder.record());
  JobRecord record = TRY(or_spare(first, folder));
  if (!first)
    warn(fmt::format("job {} is read from its spare record: {}", record.id, first.error().message));
  const auto text_of = [](const std::string& path) {
    return read_file(path, mebibytes(1)).value_or("");
  };
  // Only the copy that was not read is written, since the other is all that there is.
  const std::string sound = text_of(first ? folder.record() : folder.spare_record());
  const std::string other = first ? folder.spare_record() : folder.record();
  if (!sound.empty() && text_of(other) != sound) warn_if_failed(overwrite_file(other, sound));
  return record;
}

// The spare goes first, so that it is never older than a record from which an answer was given.
Result<> write_job_record(const JobFolder& folder, const JobRecord& record) {
  const std::string text = encode_job_record(record);
  const Result<> spare = overwrite_file(folder.spare_record(), text);
  TRY(overwrite_file(folder.record(), text));
  return spare;
}

}  // namespace policyc::gateway
