#include "runtime/runner/session_export.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/format/session_fields.h"
#include "runtime/sandbox/linux/file_in_place.h"

namespace policyc::runner {
namespace {

constexpr std::size_t listed_finding_limit = 100;
// Each export is in the receipt, which is one record of the log.
constexpr std::size_t exported_file_limit = 1000;

// The patch of a writable input is made from the live folder, by the confined differ. It is written
// into the copy, and inspected there.
class FrozenOutputs final : public sandbox::WrittenFiles {
 public:
  FrozenOutputs(sandbox::Sandbox& live, Fd out) : live_(live), out_(std::move(out)) {}

  Result<Fd> snapshot(const std::string& path) override {
    return path == "/out" ? open_at(out_.get(), ".", O_RDONLY | O_DIRECTORY) : live_.snapshot(path);
  }

  Result<> put_output(const std::string& path, const sandbox::Content& content) override {
    const Fd file = TRY(sandbox::create_in_place(out_.get(), path));
    fchmod(file.get(), 0644);
    return content(file.get());
  }

 private:
  sandbox::Sandbox& live_;
  Fd out_;
};

// Whatever is no regular file becomes a link to nowhere, which the inspector rejects as it would
// the original. The inspector is another user, so modes do not depend on the umask.
Result<> copy_entry(const WalkEntry& entry, int copy, Size& room) {
  const char* path = entry.path.c_str();
  if (S_ISDIR(entry.status.st_mode)) {
    if (mkdirat(copy, path, 0700) == 0 && fchmodat(copy, path, 0755, 0) == 0) return {};
    return fail_errno("cannot make a folder");
  }
  if (!S_ISREG(entry.status.st_mode))
    return symlinkat("/dev/null/none", copy, path) == 0 ? Result<>()
                                                        : fail_errno("cannot make a link");
  const Fd source = TRY(open_beneath(entry.folder, entry.name, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(source.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail("a file was replaced");
  const Fd file = TRY(open_beneath(copy, entry.path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  fchmod(file.get(), (status.st_mode & S_IXUSR) != 0 ? 0755 : 0644);
  const Size size = TRY(measure_file(source.get(), {room.bytes + 1}, file.get())).size;
  if (size > room) return fail("it holds more than the policy's outputs allow");
  room.bytes -= size.bytes;
  return {};
}

Result<Fd> copy_outputs(const LiveJob& job, const std::string& place) {
  const MountTable& mounts = job.admitted.job->bundle.mounts;
  const auto out = std::ranges::find(mounts, MountKind::output, &Mount::kind);
  const Fd live = TRY(job.sandboxes.job->sandbox().snapshot("/out"));
  TRY(make_folders(place, 0700));
  Fd copy = TRY(open_file(place, O_RDONLY | O_DIRECTORY));
  fchmod(copy.get(), 0755);
  Size room = out->size;
  TRY(walk_tree(live.get(), {.entries = out->files},
                [&](const WalkEntry& entry) -> Result<WalkStep> {
                  // A layer is stored only when the session closes.
                  if (std::ranges::count(job.admitted.job->bundle.layer_outputs, entry.path,
                                         &LayerOutput::path) > 0)
                    return WalkStep::skip;
                  TRY(copy_entry(entry, copy.get(), room));
                  return WalkStep::go_on;
                }));
  return copy;
}

admission::AdmittedJob without_closing_terms(const admission::AdmittedJob& job) {
  admission::AdmittedJob open{.bundle = job.bundle};
  open.bundle.postconditions.clear();
  open.bundle.verifiers.clear();
  open.bundle.layer_outputs.clear();
  for (OutputContract& output : open.bundle.outputs) {
    output.when = ExportWhen::always;
    output.count.least = 0;
  }
  return open;
}

// Gives the parts of a receipt that are about outputs, with secrets masked.
Result<Receipt> judge_copy(const LiveJob& job, const std::string& work,
                           const acceptance::ExportPlace& place) {
  auto copy = copy_outputs(job, work + "/out");
  if (!copy)
    return fail("/out could not be copied, or changed meanwhile: {}",
                printable(job.redactor.masked(copy.error().message)));
  FrozenOutputs frozen(job.sandboxes.job->sandbox(), std::move(*copy));
  const acceptance::Observed observed{.job = {.termination = {EndReason::exited, 0}},
                                      .printed_leaks = job.leaks};
  const acceptance::Judgement judged = acceptance::judge_job(
      {.admitted = without_closing_terms(*job.admitted.job),
       .images = job.admitted.images,
       .observed = observed,
       .is_cleaned_up = true,
       .sandbox = frozen,
       .inputs = job.sandboxes.approved_inputs,
       .redactor = job.redactor,
       .export_place = place,
       .layer_destination = {job.attempt.options.home, {}, job.admitted.identity.layers}},
      job.sandboxes.inspector, job.sandboxes.supervisor);
  for (const Leak& leak : judged.leaks) {
    const auto is_same = [&](const Leak& known) {
      return known.secret == leak.secret && known.place == leak.place;
    };
    if (std::ranges::none_of(job.leaks, is_same)) job.found_leaks.push_back(leak);
  }
  if (judged.export_failure) return Failure(*judged.export_failure);
  if (judged.outputs.size() > exported_file_limit)
    return fail("an export has at most {} files; close the session to get them all",
                exported_file_limit);
  Receipt receipt = masked(receipt_of({}, observed, judged, {}), job.redactor);
  for (const Leak& leak : receipt.leaks)
    receipt.output_findings.push_back(
        fmt::format("the secret `{}` leaked into {}", leak.secret, leak.place));
  receipt.output_findings.resize(std::min(receipt.output_findings.size(), listed_finding_limit));
  return receipt;
}

}  // namespace

Result<Result<Envelope>> export_from_session(
    const LiveJob& job, ExportRecord record, const std::string& folder,
    const std::function<Result<>(const ExportRecord&)>& keep) {
  // The attempt's own draft is unused until the session closes, and recovery removes it after a
  // crash.
  const std::string& work = job.attempt.destinations.export_place().draft;
  const acceptance::ExportPlace place{folder, work + "/draft"};
  const auto run = [&]() -> Result<Result<Envelope>> {
    TRY(make_folders(work, 0700));
    TRY(make_folders(folder, 0700));
    auto judged = judge_copy(job, work, place);
    if (!judged) return Result<Envelope>(Failure(judged.error()));
    record.job_id = job.admitted.job->request.job_id;
    record.attempt = job.attempt.id;
    record.time = current_time();
    record.outputs = std::move(judged->outputs);
    record.findings = std::move(judged->output_findings);
    Envelope envelope{std::string(export_payload_type), canonical_json(encode(record))};
    envelope.sign(TRY(job.attempt.options.home.read_private_key()));
    const Result<> kept = keep(record);
    if (!kept && kept.error().kind == ErrorKind::too_large)
      return Result<Envelope>(Failure(kept.error()));
    TRY(kept);
    if (judged->exported_to) TRY(acceptance::publish_draft(place));
    return Result<Envelope>(std::move(envelope));
  };
  auto exported = run();
  TRY(remove_tree(work));
  return exported;
}

}  // namespace policyc::runner
