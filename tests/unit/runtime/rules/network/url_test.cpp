#include "runtime/rules/network/url.h"

#include <map>
#include <random>

#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/rules/network/address.h"
#include "runtime/rules/network/url_path.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

using Table = std::map<std::string, std::string>;

std::string field(const Json& item, std::string_view key) {
  const Json* value = item.find(key);
  return value != nullptr && value->if_string() != nullptr ? *value->if_string() : "";
}

bool is_http(std::string_view url) { return url.starts_with("http:") || url.starts_with("https:"); }

Result<Url> read_case(const Json& item) {
  const auto base = parse_url(field(item, "base"));
  return base ? resolve_location(*base, field(item, "input")) : parse_url(field(item, "input"));
}

void check_against(const Json& item, const Url& url) {
  REQUIRE(item.find("failure") == nullptr);
  CHECK(fmt::format("{}:", to_string(url.protocol)) == field(item, "protocol"));
  std::string host = field(item, "hostname");
  if (host.ends_with('.')) host.pop_back();
  if (host.starts_with('[')) {
    CHECK(must(parse_address(url.host)) == must(parse_address(host)));
  } else {
    CHECK(url.host == host);
  }
  CHECK((url.port == default_port(url.protocol) ? "" : std::to_string(url.port)) ==
        field(item, "port"));
  CHECK(percent_decoded(url.path) == percent_decoded(field(item, "pathname")));
}

// Canonical, with no user, no escape, no empty segment and nothing odd in the host or port.
bool is_ordinary(const Json& item) {
  const std::string input = field(item, "input");
  const std::string host = field(item, "hostname");
  return input == field(item, "href") && is_http(input) && !input.contains('@') &&
         input.find_first_of("%\\") == std::string::npos && field(item, "port") != "0" &&
         !field(item, "pathname").contains("//") && !host.starts_with('.') &&
         !host.contains("..") &&
         host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.:[]") == std::string::npos;
}

}  // namespace

TEST_CASE("a URL of the web platform's tests is refused, or leads where a browser would go") {
  const auto path = shared_data("url/urltestdata.json");
  if (!path) return;
  const Json items = must(parse_json(must(read_file(*path, Size{1 << 20}))));
  std::map<std::string, int> counts;
  for (const Json& item : *items.if_array()) {
    if (item.if_object() == nullptr) continue;
    INFO(canonical_json(item));
    const auto url = read_case(item);
    if (url) check_against(item, *url);
    if (is_ordinary(item)) {
      CHECK_MESSAGE(url.has_value(), error_of(url));
      ++counts["ordinary"];
    }
    const bool valid = is_http(field(item, "href"));
    ++counts[url ? "accepted" : (valid ? "refused" : "other")];
  }
  MESSAGE(fmt::format("valid http(s): {} accepted ({} ordinary), {} refused; {} others refused",
                      counts["accepted"], counts["ordinary"], counts["refused"], counts["other"]));
  CHECK(counts["ordinary"] >= 12);
}

TEST_CASE("what real clients send is kept as it came") {
  for (const std::string text :
       {"https://a.test/@scope%2fname", "https://a.test/@scope%2Fname/-/name-1.0.0.tgz",
        "https://a.test/simple/pkg/", "https://a.test/r.git/info/refs?service=git-upload-pack",
        "https://a.test/q?f[a]=1|2&j={\"k\":1}&p=100%&u=http://b/../c?d", "https://a.test/a[1]|b",
        "https://a.test/?", "https://a.test/100%25", "https://a.test/a;v=1/.well-known/...",
        "http://10.0.0.1.a.test/", "http://1.2.3.4x.test:81/", "http://1e100.test:443/",
        "https://_a.xn--bcher-kva.test/", "http://192.0.2.1:65535/", "http://[2001:db8::1]:8/"}) {
    INFO(text);
    CHECK(to_string(must(parse_url(text))) == text);
  }
}

TEST_CASE("spellings of one URL become the same") {
  for (const auto& [text, normal] :
       Table{{"HTTPS://A.Test.:443", "https://a.test/"},
             {"http://a.test:80?x#y", "http://a.test/?x"},
             {"http://a.test#@b.test/", "http://a.test/"},
             {"http://a.test/%41%7e%2e%20?%41", "http://a.test/A~.%20?%41"},
             {"http://[2001:DB8:0:0::01]/", "http://[2001:db8::1]/"}}) {
    CHECK(to_string(must(parse_url(text))) == normal);
  }
}

