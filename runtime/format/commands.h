// What a bundle lets a request start: which command, which code, and until when.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/format/file_list.h"

namespace policyc {

// The patterns of the programs that a job may start, with some arguments or with any.
std::vector<std::string> entry_programs(const ProcessRules& process);
// One line for each rule: `/usr/bin/sh`, or `/usr/bin/python3 ["/code/main.py", rest]`.
std::vector<std::string> command_lines(const ProcessRules& process);
// A rule that bounds the arguments applies only to such a first word.
bool names_program_plainly(const std::string& word);
// The patterns of the programs that a job may start with these arguments.
std::vector<std::string> programs_taking(const std::vector<std::string>& command,
                                         const ProcessRules& process);

// The paths that a command's first word may name, in the order in which they are tried.
std::vector<std::string> paths_named_by(const std::string& word, const ProcessRules& process);
// Do the rules allow this command, whose first word names the program at `path`?
Result<> check_command_rules(const std::vector<std::string>& command, const std::string& path,
                             const ProcessRules& process);

// Frozen files, as a request lists them.
FileList listing_of(const std::vector<FrozenFile>& code);
// For a bundle with frozen code, when somebody offers it more.
Failure code_is_frozen(const ProcessRules& process);

// A job must be over, with its verifiers, before its bundle expires.
Result<> check_not_expired(const Bundle& bundle, Timestamp now);

}  // namespace policyc
