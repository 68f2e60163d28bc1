#include "runtime/gateway/e2b/calls.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"

namespace policyc::gateway::e2b {
namespace {

constexpr std::string_view lines_type = "application/x-ndjson";
constexpr std::string_view usual_context = "default";
constexpr std::size_t code_context_limit = 32;
constexpr Duration interrupt_patience = seconds(2);

struct CellCall {
  std::string code;
  std::optional<std::string> context;
  std::optional<std::string> language;
  std::optional<Variables> variables;
  std::optional<std::string> workdir;
};

void describe(auto& field, CellCall& call) {
  field.optional("code", call.code);
  field.optional("context_id", call.context);
  field.optional("language", call.language);
  field.optional("env_vars", call.variables);
  field.optional("cwd", call.workdir);
}

std::string_view language_of(const Sandbox& sandbox) {
  return sandbox.bundle->session->interpreter == Interpreter::node ? "javascript" : "python";
}

OrRefusal<CellCall> cell_call(const Call& call) {
  CellCall given = E2B_TRY(decoded<CellCall>(call.body));
  const std::string_view own = language_of(*call.sandbox);
  if (call.sandbox->bundle->session->interpreter == Interpreter::none)
    return refuse(Cause::forbidden, "the policy's session has no `interpreter`");
  const std::string wanted = to_lower_ascii(given.language.value_or(std::string(own)));
  if ((wanted == "js" ? "javascript" : wanted) != own)
    return refuse(
        Cause::forbidden,
        fmt::format("the policy's `interpreter` runs only {}; start other languages as commands",
                    own));
  return given;
}

// It expects the sandbox's lock. The usual context is always there.
auto& contexts_of(Sandbox& sandbox) {
  auto& usual = sandbox.contexts[std::string(usual_context)];
  if (!usual) usual = std::make_shared<CodeContext>(sandbox.bundle->process.workdir);
  return sandbox.contexts;
}

OrRefusal<std::shared_ptr<CodeContext>> context_named(Sandbox& sandbox, const std::string& id) {
  const std::scoped_lock lock(sandbox.mutex);
  if (!contexts_of(sandbox).contains(id))
    return refuse(Cause::not_found, "the sandbox has no such context");
  return sandbox.contexts.at(id);
}

Json describe_context(const Sandbox& sandbox, const std::string& id, const CodeContext& context) {
  return Json::Object{{"id", id}, {"language", language_of(sandbox)}, {"cwd", context.workdir}};
}

// The first line after the last heading that has the form "Name: …" is the exception, in Python's
// tracebacks and in Node's.
std::string error_line(std::string_view traceback) {
  constexpr std::string_view name_letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  const std::size_t heading = traceback.rfind("Traceback (most recent call last):\n");
  std::string_view last = traceback.substr(heading == traceback.npos ? 0 : heading);
  // Node begins with the line of the cell.
  if (last.starts_with("<cell ") && last.contains("\n\n")) last.remove_prefix(last.find("\n\n"));
  std::string_view name = "Error";
  std::string_view value = trim(traceback);
  for (const std::string_view line : split(last, '\n')) {
    const std::string_view word = line.substr(0, line.find_first_not_of(name_letters));
    if (word.empty() || (word != line && !line.substr(word.size()).starts_with(": "))) continue;
    name = word.substr(word.rfind('.') + 1);
    value = word == line ? "" : std::string_view(line.begin() + word.size() + 2, last.end());
    value = trim(value.substr(0, value.find("\n    at ")));
    break;
  }
  return fmt::format(R"({{"type":"error","name":{},"value":{},"traceback":{}}})"
                     "\n",
                     ascii_literal(name), ascii_literal(value), ascii_literal(traceback));
}

std::string result_lines(const std::vector<steps::CellResult>& results) {
  std::vector<Variables> grouped;
  for (const auto& [type, bytes] : results) {
    const bool is_text = type == "text" || type == "value";
    if (is_text || type == "figure" || grouped.empty())
      grouped.push_back({{"is_main_result", type == "value" ? "true" : "false"}});
    if (type == "png" || type == "figure") {
      grouped.back()["png"] = ascii_literal(encode_base64(bytes));
    } else {
      grouped.back()[is_text ? "text" : type] = ascii_literal(bytes);
    }
  }
  std::string lines;
  for (const Variables& members : grouped) {
    lines += R"({"type":"result")";
    for (const auto& [name, literal] : members) lines += fmt::format(R"(,"{}":{})", name, literal);
    lines += "}\n";
  }
  return lines;
}

// Turns a cell's answers into lines. A value's forms may come in two answers, so results wait for a
// pause.
class CellLines {
 public:
  std::string add(steps::StepAnswer answer) {
    const bool has_ended = answer.record.end != StepEnd::unfinished;
    if (answer.dropped > 0)
      answer.errors +=
          "\npolicygate: output passed the policy's `log` or `download`, and was dropped\n";
    if (!answer.note.empty()) answer.errors += "policygate: " + answer.note + "\n";
    std::string lines = printed("stdout", output_, answer.output, has_ended) +
                        printed("stderr", errors_, answer.errors, has_ended);
    std::ranges::move(answer.results, std::back_inserter(results_));
    exception_ += answer.exception;
    if (answer.record.end == StepEnd::time)
      exception_ = "TimeoutError: the cell passed the policy's `step_time`";
    if (answer.record.exit_code || answer.record.signal)
      exception_ = "InterpreterEnded: its variables are lost";
    const bool is_long = results_.size() >= steps::result_count_limit;
    if (has_ended || is_long || answer.results.empty())
      lines += result_lines(std::exchange(results_, {}));
    return has_ended && !exception_.empty() ? lines + error_line(exception_) : lines;
  }

