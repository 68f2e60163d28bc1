# Embeds each NAME.policy as the module std.NAME: a list of {"NAME", "text"} in standard_modules.inc.

file(GLOB policies CONFIGURE_DEPENDS *.policy)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${policies})

set(modules "")
foreach(policy ${policies})
  get_filename_component(name ${policy} NAME_WE)
  file(READ ${policy} text)
  string(APPEND modules "{\"${name}\", R\"policy(${text})policy\"},\n")
endforeach()
# Written only when it changes, so configuring again rebuilds nothing.
file(CONFIGURE OUTPUT standard_modules.inc CONTENT "@modules@" @ONLY)

add_library(standard_modules INTERFACE)
target_include_directories(standard_modules INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
