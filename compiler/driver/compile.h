// The whole compiler in one call.
#pragma once

#include <optional>
#include <string>

#include "compiler/check/load.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

enum class SeccompBackend : std::uint8_t { builtin, libseccomp };

struct CompiledPolicy {
  Policy policy;
  Bundle bundle;
  SeccompBackend seccomp_backend = SeccompBackend::builtin;
};

struct Compilation {
  Sources sources;
  Diagnostics diagnostics;
  // Empty when there are errors, and for a file of constants and profiles only.
  std::optional<CompiledPolicy> compiled{};
};

struct CompileOptions {
  SeccompBackend seccomp_backend = SeccompBackend::builtin;
  bool may_be_ceiling =
      false;  // it is only checked, queried or compared, and its bundle is never used
  RootChoice root{};
};

// Fails only if `path` itself cannot be read. Everything else is a diagnostic.
// The filters are not proved yet: whoever writes or signs them calls `prove_bundle`.
Result<Compilation> compile_policy(const std::string& path, const CompileOptions& options = {});
// `options.root` is then the reader's business.
Result<Compilation> compile_policy(const std::string& path, const FileReader& reader,
                                   const CompileOptions& options = {});

}  // namespace policyc::compiler