TEST_CASE("an ambiguous URL is refused with its cause") {
  const std::map<std::string, std::vector<std::string>> refusals{
      {"`..` segment",
       {"a/.", "a/../b", "a/%2e%2E/b", "a/.%2e", "a/..;x/b", "a/..%3bx/b", "a/b%2f..%2fc",
        "a/b%5c..%5cc", "a/%252e%252e/b", "a/b%252f..", "a/b;%2f../c", "a/b%5c..;x"}},
      {"empty segment", {"a//", "a/b//c", "a/b/%2fc", "a/b%5c/c", "a/;x/c"}},
      {"backslash", {"a\\b", "a/b\\c", "a/?\\"}},
      {"%00", {"a/%00", "a/%2500", std::string("a/\0", 3)}},
      {"non-ASCII", {"a/ b", "a/\tb", "a/?\r\n", "a/\x7f", "a/é", "é/"}},
      {"start an escape", {"a/%", "a/%2", "a/%zz", "a/%%32%66", "a/%u002e"}},
      {"times over", {"a/%2525252f"}},
      {"more than 64 ways",
       {"a/a%2fb%5cc%252fd%255ce%25252ff%25255cg/h;i%2fj/k%3bl%5cm/n%253bo%252fp"}},
      {"user name", {"u@a/", "u:p@a/", "@a/"}},
      {"ends in a number",
       {"0x7f.1", "2130706433", "0177.0.0.1", "127.1", "a.1", "a.0X1f", "a.0x", "1.2.3.4.",
        "1.2.3.256", "1.2.3.4.5", "1.2.3.04"}},
      {"each part", {"a..b", ".a", "a..", std::string(64, 'a')}},
      {"only ASCII letters", {"%61", "a*b", "a,b"}},
      {"host is missing", {"", "/a", ":80", "."}},
      {"port", {"a:", "a:0", "a:080", "a:65536", "a:4294967376", "a:+1", "a:1:2"}},
      {"at most 8192", {"a/" + std::string(url_length_limit, 'a')}},
  };
  for (const auto& [cause, texts] : refusals) {
    for (const std::string& text : texts) {
      const std::string error = error_of(parse_url("http://" + text));
      CHECK_MESSAGE(error.contains(cause), text, ": ", error);
    }
  }
  for (const auto* text : {"ftp://a/", "http:a", "http:/a", "//a/", "http://[fe80::1%25eth0]/",
                           "http://[1.2.3.4]/", "http://[v1.a]/", "http://::1/", "http://[::1]x/"})
    CHECK_FALSE_MESSAGE(parse_url(text).has_value(), text);
}

TEST_CASE("a Host header and a target cannot reach into each other") {
  CHECK(must(parse_url(Protocol::https, "A.test:443", "/b?c")) ==
        must(parse_url("https://a.test/b?c")));
  for (const auto* authority : {"a/b", "a?b", "a#b", "a@b", "a b", "a\r\nb", ""})
    CHECK_FALSE(parse_url(Protocol::https, authority, "/").has_value());
  for (const auto* target : {"", "*", "@b/", ".b/", "?a", "//b/", "https://a/", "/a#b"})
    CHECK_FALSE(parse_url(Protocol::https, "a", target).has_value());
}

TEST_CASE("a location is resolved against the request") {
  const Url base = must(parse_url("https://a:8/b/c/d?q"));
  for (const auto& [location, target] : Table{{"e", "https://a:8/b/c/e"},
                                              {"./e?x=../y", "https://a:8/b/c/e?x=../y"},
                                              {"../../e", "https://a:8/e"},
                                              {"..", "https://a:8/b/"},
                                              {"../../../e", "https://a:8/e"},
                                              {"e/../f/.", "https://a:8/b/c/f/"},
                                              {"/x/../e", "https://a:8/e"},
                                              {"http://e/./f/../g?../h", "http://e/g?../h"},
                                              {"/e f/\xc3\xa9", "https://a:8/e%20f/%C3%A9"},
                                              {"/e:f", "https://a:8/e:f"},
                                              {"?r", "https://a:8/b/c/d?r"},
                                              {"#f", "https://a:8/b/c/d?q"},
                                              {"//e/f", "https://e/f"},
                                              {"http://e", "http://e/"}}) {
    CHECK(to_string(must(resolve_location(base, location))) == target);
  }
  for (const auto* location : {"", " /e", "e/.%2E/f", "/e/..;/f", "%2e%2e/e", "/\\e", "///e",
                               ".//e", "https:e", "file:///e", "//u@e/"})
    CHECK_FALSE_MESSAGE(resolve_location(base, location).has_value(), location);
}

TEST_CASE("patterns are normalised as URLs are") {
  CHECK(must(parse_host_pattern("*.Example.COM.")) == "*.example.com");
  CHECK(must(parse_host_pattern("[0::1]")) == "[::1]");
  for (const auto* host : {"*", "*.", "a.*.b", "*a.b", "*.*.a", "*.0.0.1", "*.1.2.3.4", "*.[::1]",
                           "a:80", "https://a", "::1"})
    CHECK_FALSE_MESSAGE(parse_host_pattern(host).has_value(), host);
  CHECK(must(parse_path_pattern("/")) == "/");
  CHECK(must(parse_path_pattern("/%61%2fb/*/")) == "/a%2Fb/*");
  for (const auto* path : {"", "a", "**", "/a**", "/a//b", "/../a", "/a?b", "/a#b", "/%2a", "/a b"})
    CHECK_FALSE_MESSAGE(parse_path_pattern(path).has_value(), path);
}

TEST_CASE("query names are split on both separators, and decoded") {
  CHECK(query_names("").empty());
  CHECK(query_names("a=1&&%62;c+d=e=f&=g&h%26i%2b") ==
        std::vector<std::string>{"a", "b", "c d", "", "h&i+"});
}

TEST_CASE("every URL that is read can be written and read again") {
  const std::vector<std::string> parts{"a", "B",   "1",   ".",   "/",   "/",   "%",   "2",    "f",
                                       ";", "?",   "#",   ":",   "%25", "%2f", "%2e", "%5C",  "%32",
                                       "@", "%3b", "%41", ":80", "|",   "[",   "]",   "[::1]"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text = round % 2 == 0 ? "http://" : "https://a/";
    for (auto count = random() % 9; count > 0; --count) text += parts[random() % parts.size()];
    const auto url = parse_url(text);
    if (!url) continue;
    ++accepted;
    INFO(text);
    REQUIRE(must(parse_url(to_string(*url))) == *url);
    REQUIRE(must(parse_url(url->protocol, authority_of(*url), target_of(*url))) == *url);
  }
  CHECK(accepted > 5000);
}

}  // namespace policyc
