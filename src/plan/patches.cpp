#include "plan/patches.hpp"

#include "plan/revision.hpp"
#include "plan/rooms.hpp"
#include "support/interval_map.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ferry::detail {
namespace {

/// Frames, their edges and their targets' runs are each a cache miss in a scattered structure. So frames and edges are
/// fetched ahead, and targets that are in no shifted range are looked up in batches.
class patch_writer {
 public:
  patch_writer(const object_graph& walked, const patch_settings& settings, const revision* revised, patch* out)
      : graph_(walked), settings_(settings), revised_(revised), layout_(settings.image.held), next_(out) {}

  patch_findings run(std::span<const frame_key> keys) && {
    constexpr std::size_t ahead = 16;
    std::array<const frame*, 2 * ahead> coming{};
    for (std::size_t at = 0; at != keys.size() + coming.size(); ++at) {
      const frame*& place = coming[at % coming.size()];
      if (place != nullptr) add_frame(*place, keys[at - coming.size()].index);
      place = at < keys.size() ? &graph_.frames[keys[at].index] : nullptr;
      if (place != nullptr) prefetch_object(address_of(place), sizeof(frame));
      if (const frame* nearer = coming[(at + ahead) % coming.size()]) {
        prefetch_line(nearer->words);
        if (nearer->follows != nullptr && nearer->follows->has_links && nearer->parent != frame::no_parent)
          prefetch_object(address_of(&graph_.frames[nearer->parent]), sizeof(frame));
      }
    }
    resolve_batch();
    for (const displaced_patch& one : displaced_) displace(one);
    return std::move(findings_);
  }

 private:
  struct lookup {
    patch* to;
    edge pointer;
    std::size_t frame_index;
    std::size_t hint;
  };

  struct translated_code {
    const code_table* table;
    address on_host;
    address on_device;
  };

  /// It gets the value for the start of its block first.
  struct displaced_patch {
    patch* at;
    displacement by;
    address slot;
    std::size_t frame_index;
  };

  [[gnu::always_inline]] void add_frame(const frame& holder, std::size_t index) {
    const range bytes = holder.bytes();
    if (bytes.begin < findings_.reach) [[unlikely]]
      note_overlap(index);
    latest_frame_ = index;
    findings_.reach = std::max(findings_.reach, bytes.end);
    findings_.longest_frame = std::max(findings_.longest_frame, bytes.size());
    if (holder.follows == nullptr && holder.patch_count() == 0) return;

    if (!holders_.holds(holder.first)) holders_ = shifted_range_round(holder.first);
    if (revised_ != nullptr && add_revised(holder, index)) return;
    if (holder.follows != nullptr) return add_by_pattern(holder, index);
    for (const edge& e : holder.listed->all()) add_edge(e, holder, index);
  }

  /// Several parts of one object are frames that overlap, though each has slots of its own.
  [[gnu::noinline]] void note_overlap(std::size_t index) noexcept {
    findings_.frames_overlap = true;
    findings_.ascending &= graph_.frames[index].bytes() == graph_.frames[latest_frame_].bytes() &&
                           graph_.window_of(latest_frame_).end <= graph_.window_of(index).begin;
  }

  /// The patches of the frame's counterpart. None unless it has as many as usual, and lay where the frame does.
  std::span<const patch> earlier_patches(const frame& holder, const frame* counterpart) noexcept {
    const plan& earlier = *revised_->earlier;
    const std::size_t count = (counterpart != nullptr ? *counterpart : holder).patch_count();
    const std::size_t guess = std::exchange(next_earlier_, next_earlier_ + count);
    if (old_holder_ == nullptr || !old_holder_->on_host().contains(holder.first))
      old_holder_ = earlier.segment_at(holder.first);
    if (counterpart == nullptr || old_holder_ == nullptr || shifted_range::of(*old_holder_).shift != holders_.shift)
      return {};

    const std::span<const patch> all = earlier.patches();
    const range offsets{holder.first + holders_.shift, counterpart->bytes().end + holders_.shift};
    const auto is_inside = [&](std::size_t at) { return at < all.size() && offsets.contains(all[at].offset); };
    const bool is_guessed =
        is_inside(guess) && is_inside(guess + count - 1) && !is_inside(guess - 1) && !is_inside(guess + count);
    const std::span<const patch> found = is_guessed ? all.subspan(guess, count) : earlier.patches_in(offsets);
    next_earlier_ = static_cast<std::size_t>(std::to_address(found.end()) - all.data());
    return found.size() == count ? found : std::span<const patch>();
  }

