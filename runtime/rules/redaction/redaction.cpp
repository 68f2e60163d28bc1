// A job chooses much of the text, and can see how long the search takes and what it holds back. So
// neither may depend on how nearly the text matches, or a secret could be guessed letter by letter.
// Each run of characters that a secret could be written in is brought to one spelling, and a
// rolling hash compares every window of it with each whole form. All that shows is a secret's
// length, and whether it has characters beyond those of a usual token.
#include "runtime/rules/redaction/redaction.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <tuple>

#include "runtime/base/base64.h"

namespace policyc {
namespace {

enum class Alphabet : std::uint8_t { plain, base64, hex };

struct Form {
  std::string secret;
  Alphabet alphabet;
  std::string text;
};

// A form as it is compared.
struct Target {
  std::string secret;
  std::string letters;
  std::uint64_t hash = 0;
  std::uint64_t shift = 1;  // the multiplier, to the power of the length
};

constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
constexpr std::size_t longest_escape = 6;  // "\u0041"
// A shorter run at the end of a line is not taken for wrapped base64 or hex, so it does not wait.
constexpr std::size_t shortest_wrapped_line = 32;
// Longer input is searched in parts, which bounds the memory.
constexpr std::size_t part_size = 32UL * 1024;

constexpr std::string_view lower_digits = "0123456789abcdef";
constexpr std::string_view upper_digits = "0123456789ABCDEF";

unsigned high_half(char byte) { return static_cast<unsigned char>(byte) >> 4U; }
unsigned low_half(char byte) { return static_cast<unsigned char>(byte) & 15U; }
bool is_break(char byte) { return byte == '\n' || byte == '\r'; }

bool is_base64(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         (byte >= '0' && byte <= '9') || byte == '+' || byte == '/' || byte == '-' || byte == '_';
}

bool is_usual(char byte) { return is_base64(byte) || std::string_view("=.~%\\").contains(byte); }

// Each byte that is not `kept` becomes `prefix` and two digits.
std::string in_digits(std::string_view bytes, std::string_view digits, std::string_view prefix = "",
                      std::string_view kept = "") {
  std::string text;
  for (const char byte : bytes) {
    if (kept.contains(byte)) {
      text += byte;
    } else {
      text.append(prefix).append({digits[high_half(byte)], digits[low_half(byte)]});
    }
  }
  return text;
}

// The characters that depend on `value` alone, when `before` other bytes precede it.
std::string base64_after(std::size_t before, const std::string& value) {
  const std::size_t first = (before * 8 + 5) / 6;
  const std::size_t end = (before + value.size()) * 8 / 6;
  return encode_base64(std::string(before, '\0') + value).substr(first, end - first);
}

std::string replaced(std::string_view text, char old, std::string_view replacement) {
  std::string result;
  for (const char& byte : text) result += byte == old ? replacement : std::string_view(&byte, 1);
  return result;
}

std::string in_json(std::string_view text) {
  return replaced(replaced(text, '\\', "\\\\"), '"', "\\\"");
}

std::vector<std::string> spellings_of(const Form& form) {
  const std::string& text = form.text;
  if (form.alphabet == Alphabet::base64)
    return {text, replaced(replaced(text, '+', "-"), '/', "_"), replaced(text, '/', "\\/")};
  if (form.alphabet == Alphabet::hex) return {text};
  const std::string unreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  const std::string json = in_json(text);
  std::vector<std::string> spellings{text, json, replaced(json, '/', "\\/"),
                                     in_digits(text, upper_digits)};
  for (const std::string_view digits : {lower_digits, upper_digits}) {
    for (const std::string& kept : {std::string(), unreserved, unreserved + "/"})
      spellings.push_back(in_digits(text, digits, "%", kept));
    spellings.push_back(replaced(in_digits(text, digits, "%", unreserved + " "), ' ', "+"));
  }
  return spellings;
}

// One letter for both cases, both base64 alphabets, and a space as forms encode it.
constexpr auto folded = [] {
  std::array<char, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte)
    table[byte] = static_cast<char>(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
  table['-'] = table[' '] = '+';
  table['_'] = '/';
  return table;
}();

// The character that `text` starts with, and the length of its spelling.
std::pair<char, std::size_t> unescape_first(std::string_view text) {
  if (text.size() >= 2 && text[0] == '\\' && std::string_view("/\"\\").contains(text[1]))
    return {text[1], 2};
  const std::size_t prefix = text[0] == '%' ? 1 : text.starts_with("\\u00") ? 4 : 0;
  if (prefix == 0 || text.size() < prefix + 2) return {text[0], 1};
  unsigned char value = 0;
  const char* const end = text.data() + prefix + 2;
  if (std::from_chars(end - 2, end, value, 16).ptr != end) return {text[0], 1};
  return {static_cast<char>(value), prefix + 2};
}

// Text without line breaks, and folded. The arrays only grow, and are valid up to `count`.
struct Reading {
  std::size_t count = 0;
  std::string letters;
  std::vector<std::size_t> starts;    // of each letter in the text, and then its end
  std::vector<std::uint64_t> hashes;  // of the letters before each

