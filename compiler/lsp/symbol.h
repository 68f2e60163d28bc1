// Something that a name can stand for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/lsp/text.h"

namespace policyc::compiler::lsp {

// Numbered as the protocol's CompletionItemKind.
enum class SymbolKind : std::uint8_t {
  syscall = 3,
  argument = 5,
  parameter = 6,
  profile = 7,
  module = 9,
  setting = 10,
  keyword = 14,
  choice = 20,
  constant = 21,
  block = 22,
  type = 25,
};

struct Symbol {
  std::string name;
  SymbolKind kind;
  std::string detail{};  // how it is written or declared
  std::string documentation{};
  std::string file{};  // a path or "std.NAME"; empty for what is built in
  Extent declared{};
};

using Symbols = std::vector<Symbol>;

}  // namespace policyc::compiler::lsp
