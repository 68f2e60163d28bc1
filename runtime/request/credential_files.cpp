// A file is judged three times. First by its name, such as `.env` or `.npmrc`. Then by its content,
// such as a private key, or a git configuration with a token in a URL. Last, when all files are
// known, by whether it gives away one that was left out: if `.env` is a link to `settings`, then
// `settings` is left out too, and so is git's copy of it.
#include "runtime/request/credential_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

constexpr std::size_t most_named = 20;
constexpr Size hashed_size_limit = mebibytes(16);

// How a path ends, in lower case.
constexpr auto credential_ends = std::to_array<std::string_view>({
    // Environments and shells.
    ".env",
    "/.envrc",
    "/.flaskenv",
    "/.secrets",
    "/.dev.vars",
    "/.bash_history",
    "/.zsh_history",
    // Package managers and git.
    "/.npmrc",
    "/.pypirc",
    "/.netrc",
    "/_netrc",
    "/.git-credentials",
    "/git/credentials",
    "/.cargo/credentials",
    "/.cargo/credentials.toml",
    "/.gem/credentials",
    "/.m2/settings.xml",
    "/composer/auth.json",
    "/.composer/auth.json",
    "/gh/hosts.yml",
    "/huggingface/token",
    // Keys.
    "/id_rsa",
    "/id_dsa",
    "/id_ecdsa",
    "/id_ecdsa_sk",
    "/id_ed25519",
    "/id_ed25519_sk",
    ".ppk",
    ".p12",
    ".pfx",
    ".keytab",
    // Clouds and databases.
    "/.kube/config",
    "/kubeconfig",
    "/.docker/config.json",
    "/.dockercfg",
    "/.s3cfg",
    "/.boto",
    "/application_default_credentials.json",
    "/.terraformrc",
    "/credentials.tfrc.json",
    ".tfstate",
    ".tfvars",
    ".tfvars.json",
    "/.vault-token",
    "/.pgpass",
    "/.my.cnf",
    "/.mylogin.cnf",
    "/.htpasswd",
    "/.streamlit/secrets.toml",
});
constexpr auto credential_folders = std::to_array<std::string_view>(
    {"/.ssh/", "/.gnupg/", "/.aws/", "/.azure/", "/.config/gcloud/", "/.secrets/"});

constexpr auto harmless_ends = std::to_array<std::string_view>(
    {".pub", ".example", ".sample", ".template", ".dist", ".tpl", ".tmpl"});
constexpr auto template_words = std::to_array<std::string_view>({"example", "sample", "template"});
constexpr auto source_ends = std::to_array<std::string_view>({".py", ".js", ".ts", ".sh", ".md"});
constexpr auto backup_ends = std::to_array<std::string_view>(
    {"~", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".tmp", ".copy", " copy"});
// Besides no extension at all.
constexpr auto key_text_ends =
    std::to_array<std::string_view>({".pem", ".key", ".crt", ".cer", ".cert", ".asc", ".txt"});
// Harmless unless they hold a password or a token.
constexpr auto settings_ends = std::to_array<std::string_view>(
    {"/.gitconfig", "/.yarnrc", "/.yarnrc.yml", "/pip.conf", "/pip.ini"});
constexpr auto secret_words = std::to_array<std::string_view>(
    {"token", "password", "passwd", "secret", "apikey", "authident", "extraheader", "smtppass"});

bool contains_any(std::string_view text, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.contains(word); });
}

bool has_extension(std::string_view name) { return name.find('.', 1) != name.npos; }

// In lower case, and without what editors and people add to the name of a backup.
std::string original_of(const std::string& written) {
  std::string path = to_lower_ascii(written);
  if (const std::size_t name = path.rfind('/') + 1; path.ends_with('#') && path[name] == '#')
    path.erase(name, 1).resize(std::max(name + 1, path.size()) - 1);
  for (;;) {
    const auto* end =
        std::ranges::find_if(backup_ends, [&](auto it) { return path.ends_with(it); });
    if (end == backup_ends.end()) return path;
    path.resize(path.size() - end->size());
  }
}

bool is_harmless(const std::string& path) {
  const std::string name = base_name(path);
  const bool holds_variables = name.contains(".env") || name.contains(".tfvars");
  return ends_with_any(name, harmless_ends) ||
         (holds_variables && contains_any(name, template_words));
}

bool is_environment_file(const std::string& path) {
  const std::string name = base_name(path);
  if (name.starts_with(".env.")) return true;
  if (name.starts_with(".env-") || name.starts_with(".env_"))
    return !ends_with_any(name, source_ends);
  // As in `.envs/.production/.django`. Python's virtual environments are kept there too.
  const std::string folder = parent_path(path);
  return !has_extension(name) &&
         (folder.ends_with("/.envs") || parent_path(folder).ends_with("/.envs"));
}

// A folder counts only if its name reaches the end of `chosen_folder`, or lies beyond it.
bool has_credential_name(const std::string& written, std::string_view chosen_folder = "") {
  const std::string path = original_of(written);
  if (is_harmless(path)) return false;
  return is_environment_file(path) || ends_with_any(path, credential_ends) ||
         std::ranges::any_of(credential_folders, [&](std::string_view folder) {
           const std::size_t start = path.rfind(folder);
           return start != path.npos && start + folder.size() > chosen_folder.size();
         });
}

