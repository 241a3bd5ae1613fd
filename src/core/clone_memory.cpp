#include <ferry/clone.hpp>
#include <ferry/error.hpp>

#include "core/clone_storage.hpp"
#include "support/bytes.hpp"
#include "support/page_cache.hpp"
#include "support/text.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <new>

namespace ferry::detail {
namespace {

/// From this size on, the kernel's zeroed huge pages are much quicker to fill than the heap's.
constexpr std::size_t least_mapped = 2 * mib;

struct aligned_delete {
  std::align_val_t alignment;
  void operator()(std::byte* block) const noexcept { ::operator delete(block, alignment); }
};

/// All the clones that exist. It is never destroyed, because a global clone may outlive every other static object.
struct clone_registry {
  struct entry {
    std::size_t size;
    std::map<const std::byte*, std::unique_ptr<std::byte, aligned_delete>> added = {};
  };

  std::mutex mutex;
  std::map<address, entry> by_start;

  /// Null if no clone holds the address. The caller holds the mutex.
  entry* find(address inside) noexcept {
    auto found = by_start.upper_bound(inside);
    if (found == by_start.begin()) return nullptr;
    --found;
    return inside - found->first < found->second.size ? &found->second : nullptr;
  }

  static clone_registry& instance() {
    static auto* const only = new clone_registry;
    return *only;
  }
};

[[maybe_unused]] const int clones_fork_handler =
    pthread_atfork([] { clone_registry::instance().mutex.lock(); }, [] { clone_registry::instance().mutex.unlock(); },
                   [] { clone_registry::instance().mutex.unlock(); });

[[noreturn]] void throw_no_room_for_clone(std::size_t size) {
  throw error(errc::out_of_memory, {},
              "the host has no room for a clone of " + size_text(size) + "; skip() members, or split the structure");
}

}  // namespace

// It delegates so that the destructor runs if the body throws.
clone_memory::clone_memory(std::size_t size, std::size_t alignment) : clone_memory() {
  clone_registry& all = clone_registry::instance();
  size_ = size;
  alignment_ = alignment;
  if (size >= least_mapped) {
    size_ = align_up(size, least_mapped);
    data_ = map_huge_pages(size_, std::max(alignment, least_mapped));
  } else {
    data_ = static_cast<std::byte*>(::operator new(size, std::align_val_t{alignment}, std::nothrow));
    if (data_ != nullptr) std::memset(data_, 0, size);
  }
  if (data_ == nullptr) throw_no_room_for_clone(size);
  try {
    const std::lock_guard lock(all.mutex);
    all.by_start.emplace(reinterpret_cast<address>(data_), clone_registry::entry{size});
  } catch (const std::bad_alloc&) {
    throw_no_room_for_clone(size);
  }
}

clone_memory::~clone_memory() {
  if (data_ == nullptr) return;
  {
    clone_registry& all = clone_registry::instance();
    const std::lock_guard lock(all.mutex);
    all.by_start.erase(reinterpret_cast<address>(data_));
  }
  if (size_ >= least_mapped) {
    munmap(data_, size_);
  } else {
    ::operator delete(data_, std::align_val_t{alignment_});
  }
}

std::byte* allocate_in_clone(address slot, std::size_t size, std::size_t alignment) {
  clone_registry& all = clone_registry::instance();
  const std::lock_guard lock(all.mutex);
  clone_registry::entry* const owner = all.find(slot);
  if (owner == nullptr) return nullptr;
  const std::align_val_t aligned{alignment};
  std::unique_ptr<std::byte, aligned_delete> block(static_cast<std::byte*>(::operator new(size, aligned)), {aligned});
  std::byte* const storage = block.get();
  owner->added.emplace(storage, std::move(block));
  return storage;
}

bool deallocate_in_clone(address slot, const std::byte* storage) noexcept {
  clone_registry& all = clone_registry::instance();
  const std::lock_guard lock(all.mutex);
  clone_registry::entry* const owner = all.find(slot);
  if (owner != nullptr) owner->added.erase(storage);
  return owner != nullptr;
}

}  // namespace ferry::detail
