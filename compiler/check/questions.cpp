#include "compiler/check/questions.h"

#include <algorithm>

#include "compiler/check/evaluate.h"
#include "compiler/check/network_types.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"
#include "runtime/rules/network/streams.h"
#include "runtime/rules/network/url.h"
#include "runtime/rules/packages/names.h"

namespace policyc::compiler {
namespace {

// In the order of QuestionKind.
constexpr std::array question_examples{
    "denied syscall socket(domain = AF_PACKET)",
    R"(denied read "/path"` or `denied read host "/path")",
    R"(denied write "/path")",
    R"(denied execute "/path")",
    R"(denied request POST "https://example.com/path")",
    R"(denied tcp "db.example.com:5432")",
    R"(denied run ["python3", "-c", "1"])",
    "denied step terminal` or `denied step port 8000",
    R"(denied package "pkg:npm/left-pad")",
};

// A line gives a question for each item of its lists.
class QuestionReader {
 public:
  QuestionReader(const Site& site, const Statement& statement, QuestionKind kind)
      : checker_(site.checker),
        scope_(site.scope()),
        questions_(site.draft.questions),
        statement_(statement),
        words_(std::span(statement.arguments).subspan(1)),
        shared_{statement.keyword.text == "allowed", {kind}, site.checker.origin_of(statement)} {}

  void read() {
    const QuestionKind kind = shared_.question.kind;
    const bool is_sent = kind == QuestionKind::request || kind == QuestionKind::tcp;
    const bool is_path = !is_sent && kind != QuestionKind::syscall && kind != QuestionKind::run &&
                         kind != QuestionKind::step && kind != QuestionKind::package;
    shared_.question.is_of_host = is_path && words_.size() > 1 && words_[0].is_name("host");
    if (shared_.question.is_of_host) words_ = words_.subspan(1);
    if (is_sent) read_address();
    if (kind == QuestionKind::syscall) read_architecture();
    const bool is_step_with_value = kind == QuestionKind::step && !words_.empty() &&
                                    (words_[0].is_name("env") || words_[0].is_name("port"));
    const std::size_t wanted = kind == QuestionKind::request || is_step_with_value ? 2 : 1;
    const Form form{.example = question_examples.at(std::to_underlying(kind)),
                    .least_arguments = statement_.arguments.size() - words_.size() + wanted};
    if (!checker_.has_form(statement_, form)) return;
    if (is_path) read_paths();
    if (kind == QuestionKind::syscall) read_calls();
    if (kind == QuestionKind::request) read_requests();
    if (kind == QuestionKind::tcp) read_streams();
    if (kind == QuestionKind::run) read_command();
    if (kind == QuestionKind::step) read_step();
    if (kind == QuestionKind::package) read_packages();
  }

 private:
  void refuse(Span span, std::string message, std::string hint) {
    checker_.report({Code::bad_test, span, std::move(message), std::move(hint)});
  }

  void add(std::vector<std::string> words) {
    if (!checker_.spend(16, statement_.span)) return;
    questions_.push_back(shared_);
    questions_.back().question.words = std::move(words);
  }

  // A test of nothing would pass.
  Value list_at(const Expression& expression) {
    Value value = evaluate(checker_, scope_, expression);
    if (value.items().empty())
      refuse(expression.span, "this list is empty, so it tests nothing", "name at least one item");
    return value;
  }

  bool is_text(const Value& value) {
    return check_kind(checker_, scope_, value, Value::Kind::string);
  }

  // The value of a last clause such as `at "10.0.0.1"`, or null.
  const Expression* take_clause(std::string_view word) {
    if (words_.size() < 3 || !words_[words_.size() - 2].is_name(word)) return nullptr;
    const Expression* value = &words_.back();
    words_ = words_.first(words_.size() - 2);
    return value;
  }

  void read_address() {
    const Expression* written = take_clause("at");
    if (written == nullptr) return;
    const Value value = evaluate(checker_, scope_, *written);
    if (!is_text(value)) return;
    if (const auto address = parse_address(value.text); !address)
      refuse(value.span, address.error().message, "write the address that the host resolves to");
    shared_.question.address = value.text;
  }

  void read_architecture() {
    const Expression* written = take_clause("on");
    if (written == nullptr) return;
    shared_.question.architecture = find_architecture(written->text);
    if (!shared_.question.architecture)
      refuse(written->span, "this is not an architecture", "write `x86_64` or `aarch64`");
  }

  void read_paths() {
    const Value paths = list_at(words_[0]);
    for (const Value& path : paths.items()) {
      if (!is_text(path)) continue;
      if (path.text.contains('*')) {
        refuse(path.span, "a question is about one path, and this has a wildcard",
               "name a path; to cover them all, write `assert never` in the policy");
      } else if (!path.text.starts_with('/') || path.text.size() > path_length_limit ||
                 printable(path.text) != path.text) {
        as_path(checker_, scope_, path, PathStyle::absolute);
      } else {
        add({std::string(path.text)});
      }
    }
  }

