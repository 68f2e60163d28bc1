#include "compiler/check/setting_values.h"

#include <algorithm>

#include "compiler/check/file_mistakes.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/modules.h"
#include "compiler/check/network_types.h"
#include "compiler/check/numbers.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"
#include "runtime/format/bundle.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;
using Type = SettingType;
using Checked = std::optional<SettingValue>;

constexpr Size frozen_text_limit = mebibytes(1);
constexpr Size variable_size_limit = kibibytes(64);
constexpr std::size_t command_word_limit = 1000;

// A kind of file whose text goes into the bundle.
struct FrozenText {
  std::optional<std::string> (*find_mistake)(std::string_view text);
  Code code;
  std::string_view what;
  std::string_view correction;
};

constexpr FrozenText schema_file{find_schema_mistake, Code::bad_schema, "a JSON Schema file",
                                 "correct the schema"};
constexpr FrozenText scan_file{find_scan_mistake, Code::bad_scan_rules, "a file of YARA rules",
                               "correct the rules"};

Result<std::string> read_frozen_text(const Checker& checker, const FrozenSource& source,
                                     const FrozenText& kind) {
  std::string text = with_plain_line_ends(from_saved_text(
      TRY(read_to_freeze(checker, source.name, frozen_text_limit, {source.named_by}))));
  if (const auto mistake = kind.find_mistake(text))
    return fail("{}: {}", checker.shown_name(source.name), *mistake);
  return text;
}

Checked one_word(std::optional<std::string> word) {
  if (!word) return std::nullopt;
  return SettingValue{.words = {std::move(*word)}};
}

class SettingChecker {
 public:
  SettingChecker(Checker& checker, const Scope& scope, const SettingInfo& setting)
      : checker_(&checker), scope_(&scope), setting_(&setting) {}

  Checked check(const Value& value) {
    if (value.is_unknown()) return std::nullopt;
    switch (setting_->type) {
      case Type::text:
        return text(value);
      case Type::variable:
        return variable(value, "a variable");
      case Type::boolean:
        return boolean(value);
      case Type::count:
      case Type::cores:
      case Type::size:
      case Type::duration:
        return quantity(value);
      case Type::range:
        return range(value);
      case Type::choice:
        return choice(value);
      case Type::choices:
      case Type::patterns:
      case Type::paths:
      case Type::names:
      case Type::files:
        return set_of_words(value);
      case Type::path:
        return one_word(as_path(*checker_, *scope_, value, PathStyle::absolute));
      case Type::schema:
        return frozen_text(value, schema_file);
      case Type::scan_rules:
        return frozen_text(value, scan_file);
      case Type::file:
        return file(value);
      case Type::command:
        return command(value);
      case Type::arguments:
        return arguments(value);
      case Type::action:
        return action(value);
      case Type::host:
        return typed_word(as_host, value);
      case Type::url:
        return typed_word(as_url, value);
      case Type::registry:
        return typed_word(
            value.kind == Kind::string && value.text.contains("://") ? as_url : as_host, value);
      case Type::digest:
        return typed_word(as_digest, value);
      case Type::image:
        return image(value);
      case Type::header:
        return typed_word(as_header_template, value);
      case Type::user:
        return typed_word(as_basic_user, value);
      case Type::secret:
        return typed_word(as_secret_name, value);
      case Type::ports:
        return set_of_words(value);
      case Type::addresses:
      case Type::query:
        return choice_or_words(value);
    }
    broken_invariant("unknown type of setting");
  }

 private:
  Checked refuse(Diagnostic diagnostic) {
    checker_->report(std::move(diagnostic));
    return std::nullopt;
  }
  bool has_kind(const Value& value, Kind kind) {
    return check_kind(*checker_, *scope_, value, kind);
  }

  Checked typed_word(TextCheck* as_type, const Value& value) {
    return one_word(as_type(*checker_, *scope_, value));
  }

  Checked text(const Value& value) {
    if (!has_kind(value, Kind::string) || !check_text(*checker_, value.text, value.span)) return {};
    return one_word(std::string(value.text));
  }

  Checked variable(const Value& value, std::string_view what) {
    if (!has_kind(value, Kind::string)) return {};
    if (value.text.contains('\0') || value.text.size() > variable_size_limit.bytes) {
      return refuse(
          {Code::bad_text, value.span,
           fmt::format("{} holds no NUL, and at most {}", what, to_string(variable_size_limit)),
           "pass such data as an input"});
    }
    return one_word(std::string(value.text));
  }

  Checked boolean(const Value& value) {
    if (!has_kind(value, Kind::boolean)) return {};
    return SettingValue{static_cast<std::uint64_t>(value.number)};
  }

  Checked quantity(const Value& value) {
    const auto amount = as_quantity(*checker_, *scope_, *setting_, value);
    if (!amount) return {};
    if (*amount < setting_->least || *amount > setting_->most) {
      return refuse(
          {Code::out_of_range, value.span,
           fmt::format("this is too {} for `{}`", *amount < setting_->least ? "small" : "large",
                       setting_->name),
           fmt::format("write a value from {} to {}{}", quantity_text(*setting_, setting_->least),
                       quantity_text(*setting_, setting_->most), advice_for(*amount))});
    }
    return SettingValue{static_cast<std::uint64_t>(*amount)};
  }

