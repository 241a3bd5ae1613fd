#include "plan/evaluator.hpp"

#include <ferry/detail/code_table.hpp>

#include "support/sort.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

/// CUDA maps device memory in units of this size, so one question about an address answers for all in its unit.
constexpr std::size_t region_size = 2 * mib;

constexpr std::size_t most_alignment = 1024 * mib;

unsigned flows_of(const reference& pointer, unsigned reached) {
  const bool comes_back = (reached & (mode::in | mode::read_only)) == 0;
  const bool leaf_out = (pointer.traits & trait::out) != 0 && !pointer.elements->structured;
  const unsigned back = (pointer.traits & trait::text) != 0 ? flow::back_if_changed : flow::back;
  return (leaf_out ? 0 : flow::send) | (comes_back ? back : 0) | (pointer.elements->structured ? flow::structured : 0);
}

unsigned marks_of(unsigned traits) {
  return ((traits & trait::aligned) != 0 ? mark::forced : 0) | ((traits & trait::single) != 0 ? 0 : mark::array) |
         ((traits & trait::frozen) != 0 ? mark::frozen : 0);
}

std::size_t patches_for_blank(std::size_t size) { return (size + patch::longest - 1) / patch::longest; }

}  // namespace

evaluator::evaluator(const walk_settings& settings, arena* storage)
    : frame_visitor(settings.objects, false),
      settings_(settings),
      storage_(storage),
      most_host_bytes_(std::min(host_memory_size(), most_bytes)),
      unchecked_(settings.judge == nullptr && settings.mappings == nullptr &&
                 (settings.bounds == nullptr || settings.replaying)) {}

void evaluator::evaluate(const frame& which, range window, const std::byte* copy) {
  next_edge_ = first_edge_;
  child_count_ = 0;
  patch_count_ = most_blocks_per_edge_ = 0;
  in_order_ = true;
  if (which.is_spare()) return;
  if (!run(which, window, copy) && !settings_.tables_may_be_lost) {
    throw slot_error{errc::shape_changed,
                     which.first,
                     {},
                     "the table that holds this element was moved or shortened; push its owner, or everything, first"};
  }
  if (in_order_) return;
  // Stable, so that a replay gives the same order. Entries are seldom far out of order.
  const std::span<edge> found(first_edge_, next_edge_);
  if (found.size() <= 16 * std::size_t{which.elements}) {
    insertion_sort(found);
  } else {
    std::ranges::stable_sort(found, {}, &edge::slot);
  }
}

/// A frame's edges are contiguous, so those so far move along.
void evaluator::make_room_for_edges() {
  const std::span<edge> room = edge_memory_.take_chunk<edge>(2 * edges().size() + 1);
  next_edge_ = std::copy(first_edge_, next_edge_, room.data());
  first_edge_ = room.data();
  edge_limit_ = room.data() + room.size();
}

inline edge& evaluator::add(const std::byte* slot, edge_kind kind, address target, std::size_t size, unsigned marks,
                            std::size_t alignment) {
  if (next_edge_ == edge_limit_) make_room_for_edges();
  const address where = home(slot);
  if (next_edge_ != first_edge_ && next_edge_[-1].slot > where) in_order_ = false;
  if (flaw_pending_) marks |= mark::flawed, flaw_pending_ = false;
  edge& added = *next_edge_++;
  added.slot = where;
  added.target = target;
  added.set(size, kind, static_cast<unsigned>(std::countr_zero(alignment)), marks);
  added.entry = current_entry();
  __builtin_prefetch(&added + 16, 1);
  return added;
}

void evaluator::review(edge& found) {
  if (settings_.judge == nullptr) return;
  const std::string problem = settings_.judge->review(found, *this);
  if (!problem.empty()) throw slot_error{errc::shape_changed, found.slot, members(), problem};
}

void evaluator::refuse(const std::byte* slot, errc code, std::string_view problem) {
  if (!settings_.tolerant) return frame_visitor::refuse(slot, code, problem);
  flaw_pending_ = met_flaw_ = true;
}

void evaluator::pointer(const std::byte* slot, unsigned traits) {
  if (!in_frame(slot)) return;
  const address target = load(slot);
  const bool is_link = target != 0 || (traits & trait::link) != 0;
  // A pointer to a polymorphic object is a link in all but name; the array mark tells a true link from it.
  review(add(slot, is_link ? edge_kind::link : edge_kind::pointer, target, 0, marks_of(traits)));
  ++patch_count_;
}

