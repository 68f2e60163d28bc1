#include "compiler/repository/acceptance.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "compiler/driver/named_files.h"
#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

constexpr std::int64_t acceptance_format = 1;

void describe(auto& field, AcceptedFile& file) {
  field("name", file.name);
  field("old", file.old_meaning);
  field("new", file.new_meaning);
  field("findings", file.findings);
}

void describe(auto& field, Acceptance& acceptance) {
  std::int64_t format = acceptance_format;
  field("format", format);
  field("base", acceptance.base);
  field("files", acceptance.files);
}

namespace {

constexpr std::string_view acceptance_extension = ".acceptance";
constexpr std::size_t acceptance_count_limit = 10'000;
constexpr Size acceptances_size_limit = mebibytes(256);
constexpr Size key_size_limit = kibibytes(64);

// A change under review may have made it a link.
Result<std::string> folder_in(const GitRevision& base) {
  return TRY(ReadRoot::around(base.top(), base.root()))
      .resolve(std::string(acceptance_folder), disk());
}

// A file that the base has is read as it is there, so that a change cannot bring its own key.
Result<PublicKey> read_accepting_key(const std::string& name, const GitRevision& base) {
  const NamedFile file = TRY(find_named_file(name));
  const GitRevision& revision = file.revision ? *file.revision : base;
  const std::string written = TRY(file.working_copy());
  const auto in_revision = TRY(ReadRoot::around(revision.top(), revision.root()))
                               .resolve(relative_path(revision.top(), written), revision);
  if (!file.revision && (!in_revision || !revision.has(*in_revision))) return read_public_key(name);
  const std::string pem = TRY(revision.read(TRY(in_revision), {name, name, key_size_limit}));
  return within(name, parse_public_key(from_saved_text(pem)));
}

struct FoundAcceptance {
  std::string name;
  Acceptance content;
  std::string flaw;  // empty if one of the keys has signed it
};

// A file that is no acceptance accepts nothing. It may be a link to any file, so it is not quoted.
Result<std::vector<FoundAcceptance>> read_acceptances(const GitRevision& base,
                                                      const std::vector<PublicKey>& keys) {
  const std::string folder = TRY(folder_in(base));
  std::vector<FoundAcceptance> found;
  if (!path_exists(folder)) return found;
  const std::vector<std::string> names = TRY(list_folder(folder));
  std::uint64_t total = 0;
  for (const std::string& name : names) {
    if (!name.ends_with(acceptance_extension)) continue;
    const std::string shown = join_path(acceptance_folder, name);
    const auto text = disk().read(join_path(folder, name), {name, shown, envelope_size_limit});
    total += text ? text->size() : 0;
    if (names.size() > acceptance_count_limit || total > acceptances_size_limit.bytes) {
      return fail("{} holds more than {} files or {}; remove those of changes that are merged",
                  acceptance_folder, acceptance_count_limit, to_string(acceptances_size_limit));
    }
    const auto envelope = parse_envelope(from_saved_text(text.value_or("")));
    const bool is_acceptance = envelope && envelope->payload_type == acceptance_payload_type;
    auto content = parse_acceptance(is_acceptance ? envelope->payload : "");
    if (!content) {
      found.push_back({shown, {}, "is damaged, or of a newer format"});
      continue;
    }
    std::string flaw;
    if (std::ranges::none_of(keys,
                             [&](const PublicKey& key) { return envelope->is_signed_by(key); }))
      flaw =
          envelope->signatures.empty() ? "is not signed" : "is signed by no key of `--accepted-by`";
    found.push_back({shown, std::move(*content), std::move(flaw)});
  }
  return found;
}

// Empty if the entry covers all that was found in the file.
std::string flaw_of(const FoundAcceptance& found, const AcceptedFile& entry,
                    const ReviewedFile& file) {
  if (!found.flaw.empty()) return found.flaw;
  if (entry.old_meaning != file.old_meaning || entry.new_meaning != file.new_meaning)
    return "is for another change";
  const std::set<std::string_view> shown(entry.findings.begin(), entry.findings.end());
  if (!std::ranges::all_of(file.against_base,
                           [&](auto& one) { return shown.contains(one.summary); }))
    return "does not list all of these findings";
  if (!file.base->leaves_alone_since(found.content.base, file.files_in_base))
    return "was made for another base, or the file has changed in the base since";
  return "";
}

// The name of the acceptance that covers the file. Without one, its findings get a note.
std::optional<std::string> find_cover(const std::vector<FoundAcceptance>& all, ReviewedFile& file) {
  std::string note;
  for (const FoundAcceptance& found : all) {
    if (note.empty() && found.content.base.empty()) note = found.name + " " + found.flaw;
    for (const AcceptedFile& entry : found.content.files) {
      if (entry.name != file.name_in_repository) continue;
      const std::string flaw = flaw_of(found, entry, file);
      if (flaw.empty()) return found.name;
      // One that is about this very change is the one to explain.
      if (note.empty() || entry.new_meaning == file.new_meaning)
        note = fmt::format("{} names {}, but {}", found.name, entry.name, flaw);
    }
  }
  if (!note.empty()) file.against_base.front().diagnostic.notes.push_back({{}, note});
  return std::nullopt;
}

}  // namespace