  [[nodiscard]] std::string_view advice_for(Integer amount) const {
    if (amount > 0) return "";
    if (setting_->name == "port") return "";
    return setting_->name == "require" ? "; for no person's approval, write `require 1 gateway`"
                                       : "; nothing is unlimited";
  }

  Checked range(const Value& value) {
    const bool has_ends = value.kind == Kind::range;
    const Checked least = quantity(has_ends ? value.parts->front() : value);
    const Checked most = has_ends ? quantity(value.parts->back()) : least;
    if (!least || !most) return {};
    if (most->number < least->number) {
      return refuse({Code::out_of_range, value.span, "this range is empty",
                     fmt::format("write `{}..{}`", most->number, least->number)});
    }
    if (most->number == 0) {
      return refuse({Code::out_of_range, value.span, "this allows no file at all",
                     "write `0..1` to make it optional, or remove the block"});
    }
    return SettingValue{least->number, most->number};
  }

  Checked choice(const Value& value) {
    if (!check_not_hiding(*checker_, value)) return {};
    const auto choices = split(setting_->choices, ' ');
    const std::string hint = fmt::format(
        "write `{}`", join(std::vector<std::string>(choices.begin(), choices.end()), "` or `"));
    if (value.kind != Kind::name) {
      report_mismatch(*checker_, *scope_, value, "a bare word",
                      std::ranges::count(choices, value.text) > 0 ? without_quotes(value) : hint);
      return {};
    }
    if (const auto found = std::ranges::find(choices, value.text); found != choices.end()) {
      return SettingValue{.number = static_cast<std::uint64_t>(found - choices.begin()),
                          .words = {std::string(value.text)}};
    }
    report_unknown_name(*checker_, value, choices, hint);
    return {};
  }

  Checked image(const Value& value) {
    if (value.kind != Kind::string || value.text == "host" || value.text == "pinned") {
      const Checked chosen = choice(value);
      if (!chosen) return {};
      return SettingValue{chosen->number};
    }
    if (!value.text.starts_with("sha256:")) {
      return refuse({Code::bad_digest, value.span,
                     "a policy names an image only by its digest, because a tag can move",
                     "write `pinned`, and give the name to `--image`"});
    }
    Checked digest = typed_word(as_digest, value);
    if (digest) digest->number = static_cast<std::uint64_t>(ImageKind::pinned);
    return digest;
  }

  Checked set_of_words(const Value& value) {
    if (value.items().empty()) {
      return refuse({Code::out_of_range, value.span, "this list is empty", "name at least one"});
    }
    std::set<std::string> words;
    bool is_valid = checker_->spend(4 * value.items().size(), value.span);
    for (const Value& item : value.items()) {
      const Checked word = member(item);
      if (word) words.insert(word->words[0]);
      is_valid &= word.has_value();
    }
    if (!is_valid) return {};
    return SettingValue{.words = {words.begin(), words.end()}};
  }

  Checked choice_or_words(const Value& value) {
    if (setting_->type == Type::query && value.items().empty()) return SettingValue{};
    if (value.kind != Kind::name) return set_of_words(value);
    const Checked chosen = choice(value);
    if (!chosen) return {};
    return SettingValue{chosen->number};
  }

  Checked port(const Value& item) {
    const Checked number =
        check_setting(*checker_, *scope_, *find_setting(Block::network, "port"), item);
    return number ? one_word(std::to_string(number->number)) : number;
  }

  Checked member(const Value& item) {
    if (setting_->type == Type::ports) return port(item);
    if (setting_->type == Type::addresses) return typed_word(as_address_range, item);
    if (setting_->type == Type::query) return typed_word(as_query_name, item);
    if (setting_->type == Type::names) return text(item);
    if (setting_->type == Type::paths)
      return one_word(as_path(*checker_, *scope_, item, PathStyle::absolute));
    if (setting_->type == Type::choices) return choice(item);
    if (setting_->type == Type::files) return code_file(item);
    return one_word(as_path(*checker_, *scope_, item, PathStyle::relative_pattern));
  }

  Checked file(const Value& value) {
    if (!has_kind(value, Kind::string)) return {};
    return one_word(resolve_file_name(*checker_, value.text, value.span, value.written_in));
  }

  Checked code_file(const Value& value) {
    Checked name = file(value);
    if (name)
      checker_->code_named_by[name->words[0]].insert(checker_->module_of(value.written_in).name);
    return name;
  }

