#include "walk/checking_visitor.hpp"

#include <ferry/detail/bridge/code_table.hpp>

#include "support/sort.hpp"
#include "support/text.hpp"
#include "walk/path.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

constexpr std::size_t most_alignment = 1024 * mib;

}  // namespace

void checking_visitor::evaluate(const frame& which, range window, const std::byte* copy) {
  edge_count_ = 0;
  forget_children();
  in_order_ = true;
  if (which.is_spare()) return;
  const bool reached = run(which, window, copy);
  if (!reached && !settings.tables_may_be_lost) {
    throw slot_error{errc::shape_changed,
                     which.first,
                     {},
                     "the table that holds this element was moved or shortened; push its owner, or everything, first"};
  }
  if (!in_order_) sort_edges(which);
  if (settings.judge == nullptr || !reached || !which.seen_as->dynamic) return;
  if (const std::optional<address> slot = settings.judge->review_slots(edges(), window, *this)) {
    throw slot_error{errc::shape_changed, *slot, members_at(which, *slot, settings.objects),
                     host_has("set or cleared the pointer, or changed the tag that selects it,")};
  }
}

/// Stable, so that a replay gives the same order. Entries are seldom far out of order.
void checking_visitor::sort_edges(const frame& which) {
  const std::span<edge> found(edges_.data(), edge_count_);
  if (found.size() <= 16 * std::size_t{which.elements}) {
    insertion_sort(found);
  } else {
    std::ranges::stable_sort(found, {}, &edge::slot);
  }
}

inline edge& checking_visitor::add(const std::byte* slot, edge_kind kind, address target, std::size_t size,
                                   edge_flag flags, flow flows, std::size_t alignment) {
  if (edge_count_ == edges_.size()) edges_.resize(2 * edge_count_ + 8);
  const address where = home(slot);
  if (edge_count_ != 0 && edges_[edge_count_ - 1].slot > where) in_order_ = false;
  if (flaw_pending_) flags |= edge_flag::flawed, flaw_pending_ = false;
  edge& added = edges_[edge_count_++];
  added.slot = where;
  added.target = target;
  added.set(edge::pack(size, kind, alignment, flows, flags));
  added.entry = current_entry();
  return added;
}

void checking_visitor::review(edge& found) {
  if (settings.judge == nullptr) return;
  const std::string problem = settings.judge->review(found, *this);
  if (!problem.empty()) throw slot_error{errc::shape_changed, found.slot, members(), problem};
}

void checking_visitor::refuse(const std::byte* slot, errc code, std::string_view problem) {
  if (!settings.tolerant) return frame_visitor::refuse(slot, code, problem);
  flaw_pending_ = met_flaw_ = true;
}

void checking_visitor::pointer(const std::byte* slot, slot_trait traits) {
  if (!in_frame(slot)) return;
  const address target = load(slot);
  review(add(slot, kind_of_unfollowed(target, traits), target, 0, flags_of(traits)));
}

void checking_visitor::blank(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot) || size == 0) return;
  review(add(slot, edge_kind::blank, 0, size, edge_flag::none));
}

void checking_visitor::constant(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot)) return;
  address value = 0;
  std::memcpy(&value, slot, size);
  review(add(slot, edge_kind::constant, value, size, edge_flag::frozen));
}

void checking_visitor::code(const std::byte* slot, const code_table& table) {
  if (!in_frame(slot)) return;
  const address value = load(slot);
  const bool is_function = table.functions != nullptr;
  if (is_function && value != 0 && std::ranges::find(table.functions(), value) == table.functions().end()) {
    refuse(slot, errc::unknown_function,
           "it holds " + address_text(value) + ", which is not one of the functions listed; add it to function<...>()");
    return blank(slot, sizeof value);
  }
  edge& added = add(slot, edge_kind::code, value, 0, only_if(!is_function, edge_flag::frozen));
  added.code = &table;
  review(added);
}

