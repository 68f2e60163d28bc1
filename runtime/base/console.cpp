#include "runtime/base/console.h"

#include <unistd.h>

#include <cstdlib>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

bool output_was_lost = false;

}  // namespace

void print_out(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) output_was_lost = true;
}

// There is nowhere to report that standard error failed.
void print_err(std::string_view text) { std::ignore = write_all(STDERR_FILENO, text); }

bool output_is_complete() { return !output_was_lost; }

void print_error(std::string_view program, std::string_view message) {
  const std::string_view label = wants_colour(STDERR_FILENO) ? "\x1b[1;31merror\x1b[0m" : "error";
  print_err(fmt::format("{}: {}: {}\n", program, label, printable(message)));
}

bool wants_colour(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  return (no_colour == nullptr || *no_colour == '\0') && isatty(descriptor) == 1;
}

}  // namespace policyc
