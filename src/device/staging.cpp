#include "device/staging.hpp"

#include "support/assert.hpp"
#include "support/machine.hpp"

#include <algorithm>
#include <bit>
#include <memory>

namespace ferry::detail {
namespace {

// These fill seven eighths of the budget. Ten large buffers keep the link busy either way.
constexpr std::size_t most_large = 10;
constexpr std::size_t most_medium = 12;
constexpr std::size_t most_small = 32;

}  // namespace

staging_sizes staging_sizes::current() noexcept {
  const std::size_t large = std::min(4 * mib, std::bit_floor(staging_budget() / 16));
  return {std::max(large / 32, least), std::max(large / 4, 2 * least), large};
}

staging_pool::lease::~lease() {
  if (held_.empty()) return;
  const std::lock_guard lock(pool_->mutex_);
  pool_->idle_.splice(pool_->idle_.end(), held_);
  pool_->returned_.notify_all();
}

void staging_pool::lease::note_copy(stream on) {
  held_.front().may_be_busy = true;
  pool_->device_.record(on, held_.front().last_copy);
}

void staging_pool::lease::wait_for_copy() {
  pool_->device_.wait(held_.front().last_copy);
  held_.front().may_be_busy = false;
}

staging_pool::lease staging_pool::acquire(std::size_t size, stream user, need urgency,
                                          const std::atomic<bool>* cancelled) {
  FERRY_ASSERT(size >= staging_sizes::least);
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto oldest_that = [&](const auto& fits) {
      return std::ranges::find_if(idle_, [&](const pinned_buffer& b) { return b.size == size && fits(b); });
    };
    auto chosen = oldest_that([&](const pinned_buffer& b) { return !b.may_be_busy || device_.reached(b.last_copy); });
    if (chosen != idle_.end()) return take(chosen, user);

    if (urgency != need::if_idle && may_grow(size)) return grow(size, user, lock);

    // The transfer will have to wait for its own stream's earlier copies anyway.
    chosen = oldest_that([&](const pinned_buffer& b) { return b.last_user == user; });
    if (chosen == idle_.end() && urgency == need::essential) chosen = oldest_that([](const auto&) { return true; });
    if (chosen != idle_.end()) {
      lease busy = take(chosen, user);
      lock.unlock();
      busy.wait_for_copy();
      return busy;
    }

    if (urgency != need::essential || (cancelled != nullptr && *cancelled)) return {};
    ++waiting_;
    returned_.wait(lock);
    --waiting_;
  }
}

void staging_pool::wake_waiters() noexcept {
  const std::lock_guard lock(mutex_);
  returned_.notify_all();
}

bool staging_pool::may_grow(std::size_t size) const noexcept {
  const auto existing = static_cast<std::size_t>(std::ranges::count(pinned_, size));
  const staging_sizes sizes = staging_sizes::current();
  return existing < (size >= sizes.large ? most_large : size >= sizes.medium ? most_medium : most_small);
}

staging_pool::lease staging_pool::take(buffer_list::iterator chosen, stream user) {
  lease taken;
  taken.pool_ = this;
  taken.held_.splice(taken.held_.end(), idle_, chosen);
  chosen->last_user = user;
  return taken;
}

/// Pinning is slow, so it happens with the lock released.
staging_pool::lease staging_pool::grow(std::size_t size, stream user, std::unique_lock<std::mutex>& lock) {
  FERRY_ASSERT(lock.owns_lock());
  buffer_list fresh{{.size = size, .last_user = user}};
  const auto reserved = pinned_.insert(pinned_.end(), size);
  lock.unlock();
  try {
    fresh.front().data = device_.allocate_pinned(size);
    fresh.front().last_copy = device_.create_event();
  } catch (...) {
    if (fresh.front().data != nullptr) device_.free_pinned(fresh.front().data);
    lock.lock();
    pinned_.erase(reserved);
    returned_.notify_all();
    throw;
  }
  lease taken;
  taken.pool_ = this;
  taken.held_ = std::move(fresh);
  return taken;
}

void staging_pool::release_idle() noexcept {
  const bool alive = device_.alive();  // a reset has destroyed the events
  buffer_list released;
  {
    const std::lock_guard lock(mutex_);
    released.swap(idle_);
    for (const pinned_buffer& b : released) pinned_.erase(std::ranges::find(pinned_, b.size));
    returned_.notify_all();
  }
  for (const pinned_buffer& b : released) {
    try {
      if (alive) device_.wait(b.last_copy);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after a fault no copy is running
    }
    if (alive) device_.destroy_event(b.last_copy);
    device_.free_pinned(b.data);
  }
}

void staging_pool::after_fork(fork_side side) noexcept {
  if (side == fork_side::child) {
    pinned_.resize(idle_.size());
    std::ranges::transform(idle_, pinned_.begin(), &pinned_buffer::size);
    std::construct_at(&returned_);
    waiting_ = 0;
  }
  mutex_.unlock();
}

}  // namespace ferry::detail
