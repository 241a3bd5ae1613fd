ferry_library_example(textured_area textured_area.cu HEADER tiny_obj_loader.h LIBRARY tinyobjloader NEEDS tinyobjloader)
if(NOT TARGET textured_area)
  return()
endif()

ferry_example_prints(textured_area box ${PROJECT_SOURCE_DIR}/examples/assimp/box.obj
                     "area is 22, of which 0 has a texture.*agrees")
ferry_example_prints(textured_area missing_file no-such-model.obj "cannot load the model no-such-model.obj: ")

find_file(FERRY_OBJ_MODEL spider.obj PATH_SUFFIXES share/assimp/models/OBJ)
if(FERRY_OBJ_MODEL)
  ferry_example_prints(textured_area spider ${FERRY_OBJ_MODEL} "of which [1-9][0-9.]* has a texture.*agrees")
endif()
