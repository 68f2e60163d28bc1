// Whoever gets a bundle can read the files frozen into it, and any file in the root may be a
// secret. So new content is a widening whatever it is for, and known content under a new name is
// none.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/review/domains.h"
#include "runtime/base/digest.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

class KnownContent {
 public:
  explicit KnownContent(const std::vector<FrozenUse>& files) {
    for (const FrozenUse& file : files) {
      if (exact_.insert(file.content).second && file.is_schema)
        schemas_[outline_of(file)].push_back(&file);
    }
  }

  [[nodiscard]] bool has(const FrozenUse& file) const {
    if (exact_.contains(file.content)) return true;
    if (!file.is_schema) return false;
    const auto alike = schemas_.find(outline_of(file));
    return alike != schemas_.end() &&
           std::ranges::any_of(alike->second, [&](const FrozenUse* known) {
             return is_same_json(known->content, file.content);
           });
  }

 private:
  // It rounds large numbers, so it only narrows the search.
  static std::string outline_of(const FrozenUse& schema) {
    return canonical_json(parse_json(schema.content).value_or(Json()));
  }

  std::set<std::string_view> exact_;
  std::map<std::string, std::vector<const FrozenUse*>> schemas_;  // by outline
};

Stance stance_of_file(const FrozenUse& file) {
  return {fmt::format("{}, {}, {}", file.use, count_of(file.content.size(), "byte"),
                      to_string(digest_of(file.content))),
          file.origin};
}

}  // namespace

std::string code_text(const std::vector<FrozenFile>& code) {
  static constexpr std::size_t shown_length = 19;
  std::vector<std::string> files;
  files.reserve(code.size());
  for (const FrozenFile& file : code)
    files.push_back(file.name + " " + to_string(digest_of(file.content)).substr(0, shown_length));
  return files.empty() ? "none" : join(files, ", ");
}

Changes wider_frozen(const Sides& sides) {
  if (!sides.binds_unwritten()) return {};
  const std::vector<FrozenUse>& old = sides.before.frozen;
  const KnownContent known(old);
  std::set<std::string_view> listed;
  Changes changes;
  for (const FrozenUse& file : sides.after.frozen) {
    if (known.has(file) || !listed.insert(file.name).second) continue;
    const auto namesake = std::ranges::find(old, file.name, &FrozenUse::name);
    changes.push_back(
        {.subject = file.name,
         .before = namesake != old.end() ? stance_of_file(*namesake) : Stance{"absent"},
         .after = stance_of_file(file),
         .example = "read this file's content from the bundle"});
  }
  return changes;
}

}  // namespace policyc::compiler
