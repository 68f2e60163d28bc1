#include "runtime/evidence/verification.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/evidence/log.h"
#include "runtime/base/walk.h"

namespace policyc::evidence {
namespace {

using Expected = std::map<std::string, const OutputRecord*>;

Result<> compare_file(int folder, const std::string& path, const OutputRecord& record) {
  const Fd file = TRY(open_beneath(folder, path, O_RDONLY | O_NONBLOCK));
  if (TRY(measure_file(file.get(), {record.file.size.bytes + 1})).digest != record.digest) {
    return fail("{} differs from the file that was exported", path);
  }
  return {};
}

// Takes what it finds out of `expected`.
Result<> compare_folder(int folder, Expected& expected) {
  for (const FolderEntry& found : TRY(walk_folder(folder))) {
    const auto entry = expected.extract(found.path);
    if (entry.empty()) return fail("{} is not among the exported files", found.path);
    if (!S_ISREG(found.mode)) return fail("{} is not a regular file", found.path);
    TRY(compare_file(folder, found.path, *entry.mapped()));
  }
  return {};
}

}  // namespace

Result<Receipt> verify_receipt(const Envelope& envelope, const PublicKey& host) {
  if (!envelope.is_signed_by(host)) {
    return fail("the receipt has no valid signature by the host key {}", host.id());
  }
  return receipt_in(envelope);
}

Result<> verify_outputs(const Receipt& receipt, const std::string& folder) {
  Expected expected;
  for (const OutputRecord& record : receipt.outputs) {
    if (record.digest) expected[record.file.path] = &record;
  }
  const Fd top = TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  TRY(within(folder, compare_folder(top.get(), expected)));
  if (!expected.empty()) return fail("{}: {} is missing", folder, expected.begin()->first);
  return {};
}

}  // namespace policyc::evidence
