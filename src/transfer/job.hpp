// One upload or download of a route.
//
// All workers fill the slices of one staging buffer, or empty them, while the buffers before it are on the link. So the
// copies are long, which the link needs, and yet it starts at once.
#pragma once

#include "device/borrowed_stream.hpp"
#include "transfer/engine.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// Owns the staging buffers with their events, and the side stream.
class transfer_job {
 public:
  /// The arguments must outlive the job. The image's tally is not used.
  transfer_job(const device_image& image, const route& way, transfer_hooks hooks);

  /// Call it once. It returns when the host's bytes have been read or written. If it throws, no copy is still running.
  /// A download allocates nothing after its first write to the host.
  [[nodiscard]] traffic run();

 private:
  using need = staging_pool::need;

  struct chunk_state {
    staging_pool::lease buffer;
    std::atomic<bool> open{false};  ///< its slices may be copied
    std::atomic<std::size_t> slices_done{0};
    /// Keeps neighbours out of each other's cache lines. An aligned allocation would slow a short transfer.
    std::array<std::byte, cache_line> padding;
  };

  [[nodiscard]] stream copy_stream() const noexcept { return side_ ? side_->get() : on_; }

  [[nodiscard]] bool is_copied_by_kernel(std::size_t index) const noexcept;

  void run_chunks();
  void work();
  void copy_slice(const slice& which);
  void open(std::size_t index);
  void close(std::size_t index);
  void request_first_chunks();
  void request_more(staging_pool::lease emptied);
  staging_pool::lease acquire(need urgency);
  void fail() noexcept;
  void start(std::size_t index);
  [[nodiscard]] piece piece_for(std::byte* on_host, range offsets) const noexcept;
  void copy(stream on, std::byte* on_host, range offsets);
  [[nodiscard]] std::span<piece> pieces_of(std::size_t index) const noexcept;
  void list_pieces(const slice& which);

  device_context& context_;
  backend& device_;
  stream on_;
  device_image image_;
  const route& route_;
  transfer_hooks hooks_;
  std::size_t workers_;
  std::optional<borrowed_stream> side_;
  std::vector<chunk_state> chunks_;
  std::atomic<bool> failed_{false};
  alignas(cache_line) std::atomic<std::size_t> next_slice_{0};
  alignas(cache_line) std::mutex request_mutex_;
  std::atomic<std::size_t> requested_{0};  // the chunks whose downloads have been started
  std::size_t buffers_held_ = 0;           // by those chunks
  std::atomic<std::size_t> copies_{0};
  std::atomic<std::size_t> bytes_{0};
};

}  // namespace ferry::detail
