// What must never enter a job: the home, the private keys that it knows, and the secrets' files.
//
// A file is known by its place, under every name that bind mounts give it; by its inode, which a
// hard link shares; and, for a key or a secret, by its content, which a copy shares.
#pragma once

#include <sys/stat.h>

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/host_mounts.h"
#include "runtime/base/units.h"
#include "runtime/home/home.h"

namespace policyc {

// No key file and no secret's file can be larger.
inline constexpr Size examined_size_limit = kibibytes(64);

struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  auto operator<=>(const FileIdentity&) const = default;
};

inline FileIdentity identity_of(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

// Visits the regular files at or beneath `root`, without following links or entering the folders in
// `skipped`. It passes over what this user cannot reach. Gives false if it could not finish, as
// once `budget` entries have been seen.
bool visit_files(const std::string& root, const std::set<std::string>& skipped, std::size_t& budget,
                 const std::function<void(const std::string&, const struct stat&)>& visit);

// An error says what the file is, as in "it is the secret `token`".
class PrivateFiles {
 public:
  // Knows nothing, as on a machine without a home.
  PrivateFiles() = default;
  static Result<PrivateFiles> of(const Home& home);

  // For a file outside the home.
  void add_file(const std::string& path, const std::string& what);

  // `path` has its links resolved. The home's `outputs` are there to be used, so they pass.
  [[nodiscard]] Result<> check_place(const std::string& path) const;
  Result<> check_identity(const struct stat& status);
  // Refuses a copy of a secret's file or of a key file, and any text that holds a known key or a
  // long secret.
  Result<> check_content(const std::string& content);
  // Is a copy of a key's or a secret's file this large, give or take its line ends?
  bool is_size_of_copy(std::uint64_t size);

  // What no mount may expose.
  [[nodiscard]] std::vector<std::string> paths() const;

  struct LinkedFile {
    std::string path;
    nlink_t names = 0;
    timespec changed{};  // moves when one of its names does; 0 for the log, which changes anyway
  };
  // Those with several hard links, among the keys, the secrets, the log and the top of the home.
  [[nodiscard]] const std::map<FileIdentity, LinkedFile>& linked_files() const { return linked_; }
  [[nodiscard]] const HostMounts& mounts() const { return mounts_; }

 private:
  struct Place {
    Alias alias;
    std::string what;
  };

  Result<> add_secrets();
  void add_entry_of_home(const std::string& name);
  void add_place(const std::string& path, const std::string& what);
  bool add_identity(const std::string& path, const std::string& what);
  Result<> search_home_for_links();
  void read_contents();
  Result<> read_key_ids();

  std::optional<Home> home_;
  HostMounts mounts_;
  std::vector<Place> places_;
  std::map<FileIdentity, std::string> identities_;
  std::map<FileIdentity, LinkedFile> linked_;
  // The rest is read only when a job has a file that needs it.
  std::map<std::string, std::string> unread_files_;  // path → what it is
  std::map<std::string, std::string> contents_;      // trimmed → what it is
  std::set<std::string> key_ids_;
  bool has_key_ids_ = false;
  bool has_searched_home_ = false;
};

// Makes a key that lies outside the home known to it, by a link there whose name ends in `.key`.
Result<> remember_private_key(const Home& home, const std::string& path);

}  // namespace policyc
