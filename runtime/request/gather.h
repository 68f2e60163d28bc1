// The one reader of the files and folders that a proposal names, for the command line and the
// gateway alike. A folder gives what it holds, with times, empty folders and links. A link in it is
// listed, and never followed.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/contracts.h"
#include "runtime/format/file_finder.h"
#include "runtime/home/private_files.h"
#include "runtime/request/credential_files.h"
#include "runtime/request/file_set.h"
#include "runtime/request/linked_repository.h"

namespace policyc {

inline constexpr std::size_t gathered_depth_limit = 64;
// Of all the folders of a gateway's input together, and of the count once a bound is passed.
inline constexpr std::size_t visited_entry_limit = 200'000;

GatherRules rules_for_input(const InputContract& input);
GatherRules rules_for_code(Size limit);
GatherRules rules_for_standard_input(Size limit);

struct Gathered {
  FileList files;
  std::vector<std::string> locations;
  std::vector<Detour> detours;
  std::vector<std::string> notes;             // about what was left out, or taken from elsewhere
  std::vector<std::string> git_folders_read;  // those that lie outside the given folders
  std::optional<std::string> pack{};
};

// An error's kind is `invalid_proposal`, `forbidden` or `too_large`, unless the host is at fault.
class Gatherer {
 public:
  // For a proposer who owns the files. They stay where they are.
  Gatherer(GatherRules rules, PrivateFiles& private_files);
  // For a gateway's caller, who may read only beneath the `offered` folders, and is told nothing of
  // the host. The files are copied to the new folder `copies`.
  static Result<Gatherer> for_caller(GatherRules rules, PrivateFiles& private_files,
                                     std::vector<std::string> offered, const std::string& copies);

  Result<> add_stored(const std::string& name, const StoredFile& file,
                      std::optional<bool> executable) {
    return set_.add_stored(name, file, executable);
  }
  // For copies that no person will look at.
  void pack_into(std::string path) { set_.pack_into(std::move(path)); }

  // The owner's way. A file stands for its base name, and must match. A folder may be a link.
  Result<> add_path(const std::string& path);

  // The caller's ways. Inline files come first, and lie over what follows. The kernel resolves
  // `path` from `root`, so neither a link nor a rename can lead out of it.
  Result<> add_inline(const std::string& name, std::string_view bytes,
                      std::optional<bool> executable);
  Result<> add_beneath(const std::string& root, const std::string& path);

  Result<Gathered> finish();

 private:
  // The path from `folder` to a file is walked anew when the file is opened, in case a folder on
  // the way has been moved out of it.
  struct Anchor {
    Fd folder;
    std::string path;
  };
  using NameTest = std::function<Result<bool>(const FoundFile& found)>;
  struct LeftOut {
    std::size_t files = 0;
    std::size_t folders = 0;
    std::string first;
    void add(const FoundFile& found);
    [[nodiscard]] std::string amount() const;
  };

  Gatherer(FileSet set, PrivateFiles& private_files, OfferedFolders offered);

  Result<> add_given_folder(const Anchor& anchor, const FoundFile& top);
  Result<> walk(const Anchor& anchor, const FoundFile& top, const NameTest& is_unwanted);
  Result<bool> visit_folder(const FoundFile& found, const NameTest& is_unwanted);
  Result<> visit_file(const Anchor& anchor, const FoundFile& found, const NameTest& is_unwanted);
  Result<> add_regular(const Anchor& anchor, FoundFile found, bool is_named = false);
  Result<> add_rewritten(FoundFile found, const std::string& content);
  Result<> add_git_pointer(const Anchor& anchor, const FoundFile& top, const FoundFile& pointer);
  Result<> add_repository(const LinkedRepository& repository, const FoundFile& pointer);
  Result<> add_git_folder(const std::string& path, const FoundFile& pointer, const NameTest& skips);
  void note_if_git_lacks_files(const FoundFile& found);
  void note_about_git(std::string note);
  [[nodiscard]] Result<> unless_private(const FoundFile& found, const Result<>& checked,
                                        bool is_named = false) const;
  [[nodiscard]] const NameFilter& names() const { return set_.rules().names; }

  FileSet set_;
  PrivateFiles* private_files_;
  OfferedFolders offered_;
  CredentialFilter credentials_;
  Gathered gathered_;
  std::vector<FoundFile> git_pointers_;  // `.git` files, which wait for the end of the walk
  bool is_in_linked_repository_ = false;
  std::size_t visited_ = 0;
  LeftOut unmatched_;
  LeftOut special_;
};

}  // namespace policyc
