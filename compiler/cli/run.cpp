#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "compiler/prove/prove.h"
#include "runtime/base/outer_filter.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"

namespace policyc::compiler {
namespace {

constexpr int refused_status = 125;
constexpr std::array forwarded_values{"--home", "--out", "--receipt", "--stdout", "--stderr"};
constexpr std::array forwarded_flags{"--quiet", "--allow-degraded"};

// A path at which the next program finds `bytes`. Nothing reaches the disk.
Result<std::string> hand_over(std::string_view bytes) {
  const Fd file(memfd_create("policyc-run", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  TRY(write_all(file.get(), bytes));
  // The copy survives exec, and cannot stand in for a closed standard stream.
  const int inherited = fcntl(file.get(), F_DUPFD, STDERR_FILENO + 1);
  if (inherited < 0) return fail_errno("cannot keep a file in memory open");
  return fmt::format("/proc/self/fd/{}", inherited);
}

// The private key is gone when this returns.
Result<std::vector<std::string>> self_approved_words(Envelope bundle, Envelope request) {
  const PrivateKey key = PrivateKey::generate();
  bundle.sign(key);
  request.sign(key);
  std::vector<std::string> words{"policyrun", "run"};
  words.push_back(TRY(hand_over(encode_envelope(bundle))));
  words.push_back(TRY(hand_over(encode_envelope(request))));
  words.emplace_back("--self-approved-key");
  words.push_back(TRY(hand_over(key.public_key().pem())));
  return words;
}

// Returns only on failure. PATH is not searched, so the two programs are of one release.
Result<> become_policyrun(std::vector<std::string> words, const Arguments& arguments) {
  for (const char* name : forwarded_values) {
    if (const auto value = arguments.find(name)) words.insert(words.end(), {name, *value});
  }
  for (const char* name : forwarded_flags) {
    if (arguments.has(name)) words.emplace_back(name);
  }
  const std::string program = join_path(TRY(program_folder()), "policyrun");
  execv(program.c_str(), as_argument_vector(words).data());
  return fail_errno("cannot start {}, which must be installed beside policyc", program);
}

Result<> run(const Arguments& arguments) {
  TRY(check_needed_calls());
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), {.root = chosen_root(arguments)}));
  if (!compiled) return fail("the job was not started");
  TRY(prove_bundle(compiled->policy, compiled->bundle));
  const Envelope bundle{std::string(bundle_payload_type), encode_bundle(compiled->bundle)};
  const Proposal proposal = TRY(read_proposal(arguments));
  const FrozenJob job =
      TRY(freeze_job(proposal, compiled->bundle, digest_of(bundle.payload), current_time()));
  auto words = TRY(self_approved_words(bundle, announce_request(job, arguments)));
  return become_policyrun(std::move(words), arguments);
}

int run_or_refuse(const Arguments& arguments) {
  report(run(arguments).error(), Status::unusable);
  return refused_status;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Build, request, approve with a throwaway key, and run, in one step",
          .example =
              "policyc run report.policy --code report.py --input data=sales.csv --out out "
              "-- python3 /code/report.py",
          .options = with_job_options(
              {{"FILE", Arity::required, "", "The policy"},
               root_option(),
               {"--out", Arity::optional, "DIR", "A new or empty folder for the accepted outputs"},
               {"--receipt", Arity::optional, "FILE", "Where to write the signed receipt"},
               {"--stdout", Arity::optional, "FILE", "Send the job's standard output to a file"},
               {"--stderr", Arity::optional, "FILE", "Send the job's standard error to a file"},
               {"--quiet", Arity::flag, "", "Print no notes, and no summary unless the job fails"},
               {"--allow-degraded", Arity::flag, "",
                "Run even if this host cannot enforce everything"}}),
          .run = run_or_refuse,
          .takes_command = true,
          .usage_status = refused_status};
}

}  // namespace policyc::compiler
