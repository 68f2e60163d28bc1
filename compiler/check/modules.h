// Reading a file and its imports, and collecting what each declares.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/check/checker.h"

namespace policyc::compiler {

// Of a file and its imports together.
inline constexpr std::size_t module_limit = 256;
inline constexpr Size modules_size_limit = mebibytes(8);

struct StandardModule {
  std::string_view name;  // "base", for std.base
  std::string_view text;
};

std::span<const StandardModule> standard_modules();

// Null if the file's structure is lost to a syntax error. Fails only if it cannot be read.
// `name` is relative to the compiled file's folder, and `path` is what diagnostics call it.
Result<Module*> load_modules(Checker& checker, const std::string& name, const std::string& path);

// The name, relative to the compiled file's folder, of a file that `written` names at `span`.
std::optional<std::string> resolve_file_name(Checker& checker, std::string_view written, Span span,
                                             SourceId written_in);

}  // namespace policyc::compiler
