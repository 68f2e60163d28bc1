#include "runtime/home/private_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/format/keys.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc {
namespace {

// In base64, an Ed25519 private key has 64 letters, and the first of them are always these.
constexpr std::string_view key_opening = "MC4CAQAwBQYDK2VwBCIEI";
constexpr std::size_t key_letters = 64;
constexpr std::size_t trimmed_key_file_size = 118;

// A shorter value, such as `postgres`, may be in a harmless text by chance.
constexpr std::size_t shortest_searched_secret = 16;

bool is_public_key(std::string_view name) { return name.ends_with(".pub"); }

// A file that is missing now may be there by the time a job looks.
std::string resolved(const std::string& path) {
  return follow_links(path, [](const std::string& place) { return link_target(AT_FDCWD, place); })
      .value_or(normalise_path(path));
}

// It has gone, is closed to this user, or is a mount whose server is gone. Nearly every system tree
// has such a folder, so these cannot fail a search.
bool is_out_of_reach(const Error& error) {
  const int code = error.system_code;
  return code == ENOENT || code == ENOTDIR || code == ESRCH || code == EACCES || code == EPERM ||
         code == ENOTCONN || code == ESTALE;
}

// `policyrun` checks these files in full. Only one member of each matters here.
Result<Json::Object> read_member(const std::string& path, std::string_view name) {
  auto text = read_file(path, mebibytes(16));
  if (!text && text.error().system_code == ENOENT) return Json::Object{};
  const Json json = TRY(within(path, parse_json(from_saved_text(TRY(std::move(text))))));
  const Json* member = json.find(name);
  return member != nullptr && member->if_object() != nullptr ? *member->if_object()
                                                             : Json::Object{};
}

}  // namespace

bool visit_files(const std::string& root, const std::set<std::string>& skipped, std::size_t& budget,
                 const std::function<void(const std::string&, const struct stat&)>& visit) {
  bool is_complete = true;
  const auto take = [&](const std::string& path, const struct stat& status) {
    is_complete = is_complete && budget > 0;
    if (!is_complete) return WalkStep::stop;
    --budget;
    if (S_ISREG(status.st_mode)) visit(path, status);
    return path != root && skipped.contains(path) ? WalkStep::skip : WalkStep::go_on;
  };
  const Result<Fd> top = open_file(root, O_PATH | O_NOFOLLOW);
  if (!top) return is_out_of_reach(top.error());
  struct stat status{};
  if (fstat(top->get(), &status) != 0) return false;
  if (take(root, status) == WalkStep::stop || !S_ISDIR(status.st_mode)) return is_complete;
  const Result<> walked = walk_tree(
      top->get(), {},
      [&](const WalkEntry& entry) { return take(join_path(root, entry.path), entry.status); },
      [&](const WalkProblem& problem) {
        const bool is_skipped =
            !problem.path.empty() && skipped.contains(join_path(root, problem.path));
        return is_skipped || is_out_of_reach(problem.error) ? Result<>() : Failure(problem.error);
      });
  return walked && is_complete;
}

Result<PrivateFiles> PrivateFiles::of(const Home& home) {
  PrivateFiles files;
  files.home_ = home;
  files.mounts_ = TRY(HostMounts::read());
  files.add_place(home.path(), "in the home " + home.path());
  TRY(files.add_secrets());
  for (const std::string& name : TRY(list_folder(home.path()))) files.add_entry_of_home(name);
  files.add_entry_of_home(home.name_of(home.log()));
  return files;
}

Result<> PrivateFiles::add_secrets() {
  for (const auto& [name, secret] : TRY(read_member(home_->settings(), "secrets"))) {
    const Json* file = secret.find("file");
    if (file != nullptr && file->if_string() != nullptr)
      add_file(home_->resolve(*file->if_string()), fmt::format("the secret `{}`", name));
  }
  return {};
}

void PrivateFiles::add_entry_of_home(const std::string& name) {
  const std::string path = home_->resolve(name);
  if (name.ends_with(".key")) return add_file(path, "the private key " + resolved(path));
  // These may be links or mounts that lead to a larger disk.
  if (path == home_->evidence() || path == home_->quarantine() || path == home_->gateway_state())
    return add_place(resolved(path), "in the home " + home_->path());
  if (!is_public_key(name)) add_identity(path, "the home's " + name);
}

void PrivateFiles::add_file(const std::string& path, const std::string& what) {
  const std::string real = resolved(path);
  add_place(real, what);
  // Reading a pipe would take the secret out of it.
  if (add_identity(real, what)) unread_files_.emplace(real, what);
}

