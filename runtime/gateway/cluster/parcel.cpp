#include "runtime/gateway/cluster/parcel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"

namespace policyc::gateway::cluster {
namespace {

constexpr std::string_view first_parcel_line = "parcel 1";
constexpr std::string_view last_parcel_line = "end";
constexpr std::size_t longest_parcel_line = 80;

Result<> write_content(const WalkEntry& entry, const PieceSink& sink) {
  const Fd file = TRY(open_beneath(entry.folder, entry.name, O_RDONLY | O_NONBLOCK));
  auto left = static_cast<std::size_t>(entry.status.st_size);
  std::string buffer(std::min<std::size_t>(left, kibibytes(256).bytes), '\0');
  while (left > 0) {
    const std::size_t got =
        TRY(read_some(file.get(), buffer.data(), std::min(left, buffer.size())));
    if (got == 0) return fail("a file shrank while it was read");
    TRY(sink({buffer.data(), got}));
    left -= got;
  }
  return {};
}

Result<> write_entry(const WalkEntry& entry, const PieceSink& sink) {
  const mode_t mode = entry.status.st_mode;
  const auto heading = [&](char kind, std::uint64_t size) {
    return fmt::format("{} {} {} {}\n{}", kind, entry.path.size(), size,
                       std::max<time_t>(entry.status.st_mtim.tv_sec, 0), entry.path);
  };
  if (S_ISDIR(mode)) return sink(heading('d', 0));
  if (S_ISLNK(mode)) {
    const std::string target = TRY(read_link(entry.folder, entry.name));
    return sink(heading('l', target.size()) + target);
  }
  if (!S_ISREG(mode)) return {};
  TRY(sink(heading((mode & S_IXUSR) != 0 ? 'x' : 'f',
                   static_cast<std::uint64_t>(entry.status.st_size))));
  return write_content(entry, sink);
}

class ParcelReader {
 public:
  explicit ParcelReader(const BodySource& source) : source_(source) {}

  Result<> pass_on(std::uint64_t length, const PieceSink& sink) {
    while (length > 0) {
      if (unread_.empty()) unread_ = TRY(source_());
      if (unread_.empty()) return fail("the parcel is cut short");
      const std::string_view piece = unread_.substr(0, length);
      TRY(sink(piece));
      unread_.remove_prefix(piece.size());
      length -= piece.size();
    }
    return {};
  }

  Result<std::string> take(std::uint64_t length) {
    if (length >= PATH_MAX) return fail("a path in the parcel is too long");
    std::string text;
    TRY(pass_on(length, [&](std::string_view piece) {
      text += piece;
      return Result<>();
    }));
    return text;
  }

  Result<std::string> take_line() {
    std::string line;
    while (!line.ends_with('\n')) {
      if (line.size() > longest_parcel_line) return fail("a line of the parcel is too long");
      line += TRY(take(1));
    }
    line.pop_back();
    return line;
  }

 private:
  const BodySource& source_;
  std::string_view unread_;
};

Result<> unpack_entry(ParcelReader& reader, std::string_view line, int folder) {
  const auto words = split(line, ' ');
  std::array<std::uint64_t, 3> numbers{};
  if (words.size() != numbers.size() + 1) return fail("an entry of the parcel is malformed");
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    numbers.at(index) = parse_unsigned(words[index + 1]).value_or(UINT64_MAX);
    if (numbers.at(index) > largest_quantity) return fail("an entry of the parcel is malformed");
  }
  const auto [path_length, size, modified] = numbers;
  const std::string path = TRY(reader.take(path_length));
  if (!is_normal_relative(path) || path.contains('\0'))
    return fail("a path in the parcel leaves it");
  const Fd parent = TRY(open_beneath(folder, parent_path(path), O_PATH | O_DIRECTORY));
  const std::string name = base_name(path);
  const std::string_view kind = words[0];
  if (kind == "d" || kind == "l") {
    const std::string target = TRY(reader.take(size));
    const int made = kind == "d" ? mkdirat(parent.get(), name.c_str(), 0700)
                                 : symlinkat(target.c_str(), parent.get(), name.c_str());
    return made == 0 ? Result<>() : fail_errno("cannot unpack the parcel");
  }
  if (kind != "f" && kind != "x") return fail("an entry of the parcel is of no known kind");
  const Fd file =
      TRY(open_beneath(parent.get(), name, O_WRONLY | O_CREAT | O_EXCL, kind == "x" ? 0700 : 0600));
  TRY(reader.pass_on(size, [&](std::string_view piece) { return write_all(file.get(), piece); }));
  const std::array times{timespec{.tv_nsec = UTIME_OMIT},
                         timespec{.tv_sec = static_cast<time_t>(modified)}};
  return futimens(file.get(), times.data()) == 0 ? Result<>()
                                                 : fail_errno("cannot unpack the parcel");
}

}  // namespace

Result<> write_parcel(int folder, const std::function<bool(const std::string&)>& takes,
                      const PieceSink& sink) {
  TRY(sink(fmt::format("{}\n", first_parcel_line)));
  TRY(walk_tree(folder, {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    if (entry.depth == 1 && !takes(entry.name)) return WalkStep::skip;
    TRY(write_entry(entry, sink));
    return WalkStep::go_on;
  }));
  return sink(fmt::format("{}\n", last_parcel_line));
}

Result<> unpack_parcel(const BodySource& source, int folder) {
  ParcelReader reader(source);
  if (TRY(reader.take_line()) != first_parcel_line) return fail("it is no parcel of version 1");
  for (std::string line = TRY(reader.take_line()); line != last_parcel_line;
       line = TRY(reader.take_line()))
    TRY(unpack_entry(reader, line, folder));
  return {};
}

}  // namespace policyc::gateway::cluster
