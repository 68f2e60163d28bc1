#include "runtime/gateway/cluster/blobs.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/hasher.h"
#include "runtime/base/random.h"

namespace policyc::gateway::cluster {

BlobWriter::BlobWriter(Database& database, Shelf shelf, std::optional<Size> quota)
    : database_(database), shelf_(std::move(shelf)), quota_(quota), id_(random_hex(16)) {}

// If this fails too, the blob is swept away later.
BlobWriter::~BlobWriter() {
  if (pieces_ > 0 && !is_named_)
    std::ignore =
        database_.run("update blobs set is_discarded = true where id = $1 and name is null", {id_});
}

Result<> BlobWriter::send_piece() {
  const Rows added = TRY(
      database_.run_for_file("select add_piece($1, $2, $3, $4, $5, $6)",
                             {id_, shelf_.tenant, shelf_.kind, pieces_++, Bytes{unsent_}, quota_}));
  unsent_.clear();
  return added.at(0).flag(0) ? Result<>() : beyond_upload_quota(quota_.value_or(Size{}));
}

Result<> BlobWriter::add(std::string_view bytes) {
  size_.bytes += bytes.size();
  unsent_ += bytes;
  return unsent_.size() < piece_size.bytes ? Result<>() : send_piece();
}

std::optional<Bytes> BlobWriter::unsent_whole() const {
  return pieces_ == 0 ? std::optional(Bytes{unsent_}) : std::nullopt;
}

Result<> BlobWriter::finish(const std::string& name) {
  if (pieces_ == 0 || !unsent_.empty()) TRY(send_piece());
  is_named_ = TRY(database_.run_for_row("select name_blob($1, $2, $3, $4, $5)",
                                        {id_, shelf_.tenant, shelf_.kind, name, pieces_}))
                  .flag(0);
  return is_named_
             ? Result<>()
             : of_kind(ErrorKind::unavailable, fail("the database has lost a part of the file"));
}

Result<std::optional<BodySource>> read_blob(Database& database, const Shelf& shelf,
                                            const std::string& name) {
  const Rows found =
      TRY(database.run("select id, size from blobs where tenant = $1 and kind = $2 and name = $3 "
                       "and not is_discarded",
                       {shelf.tenant, shelf.kind, name}));
  if (found.empty()) return std::nullopt;
  return [&database, id = found[0].text(0), left = found[0].number(1), number = 0,
          piece = std::string()]() mutable -> Result<std::string_view> {
    if (left == 0) return "";
    Rows rows = TRY(database.run_for_file(
        "select bytes from pieces where blob = $1 and number = $2", {id, number++}));
    if (rows.empty()) return fail("the file was deleted while it was read");
    piece = std::move(rows[0].columns[0]);
    left -= std::min<std::uint64_t>(left, piece.size());
    return piece;
  };
}

Result<Measured> add_upload(Database& database, const std::string& tenant, UploadTerms terms,
                            std::optional<Size> announced, const BodySource& source) {
  TRY(check_upload_size(announced.value_or(Size{}), terms));
  if (announced > terms.quota) return beyond_upload_quota(terms.quota);
  BlobWriter blob(database, {tenant, "upload"}, terms.quota);
  Hasher hasher;
  for (std::string_view piece = TRY(source()); !piece.empty(); piece = TRY(source())) {
    TRY(check_upload_size({blob.size().bytes + piece.size()}, terms));
    hasher.add(piece);
    TRY(blob.add(piece));
  }
  const Measured whole{hasher.finish(), blob.size()};
  TRY(blob.finish(whole.digest.hex()));
  return whole;
}

// Whoever takes a stored file checks its digest.
Result<std::optional<StoredFile>> fetch_upload(Database& database, const std::string& tenant,
                                               const Digest& digest, const std::string& folder) {
  const auto source = TRY(read_blob(database, {tenant, "upload"}, digest.hex()));
  if (!source) return std::nullopt;
  Fd file = TRY(open_file(folder, O_TMPFILE | O_RDWR, 0600));
  Size size;
  for (std::string_view piece = TRY((*source)()); !piece.empty(); piece = TRY((*source)())) {
    size.bytes += piece.size();
    TRY(write_all(file.get(), piece));
  }
  lseek(file.get(), 0, SEEK_SET);
  return StoredFile{std::move(file), {digest, size}};
}

Result<bool> remove_upload(Database& database, const std::string& tenant, const Digest& digest) {
  return !TRY(database.run("update blobs set is_discarded = true "
                           "where tenant = $1 and kind = 'upload' and name = $2 and not "
                           "is_discarded returning id",
                           {tenant, digest.hex()}))
              .empty();
}

}  // namespace policyc::gateway::cluster