void PrivateFiles::add_place(const std::string& path, const std::string& what) {
  for (Alias& alias : mounts_.aliases_of(path)) places_.push_back({std::move(alias), what});
}

bool PrivateFiles::add_identity(const std::string& path, const std::string& what) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  identities_.emplace(identity_of(status), what);
  if (status.st_nlink > 1) {
    linked_.emplace(identity_of(status),
                    LinkedFile{path, status.st_nlink,
                               home_ && path == home_->log() ? timespec{} : status.st_ctim});
  }
  return true;
}

std::vector<std::string> PrivateFiles::paths() const {
  std::vector<std::string> paths;
  for (const Place& place : places_) {
    const auto covers = [&](const std::string& path) { return is_within(place.alias.path, path); };
    if (std::ranges::none_of(paths, covers)) paths.push_back(place.alias.path);
  }
  return paths;
}

Result<> PrivateFiles::check_place(const std::string& path) const {
  for (const auto& [alias, what] : places_) {
    if (!is_within(path, alias.path)) continue;
    if (!home_ || !is_within(rebased_path(path, alias.path, alias.original), home_->outputs()))
      return fail("it is {}", what);
  }
  return {};
}

// The folders that are left out can be very large, and hold nothing that is worth a link.
Result<> PrivateFiles::search_home_for_links() {
  if (!home_ || has_searched_home_) return {};
  const auto note = [&](const std::string& path, const struct stat& status) {
    if (status.st_nlink > 1 && !is_public_key(path))
      identities_.emplace(identity_of(status), "the home's " + home_->name_of(path));
  };
  std::size_t budget = SIZE_MAX;
  has_searched_home_ = visit_files(
      home_->path(), {home_->used_approvals(), home_->images(), home_->outputs()}, budget, note);
  if (has_searched_home_) return {};
  return fail("it has several hard links, and the home cannot be searched for the others");
}

Result<> PrivateFiles::check_identity(const struct stat& status) {
  if (status.st_nlink > 1) TRY(search_home_for_links());
  const auto known = identities_.find(identity_of(status));
  if (known != identities_.end()) return fail("it is {}", known->second);
  return {};
}

Result<> PrivateFiles::read_key_ids() {
  if (!home_ || has_key_ids_) return {};
  if (const auto host = home_->read_public_key()) key_ids_.insert(host->id());
  for (const auto& [id, key] : TRY(read_member(home_->trust(), "keys"))) key_ids_.insert(id);
  has_key_ids_ = true;
  return {};
}

void PrivateFiles::read_contents() {
  for (const auto& [path, what] : std::exchange(unread_files_, {})) {
    const std::string saved = from_saved_text(read_file(path, examined_size_limit).value_or(""));
    // No such secret can be used, and harmless files may well be the same.
    if (trim(saved).size() >= shortest_secret) contents_.emplace(trim(saved), what);
  }
}

bool PrivateFiles::is_size_of_copy(std::uint64_t size) {
  constexpr std::size_t slack = 7;  // a byte-order mark, and a key file's line ends as CRLF
  const auto fits = [&](std::size_t trimmed) { return size >= trimmed && size <= trimmed + slack; };
  read_contents();
  return fits(trimmed_key_file_size) ||
         std::ranges::any_of(contents_, [&](const auto& it) { return fits(it.first.size()); });
}

Result<> PrivateFiles::check_content(const std::string& content) {
  read_contents();
  const std::string text = from_saved_text(content);
  for (const auto& [value, what] : contents_) {
    if (trim(text) == value) return fail("it is a copy of {}", what);
    // Unlike `contains`, this takes linear time.
    if (value.size() >= shortest_searched_secret &&
        memmem(text.data(), text.size(), value.data(), value.size()) != nullptr) {
      return fail("it holds {}", what);
    }
  }
  for (auto at = text.find(key_opening); at != text.npos; at = text.find(key_opening, at + 1)) {
    const auto key = PrivateKey::from_pem(fmt::format(
        "-----BEGIN PRIVATE KEY-----{}-----END PRIVATE KEY-----", text.substr(at, key_letters)));
    if (!key) continue;
    TRY(read_key_ids());
    if (const std::string id = key->public_key().id(); key_ids_.contains(id))
      return fail("it holds the private half of key {}, which this host knows", id.substr(0, 16));
  }
  return {};
}

Result<> remember_private_key(const Home& home, const std::string& path) {
  if (!path_exists(path)) return {};
  const std::string link = home.outside_key_link(path);
  if (symlink(path.c_str(), link.c_str()) == 0 || errno == EEXIST) return {};
  return fail_errno("cannot make the link {}", link);
}

}  // namespace policyc