  /// Copies the patches that a revision keeps, and makes the others. False if it has done nothing.
  [[gnu::noinline]] bool add_revised(const frame& holder, std::size_t index) {
    const revision::frame_state& state = revised_->frames[index];
    const std::span<const patch> old = earlier_patches(holder, state.counterpart);
    if (old.empty()) return false;
    if (state.is_kept) {
      next_ = std::ranges::copy(old, next_).out;
      findings_.pointers += state.pointers;
      return true;
    }
    if (holder.follows == nullptr || holder.follows != state.counterpart->follows) return false;
    const pattern& form = *holder.follows;
    range_finder redone(revised_->redone);
    for (std::size_t element = 0; element != holder.elements; ++element) {
      const std::uint64_t* const words = holder.words + element * form.words;
      const address first = holder.first + element * form.seen_as->size;
      const patch* kept = element < state.counterpart->elements ? &old[element * form.patches] : nullptr;
      for (const slot_form& slot : form.slots) {
        const edge e = slot.edge_in(first, words);
        const bool is_kept = kept != nullptr && e.kind != edge_kind::scratch && redone.at(e.target) == nullptr &&
                             e == slot.edge_in(first, state.counterpart->words + element * form.words);
        findings_.pointers += is_kept && e.is_pointer() && e.target != 0 ? 1 : 0;
        for (std::size_t at = 0; is_kept && at != e.patch_count(); ++at) *next_++ = kept[at];
        if (!is_kept) add_edge(e, holder, index);
        if (kept != nullptr) kept += e.patch_count();
      }
    }
    return true;
  }

  [[gnu::always_inline]] void add_by_pattern(const frame& holder, std::size_t index) {
    const pattern& form = *holder.follows;
    if (holder.elements >= fewest_rows && form.is_of_rows()) return add_rows(holder, index);
    const std::uint64_t* words = holder.words;
    std::uint64_t offset = holder.first + holders_.shift;
    for (std::size_t left = holder.elements; left != 0; --left, offset += form.seen_as->size, words += form.words) {
      for (const slot_form& slot : form.slots) {
        if (!add_quickly(slot, words, offset) && !add_known(slot, words, offset, holder))
          add_edge(slot.edge_in(offset - holders_.shift, words), holder, index);
      }
    }
  }

  /// Code that was translated before needs no search, and nor does a link back to the object that leads here.
  [[gnu::always_inline]] bool add_known(const slot_form& slot, const std::uint64_t* words, std::uint64_t element,
                                        const frame& holder) {
    const address target = words[slot.word];
    const slot_form::outcome& known = slot.outcomes[1];
    if (target == 0 || known.search_bits == 0) return false;
    address value = 0;
    if (known.code != nullptr) {
      const translated_code& code = translation_for(target);
      if (code.table != known.code || code.on_host != target) return false;
      value = code.on_device;
    } else {
      if (holder.parent == frame::no_parent) return false;
      const frame& parent = graph_.frames[holder.parent];
      if (target != parent.first || !parent.is_block || (target - targets_.first > targets_.span && !aim_at(target)))
        return false;
      value = target + targets_.to_device;
      ++findings_.pointers;
    }
    next_ = put(next_, known.search_bits + element + slot.offset, value, 0, false);
    return true;
  }

  /// A patch takes the short way if its value needs no translation, or if its target has a block in a shifted range.
  [[gnu::always_inline]] bool add_quickly(const slot_form& slot, const std::uint64_t* words, std::uint64_t element) {
    const address target = words[slot.word];
    const slot_form::outcome& known = slot.outcome_in(words);
    const std::uint64_t bits = known.patch_bits;
    const std::uint64_t followed = known.followed;
    if (bits == 0 || (((target - targets_.first) & followed) > targets_.span && !aim_if_held(slot, words)))
      return false;
    const address value = target + (targets_.to_device & followed);
    if (!slot.has_size_word) {
      next_ = put(next_, bits + element + slot.offset, value, 0, false);
    } else if (const std::uint64_t size = words[slot.word + 1]; size != 0 || followed == 0) {
      next_ = put(next_, bits + element + slot.offset, value, size, slot.has_ends);
    } else {
      return false;
    }
    findings_.pointers -= followed;
    return true;
  }

  bool aim_if_held(const slot_form& slot, const std::uint64_t* words) noexcept {
    return (!slot.has_size_word || words[slot.word + 1] != 0) && aim_at(words[slot.word]);
  }

