// A reviewer's calls to a gateway. The gateway is not trusted: what is shown is hashed here, and a
// signature covers only the bytes that were shown.
#pragma once

#include <string>

#include "compiler/cli/signing_key.h"
#include "runtime/format/request.h"
#include "runtime/gateway/remote/http_client.h"

namespace policyc::compiler {

struct WaitingRequest {
  Envelope request;
  Envelope bundle;
  FileLocations locations;  // good while the RemoteApprovals lives
};

class RemoteApprovals {
 public:
  explicit RemoteApprovals(gateway::HttpClient client) : client_(std::move(client)) {}

  // For a terminal.
  [[nodiscard]] Result<std::string> list() const;
  // The id of the one waiting job that starts with these digits.
  [[nodiscard]] Result<std::string> find(const std::string& start) const;
  [[nodiscard]] Result<WaitingRequest> fetch(const std::string& id) const;
  [[nodiscard]] Result<> sign(const std::string& id, const Envelope& request,
                              const SigningKey& key) const;
  [[nodiscard]] Result<> reject(const std::string& id, const std::string& reason) const;

 private:
  [[nodiscard]] Result<Json> call(const gateway::HttpRequest& request) const;
  [[nodiscard]] Result<Json::Array> waiting_jobs() const;
  [[nodiscard]] Result<Fd> fetch_file(const std::string& id, const std::string& place,
                                      const ListedFile& file) const;

  gateway::HttpClient client_;
};

}  // namespace policyc::compiler
