#include <pwd.h>
#include <unistd.h>

#include <climits>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "runtime/base/console.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// An earlier request may have been picked up from a folder, as with `--code . -o job.request`.
Result<> check_not_listed(const std::string& output, const std::vector<std::string>& locations,
                          const FileList& files) {
  const auto written = real_path(output);
  if (!written) return {};
  for (const std::string& location : locations) {
    if (!is_within(*written, location)) continue;
    for (const ListedFile& file : files) {
      if (*written != location && *written != join_path(location, file.name)) continue;
      return fail("{} is one of the job's own files; write the request somewhere else", output);
    }
  }
  return {};
}

Result<> check_output(const Arguments& arguments, const FrozenJob& job) {
  const std::string output = arguments.get("--output");
  TRY(check_not_overwriting(output, arguments.get("BUNDLE")));
  TRY(check_not_overwriting(output, arguments.get("--stdin")));
  TRY(check_not_listed(output, job.locations.code, job.request.code));
  for (const auto& [name, locations] : job.locations.inputs) {
    TRY(check_not_listed(output, locations, job.request.inputs.at(name)));
  }
  return {};
}

std::string user_at_host() {
  const passwd* user = getpwuid(getuid());  // NOLINT(concurrency-mt-unsafe): one thread
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{}@{}", user != nullptr ? user->pw_name : std::to_string(getuid()),
                     host.data());
}

Result<Status> request(const Arguments& arguments) {
  const std::string path = arguments.get("BUNDLE");
  const Envelope envelope = TRY(read_envelope(path, bundle_payload_type));
  const Bundle bundle = TRY(within(path, parse_bundle(envelope.payload)));
  Proposal proposal = TRY(read_proposal(arguments));
  proposal.requester = printable(arguments.get("--requester", user_at_host()));
  const auto job = freeze_job(proposal, bundle, digest_of(envelope.payload), current_time());
  if (!job) {
    return report(job.error(), job.error().system_code == 0 ? Status::finding : Status::unusable);
  }
  TRY(check_output(arguments, *job));
  const Envelope written = announce_request(*job, arguments);
  TRY(write_envelope(arguments.get("--output"), written));
  print_out(to_string(digest_of(written.payload)) + "\n");
  return Status::fine;
}

}  // namespace

Command request_command() {
  return {.name = "request",
          .summary = "Freeze one job for approval, and print the request's digest",
          .example =
              "policyc request report.bundle --code report.py --input data=sales.csv "
              "-o job.request -- python3 /code/report.py",
          .options =
              with_job_options({{"BUNDLE", Arity::required, "", "The bundle to run under"},
                                {"-o,--output", Arity::required, "REQUEST", "The request to write"},
                                {"--requester", Arity::optional, "TEXT",
                                 "Who asks, for the approver; by default USER@HOST"}}),
          .run = exit_status_of<request>,
          .takes_command = true};
}

}  // namespace policyc::compiler
