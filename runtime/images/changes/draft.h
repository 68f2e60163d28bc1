// How anything enters or leaves a store in the home.
//
// It is built in a draft folder, and one rename puts it in its place. A removal renames it into a
// draft. So a job never sees half of it, and a crash leaves only a draft, which the next change
// clears away.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/images/record.h"

namespace policyc {

// Held by whoever changes a store's entries or its set of drafts. Makes the store if needed.
Result<Fd> lock_store(const std::string& store);
Result<std::vector<Digest>> stored_trees(const std::string& store);

// It is locked while its owner lives.
class Draft {
 public:
  // Also clears away the drafts of processes that died. Takes the store's lock for a moment.
  static Result<Draft> create(const std::string& store);
  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  [[nodiscard]] const std::string& path() const { return path_; }

  // Runs the confined unpacker here, and gives what it printed. It is a program of its own, so
  // that policyrun holds no archive code.
  [[nodiscard]] Result<std::string> unpack(int source, std::vector<std::string> arguments) const;
  // Surveys the folder `root` here, and writes its records. Without `digest`, the tree is named by
  // its contents and times. The survey is our own, so whatever filled the folder cannot store a
  // device or a set-id bit.
  [[nodiscard]] Result<ImageRecord> complete(const std::optional<Digest>& digest) const;
  [[nodiscard]] Result<> publish(const std::string& place) const;
  // False if a job is using the tree at `place`.
  [[nodiscard]] Result<bool> retire(const std::string& place) const;

 private:
  Draft(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Fd lock_;
};

}  // namespace policyc
