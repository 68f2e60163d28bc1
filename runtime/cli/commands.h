// policyrun's subcommands, and what they share.
#pragma once

#include "runtime/base/command_line.h"
#include "runtime/base/result.h"
#include "runtime/home/home.h"

namespace policyc {

Command run_command();
Command prepare_command();
Command trust_command();
Command show_command();
Command verify_command();
Command jobs_command();
Command stop_command();
Command reconcile_command();
Command audit_command();
Command invalidate_command();
Command prune_command();
Command image_command();
Command guest_command();
Command layer_command();
Command advisories_command();
Command doctor_command();

inline constexpr int finding_status = 1;
inline constexpr int trouble_status = 2;

Option home_option();
Result<Home> home_of(const Arguments& arguments);
// Prints the error, and returns `status`.
int report(const Error& error, int status = trouble_status);

// Makes a command's `run` from a function that gives its exit status or an error.
template <Result<int> (*Body)(const Arguments&), int ErrorStatus = trouble_status>
int reporting(const Arguments& arguments) {
  const Result<int> status = Body(arguments);
  return status ? *status : report(status.error(), ErrorStatus);
}

}  // namespace policyc
