#include "walk/pattern_visitor.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ferry::detail {
namespace {

/// An element with more is mostly a long inline table, whose pattern would be larger than a list of its edges.
constexpr std::size_t most_slots = 512;

/// Stands for the class in the report of a polymorphic slot, so that all classes have one outcome.
constexpr view any_class{"any class", 0, 0, 0, 1, nullptr, true, false, false, false};

edge edge_with(std::uint64_t bits) noexcept {
  edge made{};
  made.set(bits);
  return made;
}

/// Those that `report_of` was given for a pointer.
slot_trait traits_in(slot_report seen) noexcept { return static_cast<slot_trait>(seen.manner >> 8U); }

/// While a slot has only one outcome.
edge first_edge_of(const slot_form& slot) noexcept {
  return edge_with(slot.outcomes[0].edge_bits | slot.outcomes[1].edge_bits);
}

/// As an optional's is, which decides whether its value has slots.
bool may_be_flag(const edge& e) noexcept { return e.kind == edge_kind::constant && e.size == 1; }

/// Works out, from the edge, what the later passes will want.
slot_form::outcome outcome_for(slot_report seen, address target, std::uint64_t edge_bits, const view& holder) noexcept {
  const edge e = edge_with(edge_bits);
  const bool followed = seen.elements != nullptr && target != 0;
  const bool needs_a_search = (e.kind == edge_kind::link || e.kind == edge_kind::code) && target != 0;
  const std::size_t patch_size = e.is_pointer() || e.kind == edge_kind::code ? sizeof(address) : e.size;
  const std::uint64_t patch_bits =
      patch_size > patch::longest ? 0 : patch::pack(patch_size, e.kind_of_patch(), holder.dynamic);
  return {.seen = seen,
          .edge_bits = edge_bits,
          .block_bits = followed ? block::pack(e) : 0,
          .patch_bits = needs_a_search ? 0 : patch_bits,
          .search_bits = needs_a_search ? patch_bits : 0,
          .followed = followed ? ~std::uint64_t{0} : 0,
          .is_only_a_value = !followed && e.kind != edge_kind::code};
}

/// Puts slots that are in the order of their reports into that of their offsets, and chains them in the former. False
/// if there are none, or two overlap.
bool arrange(pattern& form) {
  std::vector<slot_form>& slots = form.slots;
  // An optional's flag lies after its value, which is stale without it. A direct read would follow the value first.
  const auto is_flag_of = [](const slot_form& slot, const slot_form& next) {
    return may_be_flag(first_edge_of(slot)) && next.offset < slot.offset;
  };
  form.is_direct &= std::ranges::adjacent_find(slots, is_flag_of) == slots.end();
  std::ranges::sort(slots, {}, &slot_form::offset);
  const auto overlap = [](const slot_form& slot, const slot_form& after) {
    const edge e = first_edge_of(slot);
    return after.offset - slot.offset < e.slot_size();
  };
  if (slots.empty() || std::ranges::adjacent_find(slots, overlap) != slots.end()) return false;
  std::vector<slot_form*> reported(slots.size());
  for (slot_form& slot : slots) {
    reported[slot.word] = &slot;
    slot.word = std::exchange(form.words, form.words + (slot.has_size_word ? 2 : 1));
    const edge first = first_edge_of(slot);
    form.patches += first.patch_count();
    form.slots_end = slot.offset + std::max<std::size_t>(first.slot_size(), 1) - 1;
    slot.has_ends = first.kind == edge_kind::pointer_and_ends;
    slot.value_size = first.kind == edge_kind::constant ? static_cast<std::uint8_t>(first.size)
                      : first.kind == edge_kind::blank  ? 0
                                                        : sizeof(address);
  }
  for (std::size_t turn = 0; turn != reported.size(); ++turn)
    reported[turn]->next = reported[(turn + 1) % slots.size()];
  reported.back()->bytes_to_next = form.seen_as->size;
  reported.back()->words_to_next = form.words;
  form.first_reported = reported.front();
  return true;
}

}  // namespace

pattern* pattern_visitor::pattern_for(const frame& which) noexcept {
  for (std::shared_ptr<pattern>& form : patterns_) {
    if (!form->is_for(*which.seen_as, which.reached_as)) continue;
    form.swap(patterns_.front());
    return patterns_.front().get();
  }
  return nullptr;
}

