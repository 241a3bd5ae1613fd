// The rules of the layout: which blocks form a run, and at what offset each run begins.
#pragma once

#include "core/edge.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace ferry::detail {

/// Thrown when the blocks that overlap at these addresses cannot all have their alignment.
struct alignment_conflict {
  range blocks;
};

inline constexpr std::size_t longest_kept_gap = 32;
inline constexpr std::size_t large_array = 4 * kib;
inline constexpr std::size_t large_array_alignment = 256;

/// The padding between two runs that lie this far apart on the host. It is never none, so that one past the end is
/// never ambiguous. A gap no wider than malloc leaves is kept as it is, so that the runs form a shifted range.
inline std::size_t padding_for(std::size_t gap) noexcept { return gap - 1 < longest_kept_gap ? gap : 1; }

/// A demand on how far a run moves: its offset less its host address must be `residue` modulo a power of two.
struct shift {
  std::size_t modulus = 1;
  std::size_t residue = 0;

  static shift to_start(address host, std::size_t alignment) noexcept { return {alignment, -host & (alignment - 1)}; }

  /// Takes on the other demand too, if both can be met.
  bool merge(shift other) noexcept {
    if (((residue ^ other.residue) & (std::min(modulus, other.modulus) - 1)) != 0) return false;
    if (other.modulus > modulus) *this = other;
    return true;
  }
};

/// Where a run may lie: what its blocks need, and what also suits a kernel's wide loads.
struct run_demands {
  shift needed;
  shift preferred;
  bool is_frozen = false;  ///< it is one block, which no kernel can lengthen
};

/// Blocks that move together.
struct block_group {
  range bytes;
  run_demands demands;
  flow flows;
  block_flag flags;
  bool lone;     // they are all one array
  bool uniform;  // none overlap, and all flow alike
};

inline shift demand_of(const block& b) noexcept {
  const std::size_t alignment = std::size_t{1} << b.alignment_log;
  return has(b.flags, block_flag::forced) ? shift::to_start(b.first, alignment) : shift{alignment, 0};
}

inline run_demands demands_of_lone(const block& unforced) noexcept {
  const std::size_t alignment = std::size_t{1} << unforced.alignment_log;
  return {{alignment, 0}, {std::max(usual_alignment, alignment), 0}, has(unforced.flags, block_flag::frozen)};
}

/// Lays out one part, as if it began at offset 0.
class part_placer {
 public:
  /// Calls `emit(bytes, offset, flows, demands)` for a run, or `emit(blocks, shift)` for some that are one block each.
  template <class Emit>
  void place(std::span<const block> blocks, Emit& emit) {
    const block* const last = blocks.data() + blocks.size();
    for (const block* next = blocks.data(); next != last; next = go_on_alike(next, last, emit)) {
      if ((next + 1 == last || next[1].first > next->end()) && !has(next->flags, block_flag::forced)) {
        put({next->first, next->end()}, demands_of_lone(*next), next->flows, has(next->flags, block_flag::array), emit);
        ++distinct_blocks;
        ++next;
        continue;
      }
      run_ = take_overlapping(next, last);
      while (next != last && next->first == run_.bytes.end) {
        const block* const first = next;
        const block_group cluster = take_overlapping(next, last);
        if (!join(cluster)) {
          close(emit);
          run_ = cluster;
        } else if (has(first->flags, block_flag::starts_batch)) {
          next = first + block::batch_size;
          prefetch_object(address_of(next + 8 * block::batch_size), 2 * sizeof(block));
          run_.bytes.end = next->first;
          distinct_blocks += block::batch_size - 1;
        }
      }
      close(emit);
    }
  }

  range offsets;  ///< from the first run to the end of the last
  range on_host;
  std::size_t alignment = 1;
  std::size_t runs = 0;
  std::size_t distinct_blocks = 0;
  bool uniform = true;

