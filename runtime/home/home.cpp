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
Result<> ensure_host_key(const Home& home) {
  if (path_exists(home.public_key("host"))) return {};
  const auto created = create_key_pair(home.key_stem("host"));
  if (created) return {};
  if (created.error().system_code != EEXIST) return Failure(created.error());
  return replace_file(home.public_key("host"), TRY(home.read_private_key()).public_key().pem());
}

}  // namespace

Result<Home> Home::open(const std::optional<std::string>& option) {
  const std::string given = option ? *option : TRY(default_home());
  TRY(make_folders(given, 0700));
  Home home(TRY(real_path(given)));
  TRY(check_ownership(home.path()));
  TRY(ensure_host_key(home));
  return home;
}

Result<Home> Home::open_existing(const std::optional<std::string>& option) {
  Home home = TRY(open_to_examine(option));
  TRY(check_ownership(home.path()));
  return home;
}

Result<Home> Home::open_to_examine(const std::optional<std::string>& option) {
  const std::string given = option ? *option : TRY(default_home());
  if (!path_exists(given)) return fail("there is no home at {}", given);
  return Home(TRY(real_path(given)));
}

Result<PublicKey> Home::read_public_key() const {
  return policyc::read_public_key(public_key("host"));
}

Result<PrivateKey> Home::read_private_key() const {
  return policyc::read_private_key(private_key("host"));
}

std::string Home::resolve(std::string_view written) const { return join_path(path_, written); }

std::string Home::name_of(std::string_view path) const {
  path.remove_prefix(path_.size());
  if (path.starts_with('/')) path.remove_prefix(1);
  return std::string(path);
}

std::string Home::outside_key_link(const std::string& path) const {
  return private_key("tls-" + digest_of(path).hex().substr(0, 16));
}

std::string Home::link_search(const std::string& folder) const {
  return at("searched/", digest_of(folder).hex());
}

std::string Home::at(std::string_view start, std::string_view rest) const {
  return resolve(start).append(rest);
}

}  // namespace policyc
