// Most formats are regular languages, so each is its RFC's grammar as a pattern for RE2, which
// matches in linear time. A pattern is compiled when it is first needed.
#include "runtime/rules/schema/formats.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>

#include "runtime/base/decimal.h"
#include "runtime/base/text.h"
#include "runtime/rules/schema/regex.h"

namespace policyc {

struct SchemaFormat {
  std::string_view name;
  bool (*fits_string)(std::string_view) = nullptr;
  std::string_view least{};  // these two make it a format of whole numbers
  std::string_view most{};
};

namespace {

template <auto Grammar>
bool matches(std::string_view text) {
  static const RE2 pattern{Grammar()};
  return RE2::FullMatch(re2::StringPiece(text.data(), text.size()), pattern);
}

int number_at(std::string_view text, std::size_t start, std::size_t length = 2) {
  int number = 0;
  const std::string_view digits = text.substr(start, length);
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

// RFC 3339, section 5.6 and appendix A.
std::string date() { return R"(\d{4}-\d\d-\d\d)"; }

std::string time() {
  return fmt::format(R"({0}:(?:[0-5]\d|60)(?:\.\d+)?(?:[Zz]|[+-]{0}))",
                     R"((?:[01]\d|2[0-3]):[0-5]\d)");
}

std::string duration() {
  return fmt::format(R"(P(?:(?:\d+D|\d+M(?:\d+D)?|\d+Y(?:\d+M(?:\d+D)?)?)(?:{0})?|{0}|\d+W))",
                     R"(T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S))");
}

bool is_date(std::string_view text) {
  return matches<date>(text) &&
         (std::chrono::year(number_at(text, 0, 4)) / number_at(text, 5) / number_at(text, 8)).ok();
}

// A leap second ends the last minute of a day in UTC.
bool is_time(std::string_view text) {
  if (!matches<time>(text)) return false;
  if (number_at(text, 6) != 60) return true;
  constexpr int day = 24 * 60;
  const auto minutes_at = [&](std::size_t at) {
    return number_at(text, at) * 60 + number_at(text, at + 3);
  };
  const std::size_t sign = text.find_first_of("+-");
  const int offset = sign == text.npos ? 0 : minutes_at(sign + 1) * (text[sign] == '-' ? -1 : 1);
  return (minutes_at(0) - offset + day) % day == day - 1;
}

bool is_date_time(std::string_view text) {
  return text.size() > 11 && (text[10] == 'T' || text[10] == 't') && is_date(text.substr(0, 10)) &&
         is_time(text.substr(11));
}

// RFC 3986, appendix A.
std::string ipv4() {
  return fmt::format(R"({0}(?:\.{0}){{3}})", R"((?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))");
}

std::string ipv6() {
  constexpr std::string_view group = "[[:xdigit:]]{1,4}";
  const auto ending = [&](int count) -> std::string {
    if (count < 2) return std::string(count == 1 ? group : "");
    return fmt::format("(?:{0}:){{{1}}}(?:{0}:{0}|{2})", group, count - 2, ipv4());
  };
  std::string forms = ending(8) + "|::" + ending(7);
  for (int after = 0; after < 7; ++after) {
    forms += fmt::format("|(?:(?:{0}:){{0,{1}}}{0})?::{2}", group, 6 - after, ending(after));
  }
  return "(?:" + forms + ")";
}

// RFC 1123, section 2.1.
std::string hostname() {
  return fmt::format(R"({0}(?:\.{0})*)", "[[:alnum:]](?:[[:alnum:]-]{0,61}[[:alnum:]])?");
}

bool is_hostname(std::string_view text) { return text.size() <= 253 && matches<hostname>(text); }

// Only the shape of RFC 5890's names. Its tables of letters, and its lengths, are not checked.
std::string international_hostname() {
  return fmt::format(R"({0}(?:[.。．｡]{0})*)",
                     R"([\pL\pN](?:[\pL\pN\pM·͵׳״・\x{200c}\x{200d}-]*[\pL\pN\pM׳״・])?)");
}

// RFC 5321, section 4.1.2, and what RFC 6531 adds.
template <bool International>
std::string email() {
  const std::string_view more = International ? R"(\x{80}-\x{10ffff})" : "";
  return fmt::format(
      R"((?:{0}(?:\.{0})*|"(?:[ !#-\[\]-~{1}]|\\[ -~])*")@(?:{2}|\[(?:{3}|(?i:IPv6):{4})\]))",
      fmt::format("[[:alnum:]{}!#$%&'*+/=?^_`{{|}}~-]+", more), more,
      International ? international_hostname() : hostname(), ipv4(), ipv6());
}

// What RFC 3987 adds to a URI, and to its query alone.
std::string international_letters() {
  std::string ranges = R"(\x{a0}-\x{d7ff}\x{f900}-\x{fdcf}\x{fdf0}-\x{ffef}\x{e1000}-\x{efffd})";
  for (int plane = 1; plane < 14; ++plane) {
    ranges += fmt::format(R"(\x{{{0:x}0000}}-\x{{{0:x}fffd}})", plane);
  }
  return ranges;
}
constexpr std::string_view private_letters =
    R"(\x{e000}-\x{f8ff}\x{f0000}-\x{ffffd}\x{100000}-\x{10fffd})";

template <bool International, bool MayBeRelative>
std::string uri() {
  const auto letter = [](std::string_view more) {
    return fmt::format(R"((?:[\w.~!$&'()*+,;=\-{}{}]|%[[:xdigit:]]{{2}}))", more,
                       International ? international_letters() : "");
  };
  const std::string authority = fmt::format(
      R"(//(?:{}*@)?(?:\[(?:{}|[Vv][[:xdigit:]]+\.[\w.~!$&'()*+,;=:-]+)\]|{}*)(?::\d*)?)",
      letter(":"), ipv6(), letter(""));
  // The first step of a relative path has no colon, which would make it a scheme.
  const auto path = [&](std::string_view in_first_step) {
    return fmt::format("(?:{0}(?:/{1}*)?|/(?:{2}{1}*)?|{3}+(?:/{1}*)?|)", authority, letter(":@/"),
                       letter(":@"), letter(in_first_step));
  };
  const std::string in_query = ":@/?" + std::string(International ? private_letters : "");
  return fmt::format(R"((?:[[:alpha:]][[:alnum:]+.-]*:{}{})(?:\?{}*)?(?:#{}*)?)", path(":@"),
                     MayBeRelative ? "|" + path("@") : "", letter(in_query), letter(":@/?"));
}

// RFC 6570, section 2.
std::string uri_template() {
  constexpr std::string_view escape = "%[[:xdigit:]]{2}";
  const std::string variable =
      fmt::format(R"((?:\w|{0})(?:\.?(?:\w|{0}))*(?::[1-9]\d{{0,3}}|\*)?)", escape);
  return fmt::format(R"((?:[!#$&-;=?-\[\]_a-z~{0}{1}]|{2}|\{{[+#./;?&=,!@|]?{3}(?:,{3})*\}})*)",
                     international_letters(), private_letters, escape, variable);
}

std::string uuid() { return "[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"; }
bool is_random_uuid(std::string_view text) { return matches<uuid>(text) && text[14] == '4'; }

std::string json_pointer() { return "(?:/(?:[^~/]|~[01])*)*"; }
std::string relative_json_pointer() { return R"((?:0|[1-9]\d*)(?:#|)" + json_pointer() + ")"; }

std::string base64() {
  return fmt::format("(?:{0}{{4}})*(?:{0}{{2}}==|{0}{{3}}=)?", "[[:alnum:]+/]");
}

constexpr auto formats = std::to_array<SchemaFormat>({
    {"date", is_date},
    {"time", is_time},
    {"date-time", is_date_time},
    {"duration", matches<duration>},
    {"email", matches<email<false>>},
    {"idn-email", matches<email<true>>},
    {"hostname", is_hostname},
    {"idn-hostname", matches<international_hostname>},
    {"ipv4", matches<ipv4>},
    {"ipv6", matches<ipv6>},
    {"uri", matches<uri<false, false>>},
    {"uri-reference", matches<uri<false, true>>},
    {"iri", matches<uri<true, false>>},
    {"iri-reference", matches<uri<true, true>>},
    {"uri-template", matches<uri_template>},
    {"uuid", matches<uuid>},
    {"json-pointer", matches<json_pointer>},
    {"relative-json-pointer", matches<relative_json_pointer>},
    {"regex", is_regex},

    // OpenAPI and the generators of schemas add these.
    {"byte", matches<base64>},
    {"base64", matches<base64>},
    {"url", matches<uri<false, false>>},
    {"uuid4", is_random_uuid},
    {"int8", nullptr, "-128", "127"},
    {"int16", nullptr, "-32768", "32767"},
    {"int32", nullptr, "-2147483648", "2147483647"},
    {"int64", nullptr, "-9223372036854775808", "9223372036854775807"},
    {"uint8", nullptr, "0", "255"},
    {"uint16", nullptr, "0", "65535"},
    {"uint32", nullptr, "0", "4294967295"},
    {"uint64", nullptr, "0", "18446744073709551615"},
    {"uint", nullptr, "0", "18446744073709551615"},
});

}  // namespace

const SchemaFormat* find_schema_format(std::string_view name) {
  const auto* format = std::ranges::find(formats, name, &SchemaFormat::name);
  return format == formats.end() ? nullptr : format;
}

bool is_misspelt_format(std::string_view name) {
  const auto folded = [](std::string_view spelling) {
    std::string letters = to_lower_ascii(spelling);
    std::erase_if(letters, [](char letter) { return std::string_view("-_ ").contains(letter); });
    return letters;
  };
  return find_schema_format(name) == nullptr &&
         std::ranges::count(formats, folded(name),
                            [&](const SchemaFormat& format) { return folded(format.name); }) > 0;
}

bool has_format(JsonView value, const SchemaFormat& format) {
  if (value.is_string()) return format.fits_string == nullptr || format.fits_string(value.text());
  if (!value.is_number() || format.most.empty()) return true;
  const Decimal number(value.text());
  return number.is_whole() && number >= Decimal(format.least) && number <= Decimal(format.most);
}

}  // namespace policyc
