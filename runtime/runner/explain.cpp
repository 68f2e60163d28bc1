// The answer goes to whoever proposed the job, so it must tell nothing of the host that the job
// could not have seen. A path is therefore looked at only inside a mount, and only through folders
// that anybody may enter.
#include "runtime/runner/explain.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "runtime/base/packet.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/explainer/link/explainer_link.h"
#include "runtime/format/file_pack.h"
#include "runtime/rules/mounts/host_trees.h"

namespace policyc::runner {
namespace {

using explainer::Entry;

constexpr std::size_t examined_start = 256;

// Follows no link. `closed_unless` is the permission that a folder needs to count as open.
Entry entry_beneath(int root, const std::string& path, mode_t closed_unless) {
  using enum Entry::Kind;
  const auto opened =
      open_resolving(root, path, O_PATH | O_NOFOLLOW, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
  if (!opened) return {opened.error().system_code == ENOENT ? missing : unknown};
  struct stat status{};
  if (fstat(opened->get(), &status) != 0) return {unknown};
  if (S_ISDIR(status.st_mode)) return {(status.st_mode & closed_unless) != 0 ? folder : unknown};
  if (S_ISREG(status.st_mode)) return {file, (status.st_mode & closed_unless) != 0};
  const auto target = read_link(opened->get(), "");
  return target ? Entry{link, false, *target} : Entry{unknown};
}

class EndedJobFiles final : public explainer::JobFiles {
 public:
  EndedJobFiles(const Admitted& admitted, sandbox::Sandbox& sandbox)
      : admitted_(admitted), job_(*admitted.job), sandbox_(sandbox) {}

  Entry look(const Mount& mount, const std::string& path) override {
    if (!is_tree(mount)) {
      const auto folder = sandbox_.snapshot(mount.path);
      return folder ? entry_beneath(folder->get(), rebased_path(path, mount.path, "/"), S_IXUSR)
                    : Entry{};
    }
    const std::string source = source_at(mount, path);
    if (is_in_kernel_tree(source)) return {};
    const std::string image =
        mount.kind == MountKind::image ? admitted_.images.root_of(job_.request.image) : "";
    const auto root = open_file(image.empty() ? "/" : image, O_PATH | O_DIRECTORY);
    if (!root) return {};
    // Where /bin is a link, the job has what it leads to.
    const std::string usual = through_usual_link(source);
    const std::string top = source.substr(0, source.find('/', 1));
    const bool is_linked =
        usual != source && entry_beneath(root->get(), top, S_IXOTH).kind == Entry::Kind::link;
    const Entry entry = entry_beneath(root->get(), is_linked ? usual : source, S_IXOTH);
    // The job has a mount's source under its own name, or else as the link that it is.
    return entry.kind == Entry::Kind::link && path == mount.path && mount.source != mount.path
               ? Entry{}
               : entry;
  }

  std::string start_of(const Mount& mount, const ListedFile& file) override {
    const FileLocations& locations = job_.locations;
    if (const auto path = locations.packs.find(mount.path);
        path != locations.packs.end() && file.digest) {
      const auto pack = PackReader::open(path->second);
      if (const auto content = pack ? pack->read(*file.digest) : std::nullopt)
        return content->substr(0, examined_start);
    }
    const auto opened =
        (mount.kind == MountKind::code ? locations.for_code() : locations.for_input(mount.source))
            .open(file);
    std::string start(examined_start, '\0');
    start.resize(opened ? read_some(opened->get(), start.data(), start.size()).value_or(0) : 0);
    return start;
  }

  // Only somebody who runs the job on their own authority is told what their own folder holds.
  std::optional<bool> was_offered(const Mount& input, const std::string& name) override {
    if (!admitted_.identity.self_approved) return std::nullopt;
    const auto given = job_.locations.inputs.find(input.source);
    if (given == job_.locations.inputs.end()) return false;
    return std::ranges::any_of(given->second, [&](const std::string& location) {
      const auto folder = open_file(location, O_PATH | O_DIRECTORY);
      return folder && open_beneath(folder->get(), name, O_PATH | O_NOFOLLOW);
    });
  }

 private:
  const Admitted& admitted_;
  const admission::AdmittedJob& job_;
  sandbox::Sandbox& sandbox_;
};

std::string_view end_of(std::string_view printed) {
  // One more byte tells the explainer that its first line is cut.
  return printed.substr(printed.size() - std::min(printed.size(), explainer::read_tail_limit + 1));
}

Result<std::vector<Cause>> run_explainer(const explainer::FailedJob& job,
                                         supervisor::Supervisor& supervisor) {
  const supervisor::Helper helper = TRY(supervisor::find_helper("explainer"));
  const auto session = TRY(supervisor.open_helper({.bundle = helper.bundle}));
  auto [ours, theirs] = TRY(make_packet_sockets());
  TRY(session->start_service(
      TRY(helper.load_into(*session, explainer::encode_task(job), theirs.get()))));
  theirs.reset();
  const Instant deadline = monotonic_time() + helper.bundle.limits.time;
  while (monotonic_time() < deadline && wait_readable(ours.get(), time_until(deadline))) {
    auto causes = explainer::attend(ours.get(), job);
    if (!causes) {
      const std::string said = session->end_service({}).complaints;
      return said.empty() ? Failure(causes.error())
                          : fail("{}", printable(shortened(trim(said), 500)));
    }
    if (*causes) return std::move(**causes);
  }
  return fail("it took too long");
}

}  // namespace

std::vector<Cause> explain(Attempt& attempt, const Admitted& admitted, const Supervised& run,
                           const acceptance::Judgement& judged) {
  // Each step of a session had its own errors, which its caller has seen.
  if (judged.accepted || !run.sandboxes || run.observed.session) return {};
  sandbox::Sandbox& sandbox = run.sandboxes->job->sandbox();
  EndedJobFiles files(admitted, sandbox);
  const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): one thread
  auto causes = run_explainer(
      {.bundle = admitted.job->bundle,
       .request = admitted.job->request,
       .receipt = masked(receipt_of(run.receipt_at_start, run.observed, judged, run.cleanup),
                         run.redactor),
       .files = files,
       .output = end_of(attempt.destinations.output().tail()),
       .errors = end_of(attempt.destinations.error().tail()),
       .latest_calls = run.observed.job.latest_denials,
       .attempts_to_leave = sandbox.attempts_to_leave(),
       .private_paths = admitted.job->private_paths,
       .user_home = real_path(home != nullptr ? home : "/").value_or("/")},
      run.sandboxes->supervisor);
  if (causes) return std::move(*causes);
  attempt.warnings.push_back("the explainer failed: " + causes.error().text());
  return {};
}

}  // namespace policyc::runner
