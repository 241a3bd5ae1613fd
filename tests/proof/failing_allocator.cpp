#include "proof/failing_allocator.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<long> countdown{0};
std::atomic<bool> fails_for_good{false};

void* allocate(std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  const bool fails = countdown > 0 ? --countdown == 0 : fails_for_good.load();
  if (fails || posix_memalign(&block, alignment, std::max<std::size_t>(size, 1)) != 0) throw std::bad_alloc();
  return block;
}

}  // namespace

void test::fail_allocation(std::size_t successes, bool for_good) noexcept {
  countdown = static_cast<long>(successes) + 1;
  fails_for_good = for_good;
}

bool test::recover_allocations() noexcept {
  fails_for_good = false;
  return countdown.exchange(0) <= 0;
}

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t)));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(block); }
