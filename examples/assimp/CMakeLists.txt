# Debian's CMake package for assimp needs C and further packages, whereas the library alone is enough.
ferry_library_example(surface_area surface_area.cu HEADER assimp/scene.h LIBRARY assimp NEEDS "assimp 5.2.5 or later")
if(NOT TARGET surface_area)
  return()
endif()

find_file(FERRY_LARGE_MODEL 2CylinderEngine.glb PATH_SUFFIXES share/assimp/models/glTF2/2CylinderEngine-glTF-Binary)
ferry_example_prints(surface_area box ${CMAKE_CURRENT_SOURCE_DIR}/box.obj "surface area 22, which agrees")
ferry_example_prints(surface_area missing_file no-such-model.obj
                     "cannot load the model no-such-model.obj: Unable to open")
ferry_example_prints(surface_area not_a_model ${CMAKE_CURRENT_LIST_FILE} "cannot load the model .*CMakeLists.txt: ")

if(FERRY_LARGE_MODEL)
  ferry_example_prints(surface_area engine ${FERRY_LARGE_MODEL} "75730 faces in 1 device allocation.*agrees with")
endif()
