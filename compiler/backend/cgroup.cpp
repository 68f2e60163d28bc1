#include "compiler/backend/cgroup.h"

#include "runtime/format/cgroup_settings.h"

namespace policyc {
namespace {

std::string section(std::string_view title, const std::vector<CgroupSetting>& settings) {
  std::string text = fmt::format("# {}\n", title);
  for (const CgroupSetting& setting : settings) {
    text += fmt::format("{} = {}\n", setting.file, setting.value);
  }
  return text;
}

}  // namespace

std::string describe_cgroup_settings(const Limits& limits) {
  return section("cgroup v2", cgroup_settings(limits, CgroupVersion::v2)) + "\n" +
         section("cgroup v1", cgroup_settings(limits, CgroupVersion::v1));
}

}  // namespace policyc
