// The files that each tenant has uploaded, by digest. A file has no name until it is whole, so a
// cut upload leaves nothing, even if the gateway is killed. Any thread may use the store.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/gateway/store/state_folder.h"
#include "runtime/request/file_set.h"

namespace policyc::gateway {

struct UploadTerms {
  Size largest;  // of this file
  Size quota;    // of all the tenant's
};

Result<> check_upload_size(Size size, const UploadTerms& terms);
Failure beyond_upload_quota(Size quota);

// Gives the next bytes, which are empty at the end and valid until the next call.
using BodySource = std::function<Result<std::string_view>()>;

class Uploads {
 public:
  explicit Uploads(const StateFolder& state) : folder_(state.uploads()) {}

  // Beyond either of `terms`, the error has the kind `too_large`.
  Result<Measured> add(const std::string& tenant, UploadTerms terms, std::optional<Size> announced,
                       const BodySource& source);
  [[nodiscard]] std::optional<StoredFile> find(const std::string& tenant,
                                               const Digest& digest) const;
  // False if there was none.
  bool remove(const std::string& tenant, const Digest& digest);
  void drop_older_than(Duration age);

 private:
  [[nodiscard]] std::string folder_of(const std::string& tenant) const;
  Result<> reserve(const std::string& folder, Size quota, Size size, Size& reserved);
  Result<Measured> receive(const std::string& folder, UploadTerms terms, const BodySource& source,
                           Size& reserved);
  bool remove_file(const std::string& folder, const std::string& name);

  std::string folder_;
  std::mutex mutex_;
  // By each tenant's folder, once it has been measured. Uploads under way count too.
  std::map<std::string, Size> used_;
};

}  // namespace policyc::gateway
