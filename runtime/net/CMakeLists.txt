# The HTTP parser, TLS streams and event loop that the broker and the gateway share.
foreach(name ssl crypto boost_context)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND net_libraries ${STATIC_${name}})
endforeach()
policyc_library(net USES network LIBRARIES ${net_libraries})
policyc_unit_tests(net_test net)
