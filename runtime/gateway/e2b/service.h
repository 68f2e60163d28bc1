// E2B's routes: which there are, and whose token opens each.
#pragma once

#include "runtime/gateway/e2b/sandbox.h"

namespace policyc::gateway::e2b {

struct Route;

// A request whose token has been checked. Its body has not been read.
struct Admitted {
  const Route* route = nullptr;
  std::string_view name;  // the route's, for the log
  bool may_wait = false;
  CallerPointer caller{};
  SandboxPointer sandbox{};  // also null if another member of the cluster may have it
  std::string id{};
  Variables query{};
};

// Any thread may use it.
class Service {
 public:
  explicit Service(Gateway& gateway) : gateway_(gateway), sandboxes_(gateway) {}

  // Whether the target is one of E2B's, even one that is not offered here.
  static bool owns(std::string_view path_and_query);
  // It does not block.
  std::expected<Admitted, Answer> admit(const net::Head& head, std::string_view path_and_query);
  Answer answer(const net::Head& head, Admitted admitted, const Channel& channel);

 private:
  OrRefusal<> identify(const net::Head& head, Admitted& admitted);

  Gateway& gateway_;
  Sandboxes sandboxes_;
};

}  // namespace policyc::gateway::e2b
