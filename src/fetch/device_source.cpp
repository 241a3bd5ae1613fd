#include "fetch/device_source.hpp"

#include "fetch/pointer_chains.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"
#include "walk/walk.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// A narrow level waits for the round trip and not for the bytes, so it also takes its neighbours, up to this size. A
/// list in one allocation then takes few trips.
constexpr std::size_t narrow_read_ahead = 32 * kib;

/// A search that has gone further than this is remembered by its start.
constexpr std::size_t short_search = 2 * least_page;

vtable_lookup unknown_vtable() {
  return {0,
          refusal{errc::unknown_type,
                  "its vtable is not that of a class that ferry knows on this GPU; was the object made on the host "
                  "and copied as bytes? If not, list its class in FERRY_DERIVED, and mirror one object of that class "
                  "first"}};
}

/// Checks an object's other vtable pointers, given the host's value for its first. On both sides they keep their
/// distances from that one. An object of another class is left for the walk to refuse.
vtable_lookup check_other_vtables(const std::byte* object, const code_table& table, address on_host) {
  const vtable_facts* const known = __atomic_load_n(&table.vtable, __ATOMIC_ACQUIRE);
  if (known == nullptr || known->pointers.front().value != on_host) return {on_host};
  for (const vtable_facts::pointer& each : known->pointers) {
    if (load_word(object + each.offset) - load_word(object) == each.value - on_host) continue;
    return {0, refusal{errc::unknown_type, "the vtable pointer of its base at offset " + std::to_string(each.offset) +
                                               " is not its class's; was it overwritten, or copied from the host?"}};
  }
  return {on_host};
}

}  // namespace

device_source::device_source(device_context& device, stream on, const mapping_probe& mappings)
    : host_memory(mappings, reading::in_rounds),
      device_(device),
      allocations_(device, mappings),
      copies_(device, on, allocations_),
      inputs_(allocations_, copies_, mappings, device.code()) {
  device.require_ready(on);
  device.device().wait(on);  // memory that the stream has yet to allocate cannot be classified
}

object_graph device_source::walk_from(const roots& from, const context& objects) {
  frame holder = root_frame(from.where(), from.seen_as());
  holder.reached_as = access_mode::in;  // nothing is written back
  for (;;) {
    object_graph walked = walk({{&holder, 1}}, *this, {objects, on_flaw::collect});
    if (inputs_.have_settled(walked)) return walked;
  }
}

range device_source::usable_around(range block) const {
  const auto [known, in] = allocations_.find(block.begin);
  if (!in->is_readable()) return {};
  return {known.begin, std::max(known.end, std::min(block.end, in->bounds.end))};
}

refusal device_source::explain(const reference& pointer, range block, std::size_t /*usable*/) const {
  const allocation_info& in = allocations_.at(block.begin);
  if (!in.kernels_can_read()) return in.why_unreadable(block.begin);
  const std::string shortage = in.shortage_of(block);
  if (has(pointer.traits, slot_trait::single))
    return {errc::bad_pointer, "the object takes " + shortage + ", and for this type?"};
  const std::string given = has(pointer.traits, slot_trait::capacity)
                                ? "the capacity is " + count_text(pointer.capacity)
                                : "the count is " + count_text(pointer.size);
  return {errc::bad_count, given + ", which takes " + shortage + ", and the count in elements?"};
}

std::span<const std::byte> device_source::searchable(address first) const {
  allocation_info& in = allocations_.at(first);
  if (in.is_read_in_place()) return {bytes_at(first), in.bounds.end - first};
  const auto longer = long_searches_.find(first);
  const std::size_t size =
      copies_.arrived_of(in, {first, first + (longer != long_searches_.end() ? longer->second : short_search)});
  return {size != 0 ? copies_.at(first).seen : nullptr, size};
}

std::optional<refusal> device_source::search_further(range searched) const {
  const allocation_info& in = allocations_.at(searched.begin);
  if (in.is_readable() && searched.end < in.bounds.end) return std::nullopt;
  if (!in.kernels_can_read()) return in.why_unreadable(searched.begin);
  return refusal{errc::bad_pointer, "there is no terminator in the " + size_text(searched.size()) + " allocated at " +
                                        address_text(searched.begin) + "; was it left out of the copy?"};
}

void device_source::extend_searches(const object_graph& walking, std::span<const range> searched) {
  for (const range bytes : searched) {
    // With no terminator so far, one more byte must be there. In the kernels' heap nothing more is certain.
    const bool is_in_heap = allocations_.at(bytes.begin).kind == address_kind::kernel_heap;
    const std::size_t size = is_in_heap || bytes.empty() ? align_up(bytes.end + 1, least_page) - bytes.begin
                                                         : 8 * std::max(bytes.size(), least_page / 4);
    if (size > short_search) long_searches_[bytes.begin] = std::max(long_searches_[bytes.begin], size);
    copies_.claim({bytes.begin, bytes.begin + size}, pages_);
  }
  if (has_met_device_vtables_ && !copies_.keeps_seen_copies()) {
    copies_.keep_seen_copies();
    claim_frames(walking, {0, walking.frames.size()}, least_page, pages_);  // those that were read in place
  }
  copies_.download(pages_);
}

