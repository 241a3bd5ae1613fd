#include "plan/graph_buckets.hpp"

#include "support/parallel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ferry::detail {
namespace {

/// Calls `use(target, bits)` for the blocks of a frame that has a pattern, until it returns false.
template <class Use>
[[gnu::always_inline]] inline bool for_each_block(const frame& which, const Use& use) {
  const auto each_element = [&](const auto& slots) {
    const std::size_t stride = which.follows->words;
    const std::uint64_t* const end = which.words + which.elements * stride;
    for (const std::uint64_t* words = which.words; words != end; words += stride) {
      prefetch_line(words + 256);
      for (const slot_form& slot : slots) {
        const address target = words[slot.word];
        const std::uint64_t bits = slot.outcomes[1].block_bits;
        if (target == 0 || bits == 0) continue;
        const std::uint64_t size = slot.has_size_word ? words[slot.word + 1] : 0;
        if ((size != 0 || !slot.has_size_word) && !use(target, bits | size)) return false;
      }
    }
    return true;
  };
  // A copy of a lone slot stays in registers.
  const std::span<const slot_form> slots = which.follows->slots;
  return slots.size() == 1 ? each_element(std::array{slots[0]}) : each_element(slots);
}

/// Merges blocks into a list that has room for that many at its start, and holds others in order after that.
class block_merger {
 public:
  block_merger(std::span<block> all, std::size_t room) noexcept
      : out_(all.data()), other_(all.data() + room), end_(all.data() + all.size()), next_other_(start_of_other()) {}

  [[gnu::always_inline]] void add(address first, std::uint64_t bits) noexcept {
    for (; next_other_ < first; next_other_ = start_of_other()) *out_++ = *other_++;
    prefetch_line(out_ + 128);
    out_++->set(first, bits);
  }

 private:
  [[nodiscard]] address start_of_other() const noexcept { return other_ != end_ ? other_->first : everything.end; }

  block* out_;
  const block* other_;
  const block* end_;
  address next_other_;
};

}  // namespace

/// Deals one thread's share of a graph into the buckets.
class graph_buckets::filler {
 public:
  filler(graph_buckets& into, unsigned worker)
      : into_(into),
        worker_(worker),
        keys_(into.keys_.filler_for(worker)),
        blocks_(into.blocks_.filler_for(worker)),
        totals_(into.totals_[worker]) {
    totals_.resize(into.bounds_.buckets());
  }

  void deal_key(const frame& which, std::size_t index) {
    std::uint64_t packed = index;
    if (which.is_block) {
      const flow flows = flow::send | flow::structured | only_if(which.comes_back(), flow::back);
      const auto alignment_log = static_cast<std::uint64_t>(std::countr_zero(which.seen_as->alignment));
      packed |= which.seen_as->data_size << 32U | alignment_log << 48U | bits_of(flows) << 56U;
    }
    frame_key& key = keys_.deal(which.first);
    key.first = which.first;
    store_bit_fields<8>(key, packed);
    frame_totals& total = totals_[keys_.latest_bucket()];
    total.patches += which.patch_count();
    total.blocks_in_keys += which.is_block ? 1 : 0;
  }

  void deal_blocks(const frame& which) {
    if (which.follows == nullptr) {
      if (which.listed != nullptr) std::ranges::for_each(which.listed->all(), [&](const edge& e) { deal_block(e); });
      return;
    }
    if (!which.follows->has_blocks || (which.elements >= fewest_in_source && deal_as_source(which))) return;
    for_each_block(which,
                   [&](address target, std::uint64_t bits) { return blocks_.deal(target).set(target, bits), true; });
  }

 private:
  static constexpr std::size_t fewest_in_source = 32;

  /// False if the blocks lie in several buckets.
  bool deal_as_source(const frame& which) {
    address first = 0;
    for_each_block(which, [&](address target, std::uint64_t) { return first = target, false; });
    if (first == 0) return true;
    const std::size_t bucket = into_.bounds_.bucket_of(first);
    const range keys = into_.bounds_.keys_of(bucket);
    std::size_t count = 0;
    if (!for_each_block(which, [&](address target, std::uint64_t) { return ++count, keys.contains(target); }))
      return false;
    into_.sources_.filler_for(worker_).deal(first) = {first, &which};
    totals_[bucket].blocks_in_sources += count;
    return true;
  }

