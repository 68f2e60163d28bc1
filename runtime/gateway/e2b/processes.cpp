#include "runtime/gateway/e2b/calls.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/text.h"

namespace policyc::gateway::e2b {
namespace {

// A listener that has fallen this far behind holds up the others, and the session keeps the output
// meanwhile.
constexpr std::size_t largest_backlog = 1UL << 20;
// With more than this, those that have ended unheard are forgotten.
constexpr std::size_t remembered_process_limit = 128;
constexpr std::size_t longest_tag = 256;
constexpr std::size_t longest_listed_config = 16UL << 10;

struct ProcessConfig {
  std::string program;
  std::vector<std::string> arguments;
  Variables variables;
  std::optional<std::string> workdir;
};

struct TerminalSize {
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
};

struct Terminal {
  TerminalSize size;
};

struct ProcessStart {
  ProcessConfig config;
  std::optional<Terminal> terminal;
  std::optional<std::string> tag;
  bool takes_input = true;
};

struct Selector {
  std::optional<std::uint64_t> pid;
  std::optional<std::string> tag;
};

struct ProcessInput {
  std::optional<std::string> piped;
  std::optional<std::string> typed;
};

// Each call about a process has some of these.
struct ProcessOrder {
  Selector selector;
  ProcessInput input;
  std::string signal;
  Terminal terminal;
};

void describe(auto& field, ProcessConfig& config) {
  field("cmd", config.program);
  field.optional("args", config.arguments);
  field.optional("envs", config.variables);
  field.optional("cwd", config.workdir);
}

void describe(auto& field, TerminalSize& size) {
  field.optional("cols", size.columns);
  field.optional("rows", size.rows);
}

void describe(auto& field, Terminal& terminal) { field.optional("size", terminal.size); }

void describe(auto& field, ProcessStart& start) {
  field("process", start.config);
  field.optional("pty", start.terminal);
  field.optional("tag", start.tag);
  field.optional("stdin", start.takes_input);
}

void describe(auto& field, Selector& selector) {
  field.optional("pid", selector.pid);
  field.optional("tag", selector.tag);
}

void describe(auto& field, ProcessInput& input) {
  field.optional("stdin", input.piped);
  field.optional("pty", input.typed);
}

void describe(auto& field, ProcessOrder& order) {
  field("process", order.selector);
  field.optional("input", order.input);
  field.optional("signal", order.signal);
  field.optional("pty", order.terminal);
}

using ProcessEntry = std::pair<std::uint64_t, std::shared_ptr<Process>>;

std::string process_event(const char* name, Json::Object content) {
  return rpc_frame(Json::Object{{"event", Json::Object{{name, std::move(content)}}}});
}

std::string frames_of(const Process& process, const steps::StepAnswer& answer) {
  const char* output = process.has_terminal ? "pty" : "stdout";
  std::string errors = answer.errors;
  if (answer.dropped > 0)
    errors += fmt::format(
        "\npolicygate: {} bytes of output passed the policy's `log` or `download`, and were "
        "dropped\n",
        answer.dropped);
  std::string frames;
  if (!answer.output.empty())
    frames += process_event("data", {{output, encode_base64(answer.output)}});
  if (!errors.empty())
    frames +=
        process_event("data", {{process.has_terminal ? "pty" : "stderr", encode_base64(errors)}});
  return frames;
}

// What the policy refused goes with the error, since an SDK has no other place for it.
Answer end_of(const steps::StepAnswer& answer) {
  const StepRecord& step = answer.record;
  if (step.end == StepEnd::time) return answer_of(*failure_in(answer), Dialect::rpc_stream);
  const std::string status = step.signal
                                 ? fmt::format("signal: {}", *step.signal)
                                 : fmt::format("exit status {}", step.exit_code.value_or(0));
  Json::Object end{
      {"exitCode", step.exit_code.value_or(-1)}, {"exited", !step.signal}, {"status", status}};
  std::string error = status;
  for (const Denial& denial : step.denials)
    error += "; the policy refused " + as_unicode(denial.call);
  for (const LimitEvent& event : step.limit_events)
    error += fmt::format("; it reached the policy's `{}`", event.limit);
  if (step.exit_code != 0) end["error"] = error;
  Answer last = rpc_stream_end();
  last.body.insert(0, process_event("end", std::move(end)));
  return last;
}

void share(Process& process, const steps::StepAnswer& answer) {
  const std::string frames = frames_of(process, answer);
  const std::scoped_lock lock(process.mutex);
  for (std::string& unheard : process.unheard) unheard += frames;
  if (process.unheard.empty()) process.backlog += frames;
  if (answer.record.end != StepEnd::unfinished) process.end = end_of(answer);
}

void forget_process(Sandbox& sandbox, std::uint64_t pid) {
  const std::scoped_lock lock(sandbox.mutex);
  sandbox.processes.erase(pid);
}

Json listed_form_of(const Json& given, const ProcessConfig& config) {
  if (canonical_json(given).size() <= longest_listed_config) return given;
  return Json::Object{{"cmd", shortened(config.program, 200)}, {"args", Json::Array{"…"}}};
}

// Asks the session for news, unless another thread is asking.
OrRefusal<> fetch_news(const Call& call, const ProcessEntry& entry, Duration patience) {
  constexpr Duration turn_patience{10};
  Process& process = *entry.second;
  const std::unique_lock reading(process.reading, std::min(patience, turn_patience));
  if (!reading) return {};
  std::unique_lock lock(process.mutex);
  const bool is_one_behind = process.backlog.size() > largest_backlog ||
                             std::ranges::any_of(process.unheard, [](const std::string& it) {
                               return it.size() > largest_backlog;
                             });
  if (process.end) return {};
  lock.unlock();
  if (is_one_behind) {
    std::this_thread::sleep_for(std::min(patience, turn_patience));
  } else {
    share(process, E2B_TRY(call.await(entry.first, patience)));
  }
  return {};
}

// One that has ended unheard is kept for a later `connect`, unless there are too many.
std::vector<ProcessEntry> running_processes(const Call& call) {
  std::unique_lock lock(call.sandbox->mutex);
  std::vector<ProcessEntry> entries(call.sandbox->processes.begin(), call.sandbox->processes.end());
  lock.unlock();
  const bool is_crowded = entries.size() >= remembered_process_limit;
  std::erase_if(entries, [&](const ProcessEntry& entry) {
    const OrRefusal<> fetched = fetch_news(call, entry, {});
    const bool is_lost = !fetched && fetched.error().cause == Cause::conflict;
    std::unique_lock own(entry.second->mutex);
    const bool has_ended = entry.second->end.has_value();
    own.unlock();
    if (is_lost || (has_ended && is_crowded)) forget_process(*call.sandbox, entry.first);
    return is_lost || has_ended;
  });
  return entries;
}

// Registers for a process's frames, for as long as it lives.
class Listener {
 public:
  explicit Listener(Process& process) : process_(process) {
    const std::scoped_lock lock(process_.mutex);
    unheard_ = process_.unheard.insert(process_.unheard.end(), std::exchange(process_.backlog, ""));
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    const std::scoped_lock lock(process_.mutex);
    process_.unheard.erase(unheard_);
  }

