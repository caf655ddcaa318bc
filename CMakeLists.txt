cmake_minimum_required(VERSION 3.18...3.31)
project(sgdref VERSION 1.0.0 LANGUAGES CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(SGDREF_TESTS "Build the tests and the checks of the papers" ${top_level})
option(SGDREF_PYTHON "Build the Python module" OFF)
option(SGDREF_WERROR "Treat warnings as errors" OFF)

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# An installed command or module finds the libraries that it was built with, such as a conda environment's.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
include(cmake/dependencies.cmake)

# The sources of these directories are compiled as one unit, because most of the time goes into parsing headers. The
# unit is named after the first.
function(sgdref_unit target)
  string(MAKE_C_IDENTIFIER "${ARGV1}" group)
  foreach(directory IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP POSITION_INDEPENDENT_CODE ON
                                             CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SGDREF_WERROR}>:-Werror>)
endfunction()

set(SGDREF_CATALOGUE "${PROJECT_SOURCE_DIR}/data/golden" CACHE INTERNAL "")
add_subdirectory(ref)
if(SGDREF_PYTHON)
  add_subdirectory(ref/python)
endif()
include(cmake/install.cmake)
if(SGDREF_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(proofs-checks)
endif()