void pattern_visitor::learn_from(const frame& sound) {
  if (sound.is_spare() || pattern_for(sound) != nullptr) return;
  pattern& form = *patterns_.emplace_back(std::make_shared<pattern>(*sound.seen_as, sound.reached_as));
  slot_form nothing_expected{};
  const scoped listing(listing_slots_, true);
  const scoped unexpected(next_slot_, &nothing_expected);
  learning_ = &form;
  gave_up_ = false;
  // Such rules may have to wait for a turn, which a pattern cannot tell.
  if (arrives_in_rounds() && (sound.seen_as->reads_through_pointers || sound.seen_as->dynamic)) return abandon();
  const frame first = sound.clipped_to({sound.first, sound.first + 1});
  const element_bytes element = read_elements(first);
  element_ = address_of(element.seen);
  run_whole(first, element);
  form.abandoned = gave_up_ || !arrange(form);
}

bool pattern_visitor::match(const frame& which, element_bytes elements, const pattern& form, std::uint64_t* words) {
  forget_children();
  next_slot_ = form.first_reported;
  element_ = address_of(elements.seen);
  words_ = words;
  gave_up_ = false;
  run_whole(which, elements);
  if (!gave_up_ && words_ != words + which.elements * form.words) abandon();
  return !gave_up_;
}

bool pattern_visitor::replay(const frame& which) {
  const pattern& form = *which.follows;
  const std::span<const std::uint64_t> words(which.words, which.elements * form.words);
  if (replayed_.size() < words.size()) replayed_.resize(words.size());
  return match(which, read_elements(which), form, replayed_.data()) &&
         std::equal(words.begin(), words.end(), replayed_.begin());
}

void pattern_visitor::fetch_classes_of(const frame& later) const noexcept {
  for (const std::shared_ptr<pattern>& form : patterns_) {
    if (!form->has_classes || !form->is_for(*later.seen_as, later.reached_as)) continue;
    for (address element = later.first; element < later.bytes().end; element += form->seen_as->size) {
      for (const slot_form& slot : form->slots) {
        const address target = slot.is_polymorphic ? load_word(bytes_at(element + slot.offset)) : 0;
        if (target != 0) prefetch_line<cache_level::second>(bytes_at(target));
      }
    }
  }
}

graph_trait pattern_visitor::traits_seen() const noexcept {
  const auto searches_other_than_text = [](const slot_form& slot) {
    const slot_report seen = slot.outcomes[1].seen;
    return slot.is_searched && seen.elements != nullptr && !has(traits_in(seen), slot_trait::text);
  };
  graph_trait all = traits_seen_;
  for (const std::shared_ptr<pattern>& form : patterns_)
    all |= only_if(std::ranges::any_of(form->slots, searches_other_than_text), graph_trait::reads_through_pointers);
  return all;
}

/// Closing the window keeps the description from evaluating any more rules, which might read through a bad pointer.
void pattern_visitor::give_up() noexcept {
  gave_up_ = true;
  window_end = 0;
}

void pattern_visitor::abandon() noexcept {
  if (learning_ != nullptr) learning_->abandoned = true;
  give_up();
}

inline slot_report pattern_visitor::report_of(call made, std::uint64_t detail, const view* elements) const noexcept {
  return {elements, detail << 8U | bits_of(reached_as) << 4U | static_cast<std::uint64_t>(made)};
}

inline slot_form::outcome* pattern_visitor::expected(const std::byte* slot, address target,
                                                     slot_report seen) const noexcept {
  slot_form::outcome& known = next_slot_->outcomes[target != 0 ? 1 : 0];
  return address_of(slot) == element_ + next_slot_->offset && known.seen == seen ? &known : nullptr;
}

inline void pattern_visitor::accept(address target, std::size_t size) noexcept {
  const slot_form& slot = *next_slot_;
  std::uint64_t* const words = words_;
  prefetch_line(words + 64);
  next_slot_ = slot.next;
  element_ += slot.bytes_to_next;
  words_ += slot.words_to_next;
  words[slot.word + (slot.has_size_word ? 1 : 0)] = size;
  words[slot.word] = target;
}

