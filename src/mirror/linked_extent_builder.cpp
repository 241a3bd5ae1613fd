#include "mirror/linked_extent_builder.hpp"

#include "core/collect_from_edges.hpp"
#include "support/interval_map.hpp"

#include <algorithm>
#include <optional>

namespace ferry::detail {
namespace {

void merge(std::vector<range>& ranges) { ranges.resize(merge_ranges(ranges)); }

bool covers(std::span<const range> ranges, range bytes) noexcept { return range_holding(ranges, bytes) != nullptr; }

range with_neighbours(range bytes) noexcept { return {bytes.begin - 1, bytes.end + 1}; }

/// The recorded bytes that lie together with that one and are of its kind: objects, floating-point numbers or others.
/// They take in whichever array holds it.
segment stretch_round(const transfer_history& history, address byte) {
  range bytes{byte, byte};
  std::optional<flow> kind;
  const auto take_in = [&](address next) {
    history.for_each_segment(
        {next, next + 1},
        [&](const plan& source, const segment& piece) {
          const flow own = has(piece.flows, flow::structured) ? flow::structured : piece.flows & flow::rule_input;
          if (kind.value_or(own) != own) return;
          kind = own;
          const range whole = source.segment_at(next)->on_host();
          bytes = {std::min(bytes.begin, whole.begin), std::max(bytes.end, whole.end)};
        },
        transfer_history::layers::reached);
    return bytes.contains(next);
  };
  while (take_in(bytes.end)) continue;
  while (!bytes.empty() && take_in(bytes.begin - 1)) continue;
  return {bytes.begin, 0, bytes.size(), kind.value_or(flow::none)};
}

}  // namespace

/// Picks the edges that are displaced, or that lead near the end of a copy. It must be given a frame's in order.
class linked_extent_builder::edge_reader {
 public:
  enum class source { whole_plan, plan_of_part, history };

  edge_reader(const linked_extent_builder& of, source from) : of_(of), from_(from) {}

  void operator()(const edge& e, pointer_sink emit) {
    if (e.is_pointer()) latest_ = e;
    if (e.kind == edge_kind::displacement) return emit({.slot = e.slot, .by = {latest_, e}});
    const bool is_bridge = e.kind == edge_kind::bridge;
    if (e.target == 0 || !(e.is_pointer() || e.has_block() || is_bridge)) return;
    if (!of_.is_near_cut(with_neighbours(e.bytes()))) return;
    if (is_bridge) return emit({.block = e.bytes(), .cure = when_cut::leave_room});
    if (e.has_block()) return read_block(e, emit);
    // A whole plan has the pointer that owns a link's target.
    if (from_ != source::whole_plan || !covers(of_.made_.spans, with_neighbours(e.bytes())))
      emit({.target = e.target, .cure = when_cut::copy_if_reached});
  }

 private:
  void read_block(const edge& e, pointer_sink emit) const {
    if (covers(of_.made_.spans, e.bytes())) return;
    const bool has_objects = has(e.flows, flow::structured);
    emit({.slot = e.is_pointer() ? e.slot : 0,
          .target = e.target,
          .block = e.bytes(),
          .cure = has_objects && from_ == source::history ? when_cut::read_on_host : when_cut::copy_block,
          .leads_to_objects = has_objects && !has(e.flows, flow::spare),
          .has_ends = e.kind == edge_kind::pointer_and_ends});
  }

