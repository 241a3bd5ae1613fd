// Host copies of a device's memory, downloaded by pages, or by whole chunks where many pages are needed.
//
// A copy lies at a fixed distance from its original, in address space that reads as zero until a page arrives. So a
// block is contiguous however it arrived, and overlapping blocks share their bytes. Allocations that are near each
// other share the distance, so differences of pointers survive translation.
//
// The raw copy holds what the device holds, and pageable memory is its own. A second, seen copy is kept only once rules
// need pointers that the host can follow.
#pragma once

#include "fetch/allocations.hpp"

#include <deque>
#include <map>
#include <span>
#include <vector>

namespace ferry::detail {

/// The size of a huge page.
inline constexpr std::size_t copy_chunk = 2 * mib;

/// Addresses that read as zero, and cost no memory until a part is made writable.
class zero_pages {
 public:
  /// The pages start at a multiple of `alignment`. Throws `std::bad_alloc`, as does `make_writable`.
  explicit zero_pages(std::size_t size);
  zero_pages(const zero_pages&) = delete;
  zero_pages& operator=(const zero_pages&) = delete;
  ~zero_pages();

  [[nodiscard]] address begin() const noexcept { return align_up(mapped_.begin, alignment); }
  /// The bytes lie in one chunk. If they fill it, its contents are lost, and it becomes a huge page.
  void make_writable(range bytes);

  /// With it, translation keeps a word's low half. So an `int` survives if stale padding makes it pass for a pointer.
  static constexpr std::size_t alignment = std::size_t{1} << 32U;

 private:
  range mapped_;
  std::vector<bool> is_writable_;  // for each chunk
};

/// Room for the raw copies of a range of the device's addresses, and then for the seen ones.
struct copy_area {
  explicit copy_area(range addresses) : originals(addresses), room(2 * addresses.size()) {}

  [[nodiscard]] address raw_copy_of(address original) const noexcept {
    return room.begin() + original - originals.begin;
  }
  [[nodiscard]] address seen_copy_of(address original) const noexcept {
    return raw_copy_of(original) + originals.size();
  }

  range originals;
  zero_pages room;
};

/// Only `claim` and the const members may be called by several threads at once.
class device_copies {
 public:
  /// Pages of one allocation and one chunk.
  struct claimed_pages {
    allocation_info* in;
    range bytes;
  };
  using page_list = std::vector<claimed_pages>;

  device_copies(device_context& device, stream on, allocation_table& allocations)
      : device_(device), stream_(on), allocations_(allocations) {}

  /// Adds to `pages` those that hold the bytes, as far as their allocation goes, unless they were claimed before.
  void claim(range bytes, page_list& pages) const;
  /// Takes one round trip, and empties the list.
  void download(page_list& pages);

  /// From now on there is a seen copy of all that has been downloaded.
  void keep_seen_copies();
  [[nodiscard]] bool keeps_seen_copies() const noexcept { return keeps_seen_; }
  /// Where rules are to find that byte of the allocation, whether it has arrived or not.
  address seen_address(allocation_info& in, address original) { return area_of(in).seen_copy_of(original); }

  /// The address that a byte among the seen copies is a copy of. 0 for any other.
  [[nodiscard]] address original_of(address seen) const noexcept;

  /// They may be read only if the first byte has arrived, or is in pageable memory.
  [[nodiscard]] element_bytes at(address first) const {
    return copies_of(latest_ != nullptr && latest_->bounds.contains(first) ? *latest_ : allocations_.at(first), first);
  }
  /// How many of the bytes, from the first on, have arrived.
  [[nodiscard]] std::size_t arrived_of(allocation_info& in, range bytes) const;
  /// If the chunk round that byte has arrived whole, its bytes in the allocation. Otherwise empty.
  [[nodiscard]] range whole_chunk_at(address byte) const noexcept;
  /// The count of downloads so far.
  [[nodiscard]] std::size_t downloads() const noexcept { return downloaded_.size(); }

  /// A page's state: 0 until it is claimed, and then 1. A caller may raise it, to note work that it has done on it.
  static std::uint8_t& state_of(allocation_info& in, address byte);

  /// Copies those offsets of an image, whose segments are the device's. What has not arrived goes straight there.
  void copy_segments(std::span<const segment> segments, range offsets, std::byte* image) const;

 private:
  [[nodiscard]] element_bytes copies_of(const allocation_info& in, address first) const noexcept {
    if (in.area == nullptr) return element_bytes::in_place(first);
    const std::byte* const raw = bytes_at(in.is_read_in_place() ? first : in.area->raw_copy_of(first));
    return {keeps_seen_ ? bytes_at(in.area->seen_copy_of(first)) : raw, raw};
  }
  copy_area& area_of(allocation_info& in);
  void join_and_widen(page_list& pages);
  void make_seen_copies(const page_list& pages) const;

  device_context& device_;
  stream stream_;
  allocation_table& allocations_;
  std::deque<copy_area> areas_;
  page_list downloaded_;
  std::map<address, range> whole_chunks_;    // by their ends
  const allocation_info* latest_ = nullptr;  // the last one of a whole chunk; most frames are likely to lie there
  bool keeps_seen_ = false;
};

}  // namespace ferry::detail
