#include "mirror/moved_counts.hpp"

#include "mirror/copied_host.hpp"
#include "mirror/image_reader.hpp"
#include "walk/checking_visitor.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// Writes what partial transfers have moved of those bytes into `copy`, which stands for the host from `first` on.
void copy_moved(const transfer_history& history, range bytes, address first, std::byte* copy) {
  history.moved().for_each(bytes, [&](range piece, const std::shared_ptr<const moved_bytes>& moved) {
    std::memcpy(copy + (piece.begin - first), &moved->values[piece.begin - moved->first], piece.size());
  });
}

/// The structure as transfers have left it, or as they will once `pushed` has moved.
class transferred_host final : public copied_host {
 public:
  explicit transferred_host(const mirror_call& call, std::span<const range> pushed = {})
      : copied_host(call.bounds()),
        history_(call.history()),
        reader_(call.device_side(), call.image()),
        pushed_(pushed) {
    if (!has(history_.traits(), graph_trait::reads_through_pointers)) return;
    std::vector<segment> readable;
    std::vector<range> ranges;
    const auto add = [&](const plan&, const segment& s) {
      if (!has(s.flows, flow::structured | flow::rule_input) || !image().holds(s.on_host())) return;
      readable.push_back(s);
      ranges.push_back(s.on_host());
    };
    history_.for_each_segment(everything, add, transfer_history::layers::reached);
    reader_.prefetch(ranges);
    reads_host_ = false;  // it may have freed some of them
    link(readable);
    reads_host_ = true;
  }

  [[nodiscard]] std::span<const std::byte> searchable(address first) const override {
    const range rest = held_from(first);
    range known{first, first};
    // Other pointers into the same text cut it into several segments.
    for (bool grew = true; std::exchange(grew, false);) {
      history_.for_each_segment(rest & range{known.end, known.end + 1}, [&](const plan& source, const segment& s) {
        grew = known.empty() || !has(s.flows, flow::structured);
        if (grew) known.end = source.segment_at(s.host)->on_host().end;
      });
    }
    return known.empty() ? held_memory::searchable(first) : std::span(read(known, searched_).seen, known.size());
  }

 private:
  void assemble(range bytes, std::byte* into) const override {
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
          if (!e.is_pointer() || has(e.flags, edge_flag::frozen) || e.slot + sizeof e.target > s.on_host().end)
            continue;
          const address sent = holder.displacement_at(e.slot).applied_to(e.target);
          std::memcpy(place(e.slot), &sent, sizeof sent);
        }
      });
    });
    for (const range part : ranges_overlapping(pushed_, bytes))
      copy_racing_bytes(place((part & bytes).begin), part & bytes);
  }

  const transfer_history& history_;
  image_reader reader_;
  std::span<const range> pushed_;
  bool reads_host_ = true;
  mutable copy_buffer searched_;
};

/// The host, but with the values that partial transfers last moved in place of those that are about to be pushed.
class host_before_push final : public copied_host {
 public:
  host_before_push(const mirror_call& call, std::span<const range> pushed)
      : copied_host(call.bounds()), history_(call.history()), pushed_(pushed) {}

 private:
  void assemble(range bytes, std::byte* into) const override {
    copy_racing_bytes(into, bytes);
    for (const range part : ranges_overlapping(pushed_, bytes)) copy_moved(history_, part & bytes, bytes.begin, into);
  }

  const transfer_history& history_;
  std::span<const range> pushed_;
};

/// Runs rules on single elements of one source.
class element_rules {
 public:
  element_rules(const mirror_call& call, const memory_source& source)
      : policy_(call.policy(on_flaw::truncate, walk_depth::seeds)), rules_(source, policy_) {}

  /// They last until the next call.
  std::span<const edge> edges_of(const frame& element) {
    try {
      was_reached_ = true;
      was_reached_ = rules_.evaluate(element);
    } catch (const slot_error&) {  // NOLINT(bugprone-empty-catch): it is for a transfer of that slot to report
    }
    return rules_.edges();
  }

  /// False if that element was a row of a table, and its owner has no such row.
  [[nodiscard]] bool was_reached() const noexcept { return was_reached_; }

 private:
  walk_policy policy_;
  checking_visitor rules_;
  bool was_reached_ = true;
};

