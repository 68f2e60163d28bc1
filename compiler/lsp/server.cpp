#include "compiler/lsp/server.h"

#include <algorithm>
#include <cerrno>

#include "compiler/lsp/navigation.h"
#include "compiler/lsp/problems.h"
#include "compiler/lsp/transport.h"
#include "compiler/syntax/format.h"
#include "runtime/base/text.h"

namespace policyc::compiler::lsp {
namespace {

// The protocol's error codes. An Error carries one as its system_code: no errno is negative.
constexpr int parse_error = -32700;
constexpr int invalid_request = -32600;
constexpr int method_not_found = -32601;
constexpr int invalid_params = -32602;
constexpr int not_initialised = -32002;
constexpr int request_failed = -32803;

Failure refuse(int code, std::string message) { return Failure({std::move(message), code}); }

// `path` is keys between dots. Null if one is missing.
const Json& member(const Json& value, std::string_view path) {
  static const Json missing;
  const Json* found = &value;
  for (const std::string_view key : split(path, '.')) {
    found = found->find(key);
    if (found == nullptr) return missing;
  }
  return *found;
}

Result<std::string> string_at(const Json& params, std::string_view path) {
  if (const std::string* text = member(params, path).if_string()) return *text;
  return refuse(invalid_params, fmt::format("`{}` must be a string", path));
}

Result<std::size_t> offset_at(const Json& params, std::string_view path, const Text& text) {
  const Json& position = member(params, path);
  const std::int64_t* line = member(position, "line").if_integer();
  const std::int64_t* column = member(position, "character").if_integer();
  if (line == nullptr || column == nullptr || *line < 0 || *column < 0) {
    return refuse(invalid_params,
                  fmt::format("`{}` must have a line and a character from 0", path));
  }
  return text.offset(static_cast<std::size_t>(*line), static_cast<std::size_t>(*column));
}

Json capabilities() {
  constexpr int whole_text = 1;
  return Json::Object{
      {"positionEncoding", "utf-16"},
      {"textDocumentSync",
       Json::Object{{"openClose", true}, {"change", whole_text}, {"save", true}}},
      {"completionProvider", Json::Object{{"triggerCharacters", Json::Array{".", "("}}}},
      {"hoverProvider", true},
      {"definitionProvider", true},
      {"documentFormattingProvider", true},
      {"codeActionProvider", Json::Object{{"codeActionKinds", Json::Array(1, "quickfix")}}}};
}

class Server {
 public:
  Server(int input, int output, const RootChoice& root, std::vector<std::string> ceiling_names)
      : transport_(input, output),
        workspace_(root),
        root_(root),
        ceiling_names_(std::move(ceiling_names)) {}

  Result<bool> run() {
    while (!has_exited_) {
      // Keystrokes that arrived during one check are all taken in before the next.
      while (!stale_.empty() && !is_shut_down_ && !transport_.has_input()) {
        TRY(check(std::string(*stale_.begin())));
      }
      const auto body = transport_.receive();
      if (!body && body.error().system_code != EFBIG) return Failure(body.error());
      if (body && !*body) break;
      TRY(body ? handle(**body) : reply({}, refuse(invalid_request, body.error().message)));
    }
    return is_shut_down_;
  }

 private:
  Result<> reply(const Json& id, Result<Json> answer) {
    if (answer) return transport_.send({{"id", id}, {"result", std::move(*answer)}});
    const int code = answer.error().system_code;
    const Json error = Json::Object{{"code", code < 0 ? code : request_failed},
                                    {"message", printable(answer.error().message)}};
    return transport_.send({{"id", id}, {"error", error}});
  }

  Result<> notify(std::string_view method, Json::Object params) {
    return transport_.send({{"method", method}, {"params", std::move(params)}});
  }

  Result<> show_error(const Error& error) {
    return notify("window/showMessage",
                  {{"type", 1}, {"message", "policyc: " + printable(error.message)}});
  }

  Result<> handle(const std::string& body) {
    const Result<Json> message = parse_json(body);
    if (!message) return reply({}, refuse(parse_error, message.error().message));
    const Json& id = member(*message, "id");
    const Json& params = member(*message, "params");
    const std::string* method = member(*message, "method").if_string();
    const bool has_id = id.is_number() || id.if_string() != nullptr;
    if (method == nullptr || (!has_id && !id.is_null())) {
      // Answering a response could go back and forth for ever.
      if (message->find("result") != nullptr || message->find("error") != nullptr) return {};
      return reply(has_id ? id : Json(),
                   refuse(invalid_request,
                          "a message needs a `method`, and an `id` is a number or a string"));
    }
    if (has_id) return reply(id, answer(*method, params));
    has_exited_ = *method == "exit";
    if (!is_initialised_ || is_shut_down_) return {};
    const Result<> taken = within(shortened(*method, 60), take_notice(*method, params));
    return taken ? taken : show_error(taken.error());
  }

