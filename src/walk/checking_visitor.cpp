#include "walk/checking_visitor.hpp"

#include "support/sort.hpp"
#include "support/text.hpp"
#include "walk/path.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

constexpr std::size_t most_alignment = 1024 * mib;

/// Each takes an edge.
constexpr std::size_t most_pitched_rows = std::size_t{1} << 26U;

/// The bits of an address that can be kept clear: the low ones by alignment, and those above any address.
constexpr address low_flag_bits = 0xFFF;
constexpr address high_flag_bits = address{0xFFFF} << 48U;

struct outer_is_flawed {};

}  // namespace

bool checking_visitor::run_from_start(const frame& which, range window, element_bytes elements) {
  for (refused_readers_.clear();; refused_readers_.push_back(readers_[*running_reader_])) {
    edge_count_ = 0;
    forget_children();
    flaws_.clear();
    spare_arrays_.clear();
    searches_.clear();
    waiting_entries_.clear();
    readers_.clear();
    running_reader_.reset();
    flawed_element_.reset();
    in_order_ = true;
    flaw_pending_ = false;
    staged = arrives_in_rounds() || only_outlines();
    try {
      return which.is_spare() || run(which, window, elements);
    } catch (const outer_is_flawed&) {
      continue;
    }
  }
}

bool checking_visitor::evaluate(const frame& which, range window, element_bytes elements) {
  const bool reached = run_from_start(which, window, elements);
  if (which.is_spare()) return true;
  const bool needs_every_table = policy.flaws == on_flaw::raise || policy.compare_with != nullptr;
  if (!reached && needs_every_table && policy.depth == walk_depth::all) {
    throw slot_error{errc::shape_changed,
                     which.first,
                     {},
                     "the table that holds this element was moved or shortened; push its owner, or everything, first"};
  }
  if (!in_order_) sort_edges(which);
  if (policy.compare_with == nullptr || !reached || !which.seen_as->dynamic) return reached;
  if (std::optional<slot_error> problem = policy.compare_with->review_slots(which, edges(), window)) {
    problem->members = members_at(which, problem->slot, {policy.objects, &source});
    throw std::move(*problem);
  }
  return true;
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

std::size_t checking_visitor::element_of(const std::byte* slot) const noexcept {
  return (home(slot) - current().first) / current().seen_as->size;
}

/// An entry whose rule must not run is outlined instead, so that its slot is still known.
bool checking_visitor::admits(const entry_preview& entry) {
  if (!in_frame(entry.slot)) return admits_on_the_way(entry);
  if (arrives_in_rounds()) return has_its_turn(entry);
  outlining = only_outlines() || (entry.has_expression && flawed_element_ == element_of(entry.slot));
  return !outlining || !entry.dynamic || !entry.has_expression;
}

/// Such an entry may tell a small buffer by comparing a pointer with a member's address, so it needs both translated.
bool checking_visitor::points_into(range element, const entry_preview& entry) const noexcept {
  if (!entry.dynamic || !entry.has_expression) return false;
  if (entry.is_pointer) return element.contains(load(entry.slot));
  for (address at = element.begin; at + sizeof(address) <= element.end; at += sizeof(address)) {
    if (element.contains(load(bytes_at(at) - home_distance))) return true;
  }
  return false;
}

/// An element stops taking turns once a flaw is known to lie behind it. The entries that ran until then still run.
bool checking_visitor::has_its_turn(const entry_preview& entry) {
  running_reader_.reset();
  if (!entry.reads_through_pointers && !entry.dynamic) return true;
  const view& type = *current().seen_as;
  const address first = current().first + element_of(enclosing->object) * type.size;
  const range element{first, first + type.data_size};
  if (!entry.reads_through_pointers && !points_into(element, entry)) return true;

  const auto rank = static_cast<std::size_t>(std::ranges::find(readers_, current_entry()) - readers_.begin());
  if (rank == readers_.size()) readers_.push_back(current_entry());
  if (entry.is_pointer && load(entry.slot) == 0) return true;  // its rule is not evaluated
  if (std::ranges::count(refused_readers_, current_entry()) != 0) return false;
  const std::size_t turns_lost = source.turns_since_flawed(element);
  if (rank + turns_lost < turn) return running_reader_ = rank, can_run_rule(entry);
  if (turns_lost == 0) {
    waiting_entries_.push_back({element, entry.is_pointer ? home(entry.slot) : 0,
                                std::min(type.alignment, sizeof first), current_entry()->rule,
                                entry.leads_to_pointers});
  }
  return false;
}

/// The flaw is named after the pointer that the rule cannot follow.
bool checking_visitor::can_run_rule(const entry_preview& entry) {
  const site& own = *current_entry();
  if (!entry.reads_through_pointers) return true;
  const std::optional<broken_chain> broken = source.check_rule(own, enclosing->object);
  if (!broken) return true;
  const site pointer{own.owner, broken->members.c_str()};
  const step to_pointer{trail->up, &pointer, 0};
  const scoped named(trail, &to_pointer);
  refuse(entry.slot, broken->why);
  flaw_pending_ = false;  // the entry makes no edge
  return false;
}

void checking_visitor::on_outer(range object) {
  if (running_reader_ && *running_reader_ + source.turns_since_flawed(object) >= turn) throw outer_is_flawed{};
}

inline edge& checking_visitor::add(const std::byte* slot, edge_kind kind, address target, std::size_t size,
                                   edge_flag flags, flow flows, std::size_t alignment) {
  if (edge_count_ == edges_.size()) edges_.resize(2 * edge_count_ + 8);
  const address where = home(slot);
  if (edge_count_ != 0 && edges_[edge_count_ - 1].slot > where) in_order_ = false;
  flags |= only_if(std::exchange(flaw_pending_, false), edge_flag::flawed);
  searched_ = false;
  edge& added = edges_[edge_count_++];
  added.slot = where;
  added.target = target;
  added.set(edge::pack(size, kind, alignment, flows, flags));
  added.entry = current_entry();
  traits_seen_ |= graph_traits_of(kind, flows, flags, alignment);
  return added;
}

void checking_visitor::review(edge& found) {
  if (policy.compare_with == nullptr) return;
  const std::string problem = policy.compare_with->review(found);
  if (!problem.empty()) throw slot_error{errc::shape_changed, found.slot, members(), problem};
}

void checking_visitor::refuse(const std::byte* slot, errc code, std::string_view problem) {
  if (policy.flaws == on_flaw::raise || !in_frame(slot)) return frame_visitor::refuse(slot, code, problem);
  if (policy.flaws == on_flaw::collect) flaws_.push_back({code, home(slot), members(), std::string(problem)});
  traits_seen_ |= graph_trait::flawed;
  flaw_pending_ = staged = true;
  if (code != errc::unknown_function) flawed_element_ = element_of(slot);
}

void checking_visitor::refuse(const std::byte* slot, const refusal& why) {
  why.fatal ? frame_visitor::refuse(slot, why.code, why.problem) : refuse(slot, why.code, why.problem);
}

void checking_visitor::link(const std::byte* slot, slot_trait traits, std::size_t alignment) {
  if (!in_frame(slot)) return;
  const address target = load(slot);
  review(has(traits, slot_trait::scratch) ? add(slot, edge_kind::scratch, 0, 0, flags_of(traits))
                                          : add(slot, kind_of_unfollowed(target, traits), target, 0, flags_of(traits),
                                                flows_of_link(traits, reached_as), alignment));
  add_displacement(slot);
}

bool checking_visitor::admits_displaced() {
  if ((displaced.flag_mask & ~(low_flag_bits | high_flag_bits)) == 0) return true;
  frame_visitor::refuse(displaced.slot, errc::unsupported,
                        "the mask of tagged() is " + address_text(displaced.flag_mask) +
                            ", but only the lowest 12 bits and the highest 16 can hold flags; give the mask of the "
                            "flags, not that of the address");
  return false;
}

/// Comes straight after the slot's own edge.
inline void checking_visitor::add_displacement(const std::byte* slot) {
  if (slot != displaced.slot) return;
  edge& added =
      add(slot, edge_kind::displacement, load_word(slot + raw_distance) - displaced.target, 0, edge_flag::none);
  added.flag_mask = displaced.flag_mask;
  review(added);
}

void checking_visitor::blank(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot) || size == 0) return;
  review(add(slot, edge_kind::blank, 0, size, edge_flag::none));
}

