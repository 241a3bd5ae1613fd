#include "mirror/transferred_host.hpp"

#include "mirror/linked_extent_builder.hpp"

#include <cstring>
#include <utility>
#include <vector>

namespace ferry::detail {
namespace {

/// Writes what partial transfers have moved of those bytes into `copy`, which stands for the host from `first` on.
void copy_moved(const transfer_history& history, range bytes, address first, std::byte* copy) {
  history.moved().for_each(bytes, [&](range piece, const std::shared_ptr<const moved_bytes>& moved) {
    std::memcpy(copy + (piece.begin - first), &moved->values[piece.begin - moved->first], piece.size());
  });
}

}  // namespace

transferred_host::transferred_host(const mirror_call& call, std::span<const range> pushed)
    : copied_host(call.bounds()), history_(call.history()), reader_(call.device_side(), call.image()), pushed_(pushed) {
  if (!has(history_.traits(), graph_trait::reads_through_pointers)) return;
  std::vector<segment> readable;
  std::vector<range> ranges;
  const auto add = [&](const plan&, const segment& s) {
    const bool may_be_read =
        has(s.flows, flow::structured | flow::rule_input) || call.state().named.overlaps(s.on_host());
    if (!may_be_read || !image().holds(s.on_host())) return;
    readable.push_back(s);
    ranges.push_back(s.on_host());
  };
  history_.for_each_segment(everything, add, transfer_history::layers::reached);
  reader_.prefetch(ranges);
  reads_host_ = false;  // it may have freed some of them
  linked_extent_builder extent(call, readable);
  extent.add_recorded_pointers(everything);
  link(std::move(extent).finish());
  reads_host_ = true;
}

std::span<const std::byte> transferred_host::searchable(address first) const {
  const range rest = held_from(first);
  range known{first, first};
  address object_end = first;  // of the one that holds the text inline
  history_.for_each_frame({first, first + 1}, [&](const plan& source, std::size_t index, range) {
    object_end = std::max(object_end, source.walked().frames[index].clipped_to({first, first + 1}).bytes().end);
  });
  // Other pointers into the same text cut it into several segments.
  for (bool grew = true; std::exchange(grew, false);) {
    history_.for_each_segment(rest & range{known.end, known.end + 1}, [&](const plan& source, const segment& s) {
      grew = known.empty() || known.end < object_end || !has(s.flows, flow::structured);
      if (grew) known.end = source.segment_at(s.host)->on_host().end;
    });
  }
  return known.empty() ? held_memory::searchable(first) : std::span(read(known, searched_).seen, known.size());
}

void transferred_host::assemble(range bytes, std::byte* into) const {
  const auto place = [&](address host) { return into + (host - bytes.begin); };
  if (reads_host_) copy_racing_bytes(into, bytes);
  history_.for_each_segment(bytes, [&](const plan& source, const segment& s) {
    if (!image().holds(s.on_host())) return copy_racing_bytes(place(s.host), reads_host_ ? s.on_host() : range{});
    reader_.read(s.on_host(), place(s.host));
    copy_moved(history_, s.on_host(), bytes.begin, into);
    patch_cursor(source.patches(), s.offset).for_each_in(s.in_image(), [&](const patch& p) {
      const range offsets = p.in_image() & s.in_image();
      const address slot = s.host + (offsets.begin - s.offset);
      if (reads_host_) copy_racing_bytes(place(slot), {slot, slot + offsets.size()});
    });
    source.for_each_frame_in(s.on_host(), [&](std::size_t index) {
      const frame& holder = source.walked().frames[index];
      for (const edge& e : holder.edges_in(s.on_host())) {
        if (!e.is_pointer() || has(e.flags, edge_flag::frozen) || e.slot + sizeof e.target > s.on_host().end) continue;
        const address sent = holder.displacement_at(e.slot).applied_to(e.target);
        std::memcpy(place(e.slot), &sent, sizeof sent);
      }
    });
  });
  for (const range part : ranges_overlapping(pushed_, bytes))
    copy_racing_bytes(place((part & bytes).begin), part & bytes);
}

void host_before_push::assemble(range bytes, std::byte* into) const {
  copy_racing_bytes(into, bytes);
  for (const range part : ranges_overlapping(pushed_, bytes)) copy_moved(history_, part & bytes, bytes.begin, into);
}

}  // namespace ferry::detail
