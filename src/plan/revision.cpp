#include "plan/revision.hpp"

#include "plan/frame_blocks.hpp"
#include "support/interval_map.hpp"
#include "support/sort.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {
namespace {

/// Looking up a frame or a block takes about as long as planning this many edges afresh.
std::size_t cost_of_lookup() noexcept { return std::min<std::size_t>(parallel_grain / 2, 16); }

/// Collects the bytes of the blocks that only one of two graphs has, until there are too many.
class changed_blocks {
 public:
  explicit changed_blocks(std::size_t most) noexcept : most_(most) {}

  [[nodiscard]] bool are_too_many() const noexcept { return bytes.size() > most_; }

  void add(const edge& e) {
    if (are_too_many()) return;
    for_each_block(e,
                   [&](address first, std::uint64_t bits) { bytes.push_back({first, first + (bits & most_bytes)}); });
  }
  void add_all(const frame& holder) {
    for (const edge& e : holder.all_edges()) add(e);
  }

  /// Returns whether the frames have the same edges.
  bool add_differences(const frame& a, const frame& b) {
    if (a.follows != nullptr && a.follows == b.follows && a.elements == b.elements) return add_changed_words(a, b);
    const edge_list first = a.all_edges();
    const edge_list second = b.all_edges();
    bool are_same = a.elements == b.elements;
    auto other = second.begin();
    for (const edge& e : first) {
      for (; other != second.end() && (*other).slot < e.slot; ++other) add(*other), are_same = false;
      const bool is_in_both = other != second.end() && *other == e;
      is_in_both ? void(++other) : add(e);
      are_same = are_same && is_in_both;
    }
    for (; other != second.end(); ++other) add(*other), are_same = false;
    return are_same;
  }

  std::vector<range> bytes;

 private:
  bool add_changed_words(const frame& a, const frame& b) {
    const pattern& form = *a.follows;
    const std::size_t count = a.elements * form.words;
    if (std::equal(a.words, a.words + count, b.words)) return true;
    const auto next_changed_element = [&](std::size_t from) {
      const auto word = std::mismatch(a.words + from, a.words + count, b.words + from).first - a.words;
      return static_cast<std::size_t>(word) / form.words * form.words;
    };
    for (std::size_t at = next_changed_element(0); at != count; at = next_changed_element(at + form.words)) {
      const address element = a.first + at / form.words * form.seen_as->size;
      for (const slot_form& slot : form.slots) {
        const edge first = slot.edge_in(element, a.words + at);
        if (const edge second = slot.edge_in(element, b.words + at); first != second) add(first), add(second);
      }
    }
    return false;
  }

