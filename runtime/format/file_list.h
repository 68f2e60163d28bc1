// The files of a job's code or of one input, as a request lists them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"

namespace policyc {

// A regular file has a digest; a symbolic link has a target instead, and size 0.
struct ListedFile {
  std::string name;  // relative to /code or /in/NAME
  Size size{};
  bool executable = false;
  std::optional<Digest> digest{};
  std::optional<std::string> link_target{};
  bool operator==(const ListedFile&) const = default;
};
using FileList = std::vector<ListedFile>;  // sorted by name

inline constexpr std::size_t listed_file_limit = 100'000;  // in one request

void describe(auto& field, ListedFile& file) {
  field("name", file.name);
  field("size_bytes", file.size);
  field.optional("executable", file.executable);
  field.optional("digest", file.digest);
  field.optional("link_target", file.link_target);
}

// Names are normal, printable and unique, nothing lies beneath a file or link, and no link leads
// out of the list's folder.
Result<> check_file_list(const FileList& files);
// One digest for a whole list.
Digest digest_of(const FileList& files);
// Stops at `largest_quantity`.
Size total_size(const FileList& files);

// Opens a listed regular file in the first of `locations` that has it. Follows no link beneath a
// location, and opens nothing but a regular file.
Result<Fd> open_listed_file(const std::vector<std::string>& locations, const ListedFile& file);

}  // namespace policyc
