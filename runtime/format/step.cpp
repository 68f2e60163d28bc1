#include "runtime/format/step.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc {

void describe(auto& field, WrittenFile& file) {
  field("path", file.path);
  field.optional("text", file.text);
  field.optional("base64", file.base64);
  field.optional("executable", file.executable);
  field.optional("append", file.append);
}

void describe(auto& field, StepAction& action) {
  field.optional("command", action.command);
  field.optional("workdir", action.workdir);
  field.optional("env", action.environment);
  field.optional("stdin", action.standard_input);
  field.optional("background", action.background);
  field.optional("terminal", action.terminal);
  field.optional("blocking", action.blocking);
  field.optional("code", action.code);
  field.optional("write", action.write);
  field.optional("edit", action.edit);
  field.optional("old", action.old_text);
  field.optional("new", action.new_text);
  field.optional("read", action.read);
  field.optional("list", action.list);
  field.optional("context", action.context);
  field.optional("context_env", action.context_environment);
  field.optional("end_context", action.end_context);
  field.optional("stat", action.stat);
  field.optional("make_folder", action.make_folder);
  field.optional("move", action.move);
  field.optional("to", action.move_to);
  field.optional("remove", action.remove);
  field.optional("watch", action.watch);
  field.optional("depth", action.depth);
  field.optional("port", action.port);
  field.optional("network", action.network);
  field.optional("input", action.input);
  field.optional("signal", action.signal);
  field.optional("time", action.time_in_seconds);
  field.optional("offset", action.offset);
  field.optional("length", action.length);
  field.optional("text", action.text);
  field.optional("base64", action.base64);
  field.optional("end", action.ends_input);
  field.optional("name", action.signal_name);
  field.optional("rows", action.rows);
  field.optional("columns", action.columns);
}

constexpr std::int64_t step_format = 1;

void describe(auto& field, SignedStep& step) {
  std::int64_t format = step_format;
  field("format", format);
  field("session", step.session);
  field("number", step.number);
  field("previous", step.previous);
  field("action", step.action);
}

namespace {

struct StepForm {
  StepKind kind;
  std::string_view member;
  std::string_view others;  // that may come with it
};

constexpr StepForm step_forms[] = {
    {StepKind::command, "command",
     "workdir env stdin time background terminal blocking rows columns"},
    {StepKind::cell, "code", "time context workdir context_env env"},
    {StepKind::write, "write", ""},
    {StepKind::edit, "edit", "old new"},
    {StepKind::read, "read", "offset length"},
    {StepKind::list, "list", ""},
    {StepKind::port, "port", "text base64 time length"},
    {StepKind::input, "input", "text base64 end rows columns"},
    {StepKind::signal, "signal", "name"},
    {StepKind::network, "network", ""},
    {StepKind::stat, "stat", "depth"},
    {StepKind::make_folder, "make_folder", ""},
    {StepKind::move, "move", "to"},
    {StepKind::remove, "remove", ""},
    {StepKind::watch, "watch", "depth time background"},
    {StepKind::end_context, "end_context", ""},
};

// It names members without copying their values, which may be large.
struct MemberLister {
  std::vector<std::string_view> names;