Json to_json(const Acceptance& acceptance) { return encode(acceptance); }

Result<Acceptance> parse_acceptance(std::string_view payload) {
  const Json json = TRY(parse_json(payload));
  TRY(check_format(json, acceptance_format));
  return decode<Acceptance>(json);
}

Result<std::string> write_acceptance(const Review& review,
                                     const std::function<Result<>(Envelope&)>& sign) {
  const GitRevision& base = *review.files.front().base;
  Acceptance acceptance{.base = base.commit()};
  for (const ReviewedFile& file : review.files) {
    if (file.base.get() != &base) return fail("the paths lie in several repositories; name one's");
    if (file.against_base.empty()) continue;
    AcceptedFile& entry =
        acceptance.files.emplace_back(file.name_in_repository, file.old_meaning, file.new_meaning);
    for (const BaseFinding& finding : file.against_base) entry.findings.push_back(finding.summary);
  }
  Envelope envelope{std::string(acceptance_payload_type), canonical_json(encode(acceptance))};
  TRY(sign(envelope));
  const std::string text = encode_envelope(envelope);
  if (text.size() > envelope_size_limit.bytes)
    return fail("the acceptance would be larger than {}; name fewer paths",
                to_string(envelope_size_limit));
  const std::string folder = TRY(folder_in(base));
  TRY(make_folders(folder, 0777));
  const std::string path = join_path(
      folder, fmt::format("{}{}", digest_of(text).hex().substr(0, 16), acceptance_extension));
  // The name says what the file holds, so the same acceptance may be there already.
  if (disk().read(path, {path, path, envelope_size_limit}) != text) TRY(create_file(path, text));
  return relative_path(TRY(real_path(".")), path);
}

Result<std::vector<std::string>> honour_acceptances(Review& review,
                                                    const std::vector<std::string>& key_names) {
  std::map<const GitRevision*, std::vector<FoundAcceptance>> by_repository;
  std::vector<std::string> lines;
  for (ReviewedFile& file : review.files) {
    const auto [entry, is_new] = by_repository.try_emplace(file.base.get());
    if (is_new) {
      std::vector<PublicKey> keys;
      keys.reserve(key_names.size());
      for (const std::string& name : key_names)
        keys.push_back(TRY(read_accepting_key(name, *file.base)));
      entry->second = TRY(read_acceptances(*file.base, keys));
    }
    const auto cover = file.against_base.empty() ? std::nullopt : find_cover(entry->second, file);
    if (!cover) continue;
    lines.push_back(fmt::format("{}: {} accepted by {}", file.path,
                                count_of(file.against_base.size(), "finding"), *cover));
    file.against_base.clear();
  }
  return lines;
}

}  // namespace policyc::compiler