  /// Does what `add_by_pattern` would, with all that it needs in registers.
  [[gnu::noinline]] void add_rows(const frame& holder, std::size_t index) {
    const slot_form& slot = holder.follows->slots.front();
    const std::uint64_t patch_bits = slot.outcomes[1].patch_bits + slot.offset;
    const bool has_ends = slot.has_ends;
    const std::size_t stride = holder.seen_as->size;
    const std::uint64_t* const end = holder.words + 2 * std::size_t{holder.elements};
    std::uint64_t offset = holder.first + holders_.shift;
    for (const std::uint64_t* words = holder.words; words != end; words += 2, offset += stride) {
      const auto targets = targets_;
      const std::uint64_t* const first = words;
      patch* to = next_;
      for (; words + 2 != end && words[1] != 0 && words[0] - targets.first <= targets.span;
           words += 2, offset += stride) {
        prefetch_line(words + 256);
        to = put(to, patch_bits + offset, words[0] + targets.to_device, words[1], has_ends);
      }
      next_ = to;
      findings_.pointers += static_cast<std::size_t>(words - first) / 2;
      if (!add_quickly(slot, words, offset)) add_edge(slot.edge_in(offset - holders_.shift, words), holder, index);
    }
  }

  static patch* put(patch* to, std::uint64_t packed, address value, std::size_t size, bool has_ends) noexcept {
    prefetch_line(to + 128);
    to++->set(packed, value);
    // The ends lie one word on, and are one word longer.
    if (has_ends) to++->set(packed + word + patch::pack(word, {}, false), value + size);
    return to;
  }

  /// Frames come in order, so the search goes on from the last.
  shifted_range shifted_range_round(address held) noexcept {
    if (const shifted_range* found = layout_.shifted_range_at(held)) return *found;
    holder_run_ = holder_run_ == nullptr ? layout_.find(held) : layout_.finish_search(index_of(holder_run_), held);
    return shifted_range::of(*holder_run_);
  }

  [[gnu::noinline]] void add_edge(const edge& e, const frame& holder, std::size_t index) {
    const auto add = [&](address slot, std::size_t size, std::uint64_t value) {
      findings_.ascending &= std::exchange(last_slot_, slot) < slot;
      next_->set(patch::pack(size, e.kind_of_patch(), holder.seen_as->dynamic) + slot + holders_.shift, value);
      return next_++;
    };
    switch (e.kind) {
      case edge_kind::pointer:
      case edge_kind::link:
      case edge_kind::pointer_and_ends: {
        patch* const added = add(e.slot, word, 0);
        if (e.kind == edge_kind::pointer_and_ends) add(e.slot + word, 2 * word, 0);
        if (e.target != 0) translate({added, e, index, 0});
        break;
      }
      case edge_kind::scratch:
        findings_.pointers += e.size != 0 ? 1 : 0;
        add(e.slot, word, settings_.image.value_of(e));
        break;
      case edge_kind::blank:
        for (std::size_t done = 0; done < e.size; done += patch::longest) {
          add(e.slot + done, std::min(patch::longest, e.size - done), 0);
        }
        break;
      case edge_kind::constant: add(e.slot, e.size, e.target); break;
      case edge_kind::code: add(e.slot, word, translate_code(e, index)); break;
      case edge_kind::displacement:
        // Only a frame with listed edges has one, and it follows its pointer's edge.
        displaced_.push_back({next_ - 1, {(&e)[-1], e}, e.slot, index});
        break;
      case edge_kind::bridge:
      case edge_kind::block:
      case edge_kind::exclusion: break;
    }
  }

  void displace(const displaced_patch& one) const {
    const address start = one.at->value;
    const bool is_in_image = start != 0 && flip_empty_pointer(start) > start;
    if (is_in_image && ((start + one.by.offset) & one.by.flag_mask) != 0) {
      throw error(errc::bad_alignment, path_to_slot(graph_, one.frame_index, one.slot, settings_.names),
                  "its new address needs a bit that tagged() keeps for flags; give what it points to an alignment "
                  "greater than the mask, with alignas or .aligned()");
    }
    one.at->value = one.by.applied_to(start);
  }

  /// Makes the shifted range of a target that has a block the latest. That is a long one, or the run after the latest
  /// target's, as it is for large rows that were allocated in turn. False if neither serves.
  [[gnu::noinline]] bool aim_at(address target) noexcept {
    shifted_range found{};
    if (const shifted_range* const dense = layout_.shifted_range_at(target)) {
      found = *dense;
    } else if (target_run_ != nullptr && target_run_ != &layout_.runs().back() && target_run_[1].host == target) {
      found = shifted_range::of(*++target_run_);
    } else {
      return false;
    }
    const address_map& image = settings_.image;
    const range offsets{found.on_host.begin + found.shift, found.on_host.end + found.shift};
    if (image.symbol != 0 && offsets.overlaps(image.symbol_copy)) return false;
    targets_ = {found.on_host.begin, found.on_host.size() - 1, image.at(offsets.begin) - found.on_host.begin};
    return true;
  }

