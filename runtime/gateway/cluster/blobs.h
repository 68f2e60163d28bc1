// Files of any size in the database, a piece at a time. A blob has no name until it is whole, so
// one that is cut short is never seen, and is swept away.
#pragma once

#include <optional>
#include <string>

#include "runtime/gateway/database/database.h"
#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway::cluster {

inline constexpr Size piece_size = mebibytes(1);

// Where blobs' names count.
struct Shelf {
  std::string tenant;
  const char* kind;  // "upload", "result" or "layer"
};

class BlobWriter {
 public:
  // Beyond `quota`, which is for all of a tenant's uploads, the error has the kind `too_large`.
  BlobWriter(Database& database, Shelf shelf, std::optional<Size> quota = {});
  BlobWriter(const BlobWriter&) = delete;
  BlobWriter& operator=(const BlobWriter&) = delete;
  ~BlobWriter();

  Result<> add(std::string_view bytes);
  Result<> finish(const std::string& name);

  [[nodiscard]] Size size() const { return size_; }
  // All of it, if it is so short that none has been sent. It then needs no `finish`.
  [[nodiscard]] std::optional<Bytes> unsent_whole() const;

 private:
  Result<> send_piece();

  Database& database_;
  Shelf shelf_;
  std::optional<Size> quota_;
  std::string id_;
  std::string unsent_;
  std::uint64_t pieces_ = 0;
  Size size_;
  bool is_named_ = false;
};

// Nothing if there is no such blob.
Result<std::optional<BodySource>> read_blob(Database& database, const Shelf& shelf,
                                            const std::string& name);

// A tenant's uploads, as `Uploads` keeps them for one machine.
Result<Measured> add_upload(Database& database, const std::string& tenant, UploadTerms terms,
                            std::optional<Size> announced, const BodySource& source);
// As a file with no name in `folder`.
Result<std::optional<StoredFile>> fetch_upload(Database& database, const std::string& tenant,
                                               const Digest& digest, const std::string& folder);
// False if there was none.
Result<bool> remove_upload(Database& database, const std::string& tenant, const Digest& digest);

}  // namespace policyc::gateway::cluster
