#include "transfer/engine.hpp"

#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "transfer/copy_bytes.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <vector>

namespace ferry::detail {
namespace {

/// With several, one stream's copy runs while another's is being set up.
constexpr unsigned side_stream_count = 4;

/// Up to this many spans, a copy for each is quicker than a kernel.
constexpr std::size_t few_spans = 3;

/// From this size on, a flat segment of a large transfer is written to the host past the cache. Staging is not:
/// the link reads it from the cache.
constexpr std::size_t least_streamed = 1024;

/// Waits, without throwing, so that no copy outlives the buffers and the image of a transfer that has failed.
void settle(backend& device, stream on) noexcept {
  try {
    device.wait(on);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
  }
}

/// The streams that a transfer's copies go on. Several workers need streams of ferry's own, because the per-thread
/// default stream is a different one on each of them.
class copy_streams {
 public:
  copy_streams(const image_link& image, unsigned workers)
      : image_(image), wanted_(workers > 1 ? std::min(workers, side_stream_count) : 0) {}
  copy_streams(const copy_streams&) = delete;
  copy_streams& operator=(const copy_streams&) = delete;
  ~copy_streams() {
    for (std::size_t index = 0; index != borrowed_; ++index) {
      if (!joined_) settle(image_.to.device(), streams_[index]);
      image_.to.return_stream(streams_[index]);
    }
  }

  void fork() {
    while (borrowed_ != wanted_) {
      streams_[borrowed_] = image_.to.borrow_stream();
      image_.to.order(image_.on, streams_[borrowed_++]);
    }
  }

  void join() {
    for (std::size_t index = 0; index != borrowed_; ++index) image_.to.order(streams_[index], image_.on);
    joined_ = true;
  }

  [[nodiscard]] stream for_chunk(std::size_t index) const noexcept {
    return borrowed_ == 0 ? image_.on : streams_[index % borrowed_];
  }

 private:
  const image_link& image_;
  std::size_t wanted_;
  std::array<stream, side_stream_count> streams_{};
  std::size_t borrowed_ = 0;
  bool joined_ = false;
};

/// Gathers the spans of one chunk, and then starts their copies.
class chunk_copies {
 public:
  chunk_copies(direction way, std::byte* image, std::byte* buffer, std::size_t buffer_size) noexcept
      : way_(way), image_(image), buffer_(buffer), list_end_(reinterpret_cast<piece*>(buffer + buffer_size)) {}

  void add(const span_in_buffer& span) noexcept {
    std::byte* in_image = image_ + span.offsets.begin;
    std::byte* in_buffer = buffer_ + span.position;
    const piece whole{way_ == direction::up ? in_image : in_buffer, way_ == direction::up ? in_buffer : in_image,
                      span.offsets.size()};
    bytes_ += whole.size;
    if (spans_ == few_spans) std::ranges::for_each(first_few_, [&](const piece& early) { list(early); });
    if (spans_ < few_spans) {
      first_few_[spans_] = whole;
    } else {
      list(whole);
    }
    ++spans_;
  }

  /// Returns the number of copies.
  std::size_t start(backend& device, stream on) const {
    if (spans_ > few_spans) return device.copy_pieces(on, {list_begin_, list_end_}), 1;
    for (const piece& one : std::span(first_few_).first(spans_)) device.copy(on, one.to, one.from, one.size);
    return spans_;
  }

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

 private:
  void list(const piece& whole) noexcept {
    for (std::size_t done = 0; done < whole.size; done += packer::piece_size) {
      *--list_begin_ = {whole.to + done, whole.from + done, std::min(packer::piece_size, whole.size - done)};
    }
  }

  direction way_;
  std::byte* image_;
  std::byte* buffer_;
  piece* list_end_;
  piece* list_begin_ = list_end_;
  std::array<piece, few_spans> first_few_{};
  std::size_t spans_ = 0;
  std::size_t bytes_ = 0;
};

class transfer {
 public:
  transfer(const image_link& image, const route& way, direction towards, std::span<const patch> patches)
      : image_(image),
        device_(image.to.device()),
        route_(way),
        direction_(towards),
        patches_(patches),
        workers_(static_cast<unsigned>(std::min<std::size_t>(way.workers(), way.chunks().size()))),
        streams_(image, workers_) {}

  void run() {
    try {
      streams_.fork();
      start_direct_copies();
      parallel_for(workers_, [&](std::size_t worker, unsigned) { work(worker == 0); });
      streams_.join();
      if (!route_.direct().empty() || (direction_ == direction::down && workers_ == 0)) device_.wait(image_.on);
    } catch (...) {
      settle(device_, image_.on);
      throw;
    }
    image_.tally.copies += copies_;
    (direction_ == direction::up ? image_.tally.bytes_up : image_.tally.bytes_down) += bytes_;
  }

 private:
  using lease = staging_pool::lease;

  void start_direct_copies() {
    for (const segment& s : route_.direct()) {
      if (direction_ == direction::up) {
        device_.copy(image_.on, image_.base + s.offset, bytes_at(s.host), s.size);
      } else {
        device_.copy(image_.on, bytes_at(s.host), image_.base + s.offset, s.size);
      }
      ++copies_;
      bytes_ += s.size;
    }
  }

