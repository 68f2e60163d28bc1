#include "compiler/learn/sensitive_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t folder_entry_limit = 20'000;
constexpr std::size_t sample_length = 65'536;

constexpr std::string_view personal_places[] = {
    "/home",     "/root",      "/var/home", "/Users",       "/media",        "/mnt",
    "/var/mail", "/var/spool", "/var/log",  "/var/backups", "/etc/hostname", "/etc/machine-id"};
constexpr std::string_view telling_words[] = {"credential", "passw",      "private",
                                              "secret",     "shadow",     "id_rsa",
                                              "id_ecdsa",   "id_ed25519", "netrc"};
constexpr std::string_view telling_ends[] = {".key",  ".p12", ".pfx",  ".jks",  ".keytab",
                                             ".kdbx", ".env", "token", "tokens"};
constexpr std::string_view source_ends[] = {".py", ".pyc", ".pyi", ".js", ".h", ".c", ".pm", ".rb"};
constexpr std::string_view telling_settings[] = {
    "password", "passwd",  "passphrase", "secret", "secret_key", "secretkey", "private_key",
    "token",    "api_key", "api-key",    "apikey", "access_key", "accesskey", "authorization"};

template <typename List>
bool ends_with_any(std::string_view text, const List& ends) {
  return std::ranges::any_of(ends, [&](std::string_view end) { return text.ends_with(end); });
}

// Empty unless it is a regular file.
std::string start_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  if (!file) return "";
  std::string start(sample_length, '\0');
  start.resize(read_some(file->get(), start.data(), start.size()).value_or(0));
  return start;
}

bool sets_a_credential(std::string_view line) {
  if (line.starts_with('#') || line.starts_with(';')) return false;
  for (auto at = line.find("://"); at != std::string_view::npos; at = line.find("://", at + 1)) {
    const std::string_view rest = line.substr(at + 3);
    if (rest.substr(0, rest.find_first_of("/ \"")).contains('@')) return true;
  }
  return std::ranges::any_of(telling_settings, [&](std::string_view word) {
    for (auto at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
      const std::size_t sign = line.find_first_not_of("\"' \t", at + word.size());
      if (sign != std::string_view::npos && (line[sign] == '=' || line[sign] == ':')) return true;
    }
    return false;
  });
}

bool seems_to_hold_credentials(const std::string& path) {
  const std::string text = to_lower_ascii(start_of(path));
  if (text.contains('\0')) return false;
  if (text.contains("private key-----")) return true;
  // Source code speaks of tokens and passwords without holding any.
  return !ends_with_any(path, source_ends) &&
         std::ranges::any_of(split(text, '\n'),
                             [](std::string_view line) { return sets_a_credential(trim(line)); });
}

bool is_telling_name(std::string_view written) {
  const std::string name = to_lower_ascii(written);
  if (name.starts_with('.')) return true;
  return !ends_with_any(name, source_ends) &&
         (ends_with_any(name, telling_ends) ||
          std::ranges::any_of(telling_words, [&](auto word) { return name.contains(word); }));
}

// Is `test` true of the path, or of anything beneath it? Links are not followed.
Result<bool> any_entry(const std::string& top,
                       const std::function<bool(const std::string&, mode_t)>& test) {
  struct stat status{};
  if (lstat(top.c_str(), &status) != 0) return fail_errno("cannot examine {}", top);
  bool is_found = test(top, status.st_mode);
  if (is_found || !S_ISDIR(status.st_mode)) return is_found;
  const auto visit = [&](const WalkEntry& entry) -> Result<WalkStep> {
    is_found = test(join_path(top, entry.path), entry.status.st_mode);
    return is_found ? WalkStep::stop : WalkStep::go_on;
  };
  const auto give_up = [&](const WalkProblem& problem) -> Result<> {
    using enum WalkProblem::Kind;
    if (problem.kind == too_deep || problem.kind == too_many_entries)
      return fail("it holds too much to look through");
    const std::string path = normalise_path(join_path(top, problem.path));
    const char* why = std::strerror(problem.error.system_code);
    if (problem.kind == cannot_examine) return fail("cannot examine {}: {}", path, why);
    return fail("{}: cannot open .: {}", path, why);
  };
  const Fd folder = TRY(open_file(top, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  TRY(walk_tree(folder.get(), {.entries = folder_entry_limit}, visit, give_up));
  return is_found;
}

}  // namespace

std::optional<std::string> why_private_place(const std::string& path) {
  const auto is_related = [&](std::string_view place) {
    return is_within(path, place) || is_within(place, path);
  };
  const char* variable = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): one thread
  const std::string home = real_path(variable != nullptr ? variable : "/").value_or("/");
  if (std::ranges::any_of(personal_places, is_related) || (home != "/" && is_related(home)))
    return "it may hold personal files, or facts about this host";
  for (const std::string_view place : {"/dev", "/proc", "/sys", "/run", "/var/run"}) {
    if (is_related(place)) return "it belongs to the host's kernel or services";
  }
  if (std::ranges::any_of(split(path, '/'), is_telling_name))
    return "its name suggests credentials or personal settings";
  return std::nullopt;
}

std::optional<std::string> why_private(const std::string& path) {
  if (auto why = why_private_place(path)) return why;
  for (std::string above = parent_path(path); above != "/"; above = parent_path(above)) {
    struct stat status{};
    if (stat(above.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) == 0)
      return fmt::format("not every user may enter {}", above);
  }
  std::optional<std::string> why;
  const auto walked = any_entry(path, [&](const std::string& entry, mode_t mode) {
    const std::string subject = entry == path ? "it" : entry;
    if ((mode & S_IROTH) == 0) {
      why = "not every user may read " + subject;
    } else if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) {
      why = subject + " is a socket, pipe or device";
    } else if (is_telling_name(base_name(entry)) || seems_to_hold_credentials(entry)) {
      why = subject + " may hold credentials";
    }
    return why.has_value();
  });
  return walked ? why : walked.error().message;
}

bool holds_machine_code(const std::string& path) {
  return any_entry(path, [](const std::string& entry,
                            mode_t /*mode*/) { return start_of(entry).starts_with("\177ELF"); })
      .value_or(false);
}

}  // namespace policyc::compiler
