#pragma once

#include <ferry/cuda/check.cuh>
#include <ferry/detail/launch/launch_arguments.hpp>

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

// nvcc warns of the hidden visibility when a kernel's parameter has a local type, which hides the launch anyway.
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1407
#endif

namespace ferry {
namespace detail {

inline constexpr std::size_t most_parameter_bytes = CUDART_VERSION >= 12010 ? 32764 : 4096;

template <class N>
concept integer_like = std::is_enum_v<N> || requires(const N& n) { requires std::is_integral_v<decltype(+n)>; };

/// A `dim3`, or up to three integers of any type. They keep their signs and widths until they have been checked.
struct launch_extent : dimensions {
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr launch_extent(dim3 given) : dimensions{{given.x}, {given.y}, {given.z}} {}
  template <integer_like X, integer_like Y = int, integer_like Z = int>
  constexpr launch_extent(const X& width, const Y& height = 1, const Z& depth = 1)
      : dimensions{to_count(width), to_count(height), to_count(depth)} {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] dim3 narrowed() const {
    return {static_cast<unsigned>(x.bits), static_cast<unsigned>(y.bits), static_cast<unsigned>(z.bits)};
  }
};

struct launch_bytes : count {
  template <integer_like N>
  constexpr launch_bytes(const N& given) : count{to_count(given)} {}  // NOLINT(google-explicit-constructor)
};

}  // namespace detail

/// What goes between `<<<` and `>>>`. The grid and the block are each an integer of any type, `{x, y}`, `{x, y, z}` or
/// a `dim3`.
struct launch_config {
  detail::launch_extent grid;
  detail::launch_extent block;
  detail::launch_bytes shared_bytes = 0;
  /// The caller's default stream unless given.
  ferry::stream stream = nullptr;
  detail::default_stream fallback = FERRY_DETAIL_DEFAULT_STREAM;
};

namespace detail {

FERRY_DETAIL_CALLERS_RUNTIME inline void start_kernel(const launch_config& config, stream on, const void* kernel,
                                                      void** parameters, std::span<const image_handle*> mirrors) {
  order_before_kernel(mirrors, on);
  const cudaError_t status = cudaLaunchKernel(kernel, config.grid.narrowed(), config.block.narrowed(), parameters,
                                              config.shared_bytes.bits, on);
  if (status == cudaSuccess) return order_after_kernel(mirrors, on);
  cudaFuncAttributes allowed{};
  cudaFuncGetAttributes(&allowed, kernel);
  cudaGetLastError();
  throw_launch_error(status, {config.grid, config.block, config.shared_bytes},
                     {allowed.maxThreadsPerBlock, allowed.maxDynamicSharedSizeBytes});
}

template <class... Parameters, std::size_t... Index, class... Arguments>
FERRY_DETAIL_CALLERS_RUNTIME void launch_checked(const launch_config& config, void (*kernel)(Parameters...),
                                                 std::index_sequence<Index...>, Arguments&&... arguments) {
  require_possible({config.grid, config.block, config.shared_bytes});
  const stream on = config.fallback.resolve(config.stream);
  const auto* const entry = reinterpret_cast<const void*>(kernel);
  parameter_block<stored<Parameters>...> block;
  std::array<const image_handle*, sizeof...(Index)> mirrors{
      bind_argument<Parameters>(block.at(Index), std::forward<Arguments>(arguments), Index + 1)...};

  const auto start = [&] {
    start_kernel(config, on, entry, block.starts(), mirrors);
    (note_use_of_root<Parameters>(arguments), ...);
  };
  if constexpr ((is_transient<std::remove_cvref_t<Arguments>> || ...)) {
    image_handle shared = mirror_transients(type_list<Parameters...>{}, block.starts(), on, arguments...);
    start();
    // The caller has had no chance to change the host.
    if constexpr ((is_pulled<std::remove_cvref_t<Arguments>> || ...))
      shared.run({.is_pull = true, .scope = {true}, .check = shape_check::promised_unchanged});
  } else {
    start();
  }
}

}  // namespace detail

/// Launches `kernel` on the current GPU, or throws before anything runs. It waits for it only if an argument is
/// `inout`.
///
/// A mirror becomes `T*`, `T&` or `T` as the parameter asks. The kernel is ordered after that mirror's stream, and the
/// stream after the kernel. Other arguments go as bytes, so no copy constructor or destructor runs. A pointer argument,
/// or a pointer member of a described argument, that the GPU cannot reach is `errc::host_pointer`. An impossible grid,
/// block or amount of shared memory is `errc::bad_launch`.
template <class... Parameters, class... Arguments>
FERRY_DETAIL_CALLERS_RUNTIME void launch(const launch_config& config, void (*kernel)(Parameters...),
                                         Arguments&&... arguments) {
  constexpr bool one_each = sizeof...(Parameters) == sizeof...(Arguments);
  static_assert(one_each, "ferry: launch needs one argument for each of the kernel's parameters, defaulted ones too");
  static_assert(detail::parameter_block<detail::stored<Parameters>...>::size <= detail::most_parameter_bytes,
                "ferry: the kernel's parameters exceed CUDA's limit of 32,764 bytes (4,096 in CUDA 12.0); take the "
                "large one by pointer, and pass in(object)");
  if constexpr (one_each) {
    detail::launch_checked(config, kernel, std::index_sequence_for<Arguments...>{},
                           std::forward<Arguments>(arguments)...);
  }
}

/// As an argument of `launch`: mirrors the object for that launch, and brings nothing back. All the `in` and `inout`
/// arguments of a launch share one image, so they may point to each other.
template <class T>
[[nodiscard]] auto in(T&& object) {
  return detail::transient_object<false>(object);
}

/// Like `in`, but `launch` then waits for the kernel and pulls.
template <class T>
[[nodiscard]] auto inout(T&& object) {
  static_assert(std::is_lvalue_reference_v<T> || std::is_pointer_v<T>,
                "ferry: inout() cannot take a temporary, since the result is written to it; name it, or use in()");
  return detail::transient_object<true>(object);
}

/// The root is what `pointer` leads to by `rule`.
template <class T, detail::rule Rule>
[[nodiscard]] auto in(T* pointer, const Rule& rule) {
  return detail::transient<T, Rule, false>{{pointer, rule}};
}

template <class T, detail::rule Rule>
[[nodiscard]] auto inout(T* pointer, const Rule& rule) {
  return detail::transient<T, Rule, true>{{pointer, rule}};
}

}  // namespace ferry

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