/// The classes of one slot may differ only in what their frames and the size word can tell.
inline bool pattern_visitor::admits_class(const view& type, const slot_form::outcome& known) {
  if (!known.block_is_frame || type.size > frame::largest_block || type.extent != type.size ||
      type.alignment != edge_with(known.edge_bits).alignment()) {
    return false;
  }
  if (storage == nullptr) return true;
  note_use(&type);
  next_slot_->is_polymorphic = learning_->has_classes = follows_classes_ = true;
  return true;
}

/// Lets `read_directly` follow the slot that is being accepted to that type.
void pattern_visitor::learn_direct_target(const reference& pointer) {
  slot_form& slot = *next_slot_;
  const view& type = *pointer.elements;
  const address vtable = slot.is_polymorphic ? load_word(bytes_at(pointer.target)) : 0;
  if (std::ranges::count(slot.targets, vtable, &direct_target::vtable) != 0) return;
  const auto stored = [&]<class T>(const std::vector<T>& all) {
    return std::span<const T>(std::ranges::copy(all, storage->take<T>(all.size())).out - all.size(), all.size());
  };
  const bool shares_scope = !type.structured || shares_scope_with(type);
  if (!shares_scope && slot.holders.empty()) {
    std::vector<slot_holder> holders;
    for (const enclosure* holder = enclosing; holder != nullptr; holder = holder->up) {
      holders.push_back({holder->type, address_of(holder->object) - element_});
      learning_->is_direct &= holder->type->size != 0 && holders.back().offset < learning_->seen_as->size;
      note_many_outers(*holder->type);
    }
    const auto has_the_same = [&](const slot_form& other) { return std::ranges::equal(other.holders, holders); };
    const auto alike = std::ranges::find_if(learning_->slots, has_the_same);
    slot.holders = alike != learning_->slots.end() ? alike->holders : stored(holders);
  }
  std::vector<direct_target> targets(slot.targets.begin(), slot.targets.end());
  targets.push_back({vtable, &type, type.data_size, type.alignment - 1, shares_scope});
  slot.targets = stored(targets);
}

[[gnu::always_inline]] inline void pattern_visitor::accept_reference(const reference& pointer,
                                                                     slot_form::outcome& known) {
  if (pointer.target == 0 || pointer.size.bits == 0) return accept(pointer.target, 0);
  std::size_t size = 0;
  if (__builtin_mul_overflow(pointer.size.bits, pointer.elements->size, &size) || size > most_host_bytes)
    return give_up();
  if (has(pointer.traits, slot_trait::single)) size = pointer.elements->data_size;
  if ((pointer.target & (pointer.elements->alignment - 1)) != 0 || usable_from(pointer.target, size) != size)
    return give_up();
  if (has(pointer.traits, slot_trait::polymorphic) && !admits_class(*pointer.elements, known)) return give_up();
  if (storage == nullptr) return accept(pointer.target, size);
  if (!known.was_noted) {
    known.was_noted = true;
    known.is_leaf = !pointer.elements->structured;
    if (known.is_leaf && pointer.elements->data_size == pointer.elements->size)
      known.most_plain_elements = most_host_bytes / pointer.elements->size;
    learning_->has_blocks |= known.block_bits != 0;
    note_use(pointer.elements);
  }
  if (learning_->is_direct) learn_direct_target(pointer);
  if (!known.is_leaf) add_child(pointer, pointer.target, pointer.size.bits, known.mode_below, known.block_is_frame);
  accept(pointer.target, size);
}

