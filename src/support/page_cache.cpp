#include "support/page_cache.hpp"

#include "support/assert.hpp"
#include "support/bytes.hpp"
#include "support/spin_mutex.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <new>
#include <vector>

namespace ferry::detail {
namespace {

/// A plan frees hundreds of such blocks at once, and malloc would give their pages back to the system. For smaller ones
/// it is quicker, since threads do not queue for it.
constexpr std::size_t least_cached = 16 * kib;
constexpr std::size_t huge_page = 2 * mib;
constexpr std::size_t most_kept = 320 * mib;

/// Sizes come in steps of an eighth, so that plans of nearly one size share blocks.
std::size_t size_class(std::size_t size) noexcept {
  const std::size_t step = std::bit_floor(size) / 8;
  return align_up(size, size >= huge_page ? std::max(step, huge_page) : step);
}

void* map_block(std::size_t size) {
  if (size < huge_page) return ::operator new(size);
  void* mapped = map_huge_pages(size, huge_page);
  if (mapped == nullptr) throw std::bad_alloc();
  return mapped;
}

void unmap_block(void* block, std::size_t size) noexcept {
  if (size < huge_page) {
    ::operator delete(block);
  } else {
    munmap(block, size);
  }
}

class page_cache {
 public:
  void* take(std::size_t size) {
    {
      const std::lock_guard lock(mutex_);
      free_list& blocks = free_lists_[size];
      blocks.last_used = ++clock_;
      if (blocks.first != nullptr) return pop(blocks, size);
    }
    return map_block(size);
  }

  void put(void* block, std::size_t size) noexcept {
    if (size > most_kept / 2) return unmap_block(block, size);
    const std::lock_guard lock(mutex_);
    FERRY_ASSERT(free_lists_.contains(size));
    free_list& blocks = free_lists_.find(size)->second;
    *static_cast<void**>(block) = blocks.first;
    blocks.first = block;
    kept_ += size;
    shrink_to(most_kept);
  }

  void empty() noexcept {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

  spin_mutex& mutex() noexcept { return mutex_; }

 private:
  /// Blocks of one size, each holding the address of the next.
  struct free_list {
    void* first = nullptr;
    std::size_t last_used = 0;
  };

  void* pop(free_list& blocks, std::size_t size) noexcept {
    void* block = blocks.first;
    blocks.first = *static_cast<void**>(block);
    kept_ -= size;
    return block;
  }

  void shrink_to(std::size_t limit) noexcept {
    while (kept_ > limit) {
      auto& [size, blocks] =
          *std::min_element(free_lists_.begin(), free_lists_.end(), [](const auto& a, const auto& b) {
            return std::pair(a.second.first == nullptr, a.second.last_used) <
                   std::pair(b.second.first == nullptr, b.second.last_used);
          });
      unmap_block(pop(blocks, size), size);
    }
  }

  spin_mutex mutex_;
  std::map<std::size_t, free_list> free_lists_;
  std::size_t kept_ = 0;
  std::size_t clock_ = 0;
};

/// Never destroyed: a global mirror may return its memory after main. Its first use may be when memory has run out.
page_cache& cache() noexcept {
  alignas(page_cache) static std::byte storage[sizeof(page_cache)];
  static auto* const instance = new (storage) page_cache;
  return *instance;
}

/// No other thread may be using the cache, or making it, at a fork.
[[maybe_unused]] const int page_cache_fork_handler =
    pthread_atfork([] { cache().mutex().lock(); }, [] { cache().mutex().unlock(); }, [] { cache().mutex().unlock(); });

}  // namespace

std::byte* map_huge_pages(std::size_t size, std::size_t alignment) noexcept {
  void* mapped = mmap(nullptr, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto start = reinterpret_cast<address>(mapped);
  const address aligned = align_up(start, alignment);
  if (aligned != start) munmap(mapped, aligned - start);
  munmap(bytes_at(aligned + size), start + alignment - aligned);
  madvise(bytes_at(aligned), size, MADV_HUGEPAGE);
  return bytes_at(aligned);
}

void* take_memory(std::size_t size) {
  return size < least_cached ? ::operator new(size) : cache().take(size_class(size));
}

void return_memory(void* block, std::size_t size) noexcept {
  if (size < least_cached) {
    ::operator delete(block);
  } else {
    cache().put(block, size_class(size));
  }
}

void empty_page_cache() noexcept { cache().empty(); }

}  // namespace ferry::detail
