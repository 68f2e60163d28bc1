// How members know each other: by TLS 1.3 with a key that follows from the cluster's secret and the
// id of the member that is called. So there is no certificate to renew, and a call never reaches
// another member that has since been given the address.
#pragma once

#include <string>
#include <vector>

#include "runtime/gateway/cluster/member.h"
#include "runtime/gateway/remote/http_client.h"
#include "runtime/net/openssl.h"

namespace policyc::gateway::cluster {

// Any thread may use it. It must stay where it is while anything that it gave out is in use.
class MemberLink {
 public:
  // The file has a secret on each line. The first is used, and all are accepted.
  static Result<MemberLink> open(const std::string& secret_file, std::string own_id);

  [[nodiscard]] Result<net::Owned<SSL_CTX>> server_context() const;
  [[nodiscard]] Result<HttpClient> client_for(const Member& member) const;

  // A mark that any member can check, and only a member can make.
  [[nodiscard]] std::string tag_for(std::string_view text) const;
  [[nodiscard]] bool has_tag(std::string_view text, std::string_view tag) const;

 private:
  std::vector<std::string> secrets_;
  std::string own_id_;
  net::Owned<SSL_CTX> client_context_;
};

}  // namespace policyc::gateway::cluster
