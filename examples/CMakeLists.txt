# ferry_example_test(name argument...) runs an example as a test. One that needs a GPU exits with 77 if there is none.
function(ferry_example_test name)
  if(FERRY_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND ${name} ${ARGN})
    set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endif()
endfunction()

include_directories(.)

# Each folder with a CMakeLists.txt is one example, or a set of them.
file(GLOB groups RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(group IN LISTS groups)
  get_filename_component(group ${group} DIRECTORY)
  add_subdirectory(${group})
endforeach()