/// Returns the outcome if the slot is now to be accepted.
slot_form::outcome* pattern_visitor::learn(const std::byte* slot, address target, const slot_form::outcome& news,
                                           bool may_get_size) {
  if (gave_up_ || learning_ == nullptr) return give_up(), nullptr;
  const edge made = edge_with(news.edge_bits);
  traits_seen_ |= graph_traits_of(made.kind, made.flows, made.flags, made.alignment());
  const std::size_t offset = address_of(slot) - element_;
  if (listing_slots_) {
    std::vector<slot_form>& slots = learning_->slots;
    if (offset >= learning_->seen_as->size || slots.size() == most_slots) return abandon(), nullptr;
    slots.push_back({offset, current_entry(), slots.size(), may_get_size});
    slots.back().outcomes[target != 0 ? 1 : 0] = news;
    return nullptr;
  }
  slot_form::outcome& unknown = next_slot_->outcomes[target != 0 ? 1 : 0];
  const slot_form::outcome& other = next_slot_->outcomes[target != 0 ? 0 : 1];
  const bool fits = offset == next_slot_->offset && unknown.seen.manner == 0 &&
                    edge_with(news.edge_bits).patch_count() == edge_with(other.edge_bits).patch_count() &&
                    (made.kind == edge_kind::pointer_and_ends) == next_slot_->has_ends &&
                    current_entry() == next_slot_->entry;
  if (!fits || (may_get_size && news.seen.elements != nullptr && !next_slot_->has_size_word)) return abandon(), nullptr;
  // The element may be given up on before the slots that its flag adds have shown that it does not fit.
  learning_->is_direct &= !may_be_flag(made);
  return &(unknown = news);
}

table_rows pattern_visitor::follow(const reference& pointer) {
  // The commonest case, a sound array of plain elements, makes no call.
  const slot_form::outcome& known = next_slot_->outcomes[1];
  const std::size_t size = pointer.size.bits * pointer.elements->size;
  if (pointer.size.bits - 1 < known.most_plain_elements && address_of(pointer.slot) == element_ + next_slot_->offset &&
      known.seen == report_of(call::follow, bits_of(pointer.traits), pointer.elements) && pointer.target != 0 &&
      (pointer.target & (pointer.elements->alignment - 1)) == 0 && is_known_usable(pointer.target, size)) [[likely]] {
    accept(pointer.target, size);
    return {};
  }
  return follow_other(pointer);
}

[[gnu::noinline]] table_rows pattern_visitor::follow_other(const reference& pointer) {
  const slot_report seen = report_of(call::follow, bits_of(pointer.traits), pointer.elements);
  slot_form::outcome* const known = expected(pointer.slot, pointer.target, seen);
  if (known == nullptr) return frame_visitor::follow(pointer);
  accept_reference(pointer, *known);
  return {};
}

/// A reference that was not expected.
void pattern_visitor::on_reference(const reference& pointer) {
  constexpr slot_trait unusual = slot_trait::scratch | slot_trait::capacity | slot_trait::aligned | slot_trait::no_slot;
  const view& type = *pointer.elements;
  const slot_trait traits = pointer.traits;
  const bool single = has(traits, slot_trait::single);
  const bool is_polymorphic = has(traits, slot_trait::polymorphic);
  const slot_report seen = report_of(call::follow, bits_of(traits), is_polymorphic ? &any_class : &type);
  if (slot_form::outcome* const known = expected(pointer.slot, pointer.target, seen))
    return accept_reference(pointer, *known);
  // A string that runs past its first page may not do so next time.
  if (has(traits, slot_trait::unbounded)) return listing_slots_ ? abandon() : give_up();
  if (has(traits, unusual) || type.extent != type.size || (single && type.data_size == 0)) return abandon();
  // Links decide for each const block whether it comes back.
  if (!policy.linked_const_blocks.empty() &&
      (has(traits, slot_trait::read_only) || has(reached_as, access_mode::read_only)))
    return abandon();

  const bool needs_size = !single || is_polymorphic;
  const bool size_is_word = listing_slots_ ? needs_size : next_slot_->has_size_word;
  const access_mode below = mode_below(pointer);
  const std::uint64_t edge_bits =
      edge::pack(size_is_word || pointer.target == 0 ? 0 : type.data_size, kind_of_followed(traits), type.alignment,
                 flows_of(pointer, below), flags_of(traits, below));
  slot_form::outcome news = outcome_for(seen, pointer.target, edge_bits, *current().seen_as);
  news.mode_below = below;
  news.block_is_frame = single && type.visit != nullptr && type.size <= frame::largest_block;
  if (news.block_is_frame) news.block_bits = 0;
  if (learning_ != nullptr) learning_->is_direct &= single && (!is_polymorphic || reads_in_place());
  if (slot_form::outcome* const known = learn(pointer.slot, pointer.target, news, needs_size))
    accept_reference(pointer, *known);
}