void checking_visitor::constant(const std::byte* slot, std::size_t size) {
  if (!in_frame(slot)) return;
  address value = 0;
  std::memcpy(&value, slot + raw_distance, size);
  review(add(slot, edge_kind::constant, value, size, edge_flag::frozen));
}

void checking_visitor::code(const std::byte* slot, const code_table& table) {
  if (!in_frame(slot)) return;
  const std::optional<address> value = code_on_host(slot, table);
  if (!value) {
    refuse(slot, errc::unknown_function,
           "it holds " + address_text(load(slot)) + ", which is not one of the functions listed" +
               (arrives_in_rounds() ? "; is it a host function's address? If not," : ";") +
               " add it to function<...>()");
    return blank(slot, sizeof(address));
  }
  edge& added = add(slot, edge_kind::code, *value, 0, only_if(table.functions == nullptr, edge_flag::frozen));
  added.code = &table;
  review(added);
}

void checking_visitor::inline_block(const std::byte* first, std::size_t size, slot_trait traits) {
  const flow excluded = flows_excluded_from_inline(traits);
  if (in_frame(first) && excluded != flow::none)
    add(first, edge_kind::exclusion, home(first), size, edge_flag::none, excluded);
}

std::span<const std::byte> checking_visitor::searchable(const std::byte* /*slot*/, address target) {
  searched_ = true;
  return source.searchable(target);
}

