#pragma once

#include "support/distant_device.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <cstdlib>
#include <string>
#include <vector>

namespace test {

/// Builds structures as a program without ferry would: one allocation and one copy for each block.
class by_hand_heap {
 public:
  explicit by_hand_heap(ferry::device where, distant_device* distant = nullptr) : device(where), distant_(distant) {}
  by_hand_heap(const by_hand_heap&) = delete;
  by_hand_heap& operator=(const by_hand_heap&) = delete;
  ~by_hand_heap() {
    while (!blocks_.empty()) release(blocks_.back());
  }

  template <class T>
  T* put(const std::vector<T>& values) {
    return write(static_cast<T*>(allocate(values.size() * sizeof(T))), values);
  }
  template <class T>
  T* put_one(const T& value) {
    return put<T>({value});
  }
  const char* put_text(const std::string& text) { return put<char>({text.c_str(), text.c_str() + text.size() + 1}); }

  template <class T>
  T* write(T* to, const std::vector<T>& values) {
    const std::size_t size = values.size() * sizeof(T);
    if (distant_ != nullptr) return distant_->write(to, values.data(), size), to;
#ifdef __CUDACC__
    if (!device.is_host()) return require_success(cudaMemcpy(to, values.data(), size, cudaMemcpyDefault)), to;
#endif
    return static_cast<T*>(std::memcpy(to, values.data(), size));
  }

  void release(void* block) {
    std::erase(blocks_, block);
    if (distant_ != nullptr) return distant_->release(block);
#ifdef __CUDACC__
    if (!device.is_host()) return static_cast<void>(cudaFree(block));
#endif
    std::free(block);
  }

  /// Whether the device has memory of its own, whose allocations it knows.
  [[nodiscard]] bool is_apart() const { return distant_ != nullptr || !device.is_host(); }

  [[nodiscard]] bool reaches_host() const {
    int reaches = is_apart() ? 0 : 1;
#ifdef __CUDACC__
    if (!device.is_host()) cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, device.index());
#endif
    return reaches != 0;
  }

  ferry::device device;

 private:
  void* allocate(std::size_t size) {
    if (distant_ != nullptr) return blocks_.emplace_back(distant_->allocate(size));
#ifdef __CUDACC__
    if (!device.is_host()) return require_success(cudaMalloc(&blocks_.emplace_back(), size)), blocks_.back();
#endif
    return blocks_.emplace_back(std::malloc(size));
  }

  distant_device* distant_;
  std::vector<void*> blocks_;
};

}  // namespace test

/// Like DEVICE_TEST, with a third run on a double that is as distant as a GPU, and with tiny buffers and many threads.
#define BY_HAND_TEST(Suite, Name)                          \
  void Suite##_##Name##_by_hand(test::by_hand_heap& heap); \
  DEVICE_TEST(Suite, Name) {                               \
    test::by_hand_heap heap(device);                       \
    Suite##_##Name##_by_hand(heap);                        \
  }                                                        \
  TEST(Suite, Name##_distant) {                            \
    const test::tiny_limits tiny;                          \
    test::distant_device distant;                          \
    test::by_hand_heap heap(ferry::host, &distant);        \
    Suite##_##Name##_by_hand(heap);                        \
  }                                                        \
  void Suite##_##Name##_by_hand(test::by_hand_heap& heap)
