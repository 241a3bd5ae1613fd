ferry_test(core_tests describe_test.cu displaced_test.cu inference_test.cu unlisted_test.cpp
  layout_test.cpp many_entries.cpp mirror_test.cu mutable_test.cu patch_test.cpp
  pattern_test.cpp rows_test.cpp rule_reads_test.cpp rules_test.cu)
target_link_libraries(core_tests PRIVATE ${OpenMP_CXX_LIBRARIES})
set_source_files_properties(mirror_test.cu PROPERTIES
  COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${OpenMP_CXX_FLAGS} SKIP_PRECOMPILE_HEADERS ON)

ferry_must_not_compile(description_mistakes.cpp)
ferry_must_not_compile(undescribed_mistakes.cpp CXX_ONLY)
ferry_must_not_compile(expression_mistakes.cpp)

# It tests the compiler's limits, and instrumenting so many entries takes a minute.
set_source_files_properties(many_entries.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all SKIP_PRECOMPILE_HEADERS ON)
