#include "transfer/job.hpp"

#include "support/assert.hpp"
#include "support/await.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

/// Up to this many spans, a copy for each is quicker than a kernel.
constexpr std::size_t few_spans = 3;

}  // namespace

transfer_job::transfer_job(const device_image& image, const route& way, transfer_hooks hooks)
    : context_(image.to),
      device_(image.to.device()),
      on_(image.on),
      image_(image),
      route_(way),
      hooks_(hooks),
      workers_(std::min<std::size_t>(route_.workers(), route_.slices().size())),
      chunks_(route_.chunks().size()) {
  FERRY_ASSERT(route_.way() == direction::down || (hooks.before_writing == nullptr && hooks.inspect == nullptr));
}

traffic transfer_job::run() {
  FERRY_ASSERT(next_slice_ == 0 && copies_ == 0);
  const bool is_upload = route_.way() == direction::up;
  try {
    // The per-thread default stream is a different one on each worker, so several share a stream of ferry's own.
    if (workers_ > 1 && chunks_.size() > 1) context_.order(on_, side_.emplace(context_).get());
    if (!is_upload && (chunks_.size() == 1 || !route_.direct().empty())) request_first_chunks();
    if (hooks_.before_writing != nullptr) (*hooks_.before_writing)();
    for (const segment& s : route_.direct()) copy(on_, bytes_at(s.host), s.in_image());
    run_chunks();
    if (side_ && is_upload) context_.order(side_->get(), on_);
    if (!route_.direct().empty() || (!is_upload && workers_ == 0)) device_.wait(on_);
  } catch (...) {
    // No copy may outlive the buffers and the image.
    device_.wait_ignoring_errors(copy_stream());
    device_.wait_ignoring_errors(on_);
    throw;
  }
  return {.copies = copies_, .bytes_up = is_upload ? bytes_.load() : 0, .bytes_down = is_upload ? 0 : bytes_.load()};
}

/// A lone chunk needs no side stream, since the caller makes all its calls to the device.
void transfer_job::run_chunks() {
  if (chunks_.size() != 1) {
    const std::size_t others = hooks_.beside != nullptr && workers_ > 1 ? 1 : 0;
    return parallel_for(others + workers_,
                        [&](std::size_t task, unsigned) { task < others ? (*hooks_.beside)() : work(); });
  }
  open(0);
  parallel_for(workers_, [&](std::size_t, unsigned) {
    for (std::size_t index = 0; (index = next_slice_++) < route_.slices().size();) copy_slice(route_.slices()[index]);
  });
  close(0);
}

/// Slices are taken in order. Whoever takes a chunk's first opens it, and whoever finishes its last closes it. So a
/// worker waits only for one that is at work, and one worker alone can do it all.
void transfer_job::work() {
  try {
    for (std::size_t index = 0; (index = next_slice_++) < route_.slices().size();) {
      const slice& mine = route_.slices()[index];
      const range siblings = route_.chunks()[mine.chunk].slices;
      chunk_state& state = chunks_[mine.chunk];
      if (index == siblings.begin) open(mine.chunk);
      await([&] { return state.open || failed_; });
      if (failed_) return;
      copy_slice(mine);
      if (++state.slices_done == siblings.size()) close(mine.chunk);
    }
  } catch (...) {
    fail();
    throw;
  }
}

void transfer_job::copy_slice(const slice& which) {
  std::byte* const buffer = chunks_[which.chunk].buffer.data();
  if (route_.way() == direction::down) return scatter_slice(route_, which, buffer, hooks_.inspect);
  gather_slice(route_, which, buffer);
  if (is_copied_by_kernel(which.chunk)) list_pieces(which);
}

void transfer_job::open(std::size_t index) {
  chunk_state& state = chunks_[index];
  FERRY_ASSERT(!state.open);
  if (route_.way() == direction::up) {
    state.buffer = acquire(need::essential);
  } else {
    if (index == 0 && requested_ == 0) request_first_chunks();
    await([&] { return requested_ > index || failed_; });
    if (failed_) return;
    state.buffer.wait_for_copy();
  }
  state.open = true;
}

void transfer_job::close(std::size_t index) {
  if (route_.way() == direction::down) return request_more(std::move(chunks_[index].buffer));
  start(index);
  chunks_[index].buffer = {};
}

