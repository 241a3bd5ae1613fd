#include <ferry/clone.hpp>
#include <ferry/error.hpp>

#include "support/bytes.hpp"
#include "support/page_cache.hpp"
#include "support/text.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace ferry::detail {
namespace {

/// From this size on, the kernel's zeroed huge pages are much quicker to fill than the heap's.
constexpr std::size_t least_mapped = 2 * mib;

}  // namespace

clone_memory::clone_memory(std::size_t size, std::size_t alignment) : size_(size), alignment_(alignment) {
  if (size >= least_mapped) {
    size_ = align_up(size, least_mapped);
    data_ = map_huge_pages(size_, std::max(alignment, least_mapped));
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
