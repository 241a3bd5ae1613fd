#include "plan/rooms.hpp"

#include "plan/plan.hpp"

#include <algorithm>
#include <array>

namespace ferry::detail {

std::vector<room> rooms_in(const object_graph& walked, std::span<const edge> others) {
  std::vector<room> rooms;
  edge pointer{};
  const auto add = [&](const edge& e) {
    if (e.kind == edge_kind::pointer) pointer = e;
    if (!e.is_room()) return;
    const address slot = e.slot - (room::pointers - 1) * sizeof(address);
    const bool has_pointer = pointer.slot == slot;
    rooms.push_back(
        {slot, has_pointer ? pointer.bytes() : range{}, e.size, has_pointer && has(pointer.flows, flow::back)});
  };
  for (std::size_t index = 0; has(walked.traits, graph_trait::has_scratch) && index != walked.frames.size(); ++index)
    std::ranges::for_each(walked.frames[index].all_edges(), add);
  std::ranges::for_each(others, add);
  std::ranges::stable_sort(rooms, {}, &room::slot);
  std::size_t kept = 0;
  for (const room& next : rooms) {
    if (kept == 0 || rooms[kept - 1].slot != next.slot) rooms[kept++] = next;
    rooms[kept - 1].comes_back |= next.comes_back;
  }
  rooms.resize(kept);
  return rooms;
}

std::vector<block> blocks_that_isolate(std::span<const room> rooms) {
  std::vector<block> blocks;
  for (const room& next : rooms) {
    if (!next.elements.empty())
      blocks.emplace_back(next.elements, flow::none, block_flag::apart | block_flag::layout_only);
  }
  return blocks;
}

segment& run_of(const room& vector, std::span<segment> runs) noexcept {
  return *std::prev(std::ranges::upper_bound(runs, vector.elements.begin, {}, &segment::host));
}

void mark_runs_of(std::span<const room> rooms, std::span<segment> runs, const object_graph& walked,
                  const path_context& names) {
  for (const room& vector : rooms) {
    if (vector.elements.empty()) continue;
    segment& run = run_of(vector, runs);
    if (run.on_host() != vector.elements) {
      throw error(
          errc::bad_count, path_to_block(walked, vector.elements, names),
          "another array overlaps this vector and reaches past its elements, where kernels are to append; shorten "
          "that array, or make its pointer a link()");
    }
    run.in_room = true;
  }
}

layout with_elements_in_rooms(const layout& first, std::span<const room> rooms, const object_graph& walked,
                              const path_context& names) {
  buffer<segment> runs(first.runs().size());
  std::ranges::transform(first.runs(), runs.data(),
                         [](const segment& s) { return segment(s.host, s.offset, s.size, flow::none); });
  mark_runs_of(rooms, runs, walked, names);
  std::size_t closed = 0;
  for (segment& run : runs) {
    run.offset -= closed;
    if (run.in_room) closed += run.size / first.alignment() * first.alignment();
  }
  std::vector<scratch_area> scratch(first.scratch().begin(), first.scratch().end());
  for (scratch_area& area : scratch) area.offsets = {area.offsets.begin - closed, area.offsets.end - closed};
  for (const room& next : rooms) {
    if (!next.elements.empty()) run_of(next, runs).offset = first.scratch_for(next.scratch_slot()).begin - closed;
  }
  return {std::move(runs), std::move(scratch), first.block_count(), layout::listing::complete};
}

bool aim_at_rooms(std::span<const room> rooms, const address_map& image, std::span<patch> patches) {
  bool all_fit = true;
  for (const room& next : rooms) {
    const std::uint64_t offset = image.offsets_of(next.slots()).begin;
    const auto first = std::ranges::partition_point(patches, [&](const patch& p) { return p.offset < offset; });
    const range area = next.size != 0 ? image.scratch_for(next.scratch_slot()) : range{};
    const address begin = !area.empty() ? image.at(area.begin) : 0;
    all_fit = all_fit && area.size() >= next.size;
    const std::array values{begin, begin + std::min(next.elements.size(), area.size()),
                            begin + std::min(next.size, area.size())};
    for (auto p = first; p != patches.end() && p->offset < offset + next.slots().size(); ++p)
      p->value = values[(p->offset - offset) / sizeof(address)];
  }
  return all_fit;
}

}  // namespace ferry::detail
