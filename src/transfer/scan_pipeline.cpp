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
/// The work is a series of steps. Step n has a task that starts batch n, one that waits for an earlier batch to arrive,
/// and others that each read a share of a batch that is earlier still. So a task waits only for tasks before it, and
/// one thread alone can do it all.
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
        if (shares_ > 1) image_.to.order(image_.on, side.emplace(image_.to).get());
      }
      const std::size_t tasks = (ends_.size() + read_lag_) * (shares_ + 2);
      if (shares_ > 1) parallel_for(tasks, [&](std::size_t task, unsigned) { run_task(task); });
      for (std::size_t task = 0; shares_ == 1 && task != tasks; ++task) run_task(task);
    } catch (...) {
      for (std::size_t index = 0; index != sides_.size(); ++index) device_.wait_ignoring_errors(stream_of(index));
      throw;
    }
    image_.tally.copies += ends_.size();
    image_.tally.bytes_down += bytes_read_;
  }

 private:
  struct alignas(cache_line) batch_buffer {
    staging_pool::lease buffer;
    std::span<difference_scan> scans;
    /// These count over all the batches that have used the buffer.
    std::atomic<std::size_t> launched{0};
    std::atomic<std::size_t> arrived{0};
    std::atomic<std::size_t> shares_read{0};
  };

  void cut_into_batches() {
    std::size_t total = 0;
    std::size_t largest = 0;
    for (const std::size_t size : pass_.sizes) {
      total += size;
      largest = std::max(largest, size);
    }
    if (total == 0) return;
    buffer_size_ = scan_buffer_size(total, largest);
    FERRY_ASSERT(largest <= buffer_size_);
    if (tasks_for(total / 32) > 1) shares_ = std::clamp<std::size_t>(buffer_size_ / (64 * kib), 2, 32);
    for (std::size_t index = 0, filled = 0; index != pass_.sizes.size(); filled += pass_.sizes[index++]) {
      if (filled + pass_.sizes[index] > buffer_size_) ends_.push_back(index), filled = 0;
    }
    ends_.push_back(pass_.sizes.size());
  }

  void acquire_buffers() {
    using need = staging_pool::need;
    staging_pool& pool = image_.to.staging();
    for (; buffer_count_ != std::min(buffers_.size(), ends_.size()); ++buffer_count_) {
      if (buffer_count_ != 0 && pool.has_waiters()) break;
      buffers_[buffer_count_].buffer =
          pool.acquire(buffer_size_, image_.on, buffer_count_ == 0 ? need::essential : need::optional);
      if (!buffers_[buffer_count_].buffer) break;
    }
    // The buffers that are left over keep one slow thread from holding up the others.
    read_lag_ = buffer_count_ * 5 / 8;
    arrival_lag_ = buffer_count_ / 2;
  }

  void run_task(std::size_t task) try {
    const std::size_t step = task / (shares_ + 2);
    const std::size_t place = task % (shares_ + 2);
    const std::size_t batch = step - (place == 0 ? 0 : place == 1 ? arrival_lag_ : read_lag_);
    if (batch >= ends_.size()) return;  // in the first steps it has wrapped round
    place == 0 ? start(batch) : place == 1 ? wait_for(batch) : read(batch, place - 2);
  } catch (...) {
    failed_ = true;
    throw;
  }

  void start(std::size_t batch) {
    batch_buffer& mine = buffers_[batch % buffer_count_];
    if (!reaches(mine.shares_read, batch / buffer_count_ * shares_)) return;
    const trace_range traced("ferry: start scans");
    auto* const list = reinterpret_cast<difference_scan*>(mine.buffer.data());
    difference_scan* next = list;
    std::byte* report = mine.buffer.data() + buffer_size_;
    for (std::size_t index = batch == 0 ? 0 : ends_[batch - 1]; index != ends_[batch]; ++index) {
      const std::size_t size = pass_.sizes[index];
      if (size == 0) continue;
      difference_scan* const scan = new (next++) difference_scan(pass_.make(index));
      if (size != sizeof *scan) scan->report = report -= size - sizeof *scan;
    }
    mine.scans = {list, next};
    if (!reaches(turn_, batch)) return;
    ++turn_;
    (device_.*pass_.launch)(stream_of(batch), mine.scans);
    mine.buffer.note_copy(stream_of(batch));
    ++mine.launched;
  }

  void wait_for(std::size_t batch) {
    batch_buffer& mine = buffers_[batch % buffer_count_];
    if (!reaches(mine.launched, batch / buffer_count_ + 1)) return;
    const trace_range traced("ferry: wait for scans");
    mine.buffer.wait_for_copy();
    ++mine.arrived;
  }

  void read(std::size_t batch, std::size_t reader) {
    batch_buffer& mine = buffers_[batch % buffer_count_];
    if (!reaches(mine.arrived, batch / buffer_count_ + 1)) return;
    const trace_range traced("ferry: read scans");
    const range share = share_of(mine.scans.size(), shares_, reader);
    bytes_read_ += pass_.read(mine.scans.subspan(share.begin, share.size()));
    ++mine.shares_read;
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
  std::size_t shares_ = 1;  // in a batch
  std::size_t buffer_count_ = 0;
  std::size_t arrival_lag_ = 0;  // in steps, from the start of a batch
  std::size_t read_lag_ = 0;
  std::array<std::optional<borrowed_stream>, 2> sides_;
  std::atomic<bool> failed_{false};
  std::array<batch_buffer, 8> buffers_;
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
