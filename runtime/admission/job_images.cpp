#include "runtime/admission/job_images.h"

namespace policyc::admission {

Result<JobImages> JobImages::open(const std::string& home, const Request& request,
                                  const Bundle& bundle) {
  JobImages images;
  TRY(images.add(home, request.image));
  for (const Verifier& verifier : bundle.verifiers)
    TRY(within("the verifier " + verifier.name, images.add(home, verifier.bundle.image_digest)));
  return images;
}

std::string JobImages::root_of(const std::optional<Digest>& image) const {
  return image ? images_.at(*image).path : "";
}

Result<> JobImages::add(const std::string& home, const std::optional<Digest>& image) {
  if (image && !images_.contains(*image)) images_.emplace(*image, TRY(open_image(home, *image)));
  return {};
}

}  // namespace policyc::admission