std::span<const std::byte> checking_visitor::searchable(const std::byte* slot, address target) {
  std::size_t size = most_host_bytes;
  if (settings.bounds != nullptr) {
    size = settings.bounds->held_from(target);
  } else {
    require_host_memory(slot, target);
  }
  if (settings.mappings != nullptr) size = std::min(size, settings.mappings->accessible_from(target, false));
  return {bytes_at(target), size};
}

address checking_visitor::vtable_at(const std::byte* slot, address target) {
  if (!in_frame(slot)) return 0;
  const bool unheld = settings.replaying && settings.bounds->held_from(target) < sizeof(address);
  if (unheld || admit(slot, target, sizeof(address), false) < sizeof(address)) return 0;
  address vtable = 0;
  std::memcpy(&vtable, bytes_at(target), sizeof vtable);
  const address type_slot = vtable - 2 * sizeof(address);
  if (vtable == 0 || (settings.mappings != nullptr && settings.mappings->accessible_from(type_slot, false) == 0)) {
    refuse(slot, errc::bad_pointer, "the object at " + address_text(target) + " has no vtable; was it destroyed?");
    return 0;
  }
  return vtable;
}

/// A count that is refused in a tolerant walk becomes none if it is negative, and otherwise the most there can be.
std::size_t checking_visitor::bytes_in(const reference& pointer, const count& elements, const char* noun) {
  const view& type = *pointer.elements;
  std::size_t size = 0;
  const bool overflows = __builtin_mul_overflow(elements.bits, type.size, &size);
  if (!elements.negative && !overflows) {
    const bool fits_device =
        has(pointer.traits, slot_trait::scratch) && size > most_host_bytes && size <= settings.device.memory_size();
    if (size <= most_host_bytes || fits_device) return size == 0 ? 0 : size - (type.size - type.extent);
  }
  const std::string problem = std::string("the ") + noun + " is " + count_text(elements);
  refuse(pointer.slot, errc::bad_count,
         elements.negative ? problem + "; it must not be negative"
                           : problem + ", and that many elements of " + size_text(type.size) +
                                 " exceed the machine's memory; is it set, and is it in elements, not bytes?");
  return elements.negative ? 0 : most_host_bytes / type.size * type.size;
}

std::size_t checking_visitor::alignment_of(const reference& pointer) {
  if (!has(pointer.traits, slot_trait::aligned)) return pointer.elements->alignment;
  const count wanted = pointer.alignment;
  if (std::has_single_bit(wanted.bits) && wanted.bits <= most_alignment) {
    return std::max<std::size_t>(wanted.bits, pointer.elements->alignment);
  }
  refuse(pointer.slot, errc::bad_alignment,
         "the alignment is " + count_text(wanted) + "; it must be a power of two, up to " + size_text(most_alignment));
  return pointer.elements->alignment;
}

void checking_visitor::require_host_memory(const std::byte* slot, address target) {
  if (regions->is_host(target)) return;
  refuse(slot, errc::bad_pointer,
         address_text(target) + " is already device memory, which the host cannot read; give the member keep()");
}

/// How many of the bytes may be used. Unless the walk is tolerant it is all of them, or an error.
std::size_t checking_visitor::admit(const std::byte* slot, address target, std::size_t size, bool writable) {
  if (settings.replaying) return size;
  if (settings.bounds == nullptr) {
    require_host_memory(slot, target);
    if (target + size < target) refuse(slot, errc::bad_pointer, address_text(target) + " is not an address; set it");
  } else if (const std::size_t held = settings.bounds->held_from(target); held < size) {
    require_host_memory(slot, target);
    refuse(slot, errc::shape_changed,
           "it now leads to " + size_text(size) + " at " + address_text(target) + ", of which the image holds " +
               size_text(held) + "; call rebuild()");
    size = held;
  }
  if (settings.mappings == nullptr) return size;
  const bool readable = settings.mappings->accessible_from(target, false) >= size;
  if (readable && (!writable || settings.mappings->accessible_from(target, true) >= size)) return size;
  // Even a tolerant walk stops here, since its caller is about to touch the block.
  frame_visitor::refuse(slot, errc::bad_pointer,
                        "the " + size_text(size) + " at " + address_text(target) +
                            (readable ? " are read-only, and pull() would write them; add .in()"
                                      : " are not all mapped; is the pointer set, and the count right?"));
  return 0;
}