  Result<Json> answer(const std::string& method, const Json& params) {
    if (is_shut_down_) return refuse(invalid_request, "the server is shut down");
    if (method == "initialize") {
      if (is_initialised_) return refuse(invalid_request, "the server is already initialised");
      is_initialised_ = true;
      return Json::Object{{"capabilities", capabilities()},
                          {"serverInfo", Json::Object{{"name", "policyc"}}}};
    }
    if (!is_initialised_) return refuse(not_initialised, "send `initialize` first");
    if (method == "shutdown") {
      is_shut_down_ = true;
      return Json();
    }
    if (method == "textDocument/completion") return at_position(params, complete);
    if (method == "textDocument/hover") return at_position(params, hover);
    if (method == "textDocument/definition") return at_position(params, find_definition);
    if (method == "textDocument/formatting") return format(params);
    if (method == "textDocument/codeAction") return quick_fixes(params);
    return refuse(method_not_found, fmt::format("there is no method `{}`", shortened(method, 60)));
  }

  Result<> take_notice(const std::string& method, const Json& params) {
    if (method == "textDocument/didOpen") {
      return put(params, TRY(string_at(params, "textDocument.text")));
    }
    if (method == "textDocument/didChange") return change(params);
    if (method == "textDocument/didClose") return close(params);
    if (method == "textDocument/didSave" || method == "workspace/didChangeWatchedFiles") {
      for (const auto& [uri, problems] : problems_) stale_.insert(uri);
      ceilings_.reset();
    }
    return {};
  }

  Result<const Document*> document_of(const Json& params) {
    const std::string uri = TRY(string_at(params, "textDocument.uri"));
    if (const Document* document = workspace_.find(uri)) return document;
    return refuse(invalid_params, fmt::format("{} is not open", shortened(uri, 200)));
  }

  void mark_readers_stale(const Document& changed) {
    for (const auto& [uri, problems] : problems_) {
      if (problems.paths_read.contains(changed.path)) stale_.insert(uri);
    }
  }

  Result<> put(const Json& params, std::string text) {
    const std::string uri = TRY(string_at(params, "textDocument.uri"));
    const std::int64_t* version = member(params, "textDocument.version").if_integer();
    TRY(workspace_.put(uri, std::move(text), version != nullptr ? *version : 0));
    stale_.insert(uri);
    mark_readers_stale(*workspace_.find(uri));
    return {};
  }

  Result<> change(const Json& params) {
    TRY(document_of(params));
    const Json::Array* changes = member(params, "contentChanges").if_array();
    if (changes != nullptr && changes->empty()) return {};
    if (changes == nullptr || !member(changes->back(), "range").is_null()) {
      return fail("`contentChanges` must be a list that ends in the whole text");
    }
    return put(params, TRY(string_at(changes->back(), "text")));
  }

  Result<> close(const Json& params) {
    const Document* document = TRY(document_of(params));
    const std::string uri = document->uri;
    mark_readers_stale(*document);
    workspace_.close(uri);
    problems_.erase(uri);
    stale_.erase(uri);
    return notify("textDocument/publishDiagnostics",
                  {{"uri", uri}, {"diagnostics", Json::Array()}});
  }

  Result<> check(const std::string& uri) {
    stale_.erase(uri);
    const Document& document = *workspace_.find(uri);
    if (!ceilings_) ceilings_ = read_ceilings(ceiling_names_, root_);
    Result<Problems> found = find_problems(workspace_, document, *ceilings_);
    problems_[uri] = found ? std::move(*found) : Problems();
    if (!found) return show_error(found.error());
    return notify(
        "textDocument/publishDiagnostics",
        {{"uri", uri}, {"version", document.version}, {"diagnostics", problems_[uri].diagnostics}});
  }

  Result<Json> at_position(const Json& params, Result<Json> (*question)(Library&, std::size_t)) {
    const Document* document = TRY(document_of(params));
    Library library(workspace_, *document);
    const std::size_t offset = TRY(offset_at(params, "position", library.own().text()));
    return question(library, offset);
  }

  Result<Json> format(const Json& params) {
    const Document* document = TRY(document_of(params));
    std::string formatted = TRY(format_policy_text(document->text));
    Json::Array edits;
    if (formatted != document->text) {
      edits.emplace_back(Json::Object{{"range", Text(document->text).whole_range()},
                                      {"newText", std::move(formatted)}});
    }
    return edits;
  }

  Result<Json> quick_fixes(const Json& params) {
    const Document* document = TRY(document_of(params));
    const Text text(document->text);
    const std::size_t begin = TRY(offset_at(params, "range.start", text));
    const std::size_t end = TRY(offset_at(params, "range.end", text));
    if (stale_.contains(document->uri)) TRY(check(document->uri));
    Json::Array actions;
    for (const QuickFix& fix : problems_[document->uri].fixes) {
      if (fix.problem.begin <= end && begin <= fix.problem.end) actions.push_back(fix.action);
    }
    return actions;
  }

  Transport transport_;
  Workspace workspace_;
  RootChoice root_;
  std::vector<std::string> ceiling_names_;
  std::optional<Result<std::vector<Ceiling>>> ceilings_;  // none until they are next needed
  std::map<std::string, Problems> problems_;              // by URI
  std::set<std::string> stale_;  // the URIs of open documents that need a check
  bool is_initialised_ = false;
  bool is_shut_down_ = false;
  bool has_exited_ = false;
};

}  // namespace

Result<bool> serve(int input, int output, const RootChoice& root,
                   const std::vector<std::string>& ceilings) {
  return Server(input, output, root, ceilings).run();
}

}  // namespace policyc::compiler::lsp
