#include "compiler/sample/sample_job.h"

#include <cstdlib>
#include <tuple>

#include "runtime/base/path.h"
#include "runtime/client/policyrun.h"

namespace policyc::compiler {

Result<std::string> make_temporary_folder(std::string_view name) {
  const char* base = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  std::string path = join_path(base != nullptr && *base == '/' ? base : "/tmp",
                               fmt::format("policyc-{}-XXXXXX", name));
  if (mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a temporary folder");
  return path;
}

SampleRun::~SampleRun() {
  if (!folder_.empty()) std::ignore = remove_tree(folder_);
}

Result<> SampleRun::freeze(const ProvedBundle& proved, const SampleJob& job) {
  job_ = job;
  bundle_ = proved.envelope();
  frozen_ =
      TRY(freeze_job(job.proposal, proved.bundle(), digest_of(bundle_.payload), current_time()));
  return {};
}

Result<Receipt> SampleRun::run() {
  folder_ = TRY(make_temporary_folder("job"));
  const Envelope request{.payload_type = std::string(request_payload_type),
                         .payload = encode_request(frozen_.request),
                         .hints = to_json(frozen_.locations)};
  client::RunCommand command{.home = job_.proposal.home,
                             .out = exports(),
                             .receipt = join_path(folder_, "receipt"),
                             .standard_output = join_path(folder_, "stdout"),
                             .standard_error = join_path(folder_, "stderr"),
                             .allow_degraded = job_.allow_degraded};
  command.job = TRY(client::self_approve_in_folder(bundle_, request, folder_));
  if (job_.lists_paths_tried) command.paths_tried = join_path(folder_, "paths");
  return TRY(client::Policyrun::find()).run_in_foreground(command);
}

std::string SampleRun::exports() const { return folder_.empty() ? "" : join_path(folder_, "out"); }

Result<std::string> SampleRun::read(std::string_view name) const {
  if (folder_.empty()) return fail("the job has not run");
  return read_file(join_path(folder_, name), mebibytes(256));
}

}  // namespace policyc::compiler
