// Owns the host copies of a survey, and gives parcels that are the same block the same copies.
#pragma once

#include "clone/gather.hpp"
#include "clone/parcel.hpp"
#include "support/buffer.hpp"
#include "transfer/channel.hpp"

#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace ferry::detail {

class depot {
 public:
  /// Gives each parcel its copies, and adds to `fresh` those whose elements are yet to be walked.
  void claim(std::span<parcel* const> found, std::vector<parcel*>& fresh);
  /// Does the same for the large parcels, which `claim` puts aside until all of a round are known.
  void claim_large(std::vector<parcel*>& fresh);

  /// Moves a parcel's copies to where there is room for a flexible array member.
  void grow(parcel& header, std::size_t size);

  /// Orders the first bytes at an address, for finding a terminator or a dynamic type.
  void preview(range bytes);
  /// Empty if none have been ordered. Any thread may call it between deliveries.
  [[nodiscard]] std::span<const std::byte> preview_of(address first) const noexcept;

  /// Fills all the copies that have been handed out since the last call.
  void deliver(channel& from, stream on);

 private:
  struct entry {
    address source;
    parcel* owner;  // null if the entry is free
  };

  std::byte* take(std::size_t size, std::size_t alignment);
  void make_copies(parcel& block, std::size_t kept);
  static void share(parcel& owner, parcel& sharer) noexcept;
  [[nodiscard]] std::size_t first_probe(address source) const noexcept;
  [[nodiscard]] entry& entry_for(const parcel& block) const noexcept;
  void reserve(std::size_t more);

  arena storage_;
  buffer<entry> small_;  // a hash table
  std::size_t small_count_ = 0;
  std::vector<parcel*> put_aside_;
  std::map<std::tuple<const view*, bool, std::size_t>, std::map<address, parcel*>> large_;
  std::unordered_map<address, std::span<const std::byte>> previews_;
  std::vector<cargo> ordered_;
};

}  // namespace ferry::detail
