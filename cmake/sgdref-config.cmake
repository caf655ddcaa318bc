set(sgdref_installed TRUE)
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/sgdref-targets.cmake")
get_filename_component(SGDREF_CATALOGUE "${CMAKE_CURRENT_LIST_DIR}/../../../share/sgdref/golden" ABSOLUTE)
