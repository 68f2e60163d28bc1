// The layout of a gateway's state folder, which is a stored format, and how its small files are
// rewritten.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/digest.h"
#include "runtime/base/result.h"

namespace policyc::gateway {

struct JobFolder {
  std::string path;

  [[nodiscard]] std::string record() const { return path + "/job.json"; }
  [[nodiscard]] std::string spare_record() const { return path + "/job.spare"; }
  // The staged copy of what was proposed. It goes when the job ends.
  [[nodiscard]] std::string request() const { return path + "/job.request"; }
  [[nodiscard]] std::string files() const { return path + "/files"; }

  [[nodiscard]] std::string decision() const { return path + "/decision"; }
  [[nodiscard]] std::string receipt() const { return path + "/receipt.json"; }
  [[nodiscard]] std::string invalidation() const { return path + "/invalidated"; }
  [[nodiscard]] std::string out() const { return path + "/out"; }
  // A session's. Its signed record lies beside it.
  [[nodiscard]] std::string export_folder(std::uint64_t number) const {
    return path + "/export-" + std::to_string(number);
  }
  [[nodiscard]] std::string standard_output() const { return path + "/stdout"; }
  [[nodiscard]] std::string standard_error() const { return path + "/stderr"; }
};

struct JobRecord;

struct StateFolder {
  std::string path;

  [[nodiscard]] std::string lock() const { return path + "/lock"; }
  [[nodiscard]] std::string clock() const { return path + "/clock"; }
  [[nodiscard]] std::string trash() const { return path + "/trash"; }
  [[nodiscard]] std::string jobs() const { return path + "/jobs"; }
  [[nodiscard]] JobFolder job(std::string_view id) const;
  // Only a member of a cluster has these two.
  [[nodiscard]] std::string enrolment() const { return path + "/cluster"; }
  [[nodiscard]] std::string copies() const { return path + "/copies"; }
  // Among the jobs, or among the copies.
  [[nodiscard]] JobFolder folder_of(const JobRecord& record) const;
  [[nodiscard]] std::string uploads() const { return path + "/uploads"; }
  [[nodiscard]] std::string bundles() const { return path + "/bundles"; }
  // The gateway's own copy, which a rebuild of the configured file cannot disturb.
  [[nodiscard]] std::string bundle(const Digest& digest) const;
};

// Writes over the old content in one call, so it works on a full disk while the text fits in the
// file's last block. A crash may leave spaces after the text. A reader may see a mixture.
Result<> overwrite_file(const std::string& path, std::string text);

}  // namespace policyc::gateway
