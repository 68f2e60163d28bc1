// The files as the editor has them: an open one hides what is saved.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "compiler/driver/read_root.h"

namespace policyc::compiler::lsp {

inline constexpr std::size_t open_document_limit = 256;

struct Document {
  std::string uri;
  std::string path;  // relative for a document that is no file
  std::string text;
  std::int64_t version = 0;
};

class Workspace {
 public:
  explicit Workspace(RootChoice root) : root_(std::move(root)) {}

  Result<> put(const std::string& uri, std::string text, std::int64_t version);
  void close(const std::string& uri) { documents_.erase(uri); }
  [[nodiscard]] const Document* find(const std::string& uri) const;

  // A file that `document` needs, itself included. It fails as a FileReader does.
  [[nodiscard]] Result<std::string> read(const Document& document, const WantedFile& wanted) const;
  // The same for a policy, by its normal path.
  [[nodiscard]] Result<std::string> read_policy(const Document& document,
                                                const std::string& path) const;
  // `name` is a path, or a module such as "std.base". Editors open only files, so such a module is
  // first copied to the user's cache.
  [[nodiscard]] Result<std::string> uri_of(const Document& document, const std::string& name) const;

 private:
  [[nodiscard]] const Document* find_path(const Document& asking, const std::string& path) const;

  RootChoice root_;
  std::map<std::string, Document> documents_;  // by URI
};

// The text of a module such as "std.base", or empty.
std::string_view standard_text(std::string_view name);

}  // namespace policyc::compiler::lsp
