# Whether bytes match YARA rules.
# libyara refers to the libraries of all its modules, also of those that we refuse.
foreach(name yara magic jansson crypto lzma bz2 z)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND scan_libraries ${STATIC_${name}})
endforeach()
policyc_library(scan USES base LIBRARIES ${scan_libraries})
