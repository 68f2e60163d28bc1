#include "compiler/describe/file_texts.h"

#include <algorithm>
#include <cerrno>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/listed_links.h"

namespace policyc::compiler {
namespace {

constexpr Size most_shown_of_file = kibibytes(64);
constexpr Size most_shown_in_all = kibibytes(256);
constexpr Size largest_text = mebibytes(16);
constexpr std::size_t most_files_headed = 200;
// Other inputs are mostly data, and must not bury the code.
constexpr Size largest_small_input = kibibytes(8);
constexpr Size most_shown_of_inputs = kibibytes(32);
constexpr std::size_t most_inputs_shown = 20;
constexpr std::size_t most_inputs_opened = 200;

// The file's bytes if they are the listed ones; nothing, if it is too large to be text.
Result<std::optional<std::string>> read_checked(const Fd& opened, const ListedFile& file,
                                                const std::string& shown) {
  if (file.size > largest_text) {
    const Measured measured = TRY(measure_file(opened.get(), {file.size.bytes + 1}));
    if (measured.digest == file.digest && measured.size == file.size) return std::nullopt;
  } else {
    auto bytes = read_all(opened.get(), file.size);
    if (!bytes && bytes.error().system_code != EFBIG) return Failure(bytes.error());
    if (bytes && bytes->size() == file.size.bytes && digest_of(*bytes) == file.digest) {
      return std::move(*bytes);
    }
  }
  return fail("{} differs from the file that the request names; make a new request", shown);
}

// The margin keeps a file's text from passing for ours.
std::string with_margin(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string shown;
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    // To a shell, a backslash before CRLF does not continue the line, so that CR must be seen.
    if (line.ends_with('\r') && !line.ends_with("\\\r")) line.remove_suffix(1);
    std::vector<std::string> between_tabs;
    for (const std::string_view part : split(line, '\t')) between_tabs.push_back(printable(part));
    shown += fmt::format("{:>5} | {}\n", ++number, join(between_tabs, "\t"));
  }
  return shown;
}

class Listing {
 public:
  Result<> add(FileFinder& finder, const ListedFile& file, const std::string& shown) {
    if (file.is_folder) return {};
    if (!file.digest) {
      add_link(shown, file.link_target.value_or(""));
      return {};
    }
    const auto opened = finder.open(file);
    if (!opened) {
      if (opened.error().system_code != ENOENT && opened.error().system_code != EACCES) {
        return within(shown, Result<>(Failure(opened.error())));
      }
      add_unseen(
          shown,
          opened.error().message +
              (finder.is_elsewhere() ? "" : "; give a copy with --code, --input or --stdin"));
      return {};
    }
    const auto bytes = TRY(read_checked(*opened, file, shown));
    if (bytes) {
      add_bytes(shown, *bytes);
    } else {
      add_unseen(shown, "it is too large");
    }
    return {};
  }