/// The elements that hold only some of a part, and so may hold a count on one side of its end and a pointer on the
/// other.
std::vector<frame> elements_cut_by(const coverage& part) {
  std::vector<frame> elements;
  for (std::size_t index = 0; index != part.frames.size(); ++index) {
    const frame& seed = part.frames[index];
    const range window = part.windows[index];
    if (window.contains(seed.bytes()) || !seed.seen_as->data_dependent || seed.is_table() || seed.is_spare()) continue;
    for (const address end : {window.begin, window.end - 1}) {
      if (!seed.bytes().contains(end)) continue;
      const frame element = seed.clipped_to({end, end + 1});
      const bool is_listed =
          !elements.empty() && elements.back().first == element.first && elements.back().seen_as == element.seen_as;
      if (!window.contains(element.bytes()) && !is_listed) elements.push_back(element);
    }
  }
  return elements;
}

/// Throws for an edge whose count has only now outgrown the array that the history has at its slot.
void refuse_overrun(const mirror_call& call, const edge& e, const char* side) {
  if (!has(e.flags, edge_flag::flawed) || has(e.flags, edge_flag::frozen)) return;
  bool was_sound = false;
  call.history().for_each_edge({e.slot, e.slot + 1}, [&](const edge& recorded) {
    was_sound = was_sound || (recorded.kind == e.kind && !has(recorded.flags, edge_flag::flawed));
  });
  if (!was_sound || e.kind == edge_kind::blank) return;
  throw error(errc::shape_changed, call.history().path_of_slot(e.slot, call.objects()),
              std::string("moving only this part would leave ") + side +
                  " with a count beyond this array; move the whole object, or the pointer and its count together");
}

struct device_edges {
  std::vector<edge> before;
  std::vector<edge> after;
};

/// The edges of `element` on the device now, and once `part` has been pushed. Downloads what the rules read.
device_edges device_edges_around_push(const mirror_call& call, const coverage& part, const frame& element) {
  const transferred_host after(call, part.parts);
  element_rules after_push(call, after);
  const transferred_host before(call);
  element_rules before_push(call, before);
  const auto old_edges = before_push.edges_of(element);
  const auto new_edges = after_push.edges_of(element);
  return {.before = {old_edges.begin(), old_edges.end()}, .after = {new_edges.begin(), new_edges.end()}};
}

}  // namespace

void resolve_doubts(const mirror_call& call, const history_check& check, const plan& found) {
  if (check.doubts().empty()) return;
  const transferred_host transferred(call);
  element_rules as_transferred(call, transferred);
  element_rules on_host(call, call.host());
  std::vector<slot_error> doubts(check.doubts().begin(), check.doubts().end());
  std::ranges::sort(doubts, {}, &slot_error::slot);
  for (const slot_error& doubt : doubts) {
    const range at{doubt.slot, doubt.slot + 1};
    const auto edges_at_slot = [&](element_rules& rules, const frame& holder) {
      return std::ranges::equal_range(rules.edges_of(holder.clipped_to(at)), doubt.slot, {}, &edge::slot);
    };
    // After a tag has moved without its union, the two sides hold other bits there.
    const auto have_same_rule = [](const edge& a, const edge& b) {
      return a.is_pointer() != b.is_pointer() ? false : a.target != b.target || a == b;
    };
    found.for_each_frame_in(at, [&](std::size_t index) {
      const frame& holder = found.walked().frames[index];
      if (holder.is_spare() ||
          std::ranges::equal(edges_at_slot(as_transferred, holder), edges_at_slot(on_host, holder), have_same_rule))
        return;
      if (!as_transferred.was_reached()) return;  // a kernel has cut the row off, so its count no longer matters
      throw error(doubt.code, call.history().path_of_slot(doubt.slot, call.objects()), doubt.problem);
    });
  }
}

pointer_set recounted_arrays(const mirror_call& call, const object_graph& on_host, const pointer_set& recorded) {
  std::vector<edge> found;
  std::optional<transferred_host> transferred;
  std::optional<element_rules> as_transferred;
  for (std::size_t index = on_host.first_in_image(); index != on_host.frames.size(); ++index) {
    const frame& holder = on_host.frames[index];
    for (edge e : holder.all_edges()) {
      const bool is_plain = (e.kind == edge_kind::pointer || e.kind == edge_kind::block) && e.target != 0 &&
                            !has(e.flows, flow::structured) && !has(e.flags, edge_flag::frozen);
      const std::optional<std::size_t> old_size = is_plain ? recorded.size_at(e) : std::nullopt;
      if (!old_size || *old_size == e.size || call.history().holds(e)) continue;
      if (!transferred) as_transferred.emplace(call, transferred.emplace(call));
      const std::span<const edge> now = as_transferred->edges_of(holder.clipped_to({e.slot, e.slot + 1}));
      // After a flaw, as where the host has replaced another member's memory, the rule has not run in full.
      const auto is_in_doubt = [&](const edge& other) {
        return other.slot == e.slot && (other.kind == edge_kind::link || has(other.flags, edge_flag::flawed));
      };
      if (std::ranges::any_of(now, is_in_doubt)) continue;
      // A kernel's own lower count takes nothing away before it is pulled.
      e.size = std::max(pointer_set({now.begin(), now.end()}).size_at(e).value_or(*old_size),
                        std::min<std::size_t>(e.size, *old_size));
      found.push_back(e);
    }
  }
  return pointer_set(std::move(found));
}

