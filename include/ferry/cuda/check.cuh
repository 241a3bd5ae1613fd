#pragma once

#include <ferry/detail/bridge/cuda_error.hpp>
#include <ferry/device.hpp>
#include <ferry/error.hpp>

#include <cuda_runtime.h>

#include <string>

/// Marks header code that calls the CUDA runtime. Each shared library may have a runtime of its own, which alone knows
/// that library's kernels and variables, so the dynamic linker must not give it another library's copy of this code.
#define FERRY_DETAIL_CALLERS_RUNTIME __attribute__((visibility("hidden")))

namespace ferry {
namespace detail {

/// The exception stands for the failure, so it is not left behind for `cudaGetLastError` to report again.
[[noreturn]] FERRY_DETAIL_CALLERS_RUNTIME inline void report_failure(cudaError_t status, const std::string& doing) {
  if (cudaPeekAtLastError() == status) cudaGetLastError();
  throw_cuda_error(status, doing);
}

}  // namespace detail

/// Unless `status` is success, throws with the caller's file and line, the error's name and its usual cause.
FERRY_DETAIL_CALLERS_RUNTIME inline void check(cudaError_t status, const char* file = __builtin_FILE(),
                                               int line = __builtin_LINE()) {
  if (status != cudaSuccess) detail::report_failure(status, std::string(file) + ':' + std::to_string(line));
}

/// Waits for the stream, and throws if a kernel has faulted.
FERRY_DETAIL_CALLERS_RUNTIME inline void sync(stream on = nullptr,
                                              detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM,
                                              const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  check(cudaStreamSynchronize(fallback.resolve(on)), file, line);
}

}  // namespace ferry
