// The words that need no declaration, with their documentation.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/lsp/outline.h"
#include "compiler/lsp/symbol.h"
#include "compiler/model/settings.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler::lsp {

std::optional<Block> block_named(std::string_view keyword);

// `place` is a block's keyword, or one of the other places in the table, such as "file".
Symbols keywords_in(std::string_view place);
// Those of "clause" that are among `names`.
Symbols clauses(std::initializer_list<std::string_view> names);
Symbols settings_in(Block block);
Symbols choices_of(const SettingInfo& setting);
Symbols parameter_types();
// The bare words that a parameter of this type takes.
Symbols words_of_type(std::string_view type);

// The arguments that all the syscalls among `words` have, and the raw ones.
std::vector<SyscallArgument> shared_arguments(const Pieces& words);
Symbol describe(const SyscallArgument& argument);
Symbols values_of(const SyscallArgument& argument);

}  // namespace policyc::compiler::lsp
