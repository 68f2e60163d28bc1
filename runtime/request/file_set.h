// The list of a job's code or of one input while it is being made. It keeps names apart and the
// whole within the policy's bounds. For a gateway it also keeps a copy of each regular file. Links
// and folders exist only in the list, so nothing can be written through a link.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/format/file_list.h"
#include "runtime/format/file_pack.h"
#include "runtime/rules/patterns/name_filter.h"

namespace policyc {

inline constexpr std::size_t inline_depth_limit = 24;
inline constexpr std::size_t inline_folder_limit = 4096;

struct GatherRules {
  NameFilter names;
  bool gitignore = false;
  std::uint64_t most_files = 0;
  Size size;                      // all files together
  std::string_view size_setting;  // what the policy calls that limit
  bool is_input = false;          // so the policy can leave some of it out
};

// Something that the reader has come to.
struct FoundFile {
  std::string name;   // in the list
  std::string shown;  // printable, and as the proposer would write it
  std::string path;   // on the host, with the links of its folder resolved
  struct stat status{};
};

struct StoredFile {
  Fd file;
  Measured content;  // as recorded; the runtime hashes it again
};

// An error's kind is `invalid_proposal` or `too_large`, unless the host is at fault.
class FileSet {
 public:
  // `copies` is the folder for the copies, if any are to be kept.
  explicit FileSet(GatherRules rules, Fd copies = {});

  // The copies of small files that are found from now on go into one file.
  void pack_into(std::string path) { pack_.emplace(std::move(path)); }
  // Its path, if anything went there.
  Result<std::optional<std::string>> finish_pack();

  // A file that a gateway's caller sent. It takes the place of a file or link of the same name that
  // is added later, and has that file's execute bit unless `executable` is given.
  Result<> add_inline(const std::string& name, std::string_view bytes,
                      std::optional<bool> executable);

  // The same, for a file that the gateway holds and nobody changes. It is linked, and not copied.
  Result<> add_stored(const std::string& name, const StoredFile& file,
                      std::optional<bool> executable);
  Result<> add_folder(const FoundFile& found);
  Result<> add_link(const FoundFile& found, std::string target);
  Result<> add_content(const FoundFile& found, std::string_view content, const Digest& digest);
  Result<> add_file(const FoundFile& found, int source);
  Result<> remove_file(const std::string& name);

  // Once a bound is passed, `finish` will fail. What is added after that is only counted, so that
  // the error can name the biggest folders.
  [[nodiscard]] bool is_overfull() const { return excess_.has_value(); }
  void count_beyond_bounds(const FoundFile& found);
  // What may still be added, unless it is overfull.
  [[nodiscard]] std::uint64_t files_left() const { return rules_.most_files - total_.files; }
  [[nodiscard]] Size size_left() const { return {rules_.size.bytes - total_.bytes}; }

  [[nodiscard]] const GatherRules& rules() const { return rules_; }
  Result<FileList> finish();

 private:
  struct Member {
    ListedFile file;
    std::string shown;
    bool is_inline = false;
    bool inherits_execute_bit = false;
    bool has_replaced = false;
  };
  struct Amount {
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
  };

  Result<ListedFile*> claim(const FoundFile& found);
  void count(const std::string& name, const std::string& shown, Size size);
  Result<> list_inline(const std::string& name, const Measured& content,
                       std::optional<bool> executable);
  Result<> add_inline_folders(const std::string& name);
  Result<Fd> create_copy(const std::string& name);
  [[nodiscard]] Failure excess_with_advice(Error excess) const;
  [[nodiscard]] FileTime time_for_inline_files() const;

  GatherRules rules_;
  Fd copies_;
  std::optional<PackWriter> pack_;
  std::map<std::string, Member> members_;
  std::size_t inline_folders_ = 0;
  Amount total_;
  std::map<std::string, Amount> by_folder_;
  std::optional<Error> excess_;
};

// Marks an error as the proposer's doing.
Failure proposers_mistake(Failure failure);

}  // namespace policyc
