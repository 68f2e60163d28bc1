#include "compiler/lsp/workspace.h"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "compiler/check/modules.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler::lsp {
namespace {

std::optional<std::string> path_of_uri(std::string_view uri) {
  for (const std::string_view start : {"file://localhost/", "file:///"}) {
    if (!uri.starts_with(start)) continue;
    std::string path = "/";
    for (uri.remove_prefix(start.size()); !uri.empty();) {
      unsigned char byte = 0;
      const bool is_escape = uri.size() >= 3 && uri[0] == '%' &&
                             std::from_chars(&uri[1], &uri[2] + 1, byte, 16).ptr == &uri[2] + 1;
      path += is_escape ? static_cast<char>(byte) : uri[0];
      uri.remove_prefix(is_escape ? 3 : 1);
    }
    if (!path.contains('\0')) return normalise_path(path);
  }
  return std::nullopt;
}

std::string uri_of_path(std::string_view path) {
  std::string uri = "file://";
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("/-._~").contains(letter);
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Result<std::string> cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return cache;
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home == '/') return join_path(home, ".cache");
  return fail("there is no folder for a copy of the standard library; set HOME or XDG_CACHE_HOME");
}

Result<std::string> copy_to_cache(const std::string& name, std::string_view text) {
  const std::string folder = join_path(TRY(cache_folder()), "policyc");
  std::string path = join_path(folder, name + ".policy");
  if (reader_for(path, {folder})(policy_file_at(path)).value_or("") != text) {
    TRY(make_folders(folder, 0700));
    TRY(remove_tree(path));
    TRY(replace_file(path, text, 0444));
  }
  return path;
}

}  // namespace

std::string_view standard_text(std::string_view name) {
  for (const StandardModule& module : standard_modules()) {
    if (name == fmt::format("std.{}", module.name)) return module.text;
  }
  return {};
}

Result<> Workspace::put(const std::string& uri, std::string text, std::int64_t version) {
  if (documents_.size() >= open_document_limit && !documents_.contains(uri)) {
    return fail("more than {} policies are open; close some", open_document_limit);
  }
  documents_[uri] = {uri, path_of_uri(uri).value_or("untitled.policy"), std::move(text), version};
  return {};
}

const Document* Workspace::find(const std::string& uri) const {
  const auto found = documents_.find(uri);
  return found == documents_.end() ? nullptr : &found->second;
}

const Document* Workspace::find_path(const Document& asking, const std::string& path) const {
  const std::string normal = normalise_path(path);
  if (normal == asking.path) return &asking;
  for (const auto& [uri, document] : documents_) {
    if (document.path == normal && normal.starts_with('/')) return &document;
  }
  return nullptr;
}

// The root's rules come first, so that they hold for a file that is open too.
Result<std::string> Workspace::read(const Document& document, const WantedFile& wanted) const {
  std::optional<std::string> resolved;
  if (document.path.starts_with('/'))
    resolved = TRY(TRY(ReadRoot::around(parent_path(document.path), root_)).admit(wanted, disk()));
  if (const Document* open = find_path(document, wanted.path)) {
    if (open->text.size() <= wanted.limit.bytes) return open->text;
    return Failure(
        {fmt::format("{} is larger than {}", wanted.path, to_string(wanted.limit)), EFBIG});
  }
  if (!resolved) return fail("cannot find {} until this policy is saved", wanted.path);
  return disk().read(*resolved, wanted);
}

Result<std::string> Workspace::read_policy(const Document& document,
                                           const std::string& path) const {
  WantedFile wanted = policy_file_at(path);
  if (path.starts_with('/') && document.path.starts_with('/'))
    wanted.name = relative_path(parent_path(document.path), path);
  return read(document, wanted);
}

Result<std::string> Workspace::uri_of(const Document& document, const std::string& name) const {
  if (const std::string_view text = standard_text(name); !text.empty()) {
    return uri_of_path(TRY(copy_to_cache(name, text)));
  }
  const Document* open = find_path(document, name);
  return open != nullptr ? open->uri : uri_of_path(normalise_path(name));
}

}  // namespace policyc::compiler::lsp
