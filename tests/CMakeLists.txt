add_executable(normal-scan long/normal_scan.cpp)
target_link_libraries(normal-scan PRIVATE sgdref)
add_test(NAME normal_scan_sample COMMAND normal-scan 64)

add_executable(soak-sums long/soak_sums.cpp)
target_compile_options(soak-sums PRIVATE -O2 -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(soak-sums PRIVATE sgdref)
add_test(NAME soak_sums_sample COMMAND soak-sums 300)

find_package(GTest REQUIRED)
find_path(SGDREF_rapidcheck_INCLUDE rapidcheck/gtest.h REQUIRED)
find_library(SGDREF_rapidcheck_LIBRARY rapidcheck REQUIRED)
find_path(SGDREF_random123_INCLUDE Random123/philox.h REQUIRED)
include(GoogleTest)

add_executable(sgdref-tests)
sgdref_link_first(sgdref-tests)
sgdref_unit(sgdref-tests scalar program arithmetic bound random special theory)
sgdref_unit(sgdref-tests model space run judge)
target_include_directories(sgdref-tests PRIVATE .)
target_include_directories(sgdref-tests SYSTEM PRIVATE "${SGDREF_rapidcheck_INCLUDE}" "${SGDREF_random123_INCLUDE}")
target_compile_definitions(sgdref-tests PRIVATE SGDREF_DATA="${PROJECT_SOURCE_DIR}/data")
target_compile_options(sgdref-tests PRIVATE -O1)
target_link_libraries(sgdref-tests PRIVATE sgdref GTest::gtest GTest::gtest_main "${SGDREF_rapidcheck_LIBRARY}")
# Run bin/sgdref-tests directly to try the properties on a fresh seed.
gtest_discover_tests(sgdref-tests DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

add_executable(own-model examples/own_model.cpp)
target_compile_options(own-model PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(own-model PRIVATE sgdref)
add_test(NAME own_model COMMAND own-model)

add_executable(multiprecision examples/multiprecision.cpp)
target_compile_options(multiprecision PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
target_compile_definitions(multiprecision PRIVATE CATALOGUE="${SGDREF_CATALOGUE}")
target_link_libraries(multiprecision PRIVATE sgdref)
add_test(NAME multiprecision COMMAND multiprecision)

add_subdirectory(any_scalar)

# Scripts build these two in their own ways. Here they are listed for clang-tidy.
add_library(built-elsewhere OBJECT EXCLUDE_FROM_ALL examples/consumer/my_test.cpp long/fuzz_readers.cpp)
target_compile_definitions(built-elsewhere PRIVATE CATALOGUE="")
target_link_libraries(built-elsewhere PRIVATE sgdref GTest::gtest)

add_subdirectory(bench)
