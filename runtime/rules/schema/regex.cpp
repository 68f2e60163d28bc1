// The two dialects look alike but differ in what `.`, `\s`, `[]`, `[[:alpha:]]` and `\A` mean, so
// no text is passed through unread. Each piece is read as ECMA-262 and written anew:
//
//   ^a.[\u00e9-]   becomes   ^\x{61}[^\n\r\x{2028}\x{2029}][\x{e9}\x{2d}]
#include "runtime/rules/schema/regex.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t regex_length_limit = 4096;
constexpr std::uint32_t repetition_limit = 1000;  // RE2's own

constexpr std::string_view any_character = R"(\x00-\x{10ffff})";
constexpr std::string_view spaces = R"(\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029})"
                                    R"(\x{202f}\x{205f}\x{3000}\x{feff})";
constexpr std::string_view non_spaces =
    R"(\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e})"
    R"(\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff})";

using Translation = std::pair<std::string_view, std::string_view>;

constexpr auto set_escapes = std::to_array<Translation>(
    {{"d", "\\d"}, {"D", "\\D"}, {"w", "\\w"}, {"W", "\\W"}, {"s", spaces}, {"S", non_spaces}});
constexpr auto control_escapes = std::to_array<std::pair<std::string_view, char32_t>>(
    {{"b", '\b'}, {"t", '\t'}, {"n", '\n'}, {"v", '\v'}, {"f", '\f'}, {"r", '\r'}});
constexpr auto operators = std::to_array<Translation>({{".", R"([^\n\r\x{2028}\x{2029}])"},
                                                       {"\\b", "\\b"},
                                                       {"^", "^"},
                                                       {"$", "$"},
                                                       {"|", "|"},
                                                       {"*", "*"},
                                                       {"+", "+"},
                                                       {"?", "?"},
                                                       {")", ")"}});
// `C` is missing because RE2 leaves unassigned characters out of it.
constexpr auto categories = std::to_array<Translation>({{"Letter", "L"},
                                                        {"Uppercase_Letter", "Lu"},
                                                        {"Lowercase_Letter", "Ll"},
                                                        {"Titlecase_Letter", "Lt"},
                                                        {"Modifier_Letter", "Lm"},
                                                        {"Other_Letter", "Lo"},
                                                        {"Mark", "M"},
                                                        {"Nonspacing_Mark", "Mn"},
                                                        {"Spacing_Mark", "Mc"},
                                                        {"Enclosing_Mark", "Me"},
                                                        {"Number", "N"},
                                                        {"Decimal_Number", "Nd"},
                                                        {"digit", "Nd"},
                                                        {"Letter_Number", "Nl"},
                                                        {"Other_Number", "No"},
                                                        {"Punctuation", "P"},
                                                        {"Connector_Punctuation", "Pc"},
                                                        {"Dash_Punctuation", "Pd"},
                                                        {"Open_Punctuation", "Ps"},
                                                        {"Close_Punctuation", "Pe"},
                                                        {"Initial_Punctuation", "Pi"},
                                                        {"Final_Punctuation", "Pf"},
                                                        {"Other_Punctuation", "Po"},
                                                        {"Symbol", "S"},
                                                        {"Math_Symbol", "Sm"},
                                                        {"Currency_Symbol", "Sc"},
                                                        {"Modifier_Symbol", "Sk"},
                                                        {"Other_Symbol", "So"},
                                                        {"Separator", "Z"},
                                                        {"Space_Separator", "Zs"},
                                                        {"Line_Separator", "Zl"},
                                                        {"Paragraph_Separator", "Zp"},
                                                        {"Control", "Cc"},
                                                        {"Format", "Cf"},
                                                        {"Private_Use", "Co"}});

bool is_digit(char character) { return character >= '0' && character <= '9'; }
bool is_letter(char character) { return (character | 0x20) >= 'a' && (character | 0x20) <= 'z'; }

// One character or a set of them, as RE2 writes it between brackets.
struct Atom {
  std::string text;
  bool is_set = false;
};

