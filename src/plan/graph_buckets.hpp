// The two rounds of sorting a graph: its frames and blocks are dealt into buckets by address, and then each bucket is
// put in order by one thread.
#pragma once

#include "core/object_graph.hpp"
#include "plan/blocks.hpp"
#include "support/sort.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ferry::detail {

class graph_buckets {
 public:
  struct contents {
    std::size_t frames;
    std::size_t patches;  ///< of those frames
    std::size_t blocks;
  };

  /// `bounds` and `walked` must outlive it.
  graph_buckets(const splitters& bounds, const object_graph& walked, std::span<const block> extra);

  [[nodiscard]] contents contents_of(std::size_t bucket) const noexcept;

  /// Empties a bucket into lists that are as long as its contents.
  void sort_into(std::size_t bucket, frame_key* keys, std::span<block> blocks);

 private:
  class filler;

  /// A frame whose blocks all belong to one bucket, as those of rows that were allocated in turn do. It is dealt in
  /// their stead, so they are written only once.
  struct block_source {
    address first_block;
    const frame* holder;

    [[nodiscard]] std::uint64_t key() const noexcept { return first_block; }
  };

  /// What the frames that were dealt to one bucket add up to.
  struct frame_totals {
    std::size_t patches = 0;
    std::size_t blocks_in_keys = 0;
    std::size_t blocks_in_sources = 0;
  };

  [[nodiscard]] frame_totals totals_of(std::size_t bucket) const noexcept;
  void merge_sources(std::size_t bucket, std::span<block> blocks, std::size_t room);

  const splitters& bounds_;
  bucket_sort<frame_key> keys_{bounds_};
  bucket_sort<block> blocks_{bounds_};
  bucket_sort<block_source> sources_{bounds_};
  std::array<std::vector<frame_totals>, most_threads> totals_;  // for each worker
};

}  // namespace ferry::detail