  void deal_block(const edge& e) {
    if (e.kind == edge_kind::bridge && e.size != 0)
      blocks_.deal(e.target).set(e.target, block::pack(e.size, 0, flow::none, block_flag::glued));
    if (!e.has_block() && e.kind != edge_kind::exclusion) return;
    blocks_.deal(e.target).set(e.target, block::pack(e));
    // A bridge that moves nothing makes a flexible array overlap its header, so no alignment can part them.
    if (has(e.flags, edge_flag::glued) && e.target != e.slot) {
      blocks_.deal(e.target - 1).set(e.target - 1, block::pack(2, 0, flow::none, block_flag::glued));
    }
  }

  graph_buckets& into_;
  unsigned worker_;
  bucket_sort<frame_key>::filler& keys_;
  bucket_sort<block>::filler& blocks_;
  std::vector<frame_totals>& totals_;
};

graph_buckets::graph_buckets(const splitters& bounds, const object_graph& walked, std::span<const block> extra)
    : bounds_(bounds) {
  const std::size_t tasks = std::max(walked.tasks(), tasks_for(extra.size()));
  parallel_for(tasks, [&](std::size_t task, unsigned worker) {
    filler mine(*this, worker);
    const range frames = share_of(walked.frames.size(), tasks, task);
    for (std::size_t index = frames.begin; index != frames.end; ++index) {
      const frame& next = walked.frames[index];
      prefetch_line(&next + 32);
      if (index >= walked.first_in_image()) mine.deal_key(next, index);
      if (index < walked.followed_count) mine.deal_blocks(next);
    }
    const range more = share_of(extra.size(), tasks, task);
    for (const block& b : extra.subspan(more.begin, more.size())) blocks_.filler_for(worker).deal(b.first) = b;
  });
}

graph_buckets::frame_totals graph_buckets::totals_of(std::size_t bucket) const noexcept {
  frame_totals sum;
  for (const std::vector<frame_totals>& of_worker : totals_) {
    if (of_worker.empty()) continue;
    sum.patches += of_worker[bucket].patches;
    sum.blocks_in_keys += of_worker[bucket].blocks_in_keys;
    sum.blocks_in_sources += of_worker[bucket].blocks_in_sources;
  }
  return sum;
}

graph_buckets::contents graph_buckets::contents_of(std::size_t bucket) const noexcept {
  const frame_totals sum = totals_of(bucket);
  return {keys_.size(bucket), sum.patches, sum.blocks_in_keys + sum.blocks_in_sources + blocks_.size(bucket)};
}

/// The list fills from its end: with the blocks that were dealt singly, then the sources', and then the keys'.
void graph_buckets::sort_into(std::size_t bucket, frame_key* keys, std::span<block> blocks) {
  const frame_totals sum = totals_of(bucket);
  blocks_.sort_into(bucket, blocks.data() + sum.blocks_in_keys + sum.blocks_in_sources);
  if (sum.blocks_in_sources != 0) merge_sources(bucket, blocks.subspan(sum.blocks_in_keys), sum.blocks_in_sources);
  block_merger merged(blocks, sum.blocks_in_keys);
  for (const frame_key& key : keys_.sort_into(bucket, keys)) {
    if (key.block_size != 0)
      merged.add(key.first, block::pack(key.block_size, key.alignment_log, key.flows, block_flag::none));
  }
}

void graph_buckets::merge_sources(std::size_t bucket, std::span<block> blocks, std::size_t room) {
  const buffer<block_source> sources(sources_.size(bucket));
  block_merger merged(blocks, room);
  address latest = 0;
  bool ascending = true;
  for (const block_source& source : sources_.sort_into(bucket, sources.data())) {
    for_each_block(*source.holder, [&](address target, std::uint64_t bits) {
      ascending &= std::exchange(latest, target) <= target;
      return merged.add(target, bits), true;
    });
  }
  if (!ascending) sort_bucket(blocks);
}

}  // namespace ferry::detail
