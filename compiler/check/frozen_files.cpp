// The hard part is telling a private key from code that only looks for one.
//
// A secret scanner holds the line that opens a key, and so does a key. Only the key has base64
// right after it, with nothing between but line breaks, headers and a string literal's punctuation:
//
//     if "-----BEGIN PRIVATE KEY-----" in text:              a scanner
//     "-----BEGIN PRIVATE KEY-----\n" + "MC4CAQAwBQYD…"      a key
//
// This catches accidents. A key that someone has disguised is for the reviewer, who is shown every
// newly frozen file.
#include "compiler/check/frozen_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t shortest_key_line = 48;  // keys are wrapped at 64 or more
constexpr std::size_t shortest_key_text = 64;  // an Ed25519 key in PKCS#8
constexpr std::size_t shortest_jwk_part = 22;  // 128 bits
constexpr std::size_t age_key_length = 58;

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }
bool is_base64(char letter) { return is_alphanumeric(letter) || letter == '+' || letter == '/'; }
bool is_base64url(char letter) { return is_alphanumeric(letter) || letter == '-' || letter == '_'; }
bool is_punctuation(char letter) { return !is_alphanumeric(letter); }

// Removes from `text` the letters at its start that fit, and gives them.
std::string_view take(std::string_view& text, bool (*fits)(char)) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, fits));
  text.remove_prefix(taken.size());
  return taken;
}

// Asks about the text after each `marker`, as far as the next, so that the work stays linear.
bool any_after(std::string_view text, std::string_view marker, bool (*is_key)(std::string_view)) {
  for (std::size_t found = text.find(marker); found != std::string_view::npos;) {
    text.remove_prefix(found + marker.size());
    found = text.find(marker);
    if (is_key(text.substr(0, found))) return true;
  }
  return false;
}

// As string literals are read, however deeply they are nested.
std::string without_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    plain += take(text, [](char letter) { return letter != '\\'; });
    take(text, [](char letter) { return letter == '\\'; });
    unsigned char byte = 0;
    if (text.starts_with('n') || text.starts_with('r') || text.starts_with('t')) {
      plain += text.starts_with('t') ? ' ' : '\n';
      text.remove_prefix(1);
    } else if (text.starts_with("u00") && text.size() >= 5 &&
               std::from_chars(&text[3], &text[4] + 1, byte, 16).ptr == &text[4] + 1) {
      plain += static_cast<char>(byte);
      text.remove_prefix(5);
    }
  }
  return plain;
}

bool starts_with_key_line(std::string_view text) {
  constexpr std::array headers{"Proc-Type:"sv, "DEK-Info:"sv, "Version:"sv,  "Comment:"sv,
                               "Subject:"sv,   "Charset:"sv,  "MessageID:"sv};
  while (!text.empty()) {
    take(text, is_punctuation);
    if (std::ranges::any_of(headers, [&](auto header) { return text.starts_with(header); })) {
      take(text, [](char letter) { return letter != '\n'; });
      continue;
    }
    // Python's `b"…"` and its like.
    const std::size_t length = take(text, is_base64).size();
    if (length > 2) return length >= shortest_key_line;
  }
  return false;
}

// Lines of base64 alone, of any length, and then the closing line.
bool is_whole_block(std::string_view text) {
  take(text, [](char letter) { return letter == '-' || letter == '\r'; });
  if (!text.starts_with('\n')) return false;
  bool has_body = false;
  for (const std::string_view line : split(text, '\n')) {
    std::string_view rest = trim(line);
    if (rest.starts_with("-----END")) return has_body;
    has_body |= !rest.empty();
    take(rest, [](char letter) { return is_base64(letter) || letter == '='; });
    if (!rest.empty()) return false;
  }
  return false;
}

// `text` follows "BEGIN ".
bool is_armoured_key(std::string_view text) {
  const std::string_view label =
      take(text, [](char letter) { return is_alphanumeric(letter) || letter == ' '; });
  if (!text.starts_with("----")) return false;
  if (!label.contains("PRIVATE KEY") && !label.contains("SECRET KEY")) return false;
  return starts_with_key_line(text) || is_whole_block(text);
}

// `text` follows "Private-Lines: ". An Ed25519 key has one line there, of 48 letters.
bool is_putty_key(std::string_view text) {
  return parse_unsigned(take(text, is_alphanumeric)) && starts_with_key_line(text);
}

bool is_age_key(std::string_view text) {
  return take(text, is_alphanumeric).size() == age_key_length;
}

