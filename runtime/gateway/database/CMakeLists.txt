# PostgreSQL as a cluster uses it: connections with deadlines, and the schema with its migrations.
policyc_library(gateway_database USES base LIBRARIES ${CMAKE_DL_LIBS})
find_path(LIBPQ_INCLUDE libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
file(READ schema-1.sql schema_1)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema-1.sql)
configure_file(migrations.h.in ${CMAKE_CURRENT_BINARY_DIR}/generated/migrations.h @ONLY)
target_include_directories(gateway_database SYSTEM PRIVATE
                           ${LIBPQ_INCLUDE} ${CMAKE_CURRENT_BINARY_DIR}/generated)
