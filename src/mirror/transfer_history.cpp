#include "mirror/transfer_history.hpp"

#include <iterator>
#include <vector>

namespace ferry::detail {

void transfer_history::replace_plan(shared_plan whole) noexcept {
  current_ = std::move(whole);
  amendments_.clear();
  moved_ = {};
  recounted_.clear();
}

void transfer_history::amend(const shared_plan& part) {
  std::vector<segment> covered;
  for (const segment& reached : part->segments()) {
    covered.push_back({reached.host, reached.offset, reached.size, flow::none});
    for_each_segment(reached.on_host(), [&](const plan& source, const segment& known) {
      if (is_dormant(source)) return;
      covered.push_back(known);
      source.for_each_frame_in(known.on_host(), [&](std::size_t index) {
        const frame& earlier = source.walked().frames[index];
        const range bytes = earlier.bytes() & known.on_host();
        if (has(earlier.reached_as, access_mode::in)) return;
        covered.push_back({bytes.begin, 0, bytes.size(), known.flows | reached_freely});
      });
    });
  }
  constexpr flow lasting = flow::send | flow::any_back | flow::spare | reached_freely;
  for (const segment& s : covered) cover(s.on_host(), part, s.flows & lasting);
}

void transfer_history::split_at(address point) {
  const auto after = amendments_.lower_bound(point);
  if (after == amendments_.begin()) return;
  amendment& before = std::prev(after)->second;
  if (before.end <= point) return;
  amendments_.emplace_hint(after, point, before);
  before.end = point;
}

void transfer_history::cover(range bytes, const shared_plan& source, flow earlier_flows) {
  if (bytes.empty()) return;
  split_at(bytes.begin);
  split_at(bytes.end);
  const auto after = amendments_.erase(amendments_.lower_bound(bytes.begin), amendments_.lower_bound(bytes.end));
  amendments_.emplace_hint(after, bytes.begin, amendment{bytes.end, source, earlier_flows});
}

void transfer_history::for_each_segment(range wanted, function_ref<void(const plan&, const segment&)> use) const {
  const auto from = [&](const plan& source, range bytes) {
    if (!bytes.empty()) source.for_each_segment_in(bytes, [&](const segment& s) { use(source, s); });
  };
  const auto from_lower_layers = [&](range bytes) {
    if (bytes.empty()) return;
    current_->for_each_segment_in(bytes, [&](const segment& s) {
      from(*original_, {bytes.begin, s.host});
      use(*current_, s);
      bytes.begin = s.on_host().end;
    });
    from(*original_, bytes);
  };
  auto next = amendments_.upper_bound(wanted.begin);
  if (next != amendments_.begin() && std::prev(next)->second.end > wanted.begin) --next;
  for (; next != amendments_.end() && next->first < wanted.end; ++next) {
    from_lower_layers({wanted.begin, next->first});
    const amendment& layer = next->second;
    layer.source->for_each_segment_in(range{next->first, layer.end} & wanted, [&](segment s) {
      s.flows = s.flows | layer.earlier_flows;
      use(*layer.source, s);
    });
    wanted.begin = next->second.end;
  }
  from_lower_layers(wanted);
}

void transfer_history::for_each_frame(range wanted, function_ref<void(const plan&, std::size_t, range)> use) const {
  for_each_segment(wanted, [&](const plan& source, const segment& piece) {
    if (!has(piece.flows, flow::structured)) return;
    source.for_each_frame_in(piece.on_host(), [&](std::size_t index) { use(source, index, piece.on_host()); });
  });
}

void transfer_history::for_each_edge(range slots, function_ref<void(const edge&)> use) const {
  const frame& holder = current_->walked().frames[0];
  for (const edge& e : holder.edges_in(slots)) use(e);
  for_each_frame(slots, [&](const plan& source, std::size_t index, range piece) {
    for (const edge& e : source.walked().frames[index].edges_in(piece)) use(e);
  });
}

bool transfer_history::holds(const edge& wanted) const {
  bool found = false;
  for_each_edge({wanted.slot, wanted.slot + 1}, [&](const edge& e) { found = found || e == wanted; });
  return found;
}

std::string transfer_history::path_of_slot(address slot, const context& objects) const {
  std::string path;
  for_each_segment({slot, slot + 1},
                   [&](const plan& source, const segment&) { path = source.path_of(slot, {objects}); });
  return path;
}

std::string transfer_history::path_of_element(address inside, const context& objects) const {
  std::string path;
  for_each_frame({inside, inside + 1}, [&](const plan& source, std::size_t index, range) {
    if (path.empty()) path = path_to_element(source.walked(), index, inside, {objects});
  });
  return path;
}

}  // namespace ferry::detail
