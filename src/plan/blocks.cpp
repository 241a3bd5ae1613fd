#include "plan/blocks.hpp"

#include "plan/frame_blocks.hpp"
#include "plan/graph_buckets.hpp"
#include "plan/revision.hpp"
#include "support/parallel.hpp"
#include "support/sort.hpp"
#include "support/trace.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// The blocks of many parts lie far apart in the image, so each is as much work as several are in a whole structure.
std::size_t cost_of_record(const object_graph& walked) noexcept {
  return 2 * walked.seed_count > walked.frames.size() ? frame::cost_of_seed : 1;
}

/// Each frame that is looked at gives its own address and one of its targets. Both are cache misses.
splitters choose_splitters(const object_graph& walked, std::span<const block> extra) {
  const std::size_t frames = walked.frames.size();
  const std::size_t cost = cost_of_record(walked);
  const std::size_t tries = frames != 0 ? splitters::samples_for(cost * (frames + walked.edge_count)) : 0;
  std::vector<splitters::sample> samples(2 * tries);
  const std::size_t tasks = (tries + 31) / 32;
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(tries, tasks, task);
    for (std::size_t turn = share.begin; turn != share.end; ++turn) {
      const frame& chosen = walked.frames[frames * turn / tries];
      samples[turn] = {chosen.first, (cost * frames + tries - 1) / tries};
      const edge_list edges = chosen.all_edges();
      if (edges.empty() || (chosen.follows != nullptr && !chosen.follows->has_blocks)) continue;
      const edge one = edges[(turn * 0x9E3779B97F4A7C15U >> 32U) % edges.size()];
      if (one.has_block()) samples[tries + turn] = {one.target, (cost * edges.size() * frames + tries - 1) / tries};
    }
  });
  std::erase_if(samples, [](const splitters::sample& s) { return s.weight == 0; });
  const std::size_t extra_tries = splitters::samples_for(extra.size());
  for (std::size_t turn = 0; turn != extra_tries; ++turn) {
    samples.push_back({extra[extra.size() * turn / extra_tries].first, extra.size() / extra_tries});
  }
  return splitters(samples);
}

/// Marks the batches among sorted blocks, and returns the furthest end of any block.
address mark_batches(std::span<block> blocks) noexcept {
  address reach = 0;
  for (std::size_t index = 0, start = 0; index != blocks.size(); ++index) {
    const block& next = blocks[index];
    if (has(next.flags, ~(block_flag::array | block_flag::frozen))) {
      start = index + 1;
    } else if (next.first != reach || next.flows != blocks[start].flows ||
               next.alignment_log > blocks[start].alignment_log) {
      start = index;
    } else if (index - start == block::batch_size) {
      blocks[start].flags = blocks[start].flags | block_flag::starts_batch;
      start = index;
    }
    reach = std::max(reach, next.end());
  }
  return reach;
}

/// For a graph with few frames.
sorted_frames keys_of(const object_graph& walked) {
  buffer<frame_key> keys(walked.frames.size() - walked.first_in_image());
  std::size_t patches = 0;
  for (std::size_t index = walked.first_in_image(); index != walked.frames.size(); ++index) {
    set_key(keys[index - walked.first_in_image()], walked.frames[index], index);
    patches += walked.frames[index].patch_count();
  }
  sort_bucket(std::span(keys));
  const range all{0, keys.size()};
  return {std::move(keys), {{all, patches}}};
}

}  // namespace

sorted_blocks::sorted_blocks(const object_graph& walked, std::span<const block> extra, const other_links& links) {
  const trace_range traced("ferry: sort");
  const std::size_t records = cost_of_record(walked) * (walked.frames.size() + walked.edge_count) + extra.size();
  splitters::samples_for(records) == 0 ? sort_few(walked, extra) : sort_in_buckets(walked, extra);
  insert(blocks_that_align_links(blocks_, walked, links));
}