  /// The leader finishes the transfer whatever happens. The others help while there are buffers to spare.
  void work(bool leader) {
    std::array<lease, 2> buffers;
    try {
      buffers[0] = acquire(leader ? staging_pool::need::essential : staging_pool::need::optional);
      if (buffers[0]) direction_ == direction::up ? send_chunks(leader, buffers) : receive_chunks(leader, buffers);
    } catch (...) {
      next_chunk_ = route_.chunks().size();
      for (std::size_t index = 0; index != side_stream_count; ++index) settle(device_, streams_.for_chunk(index));
      throw;
    }
  }

  lease acquire(staging_pool::need urgency) {
    if (next_chunk_ >= route_.chunks().size() && urgency == staging_pool::need::optional) return {};
    return image_.to.staging().acquire(route_.buffer_size(), image_.on, urgency);
  }

  std::optional<std::size_t> take_chunk(bool leader) {
    if (!leader && image_.to.staging().starved()) return std::nullopt;
    const std::size_t index = next_chunk_++;
    return index < route_.chunks().size() ? std::optional(index) : std::nullopt;
  }

  /// Puts the other buffer first, if there is one or one can be had.
  bool turn(std::array<lease, 2>& buffers) {
    if (!buffers[1]) buffers[1] = acquire(staging_pool::need::optional);
    if (!buffers[1]) return false;
    std::swap(buffers[0], buffers[1]);
    return true;
  }

  void send_chunks(bool leader, std::array<lease, 2>& buffers) {
    for (bool first = true; const std::optional<std::size_t> index = take_chunk(leader); first = false) {
      if (!first) {
        turn(buffers);
        device_.wait(buffers[0].last_copy());
      }
      start(*index, gather(route_.chunks()[*index], buffers[0].data()), buffers[0]);
    }
  }

  void receive_chunks(bool leader, std::array<lease, 2>& buffers) {
    std::optional<std::size_t> arriving = take_chunk(leader);
    if (arriving) request(*arriving, buffers[0]);
    while (arriving) {
      const std::optional<std::size_t> next = take_chunk(leader);
      const bool overlapped = next && turn(buffers);
      if (overlapped) request(*next, buffers[0]);
      const lease& filled = buffers[overlapped ? 1 : 0];
      device_.wait(filled.last_copy());
      scatter(route_.chunks()[*arriving], filled.data());
      if (next && !overlapped) request(*next, buffers[0]);
      arriving = next;
    }
  }

  void request(std::size_t index, const lease& buffer) {
    chunk_copies copies(direction_, image_.base, buffer.data(), route_.buffer_size());
    route_.for_each_span(route_.chunks()[index], [&](const span_in_buffer& span) { copies.add(span); });
    start(index, copies, buffer);
  }

  void start(std::size_t index, const chunk_copies& copies, const lease& buffer) {
    const trace_range traced("ferry: copy");
    copies_ += copies.start(device_, streams_.for_chunk(index));
    bytes_ += copies.bytes();
    device_.record(streams_.for_chunk(index), buffer.last_copy());
  }

  [[nodiscard]] bool streams(const segment& s, range part) const noexcept {
    return part.size() >= least_streamed && route_.outgrows_cache() && (s.flows & flow::back_if_changed) == 0;
  }

  chunk_copies gather(const chunk& which, std::byte* buffer) const {
    const trace_range traced("ferry: gather");
    chunk_copies copies(direction_, image_.base, buffer, route_.buffer_size());
    patch_cursor patches(patches_, which.offsets.begin);
    const auto gather_part = [&](const segment& s, range part, std::size_t position) {
      const std::byte* source = bytes_at(s.host + (part.begin - s.offset));
      copy_bytes(buffer + position, source, part.size());
      if ((s.flows & flow::structured) != 0) patches.apply(part, buffer + position);
    };
    route_.unfold(which, gather_part, [&](const span_in_buffer& span) { copies.add(span); });
    return copies;
  }

  void scatter(const chunk& which, const std::byte* buffer) const {
    const trace_range traced("ferry: scatter");
    const auto scatter_part = [&](const segment& s, range part, std::size_t position) {
      std::byte* target = bytes_at(s.host + (part.begin - s.offset));
      if (streams(s, part)) return stream_bytes(target, buffer + position, part.size());
      write_to_host(s.flows, target, buffer + position, part.size());
    };
    route_.unfold(which, scatter_part, [](const span_in_buffer&) {});
    finish_streaming();
  }

  const image_link& image_;
  backend& device_;
  const route& route_;
  direction direction_;
  std::span<const patch> patches_;
  unsigned workers_;
  copy_streams streams_;
  std::atomic<std::size_t> next_chunk_{0};
  std::atomic<std::size_t> copies_{0};
  std::atomic<std::size_t> bytes_{0};
};

}  // namespace

void upload(const image_link& image, const route& way, std::span<const patch> patches) {
  const trace_range traced("ferry: upload");
  transfer(image, way, direction::up, patches).run();
}

void upload(const image_link& image, const void* from, range offsets) {
  const segment only{reinterpret_cast<address>(from), offsets.begin, offsets.size(), flow::send};
  upload(image, route(image.to.device(), {&only, 1}, {flow::send}, direction::up), {});
}

void download(const image_link& image, const route& way) {
  const trace_range traced("ferry: download");
  transfer(image, way, direction::down, {}).run();
}

void download(const image_link& image, range offsets, void* into) {
  const segment only{reinterpret_cast<address>(into), offsets.begin, offsets.size(), flow::back};
  download(image, route(image.to.device(), {&only, 1}, {flow::back}, direction::down));
}

void write_to_host(unsigned flows, std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if ((flows & flow::back) != 0 || std::memcmp(to, from, size) != 0) copy_bytes(to, from, size);
}

}  // namespace ferry::detail
