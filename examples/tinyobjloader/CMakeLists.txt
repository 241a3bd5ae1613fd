find_path(TINYOBJLOADER_INCLUDE_DIR tiny_obj_loader.h)
find_library(TINYOBJLOADER_LIBRARY tinyobjloader)
if(NOT TINYOBJLOADER_INCLUDE_DIR OR NOT TINYOBJLOADER_LIBRARY)
  message(STATUS "The textured_area example needs tinyobjloader, and is left out")
  return()
endif()

ferry_program(textured_area textured_area.cu)
target_include_directories(textured_area SYSTEM PRIVATE ${TINYOBJLOADER_INCLUDE_DIR})
target_link_libraries(textured_area PRIVATE ${TINYOBJLOADER_LIBRARY})
if(NOT FERRY_BUILD_TESTS)
  return()
endif()

function(textured_area_test name model expected)
  add_test(NAME example.textured_area.${name} COMMAND textured_area ${model})
  set_tests_properties(example.textured_area.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION ${expected} FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
endfunction()

textured_area_test(box ${PROJECT_SOURCE_DIR}/examples/assimp/box.obj "area is 22, of which 0 has a texture.*agrees")
textured_area_test(missing_file no-such-model.obj "cannot load the model no-such-model.obj: ")

find_file(FERRY_OBJ_MODEL spider.obj PATH_SUFFIXES share/assimp/models/OBJ)
if(FERRY_OBJ_MODEL)
  textured_area_test(spider ${FERRY_OBJ_MODEL} "of which [1-9][0-9.]* has a texture.*agrees")
endif()
