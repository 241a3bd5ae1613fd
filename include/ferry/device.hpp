#pragma once

struct CUstream_st;

namespace ferry {

/// `cudaStream_t`, named so that plain C++ needs no CUDA header.
using stream = ::CUstream_st*;

namespace detail {
enum class device_kind : unsigned char { current_gpu, numbered_gpu, host };
}

/// Where an image lives: `ferry::gpu(n)`, `ferry::host` or, when default-constructed, the current GPU.
class device {
 public:
  constexpr device() noexcept = default;
  constexpr device(detail::device_kind kind, int number) noexcept : kind_(kind), index_(number) {}

  [[nodiscard]] constexpr bool is_host() const noexcept { return kind_ == detail::device_kind::host; }

  /// CUDA's number for the GPU; -1 for the host and for "the current GPU".
  [[nodiscard]] constexpr int index() const noexcept { return index_; }

  friend constexpr bool operator==(device, device) noexcept = default;

 private:
  detail::device_kind kind_ = detail::device_kind::current_gpu;
  int index_ = -1;
};

/// Ordinary memory that the CPU can walk, filled by the same planning, staging and patching as a GPU's.
inline constexpr device host{detail::device_kind::host, -1};

/// The GPU that CUDA numbers `index`.
constexpr device gpu(int index) noexcept { return {detail::device_kind::numbered_gpu, index}; }

/// The number of usable GPUs: 0 with no driver, and in a build without CUDA.
int gpu_count() noexcept;

namespace detail {

/// What stream 0 means in the caller's translation unit. It is always a default argument, because those are evaluated
/// in the caller, whereas the linker keeps just one copy of an inline function's body.
struct default_stream {
  bool per_thread;

  [[nodiscard]] stream resolve(stream given) const noexcept {
    if (given != nullptr) return given;
    return per_thread ? reinterpret_cast<stream>(0x2) : reinterpret_cast<stream>(0x1);  // CUDA's own handles
  }
};

}  // namespace detail
}  // namespace ferry

#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(__CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define FERRY_DETAIL_DEFAULT_STREAM (::ferry::detail::default_stream{true})
#else
#define FERRY_DETAIL_DEFAULT_STREAM (::ferry::detail::default_stream{false})
#endif