  void read(std::string_view text, bool unescapes) {
    if (letters.size() <= text.size()) {
      letters.resize(text.size() + 1);
      starts.resize(letters.size());
      hashes.resize(letters.size());
    }
    const std::tuple arrays{letters.data(), starts.data(), hashes.data()};
    const auto [letter, start, hash_before] = arrays;
    std::size_t made = 0;
    std::uint64_t hash = 0;
    for (std::size_t at = 0; at < text.size();) {
      const auto [byte, length] =
          unescapes ? unescape_first(text.substr(at)) : std::pair(text[at], 1UL);
      if (!is_break(byte)) {
        const char same = folded[static_cast<unsigned char>(byte)];
        letter[made] = same;
        start[made] = at;
        hash_before[++made] = hash = hash * multiplier + static_cast<unsigned char>(same);
      }
      at += length;
    }
    start[made] = text.size();
    count = made;
  }
};

}  // namespace

struct SecretForms {
  std::vector<Form> all;
  std::vector<Target> targets;
  std::array<bool, 256> is_in_runs{};
  std::size_t shortest = SIZE_MAX;
  std::size_t longest = 0;

  void add_targets(const std::string& secret, std::string_view text) {
    Reading reading;
    // An encoder may leave a secret's own "%41" alone while it escapes the rest.
    for (const bool unescapes : {false, true}) {
      reading.read(text, unescapes);
      if (unescapes && reading.count == text.size()) continue;
      Target target{secret, reading.letters.substr(0, reading.count),
                    reading.hashes[reading.count]};
      for (std::size_t count = 0; count < target.letters.size(); ++count)
        target.shift *= multiplier;
      shortest = std::min(shortest, std::max<std::size_t>(target.letters.size(), 1));
      longest = std::max(longest, target.letters.size());
      targets.push_back(std::move(target));
    }
  }

  void add(Form form) {
    add_targets(form.secret, form.text);
    // JSON escapes a secret's own "\/" and leaves its "%41", so neither reading above is the same.
    if (form.text.contains('\\') && form.text.contains('%'))
      add_targets(form.secret, in_json(form.text));
    const bool is_wide = !std::ranges::all_of(form.text, is_usual);
    for (std::size_t byte = 0; byte < is_in_runs.size(); ++byte) {
      const char letter = static_cast<char>(byte);
      is_in_runs[byte] = is_in_runs[byte] || is_wide || is_usual(letter) || is_break(letter);
    }
    all.push_back(std::move(form));
  }

  [[nodiscard]] bool is_in_run(char byte) const {
    return is_in_runs[static_cast<unsigned char>(byte)];
  }

  // The first run from `at` on that is long enough. Windows are read backwards, to skip most text.
  [[nodiscard]] std::string_view next_run(std::string_view text, std::size_t at) const {
    while (at + shortest <= text.size()) {
      std::size_t end = at + shortest;
      std::size_t start = end;
      while (start > at && is_in_run(text[start - 1])) --start;
      if (start == at) {
        while (end < text.size() && is_in_run(text[end])) ++end;
        return text.substr(at, end - at);
      }
      at = start;
    }
    return {};
  }

  // Where the end of `text` starts that more text could make into a secret.
  [[nodiscard]] std::size_t unsettled_from(std::string_view text) const {
    std::size_t start = text.size();
    // The line before a break must stay in sight, or the break would later seem to end the run.
    for (std::size_t room = longest + longest_escape + shortest_wrapped_line;
         room > 0 && start > 0 && is_in_run(text[start - 1]); --room, --start) {
      const char byte = text[start - 1];
      if (is_break(byte) && !ends_in_wrapped_line(text.substr(0, start))) break;
      if (is_break(byte)) room += 1;
      if (byte == '%') room += 2;
      if (byte == '\\') room += longest_escape - 1;
      if (text.size() - start > 2 * longest * longest_escape + shortest_wrapped_line) break;
    }
    return start;
  }

