#include "transfer/scan_pipeline.hpp"

#include "device/borrowed_stream.hpp"
#include "support/assert.hpp"
#include "support/await.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <optional>
#include <vector>

namespace ferry::detail {
namespace {

/// The smallest buffers that hold everything, or that hold it in a few dozen batches of several scans each.
std::size_t scan_buffer_size(std::size_t total, std::size_t largest) noexcept {
  const staging_sizes sizes = staging_sizes::current();
  for (const std::size_t size : {sizes.small, sizes.medium}) {
    if (total <= size || (total <= 32 * size && 8 * largest <= size)) return size;
  }
  return largest_scan_size();
}

/// A batch has its scans at the front of a staging buffer, and their reports at the back.
///
/// The work is a series of steps. The first task of step n starts batch n, and the others each read a slice of a batch
/// that was started some steps before. So a task waits only for earlier ones, and one thread alone can do it all.
class scan_pipeline {
 public:
  scan_pipeline(const device_image& image, const scan_pass& pass)
      : image_(image), device_(image.to.device()), pass_(pass) {}

  void run() {
    cut_into_batches();
    if (ends_.empty()) return device_.wait(image_.on);
    acquire_buffers();
    try {
      // The per-thread default stream is a different one on each thread. With two streams, the link stays busy while
      // one kernel ends and the next begins.
      for (auto& side : sides_) {
        if (slices_ > 1) image_.to.order(image_.on, side.emplace(image_.to).get());
      }
      const std::size_t tasks = (ends_.size() + lead_) * (slices_ + 1);
      if (slices_ > 1) parallel_for(tasks, [&](std::size_t task, unsigned) { run_task(task); });
      for (std::size_t task = 0; slices_ == 1 && task != tasks; ++task) run_task(task);
    } catch (...) {
      for (std::size_t index = 0; index != sides_.size(); ++index) device_.wait_ignoring_errors(stream_of(index));
      throw;
    }
    image_.tally.copies += ends_.size();
    image_.tally.bytes_down += bytes_read_;
  }

 private:
  struct alignas(cache_line) slot {
    staging_pool::lease buffer;
    std::span<difference_scan> scans;
    /// These count over all the batches that have used the buffer.
    std::atomic<std::size_t> launched{0};
    std::atomic<std::size_t> arrived{0};
    std::atomic<std::size_t> slices_read{0};
  };

  void cut_into_batches() {
    std::size_t total = 0;
    std::size_t largest = 0;
    for (std::size_t index = 0; index != pass_.count; ++index) {
      const std::size_t size = pass_.size_of(index);
      total += size;
      largest = std::max(largest, size);
    }
    if (total == 0) return;
    buffer_size_ = scan_buffer_size(total, largest);
    FERRY_ASSERT(largest <= buffer_size_);
    if (tasks_for(total / 32) > 1) slices_ = std::clamp<std::size_t>(buffer_size_ / (64 * kib), 2, 32);
    for (std::size_t index = 0, filled = 0; total > buffer_size_ && index != pass_.count; ++index) {
      const std::size_t size = pass_.size_of(index);
      if (filled + size > buffer_size_) ends_.push_back(index), filled = 0;
      filled += size;
    }
    ends_.push_back(pass_.count);
  }

  void acquire_buffers() {
    using need = staging_pool::need;
    staging_pool& pool = image_.to.staging();
    for (; slot_count_ != std::min(slots_.size(), ends_.size()); ++slot_count_) {
      if (slot_count_ != 0 && pool.has_waiters()) break;
      slots_[slot_count_].buffer =
          pool.acquire(buffer_size_, image_.on, slot_count_ == 0 ? need::essential : need::optional);
      if (!slots_[slot_count_].buffer) break;
    }
    lead_ = slot_count_ * 3 / 4;
  }

  void run_task(std::size_t task) try {
    const std::size_t step = task / (slices_ + 1);
    const std::size_t place = task % (slices_ + 1);
    if (place == 0 && step < ends_.size()) start(step);
    if (place != 0 && step >= lead_) read(step - lead_, place - 1);
  } catch (...) {
    failed_ = true;
    throw;
  }

  void start(std::size_t batch) {
    slot& mine = slots_[batch % slot_count_];
    if (!reaches(mine.slices_read, batch / slot_count_ * slices_)) return;
    const trace_range traced("ferry: start scans");
    auto* const list = reinterpret_cast<difference_scan*>(mine.buffer.data());
    difference_scan* next = list;
    std::byte* report = mine.buffer.data() + buffer_size_;
    for (std::size_t index = batch == 0 ? 0 : ends_[batch - 1]; index != ends_[batch]; ++index) {
      const std::size_t size = pass_.size_of(index);
      if (size == 0) continue;
      difference_scan* const scan = new (next++) difference_scan(pass_.make(index));
      if (size != sizeof *scan) scan->report = report -= size - sizeof *scan;
    }
    mine.scans = {list, next};
    if (!reaches(turn_, batch)) return;
    ++turn_;
    (device_.*pass_.launch)(stream_of(batch), mine.scans);
    device_.record(stream_of(batch), mine.buffer.last_copy());
    ++mine.launched;
  }

  void read(std::size_t batch, std::size_t slice) {
    slot& mine = slots_[batch % slot_count_];
    const std::size_t uses = batch / slot_count_ + 1;
    if (slice == 0 && reaches(mine.launched, uses)) {
      device_.wait(mine.buffer.last_copy());
      ++mine.arrived;
    }
    if (!reaches(mine.arrived, uses)) return;
    const trace_range traced("ferry: read scans");
    const range share = share_of(mine.scans.size(), slices_, slice);
    bytes_read_ += pass_.read(mine.scans.subspan(share.begin, share.size()));
    ++mine.slices_read;
  }

  /// Waits for the counter. Returns false if another task has failed.
  [[nodiscard]] bool reaches(const std::atomic<std::size_t>& counter, std::size_t value) const {
    await([&] { return counter >= value || failed_; });
    return !failed_;
  }

  [[nodiscard]] stream stream_of(std::size_t batch) const noexcept {
    const std::optional<borrowed_stream>& side = sides_[batch % sides_.size()];
    return side ? side->get() : image_.on;
  }

  const device_image& image_;
  backend& device_;
  const scan_pass& pass_;
  std::vector<std::size_t> ends_;  // the index after each batch's last scan
  std::size_t buffer_size_ = 0;
  std::size_t slices_ = 1;  // in a batch
  std::size_t slot_count_ = 0;
  std::size_t lead_ = 0;  // the steps from the start of a batch to its reading
  std::array<std::optional<borrowed_stream>, 2> sides_;
  std::atomic<bool> failed_{false};
  std::array<slot, 8> slots_;
  std::atomic<std::size_t> turn_{0};  // keeps the launches nearly in order
  std::atomic<std::size_t> bytes_read_{0};
};

}  // namespace

std::size_t largest_scan_size() noexcept {
  const staging_sizes sizes = staging_sizes::current();
  return std::max(sizes.medium, sizes.large);
}

void run_scans(const device_image& image, const scan_pass& pass) { scan_pipeline(image, pass).run(); }

}  // namespace ferry::detail