  void translate(const lookup& wanted) {
    // Only a target with a block is known to be held, and not in a gap.
    if (const shifted_range* found =
            wanted.pointer.size != 0 ? layout_.shifted_range_at(wanted.pointer.target) : nullptr) {
      return set_value(wanted, wanted.pointer.target + found->shift);
    }
    batch_[batched_++] = wanted;
    if (batched_ == batch_.size()) resolve_batch();
  }

  /// The place for that code among the latest translations. It may hold another's.
  translated_code& translation_for(address code) noexcept { return translations_[code * 0x9E3779B97F4A7C15U >> 59U]; }

  [[nodiscard]] address translate_code(const edge& e, std::size_t frame_index) {
    translated_code& known = translation_for(e.target);
    try {
      if (known.table != e.code || known.on_host != e.target)
        known = {e.code, e.target,
                 settings_.translate_code != nullptr ? (*settings_.translate_code)(*e.code, e.target) : e.target};
      return known.on_device;
    } catch (const error& failure) {
      throw error(failure.code(), path_to_slot(graph_, frame_index, e.slot, settings_.names), failure.what(),
                  failure.cuda_status());
    }
  }

  void resolve_batch() {
    const std::span<lookup> batch(batch_.data(), std::exchange(batched_, 0));
    if (batch.empty()) return;
    // Rows that were allocated one after another need no search: each is in the next run, or near it.
    const bool in_order = target_run_ != nullptr && follows_on(batch);
    if (!in_order) {
      for (lookup& wanted : batch) wanted.hint = layout_.find_bin(wanted.pointer.target);
      for (lookup& wanted : batch) wanted.hint = layout_.hint_in(wanted.hint);
    }
    for (const lookup& wanted : batch) {
      const address target = wanted.pointer.target;
      const segment* run = layout_.finish_search(in_order ? index_of(target_run_) : wanted.hint, target);
      if (run == nullptr) {
        if (wanted.pointer.kind == edge_kind::link)
          findings_.strays.push_back({wanted.frame_index, wanted.pointer, false, wanted.to});
        if (settings_.empty == empty_pointers::distinct) {
          put_value(wanted, flip_empty_pointer(target));
        } else if (wanted.pointer.is_to_empty_object()) {
          put_value(wanted, settings_.image.base);  // it has no bytes, but it exists
        }
        continue;
      }
      target_run_ = run;
      set_value(wanted, run->offset + (target - run->host));
    }
  }

  [[nodiscard]] bool follows_on(std::span<const lookup> batch) const noexcept {
    address previous = target_run_->host;
    for (const lookup& wanted : batch) {
      if (wanted.pointer.target < std::exchange(previous, wanted.pointer.target)) return false;
    }
    const std::size_t near = index_of(target_run_) + 4 * batch_.size();
    return near >= layout_.runs().size() || previous < layout_.runs()[near].host;
  }

  void set_value(const lookup& wanted, std::uint64_t offset) {
    const address_map& image = settings_.image;
    if (image.symbol_is_constant && image.in_symbol(offset)) {
      findings_.strays.push_back({wanted.frame_index, wanted.pointer, true, wanted.to});
    }
    put_value(wanted, image.at(offset));
  }

  void put_value(const lookup& wanted, address value) noexcept {
    wanted.to->value = value;
    if (wanted.pointer.kind == edge_kind::pointer_and_ends) wanted.to[1].value = value + wanted.pointer.size;
    ++findings_.pointers;
  }

  [[nodiscard]] std::size_t index_of(const segment* run) const noexcept {
    return static_cast<std::size_t>(run - layout_.runs().data());
  }

  static constexpr std::size_t word = sizeof(address);
  static constexpr std::size_t fewest_rows = 8;

