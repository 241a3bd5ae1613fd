// Owns the host copies of a survey, and gives parcels that are the same block the same copies.
#pragma once

#include "device/device_context.hpp"
#include "fetch/parcel.hpp"
#include "support/buffer.hpp"
#include "transfer/gather.hpp"

#include <array>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace ferry::detail {

class depot {
 public:
  /// Small parcels are dealt into lanes by their addresses, and each lane may be claimed on a thread of its own.
  static constexpr std::size_t lane_count = 16;

  /// `lane_count` for a parcel that is for `claim_rest`.
  [[nodiscard]] static std::size_t lane_of(const parcel& block) noexcept;

  /// Gives each parcel its copies. It is for the caller to fill those that a parcel owns.
  void claim(std::size_t lane, std::span<parcel* const> found);

  /// Gives each parcel its copies and orders them, and adds to `fresh` those whose elements are yet to be walked.
  void claim_rest(std::vector<parcel*>& found, std::vector<parcel*>& fresh);

  /// Adds to `list` what fills a parcel's copies, from that byte on.
  static void order(const parcel& block, std::size_t from, std::vector<cargo>& list);

  /// Moves a parcel's copies to where there is room for a flexible array member.
  void grow(parcel& header, std::size_t size);

  /// Orders the first bytes at an address, for finding a terminator or a dynamic type.
  void preview(range bytes);
  /// Empty if none have been ordered. Any thread may call it between deliveries.
  [[nodiscard]] std::span<const std::byte> preview_of(address first) const noexcept;

  /// Fills all the copies that have been ordered since the last call, and those in `more`, which it empties.
  void deliver(device_context& from, stream on, std::vector<cargo>& more);

 private:
  struct entry {
    address source;
    parcel* owner;  // null if the entry is free
  };

  struct alignas(128) lane_table {
    [[nodiscard]] std::size_t first_probe(address source) const noexcept;
    [[nodiscard]] entry& entry_for(const parcel& block) const noexcept;
    void reserve(std::size_t more);

    buffer<entry> entries;
    std::size_t used = 0;
    arena storage;
  };

  std::array<lane_table, lane_count> lanes_;
  arena storage_;
  std::map<std::tuple<const view*, bool, std::size_t>, std::map<address, parcel*>> large_;
  std::unordered_map<address, std::span<const std::byte>> previews_;
  std::vector<cargo> ordered_;
};

}  // namespace ferry::detail
