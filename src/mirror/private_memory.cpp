#include "mirror/private_memory.hpp"

namespace ferry::detail {

private_memory::private_memory(const mirror_call& call, const coverage& part, const pointer_counts& all)
    : runs_(call.state().changes),
      parts_(part.parts),
      all_(all),
      reached_(follow_recorded(call.history(), recorded_in(call.history(), parts_), parts_, any_edge)),
      own_(reached_) {
  std::vector<edge> entered = reached_;
  std::erase_if(entered, [&](const edge& e) { return !e.has_block() || has(e.bytes()); });
  shared_ = follow_recorded(call.history(), entered, parts_, any_edge);
  // The pointers that lead into shared memory are themselves the part's, unless they lie in some.
  shared_.erase(shared_.begin(), shared_.begin() + std::ssize(entered));
  for (const edge& e : shared_) own_.add(e, -1);
}

bool private_memory::has(range bytes) const {
  runs_.for_each_run_at(range(bytes), [&](const segment& run) {
    bytes = {std::min(bytes.begin, run.host), std::max(bytes.end, run.on_host().end)};
  });
  return ranges_overlapping(parts_, bytes).empty() && all_.into(bytes) == own_.into(bytes);
}

void private_memory::recount(const plan& sent, pointer_counts& all) const {
  for (const edge& e : reached_) all.add(e, -1);
  for (const edge& e : shared_) {
    const segment* const holder = sent.segment_at(e.slot);
    if (holder == nullptr || has_only_spare_objects(*holder)) all.add(e, 1);
  }
  for (std::size_t index = 0; index != sent.walked().frames.size(); ++index) {
    for (const edge& e : sent.walked().frames[index].all_edges()) all.add(e, 1);
  }
}

}  // namespace ferry::detail
