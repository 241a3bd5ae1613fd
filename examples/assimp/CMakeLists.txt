# Debian's CMake package for assimp needs C and further packages, whereas the library alone is enough.
find_path(ASSIMP_INCLUDE_DIR assimp/scene.h)
find_library(ASSIMP_LIBRARY assimp)
if(NOT ASSIMP_INCLUDE_DIR OR NOT ASSIMP_LIBRARY)
  message(STATUS "The surface_area example needs assimp 5.2.5 or later, and is left out")
  return()
endif()

ferry_program(surface_area surface_area.cu)
target_include_directories(surface_area SYSTEM PRIVATE ${ASSIMP_INCLUDE_DIR})
target_link_libraries(surface_area PRIVATE ${ASSIMP_LIBRARY})
find_file(FERRY_LARGE_MODEL 2CylinderEngine.glb PATH_SUFFIXES share/assimp/models/glTF2/2CylinderEngine-glTF-Binary)
if(NOT FERRY_BUILD_TESTS)
  return()
endif()

function(surface_area_test name model expected)
  add_test(NAME example.surface_area.${name} COMMAND surface_area ${model})
  set_tests_properties(example.surface_area.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

surface_area_test(box ${CMAKE_CURRENT_SOURCE_DIR}/box.obj "surface area 22, which agrees")
surface_area_test(missing_file no-such-model.obj "cannot load the model no-such-model.obj: Unable to open")
surface_area_test(not_a_model ${CMAKE_CURRENT_LIST_FILE} "cannot load the model .*CMakeLists.txt: ")

if(FERRY_LARGE_MODEL)
  surface_area_test(engine ${FERRY_LARGE_MODEL} "75730 faces in 1 device allocation.*agrees with")
endif()
