cmake_minimum_required(VERSION 3.18)
project(my_sgd CXX)

if(SGDREF_SOURCE)
  add_subdirectory("${SGDREF_SOURCE}" sgdref)
else()
  find_package(sgdref REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(my_test my_test.cpp)
target_link_libraries(my_test PRIVATE sgdref::sgdref GTest::gtest_main)
target_compile_definitions(my_test PRIVATE CATALOGUE="${SGDREF_CATALOGUE}")