void pattern_visitor::accept_news(const std::byte* slot, address target, slot_report seen, std::uint64_t edge_bits,
                                  bool may_get_size, const code_table* table) {
  slot_form::outcome news = outcome_for(seen, target, edge_bits, *current().seen_as);
  news.code = table;
  if (learn(slot, target, news, may_get_size) != nullptr) accept(target, 0);
}

[[gnu::always_inline]] inline void pattern_visitor::on_unfollowed(const std::byte* slot, slot_trait traits,
                                                                  std::size_t alignment) {
  if (!in_frame(slot)) return;
  const address target = load(slot);
  const slot_report seen = report_of(call::pointer, alignment << 16U | bits_of(traits));
  if (expected(slot, target, seen) != nullptr) return accept(target, 0);
  // A container that points into itself, as a short string does, is followed when it points elsewhere.
  if (learning_ != nullptr && target != 0) {
    learning_->is_direct &= !current().bytes().contains(target);
    learning_->has_links = true;
  }
  accept_news(
      slot, target, seen,
      edge::pack(0, kind_of_unfollowed(target, traits), alignment, flows_of_link(traits, reached_as), flags_of(traits)),
      has(traits, slot_trait::polymorphic) || !has(traits, slot_trait::single | slot_trait::link));
}

void pattern_visitor::pointer(const std::byte* slot, slot_trait traits) { on_unfollowed(slot, traits, 1); }

void pattern_visitor::link(const std::byte* slot, slot_trait traits, std::size_t alignment) {
  on_unfollowed(slot, traits, alignment);
}

void pattern_visitor::blank(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot) || size == 0) return;
  const slot_report seen = report_of(call::blank, size);
  if (expected(slot, 0, seen) != nullptr) return accept(0, 0);
  accept_news(slot, 0, seen, edge::pack(size, edge_kind::blank, 1, flow::none, edge_flag::none), false);
}

void pattern_visitor::constant(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot)) return;
  address value = 0;
  std::memcpy(&value, slot + raw_distance, size);
  const slot_report seen = report_of(call::constant, size);
  if (expected(slot, value, seen) != nullptr) return accept(value, 0);
  accept_news(slot, value, seen, edge::pack(size, edge_kind::constant, 1, flow::none, edge_flag::frozen), false);
}

void pattern_visitor::code(const std::byte* slot, const code_table& table) {
  if (!in_frame(slot)) return;
  const std::optional<address> value = code_on_host(slot, table);
  if (!value) return give_up();
  const slot_report seen = report_of(call::code, address_of(&table));
  if (slot_form::outcome* const known = expected(slot, *value, seen)) {
    if (storage != nullptr) known->known_code = *value;
    return accept(*value, 0);
  }
  if (learning_ != nullptr) learning_->is_direct &= reads_in_place();
  const edge_flag flags = only_if(table.functions == nullptr, edge_flag::frozen);
  accept_news(slot, *value, seen, edge::pack(0, edge_kind::code, 1, flow::none, flags), false, &table);
}

void pattern_visitor::inline_block(const std::byte* first, std::size_t /*size*/, slot_trait traits) {
  if (in_frame(first) && flows_excluded_from_inline(traits) != flow::none) abandon();
}

address pattern_visitor::vtable_at(const std::byte* slot, address target) {
  if (!in_frame(slot)) return 0;
  if (arrives_in_rounds()) return abandon(), 0;
  if (is_new_in_replay(slot, target)) return give_up(), 0;
  const address vtable = usable_from(target, sizeof target) == sizeof target ? source.vtable_of(target).on_host : 0;
  if (vtable == 0) give_up();
  return vtable;
}

bool pattern_visitor::admits_displaced() {
  if (in_frame(displaced.slot)) abandon();
  return !gave_up_;
}

void pattern_visitor::refuse(const std::byte* slot, errc /*code*/, std::string_view /*problem*/) {
  if (in_frame(slot)) give_up();
}

std::span<const std::byte> pattern_visitor::searchable(const std::byte* /*slot*/, address target) {
  if (learning_ != nullptr) next_slot_->is_searched = true;
  return source.searchable(target);
}

}  // namespace ferry::detail