// `*.env` and `.env*` ask for such files. `*` and `*.json` only happen to match some.
bool asks_for_credentials(std::string pattern) {
  if (!has_wildcard(base_name(pattern))) return true;
  std::erase(pattern, '*');
  return pattern.ends_with(".key") || has_credential_name("/" + pattern);
}

// Source code that mentions or embeds a key neither starts nor ends as a key file does.
bool is_key_file(std::string_view text) {
  text = trim(text);
  if (text.starts_with('{'))
    return text.contains(R"("private_key")") && text.contains("-----BEGIN");
  if (text.starts_with("PuTTY-User-Key-File-") || text.ends_with("PRIVATE KEY-----")) return true;
  return (text.starts_with("-----BEGIN ") || text.starts_with("Bag Attributes")) &&
         (text.contains("PRIVATE KEY-----") || text.contains("PRIVATE KEY BLOCK-----"));
}

// As in a bundle of a key and its certificates, with comments or OpenSSL's description around them.
bool has_key_among_text(const std::string& path, std::string_view text) {
  const bool is_source = text.starts_with("#!") ||
                         (has_extension(base_name(path)) && !ends_with_any(path, key_text_ends));
  if (is_source || !text.contains("PRIVATE KEY-----")) return false;
  const auto opens_key = [](std::string_view line, std::string_view next) {
    constexpr std::size_t shortest_line = 16;
    return line.starts_with("-----BEGIN ") && trim(line).ends_with("PRIVATE KEY-----") &&
           (next.starts_with("Proc-Type:") ||
            (next.size() >= shortest_line && trim(next).find_first_of(" .-<{$") == next.npos));
  };
  const auto lines = split(text, '\n');
  return std::ranges::adjacent_find(lines, opens_key) != lines.end();
}

// A token may stand in place of the user's name, but is longer than names are.
bool has_url_with_password(std::string_view text) {
  constexpr std::size_t shortest_token = 20;
  for (auto at = text.find("://"); at != text.npos; at = text.find("://", at + 1)) {
    const std::string_view rest = text.substr(at + 3);
    const std::string_view authority = rest.substr(0, rest.find_first_of("/ \t\n\""));
    const std::size_t user_end = authority.rfind('@');
    if (user_end != text.npos && (user_end >= shortest_token || authority.find(':') < user_end))
      return true;
  }
  return false;
}

bool sets_secret(std::string_view line) {
  line = trim(line);
  if (line.starts_with('[') || line.starts_with('#') || line.starts_with(';')) return false;
  // Yarn's keys may start with a URL, and its older format has only a space before the value.
  const std::size_t key_end = line.find_first_of("= \t");
  if (key_end == line.npos || line.ends_with("true") || line.ends_with("false")) return false;
  return contains_any(line.substr(0, key_end), secret_words) || line.contains("password=");
}

// A CI checkout leaves its token in a remote's URL, in an `extraheader`, or in a helper's text.
bool has_secret_setting(const std::string& content) {
  const std::string text = to_lower_ascii(content);
  return has_url_with_password(text) || std::ranges::any_of(split(text, '\n'), sets_secret);
}

// A bare repository, or one made with `--separate-git-dir`, can have any name.
bool is_git_folder(const std::string& folder) {
  return folder.ends_with(".git") || open_file(folder + "/HEAD", O_PATH | O_NOFOLLOW).has_value();
}

bool is_reflog(const std::string& path) {
  const std::size_t logs = std::min(path.rfind("/logs/HEAD"), path.rfind("/logs/refs/"));
  return logs != path.npos && is_git_folder(path.substr(0, logs));
}

bool has_credential_content(const std::string& path, const std::optional<ExaminedFile>& file) {
  const std::string original = original_of(path);
  const std::string name = base_name(original);
  if (ends_with_any(original, settings_ends) ||
      ((name == "config" || name == "config.worktree") && is_git_folder(parent_path(path)))) {
    return !file || has_secret_setting(from_saved_text(file->content));
  }
  if (!file) return false;
  // Older versions of git note there the URL that they were given.
  if (name == "fetch_head" || is_reflog(path)) return has_url_with_password(file->content);
  const std::string text = from_saved_text(file->content);
  return is_key_file(text) || has_key_among_text(original, text);
}

// A branch may have any name, such as `fix/prod.env`, but none that starts with a dot.
bool is_git_reference(const std::string& path) {
  const std::size_t refs = path.rfind("/refs/");
  if (refs == path.npos || path.find("/.", refs) != path.npos) return false;
  const std::string folder = path.substr(0, refs);
  return is_git_folder(folder.ends_with("/logs") ? parent_path(folder) : folder);
}

