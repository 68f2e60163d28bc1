#include "runtime/rules/mounts/private_places.h"

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::string_view personal_places[] = {
    "/home",     "/root",      "/var/home", "/Users",       "/media",        "/mnt",
    "/var/mail", "/var/spool", "/var/log",  "/var/backups", "/etc/hostname", "/etc/machine-id"};
constexpr std::string_view service_places[] = {"/dev", "/proc", "/sys", "/run", "/var/run"};
constexpr std::string_view telling_words[] = {"credential", "passw",      "private",
                                              "secret",     "shadow",     "id_rsa",
                                              "id_ecdsa",   "id_ed25519", "netrc"};
constexpr std::string_view telling_ends[] = {".key",  ".p12", ".pfx",  ".jks",  ".keytab",
                                             ".kdbx", ".env", "token", "tokens"};
constexpr std::string_view source_ends[] = {".py", ".pyc", ".pyi", ".js", ".h", ".c", ".pm", ".rb"};

}  // namespace

bool is_source_name(std::string_view name) { return ends_with_any(name, source_ends); }

bool is_credential_name(std::string_view name) {
  const std::string lower = to_lower_ascii(name);
  return !is_source_name(lower) &&
         (ends_with_any(lower, telling_ends) ||
          std::ranges::any_of(telling_words, [&](auto word) { return lower.contains(word); }));
}

bool is_telling_name(std::string_view name) {
  return name.starts_with('.') || is_credential_name(name);
}

std::optional<std::string> why_private_place(std::string_view path, std::string_view own_home) {
  const auto is_related = [&](std::string_view place) {
    return is_within(path, place) || is_within(place, path);
  };
  if (std::ranges::any_of(personal_places, is_related) || (own_home != "/" && is_related(own_home)))
    return "it may hold personal files, or facts about this host";
  if (std::ranges::any_of(service_places, is_related))
    return "it belongs to the host's kernel or services";
  if (std::ranges::any_of(split(path, '/'), is_telling_name))
    return "its name suggests credentials or personal settings";
  return std::nullopt;
}

}  // namespace policyc
