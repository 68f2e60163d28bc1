// The home: the folder that holds a host's keys, settings and records. Every path beneath it is
// named here and nowhere else, because the layout is a stored format.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/keys.h"

namespace policyc {

class Home {
 public:
  // At `option` (--home), $POLICYC_HOME, or $XDG_STATE_HOME/policyc. The first use creates it,
  // private to the user, with `host.key` and `host.pub`.
  static Result<Home> open(const std::optional<std::string>& option);
  // For commands that would mislead if a mistyped home were simply created.
  static Result<Home> open_existing(const std::optional<std::string>& option);
  // For a command that neither writes nor acts on what the home trusts. It may be anybody's, as a
  // backup or a service's home is.
  static Result<Home> open_to_examine(const std::optional<std::string>& option);

  // Checks nothing.
  explicit Home(std::string absolute_path) : path_(std::move(absolute_path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Result<PublicKey> read_public_key() const;
  [[nodiscard]] Result<PrivateKey> read_private_key() const;

  [[nodiscard]] std::string images() const;
  [[nodiscard]] std::string outputs() const;
  [[nodiscard]] std::string quarantine() const;
  [[nodiscard]] std::string quarantine_lock() const;
  [[nodiscard]] std::string runsc_flags() const;

 private:
  std::string path_;
};

}  // namespace policyc