// Where `path` leads, unless that takes it out of all the `folders`.
std::optional<std::string> target_among(const std::vector<std::string>& folders,
                                        const std::string& path) {
  const auto step = [&](const std::string& place,
                        bool /*is_last*/) -> Result<std::optional<std::string>> {
    const auto holds = [&](const std::string& folder) { return is_within(place, folder); };
    const auto is_beneath = [&](const std::string& folder) { return is_within(folder, place); };
    if (std::ranges::any_of(folders, holds)) return link_target(AT_FDCWD, place);
    if (std::ranges::any_of(folders, is_beneath)) return std::nullopt;
    return fail("it leads out");
  };
  auto target = follow_path(path, step);
  return target ? std::optional(std::move(*target)) : std::nullopt;
}

}  // namespace

CredentialFilter::CredentialFilter(std::vector<std::string> patterns, PrivateFiles& private_files,
                                   OfferedFolders offered)
    : naming_patterns_(std::move(patterns)),
      private_files_(&private_files),
      offered_(std::move(offered)) {
  std::erase_if(naming_patterns_, [](const auto& it) { return !asks_for_credentials(it); });
}

bool CredentialFilter::leaves_out_by_name(const std::string& path, const std::string& name) {
  return has_credential_name(path, chosen_folder_) && !is_git_reference(path) &&
         leaves_out_unless_wanted(path, name);
}

void CredentialFilter::note_unwanted(const std::string& path) {
  if (has_credential_name(path, chosen_folder_) && !is_tracked(path)) unwanted_.push_back(path);
}

bool CredentialFilter::leaves_out_by_content(const std::string& path, const std::string& name,
                                             const std::optional<ExaminedFile>& examined) {
  if (has_credential_content(path, examined) && leaves_out_unless_wanted(path, name)) return true;
  if (const auto id = loose_object_id(path)) {
    const auto file = examined ? file_in_loose_object(examined->content) : std::nullopt;
    if (file && !private_files_->check_content(*file)) {
      leave_out(path, name);
      return true;
    }
    passed_objects_.emplace(*id, path);
  } else if (examined) {
    passed_contents_.insert(examined->digest);
  }
  passed_.emplace(path, name);
  return false;
}

std::set<std::string> CredentialFilter::leave_out_aliases() {
  std::set<std::string> names;
  const auto take_back = [&](const std::string& path) {
    while (const auto file = passed_.extract(path)) {
      if (leaves_out_unless_wanted(path, file.mapped())) names.insert(file.mapped());
    }
  };
  std::vector<std::string> kept_out = left_out_;
  kept_out.insert(kept_out.end(), unwanted_.begin(), unwanted_.end());
  for (const std::string& path : kept_out) {
    const std::string target = target_among(searched_folders_, path).value_or(path);
    if (is_harmless(original_of(target))) continue;
    const std::size_t before = names.size();
    take_back(target);
    if (passed_objects_.empty()) continue;
    // A `.env` is often still a copy of `.env.example`, whose object the repository needs.
    const std::string content = read_git_file(target, hashed_size_limit).value_or("");
    const bool enters_anyway =
        names.size() == before && passed_contents_.contains(digest_of(content));
    if (trim(content).empty() || enters_anyway) continue;
    for (const std::string& id : blob_ids(content)) {
      while (const auto object = passed_objects_.extract(id)) take_back(object.mapped());
    }
  }
  return names;
}

bool CredentialFilter::is_tracked(const std::string& path) {
  for (std::string folder = path; folder != parent_path(folder);) {
    folder = parent_path(folder);
    const auto [known, is_new] = tracked_.try_emplace(folder);
    std::optional<TrackedNames>& names = known->second;
    if (const auto git = is_new ? git_folder_of(folder, offered_) : std::nullopt)
      names = read_tracked_names(*git).value_or(TrackedNames{});
    if (names) return names->contains(rebased_path(path, folder, "."));
  }
  return false;
}

bool CredentialFilter::leaves_out_unless_wanted(const std::string& path, const std::string& name) {
  const auto names_it = [&](const std::string& pattern) {
    return pattern_matches_any_extension_case(pattern, name);
  };
  if (std::ranges::any_of(naming_patterns_, names_it) || is_tracked(path)) return false;
  leave_out(path, name);
  return true;
}

void CredentialFilter::leave_out(const std::string& path, const std::string& name) {
  left_out_.push_back(path);
  if (left_out_.size() <= most_named) first_left_out_.push_back(printable(shortened(name, 200)));
}

std::optional<std::string> CredentialFilter::note() const {
  const std::size_t count = left_out_.size();
  if (count == 0) return std::nullopt;
  return fmt::format("left out {} that may hold credentials and that git does not track: {}{}",
                     count_of(count, "file"), join(first_left_out_, ", "),
                     count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

Result<std::optional<ExaminedFile>> read_to_examine(int file, Size size) {
  if (size > examined_size_limit) return std::nullopt;
  std::string content(size.bytes, '\0');
  const ssize_t length = TEMP_FAILURE_RETRY(pread(file, content.data(), content.size(), 0));
  if (length < 0) return fail_errno("cannot read");
  content.resize(static_cast<std::size_t>(length));
  const Digest digest = digest_of(content);
  return ExaminedFile{std::move(content), digest};
}

}  // namespace policyc