  void add_bytes(const std::string& shown, std::string_view bytes) {
    if (bytes.contains('\0')) return add_unseen(shown, "it is not text");
    add_text(shown, bytes);
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t incomplete() const { return incomplete_; }

 private:
  void add_unseen(const std::string& shown, const std::string& why) {
    ++incomplete_;
    if (++headed_ > most_files_headed) return;
    text_ += fmt::format("\n--- {}\nNOT SHOWN: {}\n", printable(shown), printable(why));
  }

  // A link decides which of the texts runs under its name.
  void add_link(const std::string& shown, const std::string& target) {
    if (++headed_ > most_files_headed) {
      ++incomplete_;
    } else {
      text_ += fmt::format("\n--- {}\nA LINK TO {}\n", printable(shown), printable(target));
    }
  }

  void add_text(const std::string& shown, std::string_view bytes) {
    if (left_ == 0 || headed_ >= most_files_headed) {
      add_unseen(shown, "there is too much to show");
      return;
    }
    ++headed_;
    const std::string_view part = bytes.substr(0, std::min(left_, most_shown_of_file.bytes));
    left_ -= part.size();
    text_ += fmt::format("\n--- {}\n{}", printable(shown), with_margin(part));
    if (part.size() == bytes.size()) return;
    ++incomplete_;
    text_ += fmt::format("CUT: {} more not shown\n", count_of(bytes.size() - part.size(), "byte"));
  }

  std::string text_;
  std::uint64_t left_ = most_shown_in_all.bytes;
  std::size_t headed_ = 0;
  std::size_t incomplete_ = 0;
};

// Small inputs that are text. Any input may be code, since a program can read and run it.
class SmallInputs {
 public:
  void add(FileFinder& finder, const ListedFile& file, const std::string& shown) {
    if (!file.digest || file.size.bytes == 0) return;
    const auto text = read_if_small(finder, file, shown);
    if (!text) {
      ++unseen_;
      return;
    }
    ++shown_;
    left_ -= text->size();
    text_ += fmt::format("\n--- {}\n{}", printable(shown), with_margin(*text));
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t unseen() const { return unseen_; }

 private:
  // An approver often has no copy of the data, so a file that is missing or differs is only unseen.
  std::optional<std::string> read_if_small(FileFinder& finder, const ListedFile& file,
                                           const std::string& shown) {
    if (file.size.bytes > std::min(largest_small_input.bytes, left_) ||
        shown_ == most_inputs_shown || is_within("/" + file.name, "/.git") ||
        ++opened_ > most_inputs_opened) {
      return std::nullopt;
    }
    const auto opened = finder.open(file);
    if (!opened) return std::nullopt;
    auto bytes = read_checked(*opened, file, shown).value_or(std::nullopt);
    if (bytes && bytes->contains('\0')) return std::nullopt;
    return bytes;
  }

  std::string text_;
  std::uint64_t left_ = most_shown_of_inputs.bytes;
  std::size_t opened_ = 0;
  std::size_t shown_ = 0;
  std::size_t unseen_ = 0;
};

// The program's first operand is what an interpreter runs, as in `python3 -u /in/work/main.py`.
std::string script_of(const Request& request, const Bundle& bundle) {
  if (request.opens_session) return "";
  const auto operand =
      std::ranges::find_if(std::next(request.command.begin()), request.command.end(),
                           [](auto& word) { return !word.starts_with('-'); });
  if (operand == request.command.end()) return "";
  const std::string path =
      operand->starts_with('/') ? *operand : bundle.process.workdir + "/" + *operand;
  return place_behind_links(path, request, bundle);
}

std::string left_out_text(std::size_t of_code, std::size_t of_inputs) {
  std::string text;
  if (of_inputs > 0) {
    text += fmt::format("\nNot shown: {}. An input may be code too.\n",
                        count_of(of_inputs, "input file"));
  }
  if (of_code == 0) return text;
  return fmt::format("{}\nWARNING: YOU HAVE NOT SEEN ALL THAT WILL RUN: {} cut or not shown.\n",
                     text, count_of(of_code, "file"));
}

}  // namespace

// Standard input is shown too, since an interpreter may take its program from there.
Result<FileTexts> read_file_texts(const Request& request, const Bundle& bundle,
                                  const FileLocations& locations) {
  Listing listing;
  for (const FrozenFile& file : bundle.process.code)
    listing.add_bytes("/code/" + file.name, file.content);
  FileFinder code = locations.for_code();
  for (const ListedFile& file : request.code) {
    if (bundle.process.code.empty()) TRY(listing.add(code, file, printable("/code/" + file.name)));
  }
  if (request.standard_input) {
    FileFinder finder = locations.for_standard_input();
    TRY(listing.add(finder, *request.standard_input, "stdin"));
  }
  SmallInputs inputs;
  const std::string script = script_of(request, bundle);
  for (const InputContract& input : bundle.inputs) {
    const auto files = request.inputs.find(input.name);
    if (files == request.inputs.end()) continue;
    FileFinder finder = locations.for_input(input.name);
    for (const ListedFile& file : files->second) {
      const std::string path = fmt::format("/in/{}/{}", input.name, file.name);
      // Git's samples of hooks have an execute bit, and would fill the screen.
      const bool is_sample = file.name.starts_with(".git/hooks/") && file.name.ends_with(".sample");
      if (path == script || path == request.entry.path ||
          (input.executable && file.executable && !is_sample)) {
        TRY(listing.add(finder, file, printable(path)));
      } else {
        inputs.add(finder, file, path);
      }
    }
  }
  return FileTexts{listing.text() + inputs.text(),
                   left_out_text(listing.incomplete(), inputs.unseen())};
}

}  // namespace policyc::compiler