/// The only place where a download may make buffers. No chunk is opened until it has finished.
void transfer_job::request_first_chunks() {
  for (; buffers_held_ != chunks_.size(); ++buffers_held_) {
    if (buffers_held_ != 0 && context_.staging().has_waiters()) break;
    chunks_[buffers_held_].buffer = acquire(buffers_held_ == 0 ? need::essential : need::optional);
    if (!chunks_[buffers_held_].buffer) break;
    start(buffers_held_);
  }
  requested_ = buffers_held_;
}

/// Starts the next downloads, into `emptied` and any idle buffers. A waiting transfer is given any buffer but the last.
void transfer_job::request_more(staging_pool::lease emptied) {
  std::unique_lock lock(request_mutex_, std::defer_lock);
  await([&] { return lock.try_lock(); });
  --buffers_held_;
  for (; !failed_ && requested_ != chunks_.size(); ++requested_, ++buffers_held_) {
    if (buffers_held_ != 0 && context_.staging().has_waiters()) return;
    staging_pool::lease& buffer = chunks_[requested_].buffer;
    try {
      buffer = emptied ? std::exchange(emptied, {}) : acquire(need::if_idle);
      if (!buffer) return;
      start(requested_);
    } catch (...) {
      fail();  // before the lock is released, so that no other worker asks for this chunk again
      throw;
    }
  }
}

staging_pool::lease transfer_job::acquire(need urgency) {
  return context_.staging().acquire(route_.buffer_size(), on_, urgency, &failed_);
}

void transfer_job::fail() noexcept {
  failed_ = true;
  context_.staging().wake_waiters();
}

/// Starts the copies between a chunk's buffer and the image.
void transfer_job::start(std::size_t index) {
  const trace_range traced("ferry: copy");
  const chunk& which = route_.chunks()[index];
  staging_pool::lease& buffer = chunks_[index].buffer;
  FERRY_ASSERT(buffer);
  if (!is_copied_by_kernel(index)) {
    route_.for_each_span(
        which, [&](const span_in_buffer& span) { copy(copy_stream(), buffer.data() + span.position, span.offsets); });
  } else {
    for (const slice& next : route_.slices().subspan(which.slices.begin, which.slices.size())) {
      if (route_.way() == direction::down) list_pieces(next);
    }
    device_.copy_pieces(copy_stream(), pieces_of(index));
    ++copies_;
  }
  buffer.note_copy(copy_stream());
}

piece transfer_job::piece_for(std::byte* on_host, range offsets) const noexcept {
  std::byte* const in_image = image_.at(offsets.begin);
  return route_.way() == direction::up ? piece{in_image, on_host, offsets.size()}
                                       : piece{on_host, in_image, offsets.size()};
}

void transfer_job::copy(stream on, std::byte* on_host, range offsets) {
  const piece whole = piece_for(on_host, offsets);
  device_.copy(on, whole.to, whole.from, whole.size);
  ++copies_;
  bytes_ += whole.size;
}

bool transfer_job::is_copied_by_kernel(std::size_t index) const noexcept {
  return route_.chunks()[index].spans > few_spans;
}

/// The list of a chunk's pieces lies at the end of its buffer.
std::span<piece> transfer_job::pieces_of(std::size_t index) const noexcept {
  auto* const end = reinterpret_cast<piece*>(chunks_[index].buffer.data() + route_.buffer_size());
  return {end - route_.chunks()[index].pieces, end};
}

void transfer_job::list_pieces(const slice& which) {
  std::byte* const buffer = chunks_[which.chunk].buffer.data();
  piece* next = &pieces_of(which.chunk)[which.first_piece];
  std::size_t bytes = 0;
  route_.for_each_span(which, [&](const span_in_buffer& span) {
    bytes += span.offsets.size();
    for (std::size_t done = 0; done < span.offsets.size(); done += packer::piece_size) {
      const range offsets{span.offsets.begin + done, span.offsets.begin + done + packer::piece_size};
      *next++ = piece_for(buffer + span.position + done, offsets & span.offsets);
    }
  });
  FERRY_ASSERT(next == pieces_of(which.chunk).data() + which.first_piece + which.pieces);
  bytes_ += bytes;
}

}  // namespace ferry::detail
