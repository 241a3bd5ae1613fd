#include "transfer/engine.hpp"

#include "device/borrowed_stream.hpp"
#include "support/await.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "transfer/slice_copy.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

namespace ferry::detail {
namespace {

/// Up to this many spans, a copy for each is quicker than a kernel.
constexpr std::size_t few_spans = 3;

class transfer {
 public:
  transfer(const image_link& image, const route& way, direction towards, std::span<const patch> patches,
           const inspector* inspect)
      : image_(image),
        device_(image.to.device()),
        route_(way),
        direction_(towards),
        patches_(patches),
        inspect_(inspect),
        chunks_(way.chunks().size()) {}

  void run() {
    const std::size_t workers = std::min<std::size_t>(route_.workers(), route_.slices().size());
    try {
      // The per-thread default stream is a different one on each worker, so several share a stream of ferry's own.
      if (workers > 1) image_.to.order(image_.on, side_.emplace(image_.to).get());
      for (const segment& s : route_.direct()) copy(image_.on, bytes_at(s.host), s.in_image());
      parallel_for(workers, [&](std::size_t, unsigned) { work(); });
      image_.to.order(copy_stream(), image_.on);
      if (!route_.direct().empty() || (direction_ == direction::down && workers == 0)) device_.wait(image_.on);
    } catch (...) {
      // No copy may outlive the buffers and the image.
      device_.wait_ignoring_errors(copy_stream());
      device_.wait_ignoring_errors(image_.on);
      throw;
    }
    image_.tally.copies += copies_;
    (direction_ == direction::up ? image_.tally.bytes_up : image_.tally.bytes_down) += bytes_;
  }

 private:
  using need = staging_pool::need;

  struct alignas(cache_line) chunk_state {
    staging_pool::lease buffer;
    std::atomic<bool> open{false};  ///< its slices may be copied
    std::atomic<std::size_t> slices_done{0};
  };

  [[nodiscard]] stream copy_stream() const noexcept { return side_ ? side_->get() : image_.on; }

  /// Slices are taken in order. Whoever takes a chunk's first opens it, and whoever finishes its last closes it. So a
  /// worker waits only for one that is at work, and one worker alone can do it all.
  void work() {
    try {
      for (std::size_t index = 0; (index = next_slice_++) < route_.slices().size();) {
        const slice& mine = route_.slices()[index];
        const range siblings = route_.chunks()[mine.chunk].slices;
        chunk_state& state = chunks_[mine.chunk];
        if (index == siblings.begin) open(mine.chunk);
        await([&] { return state.open || failed_; });
        if (failed_) return;
        if (direction_ == direction::up) {
          gather_slice(route_, mine, patches_, state.buffer.data());
        } else {
          scatter_slice(route_, mine, state.buffer.data(), inspect_);
        }
        if (++state.slices_done == siblings.size()) close(mine.chunk);
      }
    } catch (...) {
      abort();
      throw;
    }
  }

  void open(std::size_t index) {
    chunk_state& state = chunks_[index];
    if (direction_ == direction::up) {
      state.buffer = acquire(need::essential);
    } else {
      await([&] { return requested_ >= index || failed_; });
      if (requested_ == index) request_from(index);
      if (failed_) return;
      device_.wait(state.buffer.last_copy());
    }
    state.open = true;
  }

  void close(std::size_t index) {
    if (direction_ == direction::up) start(index);
    chunks_[index].buffer = {};
    if (direction_ == direction::down) request_from(std::nullopt);
  }

  /// Starts the next downloads, in order, while there are buffers to spare. It waits only for that of chunk `needed`.
  void request_from(std::optional<std::size_t> needed) {
    std::unique_lock lock(request_mutex_, std::defer_lock);
    await([&] { return lock.try_lock() || !needed || requested_ > *needed; });
    for (std::size_t index = requested_; lock && !failed_ && index != chunks_.size(); requested_ = ++index) {
      if (index != needed && image_.to.staging().starved()) return;
      chunks_[index].buffer = acquire(index == needed ? need::essential : need::optional);
      if (!chunks_[index].buffer) return;
      try {
        start(index);
      } catch (...) {
        abort();  // before the lock is released, so that no other worker asks for this chunk again
        throw;
      }
    }
  }