 private:
  // The start of a character is held back until its end has come.
  static std::string printed(std::string_view type, std::string& held, const std::string& more,
                             bool has_ended) {
    held += more;
    std::size_t whole = held.size();
    for (std::size_t back = 1; !has_ended && back <= std::min<std::size_t>(3, held.size());
         ++back) {
      const std::string_view end = std::string_view(held).substr(held.size() - back);
      if (static_cast<unsigned char>(end[0]) >= 0xc0 && !decode_utf8(end))
        whole = held.size() - back;
    }
    if (whole == 0) return "";
    const std::string text = ascii_literal(held.substr(0, whole));
    held.erase(0, whole);
    return fmt::format(R"({{"type":"{}","text":{}}})"
                       "\n",
                       type, text);
  }

  std::string output_;
  std::string errors_;
  std::vector<steps::CellResult> results_;
  std::string exception_;
};

// A client that gives up at its time-out expects the next cell to run.
OrRefusal<> interrupt_cell(const Call& call, std::uint64_t step) {
  std::ignore = call.act({.signal = step, .signal_name = "INT"});
  const Instant deadline = monotonic_time() + interrupt_patience;
  while (E2B_TRY(call.await(step, stream_interval)).record.end == StepEnd::unfinished) {
    if (monotonic_time() >= deadline)
      std::ignore = call.act({.signal = step, .signal_name = "KILL"});
  }
  return {};
}

// The session's own usual interpreter may have started before the sandbox's variables were known.
std::string name_in_session(const Sandbox& sandbox, const std::string& id) {
  return id == usual_context && sandbox.variables.empty() ? "" : id;
}

OrRefusal<Answer> end_context(const Call& call) {
  E2B_TRY(context_named(*call.sandbox, call.id))->executions = 0;
  E2B_TRY(call.carry_out({.end_context = name_in_session(*call.sandbox, call.id)}));
  return empty_answer();
}

}  // namespace

OrRefusal<Answer> execute(Call& call) {
  CellCall given = E2B_TRY(cell_call(call));
  if (given.workdir) return refuse(Cause::invalid, "only a context has a `cwd`");
  const std::string id = given.context.value_or(std::string(usual_context));
  const auto context = E2B_TRY(context_named(*call.sandbox, id));
  std::unique_lock turn(context->running, std::defer_lock);
  while (!turn.try_lock_for(stream_interval)) {
    if (call.channel.has_left())
      return refuse(Cause::conflict, "another cell is running in this context");
  }
  StepAction action{.environment = given.variables.value_or(Variables{}),
                    .code = std::move(given.code)};
  if (E2B_TRY(context_named(*call.sandbox, id)) != context)
    return refuse(Cause::not_found, "the context has been removed");
  if (std::string name = name_in_session(*call.sandbox, id); !name.empty()) {
    action.context = std::move(name);
    action.workdir = context->workdir;
    action.context_environment = call.sandbox->variables;
  }

  steps::StepAnswer news = E2B_TRY(call.act(std::move(action), {stream_interval, true}));
  const std::uint64_t step = news.record.number;
  std::string lines = fmt::format(R"({{"type":"number_of_executions","execution_count":{}}})"
                                  "\n",
                                  ++context->executions);
  KeepAlive keep_alive;
  for (CellLines cell;; lines.clear()) {
    const bool has_ended = news.record.end != StepEnd::unfinished;
    lines += cell.add(std::move(news));
    if (has_ended) return Answer{.type = lines_type, .body = std::move(lines)};
    if (keep_alive.is_due()) lines += "{\"type\":\"keepalive\"}\n";
    if ((!lines.empty() && !call.channel.send(lines_type, lines)) || call.channel.has_left()) break;
    news = E2B_TRY(call.await(step, stream_interval));
  }
  E2B_TRY(interrupt_cell(call, step));
  return refuse(Cause::late, "the cell was interrupted");
}

OrRefusal<Answer> create_context(Call& call) {
  const CellCall given = E2B_TRY(cell_call(call));
  const auto context =
      std::make_shared<CodeContext>(E2B_TRY(call.path_of(given.workdir.value_or("."))));
  E2B_TRY(call.carry_out({.stat = context->workdir + "/."}));
  const std::string id = random_hex(16);
  const std::scoped_lock lock(call.sandbox->mutex);
  if (contexts_of(*call.sandbox).size() == code_context_limit)
    return refuse(Cause::conflict,
                  fmt::format("a sandbox has at most {} contexts; remove one", code_context_limit));
  call.sandbox->contexts[id] = context;
  return json_answer(describe_context(*call.sandbox, id, *context));
}

OrRefusal<Answer> list_contexts(Call& call) {
  const std::scoped_lock lock(call.sandbox->mutex);
  Json::Array listed;
  for (const auto& [id, context] : contexts_of(*call.sandbox))
    listed.push_back(describe_context(*call.sandbox, id, *context));
  return json_answer(listed);
}

OrRefusal<Answer> restart_context(Call& call) { return end_context(call); }

OrRefusal<Answer> remove_context(Call& call) {
  Answer ended = E2B_TRY(end_context(call));
  const std::scoped_lock lock(call.sandbox->mutex);
  call.sandbox->contexts.erase(call.id);
  return ended;
}

}  // namespace policyc::gateway::e2b
