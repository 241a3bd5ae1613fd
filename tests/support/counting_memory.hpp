#pragma once

#include <ferry/device.hpp>

#include <cstddef>
#include <new>

namespace test {

/// A memory resource for the host device. It counts the bytes that are held, and gives none while `is_full`.
struct counting_memory {
  std::size_t held = 0;
  bool is_full = false;

  void* allocate(ferry::stream /*on*/, std::size_t size, std::size_t alignment) {
    if (is_full) return nullptr;
    held += size;
    return ::operator new(size, std::align_val_t{alignment});
  }
  void deallocate(ferry::stream /*on*/, void* block, std::size_t size, std::size_t alignment) {
    held -= size;
    ::operator delete(block, std::align_val_t{alignment});
  }
};

}  // namespace test
