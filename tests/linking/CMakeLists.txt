# Launches and symbols, however a program is put together. Each program has one unit in either default-stream mode.
if(NOT FERRY_WITH_CUDA)
  return()
endif()

# Both kinds of library, from the objects that are already compiled.
get_target_property(dependencies ferry LINK_LIBRARIES)
foreach(kind IN ITEMS STATIC SHARED)
  add_library(ferry_${kind} ${kind} $<TARGET_OBJECTS:ferry>)
  target_link_libraries(ferry_${kind} PRIVATE ${dependencies})
  set_target_properties(ferry_${kind} PROPERTIES LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
endforeach()

# Unoptimised, so that the linker has to choose among the units' copies of each inline function.
foreach(rdc IN ITEMS OFF ON)
  foreach(mode IN ITEMS legacy per-thread)
    set(unit unit_${mode}_rdc_${rdc})
    add_library(${unit} OBJECT unit.cu)
    ferry_own_target(${unit})
    target_link_libraries(${unit} PRIVATE ferry::ferry)
    ferry_check_kernels(${unit})
    target_compile_options(${unit} PRIVATE --default-stream=${mode})
    set_target_properties(${unit} PROPERTIES CUDA_SEPARABLE_COMPILATION ${rdc} POSITION_INDEPENDENT_CODE ON)
  endforeach()
endforeach()

add_library(linking_main OBJECT main.cpp)
ferry_own_target(linking_main)

function(ferry_link_variant name kind runtime rdc)
  add_executable(linking_${name} $<TARGET_OBJECTS:linking_main> $<TARGET_OBJECTS:unit_legacy_rdc_${rdc}>)
  if(ARGN)
    target_link_libraries(linking_${name} PRIVATE ${ARGN})
  else()
    target_sources(linking_${name} PRIVATE $<TARGET_OBJECTS:unit_per-thread_rdc_${rdc}>)
  endif()
  # The program's runtime comes first, so that it is the one that the program's calls are bound to.
  target_link_libraries(linking_${name} PRIVATE CUDA::${runtime} ferry_${kind})
  set_target_properties(linking_${name} PROPERTIES
    LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None CUDA_RESOLVE_DEVICE_SYMBOLS ${rdc})
  add_test(NAME linking.${name} COMMAND linking_${name})
  set_tests_properties(linking.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 60)
endfunction()

ferry_link_variant(static_ferry_static_runtime STATIC cudart_static OFF)
ferry_link_variant(static_ferry_shared_runtime STATIC cudart OFF)
ferry_link_variant(shared_ferry_static_runtime SHARED cudart_static OFF)
ferry_link_variant(shared_ferry_shared_runtime SHARED cudart OFF)
ferry_link_variant(static_ferry_rdc STATIC cudart_static ON)
ferry_link_variant(shared_ferry_rdc SHARED cudart ON)

# Three runtimes in one process: the program's, ferry's, and that of another library which uses ferry.
add_library(linking_plugin SHARED $<TARGET_OBJECTS:unit_per-thread_rdc_OFF>)
target_link_libraries(linking_plugin PRIVATE CUDA::cudart_static ferry_SHARED)
set_target_properties(linking_plugin PROPERTIES LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
ferry_link_variant(three_runtimes SHARED cudart_static OFF linking_plugin)