Atom character_atom(char32_t value) {
  return {fmt::format("\\x{{{:x}}}", static_cast<std::uint32_t>(value))};
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  Result<std::string> translate() {
    std::string translated;
    while (!rest_.empty()) translated += TRY(piece());
    return translated;
  }

 private:
  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  [[nodiscard]] char next() const { return rest_.empty() ? '\0' : rest_.front(); }

  // With a `length`, exactly that many digits.
  std::optional<std::uint32_t> take_number(int base, std::size_t length = 0) {
    const std::string_view digits = length == 0 ? rest_ : rest_.substr(0, length);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    const auto taken = static_cast<std::size_t>(end - digits.begin());
    if (error != std::errc() || taken < length) return std::nullopt;
    rest_.remove_prefix(taken);
    return value;
  }

  Result<std::string_view> take_until(char closer) {
    const std::size_t end = rest_.find(closer);
    if (end == std::string_view::npos) return fail("a closing `{}` is missing", closer);
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return taken;
  }

  Result<std::string> piece() {
    for (const auto& [written, translated] : operators) {
      if (take(written)) return std::string(translated);
    }
    if (take("(")) return group_opening();
    if (take("[")) return character_class();
    if (take("{")) return repetition();
    const Atom single = TRY(atom());
    return single.is_set ? '[' + single.text + ']' : single.text;
  }

  Result<std::string> group_opening() {
    if (take("?=") || take("?!") || take("?<=") || take("?<!")) {
      return fail("look-ahead and look-behind are not supported");
    }
    if (take("?<")) {
      TRY(take_until('>'));
    } else if (!take("?:") && next() == '?') {
      return fail("`(?` must be followed by `:` or `<name>`; flags are not supported");
    }
    return "(?:";
  }

  Result<std::string> repetition() {
    if (!is_digit(next()) && next() != ',') return character_atom('{').text;
    const auto least = take_number(10);
    const auto most = take(",") ? take_number(10) : least;
    if (!least || !take("}")) return fail("a repetition is written {{2}}, {{2,}} or {{2,5}}");
    if (std::max(*least, most.value_or(0)) > repetition_limit) {
      return fail("a repetition may count to {} at most", repetition_limit);
    }
    return fmt::format("{{{},{}}}", *least, most ? std::to_string(*most) : "");
  }

  Result<std::string> character_class() {
    const bool negated = take("^");
    if (take("]")) return fmt::format("[{}{}]", negated ? "" : "^", any_character);
    std::string translated = negated ? "[^" : "[";
    while (!take("]")) {
      if (rest_.empty()) return fail("a closing `]` is missing");
      const Atom first = TRY(atom());
      translated += first.text;
      if (rest_.starts_with("-]") || !take("-")) continue;
      const Atom last = TRY(atom());
      // Beside a set, as in [\w-.], the dash is a plain character.
      translated += (first.is_set || last.is_set ? "\\-" : "-") + last.text;
    }
    return translated + ']';
  }

  Result<Atom> atom() { return take("\\") ? escape() : literal(); }

  Result<Atom> literal() {
    const auto character = decode_utf8(rest_);
    if (!character) return fail("it ends too early");
    rest_.remove_prefix(character->length);
    return character_atom(character->value);
  }

  Result<Atom> escape() {
    for (const auto& [letter, set] : set_escapes) {
      if (take(letter)) return Atom{std::string(set), true};
    }
    for (const auto& [letter, value] : control_escapes) {
      if (take(letter)) return character_atom(value);
    }
    if (take("p{")) return property('p');
    if (take("P{")) return property('P');
    if (take("u")) return unicode_escape();
    if (take("x")) {
      const auto value = take_number(16, 2);
      if (!value) return fail("`\\x` needs two hexadecimal digits");
      return character_atom(*value);
    }
    if (take("c")) {
      const char letter = next();
      if (!is_letter(letter)) return fail("`\\c` needs a letter");
      rest_.remove_prefix(1);
      return character_atom(static_cast<char32_t>(letter % 32));
    }
    if (take("0") && !is_digit(next())) return character_atom(0);
    if (is_digit(next()) || next() == 'k') {
      return fail("back-references and octal escapes are not supported");
    }
    if (is_letter(next())) return fail("`\\{}` is not supported", next());
    return literal();
  }

  Result<Atom> unicode_escape() {
    const bool braced = take("{");
    auto value = take_number(16, braced ? 0 : 4);
    if (!value || (braced && !take("}"))) return fail("`\\u` is written \\u00e9 or \\u{{e9}}");
    if (*value >= 0xd800 && *value < 0xe000) {
      const std::uint32_t low = take("\\u") ? take_number(16, 4).value_or(0) : 0;
      if (braced || *value >= 0xdc00 || low < 0xdc00 || low >= 0xe000) {
        return fail("half of a surrogate pair matches no character");
      }
      value = 0x10000 + ((*value - 0xd800) << 10) + (low - 0xdc00);
    }
    return character_atom(*value);
  }

  Result<Atom> property(char letter) {
    const bool script = take("Script=") || take("sc=");
    if (!script && !take("General_Category=")) take("gc=");
    const std::string_view name = TRY(take_until('}'));
    const auto named = [&](std::string_view known) {
      return Atom{fmt::format("\\{}{{{}}}", letter, known), true};
    };
    if (script && name.size() > 1 && is_letter(name.front())) return named(name);
    for (const auto& [long_name, short_name] : categories) {
      if (!script && (name == long_name || name == short_name)) return named(short_name);
    }
    return fail("the Unicode property `{}` is not supported", printable(shortened(name, 40)));
  }

  std::string_view rest_;
};

}  // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  if (pattern.size() > regex_length_limit) {
    return fail("it is longer than {} bytes", regex_length_limit);
  }
  const std::string translated = TRY(Translator(pattern).translate());
  Regex regex;
  regex.program_ = std::make_shared<const RE2>(translated, RE2::Quiet);
  if (regex.program_->ok()) return regex;
  // After its colon, RE2's message quotes the translation, which the user never wrote.
  const std::string& message = regex.program_->error();
  return fail("{}", message.substr(0, message.find(':')));
}

