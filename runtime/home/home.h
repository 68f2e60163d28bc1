// The home: the folder that holds a host's keys, settings and records. Every path beneath it is
// named here and nowhere else, because the layout is a stored format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/digest.h"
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

  // A path that the operator wrote, which counts from the home unless it is absolute.
  [[nodiscard]] std::string resolve(std::string_view written) const;
  // How messages name a path that an accessor below gave: "used/horizon".
  [[nodiscard]] std::string name_of(std::string_view path) const;

  // Settings and keys.
  [[nodiscard]] std::string settings() const { return at("host.json"); }
  [[nodiscard]] std::string trust() const { return at("trust.json"); }
  [[nodiscard]] std::string trust_lock() const { return at("trust.lock"); }
  // `owner` is "host", or a gateway's "gateway" or "publisher". `create_key_pair` takes the stem.
  [[nodiscard]] std::string key_stem(std::string_view owner) const { return at(owner); }
  [[nodiscard]] std::string private_key(std::string_view owner) const { return at(owner, ".key"); }
  [[nodiscard]] std::string public_key(std::string_view owner) const { return at(owner, ".pub"); }
  // A link to the private key at `path`, which lies outside the home.
  [[nodiscard]] std::string outside_key_link(const std::string& path) const;

  // The evidence log.
  [[nodiscard]] std::string evidence() const { return at("evidence"); }
  [[nodiscard]] std::string log() const { return at("evidence/log.jsonl"); }
  [[nodiscard]] std::string log_head() const { return at("evidence/head"); }
  [[nodiscard]] std::string log_draft() const { return at("evidence/shorter"); }
  [[nodiscard]] std::string clock_note() const { return at("evidence/clock"); }

  // What is kept of jobs: each folder, and an entry in it.
  [[nodiscard]] std::string used_approvals() const { return at("used"); }
  [[nodiscard]] std::string used_approval(std::string_view job) const { return at("used/", job); }
  [[nodiscard]] std::string approval_horizon() const { return at("used/horizon"); }
  [[nodiscard]] std::string journals() const { return at("running"); }
  [[nodiscard]] std::string journal(std::string_view attempt) const {
    return at("running/", attempt);
  }
  [[nodiscard]] std::string waiting_notes() const { return at("prepared"); }
  [[nodiscard]] std::string waiting_note(std::string_view attempt) const {
    return at("prepared/", attempt);
  }
  [[nodiscard]] std::string outputs() const { return at("outputs"); }
  [[nodiscard]] std::string outputs(std::string_view job) const { return at("outputs/", job); }
  [[nodiscard]] std::string quarantine() const { return at("quarantine"); }
  [[nodiscard]] std::string quarantine(std::string_view job) const {
    return at("quarantine/", job);
  }
  [[nodiscard]] std::string quarantine_lock() const { return at("quarantine.lock"); }
  [[nodiscard]] std::string invalidated() const { return at("invalidated"); }
  [[nodiscard]] std::string invalidated(std::string_view job) const {
    return at("invalidated/", job);
  }
  [[nodiscard]] std::string failure_counts() const { return at("failures"); }
  [[nodiscard]] std::string failure_count(std::string_view bundle) const {
    return at("failures/", bundle);
  }
  [[nodiscard]] std::string issuing_lock(std::string_view credential) const {
    return at("issuing-", credential);
  }

  // The store of images.
  [[nodiscard]] std::string images() const { return at("images"); }
  [[nodiscard]] std::string image(const Digest& image) const { return at("images/", image.hex()); }
  [[nodiscard]] std::string image_names() const { return at("images/names.json"); }

  // The store of layers, which has the same form, and the receipts of the jobs that made them.
  [[nodiscard]] std::string layers() const { return at("layers"); }
  [[nodiscard]] std::string layer(const Digest& layer) const { return at("layers/", layer.hex()); }
  [[nodiscard]] std::string layer_maker(const std::string& key_id) const {
    return at("layers/makers/", key_id + ".pub");
  }
  [[nodiscard]] std::string layer_receipts() const { return at("layers/receipts"); }

  // The advisories that `policyrun advisories import` has indexed.
  [[nodiscard]] std::string advisories() const { return at("advisories"); }
  [[nodiscard]] std::string advisories(std::string_view ecosystem) const {
    return at("advisories/", ecosystem);
  }

  // Where `policygate init` puts a gateway's state. Its configuration may name another folder.
  [[nodiscard]] std::string gateway_state() const { return at("gateway"); }

  // Caches, which may be removed at any time.
  [[nodiscard]] std::string runsc_flags() const { return at("runsc-flags"); }
  [[nodiscard]] std::string guest_snapshots() const { return at("guest-snapshots"); }
  [[nodiscard]] std::string link_search(const std::string& folder) const;

 private:
  [[nodiscard]] std::string at(std::string_view start, std::string_view rest = {}) const;

  std::string path_;
};

}  // namespace policyc
