# The list of boundaries: each folder beside this one that has a boundary.cpp.
file(GLOB definitions CONFIGURE_DEPENDS ../*/boundary.cpp)
set(entries "")
foreach(definition ${definitions})
  get_filename_component(folder ${definition} DIRECTORY)
  get_filename_component(name ${folder} NAME)
  string(APPEND entries "POLICYC_BOUNDARY(${name})\n")
  list(APPEND boundary_targets ${name}_boundary)
endforeach()
file(CONFIGURE OUTPUT boundaries.inc CONTENT "@entries@" @ONLY)

policyc_library(boundaries SMALL USES sandbox LIBRARIES ${boundary_targets})
target_include_directories(boundaries PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
