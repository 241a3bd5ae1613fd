if(NOT FERRY_WITH_CUDA)
  return()
endif()

# Building it checks every operation for deleted calls, which needs no GPU.
ferry_program(standard_library_tests standard_library_test.cu)
foreach(mode IN ITEMS host gpu stops)
  add_test(NAME standard_library.${mode} COMMAND standard_library_tests ${mode})
  set_tests_properties(standard_library.${mode} PROPERTIES LABELS standard_library_tests SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

# device_pass_test(name expected-output argument...) runs nvcc with the flags of ferry::ferry.
function(device_pass_test name expected)
  add_test(NAME standard_library.${name}
           COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_75 -I${PROJECT_SOURCE_DIR}/include --expt-relaxed-constexpr
                   -include ferry/detail/device_std.hpp ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(standard_library.${name} PROPERTIES LABELS compiler PASS_REGULAR_EXPRESSION ${expected})
endfunction()

set(cubin ${CMAKE_CURRENT_BINARY_DIR}/refused.cubin)
device_pass_test(host_algorithm "Unresolved.*ferry_error_this_algorithm" -DCASE=1 refused.cu -cubin -o ${cubin})
device_pass_test(host_container "Unresolved.*ferry_error_the_members" -DCASE=2 refused.cu -cubin -o ${cubin})
device_pass_test(reversed_array "ld.global.*ld.global.*st.global" reversed_array.cu -ptx -o -)
device_pass_test(host_code "entry _Z22launched_by_destructor" -Werror=all-warnings host_code.cu -ptx -o -)
