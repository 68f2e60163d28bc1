// A table of the pairs of bytes that can begin a secret skips nearly all text. From each such pair
// a partial match is followed byte by byte. How many are alive at once depends on how far a secret
// overlaps itself, and not on the text.
#include "runtime/format/redaction.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "runtime/format/base64.h"

namespace policyc {
namespace {

using After = PartialMatch::After;

enum class Alphabet : std::uint8_t { plain, base64, hex };

struct Form {
  std::string secret;
  Alphabet alphabet;
  std::string text;
};

// Many lines end in one or two characters of some encoded form, and must not wait for the next
// line. So a wrapped form with fewer than this on its first line is masked from its second.
constexpr std::uint32_t least_held_over_a_line = 3;

constexpr std::string_view lower_digits = "0123456789abcdef";
constexpr std::string_view upper_digits = "0123456789ABCDEF";

unsigned high_half(char byte) { return static_cast<unsigned char>(byte) >> 4U; }
unsigned low_half(char byte) { return static_cast<unsigned char>(byte) & 15U; }
bool is_digit_of(unsigned half, char byte) {
  return byte == lower_digits[half] || byte == upper_digits[half];
}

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

std::vector<std::string> spellings_of(const Form& form) {
  const std::string& text = form.text;
  if (form.alphabet == Alphabet::base64)
    return {text, replaced(replaced(text, '+', "-"), '/', "_"), replaced(text, '/', "\\/")};
  if (form.alphabet == Alphabet::hex) return {text};
  const std::string unreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  const std::string json = replaced(replaced(text, '\\', "\\\\"), '"', "\\\"");
  std::vector<std::string> spellings{text, json, replaced(json, '/', "\\/"),
                                     in_digits(text, upper_digits)};
  for (const std::string_view digits : {lower_digits, upper_digits}) {
    for (const std::string& kept : {std::string(), unreserved, unreserved + "/"})
      spellings.push_back(in_digits(text, digits, "%", kept));
    spellings.push_back(replaced(in_digits(text, digits, "%", unreserved + " "), ' ', "+"));
  }
  return spellings;
}

bool stands_for(char byte, char wanted, Alphabet alphabet) {
  if (byte == wanted) return true;
  switch (alphabet) {
    case Alphabet::plain:
      return wanted == ' ' && byte == '+';
    case Alphabet::base64:
      return (wanted == '+' && byte == '-') || (wanted == '/' && byte == '_');
    case Alphabet::hex:
      return wanted >= 'a' && byte == wanted - 'a' + 'A';
  }
  return false;
}

// Adds to `next` whatever `match` can become by reading `byte`, which lies at `place`.
void step(const Form& form, PartialMatch match, char byte, std::size_t place,
          std::vector<PartialMatch>& next) {
  const char wanted = form.text[match.matched];
  const bool may_wrap = form.alphabet != Alphabet::plain && match.matched > 0;
  const auto reach = [&](bool condition, After after) {
    if (!condition) return;
    const bool is_break = after == After::line_break || after == After::carriage_return;
    next.push_back({match.form, match.matched + (after == After::character ? 1 : 0), after,
                    is_break && match.matched < least_held_over_a_line ? place + 1 : match.start});
  };
  switch (match.after) {
    case After::character:
      reach(may_wrap && byte == '\r', After::carriage_return);
      reach(may_wrap && byte == '\n', After::line_break);
      [[fallthrough]];
    case After::line_break:
      reach(stands_for(byte, wanted, form.alphabet), After::character);
      reach(byte == '%', After::escape_prefix);
      return reach(byte == '\\', After::backslash);
    case After::carriage_return:
      return reach(byte == '\n', After::line_break);
    case After::backslash:
      reach(byte == wanted && (byte == '/' || byte == '"' || byte == '\\'), After::character);
      return reach(byte == 'u', After::backslash_u);
    case After::backslash_u:
      return reach(byte == '0', After::backslash_u0);
    case After::backslash_u0:
      return reach(byte == '0', After::escape_prefix);
    case After::escape_prefix:
      return reach(is_digit_of(high_half(wanted), byte), After::first_digit);
    case After::first_digit:
      return reach(is_digit_of(low_half(wanted), byte), After::character);
  }
}

// Of matches that differ only in their start, keeps the earliest.
void merge_equals(std::vector<PartialMatch>& matches) {
  const auto state = [](const PartialMatch& match) {
    return std::tuple(match.form, match.matched, match.after);
  };
  std::ranges::sort(
      matches, {}, [&](const PartialMatch& match) { return std::pair(state(match), match.start); });
  matches.erase(std::ranges::unique(matches, {}, state).begin(), matches.end());
}

std::uint16_t pair_at(const char* bytes) {
  std::uint16_t pair = 0;
  std::memcpy(&pair, bytes, sizeof pair);
  return pair;
}

}  // namespace

struct SecretForms {
  std::vector<Form> all;
  std::array<std::uint8_t, 1U << 16U> is_opening{};  // by `pair_at`
  // A "%" or a backslash in a value can be read in two ways, so matches can multiply.
  bool is_ambiguous = false;

