#include <unistd.h>

#include <algorithm>
#include <set>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/signing_key.h"
#include "compiler/diagnostics/render.h"
#include "compiler/repository/acceptance.h"
#include "compiler/repository/findings.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// "It is new" says nothing of what a policy grants, so its text is shown, with all that it reads.
void show_new_policies(const Review& review) {
  std::set<std::string_view> shown;
  for (const ReviewedFile& file : review.files) {
    for (const auto& [path, text] : file.new_texts) {
      if (!shown.insert(path).second) continue;
      print_out(fmt::format("\n--- {}\n", printable(path)));
      if (text.contains('\0')) {
        print_out("NOT SHOWN: it is not text\n");
        continue;
      }
      for (const std::string_view line : split(trim(text), '\n'))
        print_out(fmt::format("| {}\n", printable_lines(line)));
    }
  }
}

Result<Status> accept_change(const Arguments& arguments) {
  const SigningKey key = TRY(SigningKey::open(arguments.get("--key")));
  const Review review = review_policies({.paths = arguments.all("PATH"),
                                         .root = chosen_root(arguments),
                                         .ceilings = TRY(chosen_ceilings(arguments)),
                                         .base = arguments.get("--base"),
                                         .wants_meanings = true});
  if (!review.problems.empty() ||
      std::ranges::any_of(review.files, [](auto& file) { return has_errors(file.diagnostics); })) {
    return report(
        {"not accepted: only a change against the base can be, and there are other errors"},
        report_findings(review, "text"));
  }
  if (std::ranges::all_of(review.files, [](auto& file) { return file.against_base.empty(); })) {
    print_out("there is nothing to accept\n");
    return Status::fine;
  }
  for (ListedFinding& finding : list_findings(review)) {
    finding.diagnostic.hint.clear();
    print_out(render_text({finding.diagnostic}, finding.file->sources));
  }
  show_new_policies(review);
  if (!output_is_complete()) return fail("the change could not be shown, so it is not accepted");
  if (isatty(STDIN_FILENO) == 1 && !arguments.has("--yes") && !TRY(user_agrees("Accept all this?")))
    return report({"not accepted"}, Status::finding);
  const std::string path =
      TRY(write_acceptance(review, [&](Envelope& envelope) { return key.sign(envelope); }));
  print_out(fmt::format("\nWrote {}, signed with key {}. Commit it with the change.\n",
                        printable(path), key.public_key().id()));
  return Status::fine;
}

}  // namespace

Command accept_command() {
  return {.name = "accept",
          .summary = "Show what a change grants since a revision, and sign that it is accepted",
          .example = "policyc accept --base origin/main --key security.key policies/",
          .options = {{"PATH", Arity::at_least_one, "", "Policy files, or folders of them"},
                      {"--base", Arity::required, "GIT_REF", "The revision before the change"},
                      {"--key", Arity::required, "KEY", "The reviewer's private key"},
                      within_option(),
                      {"--yes", Arity::flag, "", "Sign without asking, even on a terminal"},
                      root_option()},
          .run = exit_status_of<accept_change>};
}

}  // namespace policyc::compiler
