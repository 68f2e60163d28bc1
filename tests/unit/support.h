// What every unit test may use. Tests run in the project's top folder.
#pragma once

#include <doctest/doctest.h>

#include <optional>
#include <string>

#include "runtime/base/result.h"

namespace policyc {

// The path of a file under ../shared/data. Without that folder it reports a skip, which in CI is a
// failure, and the test should return.
std::optional<std::string> shared_data(const std::string& name);
void skip_loudly(const std::string& why);

// The value of a result that must have succeeded.
template <typename T>
T must(Result<T> result) {
  if (!result) FAIL(result.error().message);
  return take_value(result);
}

// The message of a result that should have failed.
template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "(it succeeded)" : result.error().message;
}

// A folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  // Makes any missing folders, and returns the file's path.
  std::string write(const std::string& name, std::string_view content);

 private:
  std::string path_;
};

}  // namespace policyc