  const linked_extent_builder& of_;
  source from_;
  edge latest_{};
};

linked_extent_builder::linked_extent_builder(const mirror_call& call, std::span<const segment> readable) : call_(call) {
  for (const segment& s : readable)
    (has(s.flows, flow::structured) ? made_.objects : made_.spans).push_back(s.on_host());
  merge(made_.objects);
  made_.spans.insert(made_.spans.end(), made_.objects.begin(), made_.objects.end());
  merge(made_.spans);

  const address_map& image = call.image();
  const auto is_cut = [&](range span) {
    return image.holds({span.begin - 1, span.begin}) || image.holds({span.end, span.end + 1});
  };
  for (const range span : those_where<range>(made_.spans, is_cut)) {
    if (!near_cuts_.empty() && near_cuts_.back().contains(with_neighbours(span))) continue;
    const range before = image.run_around(span.begin - 1);
    near_cuts_.push_back(
        {before.empty() ? span.begin : before.begin, std::max(span.end, image.run_around(span.end).end)});
  }
  merge(near_cuts_);
}

bool linked_extent_builder::is_near_cut(range bytes) const noexcept {
  return !near_cuts_.empty() && !ranges_overlapping(near_cuts_, bytes).empty();
}

void linked_extent_builder::add_planned_pointers(const object_graph& walked, bool is_whole) {
  const edge_reader reader(*this, is_whole ? edge_reader::source::whole_plan : edge_reader::source::plan_of_part);
  const buffer<pointer> found = collect_from_edges<pointer>(walked, reader);
  pointers_.insert(pointers_.end(), found.begin(), found.end());
}

void linked_extent_builder::add_recorded_pointers(range objects, std::span<const range> planned) {
  edge_reader reader(*this, edge_reader::source::history);
  call_.history().for_each_edge(objects, [&](const edge& e) {
    if (!covers(planned, {e.slot, e.slot + 1})) reader(e, [&](const pointer& one) { pointers_.push_back(one); });
  });
}

void linked_extent_builder::add_new_target(address target) {
  if (is_near_cut(with_neighbours({target, target})))
    pointers_.push_back({.target = target, .cure = when_cut::copy_if_reached});
}

/// A link has no size, and may be the end of one array and the start of the next, so it stands for both stretches.
void linked_extent_builder::give_links_blocks() {
  const auto links =
      std::ranges::partition(pointers_, [](const pointer& one) { return one.cure != when_cut::copy_if_reached; });
  std::ranges::sort(links, {}, &pointer::target);
  segment before{};
  segment after{};
  for (pointer& link : links) {
    if (!before.on_host().contains(link.target - 1))
      before = after.on_host().contains(link.target - 1) ? after : stretch_round(call_.history(), link.target - 1);
    if (!after.on_host().contains(link.target))
      after = before.on_host().contains(link.target) ? before : stretch_round(call_.history(), link.target);
    link.block = {before.size != 0 ? before.host : link.target, after.on_host().end};
    if (!has(before.flows | after.flows, flow::structured)) link.cure = when_cut::copy_block;
  }
}

/// Adds to the spans every chain of overlapping blocks that overlaps one.
void linked_extent_builder::widen_spans() {
  std::vector<range> blocks;
  for (const pointer& one : pointers_) {
    if (one.cure == when_cut::copy_block || one.cure == when_cut::leave_room) blocks.push_back(one.block);
  }
  std::ranges::sort(blocks, {}, &range::begin);
  std::vector<range> chains;
  for (auto next = blocks.begin(); next != blocks.end();) {
    range chain = *next++;
    for (; next != blocks.end() && next->begin < chain.end; ++next) chain.end = std::max(chain.end, next->end);
    if (!ranges_overlapping(made_.spans, chain).empty()) chains.push_back(chain);
  }
  made_.spans.insert(made_.spans.end(), chains.begin(), chains.end());
  merge(made_.spans);
}

/// Returns whether a link has newly come to lead into a span.
bool linked_extent_builder::follow_reached_links() {
  bool any = false;
  for (pointer& one : pointers_) {
    if (one.cure != when_cut::copy_if_reached || !covers(made_.spans, {one.target, one.target})) continue;
    one.cure = when_cut::copy_block;
    any = true;
  }
  return any;
}

void linked_extent_builder::add_special_slots(const pointer& one) {
  if (one.slot == 0) return;
  if (one.block.empty()) return made_.special_slots.push_back({one.slot, one.by});
  if (covers(made_.contents, one.block) || ranges_overlapping(made_.spans, with_neighbours(one.block)).empty()) return;
  made_.special_slots.push_back({.slot = one.slot, .target_on_host = one.target});
  for (std::size_t end = 1; one.has_ends && end != 3; ++end)
    made_.special_slots.push_back({.slot = one.slot + end * sizeof(address), .target_on_host = one.block.end});
}

linked_extent linked_extent_builder::finish() && {
  made_.contents = made_.spans;
  if (pointers_.empty()) return std::move(made_);
  give_links_blocks();
  do widen_spans();
  while (follow_reached_links());
  const std::size_t first_count = made_.contents.size();
  for (const pointer& one : pointers_) {
    if (one.cure != when_cut::copy_block || !covers(made_.spans, one.block)) continue;
    made_.contents.push_back(one.block);
    if (one.leads_to_objects) made_.objects.push_back(one.block);
  }
  // The host may have given back the end of a block that only the history has.
  for (range& added : std::span(made_.contents).subspan(first_count))
    added = added & call_.bounds().mappings.accessible(added, access::read);
  std::erase_if(made_.contents, [](range bytes) { return bytes.empty(); });
  merge(made_.contents);
  merge(made_.objects);
  for (const pointer& one : pointers_) add_special_slots(one);
  // A displaced pointer may have a second record, which keeps it on the host.
  std::vector<special_slot>& slots = made_.special_slots;
  std::ranges::sort(slots, {}, [](const special_slot& s) { return std::pair(s.slot, s.target_on_host); });
  for (std::size_t index = slots.size(); index-- > 1;) {
    if (slots[index - 1].slot == slots[index].slot) slots[index - 1].target_on_host = slots[index].target_on_host;
  }
  return std::move(made_);
}

std::vector<range> objects_round_part(const mirror_call& call, const coverage& part, const plan& planned) {
  std::vector<range> found;
  const auto add = [&](range bytes) {
    bytes = bytes & call.image().run_around(bytes.begin);
    if (!bytes.empty() && (found.empty() || found.back() != bytes)) found.push_back(bytes);
  };
  for (const frame& seed : part.frames) {
    add(seed.bytes());
    if (seed.is_table()) add({seed.origin->owner, seed.origin->owner + seed.origin->owner_view->data_size});
    for (const scope* above = seed.is_table() ? seed.origin->owner_scope : seed.above; above != nullptr;
         above = above->up)
      add({address_of(above->object), address_of(above->object) + above->type->size});
  }
  found.resize(merge_ranges(found));

  named_blocks& named = call.state().named;
  named.update(call.history(), planned);
  const auto is_named = [&](const segment& s) { return has(s.flows, flow::any_back) && named.overlaps(s.on_host()); };
  if (std::ranges::none_of(planned.segments(), is_named)) return found;
  interval_set followed;
  for (const range bytes : found) followed.insert(bytes);
  for (std::size_t index = 0; index != found.size(); ++index) {
    call.history().for_each_edge(found[index], [&](const edge& e) {
      // If the host has changed the pointer, it may have freed the block.
      if (!e.has_block() || !has(e.flows, flow::structured) || !named.is_named(e) ||
          load_word(bytes_at(e.slot)) != e.target)
        return;
      const range block = e.bytes() & call.bounds().mappings.accessible(e.bytes(), access::read);
      followed.for_each_gap(block, add);
      followed.insert(block);
    });
  }
  return found;
}

}  // namespace ferry::detail