vtable_lookup device_source::vtable_of(address object) const {
  allocation_info& in = allocations_.at(object);
  if (!in.is_read_in_place() && copies_.arrived_of(in, {object, object + 1}) == 0) return {};
  const address vtable = load_word(copies_.at(object).raw);
  if (has_host_vtables(in)) return check_vtable(object, vtable);
  const std::optional<address> on_host = device_.code().known_vtable_to_host(vtable);
  return on_host ? vtable_lookup{*on_host} : unknown_vtable();
}

vtable_lookup device_source::adopt_vtables(address object, const code_table& table) const {
  constexpr std::size_t vtable_reach = 64 * kib;  // a class's other vtables follow its first
  const element_bytes copies = copies_.at(object);
  const address primary = load_word(copies.raw);
  if (primary == 0 || has_host_vtables(allocations_.at(object))) {
    const vtable_lookup found = check_vtable(object, primary);
    return found.problem ? found : check_other_vtables(copies.raw, table, primary);
  }
  const std::optional<address> on_host = device_.code().to_host(table, primary);
  if (!on_host) return unknown_vtable();
  if (!copies_.keeps_seen_copies()) {
    has_met_device_vtables_ = true;
    return {};
  }
  for (std::size_t at = 0; at + sizeof(address) <= table.object_size; at += sizeof(address)) {
    const address candidate = load_word(copies.raw + at);
    if (candidate - primary >= vtable_reach) continue;
    const std::optional<address> wanted = device_.code().to_host(table, candidate);
    // Another thread may be visiting the same object through another view.
    const std::atomic_ref seen(*reinterpret_cast<address*>(const_cast<std::byte*>(copies.seen + at)));
    for (address old = seen; wanted && old != *wanted && !seen.compare_exchange_weak(old, *wanted);) continue;
  }
  return check_other_vtables(copies.raw, table, *on_host);
}

std::optional<address> device_source::code_on_host(const code_table& table, address value) const {
  return device_.code().to_host(table, value);
}

bool device_source::is_in_place(range bytes) const {
  const allocation_info& in = *allocations_.find(bytes.begin, allocation_table::certainty::perhaps_a_number).in;
  return in.is_read_in_place() && in.bounds.contains(bytes);
}

std::optional<broken_chain> device_source::check_rule(const site& entry, const std::byte* self) const {
  return find_broken_chain(entry, self, [&](const std::byte* slot) { return inputs_.check_seen_pointer(slot); });
}

void device_source::claim_frames(const object_graph& walking, range frames, std::size_t read_ahead,
                                 device_copies::page_list& pages) const {
  range claimed;
  for (std::size_t index = frames.begin; index != frames.end; ++index) {
    const frame& next = walking.frames[index];
    const range bytes = next.bytes();
    if (claimed.contains(bytes) || next.holds_root() || next.is_spare()) continue;
    if (claimed = copies_.whole_chunk_at(bytes.begin); claimed.contains(bytes)) continue;
    const allocation_info& in = allocations_.at(bytes.begin);
    const std::size_t unit = in.kind == address_kind::device ? read_ahead : least_page;
    claimed = range{bytes.begin / unit * unit, align_up(bytes.end, unit)} & in.bounds;
    copies_.claim(claimed, pages);
  }
}

void device_source::prepare(const object_graph& walking, range frames) {
  const trace_range traced("ferry: prepare a level");
  if (frames.begin == 0) inputs_.start_walk();
  const std::size_t tasks = tasks_for(frames.size());
  if (tasks == 1) {
    claim_frames(walking, frames, frames.size() <= 256 ? narrow_read_ahead : least_page, pages_);
  } else {
    std::vector<device_copies::page_list> lists(tasks);
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const range share = share_of(frames.size(), tasks, task);
      claim_frames(walking, {frames.begin + share.begin, frames.begin + share.end}, least_page, lists[task]);
    });
    for (const device_copies::page_list& list : lists) pages_.insert(pages_.end(), list.begin(), list.end());
  }
  copies_.download(pages_);
  const frame& last = walking.frames[frames.end - 1];
  if (!last.holds_root()) to_copies_ = address_of(copies_.at(last.first).raw) - last.first;
}

void device_source::prepare_turn(const object_graph& walking, std::span<const waiting_frame> frames,
                                 std::span<const waiting_entry> entries) {
  inputs_.prepare_turn(walking, frames, entries);
}

}  // namespace ferry::detail
