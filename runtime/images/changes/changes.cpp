#include "runtime/images/changes/changes.h"

#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include "runtime/format/guest.h"
#include "runtime/images/changes/draft.h"
#include "runtime/images/store.h"

namespace policyc {
namespace {

bool is_image_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) {
    return is_plain(static_cast<unsigned char>(letter)) ||
           std::string_view("._-:/@+").contains(letter);
  };
  return !name.empty() && name.size() <= 255 && is_plain(static_cast<unsigned char>(name[0])) &&
         !name.starts_with("sha256:") && std::ranges::all_of(name, is_allowed);
}

Result<> retire_image(const Home& home, const Digest& digest, const Draft& draft) {
  if (TRY(draft.retire(home.image(digest)))) return {};
  return fail("the image {} is in use; see `policyrun jobs`", to_string(digest));
}

// A sound copy stays, as jobs may be running on it. A damaged one is replaced.
Result<> publish(const Home& home, const ImageRecord& record, const Draft& draft) {
  const std::string path = home.image(record.digest);
  if (const auto folder = open_file(path, O_PATH | O_DIRECTORY)) {
    if (verify_image(home, record.digest)) {
      if (TRY(read_image_record(folder->get())).contents == record.contents) return {};
      return fail("the store has other files under the digest {}; remove that image first",
                  to_string(record.digest));
    }
    TRY(retire_image(home, record.digest, draft));
  }
  return draft.publish(path);
}

// `name` may be empty.
Result<Digest> store_image(const Home& home, const Draft& draft, const ImageRecord& record,
                           const std::string& name) {
  const Fd store = TRY(lock_store(home.images()));
  ImageNames names = TRY(read_image_names(home));
  TRY(publish(home, record, draft));
  if (name.empty()) return record.digest;
  names[name] = record.digest;
  TRY(write_image_names(home, names));
  return record.digest;
}

}  // namespace

Result<Digest> import_image(const Home& home, const ImportOptions& options) {
  if (options.name && !is_image_name(*options.name)) {
    return fail(
        "a name is at most 255 letters, digits and `._-:/@+`, begins with a letter or "
        "digit, and does not begin with `sha256:`");
  }
  const Fd source = TRY(open_file(options.path, O_RDONLY));
  const Draft draft = TRY(Draft::create(home.images()));
  // Its digest, and then its name as the source gives it, unchecked.
  const std::string answer = TRY(
      within(options.path,
             draft.unpack(source.get(), {std::to_string(options.limit.bytes), options.reference})));
  const std::string own_name = answer.substr(answer.find(' ') + 1);
  const ImageRecord record =
      TRY(draft.complete(TRY(parse_digest(answer.substr(0, answer.find(' '))))));
  // Every other layout calls its image `latest`.
  const bool has_own_name = is_image_name(own_name) && own_name.contains(':');
  return store_image(home, draft, record, options.name.value_or(has_own_name ? own_name : ""));
}

Result<Digest> build_guest(const Home& home, const std::string& package) {
  const Fd source = TRY(open_file(package, O_RDONLY));
  const Draft draft = TRY(Draft::create(home.images()));
  TRY(within(package, draft.unpack(source.get(), {"guest", ""})));
  return store_image(home, draft, TRY(draft.complete(std::nullopt)), guest_image_name);
}

Result<> remove_image(const Home& home, const Digest& digest) {
  const Draft draft = TRY(Draft::create(home.images()));
  const Fd store = TRY(lock_store(home.images()));
  ImageNames names = TRY(read_image_names(home));
  TRY(retire_image(home, digest, draft));
  std::erase_if(names, [&](const auto& named) { return named.second == digest; });
  return write_image_names(home, names);
}

Result<std::vector<Digest>> stored_images(const Home& home) { return stored_trees(home.images()); }

}  // namespace policyc