void evaluator::blank(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot) || size == 0) return;
  review(add(slot, edge_kind::blank, 0, size, 0));
  patch_count_ += patches_for_blank(size);
}

void evaluator::constant(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot)) return;
  address value = 0;
  std::memcpy(&value, slot, size);
  review(add(slot, edge_kind::constant, value, size, mark::frozen));
  ++patch_count_;
}

void evaluator::code(const std::byte* slot, const code_table& table) {
  if (!in_frame(slot)) return;
  const address value = load(slot);
  const bool is_function = table.functions != nullptr;
  if (is_function && value != 0 && std::ranges::find(table.functions(), value) == table.functions().end()) {
    refuse(slot, errc::unknown_function,
           "it holds " + address_text(value) + ", which is not one of the functions listed; add it to function<...>()");
    return blank(slot, sizeof value);
  }
  edge& added = add(slot, edge_kind::code, value, 0, is_function ? 0 : mark::frozen);
  added.code = &table;
  review(added);
  ++patch_count_;
}

std::span<const std::byte> evaluator::searchable(const std::byte* slot, address target) {
  std::size_t size = most_host_bytes_;
  if (settings_.bounds != nullptr) {
    size = settings_.bounds->held_from(target);
  } else {
    require_host_memory(slot, target);
  }
  if (settings_.mappings != nullptr) size = std::min(size, settings_.mappings->accessible_from(target, false));
  return {bytes_at(target), size};
}

address evaluator::vtable_at(const std::byte* slot, address target) {
  if (!in_frame(slot)) return 0;
  const bool unheld = settings_.replaying && settings_.bounds->held_from(target) < sizeof(address);
  if (unheld || admit(slot, target, sizeof(address), false) < sizeof(address)) return 0;
  address vtable = 0;
  std::memcpy(&vtable, bytes_at(target), sizeof vtable);
  const address type_slot = vtable - 2 * sizeof(address);
  if (vtable == 0 || (settings_.mappings != nullptr && settings_.mappings->accessible_from(type_slot, false) == 0)) {
    refuse(slot, errc::bad_pointer, "the object at " + address_text(target) + " has no vtable; was it destroyed?");
    return 0;
  }
  return vtable;
}

unsigned evaluator::mode_below(unsigned traits) const noexcept {
  const unsigned inherited = mode::in | ((traits & trait::part) != 0 || current().holds_root() ? mode::read_only : 0);
  return (reached_as & inherited) | ((traits & trait::read_only) != 0 ? mode::read_only : 0);
}

/// A count that is refused in a tolerant walk becomes none if it is negative, and otherwise the most there can be.
std::size_t evaluator::bytes_in(const reference& pointer, const count& elements, const char* noun) {
  const view& type = *pointer.elements;
  std::size_t size = 0;
  const bool overflows = __builtin_mul_overflow(elements.bits, type.size, &size);
  if (!elements.negative && !overflows) {
    const bool fits_device =
        (pointer.traits & trait::scratch) != 0 && size > most_host_bytes_ && size <= settings_.device.memory_size();
    if (size <= most_host_bytes_ || fits_device) return size == 0 ? 0 : size - (type.size - type.extent);
  }
  const std::string problem = std::string("the ") + noun + " is " + count_text(elements);
  refuse(pointer.slot, errc::bad_count,
         elements.negative ? problem + "; it must not be negative"
                           : problem + ", and that many elements of " + size_text(type.size) +
                                 " exceed the machine's memory; is it set, and is it in elements, not bytes?");
  return elements.negative ? 0 : most_host_bytes_ / type.size * type.size;
}

std::size_t evaluator::alignment_of(const reference& pointer) {
  if ((pointer.traits & trait::aligned) == 0) return pointer.elements->alignment;
  const count wanted = pointer.alignment;
  if (std::has_single_bit(wanted.bits) && wanted.bits <= most_alignment) {
    return std::max<std::size_t>(wanted.bits, pointer.elements->alignment);
  }
  refuse(pointer.slot, errc::bad_alignment,
         "the alignment is " + count_text(wanted) + "; it must be a power of two, up to " + size_text(most_alignment));
  return pointer.elements->alignment;
}

