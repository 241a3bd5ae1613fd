// Makes libstdc++ safe in kernels. ferry::ferry and pkg-config force this header into each file that nvcc compiles.
//
// With --expt-relaxed-constexpr a kernel may call any constexpr function. If that one calls a host function, nvcc
// calls address 0 instead, with no warning, and its optimiser deletes the code round the call. So each host function
// that libstdc++'s constexpr code reaches is given a device body here, which works, stops the kernel or fails to link.
// Only nvcc's device pass sees any of this, so host code is unchanged.
//
// A library template is replaced by a more constrained overload, in a namespace that gives it a symbol of its own.
// These are constexpr, and not __host__ __device__, about which nvcc would warn when host code instantiates them.
//
// The builtins and most throwing functions may be defined after their callers. Most of the rest has no effect
// on a standard header that came first, as may happen in a file that is compiled without the flag.
#pragma once

// nvcc also defines __CUDA_ARCH__ for its last host compilation, but not __CUDACC__.
#if defined(__NVCC__) && defined(__CUDACC__) && defined(__CUDA_ARCH__) && defined(__GLIBCXX__) && __cplusplus >= 202002L
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1581, 20040  // a builtin is overloaded; a host function is redeclared for the device

#include <ferry/detail/device_std/allocation.cuh>
#include <ferry/detail/device_std/builtins.cuh>
#include <ferry/detail/device_std/copy.cuh>
#include <ferry/detail/device_std/exceptions.cuh>
#include <ferry/detail/device_std/non_literal.cuh>
#include <ferry/detail/device_std/refusals.cuh>
#include <ferry/detail/device_std/shared_ptr.cuh>
#include <ferry/detail/device_std/strings.cuh>
#include <ferry/detail/device_std/uninitialized.cuh>
#include <ferry/detail/device_std/variant.cuh>

// These include standard headers, which must see the others first.
#include <ferry/detail/device_std/array.cuh>
#include <ferry/detail/device_std/unique_ptr.cuh>
#include <ferry/detail/device_std/wide_strings.cuh>

#pragma nv_diagnostic pop
#endif
