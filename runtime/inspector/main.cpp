// policyc-inspector: the only program that parses what a job wrote. See link/inspection.h.
#include <unistd.h>

#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/inspector/inspect.h"

namespace policyc::inspector {
namespace {

constexpr Size task_size_limit = mebibytes(64);

Result<> serve() {
  const std::string text = TRY(read_all(STDIN_FILENO, task_size_limit));
  const InspectionTask task = TRY(within("the task", parse_inspection_task(text)));
  const InspectionReport report = inspect_outputs(task, inspected_descriptor);
  return write_all(STDOUT_FILENO, encode_inspection_report(report));
}

}  // namespace
}  // namespace policyc::inspector

int main() {
  const policyc::Result<> served = policyc::inspector::serve();
  if (!served) policyc::print_error("policyc-inspector", served.error().message);
  return served ? 0 : 1;
}
