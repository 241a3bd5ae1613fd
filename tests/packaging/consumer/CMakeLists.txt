# A user's project. It enables one LANGUAGE, and gets ferry in one WAY: package, fetch or subdirectory.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

function(read_settings result)
  foreach(name IN ITEMS CMAKE_BUILD_TYPE BUILD_SHARED_LIBS BUILD_TESTING CMAKE_INSTALL_PREFIX CPACK_GENERATOR
               CMAKE_POSITION_INDEPENDENT_CODE CMAKE_${LANGUAGE}_FLAGS CMAKE_${LANGUAGE}_STANDARD
               CMAKE_${LANGUAGE}_ARCHITECTURES)
    string(APPEND settings "${name}=${${name}}, cached as $CACHE{${name}}\n")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

read_settings(before)
if(WAY STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(ferry GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(ferry)
elseif(WAY STREQUAL "subdirectory")
  add_subdirectory(${FROM} ferry)
else()
  find_package(ferry 0.1 REQUIRED) # which a later 0.x must satisfy
endif()
read_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "ferry changed these settings:\n${before}to:\n${after}")
endif()

if(FROM)
  get_directory_property(folders DIRECTORY ${ferry_SOURCE_DIR} SUBDIRECTORIES)
  if(NOT folders STREQUAL "${ferry_SOURCE_DIR}/src")
    message(FATAL_ERROR "As a subproject ferry must build only its library, but it added ${folders}")
  endif()
endif()

add_executable(app main.cu)
set_source_files_properties(main.cu PROPERTIES LANGUAGE ${LANGUAGE})
target_link_libraries(app PRIVATE ferry::ferry)
target_compile_options(app PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wshadow -Werror>
  $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Wshadow,-Werror>)
ferry_check_kernels(app)

if(LANGUAGE STREQUAL "CUDA")
  add_library(deleted_calls OBJECT EXCLUDE_FROM_ALL deleted_calls.cu)
  target_link_libraries(deleted_calls PRIVATE ferry::ferry)
  ferry_check_kernels(deleted_calls)
endif()

if(WITH_MPI)
  find_package(ferry REQUIRED COMPONENTS mpi)
  add_executable(mpi_app with_mpi.cpp)
  target_link_libraries(mpi_app PRIVATE ferry::mpi)
endif()
