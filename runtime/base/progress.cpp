#include "runtime/base/progress.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "runtime/base/console.h"

namespace policyc {
namespace {

constexpr Duration first_update = seconds(1);
constexpr Duration between_updates{200};
constexpr std::string_view erase_line = "\r\x1b[K";

thread_local Progress* current = nullptr;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Progress::Progress(std::string_view doing)
    : doing_(doing),
      outer_(std::exchange(current, this)),
      next_update_(monotonic_time() + first_update) {}

Progress::~Progress() {
  current = outer_;
  if (is_shown_) print_err(erase_line);
}

void note_progress(Size more) {
  if (current == nullptr) return;
  current->done_.bytes += more.bytes;
  const Instant now = monotonic_time();
  if (now < current->next_update_) return;
  current->next_update_ = now + between_updates;
  if (!can_redraw()) return;
  current->is_shown_ = true;
  print_err(fmt::format("{}{}: {} MiB", erase_line, current->doing_, current->done_.bytes >> 20));
}

}  // namespace policyc