inline bool evaluator::is_known_host_memory(address target) const noexcept {
  const std::uint64_t region = target / region_size + 1;
  return host_regions_[region % host_regions_.size()] == region;
}

void evaluator::require_host_memory(const std::byte* slot, address target) {
  if (is_known_host_memory(target)) return;
  if (settings_.device.classify(target).kind != memory_kind::device) {
    const std::uint64_t region = target / region_size + 1;
    host_regions_[region % host_regions_.size()] = static_cast<std::uint32_t>(region);
    return;
  }
  refuse(slot, errc::bad_pointer,
         address_text(target) + " is already device memory, which the host cannot read; give the member keep()");
}

/// How many of the bytes may be used. Unless the walk is tolerant it is all of them, or an error.
std::size_t evaluator::admit(const std::byte* slot, address target, std::size_t size, bool writable) {
  if (settings_.replaying) return size;
  if (settings_.bounds == nullptr) {
    require_host_memory(slot, target);
    if (target + size < target) refuse(slot, errc::bad_pointer, address_text(target) + " is not an address; set it");
  } else if (const std::size_t held = settings_.bounds->held_from(target); held < size) {
    require_host_memory(slot, target);
    refuse(slot, errc::shape_changed,
           "it now leads to " + size_text(size) + " at " + address_text(target) + ", of which the image holds " +
               size_text(held) + "; call rebuild()");
    size = held;
  }
  if (settings_.mappings == nullptr) return size;
  const bool readable = settings_.mappings->accessible_from(target, false) >= size;
  if (readable && (!writable || settings_.mappings->accessible_from(target, true) >= size)) return size;
  // Even a tolerant walk stops here, since its caller is about to touch the block.
  frame_visitor::refuse(slot, errc::bad_pointer,
                        "the " + size_text(size) + " at " + address_text(target) +
                            (readable ? " are read-only, and pull() would write them; add .in()"
                                      : " are not all mapped; is the pointer set, and the count right?"));
  return 0;
}

void evaluator::add_scratch(const reference& pointer, std::size_t size, std::size_t alignment) {
  if (settings_.bounds != nullptr && !settings_.replaying &&
      size > settings_.bounds->scratch_for(home(pointer.slot)).size()) {
    refuse(pointer.slot, errc::shape_changed,
           "the image has no room for " + size_text(size) + " of scratch here; call rebuild()");
  }
  review(add(pointer.slot, edge_kind::scratch, 0, size, marks_of(pointer.traits), alignment));
  ++patch_count_;
  met_scratch_ = true;
}

inline void evaluator::note_use(const view* elements) {
  const view_use use{current_entry(), current().seen_as, elements};
  for (std::size_t tries = uses_.size(); tries != 0; --tries) {
    if (uses_[next_use_] == use) return;
    if (++next_use_ == uses_.size()) next_use_ = 0;
  }
  uses_.push_back(use);
}

inline void evaluator::add_child(const reference& pointer, range bytes, unsigned reached) {
  const view& type = *pointer.elements;
  if (storage_ == nullptr || bytes.empty() || bytes.size() < type.extent) return;
  if (child_count_ == children_.size()) children_.resize(2 * child_count_ + 4);
  child& added = children_[child_count_++];
  added.first = bytes.begin;
  added.elements = 1;
  added.seen_as = &type;
  added.signature = pointer.signature;
  added.reached_as = reached;
  added.unshared = (pointer.traits & trait::part) != 0;
  if (bytes.size() > type.size) added.elements = (bytes.size() - type.extent) / type.size + 1;
  if (type.visit == nullptr) {
    added.origin = origin_of(pointer, *storage_);
  } else {
    added.above = scope_below(*storage_);
  }
}