// `d` is the private part of RSA, EC and OKP keys, and `k` is a symmetric key.
bool holds_private_jwk(std::string_view text) {
  const auto is_gap = [](char letter) { return "\"' \t\r\n"sv.contains(letter); };
  bool has_type = false;
  bool has_private_part = false;
  while (!text.empty()) {
    take(text, [](char letter) { return !is_base64url(letter); });
    const std::string_view name = take(text, is_base64url);
    take(text, is_gap);
    if (!text.starts_with(':')) continue;
    has_type |= name == "kty";
    if (name != "d" && name != "k") continue;
    text.remove_prefix(1);
    take(text, is_gap);
    has_private_part |= take(text, is_base64url).size() >= shortest_jwk_part;
  }
  return has_type && has_private_part;
}

bool holds_key_text(std::string_view saved) {
  const std::string text = without_escapes(saved);
  return any_after(text, "BEGIN ", is_armoured_key) ||
         any_after(text, "Private-Lines: ", is_putty_key) ||
         any_after(text, "AGE-SECRET-KEY-1", is_age_key) ||
         (text.contains("kty") && holds_private_jwk(text));
}

// What follows the tag and length of the DER sequence that `bytes` start with, or empty.
std::string_view inside_sequence(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[0] != '\x30') return {};
  const auto length = static_cast<unsigned char>(bytes[1]);
  const std::size_t header = length < 0x80 ? 2 : 2 + (length & 0x7fU);
  return bytes.substr(std::min(header, bytes.size()));
}

bool is_der_key(std::string_view bytes) {
  constexpr auto pkcs5_scheme = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05"sv;
  constexpr auto pkcs12_scheme = "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x01"sv;
  constexpr auto key_bag = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x01"sv;
  constexpr auto shrouded_key_bag = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02"sv;
  const std::string_view fields = inside_sequence(bytes);
  // Encrypted PKCS#8 starts with how it is encrypted.
  const std::string_view scheme = inside_sequence(fields);
  if (scheme.starts_with(pkcs5_scheme) || scheme.starts_with(pkcs12_scheme)) return true;
  // PKCS#12 may also hold certificates alone.
  if (fields.starts_with("\x02\x01\x03\x30"sv))
    return fields.contains(key_bag) || fields.contains(shrouded_key_bag);
  // The others start with a version: PKCS#8 in its two versions, PKCS#1 and DSA, then SEC 1.
  constexpr std::array starts{"\x02\x01\x00\x30"sv, "\x02\x01\x01\x30"sv, "\x02\x01\x00\x02"sv,
                              "\x02\x01\x01\x04"sv};
  return std::ranges::any_of(starts, [&](auto start) { return fields.starts_with(start); });
}

// A secret-key packet of version 4, with a length of one or two bytes, and a known algorithm.
bool is_binary_pgp_key(std::string_view bytes) {
  constexpr std::size_t algorithm_offset = 5;
  if (bytes.size() < 16 || !"\x94\x95\xc5"sv.contains(bytes[0])) return false;
  const bool is_long =
      bytes[0] == '\x95' || (bytes[0] == '\xc5' && static_cast<unsigned char>(bytes[1]) >= 192);
  bytes.remove_prefix(is_long ? 3 : 2);
  return bytes[0] == '\x04' && "\x01\x11\x13\x16\x1b"sv.contains(bytes[algorithm_offset]);
}

bool is_binary_key(std::string_view bytes) {
  constexpr auto java_key_protector = "\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01"sv;
  return is_der_key(bytes) || bytes.starts_with("openssh-key-v1\0"sv) ||
         (bytes.starts_with("\xfe\xed\xfe\xed"sv) && bytes.contains(java_key_protector));
}

// A key without its opening line, or a whole key file as a Kubernetes secret has it.
bool holds_encoded_key(std::string_view text) {
  while (!text.empty()) {
    take(text, [](char letter) { return !is_base64(letter); });
    const std::string_view run = take(text, is_base64);
    if (run.size() < shortest_key_text) continue;
    const auto bytes = decode_base64(run.substr(0, run.size() / 4 * 4));
    if (bytes && (is_binary_key(*bytes) || holds_key_text(*bytes))) return true;
  }
  return false;
}

