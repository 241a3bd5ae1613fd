#include "mirror/summary.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace ferry::detail {
namespace {

class tally {
 public:
  explicit tally(const object_graph& walked) : graph_(walked) {}

  summary run() && {
    for (std::size_t index = 0; index != graph_.frames.size(); ++index) {
      for (const edge& e : graph_.frames[index].all_edges()) {
        if (e.has_block()) blocks_.push_back({e, index});
      }
    }
    std::ranges::sort(blocks_, {},
                      [](const found& f) { return std::tuple(f.way.target, ~f.way.bytes().end, f.holder); });
    inherit_keys();
    count_blocks();
    count_other_slots();
    for (auto& [key, total] : totals_) {
      result_.bytes += total.bytes;
      result_.members.push_back(std::move(total));
    }
    std::ranges::sort(result_.members, [](const member_total& a, const member_total& b) {
      return std::pair(b.bytes, a.name()) < std::pair(a.bytes, b.name());
    });
    for (const view_use& use : graph_.uses) {
      if (use.to->trusted) result_.trusted.insert(tidy_type_name(use.to->name));
    }
    return std::move(result_);
  }

 private:
  struct found {
    edge way;
    std::size_t holder;
  };
  /// An entry, and the number of tables between it and the slot.
  using member_key = std::pair<const site*, int>;

  /// The rows of a table and the nodes of a container have no entry of their own, so they take that of the pointer to
  /// them. A frame's parent comes before it.
  void inherit_keys() {
    inherited_.resize(graph_.frames.size());
    for (std::size_t index = graph_.seed_count; index != inherited_.size(); ++index) {
      const frame& child = graph_.frames[index];
      if (std::ranges::all_of(child.all_edges(), [](const edge& e) { return e.entry != nullptr; })) continue;
      auto way = std::ranges::upper_bound(blocks_, child.first, {}, [](const found& f) { return f.way.target; });
      do --way;
      while (way != blocks_.begin() && (way->holder != child.parent || !way->way.bytes().contains(child.first)));
      const member_key above = key_of(*way);
      inherited_[index] = {above.first, above.second + (has(way->way.flags, edge_flag::array) ? 1 : 0)};
    }
  }

  [[nodiscard]] member_key key_of(const found& slot) const {
    return slot.way.entry != nullptr ? member_key{slot.way.entry, 0} : inherited_[slot.holder];
  }

  member_total& total_for(const found& slot) {
    const member_key key = key_of(slot);
    const auto [at, is_new] = totals_.try_emplace(key);
    member_total& total = at->second;
    if (key.second == 0 && key.first != root_entry()) note_holder(total, key.first, graph_.frames[slot.holder].seen_as);
    if (!is_new) return total;
    const bool is_root = key.first == root_entry();
    const std::string type = tidy_type_name(key.first->owner->name);
    total.owner = is_root ? "" : type;
    total.member = is_root ? type : *key.first->member != '\0' ? key.first->member : "(unnamed)";
    for (int depth = 0; depth != key.second; ++depth) total.member += "[]";
    for (const view_use& use : graph_.uses) {
      const bool in_table = use.entry == nullptr && use.from == graph_.frames[slot.holder].seen_as;
      if (key.second == 0 ? use.entry == key.first : in_table) total.targets.insert(tidy_type_name(use.to->name));
    }
    return total;
  }

  void note_holder(member_total& total, const site* entry, const view* holder) {
    if (seen_in_.insert({entry, holder}).second && holder->name != entry->owner->name) {
      total.holders.insert(tidy_type_name(holder->name));
    }
  }

  [[nodiscard]] const site* root_entry() const noexcept { return graph_.frames[0].all_edges().front().entry; }

  [[nodiscard]] bool comes_back(range room) const noexcept {
    const auto spare = std::ranges::lower_bound(graph_.spare_arrays, room.begin, {},
                                                [](const spare_array& one) { return one.bytes.begin; });
    return spare != graph_.spare_arrays.end() && spare->bytes.end == room.end;
  }

  void count_blocks() {
    address reach = 0;
    address previous = 0;
    for (const found& next : blocks_) {
      member_total& total = total_for(next);
      const range bytes = next.way.bytes();
      total.flows |= next.way.flows & flow::of_blocks;
      if (has(next.way.flows, flow::spare) && comes_back(bytes)) total.flows |= flow::back;
      const bool is_own_capacity = std::exchange(previous, next.way.slot) == next.way.slot && bytes.end <= reach;
      if (bytes.end > reach) {
        ++total.blocks;
        total.bytes += bytes.end - std::max(reach, bytes.begin);
        reach = bytes.end;
      } else if (!is_own_capacity) {
        ++result_.merged;
      }
    }
  }

  /// A container has blank words of its own, which are not the user's to know of.
  void count_other_slots() {
    std::set<member_key> travelling;
    for (std::size_t index = 0; index != graph_.frames.size(); ++index) {
      edge pointer{};
      for (const edge& e : graph_.frames[index].all_edges()) {
        if (e.is_pointer()) pointer = e;
        if (e.is_pointer() || e.kind == edge_kind::constant) travelling.insert(key_of({e, index}));
        if (e.is_plain_link() && e.target != 0) ++total_for({e, index}).links;
        if (e.kind == edge_kind::blank) ++total_for({e, index}).skipped;
        if (e.kind != edge_kind::scratch || e.size == 0) continue;
        // A vector's elements lie in its room, and have been counted.
        const std::size_t counted = e.is_room() ? pointer.size : 0;
        member_total& total = total_for({e, index});
        total.scratch = !e.is_room();
        total.flows |= only_if(e.is_room(), pointer.flows);
        total.bytes += e.size - counted;
        total.blocks += counted == 0 ? 1 : 0;
      }
    }
    for (auto& [key, total] : totals_) total.skipped = travelling.contains(key) ? 0 : total.skipped;
  }

  const object_graph& graph_;
  std::vector<found> blocks_;
  std::map<member_key, member_total> totals_;
  std::vector<member_key> inherited_;  // for each frame
  std::set<std::pair<const site*, const view*>> seen_in_;
  summary result_;
};

}  // namespace

const char* member_total::direction() const noexcept {
  if (scratch) return "scratch";
  const bool comes_back = has(flows, flow::any_back);
  if (has(flows, flow::send | flow::spare)) return comes_back ? "in, out" : "in";
  return comes_back ? "out" : "";
}

summary summarise(const object_graph& walked) { return tally(walked).run(); }

std::string largest_members(const summary& totals) {
  std::string text;
  for (std::size_t rank = 0; rank != std::min<std::size_t>(totals.members.size(), 3); ++rank) {
    const member_total& total = totals.members[rank];
    if (total.bytes != 0) text += (rank == 0 ? "" : ", ") + total.name() + " (" + size_text(total.bytes) + ")";
  }
  return text;
}

}  // namespace ferry::detail