/// Nearly every pointer is to a sound block, with no modifier that has an argument, and takes the short way here.
void evaluator::on_reference(const reference& pointer) {
  constexpr unsigned unusual = trait::scratch | trait::capacity | trait::aligned | trait::no_slot | trait::unbounded;
  const view& type = *pointer.elements;
  const unsigned traits = pointer.traits;
  if (type.structured && follows_a_chain_) {
    __builtin_prefetch(bytes_at(pointer.target));
    __builtin_prefetch(bytes_at(pointer.target + std::min<std::size_t>(type.size, 64) - 1));
  }
  std::size_t size = 0;
  if (!unchecked_ || (traits & unusual) != 0 || __builtin_mul_overflow(pointer.size.bits, type.size, &size) ||
      size - 1 >= most_host_bytes_ || type.extent != type.size || pointer.target == 0 ||
      !(settings_.replaying || is_known_host_memory(pointer.target))) {
    return on_any_reference(pointer);
  }
  const unsigned reached = mode_below(traits);
  const bool has_ends = (traits & trait::with_ends) != 0;
  add(pointer.slot, has_ends ? edge_kind::vector : edge_kind::pointer, pointer.target, size,
      flows_of(pointer, reached) | marks_of(traits), type.alignment);
  patch_count_ += has_ends ? 3 : 1;
  most_blocks_per_edge_ = std::max<std::uint8_t>(most_blocks_per_edge_, 1);
  if (storage_ == nullptr) return;
  note_use(&type);
  if (type.structured) add_child(pointer, {pointer.target, pointer.target + size}, reached);
}

void evaluator::on_any_reference(const reference& pointer) {
  const unsigned traits = pointer.traits;
  const bool has_capacity = (traits & trait::capacity) != 0;
  std::size_t live = 0;
  std::size_t room = 0;
  if (pointer.target != 0 || (traits & trait::scratch) != 0) {
    live = bytes_in(pointer, pointer.size, "count");
    room = has_capacity ? bytes_in(pointer, pointer.capacity, "capacity") : live;
  }
  if (live > room) {
    refuse(
        pointer.slot, errc::bad_count,
        "the count is " + count_text(pointer.size) + ", which exceeds the capacity of " + count_text(pointer.capacity));
  }
  const std::size_t alignment = alignment_of(pointer);
  if (storage_ != nullptr && room != 0) note_use(pointer.elements);
  if ((traits & trait::scratch) != 0) return add_scratch(pointer, room, alignment);
  if ((traits & trait::unbounded) != 0) {
    const bool held_ends =
        settings_.bounds != nullptr && settings_.bounds->held_from(pointer.target) < live + pointer.elements->size;
    refuse(pointer.slot, held_ends ? errc::shape_changed : errc::bad_pointer,
           "there is no terminator in the " + size_text(live) + " at " + address_text(pointer.target) +
               (held_ends ? " that the image holds; call rebuild()" : " that can be read; end it, or give a count"));
  }

  const unsigned reached = mode_below(traits);
  const unsigned flows = flows_of(pointer, reached);
  if (room != 0) room = admit(pointer.slot, pointer.target, room, (flows & flow::back) != 0);
  live = std::min(live, room);
  if (room != 0 && settings_.bounds != nullptr && !settings_.tolerant &&
      !settings_.bounds->keeps_alignment(pointer.target, alignment, (traits & trait::aligned) != 0)) {
    refuse(pointer.slot, errc::shape_changed,
           "the image does not hold this block at a multiple of " + std::to_string(alignment) + "; call rebuild()");
  }

  const bool has_slot = (traits & trait::no_slot) == 0;
  const bool has_ends = (traits & trait::with_ends) != 0;
  const unsigned marks = flows | marks_of(traits) | (!has_slot && (traits & trait::part) != 0 ? mark::glued : 0);
  const auto add_block = [&](edge_kind kind, std::size_t size, unsigned block_marks) {
    edge& added = add(pointer.slot, kind, pointer.target, size, block_marks, alignment);
    review(added);
    return std::size_t{added.size};
  };
  live = add_block(!has_slot ? edge_kind::block : has_ends ? edge_kind::vector : edge_kind::pointer, live, marks);
  most_blocks_per_edge_ = std::max<std::uint8_t>(most_blocks_per_edge_, (marks & mark::glued) != 0 ? 2 : 1);
  patch_count_ += !has_slot ? 0 : has_ends ? 3 : 1;
  if (has_capacity && room != 0) room = add_block(edge_kind::block, room, (marks & ~flow::send) | flow::spare);

  if (!pointer.elements->structured) return;
  add_child(pointer, {pointer.target, pointer.target + live}, reached);
  if (has_capacity) add_child(pointer, {pointer.target + live, pointer.target + room}, reached | mode::spare);
}

}  // namespace ferry::detail