 private:
  /// In a dense heap most blocks are small, touch no other and follow closely, and so move as far as the one before.
  template <class Emit>
  const block* go_on_alike(const block* first, const block* last, Emit& emit) {
    const std::uint64_t distance = offsets.end - on_host.end;
    if (first == last || distance % usual_alignment != 0) return first;
    const block* next = first;
    address end = on_host.end;
    for (; next + 1 != last && next->first - end - 1 < longest_kept_gap && next->size < large_array &&
           next->alignment_log <= std::countr_zero(usual_alignment) && !has(next->flags, block_flag::forced) &&
           next[1].first > next->end();
         ++next) {
      prefetch_line(next + 128);
      end = next->end();
    }
    if (next == first) return first;
    emit(std::span(first, next), distance);
    on_host.end = end;
    offsets.end = end + distance;
    alignment = std::max(alignment, usual_alignment);
    runs += static_cast<std::size_t>(next - first);
    distinct_blocks += static_cast<std::size_t>(next - first);
    return next;
  }

  block_group take_overlapping(const block*& next, const block* last) {
    block_group cluster{{next->first, next->end()},
                        {demand_of(*next), {}},
                        next->flows,
                        next->flags,
                        has(next->flags, block_flag::array),
                        true};
    ++distinct_blocks;
    for (address counted = (next++)->first; next != last && next->first < cluster.bytes.end; ++next) {
      // A block that lies within another does not count.
      const bool reaches_further = next->end() > cluster.bytes.end && !has(next->flags, block_flag::glued);
      if (reaches_further && std::exchange(counted, next->first) != next->first) ++distinct_blocks;
      cluster.bytes.end = std::max(cluster.bytes.end, next->end());
      if (!cluster.demands.needed.merge(demand_of(*next))) throw alignment_conflict{cluster.bytes};
      cluster.flows |= next->flows;
      cluster.flags = cluster.flags | next->flags;
      cluster.lone = next->first == cluster.bytes.begin && has(cluster.flags, block_flag::array);
      cluster.uniform = false;
    }
    cluster.demands.preferred = cluster.demands.needed;
    cluster.demands.preferred.merge({usual_alignment, 0});  // unless .aligned() has said otherwise
    return cluster;
  }

  bool join(const block_group& cluster) noexcept {
    if (cluster.bytes.begin != run_.bytes.end || has(cluster.flags | run_.flags, block_flag::apart)) return false;
    if (!run_.demands.preferred.merge(cluster.demands.preferred)) return false;
    run_.demands.needed.merge(cluster.demands.needed);
    run_.uniform = run_.uniform && cluster.uniform && run_.flows == cluster.flows;
    run_.bytes.end = cluster.bytes.end;
    run_.flows |= cluster.flows;
    run_.flags |= cluster.flags;
    run_.lone = false;
    return true;
  }

  template <class Emit>
  void close(Emit& emit) {
    uniform = uniform && run_.uniform;
    put(run_.bytes, run_.demands, run_.flows, run_.lone, emit);
  }

  template <class Emit>
  [[gnu::always_inline]] void put(range bytes, run_demands demands, flow flows, bool lone, Emit& emit) {
    shift& demand = demands.preferred;
    if (bytes.size() >= large_array) {
      const shift like_cuda_malloc = shift::to_start(bytes.begin, large_array_alignment);
      if (!demand.merge(like_cuda_malloc) && lone && demand.modulus <= large_array_alignment) demand = like_cuda_malloc;
    }
    const std::size_t earliest = runs == 0 ? 0 : offsets.end + padding_for(bytes.begin - on_host.end);
    const std::size_t offset = earliest + ((bytes.begin + demand.residue - earliest) & (demand.modulus - 1));
    if (runs++ == 0) offsets.begin = offset, on_host.begin = bytes.begin;
    offsets.end = offset + bytes.size();
    on_host.end = bytes.end;
    alignment = std::max(alignment, demand.modulus);
    emit(bytes, offset, flows, demands);
  }

  block_group run_{};
};

}  // namespace ferry::detail