// `base64` and `openssl base64` break their output into lines of 76 and 64 letters.
std::string with_wrapped_lines_joined(std::string_view text) {
  std::string joined;
  while (!text.empty()) {
    const std::string_view run = take(text, is_base64);
    const std::string_view gap = take(text, [](char letter) { return !is_base64(letter); });
    joined += run;
    if (run.size() < shortest_key_text || !trim(gap).empty()) joined += gap;
  }
  return joined;
}

// A setting keeps only its file's text. One line of a profile may name another file at each use.
std::string name_of_text(const Checker& checker, const Setting<std::optional<std::string>>& text) {
  const Span line = text.origin.span;
  const auto& named = checker.frozen_texts_named;
  const auto has_text = [&](const auto& entry) {
    return checker.frozen_texts.at(entry.second) == *text.value;
  };
  const auto end = named.lower_bound({line.source, line.end, line.end});
  auto found =
      std::find_if(named.lower_bound({line.source, line.begin, line.begin}), end, has_text);
  if (found == end) found = std::ranges::find_if(named, has_text);
  return found == named.end() ? "" : found->second.name;
}

// Knows PEM, OpenSSH, PGP, PuTTY, age and JWK text anywhere in `bytes`, also inside string literals
// or base64, and files in DER, PKCS#12, Java key store and binary PGP form.
bool holds_private_key(const std::string& bytes) {
  if (is_binary_key(bytes) || is_binary_pgp_key(bytes)) return true;
  const std::string text = from_saved_text(bytes);
  const std::string plain = without_escapes(text);
  return holds_key_text(text) || holds_encoded_key(plain) ||
         holds_encoded_key(with_wrapped_lines_joined(plain));
}

}  // namespace

Result<std::string> read_to_freeze(const Checker& checker, const std::string& name, Size limit,
                                   std::vector<std::string> named_by) {
  std::string bytes = TRY(checker.read(name, limit, std::move(named_by)));
  if (!holds_private_key(bytes)) return bytes;
  return of_kind(ErrorKind::private_key,
                 fail("{} holds a private key, so it cannot be frozen into a bundle",
                      checker.shown_name(name)));
}

Result<std::vector<FrozenFile>> freeze_code(const Checker& checker,
                                            const std::vector<std::string>& paths, Size& room,
                                            std::string_view whose) {
  constexpr std::size_t file_limit = 256;
  if (paths.size() > file_limit) return fail("`code` names at most {} files", file_limit);
  std::vector<FrozenFile> files;
  for (const std::string& path : paths) {
    const std::string name = base_name(path);
    if (std::ranges::count(files, name, &FrozenFile::name) > 0)
      return fail("two of these files would both be /code/{}", name);
    const std::set<std::string>& modules = checker.code_named_by.at(path);
    Result<std::string> content =
        read_to_freeze(checker, path, room, {modules.begin(), modules.end()});
    if (!content && content.error().system_code != EFBIG) return Failure(content.error());
    if (!content || content->size() > room.bytes)
      return fail("the code of {} passes the limit of {}", whose, to_string(frozen_code_limit));
    room.bytes -= content->size();
    files.push_back({name, std::move(*content)});
  }
  std::ranges::sort(files, {}, &FrozenFile::name);
  return files;
}

std::vector<FrozenUse> list_frozen_files(const Checker& checker, const Policy& policy) {
  std::vector<FrozenUse> files;
  const auto add = [&](const Setting<std::optional<std::string>>& text, bool is_schema,
                       const std::string& use) {
    if (!text.value) return;
    files.push_back({name_of_text(checker, text), use, *text.value, is_schema, text.origin});
  };
  for (const FrozenFile& file : policy.process.code.value) {
    files.push_back({policy.process.code_sources.at(file.name), "code of the job", file.content,
                     false, policy.process.code.origin});
  }
  for (const OutputBlock& output : policy.outputs) {
    add(output.schema, true, "schema of output " + output.name);
    add(output.scan, false, "scan rules of output " + output.name);
  }
  for (const LayerOutputBlock& output : policy.layer_outputs)
    add(output.scan, false, "scan rules of output " + output.name);
  for (const NetworkBlock& network : policy.networks) {
    for (const RequestLine& line : network.allow)
      add(line.schema, true, "schema of a request in network " + network.name);
  }
  for (const VerifierBlock& verifier : policy.verifiers) {
    for (const FrozenFile& file : verifier.code.value) {
      files.push_back({verifier.code_sources.at(file.name), "code of verifier " + verifier.name,
                       file.content, false, verifier.code.origin});
    }
  }
  return files;
}

}  // namespace policyc::compiler
