#include "runtime/sandbox/linux/input_copier.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>
#include <utility>

#include "runtime/base/packet.h"
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/linux/tree_copy.h"

namespace policyc::sandbox {
namespace {

enum class CopyNote : std::uint8_t { files, rest, done, failed };

Result<Frame> next_frame(FrameLink& link) {
  while (true) {
    if (auto frame = TRY(link.next())) return std::move(*frame);
    TRY(link.receive(Blocking::yes));
  }
}

void send_note(FrameLink& link, CopyNote note, std::string_view bytes = "") {
  link.queue(std::to_underlying(note), 0, bytes);
  // The other side's end shows in its missing answer.
  std::ignore = link.flush(Blocking::yes);
}

Result<> copy_inputs(FrameLink& supervisor, std::span<const WritableInput> inputs) {
  std::vector<TreeCopy> copies;
  for (const WritableInput& input : inputs) copies.emplace_back(input.staged, input.copy);
  const auto about = [&](std::size_t index) { return "cannot copy " + inputs[index].path; };
  for (Frame frame = TRY(next_frame(supervisor)); frame.kind == std::to_underlying(CopyNote::files);
       frame = TRY(next_frame(supervisor))) {
    for (const std::string& path : split_parts(frame.bytes).value_or(std::vector<std::string>{})) {
      for (std::size_t index = 0; index < inputs.size(); ++index) {
        if (is_within(path, inputs[index].path))
          TRY(within(about(index),
                     copies[index].add_file(path.substr(inputs[index].path.size() + 1))));
      }
    }
  }
  for (std::size_t index = 0; index < inputs.size(); ++index)
    TRY(within(about(index), copies[index].add_rest()));
  return {};
}

// This is a copy of the supervisor, so nothing may unwind or return into the supervisor's code.
[[noreturn]] void serve_copies(Fd socket, const HostIdentity& identity,
                               std::span<const WritableInput> inputs) noexcept {
  FrameLink supervisor(std::move(socket), mebibytes(16));
  const ActingAs job(identity);
  // A change of ids has cleared it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  umask(022);
  const Result<> copied = copy_inputs(supervisor, inputs);
  send_note(supervisor, copied ? CopyNote::done : CopyNote::failed,
            copied ? "" : copied.error().message);
  _exit(0);
}

}  // namespace

Result<std::unique_ptr<InputCopier>> InputCopier::start(const Cgroup& cgroup,
                                                        const HostIdentity& identity,
                                                        std::span<const WritableInput> inputs) {
  auto [ours, theirs] = TRY(make_stream_sockets());
  const pid_t child = TRY(cgroup.fork_inside());
  if (child != 0) return std::make_unique<InputCopier>(child, std::move(ours));
  ours.reset();
  serve_copies(std::move(theirs), identity, inputs);
}

InputCopier::~InputCopier() {
  ::kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

void InputCopier::copy_ahead(const std::vector<std::string>& paths) {
  send_note(link_, CopyNote::files, joined_parts(paths));
}

void InputCopier::copy_rest() { send_note(link_, CopyNote::rest); }

Result<> InputCopier::await_end() {
  const Frame answer = TRY(within("the copy of a writable input was cut short", next_frame(link_)));
  if (answer.kind == std::to_underlying(CopyNote::done)) return {};
  return fail("{}", answer.bytes);
}

}  // namespace policyc::sandbox
