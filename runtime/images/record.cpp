#include "runtime/images/record.h"

#include <fcntl.h>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"

namespace policyc {

void describe(auto& field, ImageRecord& record) {
  field("format", record.format);
  field("digest", record.digest);
  field("platform", record.platform);
  field("imported", record.imported);
  field("size", record.size);
  field("contents", record.contents);
  field.optional("times", record.times);
}

std::string record_text(const ImageRecord& record) { return pretty_json(encode(record)); }

Result<std::string> read_stored_file(int folder, const std::string& name, Size limit) {
  const Fd file = TRY(open_beneath(folder, name, O_RDONLY | O_NONBLOCK));
  return within(name, read_all(file.get(), limit));
}

Result<ImageRecord> read_image_record(int folder) {
  const std::string text = TRY(read_stored_file(folder, "record.json", kibibytes(64)));
  const Json json = TRY(within("record.json", parse_json(text)));
  TRY(within("record.json", check_format(json, image_store_format)));
  return within("record.json", decode<ImageRecord>(json));
}

}  // namespace policyc
