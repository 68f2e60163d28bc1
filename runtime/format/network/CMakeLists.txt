find_library(BOOST_URL_LIBRARY libboost_url.a REQUIRED)
policyc_library(network USES format LIBRARIES ${BOOST_URL_LIBRARY})
policyc_unit_tests(network_test network)