std::vector<range> elements_added_by_push(const mirror_call& call, const coverage& part) {
  const std::vector<frame> cut = elements_cut_by(part);
  if (cut.empty()) return {};
  std::vector<range> added;
  element_rules on_host(call, call.host());
  const host_before_push last_moved(call, part.parts);
  element_rules as_last_moved(call, last_moved);
  for (const frame& element : cut) {
    // Most parts hold no count that has changed, and are spared the download.
    const auto host_edges = on_host.edges_of(element);
    if (std::ranges::all_of(host_edges, [&](const edge& e) { return call.history().holds(e); }) &&
        std::ranges::equal(host_edges, as_last_moved.edges_of(element)))
      continue;
    const device_edges on_device = device_edges_around_push(call, part, element);
    for (const edge& e : on_device.after) {
      const auto is_same_array = [&](const edge& other) {
        return other.slot == e.slot && other.target == e.target && other.kind == e.kind && other.flows == e.flows;
      };
      const auto old = std::ranges::find_if(on_device.before, is_same_array);
      const auto now = std::ranges::find_if(host_edges, is_same_array);  // or else the host may have freed it
      if (old == on_device.before.end() || now == host_edges.end() || !e.has_block() || !has(e.flows, flow::send) ||
          has(e.flags | old->flags, edge_flag::flawed))
        continue;
      const range elements{old->bytes().end, std::min(e.bytes().end, now->bytes().end)};
      if (elements.begin < elements.end) added.push_back(elements);
    }
  }
  return added;
}

void require_counts_fit_after_push(const mirror_call& call, const coverage& part) {
  element_rules on_host(call, call.host());
  for (const frame& element : elements_cut_by(part)) {
    if (std::ranges::all_of(on_host.edges_of(element), [&](const edge& e) { return call.history().holds(e); }))
      continue;
    const device_edges on_device = device_edges_around_push(call, part, element);
    for (const edge& e : on_device.after) {
      // A pointer whose block has lost its host address looks flawed whatever its count.
      if (std::ranges::find(on_device.before, e) == on_device.before.end()) refuse_overrun(call, e, "the device");
    }
  }
}

void require_counts_fit_after_pull(const mirror_call& call, const coverage& part, const memory_source& after) {
  element_rules on_host(call, after);
  for (const frame& element : elements_cut_by(part)) {
    for (const edge& e : on_host.edges_of(element)) refuse_overrun(call, e, "the host");
  }
}

/// Leaving bytes out is safe. The device's then stand for them, and differ only if a kernel changes them again.
std::vector<std::shared_ptr<const moved_bytes>> values_for_other_rules(const mirror_call& call, const coverage& part,
                                                                       const plan& moved, flow flows,
                                                                       const memory_source& from) {
  std::vector<std::shared_ptr<const moved_bytes>> all;
  const graph_trait traits = call.history().traits();
  if (!has(traits, graph_trait::data_dependent)) return all;
  const flow read_from_afar =
      only_if(has(traits, graph_trait::reads_outer), flow::structured) |
      only_if(has(traits, graph_trait::reads_through_pointers), flow::structured | flow::rule_input);
  const flow read_in_part = read_from_afar | only_if(!elements_cut_by(part).empty(), flow::structured);
  copy_buffer room;
  const auto save = [&](const segment& s, flow readable) {
    if (!has(s.flows, flows) || !has(s.flows, readable)) return;
    room.reuse();
    auto saved = std::make_shared<moved_bytes>(moved_bytes{s.host, std::vector<std::byte>(s.size)});
    const address values = address_of(from.read(s.on_host(), room).raw);
    copy_racing_bytes(saved->values.data(), {values, values + s.size});
    all.push_back(std::move(saved));
  };
  if (read_from_afar != flow::none) {
    for (const segment& s : moved.segments()) save(s, read_from_afar);
  }
  for (const range own : part.parts)
    moved.for_each_segment_in(own, [&](const segment& s) { save(s, read_in_part & ~read_from_afar); });
  // What earlier transfers saved of these bytes is out of date.
  if (call.history().moved().empty()) return all;
  for (const segment& s : moved.segments()) {
    call.history().moved().for_each(s.on_host(),
                                    [&](range piece, const auto&) { save(s.clipped_to(piece), ~read_from_afar); });
  }
  return all;
}

}  // namespace ferry::detail
