// The engine reads across the gaps of one image with cudaMemcpy. Here a gap may be unmapped, and the memory may be a
// kernel's heap, which only a kernel can read. So everything goes through `copy_pieces` and the engine's staging.
#include "transfer/gather.hpp"

#include "core/copy_bytes.hpp"
#include "device/borrowed_stream.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "transfer/route.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

namespace ferry::detail {
namespace {

/// A place in a list of requests.
struct progress {
  std::size_t index = 0;
  std::size_t done = 0;

  friend auto operator<=>(const progress&, const progress&) = default;
};

std::size_t cost_of(std::size_t size) noexcept { return size + (size / packer::piece_size + 1) * (sizeof(piece) + 15); }

/// Cuts the requests into pieces, and gives each its position in a buffer whose end is kept for the list of them. Calls
/// `use(request, done, size, position)` until the buffer is full or `stop` is reached, and returns where that was.
template <class Use>
progress pack(std::span<const copy_request> wanted, progress next, progress stop, std::size_t buffer_size,
              const Use& use) {
  for (std::size_t position = 0, limit = buffer_size - sizeof(piece); next < stop; limit -= sizeof(piece)) {
    const copy_request& one = wanted[next.index];
    position += (one.from + next.done - position) % 16;  // both ends of a copy are equally aligned
    if (position + sizeof(piece) >= limit) break;
    const std::size_t end = next.index == stop.index ? stop.done : one.size;
    const std::size_t size = std::min({end - next.done, packer::piece_size, limit - position});
    use(one, next.done, size, position);
    position += size;
    next.done += size;
    if (next.done == one.size) next = {next.index + 1, 0};
  }
  return next;
}

class gatherer {
 public:
  gatherer(device_context& from, stream on, std::span<const copy_request> wanted)
      : from_(from), on_(on), wanted_(wanted) {
    const staging_sizes sizes = staging_sizes::current();
    std::size_t total = 0;
    for (const copy_request& one : wanted) total += cost_of(one.size);
    buffer_size_ = total <= 2 * sizes.small ? sizes.small : sizes.medium;
    // Shares of half a buffer keep many threads busy on a level that would fill only a few buffers.
    std::size_t filled = 0;
    for (std::size_t index = 0; total > buffer_size_ / 4 && index != wanted.size(); ++index) {
      for (std::size_t done = 0; done < wanted[index].size; done += buffer_size_ / 2) {
        if (filled >= sizes.medium / 2) cuts_.push_back({index, done}), filled = 0;
        filled += cost_of(std::min(wanted[index].size - done, buffer_size_ / 2));
      }
    }
    cuts_.push_back({wanted.size(), 0});
  }

  void run() {
    const std::size_t workers = cuts_.size() == 1 ? 1 : std::min<std::size_t>(cuts_.size(), thread_budget());
    if (workers == 1) return work(on_, true);
    from_.device().wait(on_);
    parallel_for(workers, [&](std::size_t worker, unsigned) {
      const borrowed_stream own(from_);
      work(own.get(), worker == 0);
    });
  }

 private:
  /// The leader finishes whatever happens. The others help if there is a buffer to spare.
  void work(stream on, bool leader) {
    using need = staging_pool::need;
    const staging_pool::lease buffer =
        from_.staging().acquire(buffer_size_, on_, leader ? need::essential : need::optional);
    for (std::size_t share = 0; buffer && (share = next_share_++) < cuts_.size();) {
      for (progress next = share == 0 ? progress{} : cuts_[share - 1]; next < cuts_[share];) {
        next = move_buffer(on, buffer.data(), next, cuts_[share]);
      }
    }
  }

  progress move_buffer(stream on, std::byte* buffer, progress first, progress stop) {
    piece* const list_end = reinterpret_cast<piece*>(buffer + buffer_size_);
    piece* list = list_end;
    pack(wanted_, first, stop, buffer_size_,
         [&](const copy_request& one, std::size_t done, std::size_t size, std::size_t at) {
           *--list = {buffer + at, bytes_at(one.from + done), size};
         });
    from_.device().copy_pieces(on, {list, list_end});
    try {
      from_.device().wait(on);
    } catch (...) {
      from_.device().wait_ignoring_errors(on);
      throw;
    }
    return pack(wanted_, first, stop, buffer_size_,
                [&](const copy_request& one, std::size_t done, std::size_t size, std::size_t at) {
                  copy_bytes(one.to + done, buffer + at, size);
                });
  }

  device_context& from_;
  stream on_;
  std::span<const copy_request> wanted_;
  std::size_t buffer_size_;
  std::vector<progress> cuts_;  // the end of each share
  std::atomic<std::size_t> next_share_{0};
};

}  // namespace

void gather(device_context& from, stream on, std::span<const copy_request> wanted) {
  if (wanted.empty()) return;
  const trace_range traced("ferry: gather from the device");
  gatherer(from, on, wanted).run();
}

}  // namespace ferry::detail
