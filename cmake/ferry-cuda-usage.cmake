# What a .cu file needs to include ferry's headers. It depends on the CMake that builds that file, so the installed
# package calls this too.
function(ferry_cuda_usage target include_dir)
  # The flag lets kernels call the standard library's constexpr code, and the header makes that safe.
  target_compile_options(${target} INTERFACE
    $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--expt-relaxed-constexpr --pre-include=ferry/detail/device_std.hpp>)
  target_include_directories(${target} INTERFACE
    "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${include_dir}/ferry/detail/device_std/interposed>")
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # the first to know that nvcc has C++20
    target_compile_options(${target} INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    # Asking for a feature of a language that only some other folder has enabled is an error.
    target_compile_features(${target} INTERFACE $<$<NOT:$<CUDA_COMPILER_ID:>>:cuda_std_20>)
  endif()
endfunction()