address checking_visitor::vtable_at(const std::byte* slot, address target) {
  static constexpr view first_word{"vtable pointer", sizeof(address), sizeof(address), sizeof(address), 1,
                                   nullptr,          false,           false,           false,           false};
  const reference pointer{slot, target, &first_word, {1}, {}, {}, 0, slot_trait::single};
  if (!in_frame(slot) || is_new_in_replay(slot, target) || usable_part(pointer, sizeof(address)) != sizeof(address))
    return 0;
  const vtable_lookup found = source.vtable_of(target);
  if (found.problem) refuse(slot, *found.problem);
  if (found.on_host == 0 && !found.problem) wait_for_more({target, target});
  return found.on_host;
}

/// A count that is truncated becomes none if it is negative, and otherwise the most there can be.
std::size_t checking_visitor::bytes_in(const reference& pointer, const count& elements, const char* noun) {
  const view& type = *pointer.elements;
  std::size_t size = 0;
  const bool overflows = __builtin_mul_overflow(elements.bits, type.size, &size);
  if (!elements.negative && !overflows) {
    const bool is_scratch = has(pointer.traits, slot_trait::scratch);
    if (size <= most_host_bytes || (is_scratch && size <= source.most_scratch_bytes())) {
      const bool is_single = has(pointer.traits, slot_trait::single) && !is_scratch;
      return size == 0 ? 0 : size - (type.size - (is_single ? type.data_size : type.extent));
    }
  }
  const std::string problem = std::string("the ") + noun + " is " + count_text(elements);
  refuse(pointer.slot, errc::bad_count,
         elements.negative ? problem + "; it must not be negative"
                           : problem + ", and that many elements of " + size_text(type.size) +
                                 " exceed the machine's memory; is it set, and is it in elements, not bytes?");
  return elements.negative || policy.flaws == on_flaw::collect ? 0 : most_host_bytes / type.size * type.size;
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

/// How many of the bytes may be used. If flaws are raised it is all of them, or an error.
std::size_t checking_visitor::usable_part(const reference& pointer, std::size_t size) {
  const std::size_t usable = usable_from(pointer.target, size);
  if (usable != size) {
    refuse(pointer.slot, source.explain(pointer, {pointer.target, pointer.target + size}, usable));
    return policy.flaws == on_flaw::truncate ? usable : 0;
  }
  // What lies in its owner, as a flexible array in a packed struct does, is as aligned as that lets it be.
  const bool lies_in_owner = has(pointer.traits, slot_trait::no_slot) && has(pointer.traits, slot_trait::owned);
  if (pointer.target % pointer.elements->alignment == 0 || lies_in_owner) return size;
  refuse(pointer.slot, errc::bad_alignment,
         address_text(pointer.target) + " is not a multiple of " + std::to_string(pointer.elements->alignment) +
             ", as its type needs, so a kernel would fault on it; align the memory, or point to a packed type");
  return policy.flaws == on_flaw::truncate ? size : 0;
}

/// The number of elements from the first row's start to the last one's end.
count checking_visitor::joined_rows(const reference& pointer) {
  const count rows = displaced.rows;
  if (rows.negative || (rows.bits > most_pitched_rows && displaced.pitch > pointer.size.bits)) {
    refuse(pointer.slot, errc::bad_count,
           "the number of rows is " + count_text(rows) + "; it must not be negative, nor over " +
               std::to_string(most_pitched_rows));
    return {};
  }
  if (rows.bits == 0 || pointer.size.bits == 0 || pointer.size.negative) return rows.bits == 0 ? count{} : pointer.size;
  count all;
  const bool overflows = __builtin_mul_overflow(rows.bits - 1, displaced.pitch, &all.bits) ||
                         __builtin_add_overflow(all.bits, pointer.size.bits, &all.bits);
  return overflows ? count{~std::uint64_t{0}} : all;
}

void checking_visitor::on_reference(const reference& pointer) {
  if (pointer.slot != displaced.slot || displaced.rows.bits == 1) return on_block(pointer);
  reference all_rows = pointer;
  all_rows.size = joined_rows(pointer);
  const bool has_gaps = displaced.pitch > pointer.size.bits && !has(pointer.traits, slot_trait::scratch);
  if (!has_gaps || pointer.target == 0) return on_block(all_rows);
  const std::size_t size = bytes_in(all_rows, all_rows.size, "extent of the rows");
  if (size == 0 || flaw_pending_) all_rows.size = {};
  on_block(all_rows.size.bits == 0 ? all_rows : pointer);
  if (all_rows.size.bits != 0) add_further_rows(pointer, size);
}

/// The first row has been added, and `size` is the extent of them all.
void checking_visitor::add_further_rows(const reference& first_row, std::size_t size) {
  const std::size_t pitch = displaced.pitch * first_row.elements->size;
  const std::size_t width = size - (displaced.rows.bits - 1) * pitch;
  const access_mode reached = mode_below(first_row);
  reference row = first_row;
  const address end = first_row.target + size;
  address sound_end = first_row.target;
  for (bool is_sound = flawed_element_ != element_of(row.slot); is_sound && row.target + width != end;) {
    row.target += pitch;
    is_sound = usable_part(row, width) == width;
    edge& added =
        add(row.slot, edge_kind::block, row.target, is_sound ? width : 0,
            flags_of(row.traits & ~slot_trait::aligned, reached), flows_of(row, reached), row.elements->alignment);
    // The second row and the bridge tell all about the others.
    if (row.target == first_row.target + pitch || !is_sound) review(added);
    if (is_sound) sound_end = row.target + width;
    add_elements(row, added.bytes(), reached);
  }
  review(add(row.slot, edge_kind::bridge, first_row.target, sound_end - first_row.target, edge_flag::none));
}

void checking_visitor::on_block(const reference& pointer) {
  const slot_trait traits = pointer.traits;
  std::size_t live = 0;
  std::size_t room = 0;
  if (pointer.target != 0 || has(traits, slot_trait::scratch)) {
    live = bytes_in(pointer, pointer.size, "count");
    room = has(traits, slot_trait::capacity) ? bytes_in(pointer, pointer.capacity, "capacity") : live;
  }
  if (live > room) {
    refuse(
        pointer.slot, errc::bad_count,
        "the count is " + count_text(pointer.size) + ", which exceeds the capacity of " + count_text(pointer.capacity));
  }
  const address low_flags = pointer.slot == displaced.slot ? displaced.flag_mask & low_flag_bits : 0;
  const std::size_t alignment = std::max(alignment_of(pointer), std::bit_ceil(low_flags + 1));
  if (storage != nullptr && room != 0) note_use(pointer.elements);
  if (has(traits, slot_trait::scratch)) {
    review(add(pointer.slot, edge_kind::scratch, 0, room, flags_of(traits), flow::none, alignment));
    return add_displacement(pointer.slot);
  }

  if (searched_ && !has(traits, slot_trait::text)) traits_seen_ |= graph_trait::reads_through_pointers;
  if (has(traits, slot_trait::unbounded)) {
    // Less than one more element may have been left to search.
    const range searched{pointer.target, pointer.target + source.searchable(pointer.target).size()};
    const bool has_more = searched.size() >= live + pointer.elements->size;
    const std::optional<refusal> why = has_more ? std::nullopt : source.search_further(searched);
    why ? refuse(pointer.slot, *why) : wait_for_more(searched);
    if (!why || policy.flaws == on_flaw::collect) room = 0;
  }
  if (room != 0) room = usable_part(pointer, room);
  add_block(pointer, std::min(live, room), room, alignment);
}

void checking_visitor::add_block(const reference& pointer, std::size_t live, std::size_t room, std::size_t alignment) {
  const slot_trait traits = pointer.traits;
  const access_mode reached = mode_below(pointer);
  const flow flows = flows_of(pointer, reached);
  const edge_flag flags = flags_of(traits, reached);
  const auto add_edge = [&](edge_kind kind, std::size_t size, flow its_flows) {
    edge& added = add(pointer.slot, kind, pointer.target, size, flags, its_flows, alignment);
    review(added);
    return std::size_t{added.size};
  };
  live = add_edge(kind_of_followed(traits), live, flows);
  if (!has(traits, slot_trait::no_slot)) add_displacement(pointer.slot);
  add_elements(pointer, {pointer.target, pointer.target + live}, reached);
  if (!has(traits, slot_trait::capacity) || room == 0) return;

  room = add_edge(edge_kind::block, room, flows_of_elements(*pointer.elements) | flow::spare);
  const range spare{pointer.target + live, pointer.target + room};
  if (has(flows, flow::any_back) && !spare.empty()) spare_arrays_.push_back({spare, pointer.elements});
  add_elements(pointer, spare, reached | access_mode::spare);
}

void checking_visitor::add_elements(const reference& pointer, range bytes, access_mode reached) {
  const view& type = *pointer.elements;
  if (storage == nullptr || !type.structured || bytes.empty() || bytes.size() < type.data_size) return;
  add_child(pointer, bytes.begin, (bytes.size() - type.data_size) / type.size + 1, reached);
}

}  // namespace ferry::detail
