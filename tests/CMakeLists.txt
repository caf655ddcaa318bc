add_executable(normal-scan long/normal_scan.cpp)
target_link_libraries(normal-scan PRIVATE sgdref)
add_test(NAME normal_scan_sample COMMAND normal-scan 64)

add_subdirectory(bench)
