#include "runtime/gateway/core/standing.h"

#include "runtime/admission/publication.h"
#include "runtime/base/file.h"

namespace policyc::gateway {
namespace {

Result<> judge(const Offers& offers, std::map<std::string, Error>& unusable) {
  const admission::TrustStore trust = TRY(admission::read_trust(offers.config.home));
  const auto host = read_host_settings(offers.config.home);
  // Its errors may quote the file, and anybody may be told this one.
  if (!host) return fail("host.json cannot be used; `policyrun doctor` says why");
  for (const auto& [name, offer] : offers.by_name) {
    if (auto published = admission::check_published(offer.envelope, trust, *host); !published)
      unusable.emplace(name, std::move(published.error()));
  }
  return check_gateway_key(offers.key.public_key(), trust);
}

}  // namespace

Standing StandingWatch::now() {
  std::string files;
  for (const char* name : {"/trust.json", "/host.json"}) {
    const auto text = read_file(offers_.config.home + name, mebibytes(16));
    files += text ? digest_of(*text).hex() : text.error().message;
  }
  const std::scoped_lock lock(mutex_);
  if (files != judged_by_) {
    standing_.unusable = offers_.withheld;
    standing_.gateway = judge(offers_, standing_.unusable);
    // An error may pass, as when descriptors have run out.
    judged_by_ = standing_.gateway ? std::move(files) : "";
  }
  return standing_;
}

}  // namespace policyc::gateway