  std::size_t most_;
};

/// Finds the changed blocks, and the frames whose edges are as they were. Nothing if there are too many.
std::optional<std::vector<range>> compare_graphs(const plan& earlier, const object_graph& walked,
                                                 std::span<revision::frame_state> states) {
  const object_graph& old = earlier.walked();
  const std::size_t most = walked.edge_count / std::max<std::size_t>(cost_of_lookup(), 1) + parallel_grain;
  std::vector<changed_blocks> found(walked.tasks(), changed_blocks(most));
  std::vector<std::atomic<bool>> is_compared(old.frames.size());
  parallel_for(found.size(), [&](std::size_t task, unsigned) {
    changed_blocks own(most);
    const range share = share_of(walked.frames.size(), found.size(), task);
    for (std::size_t index = share.begin; index != share.end && !own.are_too_many(); ++index) {
      const frame& now = walked.frames[index];
      std::size_t overlapping = 0;
      std::optional<std::size_t> counterpart;
      earlier.for_each_frame_in(now.holds_root() ? range{} : now.bytes(), [&](std::size_t other) {
        const frame& then = old.frames[other];
        ++overlapping;
        if (then.first == now.first && then.seen_as == now.seen_as && then.reached_as == now.reached_as)
          counterpart = other;
      });
      if (!counterpart) {
        own.add_all(now);
        continue;
      }
      is_compared[*counterpart].store(true, std::memory_order_relaxed);
      const bool is_same = own.add_differences(now, old.frames[*counterpart]);
      if (overlapping == 1 && index >= walked.seed_count) states[index] = {&old.frames[*counterpart], is_same};
    }
    found[task] = std::move(own);
  });

  changed_blocks all(most);
  for (const changed_blocks& some : found) all.bytes.insert(all.bytes.end(), some.bytes.begin(), some.bytes.end());
  for (std::size_t index = 0; index != old.frames.size() && !all.are_too_many(); ++index) {
    if (!is_compared[index].load(std::memory_order_relaxed)) all.add_all(old.frames[index]);
  }
  return all.are_too_many() ? std::nullopt : std::optional(std::move(all.bytes));
}

/// The runs of the layout, and the segments of the plan, in some places.
struct held_there {
  std::vector<segment> runs;
  std::vector<segment> segments;
};

/// Finds each run that overlaps or touches one of the ascending ranges, once and in order, and the segments in both.
held_there find_held(const layout& held, const plan& earlier, std::span<const range> all) {
  std::vector<held_there> found(
      std::min({all.size(), tasks_for(parallel_grain / 8 * all.size()), std::size_t{most_threads}}));
  parallel_for(found.size(), [&](std::size_t task, unsigned) {
    held_there own;
    const range share = share_of(all.size(), found.size(), task);
    for (const range changed : all.subspan(share.begin, share.size())) {
      range bytes = changed;
      for (const segment* run = first_ending_after<&segment::on_host>(held.runs(), changed.begin - 1);
           run != std::to_address(held.runs().end()) && run->host <= changed.end; ++run) {
        own.runs.push_back(*run);
        bytes = {std::min(bytes.begin, run->host), std::max(bytes.end, run->on_host().end)};
      }
      earlier.for_each_segment_in(bytes,
                                  [&](const segment& s) { own.segments.push_back(*earlier.segment_at(s.host)); });
    }
    found[task] = std::move(own);
  });
  held_there joined;
  const auto append_new = [](std::vector<segment>& to, std::span<const segment> some) {
    for (const segment& s : some) {
      if (to.empty() || to.back().host < s.host) to.push_back(s);
    }
  };
  for (const held_there& some : found) append_new(joined.runs, some.runs), append_new(joined.segments, some.segments);
  return joined;
}

/// The number of the frame's pointers, unless one has scratch memory or leads to what is redone.
std::optional<std::size_t> count_kept_pointers(const frame& holder, range_finder& redone) {
  std::size_t pointers = 0;
  if (holder.follows == nullptr) {
    for (const edge& e : holder.all_edges()) {
      if (e.kind == edge_kind::scratch || redone.at(e.target) != nullptr) return std::nullopt;
      pointers += e.is_pointer() && e.target != 0 ? 1 : 0;
    }
    return pointers;
  }
  const std::size_t stride = holder.follows->words;
  const std::uint64_t* const end = holder.words + holder.elements * stride;
  for (const slot_form& slot : holder.follows->slots) {
    if (!slot.may_point()) continue;
    for (const std::uint64_t* words = holder.words; words != end; words += stride) {
      if (words[slot.word] == 0) continue;
      if (redone.at(words[slot.word]) != nullptr) return std::nullopt;
      ++pointers;
    }
  }
  return pointers;
}

void find_redone_blocks(revision& made, const object_graph& walked) {
  std::vector<std::vector<block>> found(walked.tasks());
  parallel_for(found.size(), [&](std::size_t task, unsigned) {
    std::vector<block> own;
    range_finder redone(made.redone);
    const auto add = [&](address first, std::uint64_t bits) {
      if (const range* const holder = redone.at(first); holder != nullptr && holder->end != first)
        own.emplace_back().set(first, bits);
    };
    const range share = share_of(walked.frames.size(), found.size(), task);
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const frame& holder = walked.frames[index];
      frame_key key{};
      set_key(key, holder, index);
      if (holder.is_block) add(key.first, block_bits_of(key));
      revision::frame_state& state = made.frames[index];
      const std::optional<std::size_t> pointers = state.is_kept ? count_kept_pointers(holder, redone) : std::nullopt;
      state = {state.counterpart, pointers.has_value(), pointers.value_or(0)};
      if (!state.is_kept) for_each_block(holder, add);
    }
    found[task] = std::move(own);
  });
  for (const std::vector<block>& some : found) made.blocks.insert(made.blocks.end(), some.begin(), some.end());
}

bool suits_revisions(const object_graph& walked) noexcept {
  return walked.edge_count >= parallel_grain && 2 * cost_of_lookup() * walked.frames.size() <= walked.edge_count &&
         walked.followed_count == walked.frames.size();
}

}  // namespace

/// Whether a stray pointer is excused depends on the whole graph.
bool is_worth_revising(const revisable_plan& last, const object_graph& walked) {
  if (!suits_revisions(walked)) return false;
  const shared_plan earlier = last.earlier.lock();
  return earlier && !earlier->has_strays() && suits_revisions(earlier->walked()) &&
         cost_of_lookup() * (earlier->walked().edge_count / 32 + last.unsettled.size()) <= walked.edge_count;
}

std::shared_ptr<revision> revise(const revisable_plan& last, const object_graph& walked, const layout& held,
                                 std::span<const block> extra, std::span<const range> must_move) {
  const trace_range traced("ferry: revise");
  const shared_plan earlier = last.earlier.lock();
  std::vector<revision::frame_state> frames(walked.frames.size());
  std::optional<std::vector<range>> changed = compare_graphs(*earlier, walked, frames);
  if (!changed) return nullptr;

  std::vector<range> redone = std::move(*changed);
  redone.insert(redone.end(), last.unsettled.begin(), last.unsettled.end());
  redone.insert(redone.end(), must_move.begin(), must_move.end());
  for (const block& one : extra) redone.push_back({one.first, one.end()});
  sort_bucket(std::span(redone));
  redone.resize(merge_ranges(redone));
  held_there old = find_held(held, *earlier, redone);
  buffer<segment> runs(old.runs.size());
  std::ranges::copy(old.runs, runs.begin());
  const auto changed_count = std::ssize(redone);
  for (const segment& run : runs) redone.push_back(run.on_host());
  std::ranges::inplace_merge(redone, redone.begin() + changed_count, {}, &range::begin);
  redone.resize(merge_ranges(redone));

  auto made = std::make_shared<revision>(revision{.earlier = earlier,
                                                  .redone = std::move(redone),
                                                  .blocks = {extra.begin(), extra.end()},
                                                  .old_runs = {std::move(runs), {}, 0, layout::listing::partial},
                                                  .old_segments = std::move(old.segments),
                                                  .frames = std::move(frames)});
  find_redone_blocks(*made, walked);
  return made;
}

}  // namespace ferry::detail
