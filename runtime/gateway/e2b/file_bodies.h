// The bodies in which the SDKs send files: a form, or gzip. Neither is ever held whole.
#pragma once

#include <functional>
#include <string>

#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway::e2b {

struct FormSink {
  std::function<Result<>(const std::string& name)> begin_file;
  std::function<Result<>(std::string_view piece)> add;
};

inline constexpr std::size_t part_head_limit = 16UL << 10;

// `type` is the request's Content-Type.
Result<> read_form(std::string_view type, const BodySource& source, const FormSink& sink);
Result<> read_gzip(const BodySource& source,
                   const std::function<Result<>(std::string_view piece)>& add);

}  // namespace policyc::gateway::e2b
