# Namespaces, mounts, cgroups and Landlock: the sandbox that every boundary builds on.
policyc_library(sandbox_linux SMALL USES guest confinement mounts)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS policyrun.apparmor)
file(READ policyrun.apparmor profile)
file(CONFIGURE OUTPUT shipped_apparmor_profile.cpp @ONLY CONTENT [[
#include "runtime/sandbox/linux/apparmor.h"
std::string_view policyc::sandbox::shipped_apparmor_profile() { return R"profile(@profile@)profile"; }
]])
target_sources(sandbox_linux PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shipped_apparmor_profile.cpp)
policyc_unit_tests(sandbox_linux_test sandbox_linux)
