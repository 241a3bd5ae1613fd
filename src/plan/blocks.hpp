// The blocks of a shape in the order of their addresses, which is what layouts and segments are made from.
#pragma once

#include "plan/shape.hpp"
#include "support/buffer.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace ferry::detail {

struct block {
  address first;
  std::uint64_t size : 44;
  std::uint64_t alignment_log : 5;
  std::uint64_t marks : 15;  ///< an edge's

  void set(address start, std::uint64_t bytes, std::uint64_t log_of_alignment, std::uint64_t all_marks) noexcept {
    first = start;
    store_bit_fields<8>(*this, bytes | log_of_alignment << 44U | all_marks << 49U);
  }

  [[nodiscard]] address end() const noexcept { return first + size; }
  [[nodiscard]] std::uint64_t key() const noexcept { return first; }
};

class sorted_blocks {
 public:
  sorted_blocks(const shape& walked, std::span<const block> extra);

  /// No block of one part touches a block of another, so each part can be a task.
  [[nodiscard]] std::size_t part_count() const noexcept { return cuts_.size() - 1; }
  [[nodiscard]] std::span<const block> part(std::size_t index) const noexcept {
    return {blocks_.data() + cuts_[index], blocks_.data() + cuts_[index + 1]};
  }

 private:
  void cut_at_gaps();

  buffer<block> blocks_;
  std::vector<std::size_t> cuts_;
};

}  // namespace ferry::detail