  // A URL that the broker cannot read is denied, but one with no scheme is a slip.
  void read_requests() {
    const Value methods = list_at(words_[0]);
    const Value urls = list_at(words_[1]);
    for (const Value& url : urls.items()) {
      if (!is_text(url)) continue;
      const std::string text = with_http_scheme(std::string(url.text));
      const bool has_scheme = to_lower_ascii(text).starts_with("http://") ||
                              to_lower_ascii(text).starts_with("https://");
      if (!has_scheme || text.contains('*')) {
        refuse(url.span, "a question is about one whole URL, with no wildcard",
               "write it as \"https://example.com/path\"");
        continue;
      }
      // The broker denies such a URL, but a client would encode it first.
      if (std::ranges::any_of(text, [](unsigned char byte) { return byte <= ' ' || byte > '~'; })) {
        refuse(url.span, "no client would send this URL as it is written",
               "percent-encode its spaces and other characters, as in `%20`");
        continue;
      }
      for (const Value& item : methods.items()) {
        if (auto method = as_method(checker_, scope_, item))
          add({std::move(*method), std::string(url.text)});
      }
    }
  }

  void read_streams() {
    const Value places = list_at(words_[0]);
    for (const Value& place : places.items()) {
      if (!is_text(place)) continue;
      if (const auto url = parse_stream_url(std::string(place.text)); !url)
        refuse(place.span, url.error().message, "write it as \"HOST:PORT\"");
      add({std::string(place.text)});
    }
  }

  void read_packages() {
    const Value purls = list_at(words_[0]);
    for (const Value& purl : purls.items()) {
      if (!is_text(purl)) continue;
      if (const auto package = parse_purl(purl.text); !package)
        refuse(purl.span, package.error().message,
               "write `pkg:`, the ecosystem, a slash and the name");
      add({std::string(purl.text)});
    }
  }

  void read_command() {
    const Value value = evaluate(checker_, scope_, words_[0]);
    if (auto command =
            check_setting(checker_, scope_, *find_setting(Block::test, "command"), value))
      add(std::move(command->words));
  }

  void read_step() {
    const auto add_checked = [&](std::vector<std::string> words, Span span) {
      if (const auto checked = check_step_words(words); !checked)
        return refuse(span, checked.error().message, "write it as `denied step terminal`");
      add(std::move(words));
    };
    const std::string what = words_[0].kind == Expression::Kind::name ? words_[0].text : "";
    if (words_.size() == 1) return add_checked({what}, words_[0].span);
    const Value values = list_at(words_[1]);
    for (const Value& value : values.items()) {
      if (what == "port" ? check_kind(checker_, scope_, value, Value::Kind::integer)
                         : is_text(value))
        add_checked(
            {what, what == "port" ? fmt::format("{}", value.number) : std::string(value.text)},
            value.span);
    }
  }

  std::optional<std::string> argument_text(const Expression& argument, Architecture architecture) {
    const bool has_label = argument.kind == Expression::Kind::labelled;
    const Value value = evaluate(checker_, scope_, has_label ? argument.operands[0] : argument);
    const std::string label = has_label ? argument.text + "=" : "";
    if (value.kind == Value::Kind::null) return label + "null";
    if (!check_not_hiding(checker_, value)) return std::nullopt;
    const auto flags = as_flags(checker_, scope_, value);
    if (!flags) return std::nullopt;
    if (value.kind == Value::Kind::name) return label + std::string(value.text);
    return fmt::format("{}{}", label, flags->value[architecture].value_or(0));
  }

  void read_calls() {
    const Expression& written = words_[0];
    const bool has_arguments = written.kind == Expression::Kind::call;
    const Value names = list_at(has_arguments ? written.operands[0] : written);
    if (!check_not_hiding(checker_, names)) return;
    for (const Value& name : names.items()) {
      if (!check_syscall(checker_, scope_, name)) continue;
      Question question = shared_.question;
      question.words = {std::string(name.text)};
      const Architecture architecture = architecture_of(question);
      for (std::size_t index = 1; has_arguments && index < written.operands.size(); ++index) {
        auto text = argument_text(written.operands[index], architecture);
        if (!text) return;
        question.words.push_back(std::move(*text));
      }
      if (const auto call = parse_call(architecture, question.words); !call)
        refuse(written.span, call.error().message, "give arguments by their manual-page names");
      add(std::move(question.words));
    }
  }

  Checker& checker_;
  const Scope& scope_;
  std::vector<TestedQuestion>& questions_;
  const Statement& statement_;
  std::span<const Expression> words_;  // after the kind, and without the clauses that are read
  TestedQuestion shared_;              // all but the question's words
};

}  // namespace

void add_question(const Site& site, const Statement& statement) {
  if (statement.is_broken) return;
  const auto& words = statement.arguments;
  const bool is_named = !words.empty() && words[0].kind == Expression::Kind::name;
  const std::string word = is_named ? words[0].text : "";
  if (const auto kind = find_question_kind(word)) {
    QuestionReader(site, statement, *kind).read();
    return;
  }
  site.checker.report(
      {Code::bad_test, words.empty() ? statement.span : words[0].span,
       "a question starts with what it is about",
       did_you_mean(word, question_kind_names,
                    "write read, write, execute, run, syscall, request, tcp, step or package")});
}

}  // namespace policyc::compiler
