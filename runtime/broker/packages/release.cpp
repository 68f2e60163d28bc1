#include "runtime/broker/packages/release.h"

#include <openssl/evp.h>
#include <algorithm>
#include <array>

#include "runtime/base/text.h"

namespace policyc::broker {
namespace {

bool has_checksum(std::string_view content, const std::string& algorithm,
                  const std::function<bool(const Checksum&)>& is_wanted) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  std::size_t size = 0;
  return EVP_Q_digest(nullptr, algorithm.c_str(), nullptr, content.data(), content.size(),
                      bytes.data(), &size) == 1 &&
         is_wanted({algorithm, {bytes.begin(), bytes.begin() + size}});
}

bool is_locked(std::string_view content, const std::set<Checksum>& locked) {
  for (auto next = locked.begin(); next != locked.end();
       next = locked.lower_bound({next->algorithm + '\0', ""})) {
    if (has_checksum(content, next->algorithm, [&](auto& own) { return locked.contains(own); }))
      return true;
  }
  return false;
}

}  // namespace

Result<std::vector<std::string>> ReleaseJudge::judge_version(const std::string& version) const {
  const auto order = Version::parse(rule_.ecosystem, version);
  if (!order) return refuse(version, "has a version that cannot be compared");
  auto tolerated = advisories_.judge(*order, rule_.severity);
  if (!tolerated) return refuse(version, tolerated.error().message);
  return tolerated;
}

Result<std::vector<std::string>> ReleaseJudge::judge(const Release& release) const {
  const std::string& version = release.version;
  auto tolerated = TRY(judge_version(version));
  if (!release.checksum) return refuse(version, "has no SHA digest in the registry");
  if (release.is_source && !rule_.scripts)
    return refuse(version,
                  "is a source archive, whose build runs its code, and `scripts` is false");
  if (rule_.min_age == Duration{}) return tolerated;
  const std::string demand = "and `min_age` is " + to_string(rule_.min_age);
  if (!release.published) return refuse(version, "has no date in the registry, " + demand);
  if (now_ - *release.published >= rule_.min_age) return tolerated;
  return refuse(version, fmt::format("is too new: it was published at {}, {}",
                                     to_string(*release.published), demand));
}

Result<> ReleaseJudge::judge_content(const Release& release, std::string_view content,
                                     const std::set<Checksum>& locked) const {
  const Checksum& listed = release.checksum.value();
  if (!has_checksum(content, listed.algorithm, [&](auto& own) { return own == listed; })) {
    return refuse(release.version,
                  fmt::format("was altered: it lacks the registry's {} digest", listed.algorithm));
  }
  if (rule_.lockfiles.empty() || locked.contains(listed) || is_locked(content, locked)) return {};
  return refuse(release.version,
                "is not in the lockfile: its digest is not in " + join(rule_.lockfiles, " or "));
}

Failure ReleaseJudge::refuse(const std::string& version, std::string_view why) const {
  return of_kind(ErrorKind::forbidden, fail("{} {} {}", name_, shortened(version, 60), why));
}

}  // namespace policyc::broker
