// Files on their way in and out, none of which is ever held in memory. Any thread may call any
// method.
#pragma once

#include <expected>

#include "runtime/gateway/core/scheduler.h"

namespace policyc::gateway {

struct Download {
  Fd file;
  Size size;
  std::optional<Digest> digest{};
};
using DownloadOrRefusal = std::expected<Download, Reply>;

class FileCalls {
 public:
  FileCalls(const LiveOffers& offers, Scheduler& scheduler, Reporter& reporter)
      : offers_(offers), scheduler_(scheduler), reporter_(reporter) {}

  Reply upload(const Caller& caller, std::optional<Size> announced, const BodySource& source);
  Reply remove_upload(const Caller& caller, std::string_view digest);

  // An exported file is given out only if it still has the digest that the host signed.
  DownloadOrRefusal output(const Caller& caller, std::string_view id, std::string_view path);
  DownloadOrRefusal exported(const Caller& caller, std::string_view id, std::uint64_t number,
                             std::string_view path);
  // As much as the job has printed so far.
  DownloadOrRefusal log(const Caller& caller, std::string_view id, bool is_errors);
  DownloadOrRefusal receipt(const Caller& caller, std::string_view id);

 private:
  std::expected<std::optional<Receipt>, Reply> valid_receipt(const JobRecord& record);

  const LiveOffers& offers_;
  Scheduler& scheduler_;
  Reporter& reporter_;
};

// Reads `file` once, to see that it has this content.
DownloadOrRefusal checked_download(Fd file, const Measured& content);

}  // namespace policyc::gateway
