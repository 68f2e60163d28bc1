#include "runtime/gateway/e2b/calls.h"

#include <sys/stat.h>
#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/gateway/core/step_report.h"
#include "runtime/gateway/e2b/file_bodies.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::gateway::e2b {
namespace {

// A file moves in steps of this size.
constexpr std::size_t file_piece_size = 2UL << 20;
constexpr std::size_t written_file_limit = 10'000;
constexpr std::size_t written_paths_limit = 1UL << 20;

struct PathCall {
  std::string path;
  std::uint32_t depth = 1;
  bool is_recursive = false;
};

struct MoveCall {
  std::string source;
  std::string destination;
};

void describe(auto& field, PathCall& call) {
  field.optional("path", call.path);
  field.optional("depth", call.depth);
  field.optional("recursive", call.is_recursive);
}

void describe(auto& field, MoveCall& call) {
  field("source", call.source);
  field("destination", call.destination);
}

OrRefusal<PathCall> path_call(const Call& call) {
  PathCall given = E2B_TRY(decoded<PathCall>(call.body));
  given.path = E2B_TRY(call.path_of(
      given.path.empty() && call.head.target.ends_with("/ListDir") ? "." : given.path));
  return given;
}

Json entry_of(const FileStatusEntry& file) {
  const bool is_link = S_ISLNK(file.mode);
  std::string permissions = is_link ? "Lrwxrwxrwx" : "-rwxrwxrwx";
  std::string_view type = is_link ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_FILE";
  if (S_ISDIR(file.mode)) std::tie(permissions[0], type) = std::pair{'d', "FILE_TYPE_DIRECTORY"};
  for (unsigned bit = 0; bit < 9; ++bit) {
    if ((file.mode & (1U << bit)) == 0) permissions[9 - bit] = '-';
  }
  const std::string path = as_unicode(file.path);
  Json::Object entry{{"name", base_name(path)},
                     {"path", path},
                     {"type", type},
                     {"size", std::to_string(file.size)},
                     {"mode", file.mode & ACCESSPERMS},
                     {"permissions", permissions},
                     {"owner", "user"},
                     {"group", "user"},
                     {"modifiedTime", to_string(file.modified)}};
  if (is_link) entry["symlinkTarget"] = as_unicode(file.link_target);
  return entry;
}

OrRefusal<Answer> one_entry(const Call& call, StepAction action) {
  const auto entries = statuses_in(E2B_TRY(call.carry_out(std::move(action))).output);
  if (entries.size() != 1) return refuse(Cause::failed, "the sandbox's answer is damaged");
  return json_answer(Json::Object{{"entry", entry_of(entries[0])}});
}

// Gathers files into steps: many small ones share one, and a large one takes several.
class FileWriter {
 public:
  explicit FileWriter(const Call& call) : call_(call) {}

  OrRefusal<> begin(const std::string& name) {
    if (written_.size() == written_file_limit || paths_size_ > written_paths_limit)
      return refuse(
          Cause::too_large,
          fmt::format("one call writes at most {} files, with 1MiB of paths", written_file_limit));
    end_piece();
    file_ = WrittenFile{.path = E2B_TRY(call_.path_of(name))};
    paths_size_ += file_->path.size();
    written_.emplace_back(
        Json::Object{{"name", base_name(file_->path)}, {"path", file_->path}, {"type", "file"}});
    size_ += file_->path.size();
    return {};
  }

  OrRefusal<> add(std::string_view piece) {
    bytes_ += piece;
    size_ += piece.size();
    if (size_ < file_piece_size) return {};
    const std::string path = file_->path;
    E2B_TRY(flush());
    file_ = WrittenFile{.path = path, .append = true};
    return {};
  }

  OrRefusal<Answer> finish() {
    E2B_TRY(flush());
    return json_answer(written_);
  }

 private:
  void end_piece() {
    if (!file_) return;
    file_->base64 = encode_base64(std::exchange(bytes_, ""));
    ready_.push_back(*std::exchange(file_, std::nullopt));
  }

  OrRefusal<> flush() {
    end_piece();
    size_ = 0;
    if (!ready_.empty()) E2B_TRY(call_.carry_out({.write = std::exchange(ready_, {})}));
    return {};
  }

  const Call& call_;
  std::vector<WrittenFile> ready_;
  std::optional<WrittenFile> file_;
  std::string bytes_;     // of that file
  std::size_t size_ = 0;  // of all that is unsent
  Json::Array written_;
  std::size_t paths_size_ = 0;
};

// `line` is "ready", or an event and a name.
std::string watch_frame(std::string_view line) {
  if (line == "ready") return rpc_frame(Json::Object{{"start", Json::Object{}}});
  const std::string_view event = line.substr(0, line.find(' '));
  std::string type = "EVENT_TYPE_";
  for (const char letter : event)
    type += static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const std::string_view name = line.substr(std::min(event.size() + 1, line.size()));
  return rpc_frame(
      Json::Object{{"filesystem", Json::Object{{"type", as_unicode(type)},
                                               {"name", as_unicode(percent_decoded(name))}}}});
}

}  // namespace

