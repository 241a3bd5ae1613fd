find_path(TINYGLTF_INCLUDE_DIR tiny_gltf.h)
find_library(TINYGLTF_LIBRARY tinygltf)
if(NOT TINYGLTF_INCLUDE_DIR OR NOT TINYGLTF_LIBRARY)
  message(STATUS "The mesh_bounds example needs tinygltf, and is left out")
  return()
endif()

ferry_program(mesh_bounds mesh_bounds.cu)
target_include_directories(mesh_bounds SYSTEM PRIVATE ${TINYGLTF_INCLUDE_DIR})
target_link_libraries(mesh_bounds PRIVATE ${TINYGLTF_LIBRARY})
if(NOT FERRY_BUILD_TESTS)
  return()
endif()

function(mesh_bounds_test name model expected)
  add_test(NAME example.mesh_bounds.${name} COMMAND mesh_bounds ${model})
  set_tests_properties(example.mesh_bounds.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION ${expected} FAIL_REGULAR_EXPRESSION "DIFFER|Sanitizer|runtime error")
endfunction()

mesh_bounds_test(missing_file no-such-model.gltf "cannot load the model no-such-model.gltf: ")
mesh_bounds_test(short_buffer ${CMAKE_CURRENT_SOURCE_DIR}/short_buffer.gltf "accessor 0: it runs past the end")

find_path(FERRY_GLTF_MODELS 2CylinderEngine-glTF-Binary PATH_SUFFIXES share/assimp/models/glTF2)
if(FERRY_GLTF_MODELS)
  mesh_bounds_test(engine ${FERRY_GLTF_MODELS}/2CylinderEngine-glTF-Binary/2CylinderEngine.glb
                   "29 of 29 meshes have the bounds that the file declares.*fetched copy equals")
  mesh_bounds_test(extensions ${FERRY_GLTF_MODELS}/ClearCoat-glTF/ClearCoatTest.gltf
                   "27 of 27 meshes have the bounds that the file declares.*fetched copy equals")
endif()