void checking_visitor::add_scratch(const reference& pointer, std::size_t size, std::size_t alignment) {
  if (settings.bounds != nullptr && !settings.replaying &&
      size > settings.bounds->scratch_for(home(pointer.slot)).size()) {
    refuse(pointer.slot, errc::shape_changed,
           "the image has no room for " + size_text(size) + " of scratch here; call rebuild()");
  }
  review(add(pointer.slot, edge_kind::scratch, 0, size, flags_of(pointer.traits), flow::none, alignment));
  met_scratch_ = true;
}

void checking_visitor::add_elements(const reference& pointer, range bytes, access_mode reached) {
  const view& type = *pointer.elements;
  if (storage == nullptr || bytes.empty() || bytes.size() < type.extent) return;
  add_child(pointer, bytes.begin, (bytes.size() - type.extent) / type.size + 1, reached);
}

void checking_visitor::on_reference(const reference& pointer) {
  const slot_trait traits = pointer.traits;
  const bool has_capacity = has(traits, slot_trait::capacity);
  std::size_t live = 0;
  std::size_t room = 0;
  if (pointer.target != 0 || has(traits, slot_trait::scratch)) {
    live = bytes_in(pointer, pointer.size, "count");
    room = has_capacity ? bytes_in(pointer, pointer.capacity, "capacity") : live;
  }
  if (live > room) {
    refuse(
        pointer.slot, errc::bad_count,
        "the count is " + count_text(pointer.size) + ", which exceeds the capacity of " + count_text(pointer.capacity));
  }
  const std::size_t alignment = alignment_of(pointer);
  if (storage != nullptr && room != 0) note_use(pointer.elements);
  if (has(traits, slot_trait::scratch)) return add_scratch(pointer, room, alignment);
  if (has(traits, slot_trait::unbounded)) {
    const bool held_ends =
        settings.bounds != nullptr && settings.bounds->held_from(pointer.target) < live + pointer.elements->size;
    refuse(pointer.slot, held_ends ? errc::shape_changed : errc::bad_pointer,
           "there is no terminator in the " + size_text(live) + " at " + address_text(pointer.target) +
               (held_ends ? " that the image holds; call rebuild()" : " that can be read; end it, or give a count"));
  }

  const access_mode reached = mode_below(traits);
  const flow flows = flows_of(pointer, reached);
  if (room != 0) room = admit(pointer.slot, pointer.target, room, has(flows, flow::back));
  live = std::min(live, room);
  if (room != 0 && settings.bounds != nullptr && !settings.tolerant &&
      !settings.bounds->keeps_alignment(pointer.target, alignment, has(traits, slot_trait::aligned))) {
    refuse(pointer.slot, errc::shape_changed,
           "the image does not hold this block at a multiple of " + std::to_string(alignment) + "; call rebuild()");
  }

  const bool has_slot = !has(traits, slot_trait::no_slot);
  const edge_flag flags = flags_of(traits) | only_if(!has_slot && has(traits, slot_trait::part), edge_flag::glued);
  const auto add_block = [&](edge_kind kind, std::size_t size, flow block_flows) {
    edge& added = add(pointer.slot, kind, pointer.target, size, flags, block_flows, alignment);
    review(added);
    return std::size_t{added.size};
  };
  live = add_block(kind_of_followed(traits), live, flows);
  if (has_capacity && room != 0) room = add_block(edge_kind::block, room, (flows & ~flow::send) | flow::spare);

  if (!pointer.elements->structured) return;
  add_elements(pointer, {pointer.target, pointer.target + live}, reached);
  if (has_capacity) add_elements(pointer, {pointer.target + live, pointer.target + room}, reached | access_mode::spare);
}

}  // namespace ferry::detail
