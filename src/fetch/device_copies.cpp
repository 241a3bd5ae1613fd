#include "fetch/device_copies.hpp"

#include "core/copy_bytes.hpp"
#include "device/borrowed_stream.hpp"
#include "support/parallel.hpp"
#include "transfer/gather.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

namespace ferry::detail {
namespace {

/// An area reaches this far beyond the allocation that it is made for, on both sides.
constexpr std::size_t area_margin = 16 * 1024 * mib;

}  // namespace

zero_pages::zero_pages(std::size_t size) : is_writable_(size / chunk) {
  void* const first = mmap(nullptr, size + alignment, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (first == MAP_FAILED) throw std::bad_alloc();
  mapped_ = {address_of(first), address_of(first) + size + alignment};
}

zero_pages::~zero_pages() { munmap(bytes_at(mapped_.begin), mapped_.size()); }

void zero_pages::make_writable(range bytes, bool densely_used) {
  for (std::size_t index = (bytes.begin - begin()) / chunk; begin() + index * chunk < bytes.end; ++index) {
    if (is_writable_[index]) continue;
    std::byte* const first = bytes_at(begin() + index * chunk);
    if (mprotect(first, chunk, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    madvise(first, chunk, densely_used ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    is_writable_[index] = true;
  }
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
  if (bytes.empty() || in.kind <= address_kind::other_gpu || (in.is_read_in_place() && !keeps_seen_)) return;
  std::uint8_t* next = &state_of(in, bytes.begin);
  for (address page = bytes.begin / least_page * least_page; page < bytes.end; page += least_page) {
    const std::atomic_ref state(*next++);
    if (state.load(std::memory_order_relaxed) != 0 || state.exchange(1, std::memory_order_relaxed) != 0) continue;
    const range part = range{page, page + least_page} & in.bounds;
    if (pages.empty() || pages.back().in != &in || pages.back().bytes.end != part.begin) pages.push_back({&in, part});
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

element_bytes device_copies::copies_of(const allocation_info& in, address first) const noexcept {
  const std::byte* const raw = bytes_at(in.is_read_in_place() ? first : in.area->raw_copy_of(first));
  return {keeps_seen_ && in.area != nullptr ? bytes_at(in.area->seen_copy_of(first)) : raw, raw};
}

/// Huge pages fill faster, but of a large pool only a page here and there may be needed.
void device_copies::make_room(const claimed_pages& pages, address copy) {
  const std::size_t size = pages.in->bounds.size();
  pages.in->area->room.make_writable({copy, copy + pages.bytes.size()},
                                     size >= 2 * mib && size <= 1024 * mib && !pages.in->is_read_in_place());
}

void device_copies::download(page_list& pages) {
  if (pages.empty()) return;
  std::vector<copy_request> requests;
  for (const claimed_pages& some : pages) {
    const address copy = area_of(*some.in).raw_copy_of(some.bytes.begin);
    if (some.in->is_read_in_place()) continue;
    make_room(some, copy);
    requests.push_back({some.bytes.begin, some.bytes.size(), bytes_at(copy)});
  }
  gather(device_, stream_, requests);
  for (const claimed_pages& some : pages) {
    if (keeps_seen_) make_seen_copy(some);
    downloaded_.push_back(some);
  }
  pages.clear();
}

void device_copies::keep_seen_copies() {
  if (std::exchange(keeps_seen_, true)) return;
  for (const claimed_pages& some : downloaded_) make_seen_copy(some);
}

void device_copies::make_seen_copy(const claimed_pages& pages) {
  const element_bytes copies = copies_of(*pages.in, pages.bytes.begin);
  make_room(pages, address_of(copies.seen));
  parallel_shares((pages.bytes.size() + 255) / 256, [&](range share) {
    const range part = range{256 * share.begin, 256 * share.end} & range{0, pages.bytes.size()};
    // A page of the host's holds other objects too.
    copy_racing_bytes(const_cast<std::byte*>(copies.seen) + part.begin,
                      {address_of(copies.raw) + part.begin, address_of(copies.raw) + part.end});
  });
}

void device_copies::copy_segments(std::span<const segment> segments, range offsets, std::byte* image) const {
  std::vector<copy_request> requests;
  allocation_table::entry latest{};
  for (const segment& s : segments) {
    const range part = s.in_image() & offsets;
    std::byte* to = image + part.begin;
    // Blocks that touch form one segment, though they may be in two allocations.
    for (range rest{s.host + (part.begin - s.offset), s.host + (part.end - s.offset)}; !rest.empty();) {
      if (!latest.addresses.contains(rest.begin)) latest = allocations_.find(rest.begin);
      allocation_info& in = *latest.in;
      const range piece = rest & in.bounds;
      FERRY_ASSERT(!piece.empty());
      if (arrived_of(in, piece) == piece.size()) {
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