  std::pair<std::string, std::optional<Answer>> take() {
    const std::scoped_lock lock(process_.mutex);
    return {std::exchange(*unheard_, ""), process_.end};
  }

 private:
  Process& process_;
  std::list<std::string>::iterator unheard_;
};

// The process goes on if its listener leaves.
OrRefusal<Answer> follow_process(const Call& call, const ProcessEntry& entry) {
  Listener listener(*entry.second);
  KeepAlive keep_alive;
  for (std::string frames = process_event("start", {{"pid", entry.first}});
       !call.channel.has_left(); frames.clear()) {
    auto [news, end] = listener.take();
    frames += news;
    if (end) {
      forget_process(*call.sandbox, entry.first);
      end->body.insert(0, frames);
      return std::move(*end);
    }
    if (keep_alive.is_due()) frames += process_event("keepalive", {});
    if (!frames.empty() && !call.channel.send(rpc_stream_type, frames)) break;
    E2B_TRY(fetch_news(call, entry, stream_interval));
  }
  return rpc_stream_end();
}

OrRefusal<ProcessEntry> selected_process(const Call& call, const Selector& selector) {
  const std::scoped_lock lock(call.sandbox->mutex);
  for (const auto& [pid, process] : call.sandbox->processes) {
    if (selector.pid == pid || (selector.tag && selector.tag == process->tag))
      return ProcessEntry{pid, process};
  }
  return refuse(Cause::not_found, "no such process is running");
}

// `make_step` gets the order and the process's step.
OrRefusal<Answer> control_process(
    const Call& call,
    const std::function<OrRefusal<StepAction>(const ProcessOrder&, const ProcessEntry&)>&
        make_step) {
  const ProcessOrder order = E2B_TRY(decoded<ProcessOrder>(call.body));
  const ProcessEntry entry = E2B_TRY(selected_process(call, order.selector));
  auto done = call.carry_out(E2B_TRY(make_step(order, entry)));
  if (done) return json_answer(Json::Object{});
  if (done.error().cause == Cause::conflict)
    return refuse(Cause::not_found, "the process has ended");
  return std::unexpected(std::move(done.error()));
}

}  // namespace

OrRefusal<Answer> start_process(Call& call) {
  ProcessStart start = E2B_TRY(decoded<ProcessStart>(call.body));
  if (start.tag.value_or("").size() > longest_tag)
    return refuse(Cause::invalid, fmt::format("a tag has at most {} bytes", longest_tag));
  StepAction action{.command = start.config.arguments, .environment = start.config.variables};
  action.command->insert(action.command->begin(), start.config.program);
  action.environment.insert(call.sandbox->variables.begin(), call.sandbox->variables.end());
  if (!start.config.workdir.value_or("").empty())
    action.workdir = E2B_TRY(call.path_of(*start.config.workdir));
  action.background = start.takes_input;
  action.terminal = start.terminal.has_value();
  action.time_in_seconds = call.time_allowed();
  if (start.terminal)
    std::tie(action.columns, action.rows) =
        std::pair{start.terminal->size.columns, start.terminal->size.rows};

  const steps::StepAnswer first = E2B_TRY(call.act(std::move(action), {.time = {}}));
  const ProcessEntry entry{
      first.record.number,
      std::make_shared<Process>(listed_form_of(*call.body.find("process"), start.config), start.tag,
                                start.terminal.has_value(), start.takes_input)};
  // Its first answer is shared before any other thread can ask for the next.
  share(*entry.second, first);
  std::unique_lock lock(call.sandbox->mutex);
  const bool is_crowded = call.sandbox->processes.size() >= remembered_process_limit;
  if (first.record.end == StepEnd::unfinished) call.sandbox->processes.insert(entry);
  lock.unlock();
  if (is_crowded) running_processes(call);
  return follow_process(call, entry);
}

OrRefusal<Answer> connect_process(Call& call) {
  return follow_process(
      call, E2B_TRY(selected_process(call, E2B_TRY(decoded<ProcessOrder>(call.body)).selector)));
}

OrRefusal<Answer> list_processes(Call& call) {
  Json::Array listed;
  for (const auto& [pid, process] : running_processes(call)) {
    Json::Object one{{"pid", pid}, {"config", process->config}};
    if (process->tag) one["tag"] = *process->tag;
    listed.emplace_back(std::move(one));
  }
  return json_answer(Json::Object{{"processes", std::move(listed)}});
}

OrRefusal<Answer> send_input(Call& call) {
  return control_process(
      call, [](const ProcessOrder& order, const ProcessEntry& entry) -> OrRefusal<StepAction> {
        const Process& process = *entry.second;
        const std::optional<std::string>& bytes =
            process.has_terminal ? order.input.typed : order.input.piped;
        if (!bytes)
          return refuse(Cause::invalid, process.has_terminal
                                            ? "the process has a terminal, and no stdin"
                                            : "the process has no terminal");
        if (!process.has_terminal && !process.takes_input)
          return refuse(Cause::invalid, "the process was started without `stdin: true`");
        return StepAction{.input = entry.first, .base64 = bytes};
      });
}

OrRefusal<Answer> close_input(Call& call) {
  return control_process(
      call, [](const ProcessOrder& /*order*/, const ProcessEntry& entry) -> OrRefusal<StepAction> {
        return StepAction{.input = entry.first, .ends_input = true};
      });
}

OrRefusal<Answer> send_signal(Call& call) {
  return control_process(
      call, [](const ProcessOrder& order, const ProcessEntry& entry) -> OrRefusal<StepAction> {
        constexpr std::string_view prefix = "SIGNAL_";
        if (!order.signal.starts_with(prefix)) return refuse(Cause::invalid, "no signal is named");
        return StepAction{.signal = entry.first, .signal_name = order.signal.substr(prefix.size())};
      });
}

OrRefusal<Answer> resize_terminal(Call& call) {
  return control_process(
      call, [](const ProcessOrder& order, const ProcessEntry& entry) -> OrRefusal<StepAction> {
        if (!entry.second->has_terminal)
          return refuse(Cause::invalid, "the process has no terminal");
        return StepAction{.input = entry.first,
                          .rows = order.terminal.size.rows,
                          .columns = order.terminal.size.columns};
      });
}

}  // namespace policyc::gateway::e2b
