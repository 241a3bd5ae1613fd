// Lets one test run on both back ends. Its "kernels" are lambdas, which run on the GPU or on the CPU as the device
// says.
#pragma once

#include <ferry/ferry.hpp>

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define HD __host__ __device__
#else
#define HD
#endif

#define SKIP_WITHOUT_GPU() \
  if (ferry::gpu_count() == 0) GTEST_SKIP() << "needs a GPU"

/// Defines `Suite.Name_host` and `Suite.Name_gpu`, whose body is given `device`. The body is a function of its own
/// because nvcc allows no device lambda in a private member function, which a plain TEST's body is.
#define DEVICE_TEST(Suite, Name)                                   \
  void Suite##_##Name##_body(ferry::device device);                \
  TEST(Suite, Name##_host) { Suite##_##Name##_body(ferry::host); } \
  TEST(Suite, Name##_gpu) {                                        \
    SKIP_WITHOUT_GPU();                                            \
    Suite##_##Name##_body(ferry::gpu(0));                          \
  }                                                                \
  void Suite##_##Name##_body(ferry::device device)

/// Expects a `ferry::error` with that code and that exact path.
#define EXPECT_FERRY_ERROR(expected_code, expected_path, ...) \
  EXPECT_EQ(test::outcome_of([&] { __VA_ARGS__; }), test::outcome(ferry::errc::expected_code, expected_path))

/// Expects a `ferry::error` with that code, at any path.
#define EXPECT_FERRY_CODE(expected_code, ...) \
  EXPECT_EQ(test::code_of([&] { __VA_ARGS__; }), ferry::to_string(ferry::errc::expected_code))

/// Expects a `ferry::error` whose message contains `text`.
#define EXPECT_MESSAGE(text, ...) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, test::message_of([&] { __VA_ARGS__; }))

namespace test {

#ifdef __CUDACC__
template <class Argument, class Work>
__global__ void run_once(Argument argument, Work work) {
  work(argument);
}

inline void require_success(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}
#endif

/// Runs `work(argument)` once on the device, on the default stream, and does not wait for it.
template <class Argument, class Work>
void run([[maybe_unused]] ferry::device device, Argument argument, Work work) {
#ifdef __CUDACC__
  if (!device.is_host()) {
    run_once<<<1, 1>>>(argument, work);
    return require_success(cudaGetLastError());
  }
#endif
  work(argument);
}

/// The value at a device address, after all work on the default stream.
template <class T>
std::remove_cv_t<T> peek([[maybe_unused]] ferry::device device, T* where) {
  std::array<std::byte, sizeof(T)> bytes{};
#ifdef __CUDACC__
  if (!device.is_host()) {
    require_success(
        cudaMemcpy(bytes.data(), const_cast<std::remove_cv_t<T>*>(where), sizeof(T), cudaMemcpyDeviceToHost));
    return std::bit_cast<std::remove_cv_t<T>>(bytes);
  }
#endif
  std::memcpy(bytes.data(), const_cast<std::remove_cv_t<T>*>(where), sizeof(T));
  return std::bit_cast<std::remove_cv_t<T>>(bytes);
}

inline std::uintptr_t address(const volatile void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

inline std::string outcome(ferry::errc code, const std::string& path) {
  return std::string(ferry::to_string(code)) + " at '" + path + "'";
}

template <class Work>
std::optional<ferry::error> error_of(const Work& work) {
  try {
    work();
  } catch (const ferry::error& failure) {
    return failure;
  }
  return std::nullopt;
}

template <class Work>
std::string outcome_of(const Work& work) {
  const std::optional<ferry::error> failure = error_of(work);
  return failure ? outcome(failure->code(), failure->path()) : "no error";
}

template <class Work>
std::string code_of(const Work& work) {
  const std::optional<ferry::error> failure = error_of(work);
  return failure ? ferry::to_string(failure->code()) : "no error";
}

template <class Work>
std::string message_of(const Work& work) {
  const std::optional<ferry::error> failure = error_of(work);
  return failure ? failure->what() : "no error";
}

}  // namespace test
