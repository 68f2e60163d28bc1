#include "runtime/sandbox/linux/namespace_sandbox.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <tuple>

#include "runtime/base/libexec.h"
#include "runtime/base/outer_filter.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/linux/file_in_place.h"
#include "runtime/sandbox/linux/host_support.h"
#include "runtime/sandbox/linux/layer_mount.h"
#include "runtime/sandbox/linux/mount_sources.h"
#include "runtime/sandbox/linux/tree_copy.h"

namespace policyc::sandbox {
namespace {

constexpr Duration kill_patience = seconds(30);
constexpr Duration prompt_end{20};
constexpr Duration guest_patience = seconds(120);
// So that a process 1 that has been taken over cannot keep the supervisor from its deadlines.
constexpr std::size_t messages_in_a_turn = 256;
// A task of this size fits in a socket that nobody is reading yet.
constexpr std::size_t small_task = 32UL << 10;
constexpr std::size_t printed_chunk = 16UL << 10;

// Like fork. clone3 is used only where it is needed, because container filters often refuse it.
long fork_into_namespaces(const Fd& cgroup, int& process_descriptor) {
  constexpr std::uint64_t flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_PIDFD;
  if (!cgroup) return syscall(SYS_clone, flags | SIGCHLD, 0, &process_descriptor, 0, 0);
  clone_args arguments{.flags = flags | CLONE_INTO_CGROUP,
                       .pidfd = reinterpret_cast<std::uint64_t>(&process_descriptor),
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(cgroup.get())};
  return syscall(SYS_clone3, &arguments, sizeof arguments);
}

// `proc` is the job's own /proc. A process's folder there serves as its descriptor.
void kill_listed_processes(int proc) {
  for (const std::string& name : list_folder(proc).value_or(std::vector<std::string>{})) {
    if (!parse_unsigned(name)) continue;
    if (const auto process = open_at(proc, name, O_RDONLY | O_DIRECTORY))
      std::ignore = send_signal(process->get(), SIGKILL);
  }
}

Shortfall shortfall_in(std::string_view message) {
  auto fields = split(message, '\0');
  fields.resize(4);
  return {std::string(fields[0]), std::string(fields[1]), std::string(fields[2]),
          std::string(fields[3])};
}

GuestTask task_of(const Bundle& bundle, const JobCommand& command) {
  GuestTask task{.program = command.program,
                 .arguments = command.arguments,
                 .workdir = bundle.process.workdir,
                 .limits = bundle.limits,
                 .filter = bundle.filters[host_architecture()],
                 .observes_paths = command.observes_paths};
  for (const auto& [name, value] : bundle.process.environment)
    task.environment.push_back(fmt::format("{}={}", name, value));
  return task;
}

void read_stream(Fd& source, Stream stream, std::vector<Event>& events) {
  std::array<char, printed_chunk> buffer;  // NOLINT(*-member-init): only what is read is used
  const ssize_t length = read(source.get(), buffer.data(), buffer.size());
  if (length == 0) source.reset();
  if (length > 0)
    events.emplace_back(Printed{stream, {buffer.data(), static_cast<std::size_t>(length)}});
}

}  // namespace

Result<std::string> find_first_program(std::string_view name) {
  auto program = find_helper_program(name);
  if (!program) return with_remedy(Failure(program.error()), install_helpers);
  return program;
}

NamespaceSandbox::NamespaceSandbox(SandboxSpec spec, HostTerms terms)
    : spec_(std::move(spec)),
      terms_(std::move(terms)),
      cgroup_(terms_.name),
      protections_{terms_.allow_degraded} {}

NamespaceSandbox::~NamespaceSandbox() { std::ignore = destroy(); }

Result<> NamespaceSandbox::prepare(const std::string& first_program) {
  if ((bundle().image == ImageKind::pinned) == spec_.image_root.empty())
    return fail("the policy's image was not opened");
  TRY(check_kernel_version());
  TRY(check_needed_calls());
  identity_ = TRY(choose_identity());
  protections_.enforced = {"namespaces", "mounts", "no_capabilities", "seccomp"};
  std::ranges::move(job_limit_names(bundle().limits), std::back_inserter(protections_.enforced));
  const Fd program = TRY(open_file(first_program, O_PATH));
  // Before the set-up looks, so that a change in between is seen later.
  if (terms_.waits) sources_when_made_ = TRY(sources_version());

  // On v1 the set-up joins by itself after `mapped`, so it can make its network in the meantime.
  const bool is_cloned_into_cgroup = cgroup_parents().version == CgroupVersion::v2;
  if (is_cloned_into_cgroup) TRY(announce_and_create_cgroup());
  const pid_t child = TRY(start_set_up());
  if (!is_cloned_into_cgroup) TRY(announce_and_create_cgroup());
  if (!spec_.host_network) sockets_.emplace(child, cgroup_.has("memory"));
  if (const auto mapped = map_identity(child, identity_); !mapped) {
    // The set-up may have ended already, and then its own reason is the better one.
    if (wait_readable(set_up_.descriptor(), {})) TRY(set_up_.receive());
    return namespaces_refused(mapped.error().system_code);
  }
  TRY(set_up_.send_descriptor(SetUpSignal::mapped, program.get()));
  for (const Mount& mount : bundle().mounts) {
    if (!needs_layer_view(mount, spec_, identity_)) continue;
    const Fd view = TRY(
        within(cannot_mount(mount), view_layer_as(identity_, spec_.layer_roots.at(mount.source))));
    TRY(set_up_.send_descriptor(SetUpSignal::layer_view, view.get()));
  }
  auto [ours, theirs] = TRY(GuestChannel::make_pair());
  guest_ = std::move(ours);
  TRY(set_up_.send_descriptor(SetUpSignal::guest_channel, theirs.descriptor()));
  root_ = TRY(explained(set_up_.expect(SetUpSignal::root))).descriptor;
  standard_input_ = TRY(explained(set_up_.expect(SetUpSignal::standard_input))).descriptor;
  if (!spec_.host_network) network_counters_ = NetworkCounters(child);
  return {};
}

Result<> NamespaceSandbox::announce_and_create_cgroup() {
  if (terms_.announce) TRY(terms_.announce(cgroup_.folders()));
  return create_cgroup(cgroup_, protections_);
}

Result<pid_t> NamespaceSandbox::start_set_up() {
  auto [ours, theirs] = TRY(SetUpChannel::make_pair());
  const Fd cgroup = TRY(cgroup_.open_for_clone());
  int descriptor = -1;
  const MakingNamespaceAs owner(identity_);
  long child = fork_into_namespaces(cgroup, descriptor);
  // Without clone3, the child is moved into its cgroup before it is told to go on, which is slower.
  const bool must_move = child < 0 && errno == ENOSYS && cgroup;
  if (must_move) child = fork_into_namespaces(Fd(), descriptor);
  if (child < 0) return namespaces_refused(errno);
  if (child == 0) {
    SetUp steps(spec_, terms_, identity_, cgroup_);
    steps.run(theirs.descriptor(), [&] { return set_up(steps); });
  }
  first_process_.reset(descriptor);
  set_up_ = std::move(ours);
  if (must_move) TRY(write_existing(cgroup.get(), "cgroup.procs", std::to_string(child)));
  return static_cast<pid_t>(child);
}

// A process that a limit has killed cannot say so itself.
template <typename T>
Result<T> NamespaceSandbox::explained(Result<T> received) {
  if (received) return received;
  if (const auto outer = outer_limit_met(usage())) return fail("{}", *outer);
  if (!usage_.out_of_memory) return received;
  return fail("the memory limit of {} is too small to start a job",
              to_string(bundle().limits.memory));
}

Result<std::string> NamespaceSandbox::sources_version() const {
  return version_of_mount_sources(bundle(), terms_.private_paths, spec_.image_root);
}

Result<> NamespaceSandbox::warm_up(const std::string& likely_program) {
  if (!likely_program.empty()) entry_.emplace(spec_, likely_program);
  claim_.release();
  return await_set_up();
}

bool NamespaceSandbox::wake() {
  if (!first_process_ || wait_readable(first_process_.get(), {})) return false;
  const auto sources = sources_version();
  return sources && *sources == sources_when_made_ && claim_.renew(own_cores());
}

Result<int> NamespaceSandbox::folder_for(const std::string& path) {
  std::string folder = parent_path(path);
  const auto supplies_it = [&](const Mount& mount) {
    return mount.kind == MountKind::supplied && mount.path == folder;
  };
  if (!root_ || (is_sealed_ && std::ranges::none_of(bundle().mounts, supplies_it)))
    return fail("the bundle has no mount for {}", path);
  if (!last_folder_.second || folder != last_folder_.first) {
    Fd made = TRY(make_folders_beneath(root_.get(), folder == "/" ? "." : folder.substr(1), 0755));
    last_folder_ = {std::move(folder), std::move(made)};
  }
  return last_folder_.second.get();
}

Result<> NamespaceSandbox::stage(const std::string& path, bool executable, const Content& content) {
  Fd file;
  {
    const ActingAs job(identity_);
    file = TRY(open_beneath(TRY(folder_for(path)), base_name(path), O_WRONLY | O_CREAT | O_EXCL,
                            executable ? 0755 : 0644));
  }
  return content(file.get());
}

Result<> NamespaceSandbox::stage_small(std::span<const SmallFile> files) {
  std::vector<std::string> to_copy;
  for (const Mount& mount : bundle().mounts) {
    for (const SmallFile& file : files) {
      if (is_writable_input(mount) && is_within(file.path, mount.path))
        to_copy.push_back(file.path);
    }
  }
  if (!to_copy.empty()) TRY(start_copier());
  const ActingAs job(identity_);
  for (const auto& [path, executable, modified, content] : files) {
    const Fd file = TRY(open_beneath(TRY(folder_for(path)), base_name(path),
                                     O_WRONLY | O_CREAT | O_EXCL, executable ? 0755 : 0644));
    TRY(within(printable(base_name(path)), write_all(file.get(), content)));
    if (modified) TRY(set_modified(file.get(), "", *modified));
  }
  if (!to_copy.empty()) copier_->copy_ahead(to_copy);
  return {};
}

Result<> NamespaceSandbox::stage_link(const std::string& path, const std::string& target) {
  const ActingAs job(identity_);
  if (symlinkat(target.c_str(), TRY(folder_for(path)), base_name(path).c_str()) == 0) return {};
  return fail_errno("cannot make the link {}", printable(path));
}

Result<> NamespaceSandbox::stage_folder(const std::string& path) {
  const ActingAs job(identity_);
  TRY(make_folders_beneath(TRY(folder_for(path)), base_name(path), 0755));
  return {};
}

Result<> NamespaceSandbox::stage_times(std::span<const StagedTime> times) {
  const ActingAs job(identity_);
  for (const auto& [path, modified] : times)
    TRY(set_modified(TRY(folder_for(path)), base_name(path), modified));
  return {};
}

Result<> NamespaceSandbox::stage_standard_input(const Content& content) {
  return content(standard_input_.get());
}

Result<Fd> NamespaceSandbox::staged_folder(const std::string& path) {
  TRY(await_set_up());
  const auto found = staged_.find(path);
  if (found == staged_.end()) return fail("the bundle has no mount for {}", path);
  return open_beneath(found->second.get(), ".", O_PATH | O_DIRECTORY);
}

Result<> NamespaceSandbox::seal() {
  if (std::exchange(is_sealed_, true)) return {};
  standard_input_.reset();
  if (std::ranges::none_of(bundle().mounts, is_writable_input)) return {};
  TRY(start_copier());
  copier_->copy_rest();
  for (auto& [mount, folder, allowance] : writable_) {
    if (!is_writable_input(*mount)) continue;
    const TreeSize staged = TRY(measure_tree(staged_.at(mount->path).get()));
    // `size` is of the files' content, and tmpfs rounds each file up to whole pages.
    allowance.size.bytes += staged.rounding.bytes;
    if (allowance.files == 0) allowance.files = usual_new_files;
    allowance.files += staged.entries;
  }
  Result<> copied = copier_->await_end();
  copier_.reset();
  return explained(std::move(copied));
}

Result<> NamespaceSandbox::start_copier() {
  if (copier_) return {};
  TRY(await_set_up());
  std::vector<WritableInput> inputs;
  for (const auto& [mount, folder, allowance] : writable_) {
    if (is_writable_input(*mount))
      inputs.push_back({mount->path, staged_.at(mount->path).get(), folder.get()});
  }
  copier_ = TRY(InputCopier::start(cgroup_, identity_, inputs));
  return {};
}

void NamespaceSandbox::close_staging() {
  copier_.reset();
  standard_input_.reset();
  last_folder_ = {};
  root_.reset();
  staged_.clear();
}

Result<> NamespaceSandbox::await_set_up() {
  while (phase_ == Phase::setting_up) TRY(take_from_set_up(TRY(explained(set_up_.receive()))));
  return {};
}

Result<> NamespaceSandbox::take_from_set_up(Message<SetUpSignal> message) {
  const auto mount = [&] { return &bundle().mounts.at(static_cast<std::size_t>(message.value)); };
  Fd& given = message.descriptor;
  switch (message.kind) {
    case SetUpSignal::standard_output:
    case SetUpSignal::standard_error:
      fcntl(given.get(), F_SETFL, O_NONBLOCK);
      streams_.at(message.kind == SetUpSignal::standard_output ? 0 : 1) = std::move(given);
      return {};
    case SetUpSignal::writable:
      writable_.push_back({mount(), std::move(given), {mount()->size, mount()->files}});
      return {};
    case SetUpSignal::staged:
      staged_[mount()->path] = std::move(given);
      return {};
    case SetUpSignal::listener:
      listeners_.push_back(std::move(given));
      return {};
    case SetUpSignal::proc:
      if (!cgroup_.has("memory") || !cgroup_.has("pids") || !cgroup_.has("cpuacct"))
        proc_ = std::move(given);
      return {};
    case SetUpSignal::enforced:
      protections_.enforced.push_back(message.text);
      return {};
    case SetUpSignal::degraded:
      return protections_.do_without(shortfall_in(message.text));
    case SetUpSignal::sealed:
      phase_ = Phase::set_up;
      set_up_ = SetUpChannel();
      return {};
    default:
      return fail("the sandbox sent a message out of turn");
  }
}

Result<GuestMessage> NamespaceSandbox::await_guest(GuestSignal signal) {
  if (!wait_readable(guest_.descriptor(), guest_patience))
    return fail("the sandbox did not answer within {}", to_string(guest_patience));
  return explained(guest_.expect(signal));
}

Result<> NamespaceSandbox::send_task_ahead() const {
  return send_task(guest_, encode_task(task_of(bundle(), {})), {});
}

// The task is sent first, so that process 1 gets ready while the program is hashed here.
Result<> NamespaceSandbox::load(const JobCommand& command) {
  if (phase_ > Phase::set_up) return fail("a sandbox takes one command");
  starts_early_ = command.starts_early;
  if (!starts_early_) TRY(seal());
  std::map<int, int> descriptors = command.lent_descriptors;
  const Fd host_program =
      command.program_is_on_host ? TRY(open_file(command.program, O_RDONLY)) : Fd();
  if (host_program) descriptors[host_program_number] = host_program.get();
  const std::string task = encode_task(task_of(bundle(), command));
  if (task.size() > small_task) TRY(await_set_up());
  TRY(send_task(guest_, task, descriptors));

  if (command.digest && (!entry_ || entry_->path() != command.program))
    entry_.emplace(spec_, command.program);
  TRY(await_set_up());
  phase_ = Phase::loading;
  const Fd program = TRY(await_guest(GuestSignal::ready)).descriptor;
  if (command.digest) TRY(entry_->check(program.get(), *command.digest));
  entry_.reset();
  phase_ = Phase::loaded;
  return {};
}

Result<CallTerms> NamespaceSandbox::spawn() {
  if (phase_ != Phase::loaded) return fail("the sandbox has no command to start");
  phase_ = Phase::started;
  TRY(guest_.send(GuestSignal::start, starts_early_ ? 1 : 0));
  if (!starts_early_) close_staging();
  GuestMessage started = TRY(await_guest(GuestSignal::started));
  if (!started.descriptor) return fail("the sandbox started a job that cannot be watched");
  refused_calls_ = std::move(started.descriptor);
  return take_call_terms(started.text);
}

Result<> NamespaceSandbox::begin() {
  TRY(seal());
  close_staging();
  return guest_.send(GuestSignal::begin);
}

std::vector<Event> NamespaceSandbox::next_events(Instant deadline, std::span<pollfd> others) {
  std::vector<pollfd> watched(others.begin(), others.end());
  const auto watch = [&](int descriptor) {
    watched.push_back({descriptor, POLLIN, 0});
    return watched.size() - 1;
  };
  const std::size_t reports = watch(state_.is_over() ? -1 : guest_.descriptor());
  const std::size_t calls = watch(refused_calls_.get());
  const std::size_t output = watch(streams_[0].get());
  const std::size_t error = watch(streams_[1].get());
  poll(watched.data(), watched.size(),
       static_cast<int>(std::min(time_until(deadline), Duration(INT_MAX)).count()));
  std::ranges::copy(std::span(watched).first(others.size()), others.begin());

  std::vector<Event> events;
  if (watched[reports].revents != 0) {
    hear_guest(messages_in_a_turn);
    events.emplace_back(StateChanged{});
  }
  if ((watched[calls].revents & POLLIN) != 0) receive_call(events);
  // Anything but POLLIN means that no process is left that could call.
  if ((watched[calls].revents & ~POLLIN) != 0) refused_calls_.reset();
  if (watched[output].revents != 0) read_stream(streams_[0], Stream::output, events);
  if (watched[error].revents != 0) read_stream(streams_[1], Stream::error, events);
  return events;
}

void NamespaceSandbox::hear_guest(std::size_t most_messages) {
  for (; most_messages > 0 && !state_.is_over() && wait_readable(guest_.descriptor(), {});
       --most_messages) {
    take_report(state_, guest_.receive().value_or(GuestMessage{GuestSignal::failed}));
  }
}

ResourceUsage NamespaceSandbox::usage() {
  const Size in_sockets = sockets_ && first_process_ ? sockets_->sample() : Size{};
  if (!is_usage_final_) cgroup_.measure(usage_, in_sockets);
  if (proc_) add_process_sample(in_sockets);
  return usage_;
}

void NamespaceSandbox::add_process_sample(Size in_sockets) {
  const ProcessSample sample = sample_processes(proc_.get());
  const Limits& limits = bundle().limits;
  if (!cgroup_.has("cpuacct")) usage_.cpu_time = std::max(usage_.cpu_time, sample.cpu_time);
  if (!cgroup_.has("memory")) {
    usage_.peak_memory = std::max(usage_.peak_memory, {sample.resident.bytes + in_sockets.bytes});
    usage_.out_of_memory = usage_.is_over_memory = usage_.peak_memory > limits.memory;
  }
  if (!cgroup_.has("pids")) {
    usage_.peak_processes = std::max(usage_.peak_processes, sample.threads);
    // A job of one process is at a limit of one without having asked for more.
    usage_.out_of_processes = usage_.peak_processes >= std::max(limits.processes, 2UL);
  }
}

Result<std::vector<FolderUsage>> NamespaceSandbox::folder_usage() {
  std::vector<FolderUsage> usages;
  for (const auto& [mount, folder, allowance] : writable_) {
    struct statfs state{};
    if (fstatfs(folder.get(), &state) != 0) return fail_errno("cannot measure {}", mount->path);
    const auto page = static_cast<std::uint64_t>(state.f_bsize);
    const Size whole_pages{(allowance.size.bytes + page - 1) / page * page};
    const std::uint64_t files = state.f_files - state.f_ffree - 1;  // without its own root
    usages.push_back({mount,
                      {whole_pages, allowance.files},
                      {{(state.f_blocks - state.f_bfree) * page}, files}});
  }
  return usages;
}

void NamespaceSandbox::terminate() { std::ignore = guest_.send(GuestSignal::terminate); }

void NamespaceSandbox::kill_from_inside(bool list_survivors) {
  std::ignore = guest_.send(GuestSignal::clear, list_survivors ? 1 : 0);
  cgroup_.lift_cpu_limit();
}

Result<> NamespaceSandbox::kill() {
  if (!first_process_) return {};
  // The kernel reports the end of a namespace's init only after all its other processes are gone.
  if (!wait_readable(first_process_.get(), {})) {
    TRY(send_signal(first_process_.get(), SIGKILL));
    cgroup_.lift_cpu_limit();
    // Once the job's processes are gone its usage is final, so reading it can overlap with this
    // end.
    if (state_.is_empty) {
      cgroup_.measure(usage_, {});
      is_usage_final_ = true;
    }
    // The kernel kills the rest only once process 1 runs, and a busy job can put that off for long
    // by lowering its priority.
    const auto has_ended = [&] {
      if (wait_readable(first_process_.get(), prompt_end)) return true;
      cgroup_.kill_processes();
      if (proc_) kill_listed_processes(proc_.get());
      return false;
    };
    if (!wait_until(kill_patience, has_ended))
      return fail("a process of the job is still there {} after SIGKILL", to_string(kill_patience));
  }
  siginfo_t unused{};
  waitid(P_PIDFD, static_cast<id_t>(first_process_.get()), &unused, WEXITED);
  first_process_.reset();
  refused_calls_.reset();
  // Nobody is left to send more.
  if (phase_ == Phase::started) hear_guest(SIZE_MAX);
  return {};
}

// The folder is the job's own tmpfs, which nobody can change any more.
Result<Fd> NamespaceSandbox::snapshot(const std::string& path) {
  const auto found =
      std::ranges::find(writable_, path, [](const WritableFolder& it) { return it.mount->path; });
  if (found == writable_.end()) return fail("the job has no writable folder {}", path);
  Fd copy(fcntl(found->folder.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return fail_errno("cannot open {}", path);
  return copy;
}

Result<> NamespaceSandbox::put_output(const std::string& path, const Content& content) {
  const Fd out = TRY(snapshot("/out"));
  const ActingAs job(identity_);
  return content(TRY(create_in_place(out.get(), path)).get());
}

Result<> NamespaceSandbox::destroy() {
  if (phase_ == Phase::destroyed) return {};
  auto killed = kill();
  phase_ = Phase::destroyed;
  proc_.reset();
  close_staging();
  TRY(cgroup_.remove());
  return killed;
}

}  // namespace policyc::sandbox
