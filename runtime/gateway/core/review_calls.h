// What reviewers can do with the jobs that wait. A reviewer signs on their own machine, and the
// gateway only carries the signature to the request's file. Any thread may call any method.
#pragma once

#include "runtime/gateway/core/file_calls.h"

namespace policyc::gateway {

class ReviewCalls {
 public:
  ReviewCalls(const LiveOffers& offers, Scheduler& scheduler, Reporter& reporter)
      : offers_(offers), scheduler_(scheduler), reporter_(reporter) {}

  // Oldest first.
  Reply list(const Caller& reviewer);
  // With the frozen request and its bundle, as the envelopes that they are.
  Reply get(const Caller& reviewer, std::string_view id);
  // `path` is "code/NAME", "in/INPUT/NAME" or "stdin".
  DownloadOrRefusal file(const Caller& reviewer, std::string_view id, std::string_view path);
  // `body` has a signature, or `reject`.
  Reply decide(const Caller& reviewer, std::string_view id, const Json& body);

 private:
  struct Frozen {
    JobRecord record;
    Envelope request;
  };

  std::expected<Frozen, Reply> frozen(const Caller& reviewer, std::string_view id);

  const LiveOffers& offers_;
  Scheduler& scheduler_;
  Reporter& reporter_;
};

}  // namespace policyc::gateway
