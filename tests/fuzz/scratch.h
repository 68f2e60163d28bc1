// For the fuzzers that make files.
#pragma once

#include <string>

#include "runtime/base/file.h"

namespace policyc {

// A new folder, which is the current one while this lives. A fault under test could write anywhere,
// so from now on Landlock lets the process write only in TMPDIR and in the folder where it started.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

 private:
  Fd origin_;
  std::string path_;
};

// Makes its folders too, and does not wait for the disk.
void put_file(const std::string& path, std::string_view bytes);
Fd open_folder(const std::string& path);

}  // namespace policyc