  static bool ends_in_wrapped_line(std::string_view text) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    if (text.ends_with('\r')) text.remove_suffix(1);
    return text.size() >= shortest_wrapped_line &&
           std::ranges::all_of(text.substr(text.size() - shortest_wrapped_line), is_base64);
  }
};

std::string basic_credentials(const std::string& user, const std::string& password) {
  return encode_base64(user + ":" + password);
}

void add_values_to_mask(std::vector<SecretValue>& values, const SecretValue& secret,
                        const std::optional<std::string>& basic_user) {
  values.push_back(secret);
  if (basic_user) values.push_back({secret.name, basic_credentials(*basic_user, secret.value)});
}

Redactor::Redactor(const std::vector<SecretValue>& secrets) {
  auto forms = std::make_shared<SecretForms>();
  const auto add = [&](const std::string& name, Alphabet alphabet, std::string text) {
    if (text.size() >= 2) forms->add({name, alphabet, std::move(text)});
  };
  for (const auto& [name, value] : secrets) {
    if (value.empty()) continue;
    add(name, Alphabet::plain, value);
    add(name, Alphabet::hex, in_digits(value, lower_digits));
    for (std::size_t before = 0; before < 3; ++before)
      add(name, Alphabet::base64, base64_after(before, value));
    if (value.size() % 3 != 0) add(name, Alphabet::base64, encode_base64(value));
  }
  if (!forms->all.empty()) forms_ = std::move(forms);
}

void Redactor::mask(std::string_view text, char* copy) {
  Reading reading;
  for (auto run = forms_->next_run(text, 0); !run.empty();) {
    const auto offset = static_cast<std::size_t>(run.data() - text.data());
    // Both, since a "%" before a secret would swallow its first letters.
    for (const bool unescapes : {false, true}) {
      if (unescapes && !run.contains('%') && !run.contains('\\')) break;
      reading.read(run, unescapes);
      for (const Target& target : forms_->targets) {
        const std::size_t length = target.letters.size();
        const std::uint64_t* const hashes = reading.hashes.data();
        for (std::size_t end = length; end <= reading.count; ++end) {
          if (hashes[end] - hashes[end - length] * target.shift != target.hash) continue;
          if (reading.letters.compare(end - length, length, target.letters) != 0) continue;
          found_.insert(target.secret);
          std::replace_if(copy + offset + reading.starts[end - length],
                          copy + offset + reading.starts[end], std::not_fn(is_break), '*');
        }
      }
    }
    run = forms_->next_run(text, offset + run.size());
  }
}

void Redactor::feed(std::string_view bytes, std::string& clean) {
  if (is_idle()) {
    clean += bytes;
    return;
  }
  clean.reserve(clean.size() + held_.size() + bytes.size());
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, part_size);
    bytes.remove_prefix(part.size());
    const std::size_t origin = clean.size();
    clean.append(held_masked_).append(part);
    held_ += part;
    mask(held_, clean.data() + origin);
    const std::size_t settled = forms_->unsettled_from(held_);
    held_ = held_.substr(settled);
    held_masked_.assign(clean, origin + settled);
    clean.resize(origin + settled);
  }
}

void Redactor::finish(std::string& clean) {
  clean += held_masked_;
  held_.clear();
  held_masked_.clear();
}

std::string Redactor::masked(std::string_view text) const {
  Redactor fresh;
  fresh.forms_ = forms_;
  std::string clean;
  fresh.feed(text, clean);
  fresh.finish(clean);
  return clean;
}

std::vector<SecretValue> Redactor::spellings() const {
  if (is_idle()) return {};
  std::set<std::pair<std::string, std::string>> distinct;
  for (const Form& form : forms_->all) {
    for (std::string& text : spellings_of(form)) distinct.emplace(form.secret, std::move(text));
  }
  std::vector<SecretValue> spellings;
  spellings.reserve(distinct.size());
  for (const auto& [name, text] : distinct) spellings.push_back({name, text});
  return spellings;
}

}  // namespace policyc
