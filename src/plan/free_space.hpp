// The holes of an image, from which growth takes room. Nothing is given back: the next layout has its own holes.
#pragma once

#include "plan/address_map.hpp"
#include "plan/placer.hpp"
#include "support/interval_map.hpp"

#include <array>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// Asks for room in the image.
struct place_request {
  std::uint64_t* offset;  ///< receives the answer
  std::size_t size;
  shift demand;  ///< on its device address
};

class free_space {
 public:
  /// The map must have no changes. `reserved` are offsets that are in use though its layout does not have them.
  free_space(const address_map& image, const interval_set& reserved);

  /// Gives each request about the smallest hole that suits it, and adds its offsets to `filled`. Returns those that are
  /// left.
  std::vector<place_request> take(std::span<const place_request> requests, const address_map& image,
                                  std::vector<range>& filled);

  /// Takes the offsets that follow something that ends at `wanted.begin`, if they are free.
  bool extend(range wanted) noexcept;

 private:
  std::optional<std::uint64_t> take(std::size_t size, shift demand, const address_map& image);

  /// Each lies a byte clear of its neighbours, so that one past an end is never ambiguous. They are in order.
  std::vector<range> holes_;
  std::array<std::vector<std::size_t>, 102> by_size_;  // their indices
};

}  // namespace ferry::detail
