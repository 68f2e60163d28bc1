#include "runtime/inspector/layers.h"

#include <fcntl.h>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/inspector/content.h"

namespace policyc::inspector {

void search_layers(const InspectionTask& task, const std::vector<FolderEntry>& entries, int folder,
                   InspectionReport& report) {
  const auto search = [&](const LayerOutput& layer) -> Result<> {
    if (!layer.scan && task.prints.empty()) return {};
    ContentRules rules = TRY(prepare_content_rules({.name = layer.name, .scan = layer.scan}));
    rules.prints = task.prints;
    for (const FolderEntry& entry : entries) {
      if (!S_ISREG(entry.mode) || !is_within(entry.path, layer.path)) continue;
      const Fd file = TRY(open_at(folder, entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
      const ContentVerdict verdict = search_content(TRY(read_all(file.get(), layer.size)), rules);
      for (const std::string& secret : verdict.secrets)
        report.leaks.push_back({secret, printable("/out/" + entry.path)});
      if (!verdict.findings.empty())
        return fail("{}: {}", shortened(entry.path, 200), join(verdict.findings, "; "));
    }
    return {};
  };
  for (const LayerOutput& layer : task.layers) {
    if (const auto searched = search(layer); !searched)
      report.findings.push_back(
          printable(fmt::format("output {}: {}", layer.name, searched.error().message)));
  }
}

}  // namespace policyc::inspector