  const object_graph& graph_;
  const patch_settings& settings_;
  const revision* revised_;
  const layout& layout_;
  patch* next_;
  patch_findings findings_;
  shifted_range holders_{};  // that of the latest frame
  struct {
    address first = 0;
    std::uint64_t span = 0;  // to the last byte
    std::uint64_t to_device = 0;
  } targets_;  // the shifted range of the latest target
  const segment* holder_run_ = nullptr;
  const segment* target_run_ = nullptr;
  std::size_t latest_frame_ = 0;
  const segment* old_holder_ = nullptr;  // these two are in the earlier plan of a revision
  std::size_t next_earlier_ = 0;
  address last_slot_ = 0;
  std::array<lookup, 32> batch_;
  std::size_t batched_ = 0;
  std::array<translated_code, 32> translations_{};
  std::vector<displaced_patch> displaced_;
};

/// Gives a link that points into the host's memory for a scratch array the same place in the device's.
bool aim_into_scratch(const stray_pointer& stray, std::span<const edge> scratch, const object_graph& walked,
                      const patch_settings& settings) {
  const auto after = std::ranges::upper_bound(scratch, stray.which.target, {}, &edge::target);
  if (after == scratch.begin() || stray.which.target - after[-1].target > after[-1].size) return false;
  const address value = settings.image.value_of(after[-1]) + (stray.which.target - after[-1].target);
  stray.at->value = walked.frames[stray.frame_index]
                        .displacement_at(stray.which.slot)
                        .applied_to(settings.empty == empty_pointers::null ? 0 : value);
  return true;
}

/// Gives a link to the start of an empty vector the start of its room. Those vectors are in the host's order.
void aim_at_empty_room(const stray_pointer& stray, std::span<const room> empty, const object_graph& walked,
                       const address_map& image) {
  const auto found =
      std::ranges::lower_bound(empty, stray.which.target, {}, [](const room& one) { return one.elements.begin; });
  if (stray.into_constant || found == empty.end() || found->elements.begin != stray.which.target) return;
  if (const range area = image.scratch_for(found->scratch_slot()); !area.empty())
    stray.at->value =
        walked.frames[stray.frame_index].displacement_at(stray.which.slot).applied_to(image.at(area.begin));
}

/// Their targets are the host's pointers, and they are in that order.
std::vector<edge> scratch_arrays_in(const object_graph& walked, const memory_source* source) {
  std::vector<edge> arrays;
  copy_buffer room;
  for (std::size_t index = 0; has(walked.traits, graph_trait::has_scratch) && index != walked.frames.size(); ++index) {
    for (edge e : walked.frames[index].all_edges()) {
      if (e.kind != edge_kind::scratch || e.is_room()) continue;
      room.reuse();
      const bool in_place = source == nullptr || walked.frames[index].holds_root();
      e.target = load_word(in_place ? bytes_at(e.slot) : source->read({e.slot, e.slot + sizeof(address)}, room).raw);
      e.target = walked.frames[index].displacement_at(e.slot).start_for(e.target);
      if (e.target != 0 && e.size != 0) arrays.push_back(e);
    }
  }
  std::ranges::sort(arrays, {}, &edge::target);
  return arrays;
}

}  // namespace

std::vector<address> empty_arrays_in(const object_graph& walked) {
  std::vector<address> targets;
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.is_empty_array()) targets.push_back(e.target);
    }
  }
  std::ranges::sort(targets);
  return targets;
}

patch_findings write_patches(const object_graph& walked, std::span<const frame_key> frames,
                             const patch_settings& settings, const revision* revised, patch* out) {
  return patch_writer(walked, settings, revised, out).run(frames);
}

bool report_strays(std::vector<stray_pointer> strays, const object_graph& walked, const patch_settings& settings) {
  const std::vector<address> empty_arrays = empty_arrays_in(walked);
  const std::vector<edge> scratch = scratch_arrays_in(walked, settings.names.source);
  std::vector<room> empty = rooms_in(walked);
  std::erase_if(empty, [](const room& one) { return !one.elements.empty(); });
  std::ranges::sort(empty, {}, [](const room& one) { return one.elements.begin; });
  for (const stray_pointer& stray : strays) aim_at_empty_room(stray, empty, walked, settings.image);
  std::erase_if(strays, [&](const stray_pointer& stray) {
    return !stray.into_constant && (std::ranges::binary_search(empty_arrays, stray.which.target) ||
                                    aim_into_scratch(stray, scratch, walked, settings) ||
                                    (settings.excused != nullptr && (*settings.excused)(stray.which)));
  });
  if (strays.empty() || settings.flaws != on_flaw::raise) return !strays.empty();

  const stray_pointer first = std::ranges::min(
      strays, {}, [](const stray_pointer& stray) { return std::pair(stray.frame_index, stray.which.slot); });
  std::string path = path_to_slot(walked, first.frame_index, first.which.slot, settings.names);
  if (first.into_constant) {
    throw error(errc::bad_symbol, std::move(path),
                "it points to the root, which is in __constant__ memory; make the variable __device__, or skip() this");
  }
  throw dangling_link_error(std::move(path), first.which.target);
}

error dangling_link_error(std::string path, address target) {
  return {errc::dangling_link, std::move(path),
          "the link leads to " + address_text(target) +
              ", which is in nothing that travels; null it if that object was removed, reach the object by one() or "
              "array(), or skip() the link"};
}

}  // namespace ferry::detail
