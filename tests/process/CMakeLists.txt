ferry_test(process_tests mappings_test.cpp suspects_test.cpp threads_test.cpp transfer_test.cpp)
target_link_libraries(process_tests PRIVATE proof_support)

find_package(OpenMP QUIET COMPONENTS CXX)
if(TARGET OpenMP::OpenMP_CXX)
  ferry_program(beside_openmp beside_openmp.cpp)
  target_include_directories(beside_openmp PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(beside_openmp PRIVATE OpenMP::OpenMP_CXX)
  add_test(NAME process.beside_openmp COMMAND beside_openmp)
  set_tests_properties(process.beside_openmp PROPERTIES ENVIRONMENT "OMP_PROC_BIND=true;OMP_NUM_THREADS=2,1" TIMEOUT 60)
endif()

# A library with hidden symbols, which is given its options by the program that loads it, and is then unloaded.
add_library(hidden_plugin MODULE hidden_plugin.cpp)
ferry_own_target(hidden_plugin)
target_link_libraries(hidden_plugin PRIVATE ferry::ferry)
target_compile_options(hidden_plugin PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden)
target_link_options(hidden_plugin PRIVATE LINKER:--exclude-libs,ALL)
ferry_program(plugin_host plugin_host.cpp)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME process.hidden_plugin COMMAND plugin_host $<TARGET_FILE:hidden_plugin>)

# The library is not built in debug mode, so this program must not link.
ferry_program(debug_mode debug_mode.cpp)
set_target_properties(debug_mode PROPERTIES EXCLUDE_FROM_ALL ON)
add_test(NAME process.debug_mode COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target debug_mode)
set_tests_properties(process.debug_mode PROPERTIES
  LABELS compiler RUN_SERIAL ON PASS_REGULAR_EXPRESSION "undefined[^\n]*needs_ferry_built_with_GLIBCXX_DEBUG")
