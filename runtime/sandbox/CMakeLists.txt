# gvisor/ and this folder call each other, so they are one library.
add_library(gvisor INTERFACE)
set_property(GLOBAL PROPERTY visible_from_gvisor runtime/sandbox/gvisor)
policyc_library(sandbox SMALL USES format gvisor)
file(GLOB gvisor_sources CONFIGURE_DEPENDS gvisor/*.cpp)
target_sources(sandbox PRIVATE ${gvisor_sources})
add_subdirectory(gvisor/launcher)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS policyrun.apparmor)
file(READ policyrun.apparmor profile)
file(CONFIGURE OUTPUT shipped_apparmor_profile.cpp @ONLY CONTENT [[
#include "runtime/sandbox/apparmor.h"
std::string_view policyc::shipped_apparmor_profile() { return R"profile(@profile@)profile"; }
]])
target_sources(sandbox PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shipped_apparmor_profile.cpp)

policyc_unit_tests(sandbox_test sandbox)
