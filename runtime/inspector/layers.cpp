#include "runtime/inspector/layers.h"

#include <fcntl.h>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/scan/scan.h"

namespace policyc::inspector {
namespace {

Result<> scan_layer(const LayerOutput& layer, const std::vector<FolderEntry>& entries, int folder) {
  if (!layer.scan) return {};
  const Scanner scanner = TRY(Scanner::compile(*layer.scan));
  for (const FolderEntry& entry : entries) {
    if (!S_ISREG(entry.mode) || !is_within(entry.path, layer.path)) continue;
    const Fd file = TRY(open_at(folder, entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    const auto findings = scanner.scan(TRY(read_all(file.get(), layer.size)));
    if (!findings.empty()) return fail("{}: {}", shortened(entry.path, 200), join(findings, "; "));
  }
  return {};
}

}  // namespace

std::vector<std::string> scan_layers(const std::vector<LayerOutput>& layers,
                                     const std::vector<FolderEntry>& entries, int folder) {
  std::vector<std::string> findings;
  for (const LayerOutput& layer : layers) {
    if (const auto scanned = scan_layer(layer, entries, folder); !scanned)
      findings.push_back(
          printable(fmt::format("output {}: {}", layer.name, scanned.error().message)));
  }
  return findings;
}

}  // namespace policyc::inspector
