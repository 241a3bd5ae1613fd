#include <ferry/clone.hpp>
#include <ferry/error.hpp>

#include "support/bytes.hpp"
#include "support/text.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace ferry::detail {
namespace {

/// From this size on, the kernel's zeroed huge pages are much quicker to fill than the heap's.
constexpr std::size_t least_mapped = 2 * mib;

std::byte* map_zeros(std::size_t size, std::size_t alignment) noexcept {
  void* mapped = mmap(nullptr, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto start = reinterpret_cast<address>(mapped);
  const address aligned = align_up(start, alignment);
  if (aligned != start) munmap(mapped, aligned - start);
  munmap(bytes_at(aligned + size), start + alignment - aligned);
  madvise(bytes_at(aligned), size, MADV_HUGEPAGE);
  return bytes_at(aligned);
}

}  // namespace

clone_memory::clone_memory(std::size_t size, std::size_t alignment) : size_(size), alignment_(alignment) {
  if (size >= least_mapped) {
    size_ = align_up(size, least_mapped);
    data_ = map_zeros(size_, std::max(alignment, least_mapped));
  } else {
    data_ = static_cast<std::byte*>(::operator new(size, std::align_val_t{alignment}, std::nothrow));
    if (data_ != nullptr) std::memset(data_, 0, size);
  }
  if (data_ == nullptr) {
    throw error(errc::out_of_memory, {},
                "the host has no room for a clone of " + size_text(size) + "; skip() members, or move it in parts");
  }
}

clone_memory::~clone_memory() {
  if (data_ == nullptr) return;
  if (size_ >= least_mapped) {
    munmap(data_, size_);
  } else {
    ::operator delete(data_, std::align_val_t{alignment_});
  }
}

}  // namespace ferry::detail
