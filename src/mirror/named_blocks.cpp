#include "mirror/named_blocks.hpp"

#include "core/collect_from_edges.hpp"

#include <algorithm>
#include <new>

namespace ferry::detail {

void named_blocks::update(const transfer_history& history, const plan& part) {
  if (whole_.lock() != history.current()) {
    bytes_.clear();
    history.for_each_plan([&](const plan& source) { add_rules(source.walked()); });
    history.for_each_plan([&](const plan& source) { add_blocks(history, source.walked()); });
    whole_ = history.current();
  }
  add_rules(part.walked());
  add_blocks(history, part.walked());
}

void named_blocks::keep_up(const transfer_history& history, const plan& part) noexcept try {
  if (whole_.lock() == history.current()) update(history, part);
} catch (const std::bad_alloc&) {
  whole_.reset();
}

bool named_blocks::is_named(const edge& e) const noexcept {
  return e.is_pointer() && e.entry != nullptr && names_.contains(e.entry->member);
}

void named_blocks::add_rules(const object_graph& walked) {
  if (!has(walked.traits, graph_trait::reads_through_pointers)) return;
  const auto if_new = [&, last = static_cast<const char*>(nullptr)](const edge& e, const auto& emit) mutable {
    if (!e.is_pointer() || e.entry == nullptr || *e.entry->rule == '\0' || rules_.contains(e.entry->rule)) return;
    if (std::exchange(last, e.entry->rule) != e.entry->rule) emit(last);
  };
  for (const char* rule : collect_from_edges<const char*>(walked, if_new)) {
    for (std::string_view rest = rules_.contains(rule) ? "" : rule; !rest.empty();) {
      const bool selects_member = rest.starts_with('.') || rest.starts_with('>');
      rest.remove_prefix(1);
      const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_name_letter));
      if (selects_member && !name.empty()) names_.insert(name);
    }
    rules_.insert(rule);
  }
}

void named_blocks::add_blocks(const transfer_history& history, const object_graph& walked) {
  const auto if_named = [&](const edge& e, const auto& emit) {
    if (!is_named(e)) return;
    if (e.has_block()) return emit(e.bytes());
    // A link has no size, so it stands for all that lies together with its target.
    history.for_each_segment({e.target, e.target + 1},
                             [&](const plan& source, const segment& s) { emit(source.segment_at(s.host)->on_host()); });
  };
  const buffer<range> found = collect_from_edges<range>(walked, if_named);
  for (const range bytes : std::span(found.data(), merge_ranges(found))) bytes_.insert(bytes);
}

}  // namespace ferry::detail
