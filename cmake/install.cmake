# The installed tree: headers, libraries, a CMake package and a pkg-config file, all of which may be moved together.

include(CMakePackageConfigHelpers)
set(ferry_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)
get_target_property(ferry_library_type ferry TYPE)

# Threads::Threads cannot be found by a project that enables only CUDA.
target_link_libraries(ferry PRIVATE $<INSTALL_INTERFACE:-lpthread>)

install(DIRECTORY include/ferry TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS ferry EXPORT ferry-targets)
install(EXPORT ferry-targets NAMESPACE ferry:: DESTINATION ${ferry_package_dir})
if(TARGET ferry_mpi)
  set_target_properties(ferry_mpi PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS ferry_mpi EXPORT ferry-mpi-targets)
  install(EXPORT ferry-mpi-targets NAMESPACE ferry:: DESTINATION ${ferry_package_dir})
endif()

set(ferry_links_cuda OFF)
if(FERRY_WITH_CUDA AND ferry_library_type STREQUAL "STATIC_LIBRARY")
  set(ferry_links_cuda ON)
endif()
configure_file(cmake/ferry-config.cmake.in package/ferry-config.cmake @ONLY)
# A program that follows the manual of an earlier release keeps working, so a request for 0.1 accepts 0.2.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/ferry-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/ferry-config.cmake
  ${PROJECT_BINARY_DIR}/package/ferry-config-version.cmake
  cmake/ferry-cuda-usage.cmake
  cmake/ferry-check-kernels.cmake
  cmake/check-kernels.sh
  cmake/deleted-calls.awk
  DESTINATION ${ferry_package_dir})

# Only flags that both nvcc and a host compiler accept.
set(ferry_pc_libs -lferry)
if(ferry_library_type STREQUAL "STATIC_LIBRARY")
  list(APPEND ferry_pc_libs -lpthread -ldl)
endif()
if(ferry_links_cuda)
  list(APPEND ferry_pc_libs -L${CUDAToolkit_LIBRARY_DIR} -l${ferry_cuda_runtime} -lrt)
endif()
list(JOIN ferry_pc_libs " " ferry_pc_libs)
file(RELATIVE_PATH ferry_pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ferry.pc.in package/ferry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/ferry.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME ferry-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /\\.git ${PROJECT_SOURCE_DIR}/build/)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
