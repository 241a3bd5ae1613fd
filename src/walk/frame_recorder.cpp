#include "walk/frame_recorder.hpp"

#include "support/parallel.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

namespace ferry::detail {
namespace {

graph_trait traits_of(const view& type) noexcept {
  return only_if(type.data_dependent, graph_trait::data_dependent) |
         only_if(type.dynamic, graph_trait::has_dynamic_frames) |
         only_if(type.reads_through_pointers, graph_trait::reads_through_pointers) |
         only_if(type.has_unlisted, graph_trait::has_unlisted_bytes);
}

/// Counts arrows, subscripts and `outer<T>`, each of which has one of these characters.
std::size_t pointers_followed_in(std::string_view rule) noexcept {
  return static_cast<std::size_t>(std::ranges::count_if(rule, [](char c) { return c == '>' || c == '['; }));
}

/// Adds what running the description would have shown of the frames that follow the pattern.
void add_findings_of(const pattern& form, object_graph& walked) {
  walked.traits |= traits_of(*form.seen_as);
  for (const slot_form& slot : form.slots) {
    for (const slot_form::outcome& known : slot.outcomes) {
      edge e{};
      e.set(known.edge_bits);
      if (known.seen.manner != 0) walked.traits |= graph_traits_of(e.kind, e.flows, e.flags, e.alignment());
      if (known.was_noted) walked.uses.push_back({slot.entry, form.seen_as, known.seen.elements});
    }
  }
}

}  // namespace

/// Finding the earlier frame pays for a long frame, and for a seed, which has no pattern otherwise.
bool frame_recorder::take_over_edges(frame& which, range window) {
  const bool may_pay = which.elements >= parallel_grain / 128 || which.parent == frame::no_parent;
  if (!may_pay || which.seen_as->data_dependent || !window.contains(which.bytes()) ||
      !policy_.linked_const_blocks.empty())
    return false;
  frame was = which;
  if (const frame* const earlier = which.follows == nullptr ? (*policy_.recorded)(which) : nullptr;
      earlier != nullptr && (which.first - earlier->first) % which.seen_as->size == 0)
    was.take_words_from(*earlier);
  const pattern* const form = was.follows;
  if (form == nullptr || !form->is_for(*which.seen_as, which.reached_as) || !form->leads_only_to_leaves()) return false;
  const std::size_t size = which.seen_as->size;

  // A few elements may have changed. With more, the pattern is quicker.
  std::array<std::size_t, frame::most_elements / 8> changed;
  std::size_t changes = 0;
  for (std::size_t at = 0;; changed[changes++] = at++) {
    at += form->count_unchanged(bytes_at(which.first + at * size), which.elements - at, was.words + at * form->words);
    if (at == which.elements) break;
    if (changes == std::min<std::size_t>(changed.size(), which.elements / 2)) return false;
  }
  const std::size_t count = which.elements * form->words;
  auto* const words = storage_.take<std::uint64_t>(count);
  std::copy_n(was.words, count, words);
  for (const std::size_t at : std::span(changed).first(changes)) {
    const address element = which.first + at * size;
    if (!renew_words(which.clipped_to({element, element + 1}), *form, words + at * form->words)) return false;
  }

  if (std::ranges::find(shared_patterns_, form, &std::shared_ptr<const pattern>::get) == shared_patterns_.end())
    shared_patterns_.push_back(form->shared_from_this());
  which.follows = form;
  which.words = words;
  words_taken_over_ += count;
  return true;
}

/// Checks one element as usual, and writes its words. False if its edges are of a kind that the pattern lacks.
bool frame_recorder::renew_words(const frame& element, const pattern& form, std::uint64_t* words) {
  thorough_.evaluate(element);
  const std::span<const edge> edges = thorough_.edges();
  if (edges.size() != form.slots.size() || !thorough_.children().empty()) return false;
  for (std::size_t index = 0; index != edges.size(); ++index) {
    const slot_form& slot = form.slots[index];
    const edge& e = edges[index];
    words[slot.word] = e.target;
    if (slot.has_size_word) words[slot.word + 1] = e.size;
    const slot_form::outcome& known = slot.outcome_in(words);
    if (known.seen.manner == 0 || (e.has_block() && !known.was_noted) || slot.edge_in(element.first, words) != e)
      return false;
  }
  return true;
}

/// Spares the first long frame of a view a check of each element. Returns whether it may have a pattern now.
bool frame_recorder::learn_from_first_element(const frame& which) {
  if (which.elements < parallel_grain / 64 + 2 || which.is_table() || which.is_spare() ||
      source_.way_of_reading() != memory_source::reading::in_place || (quick_ && quick_->has_met(which)))
    return false;
  const frame first = which.clipped_to({which.first, which.first + 1});
  thorough_.evaluate(first);
  if (!is_sound()) return false;
  traits_ |= traits_of(*which.seen_as);
  if (!quick_) quick_.emplace(source_, policy_, &storage_);
  quick_->learn_from(first);
  return true;
}

/// Whether the frame that was last evaluated has edges, and has had all its rules run without a flaw.
bool frame_recorder::is_sound() const noexcept {
  return !thorough_.edges().empty() && thorough_.unfinished_searches().empty() && thorough_.waiting_entries().empty() &&
         thorough_.flaws().empty() &&
         std::ranges::none_of(thorough_.edges(), [](const edge& e) { return has(e.flags, edge_flag::flawed); });
}

/// The first frame of each view and mode comes here, so the traits need no look at the others.
void frame_recorder::list_edges(frame& which, range window, std::size_t index) {
  which.follows = nullptr;
  which.listed = nullptr;
  thorough_.evaluate(which, window);
  traits_ |= traits_of(*which.seen_as);
  const bool must_wait = !thorough_.unfinished_searches().empty() || !thorough_.waiting_entries().empty();
  const bool has_children = resumed_.has_children || !thorough_.children().empty();
  for (const slot_error& problem : thorough_.flaws()) unfinished_.flaws.push_back({index, problem});
  if (!thorough_.unfinished_searches().empty()) {
    unfinished_.searching.push_back({index, resumed_.turn, has_children});
    std::ranges::copy(thorough_.unfinished_searches(), std::back_inserter(unfinished_.searches));
  } else if (must_wait) {
    unfinished_.awaiting_turn.push_back(
        {index, resumed_.turn + 1, has_children, pointers_followed_in(thorough_.waiting_entries().front().rule)});
    std::ranges::copy(thorough_.waiting_entries(), std::back_inserter(unfinished_.entries));
  } else {
    std::ranges::copy(thorough_.spare_arrays(), std::back_inserter(spare_arrays_));
  }
  const std::span<const edge> edges = thorough_.edges();
  if (edges.empty()) return;

  auto* const list = reinterpret_cast<listed_edges*>(
      storage_.take<std::uint64_t>((sizeof(listed_edges) + edges.size_bytes()) / sizeof(std::uint64_t)));
  *list = {edges.size(), 0};
  std::ranges::copy(edges, reinterpret_cast<edge*>(list + 1));
  for (const edge& e : edges) list->patch_count += e.patch_count();
  which.listed = list;
  listed_edges_ += edges.size();

  // Patterns do not pay in a small walk. One is learnt by running every rule, which only a sound frame allows.
  if (listed_edges_ <= parallel_grain / 64 || which.parent == frame::no_parent || !is_sound()) return;
  if (!quick_) quick_.emplace(source_, policy_, &storage_);
  quick_->learn_from(which);
}

void frame_recorder::add_findings_to(object_graph& walked, std::vector<outer_use>& outers) && {
  const auto add_from = [&](const walk_visitor& one) {
    std::ranges::copy(one.uses(), std::back_inserter(walked.uses));
    std::ranges::copy(one.outer_uses(), std::back_inserter(outers));
  };
  add_from(thorough_);
  for (std::shared_ptr<const pattern>& form : shared_patterns_)
    add_findings_of(*walked.patterns.emplace_back(std::move(form)), walked);
  walked.edge_count += listed_edges_ + words_taken_over_;
  walked.traits |= traits_ | thorough_.traits_seen();
  std::ranges::copy(spare_arrays_, std::back_inserter(walked.spare_arrays));
  if (quick_) {
    add_from(*quick_);
    walked.edge_count += quick_->words_recorded();
    walked.traits |= quick_->traits_seen();
    std::ranges::move(quick_->take_patterns(), std::back_inserter(walked.patterns));
  }
  walked.storage.push_back(std::move(storage_));
}

}  // namespace ferry::detail
