#include "plan/blocks.hpp"

#include "support/parallel.hpp"
#include "support/sort.hpp"
#include "support/trace.hpp"

#include <algorithm>

namespace ferry::detail {

sorted_blocks::sorted_blocks(const shape& walked, std::span<const block> extra) {
  const trace_range traced("ferry: sort blocks");
  const std::size_t tasks = walked.tasks();
  std::vector<buffer<block>> found(tasks);
  std::vector<std::span<block>> parts(tasks);
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(walked.frames.size(), tasks, task);
    std::size_t most = task == 0 ? extra.size() : 0;
    for (std::size_t index = share.begin; index != share.end; ++index) {
      most += std::size_t{walked.frames[index].edge_count} * walked.frames[index].most_blocks_per_edge;
    }
    found[task] = buffer<block>(most);
    block* next = task == 0 ? std::ranges::copy(extra, found[task].begin()).out : found[task].begin();
    for (std::size_t index = share.begin; index != share.end; ++index) {
      if (walked.frames[index].most_blocks_per_edge == 0) continue;
      for (const edge& e : walked.frames[index].all_edges()) {
        if (!e.has_block()) continue;
        next++->set(e.target, e.size, e.alignment_log, e.marks);
        // A bridge that moves nothing makes a flexible array overlap its header, so no alignment can part them.
        if ((e.marks & mark::glued) != 0 && e.target != e.slot) next++->set(e.target - 1, 2, 0, mark::glued);
      }
    }
    parts[task] = {found[task].begin(), next};
  });
  blocks_ = sort_by_key<block>(parts);
  cut_at_gaps();
}

void sorted_blocks::cut_at_gaps() {
  const std::size_t tasks = tasks_for(blocks_.size());
  cuts_.assign(1, 0);
  if (tasks > 1) {
    std::vector<address> ends(tasks);
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const range share = share_of(blocks_.size(), tasks, task);
      address end = 0;
      for (std::size_t index = share.begin; index != share.end; ++index) end = std::max(end, blocks_[index].end());
      ends[task] = end;
    });
    address reach = 0;
    for (std::size_t task = 1; task != tasks; ++task) {
      reach = std::max(reach, ends[task - 1]);
      // A gap is seldom far off. Where blocks are packed end to end there is none, and the parts stay joined.
      const range share = share_of(blocks_.size(), tasks, task);
      address end = reach;
      for (std::size_t index = share.begin; index != std::min(share.end, share.begin + 256); ++index) {
        if (blocks_[index].first > end) {
          cuts_.push_back(index);
          break;
        }
        end = std::max(end, blocks_[index].end());
      }
    }
  }
  cuts_.push_back(blocks_.size());
}

}  // namespace ferry::detail