  staging_pool::lease acquire(need urgency) {
    return image_.to.staging().acquire(route_.buffer_size(), image_.on, urgency, &failed_);
  }

  void abort() noexcept {
    failed_ = true;
    image_.to.staging().wake_waiters();
  }

  /// Starts the copies between a chunk's buffer and the image.
  void start(std::size_t index) {
    const trace_range traced("ferry: copy");
    const chunk& which = route_.chunks()[index];
    const staging_pool::lease& buffer = chunks_[index].buffer;
    if (which.spans <= few_spans) {
      route_.for_each_span(
          which, [&](const span_in_buffer& span) { copy(copy_stream(), buffer.data() + span.position, span.offsets); });
    } else {
      copy_pieces(which, buffer.data());
    }
    device_.record(copy_stream(), buffer.last_copy());
  }

  [[nodiscard]] piece piece_for(std::byte* on_host, range offsets) const noexcept {
    std::byte* const in_image = image_.base + offsets.begin;
    return direction_ == direction::up ? piece{in_image, on_host, offsets.size()}
                                       : piece{on_host, in_image, offsets.size()};
  }

  void copy(stream on, std::byte* on_host, range offsets) {
    const piece whole = piece_for(on_host, offsets);
    device_.copy(on, whole.to, whole.from, whole.size);
    ++copies_;
    bytes_ += whole.size;
  }

  void copy_pieces(const chunk& which, std::byte* buffer) {
    piece* const list_end = reinterpret_cast<piece*>(buffer + route_.buffer_size());
    piece* list = list_end;
    std::size_t bytes = 0;
    route_.for_each_span(which, [&](const span_in_buffer& span) {
      bytes += span.offsets.size();
      for (std::size_t done = 0; done < span.offsets.size(); done += packer::piece_size) {
        const range offsets{span.offsets.begin + done, span.offsets.begin + done + packer::piece_size};
        *--list = piece_for(buffer + span.position + done, offsets & span.offsets);
      }
    });
    device_.copy_pieces(copy_stream(), {list, list_end});
    ++copies_;
    bytes_ += bytes;
  }

  const image_link& image_;
  backend& device_;
  const route& route_;
  direction direction_;
  std::span<const patch> patches_;
  const inspector* inspect_;
  std::optional<borrowed_stream> side_;
  std::vector<chunk_state> chunks_;
  std::atomic<bool> failed_{false};
  alignas(cache_line) std::atomic<std::size_t> next_slice_{0};
  alignas(cache_line) std::mutex request_mutex_;
  std::atomic<std::size_t> requested_{0};  // the chunks whose downloads have been started
  std::atomic<std::size_t> copies_{0};
  std::atomic<std::size_t> bytes_{0};
};

}  // namespace

void upload(const image_link& image, const route& way, std::span<const patch> patches) {
  const trace_range traced("ferry: upload");
  transfer(image, way, direction::up, patches, nullptr).run();
}

void upload(const image_link& image, const void* from, range offsets) {
  const segment only{reinterpret_cast<address>(from), offsets.begin, offsets.size(), flow::send};
  upload(image, route(image.to.device(), {&only, 1}, {flow::send}, direction::up), {});
}

void download(const image_link& image, const route& way, const inspector* inspect) {
  const trace_range traced("ferry: download");
  transfer(image, way, direction::down, {}, inspect).run();
}

void download(const image_link& image, range offsets, void* into) {
  const segment only{reinterpret_cast<address>(into), offsets.begin, offsets.size(), flow::back};
  download(image, route(image.to.device(), {&only, 1}, {flow::back}, direction::down));
}

}  // namespace ferry::detail