bool Regex::occurs_in(std::string_view text) const {
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), *program_);
}

std::size_t Regex::instruction_count() const {
  return static_cast<std::size_t>(program_->ProgramSize());
}

bool is_regex(std::string_view text) {
  // Any sign may be escaped, as it may without the flag `u`.
  static const std::string escape =
      R"(\\(?:[^[:alpha:]]|[bdDsSwWfnrtv]|c[[:alpha:]]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4})"
      R"(|u\{[[:xdigit:]]+\}|[pP]\{[\w=]+\}|k<[\pL\pN_$]+>))";
  static const RE2 assertion(R"([|^$]|\\[bB])");
  static const RE2 look_behind(R"(\(\?<[=!])");
  static const RE2 opening(R"(\((?:\?[:=!]|\?<[\pL_$][\pL\pN_$]*>)?)");
  static const RE2 repetition(R"((?:[*+?]|\{\d+(?:,\d*)?\})\??)");
  static const RE2 atom(R"([^\\\[()]|)" + escape + R"(|\[(?:[^\\\]]|)" + escape + R"()*\])");

  re2::StringPiece rest(text.data(), text.size());
  std::vector<bool> open_groups;  // whether each may be repeated
  bool may_repeat = false;
  while (!rest.empty()) {
    if (RE2::Consume(&rest, repetition)) {
      if (!may_repeat) return false;
      may_repeat = false;
    } else if (rest[0] == '(') {
      open_groups.push_back(!RE2::Consume(&rest, look_behind) && RE2::Consume(&rest, opening));
      may_repeat = false;
    } else if (rest[0] == ')' && !open_groups.empty()) {
      rest.remove_prefix(1);
      may_repeat = open_groups.back();
      open_groups.pop_back();
    } else {
      may_repeat = !RE2::Consume(&rest, assertion);
      if (may_repeat && !RE2::Consume(&rest, atom)) return false;
    }
  }
  return open_groups.empty();
}

}  // namespace policyc
