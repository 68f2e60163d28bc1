#include "runtime/gateway/core/job_record.h"

#include <sys/stat.h>

#include "runtime/support/file.h"
#include "runtime/support/path.h"
#include "runtime/support/text.h"

namespace policyc {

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
}

namespace {

constexpr std::size_t job_id_length = 32;

Result<JobRecord> parse_record(std::string_view text, std::string_view id) {
  const Json json = TRY(parse_json(text));
  TRY(check_format(json, 1));
  JobRecord record = TRY(decode<JobRecord>(json));
  if (record.id != id) return fail("it is the record of another job");
  return record;
}

}  // namespace

std::string job_id_for(std::string_view host, std::string_view tenant,
                       std::string_view correlation_id) {
  const Json parts = Json::Array{"policygate job", host, tenant, correlation_id};
  return digest_of(canonical_json(parts)).hex().substr(0, job_id_length);
}

bool is_job_id(std::string_view text) { return is_lower_hex(text, job_id_length); }

bool was_started(const GatewayConfig& config, std::string_view id) {
  struct stat status{};
  return lstat(fmt::format("{}/used/{}", config.home, id).c_str(), &status) == 0 || errno != ENOENT;
}

JobFolder::JobFolder(const GatewayConfig& config, std::string_view id)
    : path(join_path(jobs_folder(config), id)) {}

std::string jobs_folder(const GatewayConfig& config) { return config.state + "/jobs"; }

std::string kept_bundle_path(const GatewayConfig& config, const Digest& bundle) {
  return fmt::format("{}/bundles/{}.bundle", config.state, bundle.hex());
}

Result<JobRecord> read_job_record(const JobFolder& folder) {
  const std::string text = TRY(read_file(folder.record(), mebibytes(1)));
  if (text.empty()) return Failure(Error{folder.record() + " is empty", ENOENT});
  return within(folder.record(), parse_record(text, base_name(folder.path)));
}

Result<> write_job_record(const JobFolder& folder, const JobRecord& record) {
  return replace_file(folder.record(), canonical_json(encode(record)) + "\n", 0600);
}

}  // namespace policyc