  void add(Form form) {
    std::vector<PartialMatch> started;
    std::vector<PartialMatch> continued;
    for (int first = 0; first < 256; ++first) {
      started.clear();
      step(form, {}, static_cast<char>(first), 0, started);
      for (int second = 0; second < 256 && !started.empty(); ++second) {
        const std::array pair{static_cast<char>(first), static_cast<char>(second)};
        continued.clear();
        for (const PartialMatch& match : started) step(form, match, pair[1], 1, continued);
        if (!continued.empty()) is_opening[pair_at(pair.data())] = 1;
      }
    }
    is_ambiguous = is_ambiguous || form.text.find_first_of("%\\") != std::string::npos;
    all.push_back(std::move(form));
  }

  // The last byte may open a secret with whatever follows it.
  [[nodiscard]] bool may_open(std::string_view bytes, std::size_t at) const {
    return at + 1 >= bytes.size() || is_opening[pair_at(bytes.data() + at)] != 0;
  }

  [[nodiscard]] std::size_t next_opening(std::string_view bytes, std::size_t at) const {
    constexpr std::size_t stride = 8;
    for (; at + stride < bytes.size(); at += stride) {
      unsigned any = 0;
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < stride; ++lane)
        any |= is_opening[pair_at(bytes.data() + at + lane)];
      if (any != 0) break;
    }
    while (!may_open(bytes, at)) ++at;
    return at;
  }
};

Redactor::Redactor(const std::vector<SecretValue>& secrets) {
  if (secrets.empty()) return;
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
  forms_ = std::move(forms);
}

void Redactor::advance(char byte, std::size_t place, char* text) {
  advanced_.clear();
  for (const PartialMatch& match : matches_)
    step(forms_->all[match.form], match, byte, place, advanced_);
  if (forms_->is_ambiguous) merge_equals(advanced_);
  matches_.clear();
  for (const PartialMatch& match : advanced_) {
    const Form& form = forms_->all[match.form];
    if (match.matched < form.text.size()) {
      matches_.push_back(match);
      continue;
    }
    found_.insert(form.secret);
    const auto is_masked = [&](char old) {
      return form.alphabet == Alphabet::plain || (old != '\r' && old != '\n');
    };
    std::replace_if(text + match.start, text + place + 1, is_masked, '*');
  }
}

void Redactor::feed(std::string_view bytes, std::string& clean) {
  const std::size_t origin = clean.size();
  const std::size_t held = held_.size();
  clean.append(held_).append(bytes);
  if (is_idle()) return;

  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (matches_.empty()) at = forms_->next_opening(bytes, at);
    if (forms_->may_open(bytes, at)) {
      for (std::uint32_t form = 0; form < forms_->all.size(); ++form)
        matches_.push_back({.form = form, .start = held + at});
    }
    advance(bytes[at], held + at, clean.data() + origin);
  }

  std::size_t settled = held + bytes.size();
  for (const PartialMatch& match : matches_) settled = std::min(settled, match.start);
  for (PartialMatch& match : matches_) match.start -= settled;
  held_.assign(clean, origin + settled);
  clean.resize(origin + settled);
}

void Redactor::finish(std::string& clean) {
  clean += held_;
  held_.clear();
  matches_.clear();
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
