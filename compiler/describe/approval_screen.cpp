#include "compiler/describe/approval_screen.h"

#include <ranges>

#include "compiler/describe/describe.h"
#include "compiler/describe/file_texts.h"
#include "runtime/base/text.h"
#include "runtime/format/listed_links.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_links_listed = 200;

std::string list_outward_links(const Request& request, const Bundle& bundle) {
  const std::vector<OutwardLink> links = outward_links(request, bundle);
  if (links.empty()) return "";
  std::string text = "\nLinks that lead out of their folder, to whatever the job has there:\n";
  for (const OutwardLink& link : links | std::views::take(most_links_listed))
    text += fmt::format("  {} -> {}\n", printable(link.path), printable(link.target));
  if (links.size() <= most_links_listed) return text;
  return fmt::format("{}  AND {} MORE: `show --json` lists every link\n", text,
                     links.size() - most_links_listed);
}

}  // namespace

Result<std::string> review_request(const Envelope& request, const Envelope& bundle,
                                   const FileLocations& locations, Timestamp now) {
  const Request job = TRY(within("the request", parse_request(request.payload)));
  if (const Digest given = digest_of(bundle.payload); given != job.bundle_digest) {
    return fail("the request is for the bundle {}, but this bundle is {}",
                to_string(job.bundle_digest), to_string(given));
  }
  const Bundle policy = TRY(within("the bundle", parse_bundle(bundle.payload)));
  TRY(check_against_bundle(job, policy));
  if (job.expires <= now) {
    return fail("the request expired at {}; make a new one", policyc::to_string(job.expires));
  }
  const FileTexts texts = TRY(read_file_texts(job, policy, locations));
  // What was left out comes last, beside the question.
  return describe_decision(job, policy) + list_outward_links(job, policy) + texts.shown + "\n" +
         describe_terms(job, policy, now) + describe_envelope(request) + texts.left_out;
}

}  // namespace policyc::compiler
