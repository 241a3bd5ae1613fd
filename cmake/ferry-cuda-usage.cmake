# What a .cu file needs to include ferry's headers. It depends on the CMake that builds that file, so the installed
# package calls this too.
function(ferry_cuda_usage target)
  # Kernels call the standard containers' constexpr members, which nvcc allows only with this flag.
  target_compile_options(${target} INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--expt-relaxed-constexpr>)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # the first to know that nvcc has C++20
    target_compile_options(${target} INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    # Asking for a feature of a language that only some other folder has enabled is an error.
    target_compile_features(${target} INTERFACE $<$<NOT:$<CUDA_COMPILER_ID:>>:cuda_std_20>)
  endif()
endfunction()
