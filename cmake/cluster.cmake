# The Dask driver, which the program carries inside it.
set(driver ${PROJECT_SOURCE_DIR}/python/opscope/cluster/driver.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${driver})
file(READ ${driver} driver_text)
set(driver_source ${PROJECT_BINARY_DIR}/generated/session/driver_source.cc)
file(CONFIGURE OUTPUT ${driver_source} @ONLY CONTENT [[
#include "session/cluster/driver_source.h"

std::string_view opscope::cluster_driver_source() { return R"python(@driver_text@)python"; }
]])
set_source_files_properties(${driver_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(opscope_session PRIVATE ${driver_source})