  Checked frozen_text(const Value& value, const FrozenText& kind) {
    const Checked name = file(value);
    if (!name || checker_->has_stopped()) return {};
    const FrozenSource source{setting_->name, name->words[0],
                              checker_->module_of(value.written_in).name};
    auto& known = checker_->frozen_texts;
    if (!known.contains(source)) known[source] = read_frozen_text(*checker_, source, kind);
    const Result<std::string>& text = known[source];
    if (!text) {
      checker_->report_unread(
          text.error(), kind.code, value.span,
          text.error().system_code != 0
              ? fmt::format("name {}, relative to the folder of this one", kind.what)
              : std::string(kind.correction));
      return {};
    }
    if (!checker_->spend(text->size() / 8, value.span)) return {};
    checker_->frozen_texts_named.emplace(value.span, source);
    return one_word(*text);
  }

  Checked command(const Value& value) {
    if (!has_kind(value, Kind::list)) return {};
    if (value.items().empty() || value.items().size() > command_word_limit) {
      return refuse({Code::out_of_range, value.span,
                     fmt::format("a command has from 1 to {} words", command_word_limit),
                     "write the program and its arguments, as in `[\"python3\", \"/code/x.py\"]`"});
    }
    SettingValue command;
    for (const Value& item : value.items()) {
      const Checked word = variable(item, "an argument");
      if (!word || !checker_->spend(4 + item.text.size() / 8, value.span)) return {};
      command.words.push_back(word->words[0]);
    }
    return command;
  }

  Checked arguments(const Value& value) {
    if (!has_kind(value, Kind::list) || !check_not_hiding(*checker_, value)) return {};
    if (value.items().size() > argument_pattern_limit) {
      return refuse({Code::compiler_limit, value.span,
                     fmt::format("`arguments` has at most {} items", argument_pattern_limit),
                     "end the list with `rest`"});
    }
    SettingValue allowed;
    for (const Value& item : value.items()) {
      if (allowed.number != 0) {
        return refuse({Code::bad_arguments, item.span, "nothing can follow `rest`",
                       "write `any` for one argument of any kind"});
      }
      const Checked word = item.kind == Kind::name ? choice(item) : argument_pattern(item);
      if (!word) return {};
      if (item.kind != Kind::name) {
        allowed.words.push_back(word->words[0]);
      } else if (item.text == "any") {
        allowed.words.emplace_back(1, '\0');
      } else {
        allowed.number = 1;
      }
    }
    return allowed;
  }

  Checked argument_pattern(const Value& value) {
    if (!has_kind(value, Kind::string)) return {};
    if (const auto checked = check_argument_pattern(value.text); !checked) {
      return refuse({Code::bad_arguments, value.span, checked.error().message,
                     "`*` matches inside one segment, `**` stands alone, and `[*]` is a star"});
    }
    return one_word(std::string(value.text));
  }

  Checked action(const Value& value) {
    if (!check_not_hiding(*checker_, value)) return {};
    const auto choices = split(setting_->choices, ' ');
    if (value.kind == Kind::name && !find_error_number(value.text)) {
      if (std::ranges::count(choices, value.text) > 0) return choice(value);
      std::vector<std::string_view> words = error_names();
      words.insert(words.end(), choices.begin(), choices.end());
      report_unknown_name(*checker_, value, words,
                          "write an errno such as `EPERM` to deny, or `kill`, `log` or `allow`");
      return {};
    }
    const auto number = as_error_number(*checker_, *scope_, value);
    if (!number) return {};
    return SettingValue{*number};
  }

  Checker* checker_;
  const Scope* scope_;
  const SettingInfo* setting_;
};

// The table's defaults are single literals, which need no parser.
Value read_literal(std::string_view text) {
  if (text.starts_with('"')) return {.kind = Kind::string, .text = text.substr(1, text.size() - 2)};
  if (text == "false") return {.kind = Kind::boolean};
  if (text[0] > '9') return {.kind = Kind::name, .text = text};
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return parse_number(text, {}).value_or(Value{});
  return with_parts({.kind = Kind::range},
                    {read_literal(text.substr(0, dots)), read_literal(text.substr(dots + 2))});
}

}  // namespace

std::optional<SettingValue> check_setting(Checker& checker, const Scope& scope,
                                          const SettingInfo& setting, const Value& value) {
  return SettingChecker(checker, scope, setting).check(value);
}

std::optional<Integer> as_quantity(Checker& checker, const Scope& scope, const SettingInfo& setting,
                                   const Value& value) {
  if (setting.type == Type::cores && value.is_number()) {
    if (value.number * 1000 % value.denominator() == 0) {
      return value.number * 1000 / value.denominator();
    }
    checker.report({Code::bad_number, value.span, "cores are counted in thousandths",
                    "write at most three decimals"});
    return std::nullopt;
  }
  Kind kind = Kind::integer;
  if (setting.type == Type::size) kind = Kind::size;
  if (setting.type == Type::duration) kind = Kind::duration;
  if (!check_kind(checker, scope, value, kind)) return std::nullopt;
  return value.number;
}

SettingValue default_of(Checker& checker, const SettingInfo& setting) {
  // It is missing only if the budget has run out, and then no policy is made.
  return check_setting(checker, {&checker.modules().front()}, setting,
                       read_literal(setting.default_text))
      .value_or(SettingValue{.words = {""}});
}

}  // namespace policyc::compiler
