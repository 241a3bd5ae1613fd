#include "plan/graph_buckets.hpp"

#include "plan/frame_blocks.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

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
    set_key(keys_.deal(which.first), which, index);
    frame_totals& total = totals_[keys_.latest_bucket()];
    total.patches += which.patch_count();
    total.blocks_in_keys += which.is_block ? 1 : 0;
  }

  void deal_blocks(const frame& which) {
    const bool may_be_source =
        which.follows != nullptr && which.follows->has_blocks && which.elements >= fewest_in_source;
    if (may_be_source && deal_as_source(which)) return;
    for_each_block(which, [&](address first, std::uint64_t bits) { blocks_.deal(first).set(first, bits); });
  }

 private:
  static constexpr std::size_t fewest_in_source = 32;

  /// False if the blocks lie in several buckets.
  bool deal_as_source(const frame& which) {
    address first = 0;
    for_each_block_by_pattern(which, [&](address target, std::uint64_t) { return first = target, false; });
    if (first == 0) return true;
    const std::size_t bucket = into_.bounds_.bucket_of(first);
    const range keys = into_.bounds_.keys_of(bucket);
    std::size_t count = 0;
    if (!for_each_block_by_pattern(which,
                                   [&](address target, std::uint64_t) { return ++count, keys.contains(target); }))
      return false;
    into_.sources_.filler_for(worker_).deal(first) = {first, &which};
    totals_[bucket].blocks_in_sources += count;
    return true;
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
    if (key.block_size != 0) merged.add(key.first, block_bits_of(key));
  }
}

void graph_buckets::merge_sources(std::size_t bucket, std::span<block> blocks, std::size_t room) {
  const buffer<block_source> sources(sources_.size(bucket));
  block_merger merged(blocks, room);
  address latest = 0;
  bool ascending = true;
  for (const block_source& source : sources_.sort_into(bucket, sources.data())) {
    for_each_block_by_pattern(*source.holder, [&](address target, std::uint64_t bits) {
      ascending &= std::exchange(latest, target) <= target;
      return merged.add(target, bits), true;
    });
  }
  if (!ascending) sort_bucket(blocks);
}

}  // namespace ferry::detail
