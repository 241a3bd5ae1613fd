#include "plan/segments.hpp"

#include "support/collect.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace ferry::detail {
namespace {

/// Sweeps over sorted blocks. For each flow it keeps how far the blocks seen so far carry it.
template <class Emit>
class sweep {
 public:
  sweep(const layout& held, const Emit& emit) : held_(held), emit_(emit) {}

  void run(std::span<const block> blocks) {
    for (std::size_t index = 0; index != blocks.size(); ++index) {
      const block& next = blocks[index];
      advance_to(next.first);
      const bool alone = reach_ <= next.first && (index + 1 == blocks.size() || blocks[index + 1].first >= next.end());
      if (alone) {
        add({next.first, next.end()}, next.flows & flow::of_blocks);
      } else {
        include(next);
      }
    }
    advance_to(reach_);
    if (pending_.size != 0) emit_(pending_);
  }

 private:
  static constexpr int flow_bits = std::bit_width(bits_of(flow::of_blocks));

  void include(const block& next) noexcept {
    if (next.flows == flow::none && next.flags == edge_flag::glued)
      return;  // a bridge, which holds no bytes of its own
    for (int bit = 0; bit != flow_bits; ++bit) {
      if ((bits_of(next.flows) >> bit & 1U) != 0) ends_[bit] = std::max(ends_[bit], next.end());
    }
    reach_ = std::max(reach_, next.end());
  }

  void advance_to(address limit) {
    while (cursor_ < std::min(limit, reach_)) {
      address stop = std::min(limit, reach_);
      flow flows = flow::none;
      for (int bit = 0; bit != flow_bits; ++bit) {
        if (ends_[bit] <= cursor_) continue;
        flows |= static_cast<flow>(1U << bit);
        stop = std::min(stop, ends_[bit]);
      }
      add({cursor_, stop}, flows);
      cursor_ = stop;
    }
    cursor_ = limit;
  }

  void add(range bytes, flow flows) {
    const segment* const previous_run = run_;
    if (run_ == nullptr) {
      run_ = held_.find(bytes.begin);
    } else if (bytes.begin >= run_->on_host().end) {
      run_ = held_.finish_search(static_cast<std::size_t>(run_ - held_.runs().data()), bytes.begin);
    }
    const std::uint64_t offset = run_->offset + (bytes.begin - run_->host);
    if (pending_.size != 0 && pending_.in_image().end == offset && (pending_.flows & ~flow::after_padding) == flows) {
      pending_.size += bytes.size();
      return;
    }
    const bool after_padding = previous_run != nullptr && run_ == previous_run + 1 && offset == run_->offset &&
                               pending_.in_image().end == previous_run->in_image().end;
    if (pending_.size != 0) emit_(pending_);
    pending_ = {bytes.begin, offset, bytes.size(), flows | only_if(after_padding, flow::after_padding)};
  }

  const layout& held_;
  const Emit& emit_;
  std::array<address, flow_bits> ends_{};
  address reach_ = 0;
  address cursor_ = 0;
  const segment* run_ = nullptr;
  segment pending_{};
};

}  // namespace

buffer<segment> cut_into_segments(const sorted_blocks& blocks, const layout& held) {
  return collect<segment>(blocks.part_count(),
                          [&](std::size_t part, const auto& emit) { sweep(held, emit).run(blocks.part(part)); });
}

}  // namespace ferry::detail
