// What a file declares, with the comments that describe it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/lsp/outline.h"
#include "compiler/lsp/symbol.h"
#include "compiler/lsp/workspace.h"

namespace policyc::compiler::lsp {

struct ImportLine {
  std::string alias;
  std::string file;  // a path or "std.NAME"
  Extent target;
};

class Declarations {
 public:
  Declarations(std::string file, std::string_view saved);
  // The outline points into the text.
  Declarations(const Declarations&) = delete;
  Declarations& operator=(const Declarations&) = delete;

  [[nodiscard]] const Text& text() const { return text_; }
  [[nodiscard]] Extent extent_of(Piece piece) const;

  [[nodiscard]] std::vector<ImportLine> imports() const;
  // Those that start with `keyword`: "const", "profile", "policy", "output" or "secret".
  [[nodiscard]] Symbols named(std::string_view keyword) const;
  [[nodiscard]] Symbols parameters_of(std::string_view profile) const;
  // The file itself, described by its first comment.
  [[nodiscard]] Symbol as_module(std::string name) const;

 private:
  [[nodiscard]] Symbol declare(SymbolKind kind, Piece name, Piece first, Piece last) const;

  std::string file_;
  Text text_;
  std::vector<Phrase> phrases_;
};

// The files that one request looks at, each read once.
class Library {
 public:
  Library(const Workspace& workspace, const Document& document)
      : workspace_(&workspace), document_(&document) {}

  const Declarations& own() { return *find(document_->path); }
  // Null for a file that cannot be read, or is beyond the compiler's limits on imports.
  const Declarations* find(const std::string& file);
  const Declarations* imported_as(std::string_view alias);
  Result<Json> location(const std::string& file, Extent extent);

 private:
  const Workspace* workspace_;
  const Document* document_;
  std::map<std::string, std::unique_ptr<Declarations>> files_;
  Size imported_;
};

}  // namespace policyc::compiler::lsp
