#include <fcntl.h>

#include "runtime/base/console.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/images/changes/changes.h"
#include "runtime/images/record.h"
#include "runtime/images/store.h"

namespace policyc {
namespace {

Result<Size> parse_max_size(std::string_view text) {
  for (const auto& [unit, shift] : {std::pair{"KiB", 10}, {"MiB", 20}, {"GiB", 30}}) {
    if (!text.ends_with(unit)) continue;
    const auto count = parse_unsigned(text.substr(0, text.size() - 3));
    if (count && *count <= largest_quantity >> shift) return Size{*count << shift};
  }
  return fail("--max-size takes a whole number of KiB, MiB or GiB, such as 20GiB");
}

Result<int> add_image_in_store(const Arguments& arguments) {
  const ImportOptions options{.path = arguments.get("PATH"),
                              .reference = arguments.get("--ref"),
                              .name = arguments.find("--name"),
                              .limit = TRY(parse_max_size(arguments.get("--max-size", "10GiB")))};
  print_out(to_string(TRY(import_image(TRY(home_of(arguments)), options))) + "\n");
  return 0;
}

Result<ImageRecord> record_of(const Home& home, const Digest& digest) {
  const Fd folder = TRY(open_file(home.image(digest), O_PATH | O_DIRECTORY));
  return read_image_record(folder.get());
}

Result<int> list_images_in_store(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  const ImageNames all_names = TRY(read_image_names(home));
  Json::Array images;
  std::string lines;
  int status = 0;
  for (const Digest& digest : TRY(stored_images(home))) {
    const auto record = within(to_string(digest), record_of(home, digest));
    if (!record) {
      status = report(record.error(), finding_status);
      continue;
    }
    std::vector<std::string> names;
    for (const auto& [name, named] : all_names) {
      if (named == digest) names.push_back(name);
    }
    images.emplace_back(Json::Object{{"digest", encode(digest)},
                                     {"names", encode(names)},
                                     {"platform", record->platform},
                                     {"size_bytes", encode(record->size)},
                                     {"imported", encode(record->imported)}});
    const std::uint64_t rounded_up = (record->size.bytes + mebibytes(1).bytes - 1) >> 20;
    lines += fmt::format("{}  {:>5}MiB  {}  {}\n", to_string(digest), rounded_up,
                         to_string(record->imported).substr(0, 10),
                         names.empty() ? "-" : printable(join(names, " ")));
  }
  print_out(arguments.has("--json") ? pretty_json(images) : lines);
  if (images.empty() && status == 0 && !arguments.has("--json")) {
    print_err("No image is stored yet; see `policyrun image import --help`.\n");
  }
  return status;
}

Result<int> remove(const Arguments& arguments) {
  const Home home = TRY(Home::open_existing(arguments.find("--home")));
  const Digest digest = TRY(resolve_image(home, arguments.get("IMAGE")));
  TRY(remove_image(home, digest));
  print_out(fmt::format("removed {}\n", to_string(digest)));
  return 0;
}

Result<int> verify_image_in_store(const Arguments& arguments) {
  const Home home = TRY(Home::open_existing(arguments.find("--home")));
  const auto image = arguments.find("IMAGE");
  const auto digests =
      image ? std::vector{TRY(resolve_image(home, *image))} : TRY(stored_images(home));
  int status = 0;
  for (const Digest& digest : digests) {
    if (const auto verified = verify_image(home, digest)) {
      if (*verified > 0) {
        print_err(fmt::format("Set the modification time of {} back to the image's.\n",
                              count_of(*verified, "file")));
      }
      print_out(fmt::format("verified {}\n", to_string(digest)));
    } else {
      status = report(verified.error(), finding_status);
    }
  }
  if (digests.empty()) print_err("No image is stored.\n");
  return status;
}

}  // namespace

Command image_command() {
  return {.name = "image",
          .summary = "Keep the store of pinned images",
          .example = "policyrun image import python.tar --name python",
          .subcommands = {
              {.name = "import",
               .summary = "Unpack an image into the store, and print its digest",
               .example = "policyrun image import python.tar --name python",
               .options = {{"PATH", Arity::required, "",
                            "An OCI layout, as a folder or tar, or a `docker save` archive"},
                           {"--name", Arity::optional, "NAME", "A name to give it, or move to it"},
                           {"--ref", Arity::optional, "REF", "Which image, if PATH has several"},
                           {"--max-size", Arity::optional, "SIZE",
                            "The most it may unpack to; by default 10GiB"},
                           home_option()},
               .run = reporting<add_image_in_store>},
              {.name = "list",
               .summary = "List the stored images",
               .example = "policyrun image list",
               .options = {{"--json", Arity::flag, "", "Print JSON"}, home_option()},
               .run = reporting<list_images_in_store>},
              {.name = "remove",
               .summary = "Delete an image that no job is using, and its names",
               .example = "policyrun image remove python",
               .options = {{"IMAGE", Arity::required, "", "A name or a digest"}, home_option()},
               .run = reporting<remove>},
              {.name = "verify",
               .summary = "Rehash every stored file",
               .example = "policyrun image verify",
               .options = {{"IMAGE", Arity::optional, "", "A name or a digest; by default all"},
                           home_option()},
               .run = reporting<verify_image_in_store>}}};
}

}  // namespace policyc
