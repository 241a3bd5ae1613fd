#include "proof/lazy_backend.hpp"

#include <ferry/error.hpp>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace test {

using ferry::detail::piece;

void lazy_backend::fail(operation which, std::size_t successes, bool sticky) {
  const std::lock_guard lock(mutex_);
  failing_ = which;
  countdown_ = successes + 1;
  sticky_ = sticky;
}

bool lazy_backend::recover() {
  const std::lock_guard lock(mutex_);
  countdown_ = 0;
  return std::exchange(failed_, false);
}

lazy_backend::holdings lazy_backend::held() {
  trim();
  const std::lock_guard lock(mutex_);
  holdings all{images_, pinned_.size(), 0};
  for (const auto& [block, size] : pinned_) all.pinned_bytes += size;
  return all;
}

bool lazy_backend::has_work() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(queues_, [](const auto& entry) { return !entry.second.waiting.empty(); });
}

bool lazy_backend::fails(operation which) {
  if (failed_ && sticky_) return true;
  if (which != failing_ || countdown_ == 0 || --countdown_ != 0) return false;
  failed_ = true;
  // A device that has faulted runs nothing later, so what it was given runs now.
  if (sticky_) {
    for (auto& [on, work] : queues_) run_to(end_of(on));
  }
  return true;
}

std::unique_lock<std::mutex> lazy_backend::begin(operation which) {
  std::unique_lock lock(mutex_);
  if (fails(which)) throw ferry::error(ferry::errc::cuda, {}, "the injected fault");
  return lock;
}

void lazy_backend::run_to(point end) {
  while (end.in != nullptr && end.in->done < end.after) {
    const std::function<void()> work = std::move(end.in->waiting.front());
    end.in->waiting.pop_front();
    ++end.in->done;
    work();
  }
}

lazy_backend::point lazy_backend::end_of(stream on) {
  queue& work = queues_[on];
  return {&work, work.done + work.waiting.size()};
}

void* lazy_backend::allocate(stream on, std::size_t size, std::size_t alignment) {
  const std::lock_guard lock(mutex_);
  void* const block = fails(operation::allocate) || size > room ? nullptr : host_backend::allocate(on, size, alignment);
  if (block == nullptr) return nullptr;
  ++images_;
  // The memory is the stream's only from here on, so a copy that gets ahead of it is wiped out.
  queues_[on].waiting.emplace_back([=] { std::memset(block, 0xCD, size); });
  return block;
}

void lazy_backend::deallocate(stream on, void* block, std::size_t size, std::size_t alignment) noexcept {
  if (planted_ != sabotage::none) trim();
  const std::lock_guard lock(mutex_);
  queues_[on].waiting.emplace_back([=, this] {
    host_backend::deallocate(on, block, size, alignment);
    --images_;
  });
}

void lazy_backend::trim() noexcept {
  const std::lock_guard lock(mutex_);
  for (auto& [on, work] : queues_) run_to(end_of(on));
}

std::byte* lazy_backend::allocate_pinned(std::size_t size) {
  const auto lock = begin(operation::pin);
  return pinned_.emplace(host_backend::allocate_pinned(size), size).first->first;
}

void lazy_backend::free_pinned(std::byte* block) noexcept {
  trim();  // as cudaFreeHost does
  const std::lock_guard lock(mutex_);
  pinned_.erase(block);
  host_backend::free_pinned(block);
}

void lazy_backend::copy(stream on, void* to, const void* from, std::size_t size) {
  const auto lock = begin(operation::copy);
  if (planted_ == sabotage::short_copies && size > 64) --size;
  queues_[on].waiting.emplace_back([=] { std::memcpy(to, from, size); });
}

void lazy_backend::copy_pieces(stream on, std::span<const piece> pieces) {
  const auto lock = begin(operation::copy);
  if (planted_ == sabotage::none) {
    queues_[on].waiting.emplace_back([=, this] { host_backend::copy_pieces(on, pieces); });
    return;
  }
  // A planted fault may get the list overwritten, and is to show as wrong bytes, not as a crash.
  const std::vector<piece> list(pieces.begin() + (planted_ == sabotage::lost_pieces ? 1 : 0), pieces.end());
  queues_[on].waiting.emplace_back([=, this] { host_backend::copy_pieces(on, list); });
}

void lazy_backend::fill_zero(stream on, void* first, std::size_t size) {
  const auto lock = begin(operation::fill);
  if (planted_ != sabotage::no_zeroing) queues_[on].waiting.emplace_back([=] { std::memset(first, 0, size); });
}

void lazy_backend::find_differences(stream on, std::span<ferry::detail::difference_scan> scans) {
  const auto lock = begin(operation::copy);
  queues_[on].waiting.emplace_back([=, this] { host_backend::find_differences(on, scans); });
}

void lazy_backend::pack_differences(stream on, std::span<ferry::detail::difference_scan> scans) {
  const auto lock = begin(operation::copy);
  queues_[on].waiting.emplace_back([=, this] { host_backend::pack_differences(on, scans); });
}

ferry::stream lazy_backend::create_stream() {
  const auto lock = begin(operation::create_stream);
  return reinterpret_cast<stream>(&streams_.emplace_back());
}

void lazy_backend::wait(stream on) {
  const auto lock = begin(operation::wait);
  run_to(end_of(on));
}

ferry::detail::event lazy_backend::create_event() {
  const auto lock = begin(operation::create_event);
  return reinterpret_cast<event>(new point);
}

void lazy_backend::destroy_event(event mark) noexcept { delete reinterpret_cast<point*>(mark); }

void lazy_backend::record(stream on, event mark) {
  const auto lock = begin(operation::record);
  *reinterpret_cast<point*>(mark) = end_of(on);
}

bool lazy_backend::reached(event mark) {
  const auto lock = begin(operation::query);
  const point end = *reinterpret_cast<point*>(mark);
  return planted_ == sabotage::early_events || end.in == nullptr || end.in->done >= end.after;
}

void lazy_backend::wait(event mark) {
  const auto lock = begin(operation::wait);
  if (planted_ != sabotage::early_events) run_to(*reinterpret_cast<point*>(mark));
}

void lazy_backend::order_after(stream on, event mark) {
  const auto lock = begin(operation::order);
  if (planted_ == sabotage::no_ordering) return;
  queues_[on].waiting.emplace_back([end = *reinterpret_cast<point*>(mark)] { run_to(end); });
}

}  // namespace test
