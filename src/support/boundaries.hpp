// Finds which of some consecutive ranges a key is in.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

/// The index of the last of the ascending `bounds` that is at most `key`, or 0. It has no branch to mispredict.
inline std::size_t last_at_most(std::span<const std::uint64_t> bounds, std::uint64_t key) noexcept {
  std::size_t index = 0;
  for (std::size_t left = bounds.size(); left > 1; left -= left / 2) {
    index += left / 2 & -std::size_t{bounds[index + left / 2] <= key};  // g++ would branch for `?:`
  }
  return index;
}

/// Gives the answers of `last_at_most`, nearly always without a search: it divides the keys into equal steps, and notes
/// the answer for the start of each.
class boundaries {
 public:
  boundaries() = default;
  explicit boundaries(std::vector<std::uint64_t> ascending) : starts_(std::move(ascending)) {
    if (starts_.size() < 3) return;
    // The first is left out of the steps, since it is often 0.
    shift_ = static_cast<unsigned>(std::bit_width((starts_.back() - starts_[1]) / (32 * starts_.size())));
    const std::size_t steps = ((starts_.back() - starts_[1]) >> shift_) + 1;
    for (std::size_t step = 0, index = 1; step != steps; ++step) {
      while (index + 1 != starts_.size() && starts_[index + 1] - starts_[1] <= step << shift_) ++index;
      guide_.push_back(static_cast<std::uint32_t>(index));
    }
    guide_.push_back(static_cast<std::uint32_t>(starts_.size() - 1));
  }

  [[nodiscard]] std::span<const std::uint64_t> starts() const noexcept { return starts_; }

  [[nodiscard]] std::size_t index_of(std::uint64_t key) const noexcept {
    if (guide_.empty()) return last_at_most(starts_, key);
    if (key < starts_[1]) return 0;
    const std::size_t step = std::min<std::size_t>((key - starts_[1]) >> shift_, guide_.size() - 2);
    const std::size_t first = guide_[step];
    return first + last_at_most({&starts_[first], guide_[step + 1] + 1 - first}, key);
  }

 private:
  std::vector<std::uint64_t> starts_;
  std::vector<std::uint32_t> guide_;
  unsigned shift_ = 0;
};

}  // namespace ferry::detail
