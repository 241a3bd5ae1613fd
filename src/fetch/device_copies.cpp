#include "fetch/device_copies.hpp"

#include "core/copy_bytes.hpp"
#include "device/borrowed_stream.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "transfer/gather.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

namespace ferry::detail {
namespace {

/// An area reaches this far beyond the allocation that it is made for, on both sides.
constexpr std::size_t area_margin = 16 * 1024 * mib;

/// Once this many pages of a chunk are needed, one huge page of it all costs less than more small ones would.
constexpr std::ptrdiff_t pages_worth_a_chunk = 32;

}  // namespace

zero_pages::zero_pages(std::size_t size) : is_writable_(size / copy_chunk) {
  void* const first = mmap(nullptr, size + alignment, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (first == MAP_FAILED) throw std::bad_alloc();
  mapped_ = {address_of(first), address_of(first) + size + alignment};
}

zero_pages::~zero_pages() { munmap(bytes_at(mapped_.begin), mapped_.size()); }

void zero_pages::make_writable(range bytes) {
  const range chunk = page_of(bytes.begin, copy_chunk);
  FERRY_ASSERT(chunk.contains(bytes));
  const std::size_t index = (chunk.begin - begin()) / copy_chunk;
  if (is_writable_[index] && bytes != chunk) return;
  constexpr int replacing = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  if (mmap(bytes_at(chunk.begin), copy_chunk, PROT_READ | PROT_WRITE, replacing, -1, 0) == MAP_FAILED)
    throw std::bad_alloc();
  madvise(bytes_at(chunk.begin), copy_chunk, bytes == chunk ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  is_writable_[index] = true;
}

std::uint8_t& device_copies::state_of(allocation_info& in, address byte) {
  if (!in.has_page_states) [[unlikely]] {
    std::call_once(in.making_page_states, [&] { in.page_states = clone_memory(in.bounds.size() / least_page + 2, 1); });
    in.has_page_states = true;
  }
  return reinterpret_cast<std::uint8_t*>(in.page_states.data())[byte / least_page - in.bounds.begin / least_page];
}

void device_copies::claim(range bytes, page_list& pages) const {
  allocation_info& in = allocations_.at(bytes.begin);
  bytes = bytes & in.bounds;
  if (bytes.empty() || !in.is_readable() || (in.is_read_in_place() && !keeps_seen_)) return;
  std::uint8_t* next = &state_of(in, bytes.begin);
  for (address page = bytes.begin / least_page * least_page; page < bytes.end; page += least_page) {
    const std::atomic_ref state(*next++);
    if (state.load(std::memory_order_relaxed) != 0 || state.exchange(1, std::memory_order_relaxed) != 0) continue;
    const range part = range{page, page + least_page} & in.bounds;
    if (pages.empty() || pages.back().in != &in || pages.back().bytes.end != part.begin || page % copy_chunk == 0)
      pages.push_back({&in, part});
    pages.back().bytes.end = part.end;
  }
}

std::size_t device_copies::arrived_of(allocation_info& in, range bytes) const {
  bytes = bytes & in.bounds;
  if (bytes.empty() || in.area == nullptr) return 0;
  const std::uint8_t* state = &state_of(in, bytes.begin);
  address end = bytes.begin;
  while (end < bytes.end && *state++ != 0) end = align_up(end + 1, least_page);
  return std::min(end, bytes.end) - bytes.begin;
}

copy_area& device_copies::area_of(allocation_info& in) {
  if (in.area != nullptr) return *in.area;
  const auto near = std::ranges::find_if(areas_, [&](const copy_area& a) { return a.originals.contains(in.bounds); });
  if (near != areas_.end()) return *(in.area = &*near);
  const address first = (in.bounds.begin - std::min(in.bounds.begin, area_margin)) & ~(zero_pages::alignment - 1);
  return *(in.area = &areas_.emplace_back(range{first, align_up(in.bounds.end + area_margin, zero_pages::alignment)}));
}

address device_copies::original_of(address seen) const noexcept {
  for (const copy_area& area : areas_) {
    if (const address original = seen - area.seen_copy_of(0); area.originals.contains(original)) return original;
  }
  return 0;
}

range device_copies::whole_chunk_at(address byte) const noexcept {
  const auto found = whole_chunks_.upper_bound(byte);
  return found != whole_chunks_.end() && found->second.contains(byte) ? found->second : range{};
}

/// A widened range takes in pages that have arrived before, so it is not made once their seen copies may have changed.
void device_copies::join_and_widen(page_list& pages) {
  std::ranges::sort(pages, {}, [](const claimed_pages& some) { return some.bytes.begin; });
  std::size_t count = 0;
  for (claimed_pages next : pages) {
    const range chunk = page_of(next.bytes.begin, copy_chunk) & next.in->bounds;
    range* const last = count != 0 && pages[count - 1].in == next.in ? &pages[count - 1].bytes : nullptr;
    if (last != nullptr && chunk.contains(*last) && last->end >= next.bytes.begin) {
      last->end = std::max(last->end, next.bytes.end);
      continue;
    }
    if (next.in->kind == address_kind::device && !keeps_seen_) {
      const std::span states(&state_of(*next.in, chunk.begin), &state_of(*next.in, chunk.end - 1) + 1);
      if (std::ranges::count(states, std::uint8_t{1}) >= pages_worth_a_chunk) {
        std::ranges::fill(states, 1);
        whole_chunks_[chunk.end] = next.bytes = chunk;
        latest_ = next.in;
      }
    }
    pages[count++] = next;
  }
  pages.resize(count);
}

void device_copies::download(page_list& pages) {
  if (pages.empty()) return;
  const trace_range traced("ferry: download pages");
  join_and_widen(pages);
  std::vector<copy_request> requests;
  std::vector<std::byte*> huge_pages;
  for (const claimed_pages& some : pages) {
    const address copy = area_of(*some.in).raw_copy_of(some.bytes.begin);
    if (some.in->is_read_in_place()) continue;
    some.in->area->room.make_writable({copy, copy + some.bytes.size()});
    requests.push_back({some.bytes.begin, some.bytes.size(), bytes_at(copy)});
    if (some.bytes.size() == copy_chunk) huge_pages.push_back(bytes_at(copy));
  }
  // Threads that met at an untouched huge page would each have the system clear one.
  parallel_for(huge_pages.size(), [&](std::size_t index, unsigned) { *huge_pages[index] = {}; });
  gather(device_, stream_, requests);
  if (keeps_seen_) make_seen_copies(pages);
  downloaded_.insert(downloaded_.end(), pages.begin(), pages.end());
  pages.clear();
}

void device_copies::keep_seen_copies() {
  if (std::exchange(keeps_seen_, true)) return;
  // Pages that arrived again with their chunk would be copied by two threads at once.
  std::erase_if(downloaded_, [&](const claimed_pages& some) {
    const range whole = whole_chunk_at(some.bytes.begin);
    return !whole.empty() && whole != some.bytes;
  });
  make_seen_copies(downloaded_);
}

void device_copies::make_seen_copies(const page_list& pages) const {
  std::size_t total = 0;
  for (const auto& [in, bytes] : pages) {
    in->area->room.make_writable({in->area->seen_copy_of(bytes.begin), in->area->seen_copy_of(bytes.end)});
    total += bytes.size();
  }
  const std::size_t tasks = std::min(pages.size(), tasks_for(total / cache_line));
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(pages.size(), tasks, task);
    for (const auto& [in, bytes] : std::span(pages).subspan(share.begin, share.size())) {
      const auto [seen, raw] = copies_of(*in, bytes.begin);
      // A page of the host's holds other objects too.
      copy_racing_bytes(const_cast<std::byte*>(seen), {address_of(raw), address_of(raw) + bytes.size()});
    }
  });
}

void device_copies::copy_segments(std::span<const segment> segments, range offsets, std::byte* image) const {
  std::vector<copy_request> requests;
  allocation_table::entry latest{};
  range whole;  // the chunk of the latest piece, if that has arrived whole
  for (const segment& s : segments) {
    const range part = s.in_image() & offsets;
    std::byte* to = image + part.begin;
    // Blocks that touch form one segment, though they may be in two allocations.
    for (range rest{s.host + (part.begin - s.offset), s.host + (part.end - s.offset)}; !rest.empty();) {
      if (!latest.addresses.contains(rest.begin)) latest = allocations_.find(rest.begin);
      if (!whole.contains(rest.begin)) whole = whole_chunk_at(rest.begin);
      allocation_info& in = *latest.in;
      const range piece = rest & in.bounds;
      FERRY_ASSERT(!piece.empty());
      if (whole.contains(piece) || arrived_of(in, piece) == piece.size()) {
        copy_bytes(to, copies_of(in, piece.begin).raw, piece.size());
      } else {
        requests.push_back({piece.begin, piece.size(), to});
      }
      to += piece.size();
      rest.begin = piece.end;
    }
  }
  if (!requests.empty()) gather(device_, borrowed_stream(device_).get(), requests);
}

}  // namespace ferry::detail