OrRefusal<Answer> read_file(Call& call) {
  const std::string path = E2B_TRY(call.path_of(call.query["path"]));
  constexpr std::string_view type = "application/octet-stream";
  for (std::uint64_t offset = 0;; offset += file_piece_size) {
    steps::StepAnswer piece =
        E2B_TRY(call.carry_out({.read = path, .offset = offset, .length = file_piece_size}));
    // A file in /proc has no size, and a masked secret may be shorter than it was.
    if (piece.output.size() < file_piece_size &&
        piece.file_size.value_or(0) <= offset + file_piece_size)
      return Answer{.type = type,
                    .body = std::move(piece.output),
                    .fields = {{"Content-Disposition", "attachment"}}};
    if (!call.channel.send(type, piece.output)) return refuse(Cause::failed, "the client has gone");
  }
}

OrRefusal<Answer> write_files(Call& call) {
  const net::Fields& fields = call.head.fields;
  if (std::ranges::any_of(fields, [](const net::Field& it) {
        return to_lower_ascii(it.name).starts_with("x-metadata-");
      }))
    return refuse(Cause::unsupported, "a file has no metadata here");
  FileWriter writer(call);
  // The readers of bodies know only errors, so a step's own refusal is kept here.
  OrRefusal<> stepped;
  const auto kept = [&](OrRefusal<> result) -> Result<> {
    stepped = std::move(result);
    return stepped ? Result<>() : fail("a step was refused");
  };
  const std::string& path = call.query["path"];
  bool has_begun = false;
  const FormSink sink{[&](const std::string& name) -> Result<> {
                        if (std::exchange(has_begun, true) && !path.empty())
                          return fail("with `path`, a form holds one file");
                        return kept(writer.begin(path.empty() ? name : path));
                      },
                      [&](std::string_view piece) { return kept(writer.add(piece)); }};
  const auto types = values_of(fields, "content-type");
  const std::vector<std::string> codings = net::items_of(fields, "content-encoding");
  const auto read = [&]() -> Result<> {
    if (codings.empty() && types.size() == 1 &&
        to_lower_ascii(types[0]).starts_with("multipart/form-data"))
      return read_form(types[0], call.channel.body, sink);
    TRY(sink.begin_file(path));
    if (codings == std::vector<std::string>{"gzip"}) return read_gzip(call.channel.body, sink.add);
    if (!codings.empty()) return fail("the only Content-Encoding is gzip");
    for (std::string_view piece = TRY(call.channel.body()); !piece.empty();
         piece = TRY(call.channel.body()))
      TRY(sink.add(piece));
    return {};
  };
  const Result<> whole = read();
  E2B_TRY(stepped);
  if (!whole) return refuse(Cause::invalid, whole.error().message);
  return writer.finish();
}

OrRefusal<Answer> stat_path(Call& call) {
  const PathCall given = E2B_TRY(path_call(call));
  return one_entry(call, {.stat = given.path});
}

OrRefusal<Answer> make_folder(Call& call) {
  const PathCall given = E2B_TRY(path_call(call));
  return one_entry(call, {.make_folder = given.path});
}

OrRefusal<Answer> move_path(Call& call) {
  const MoveCall given = E2B_TRY(decoded<MoveCall>(call.body));
  std::string source = E2B_TRY(call.path_of(given.source));
  std::string destination = E2B_TRY(call.path_of(given.destination));
  return one_entry(call, {.move = std::move(source), .move_to = std::move(destination)});
}

OrRefusal<Answer> remove_path(Call& call) {
  std::string path = E2B_TRY(path_call(call)).path;
  E2B_TRY(call.carry_out({.remove = std::move(path)}));
  return json_answer(Json::Object{});
}

OrRefusal<Answer> list_folder(Call& call) {
  const PathCall given = E2B_TRY(path_call(call));
  const steps::StepAnswer listed = E2B_TRY(
      call.carry_out({.stat = given.path, .depth = std::clamp(given.depth, 1U, deepest_walk)}));
  Json::Array entries;
  for (const FileStatusEntry& file : statuses_in(listed.output)) entries.push_back(entry_of(file));
  return json_answer(Json::Object{{"entries", std::move(entries)}});
}

OrRefusal<Answer> watch_folder(Call& call) {
  const PathCall given = E2B_TRY(path_call(call));
  steps::StepAnswer news = E2B_TRY(call.act({.watch = given.path,
                                             .depth = given.is_recursive ? deepest_walk : 0,
                                             .time_in_seconds = call.time_allowed()},
                                            {stream_interval, true}));
  const std::uint64_t step = news.record.number;
  KeepAlive keep_alive;
  bool has_begun = false;
  std::optional<Refusal> failure;
  for (std::string unread;; news = E2B_TRY(call.await(step, stream_interval))) {
    unread += news.output;
    std::string frames = has_begun && keep_alive.is_due()
                             ? rpc_frame(Json::Object{{"keepalive", Json::Object{}}})
                             : "";
    std::vector<std::string_view> lines = split(unread, '\n');
    std::string unfinished(lines.back());
    lines.pop_back();
    for (const std::string_view line : lines) frames += watch_frame(line);
    unread = std::move(unfinished);
    has_begun = has_begun || !frames.empty();
    const bool is_heard =
        (frames.empty() || call.channel.send(rpc_stream_type, frames)) && !call.channel.has_left();
    failure = failure_in(news);
    if (!is_heard || failure || news.record.end != StepEnd::unfinished) break;
  }
  if (news.record.end == StepEnd::unfinished)
    std::ignore = call.act({.signal = step, .signal_name = "KILL"});
  // Its last answer is taken, or the session would keep it.
  while (news.record.end == StepEnd::unfinished) news = E2B_TRY(call.await(step, stream_interval));
  if (failure) return std::unexpected(std::move(*failure));
  return rpc_stream_end();
}

}  // namespace policyc::gateway::e2b
