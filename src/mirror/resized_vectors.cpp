#include "mirror/resized_vectors.hpp"

#include "core/clone_storage.hpp"
#include "mirror/planning.hpp"
#include "mirror/rest_of_image.hpp"
#include "mirror/slot_translation.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"
#include "walk/slot_visitor.hpp"
#include "walk/walk.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

namespace ferry::detail {
namespace {

/// Runs the description of the element that holds a vector, for the way to resize it.
class resizer_finder final : public slot_visitor {
 public:
  resizer_finder(const mirror_call& call, const future_host& future) : slot_visitor(call.objects(), &future) {}

  const resizer& find(const plan& next, const room& of) {
    found_ = nullptr;
    next.for_each_frame_in(of.slots(), [&](std::size_t index) {
      if (found_ == nullptr) run(next.walked().frames[index].clipped_to(of.slots()), of.slots());
    });
    FERRY_ASSERT(found_ != nullptr);
    return *found_;
  }

 private:
  void resizable(const std::byte* slot, const resizer& how) override {
    if (in_frame(slot)) found_ = &how;
  }

  const resizer* found_ = nullptr;
};

void store_word(address where, address value) noexcept { std::memcpy(bytes_at(where), &value, sizeof value); }

}  // namespace

resized_vectors::resized_vectors(const mirror_call& call, const coverage& what, const plan& next,
                                 const future_host& future)
    : call_(call), future_(future) {
  for (const scratch_link& one : future.links_into_scratch())
    require_pulled_too(one.start, next, [&] { return next.path_of(one.slot, call.names()); });
  find_changes(next);
  if (vectors_.empty()) return;
  std::ranges::sort(vectors_, {}, &resized::offset);
  download_appended(next);
  for (const auto& [slot, start, by] : future.links_into_scratch()) {
    if (const std::optional<address> host = final_address(start)) new_links_.push_back({slot, by.applied_to(*host)});
  }
  for (const resized& vector : vectors_) {
    if (vector.storage && vector.old.elements.begin != 0) movers_.push_back(&vector);
  }
  std::ranges::sort(movers_, {}, [](const resized* vector) { return vector->old.elements.begin; });
  if (!what.is_whole()) parts_.emplace();
  find_links(what, next);
  if (parts_) finish_parts();
  map_new_elements();
}

void resized_vectors::find_changes(const plan& next) {
  std::vector<room> rooms = rooms_in(next.walked());
  std::erase_if(rooms, [&](const room& one) {
    const segment* const holder = next.segment_at(one.slot);
    return !one.comes_back || holder == nullptr || !has(holder->flows, flow::back);
  });
  if (rooms.empty()) return;
  std::vector<range> slots(rooms.size());
  std::ranges::transform(rooms, slots.begin(), &room::slots);
  future_.reader().prefetch(slots);

  std::vector<address> linked;
  std::ranges::transform(future_.links_into_scratch(), std::back_inserter(linked), &scratch_link::start);
  std::ranges::sort(linked);

  resizer_finder finder(call_, future_);
  for (const room& one : rooms) {
    std::array<address, room::pointers> now{};
    future_.reader().read(one.slots(), reinterpret_cast<std::byte*>(now.data()));
    const std::span<const patch> sent = next.patches_in(call_.image().offsets_of(one.slots()));
    const address begin = sent.front().value;
    const address limit = sent.back().value;
    if (now[1] == begin + one.elements.size() && now[2] == limit) {
      if (!one.elements.empty() || begin == 0) continue;
      // No run translates the start of an empty vector, so one that a link leads to is taken for resized.
      empty_.emplace(begin, load_word(bytes_at(one.slot)));
      if (!std::ranges::binary_search(linked, begin)) continue;
    }

    const resizer& how = finder.find(next, one);
    const std::size_t stride = how.elements->size;
    const std::size_t size = now[1] - begin;
    const std::size_t refused = limit - now[2];
    if (size > limit - begin || size % stride != 0 || refused > most_bytes)
      throw error(errc::shape_changed, next.path_of(one.slot, call_.names()), container_changed());
    if (refused != 0) {
      const std::size_t held = (limit - begin) / stride;
      throw error(errc::overflow, next.path_of(one.slot, call_.names()),
                  "it has room for " + std::to_string(held) + " elements on the device, and kernels needed room for " +
                      std::to_string(held + refused) + "; raise its .capacity(), then push() and run them again");
    }
    const std::uint64_t offset = call_.image().scratch_for(one.scratch_slot()).begin;
    allocate(vectors_.emplace_back(one, &how, offset, begin, size, load_word(bytes_at(one.slot))), limit - begin);
  }
}

void resized_vectors::allocate(resized& vector, std::size_t room_size) const {
  const std::size_t capacity = load_word(bytes_at(vector.old.scratch_slot())) - vector.first;
  if (vector.size <= capacity) return;
  const view& elements = *vector.how->elements;
  const address slot = vector.old.slot;
  const std::size_t count = std::clamp(2 * capacity, vector.size, room_size) / elements.size;
  void* storage = allocate_in_clone(slot, count * elements.size, elements.alignment);
  if (storage == nullptr) storage = vector.how->allocate(bytes_at(slot), count);
  vector.storage = {static_cast<std::byte*>(storage), {vector.how, slot, count}};
  vector.first = address_of(vector.storage.get());
}

void resized_vectors::storage_deleter::operator()(std::byte* storage) const noexcept {
  if (!deallocate_in_clone(slot, storage)) how->deallocate(bytes_at(slot), storage, count);
}

void resized_vectors::download_appended(const plan& next) {
  std::vector<segment> wanted;
  for (resized& vector : vectors_) {
    const std::size_t old_size = vector.old.elements.size();
    if (vector.size <= old_size) continue;
    vector.appended = buffer<std::byte>(vector.size - old_size);
    wanted.emplace_back(address_of(vector.appended.data()), vector.offset + old_size, vector.appended.size(),
                        flow::back);
  }
  if (!wanted.empty())
    download(call_.device_side(), route(call_.device_side().to.device(), wanted, {flow::back}, direction::down));
  std::ranges::sort(vectors_, {}, &resized::on_device);
  for (const resized& vector : vectors_) {
    if (vector.how->elements->structured) translate_appended(vector, next);
  }
}

void resized_vectors::translate_appended(const resized& vector, const plan& next) const {
  const view& type = *vector.how->elements;
  const address copy = address_of(vector.appended.data());
  parallel_shares(vector.appended.size() / type.size, [&](range share) {
    std::optional<slot_visitor> slots;
    const auto translate = [&](const slot_found& slot) {
      const auto note_unlike_host = [&] {
        const std::uint64_t offset = vector.offset + vector.old.elements.size() + (slot.where - copy);
        const std::lock_guard lock(mutex_);
        unlike_host_.push_back({offset, offset + slot.size});
      };
      if (slot.kind == slot_kind::blank && !is_zero({slot.bytes, slot.size})) {
        note_unlike_host();
        std::memset(bytes_at(slot.where), 0, slot.size);
      }
      if (slot.kind != slot_kind::pointer && slot.kind != slot_kind::code) return;
      const address value = slots->load(slot.bytes);
      const address displaced_by = load_word(slot.bytes) - value;
      const address flags =
          slots->displaced.slot == slot.bytes ? load_word(slot.bytes) & slots->displaced.flag_mask : 0;
      const std::optional<address> host = slot.kind == slot_kind::code
                                              ? call_.device_side().to.code().to_host(*slot.table, value)
                                              : final_address(value);
      const auto path = [&] {
        const std::size_t index = (vector.old.elements.size() + (slot.where - copy)) / type.size;
        return next.path_of(vector.old.slot, call_.names()) + "[" + std::to_string(index) + "]" + slots->members();
      };
      if (host || call_.image().in_scratch(value)) {
        if (!host) require_pulled_too(value, next, path);
        if (value != 0 && host.value_or(0) == 0) note_unlike_host();
        return store_word(slot.where, host.value_or(0) != 0 ? *host + displaced_by : flags);
      }
      if (slot.kind == slot_kind::pointer && call_.image().may_be_vacated(value))
        throw error(errc::shape_changed, path(), reaches_dropped_memory());
      throw error(slot.kind == slot_kind::code ? errc::unknown_function : errc::foreign_pointer, path(),
                  "a kernel appended it with the value " + address_text(value) +
                      ", which is nothing that the structure has; set each pointer of a new element, or null it");
    };
    slots.emplace(call_.objects(), nullptr, slot_handlers{.on_slot = translate});
    for (std::size_t index = share.begin; index != share.end; ++index)
      slots->run(root_frame(copy + index * type.size, type));
  });
}

/// The host address that a device address stands for once the vectors have moved.
std::optional<address> resized_vectors::final_address(address on_device) const {
  const auto after = std::ranges::upper_bound(vectors_, on_device, {}, &resized::on_device);
  if (after != vectors_.begin() && on_device - after[-1].on_device <= after[-1].size)
    return after[-1].first + (on_device - after[-1].on_device);
  if (const auto empty = empty_.find(on_device); empty != empty_.end()) return empty->second;
  const std::optional<address> host = call_.image().to_host(on_device);
  if (const address flipped = flip_empty_pointer(on_device); flipped < on_device && future_.is_empty_pointer(flipped))
    return flipped;
  if (!host || *host == 0) return host;
  bool is_recorded = false;  // or else the host may have freed it
  call_.history().for_each_segment({*host - 1, *host + 1}, [&](const plan&, const segment&) { is_recorded = true; });
  return is_recorded ? host : std::nullopt;
}

/// The host has no address for a new element of a vector that a part leaves out.
void resized_vectors::require_pulled_too(address on_device, const plan& next, function_ref<std::string()> path) const {
  if (next.walked().from_root) return;
  const std::lock_guard lock(mutex_);
  if (!other_rooms_) {
    interval_set all;
    const auto offsets_of = [&](const room& one) {
      const range area = call_.image().scratch_for(one.scratch_slot());
      return area.empty() || !one.comes_back ? range{} : range{area.begin, area.end + 1};
    };
    call_.history().for_each_plan([&](const plan& source) {
      for (const room& one : rooms_in(source.walked())) all.insert(offsets_of(one));
    });
    for (const room& one : rooms_in(next.walked())) all.erase(offsets_of(one));
    other_rooms_ = std::move(all);
  }
  if (const std::uint64_t offset = call_.image().offset_of(on_device); other_rooms_->overlaps({offset, offset + 1})) {
    throw error(errc::shape_changed, path(),
                "a kernel aimed it at an element that was appended to a vector outside this part; pull that vector "
                "first, or both with ferry::parts");
  }
}

address resized_vectors::after_moves(address host) const noexcept {
  const auto after =
      std::ranges::upper_bound(movers_, host, {}, [](const resized* v) { return v->old.elements.begin; });
  if (after == movers_.begin() || host > after[-1]->old.elements.end) return host;
  const range old = after[-1]->old.elements;
  const bool starts_another = host == old.end && call_.image().run_around(host).begin == host;
  return starts_another ? host : after[-1]->first + (host - old.begin);
}

void resized_vectors::find_links(const coverage& what, const plan& next) {
  if (movers_.empty()) return;
  const auto add_from = [&](const plan& source) {
    for (std::size_t index = 0; index != source.walked().frames.size(); ++index) {
      for (const edge& e : source.walked().frames[index].all_edges()) {
        if (!e.is_pointer() || after_moves(e.target) == e.target) continue;
        for (address slot = e.slot; slot != e.slot + e.slot_size(); slot += sizeof(address))
          links_.push_back({slot, source.walked().frames[index].displacement_at(e.slot)});
        // One that the host has changed since the last push is not what the device has.
        if (!what.is_whole() && (&source == &next || (next.segment_at(e.slot) == nullptr && call_.history().holds(e))))
          parts_->push_back({e.slot, e.slot + e.slot_size()});
      }
    }
  };
  add_from(next);
  if (!what.is_whole()) add_from(*plan_of_host(call_));
  std::ranges::sort(links_, {}, &link::slot);
  links_.erase(std::ranges::unique(links_, {}, &link::slot).begin(), links_.end());
  std::vector<address> own(movers_.size());
  std::ranges::transform(movers_, own.begin(), [](const resized* vector) { return vector->old.slot; });
  std::ranges::sort(own);
  std::erase_if(links_, [&](const link& one) { return std::ranges::binary_search(own, one.slot); });
  for (link& one : links_) one.slot = after_moves(one.slot);
}

/// The slots that change are the vectors' own and the links. Those among the elements come with their vector.
void resized_vectors::finish_parts() {
  for (const edit& added : new_links_) parts_->push_back({added.where, added.where + added.size});
  std::erase_if(*parts_, [&](range slots) {
    const segment* const run = call_.image().run_at(slots.begin);
    return run != nullptr && run->in_room &&
           std::ranges::binary_search(vectors_, call_.image().at(run->offset), {}, &resized::on_device);
  });
  for (const resized& vector : vectors_) parts_->push_back(vector.old.slots());
  parts_->resize(merge_ranges(*parts_));
}

/// The new elements may have addresses that the image still holds for memory which the host has freed. Returns the
/// bytes that the layout must give up.
interval_set resized_vectors::take_addresses() {
  interval_set taken;
  bool is_recorded = false;
  for (const resized& vector : vectors_) {
    const range added{vector.first + (vector.storage ? 0 : vector.old.elements.size()), vector.first + vector.size};
    if (added.empty()) continue;
    taken.insert(added);
    call_.state().changes.for_each_run_at(added, [&](const segment& run) {
      call_.history().for_each_segment(run.on_host() & added, [&](const plan&, const segment&) { is_recorded = true; });
    });
  }
  if (!parts_ || !is_recorded) return taken;

  // On the device, a part that has not been pushed since may still lead there.
  rest_of_image all(call_, {});
  interval_set lost;
  for (const range bytes : all.reach()) lost.insert(bytes);
  all.detach([&](range bytes) { return taken.overlaps(bytes); });
  for (const range bytes : all.reach()) lost.erase(bytes);
  for (const range bytes : lost.pieces()) taken.insert(bytes);
  for (const range offsets : offsets_of(all.detached).pieces()) call_.state().growth.reserved.insert(offsets);
  detached_ = std::move(all.detached);
  return taken;
}

void resized_vectors::map_new_elements() {
  image_state& state = call_.state();
  layout_changes& changes = changes_.emplace(state.held, &state.changes);
  for (const resized& vector : vectors_) {
    if (!vector.old.elements.empty()) changes.retire(*call_.image().run_at(vector.old.elements.begin));
  }
  const interval_set taken = take_addresses();
  for (const range bytes : taken.pieces()) {
    state.changes.for_each_run_at(bytes, [&](const segment& run) {
      if (!run.on_host().overlaps(bytes) || changes.is_retired(run)) return;
      changes.retire(run);
      state.growth.reserved.insert(run.in_image());
      taken.for_each_gap(run.on_host(), [&](range left) { changes.add(run.clipped_to(left)); });
    });
  }
  for (const resized& vector : vectors_) {
    segment elements(vector.first, vector.offset, vector.size, flow::none);
    elements.in_room = true;
    if (vector.size != 0) changes.add(elements);
    changes.add(scratch_area{vector.old.scratch_slot(), call_.image().scratch_for(vector.old.scratch_slot())});
  }
}

bool resized_vectors::changes_a_length() const noexcept {
  return std::ranges::any_of(vectors_, [](const resized& vector) { return vector.size != vector.old.elements.size(); });
}

bool resized_vectors::are_all_of(const coverage& part) const noexcept {
  return parts_ &&
         std::ranges::all_of(part.parts, [&](range bytes) { return range_holding(*parts_, bytes) != nullptr; });
}

std::vector<range> resized_vectors::appended_offsets() const {
  std::vector<range> offsets;
  for (const resized& vector : vectors_) {
    if (!vector.appended.empty())
      offsets.push_back({vector.offset + vector.old.elements.size(), vector.offset + vector.size});
  }
  return offsets;
}

void resized_vectors::commit() noexcept {
  if (vectors_.empty()) return;
  for (const resized& vector : vectors_) {
    const range old = vector.old.elements;
    if (vector.storage && !old.empty()) std::memcpy(bytes_at(vector.first), bytes_at(old.begin), old.size());
    if (!vector.appended.empty())
      std::memcpy(bytes_at(vector.first + old.size()), vector.appended.data(), vector.appended.size());
  }
  for (const auto& [slot, by] : links_) {
    const address value = load_word(bytes_at(slot));
    store_word(slot, value + (after_moves(by.start_for(value)) - by.start_for(value)));
  }
  for (resized& vector : vectors_) {
    const address slot = vector.old.slot;
    if (vector.storage) {
      const std::size_t stride = vector.how->elements->size;
      const address old = load_word(bytes_at(slot));
      std::size_t& count = vector.storage.get_deleter().count;
      const std::size_t old_count = (load_word(bytes_at(vector.old.scratch_slot())) - old) / stride;
      store_word(vector.old.scratch_slot(), vector.first + std::exchange(count, old_count) * stride);
      store_word(slot, address_of(vector.storage.release()));
      vector.storage.reset(bytes_at(old));
    }
    store_word(slot + sizeof(address), vector.first + vector.size);
  }
  for (const edit& added : new_links_) store_word(after_moves(added.where), added.value);

  image_state& state = call_.state();
  const std::lock_guard lock(state.mutex);
  state.changes.absorb(*changes_);
  if (detached_) state.growth.detached = std::move(*detached_);
  state.placed.changes = &state.changes;
  state.is_current_in_place = false;
  state.resized.emplace(std::move(parts_));
}

}  // namespace ferry::detail
