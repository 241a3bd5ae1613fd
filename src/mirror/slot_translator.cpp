#include "mirror/slot_translator.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {

address host_pointer_for(const address_map& image, address slot, address on_device) {
  if (const std::optional<address> host = image.to_host(on_device)) return *host;
  throw slot_error{errc::foreign_pointer,
                   slot,
                   {},
                   "a kernel aimed it at " + address_text(on_device) +
                       ", which is outside the mirrored blocks or in scratch memory; give the member keep() if it is "
                       "to hold a device address, or use ferry::fetch for what a kernel allocates"};
}

address host_function_for(code_map& code, const code_table& table, address slot, address on_device) {
  if (const std::optional<address> host = code.to_host(table, on_device)) return *host;
  throw slot_error{errc::unknown_function,
                   slot,
                   {},
                   "a kernel set it to " + address_text(on_device) +
                       ", which is not one of the functions listed; add it to function<...>()"};
}

void slot_translator::translate(const job& work, std::vector<edit>& edits) {
  job_ = &work;
  edits_ = &edits;
  to_offset_ = image_.plan.offset_of(work.elements.first) - work.elements.first;
  const view& type = *work.elements.seen_as;
  const frame wanted = work.elements.clipped_to(work.wanted);
  for (frame element = wanted; element.first < wanted.bytes().end; element.first += type.size) {
    element.elements = 1;
    const std::byte* raw = work.raw + (element.first - work.elements.first);
    const bool untouched =
        element.is_spare() && std::all_of(raw, raw + type.extent, [](std::byte b) { return b == std::byte{0}; });
    if (untouched && type.dynamic) continue;  // its rules may not be ready for an element that holds nothing
    const std::byte* seen = make_readable(element, raw);
    raw_distance = static_cast<std::ptrdiff_t>(address_of(raw) - address_of(seen));
    run(element, work.wanted, seen);
  }
}

/// A rule may read through a pointer, so every word that could be one is translated. Rules only read this copy.
const std::byte* slot_translator::make_readable(const frame& element, const std::byte* raw) {
  const view& type = *element.seen_as;
  std::byte* const copy = aligned_room(readable_, type.size, type.alignment);
  std::memcpy(copy, raw, type.extent);
  const std::size_t stride = type.alignment < sizeof(address) ? 1 : sizeof(address);
  for (std::size_t at = 0; at + sizeof(address) <= type.extent; at += stride) {
    address word = 0;
    std::memcpy(&word, raw + at, sizeof word);
    if (word < 64 * kib) continue;
    std::optional<address> host = image_.to_host(word);
    if (!host && type.alignment >= sizeof(address)) host = code_.known_vtable_to_host(word);
    if (host) std::memcpy(copy + at, &*host, sizeof word);
  }
  const range bytes = element.bytes();
  patch_cursor(job_->recorded, bytes.begin + to_offset_)
      .for_each_in({bytes.begin + to_offset_, bytes.end + to_offset_}, [&](const patch& p) {
        const range part = range{p.offset - to_offset_, p.offset - to_offset_ + p.size} & bytes;
        const std::size_t at = part.begin - bytes.begin;
        if (part.size() == p.size && p.is_intact(raw + at)) std::memcpy(copy + at, bytes_at(part.begin), part.size());
      });
  return copy;
}

/// A vector's two ends share a patch, and each is given its half.
std::optional<patch> slot_translator::recorded_at(address slot) const noexcept {
  const std::uint64_t offset = slot + to_offset_;
  const auto next = std::ranges::partition_point(job_->recorded, [&](const patch& p) { return p.offset < offset; });
  const bool starts_here = next != job_->recorded.end() && next->offset == offset;
  if (!starts_here && next == job_->recorded.begin()) return std::nullopt;
  patch found = starts_here ? *next : next[-1];
  const bool holds_ends = found.kind == patch_kind::frozen && found.size == 2 * sizeof(address);
  if (holds_ends) found.size = sizeof(address);
  return starts_here || (holds_ends && found.offset + sizeof(address) == offset) ? std::optional(found) : std::nullopt;
}

void slot_translator::keep_host_value(const slot_found& slot) {
  const range bytes = range{slot.where, slot.where + slot.size} & job_->wanted;
  for (address at = bytes.begin; at < bytes.end; at += sizeof(address)) {
    edit kept{at, 0, static_cast<std::uint8_t>(std::min(sizeof(address), bytes.end - at))};
    std::memcpy(&kept.value, bytes_at(at), kept.size);
    edits_->push_back(kept);
  }
}

/// A container keeps the host's words, so one must have been there on the host, if only skipped.
void slot_translator::refuse_if_new(const slot_found& slot) const {
  const std::uint64_t offset = slot.where + to_offset_;
  const auto sent =
      std::ranges::partition_point(job_->recorded, [&](const patch& p) { return p.in_image().end <= offset; });
  if (sent != job_->recorded.end() && sent->offset <= offset && sent->kind <= patch_kind::frozen) return;
  throw slot_error{errc::shape_changed,
                   slot.where,
                   {},
                   "a kernel changed a tag to select a container, or an object with a vtable, that the host does not "
                   "have; make that change on the host, and call rebuild()"};
}

void slot_translator::on_slot(const slot_found& slot) {
  if (slot.kind == slot_kind::kept || !job_->wanted.overlaps({slot.where, slot.where + slot.size})) return;
  const bool is_function = slot.kind == slot_kind::code && slot.table->functions != nullptr;
  const bool is_frozen = has(slot.traits, slot_trait::frozen) || (slot.kind == slot_kind::code && !is_function);
  if (is_frozen && job_->has_record) refuse_if_new(slot);
  const std::optional<patch> recorded = recorded_at(slot.where);
  const bool is_word = slot.size == sizeof(address) && job_->wanted.contains({slot.where, slot.where + slot.size});
  const address value = is_word ? load(slot.bytes) : 0;
  if (recorded && (!recorded->conditional || (is_word && recorded->size == slot.size && recorded->value == value)))
    return;

  const bool is_free = slot.kind == slot_kind::pointer && !has(slot.traits, slot_trait::frozen | slot_trait::scratch);
  if (!is_word || (!is_function && !is_free)) {
    // A kernel that turns a `when` off may clear its pointer too.
    const bool was_pointer = is_word && recorded && recorded->kind >= patch_kind::link;
    if (const std::optional<address> host = was_pointer ? image_.to_host(value) : std::nullopt) {
      return edits_->push_back({slot.where, *host});
    }
    return keep_host_value(slot);
  }
  if (is_function) return edits_->push_back({slot.where, host_function_for(code_, *slot.table, slot.where, value)});
  if (value != 0) {
    const patch_kind way = has(slot.traits, slot_trait::link)     ? patch_kind::link
                           : has(slot.traits, slot_trait::single) ? patch_kind::one
                                                                  : patch_kind::many;
    return edits_->push_back({slot.where, host_pointer_for(image_, slot.where, value), sizeof value, way});
  }
  if (!job_->host_is_live) return;
  // A pointer with a count of zero was null on the device all along, and keeps whatever it holds on the host.
  address on_host = 0;
  std::memcpy(&on_host, bytes_at(slot.where), sizeof on_host);
  if (on_host != 0 && image_.to_device(on_host) == 0) keep_host_value(slot);
}

}  // namespace ferry::detail