  template <typename T>
  void optional(std::string_view name, const T& value) {
    if constexpr (requires { value.has_value(); }) {
      if (value.has_value()) names.push_back(name);
    } else if (value != T{}) {
      names.push_back(name);
    }
  }
};

Result<> check_content(const std::optional<std::string>& text,
                       const std::optional<std::string>& base64) {
  if (text && base64) return fail("give `text` or `base64`, not both");
  if (base64 && !decode_base64(*base64)) return fail("`base64` is not base64");
  return {};
}

Result<> check_words(const StepAction& action) {
  std::vector<std::string> words = action.command.value_or(std::vector<std::string>{});
  for (const auto& path :
       {action.workdir, action.edit, action.read, action.list, action.stat, action.make_folder,
        action.move, action.move_to, action.remove, action.watch}) {
    if (path == "") return fail("a path is empty");
    words.push_back(path.value_or(""));
  }
  for (const auto& [name, value] : action.all_variables()) {
    if (name.empty() || name.contains('='))
      return fail("`{}` cannot name a variable", shortened(name, 64));
    words.insert(words.end(), {name, value});
  }
  if (std::ranges::none_of(words, [](const std::string& word) { return word.contains('\0'); }))
    return {};
  return fail("a word, path or variable holds a NUL");
}

Result<> check_values(const StepAction& action) {
  TRY(check_words(action));
  TRY(check_content(action.text, action.base64));
  if (action.command && (action.command->empty() || action.command->front().empty()))
    return fail("the command is empty");
  if (action.write) {
    for (const WrittenFile& file : *action.write) {
      if (file.path.empty() || file.path.contains('\0') || (!file.text && !file.base64))
        return fail("each file of `write` has a `path`, and `text` or `base64`");
      TRY(check_content(file.text, file.base64));
    }
  }
  if (action.edit && (action.old_text.value_or("").empty() || !action.new_text))
    return fail("`edit` takes `old`, which is not empty, and `new`");
  if (action.move && !action.move_to) return fail("`move` takes `to`");
  if (action.depth > deepest_walk) return fail("`depth` is at most {}", deepest_walk);
  if (action.code && (action.workdir || !action.context_environment.empty()) &&
      action.context.value_or("").empty())
    return fail(
        "a cell takes `workdir` and `context_env` only with a `context`, whose interpreter starts "
        "with them");
  if (action.context.value_or(action.end_context.value_or("")).size() > 64)
    return fail("a context's name has at most 64 bytes");
  if (action.network && action.network != "close") return fail("`network` takes only \"close\"");
  if (action.time_in_seconds == 0U) return fail("`time` is a number of seconds, from 1");
  if (action.length > largest_read.bytes)
    return fail("`length` is at most {}", to_string(largest_read));
  if (action.rows > UINT16_MAX || action.columns > UINT16_MAX)
    return fail("no terminal is that large");
  return {};
}

}  // namespace

std::vector<std::pair<std::string, std::string>> StepAction::all_variables() const {
  std::vector<std::pair<std::string, std::string>> all(environment.begin(), environment.end());
  all.insert(all.end(), context_environment.begin(), context_environment.end());
  return all;
}

Result<StepKind> kind_of(const StepAction& action) {
  MemberLister given;
  describe(given, const_cast<StepAction&>(action));
  const auto* form = std::ranges::find_if(step_forms, [&](const StepForm& one) {
    return std::ranges::count(given.names, one.member) > 0;
  });
  if (form == std::end(step_forms))
    return fail(
        "a step has one of `command`, `code`, `write`, `edit`, `read`, `list`, `stat`, "
        "`make_folder`, `move`, `remove`, "
        "`watch`, `port`, `input`, `signal`, `end_context` and `network`, or is a `wait`");
  const auto others = split(form->others, ' ');
  for (const std::string_view name : given.names) {
    if (name != form->member && std::ranges::count(others, name) == 0)
      return fail("a step with `{}` takes no `{}`", form->member, name);
  }
  TRY(check_values(action));
  return form->kind;
}

std::string bytes_given(const std::optional<std::string>& text,
                        const std::optional<std::string>& base64) {
  return base64 ? decode_base64(*base64).value_or("") : text.value_or("");
}

Result<StepAction> read_action(const Json& json) {
  StepAction action = TRY(decode<StepAction>(json));
  TRY(kind_of(action));
  return action;
}

std::string encode_step(const SignedStep& step) { return canonical_json(encode(step)); }

Result<SignedStep> parse_step(std::string_view payload) {
  const Json json = TRY(parse_json(payload));
  TRY(check_format(json, step_format));
  return decode<SignedStep>(json);
}

}  // namespace policyc
