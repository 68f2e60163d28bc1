// The broker's own requests to a registry. Nothing that the job wrote is in them but a package's
// name and version, and each answer is held whole, so that it can be judged before the job gets any
// of it.
#pragma once

#include <string>

#include "runtime/broker/exchange.h"

namespace policyc::broker {

struct Download {
  Url url;  // after any redirect
  net::Head head{};
  std::string body{};  // as it came, and only with status 200
};

// The quota of requests counts the job's. The look-up that a download needs comes free with it.
enum class Counted : std::uint8_t { no, yes };

// Judges and reports each hop. An error of the kind `forbidden` is a refusal.
Result<Download> download(JobContext& job, const net::Stream& client, KeptUpstream& kept,
                          const Url& url, const net::Fields& fields, Counted counted);

}  // namespace policyc::broker
