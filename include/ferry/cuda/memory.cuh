#pragma once

#include <ferry/device.hpp>

#include <cstddef>

namespace ferry {

/// The type of `ferry::cuda_malloc`.
struct cuda_malloc_t {
  /// On the current GPU. Null if there is not enough memory.
  [[nodiscard]] static void* allocate(stream on, std::size_t size, std::size_t alignment);
  /// Waits for the stream first.
  static void deallocate(stream on, void* block, std::size_t size, std::size_t alignment) noexcept;
};

/// `{.memory = &ferry::cuda_malloc}` puts a GPU's image in plain `cudaMalloc` memory, which `cudaIpcGetMemHandle` and
/// some CUDA-aware MPIs need. `ferry::host` refuses it.
inline constexpr cuda_malloc_t cuda_malloc;

}  // namespace ferry
