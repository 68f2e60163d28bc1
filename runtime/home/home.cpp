#include "runtime/home/home.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Result<std::string> default_home() {
  if (std::string home = variable("POLICYC_HOME"); !home.empty()) return home;
  if (const std::string state = variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return join_path(state, "policyc");
  }
  if (const std::string user = variable("HOME"); !user.empty()) {
    return join_path(user, ".local/state/policyc");
  }
  return fail("HOME is not set; give --home or set POLICYC_HOME");
}

// Whoever can write to the home decides which keys are trusted.
Result<> check_ownership(const std::string& home) {
  struct stat status{};
  if (stat(home.c_str(), &status) != 0) return fail_errno("cannot open the home {}", home);
  if (!S_ISDIR(status.st_mode)) return fail("the home {} is not a folder", home);
  if (status.st_uid != geteuid()) {
    return fail("the home {} belongs to another user; give one of your own with --home", home);
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return fail("other users can write to the home {0}; run `chmod 700 {0}`", home);
  }
  return {};
}

// Several first runs may race: one of them creates the private key, and all use that one.
Result<> ensure_host_key(const std::string& home) {
  if (path_exists(home + "/host.pub")) return {};
  const auto created = create_key_pair(home + "/host");
  if (created) return {};
  if (created.error().system_code != EEXIST) return Failure(created.error());
  return replace_file(home + "/host.pub", TRY(read_host_private_key(home)).public_key().pem());
}

}  // namespace

Result<std::string> open_home(const std::optional<std::string>& option) {
  const std::string given = option ? *option : TRY(default_home());
  TRY(make_folders(given, 0700));
  std::string home = TRY(real_path(given));
  TRY(check_ownership(home));
  TRY(ensure_host_key(home));
  return home;
}

Result<std::string> open_home_to_examine(const std::optional<std::string>& option) {
  const std::string given = option ? *option : TRY(default_home());
  if (!path_exists(given)) return fail("there is no home at {}", given);
  return real_path(given);
}

Result<std::string> open_existing_home(const std::optional<std::string>& option) {
  std::string home = TRY(open_home_to_examine(option));
  TRY(check_ownership(home));
  return home;
}

Result<PublicKey> read_host_public_key(const std::string& home) {
  return read_public_key(home + "/host.pub");
}

Result<PrivateKey> read_host_private_key(const std::string& home) {
  return read_private_key(home + "/host.key");
}

}  // namespace policyc