sorted_blocks::sorted_blocks(std::shared_ptr<const revision> changes, const object_graph& walked,
                             const other_links& links)
    : sorted_blocks(object_graph{}, changes->blocks) {
  revised_ = std::move(changes);
  frames_ = keys_of(walked);
  insert(blocks_that_align_links(blocks_, walked, links));
}

/// Each new block must lie inside an old one, so that none crosses a cut.
void sorted_blocks::insert(std::span<const block> sorted) {
  if (sorted.empty()) return;
  for (std::size_t& cut : cuts_) {
    const address first = cut != blocks_.size() ? blocks_[cut].first : everything.end;
    cut += static_cast<std::size_t>(std::ranges::lower_bound(sorted, first, {}, &block::first) - sorted.begin());
  }
  buffer<block> all(blocks_.size() + sorted.size());
  std::ranges::merge(blocks_, sorted, all.data(), {}, &block::first, &block::first);
  for (block& one : all) one.flags = one.flags & ~block_flag::starts_batch;
  blocks_ = std::move(all);
}

void sorted_blocks::sort_few(const object_graph& walked, std::span<const block> extra) {
  frames_ = keys_of(walked);
  blocks_ = buffer<block>(frames_.keys.size() + 2 * walked.edge_count + extra.size());
  block* next = blocks_.data();
  for (const frame_key& key : frames_.keys) {
    if (key.block_size != 0) next++->set(key.first, block_bits_of(key));
  }
  for (std::size_t index = 0; index != walked.followed_count; ++index)
    for_each_block(walked.frames[index], [&](address first, std::uint64_t bits) { next++->set(first, bits); });
  blocks_.truncate(static_cast<std::size_t>(std::ranges::copy(extra, next).out - blocks_.data()));
  sort_bucket(std::span(blocks_));
  mark_batches(blocks_);
  cuts_ = {0, blocks_.size()};
}

void sorted_blocks::sort_in_buckets(const object_graph& walked, std::span<const block> extra) {
  const splitters bounds = choose_splitters(walked, extra);
  const std::size_t buckets = bounds.buckets();
  graph_buckets dealt(bounds, walked, extra);

  std::vector<bucket_extent> extents(buckets);
  frames_.parts.resize(buckets);
  std::size_t key_count = 0;
  std::size_t block_count = 0;
  for (std::size_t bucket = 0; bucket != buckets; ++bucket) {
    const graph_buckets::contents held = dealt.contents_of(bucket);
    frames_.parts[bucket] = {{key_count, key_count + held.frames}, held.patches};
    extents[bucket].indices = {block_count, block_count + held.blocks};
    key_count += held.frames;
    block_count += held.blocks;
  }

  frames_.keys = buffer<frame_key>(key_count);
  blocks_ = buffer<block>(block_count);
  parallel_for(buckets, [&](std::size_t bucket, unsigned) {
    const std::span<block> all(blocks_.data() + extents[bucket].indices.begin, extents[bucket].indices.size());
    dealt.sort_into(bucket, frames_.keys.data() + frames_.parts[bucket].keys.begin, all);
    extents[bucket].reach = mark_batches(all);
  });
  cut_at_gaps(extents);
}

void sorted_blocks::cut_at_gaps(std::span<const bucket_extent> buckets) {
  cuts_.assign(1, 0);
  address reach = 0;
  for (const bucket_extent& bucket : buckets) {
    // A gap is seldom far off. Where blocks are packed end to end there is none, and the parts stay joined.
    const range searched = bucket.indices & range{0, bucket.indices.begin + 256};
    address end = reach;
    for (std::size_t index = searched.begin; reach != 0 && index < searched.end; ++index) {
      if (blocks_[index].first > end) {
        cuts_.push_back(index);
        break;
      }
      end = std::max(end, blocks_[index].end());
    }
    reach = std::max(reach, bucket.reach);
  }
  cuts_.push_back(blocks_.size());
}

}  // namespace ferry::detail
