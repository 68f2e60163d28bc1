// What the subcommands share: exit statuses, options, reading policies and writing the user's
// files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/driver/ceilings.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/read_root.h"
#include "compiler/model/policy.h"
#include "compiler/repository/review.h"
#include "runtime/base/command_line.h"
#include "runtime/base/result.h"
#include "runtime/format/envelope.h"

namespace policyc::compiler {

enum class Status : std::uint8_t {
  fine = 0,
  finding = 1,   // an error in a policy, or a refusal
  unusable = 2,  // wrong usage, or a file that cannot be read or written
};

Status report(const Error& error, Status status);

// Adapts a subcommand for a Command. An error that it returns is printed, and exits 2.
template <Result<Status> (*subcommand)(const Arguments&)>
int exit_status_of(const Arguments& arguments) {
  const Result<Status> status = subcommand(arguments);
  return static_cast<int>(status ? *status : report(status.error(), Status::unusable));
}

void print_diagnostics(const Diagnostics& diagnostics, const Sources& sources);
// Prints the diagnostics, and gives nothing if the file has errors or holds no policy.
Result<std::optional<CompiledPolicy>> compile_and_report(const std::string& path,
                                                         const CompileOptions& options);
// A refusal says its fix, for where there is no diagnostic to do so.
Error with_fix(Error error);
// Only the text of a policy, by the rules of its root.
Result<std::string> read_policy_text(const std::string& path, const RootChoice& root);

Option architecture_option();
Architecture chosen_architecture(const Arguments& arguments);
Option seccomp_backend_option();
Option root_option();
RootChoice chosen_root(const Arguments& arguments);
// For a ceiling, the old side of a diff or an editor's file, which may lie outside `--root`.
RootChoice preferred_root(const Arguments& arguments);
CompileOptions chosen_compile_options(const Arguments& arguments);
// `--within`, any number of times.
Option within_option();
// Prints the errors of a ceiling that does not compile. Warnings are left to `check`.
Result<std::vector<Ceiling>> chosen_ceilings(const Arguments& arguments);

// Prints them in one of `check`'s formats, and gives its status. `more` goes into the JSON.
Status report_findings(const Review& review, const std::string& format, Json::Object more = {});

// Standard input must be a terminal.
Result<bool> user_agrees(std::string_view question);

// Refuses an envelope that would be too large to read again.
Result<> write_envelope(const std::string& path, const Envelope& envelope);
// Refuses to let `output` replace a file that the command reads.
Result<> check_not_overwriting(const std::string& output, const std::string& input);

// Replaces a file's text atomically. A symbolic link to it, its mode and, where that is possible,
// its owner stay.
Result<> rewrite_file(const std::string& path, std::string_view text);

}  // namespace policyc::compiler
