ferry_library_example(mesh_bounds mesh_bounds.cu HEADER tiny_gltf.h LIBRARY tinygltf NEEDS tinygltf)
if(NOT TARGET mesh_bounds)
  return()
endif()

ferry_example_prints(mesh_bounds missing_file no-such-model.gltf "cannot load the model no-such-model.gltf: ")
ferry_example_prints(mesh_bounds short_buffer ${CMAKE_CURRENT_SOURCE_DIR}/short_buffer.gltf
                     "accessor 0: it runs past the end")

find_path(FERRY_GLTF_MODELS 2CylinderEngine-glTF-Binary PATH_SUFFIXES share/assimp/models/glTF2)
if(FERRY_GLTF_MODELS)
  ferry_example_prints(mesh_bounds engine ${FERRY_GLTF_MODELS}/2CylinderEngine-glTF-Binary/2CylinderEngine.glb
                       "29 of 29 meshes have the bounds that the file declares.*fetched copy equals")
  ferry_example_prints(mesh_bounds extensions ${FERRY_GLTF_MODELS}/ClearCoat-glTF/ClearCoatTest.gltf
                       "27 of 27 meshes have the bounds that the file declares.*fetched copy equals")
endif()
