// The blocks and the frames of a graph, in the order of their addresses. Layouts and segments are made from the blocks,
// and patches from the frames.
#pragma once

#include "core/object_graph.hpp"
#include "plan/link_alignment.hpp"
#include "support/buffer.hpp"

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace ferry::detail {

/// A frame's place in the order. It carries the block that the frame stands in for, so that one sort serves both.
struct frame_key {
  address first;
  std::uint64_t index : 32;
  std::uint64_t block_size : 16;  ///< 0 if there is none
  std::uint64_t alignment_log : 8;
  flow flows : 8;

  [[nodiscard]] std::uint64_t key() const noexcept { return first; }
};

struct sorted_frames {
  /// Consecutive keys that make one task, and the number of their frames' patches.
  struct part {
    range keys;
    std::size_t patches;
  };

  buffer<frame_key> keys;
  std::vector<part> parts;
};

struct revision;

class sorted_blocks {
 public:
  sorted_blocks(const object_graph& walked, std::span<const block> extra, const other_links& links = {});
  /// Only the blocks that the revision redoes, but all frames.
  sorted_blocks(std::shared_ptr<const revision> changes, const object_graph& walked, const other_links& links = {});

  /// Null if it has all blocks.
  [[nodiscard]] const std::shared_ptr<const revision>& revised() const noexcept { return revised_; }

  [[nodiscard]] std::size_t size() const noexcept { return blocks_.size(); }

  /// No block of one part touches a block of another, so each part can be a task.
  [[nodiscard]] std::size_t part_count() const noexcept { return cuts_.size() - 1; }
  [[nodiscard]] std::span<const block> part(std::size_t index) const noexcept {
    return {blocks_.data() + cuts_[index], blocks_.data() + cuts_[index + 1]};
  }

  /// All frames but the holder of a root.
  [[nodiscard]] sorted_frames take_frames() noexcept { return std::move(frames_); }

 private:
  /// The blocks of one bucket, and the furthest end of any.
  struct bucket_extent {
    range indices;
    address reach;
  };

  void sort_few(const object_graph& walked, std::span<const block> extra);
  void sort_in_buckets(const object_graph& walked, std::span<const block> extra);
  void insert(std::span<const block> sorted);
  void cut_at_gaps(std::span<const bucket_extent> buckets);

  std::shared_ptr<const revision> revised_;
  buffer<block> blocks_;
  std::vector<std::size_t> cuts_;
  sorted_frames frames_;
};

}  // namespace ferry::detail
