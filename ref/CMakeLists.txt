add_library(sgdref STATIC)
add_library(sgdref::sgdref ALIAS sgdref)
# Each layer uses only those before it. Neighbours that are named together share one unit of compilation.
foreach(unit base+scalar+linalg+program arithmetic random+special bound language model case+optimiser+run theory io judge
             diagnosis+verify experiments+report+commands)
  string(REPLACE "+" ";" layers ${unit})
  list(TRANSFORM layers PREPEND sgdref/)
  sgdref_unit(sgdref ${layers})
endforeach()
# These units hold no loop of a step, and optimising them fully would take minutes. They still vectorise,
# since the linker may keep their copy of a shared loop. CMake names their files.
set(light $<$<CONFIG:Release>:-O1$<SEMICOLON>-ftree-vectorize$<SEMICOLON>-fstrict-aliasing>
          $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # which at -O1 errs about Boost's small_vector
foreach(unit language io diagnosis experiments)
  set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/sgdref.dir/Unity/unity_sgdref_${unit}_cxx.cxx"
                              PROPERTIES COMPILE_OPTIONS "${light}")
endforeach()
# These hold the loops of sweeps, so they join a unit that is optimised fully.
set_source_files_properties(sgdref/experiments/hitting.cpp sgdref/experiments/overlap_paths.cpp
                            PROPERTIES UNITY_GROUP sgdref_theory)
# Highway includes this file once for each instruction set.
set_source_files_properties(sgdref/random/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(sgdref PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
target_compile_features(sgdref PUBLIC cxx_std_20)
# Contraction would make the bits depend on the CPU, in a user's plug-in too. The other two change no result:
# they let loops with square roots and choices vectorise.
target_compile_options(sgdref PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-math-errno -fno-trapping-math>)
# A switch over an enumeration names every enumerator, so that a new one cannot fall into a default.
target_compile_options(sgdref PRIVATE -Werror=switch-enum)
target_link_libraries(sgdref
  PUBLIC sgdref::mpfi sgdref::mpfr sgdref::gmp sgdref::fmt sgdref::json sgdref::boost Threads::Threads
  PRIVATE sgdref::zip sgdref::deflate sgdref::hwy)

# Eigen chooses its vectors when it is compiled, so its product is compiled once for each width.
function(sgdref_eigen_product name)
  add_library(${name} OBJECT sgdref/linalg/eigen/product.cpp)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE sgdref::eigen)
  target_sources(sgdref PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()
sgdref_eigen_product(sgdref-product)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  sgdref_eigen_product(sgdref-product-avx2 -mavx2 -mfma -DSGDREF_FOR_AVX2)
endif()

# With GNU extensions on, Boost.Multiprecision calls libquadmath from the user's own files.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_link_libraries(sgdref INTERFACE quadmath)
endif()

# Of several copies of an inline function, the linker keeps the first. This puts the library's optimised ones first.
function(sgdref_link_first target)
  target_link_options(${target} PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:sgdref>,--no-whole-archive")
endfunction()

add_executable(sgdref-cli)
sgdref_link_first(sgdref-cli)
sgdref_unit(sgdref-cli cli)
set_target_properties(sgdref-cli PROPERTIES OUTPUT_NAME sgdref EXPORT_NAME cli)
target_compile_definitions(sgdref-cli PRIVATE SGDREF_VERSION="${PROJECT_VERSION}")
# The front holds no arithmetic, and CLI11 takes long to optimise.
target_compile_options(sgdref-cli PRIVATE -O0)
target_link_libraries(sgdref-cli PRIVATE sgdref sgdref::cli11)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/sgdref")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/data/golden" "${PROJECT_BINARY_DIR}/share/sgdref/golden" SYMBOLIC)
