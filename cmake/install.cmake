# The command finds the catalogue at ../share/sgdref/golden, so these folders are fixed.
include(CMakePackageConfigHelpers)

install(TARGETS sgdref-cli EXPORT sgdref-targets RUNTIME DESTINATION bin COMPONENT command)
install(DIRECTORY data/golden data/cases DESTINATION share/sgdref COMPONENT command)

install(TARGETS sgdref EXPORT sgdref-targets ARCHIVE DESTINATION lib COMPONENT library)
install(DIRECTORY ref/sgdref DESTINATION include COMPONENT library FILES_MATCHING PATTERN "*.hpp")
install(EXPORT sgdref-targets NAMESPACE sgdref:: DESTINATION lib/cmake/sgdref COMPONENT library)
write_basic_package_version_file(sgdref-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/sgdref-config.cmake cmake/dependencies.cmake "${PROJECT_BINARY_DIR}/sgdref-config-version.cmake"
        DESTINATION lib/cmake/sgdref COMPONENT library)
