#include "mirror/slot_translation.hpp"

#include "support/parallel.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/slot_visitor.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
std::string container_changed() {
  return "a kernel changed the length or the storage of a container or a string, or the object's class, or a tag to "
         "select one that the host does not have; kernels may change only elements, so keep text that they rewrite in "
         "a char array, and give a vector that they resize nested().capacity(c)";
}

namespace {

/// Kernels move those two words, and rules are to see the host's until the vector has been resized.
bool is_end_of_growing_vector(const plan& sent, address slot) {
  bool found = false;
  sent.for_each_frame_in({slot, slot + 1}, [&](std::size_t index) {
    for (const edge& e : sent.walked().frames[index].edges_in({slot, slot + sizeof(address) + 1}))
      found = found || e.is_room();
  });
  return found;
}

}  // namespace

std::string reaches_dropped_memory() {
  return "a kernel made it reach memory that a push has dropped from the structure, or moved; give the array "
         ".capacity() for the elements that kernels may add, link that memory on the host and push, or pull what "
         "kernels have linked before pushing another part";
}

void slot_translation::translate_pointer(address slot, address on_device, bool is_link, edit_list& into,
                                         displacement by) const {
  const auto old_start = [&] { return by.start_for(load_word(bytes_at(slot))); };
  const address start = by.start_for(on_device);
  by.flags = on_device & by.flag_mask;
  if (const std::optional<address> host = call_.image().to_host(start)) {
    const bool is_safe = *host == 0 || !was_dropped_(*host) || !was_dropped_(*host - 1);
    if (!is_safe && *host != old_start() && !future_.is_empty_pointer(*host))
      throw slot_error{errc::shape_changed, slot, {}, reaches_dropped_memory()};
    return into.edits.push_back({slot, by.applied_to(*host)});
  }
  if (is_link && call_.image().in_scratch(start)) {
    into.into_scratch.push_back({slot, start, by});
    return into.kept.push_back({slot, slot + sizeof(address)});
  }
  const address empty = by.start_for(flip_empty_pointer(on_device));
  if (empty == old_start() || future_.is_empty_pointer(empty))
    return into.edits.push_back({slot, by.applied_to(empty)});
  if (call_.image().may_be_vacated(start)) throw slot_error{errc::shape_changed, slot, {}, reaches_dropped_memory()};
  throw slot_error{errc::foreign_pointer,
                   slot,
                   {},
                   "a kernel aimed it at " + address_text(on_device) +
                       ", which is outside the mirrored blocks or in scratch memory; give the member link() if it is a "
                       "cursor into scratch or keep() if it is to hold a device address, or use ferry::fetch for what "
                       "a kernel allocates"};
}

void slot_translation::translate_function(address slot, address on_device, const code_table& table,
                                          edit_list& into) const {
  if (const std::optional<address> host = call_.device_side().to.code().to_host(table, on_device))
    return into.edits.push_back({slot, *host});
  throw slot_error{errc::unknown_function,
                   slot,
                   {},
                   "a kernel set it to " + address_text(on_device) +
                       ", which is not one of the functions listed; add it to function<...>()"};
}

void slot_translation::check_patch(const patch& sent, const std::byte* bytes, edit_list& into,
                                   std::vector<changed_patch>& conditional) const {
  const std::span<const segment> segments = sent_.segments();
  const segment* const holder = first_ending_after<&segment::in_image>(segments, sent.offset);
  if (holder == std::to_address(segments.end()) || holder->offset > sent.offset || !future_.staged().includes(*holder))
    return;
  const address slot = holder->host + (sent.offset - holder->offset);
  if (sent.kind == patch_kind::frozen && sent.size == 2 * sizeof(address) && load_word(bytes) == sent.value) {
    // These are a vector's two ends; see <ferry/append.hpp>.
    if (const std::size_t refused = sent.value - load_word(bytes + sizeof(address)); refused <= most_bytes) {
      throw slot_error{errc::overflow,
                       slot - sizeof(address),
                       {},
                       "it has no room on the device beyond its elements, and kernels needed room for " +
                           std::to_string(refused) +
                           " more; describe it with nested().capacity(c), then push() and run them again"};
    }
  }
  if (sent.kind == patch_kind::frozen) throw slot_error{errc::shape_changed, slot, {}, container_changed()};
  if (sent.conditional && !(sent.kind == patch_kind::blank && is_end_of_growing_vector(sent_, slot))) {
    conditional.push_back({slot, sent, {bytes, bytes + sent.size}});
  } else if (sent.kind == patch_kind::function) {
    sent_.for_each_frame_in({slot, slot + 1}, [&](std::size_t index) {
      for (const edge& e : sent_.walked().frames[index].edges_in({slot, slot + 1})) {
        if (e.kind == edge_kind::code) translate_function(slot, load_word(bytes), *e.code, into);
      }
    });
  } else if (sent.kind != patch_kind::blank) {
    translate_pointer(slot, load_word(bytes), sent.kind == patch_kind::link, into);
  }
}

bool slot_translation::find_changed_patches() {
  const snapshot& staged = future_.staged();
  if (staged.known_intact()) return false;
  const trace_range traced("ferry: check pointers");
  pending_.resize(staged.tasks());
  std::vector<std::vector<changed_patch>> conditional(staged.tasks());
  parallel_for(staged.tasks(), [&](std::size_t task, unsigned) {
    staged.for_each_patch(sent_.patches_in(staged.offsets_of(task)), [&](const patch& sent, const std::byte* copy) {
      if (!sent.is_intact(copy)) check_patch(sent, copy, pending_[task], conditional[task]);
    });
  });
  for (std::vector<changed_patch>& some : conditional) std::ranges::move(some, std::back_inserter(conditional_));
  std::ranges::sort(conditional_, {}, &changed_patch::slot);
  return !conditional_.empty() || std::ranges::any_of(pending_, [](const edit_list& list) {
    return !list.edits.empty() || !list.into_scratch.empty();
  });
}

void slot_translation::translate_changed_patches() {
  // These may be plain data now, so they get the device's bytes back until `translate` has run their rules.
  for (const changed_patch& changed : conditional_) {
    if (changed.sent.kind == patch_kind::blank)
      future_.note_unlike_host({changed.slot, changed.slot + changed.bytes.size()});
    future_.for_each_copy({changed.slot, changed.slot + changed.bytes.size()}, [&](range piece, std::byte* copy) {
      std::memcpy(copy, &changed.bytes[piece.begin - changed.slot], piece.size());
    });
  }
  apply(std::move(pending_));
}

bool slot_translation::apply(std::vector<edit_list> lists) {
  bool any = false;
  for (const edit_list& list : lists) {
    any = any || !list.edits.empty();
    for (const range slot : list.kept) future_.note_unlike_host(slot);
    for (const range slot : list.unlike_host) future_.note_unlike_host(slot);
    if (sent_.walked().spare_arrays.empty()) continue;
    std::ranges::transform(list.edits, std::back_inserter(targets_), &edit::value);
  }
  if (any) std::ranges::sort(targets_);
  future_.apply(std::move(lists));
  return any;
}

/// One thread's share of `translate`.
class slot_translation::element_translator {
 public:
  element_translator(const slot_translation& of, edit_list& into)
      : of_(of), future_(of.future_), into_(into), policy_(of.call_.policy(on_flaw::truncate, walk_depth::seeds)) {}

  void translate(const open_elements& open) {
    was_spare_ = open.elements.is_spare();
    frame live = open.elements.clipped_to(open.wanted);
    live.reached_as &= ~access_mode::spare;
    if (!live.seen_as->dynamic) return translate_frame(live, open.wanted);
    for (address first = live.first; first < live.bytes().end; first += live.seen_as->size) {
      translate_frame(live.clipped_to({first, first + 1}), open.wanted);
    }
  }

 private:
  void translate_frame(const frame& elements, range wanted) {
    room_.reuse();
    bytes_ = elements.bytes();
    wanted_ = wanted & bytes_;
    if (wanted_.empty()) return;
    device_ = future_.read(bytes_, room_).raw;
    const view& type = *elements.seen_as;
    // Rules may not be ready for an element that holds nothing.
    if (was_spare_ && type.dynamic && is_zero({device_, bytes_.size()})) return;
    guess_ = guess_host_values(type);
    element_bytes copy{future_.show_to_rules(bytes_, guess_, room_), guess_};

    // A rule must not read through a pointer that is about to be refused.
    if (!type.dynamic || type.reads_through_pointers) {
      edit_list unused;
      translate_edges(edges_of(elements, copy, checking_visitor::rules::only_for_outline),
                      type.dynamic ? unused : into_);
    }
    if (!type.dynamic) return;
    std::span<const edge> edges = edges_of(elements, copy, checking_visitor::rules::all);
    // A wrong guess looks like a bad pointer, and keeps the later rules from running.
    for (std::size_t tries = bytes_.size() / sizeof(address); tries != 0 && correct_displaced_guesses(edges); --tries) {
      copy.seen = future_.show_to_rules(bytes_, guess_, room_);
      edges = edges_of(elements, copy, checking_visitor::rules::all);
    }
    translate_edges(edges, into_);
    translate_former_slots(edges);
    note_pointers_left_behind(edges);
    translate_unclaimed_members(elements, copy, edges);
  }

  /// Which words are pointers may depend on rules, so for their sake every word that could be one is translated.
  std::byte* guess_host_values(const view& type) {
    std::byte* const guess = room_.take(bytes_);
    std::memcpy(guess, device_, bytes_.size());
    const std::size_t stride = type.alignment < sizeof(address) ? 1 : sizeof(address);
    for (std::size_t at = 0; at + sizeof(address) <= bytes_.size(); at += stride) {
      const address word = load_word(device_ + at);
      if (word < 64 * kib) continue;
      std::optional<address> host = of_.call_.image().to_host(word);
      if (!host && stride != 1) host = of_.call_.device_side().to.code().known_vtable_to_host(word);
      if (!host && flip_empty_pointer(word) == load_word(bytes_at(bytes_.begin + at))) host = flip_empty_pointer(word);
      if (host) std::memcpy(guess + at, &*host, sizeof word);
    }
    return guess;
  }

  /// Only its rule tells where the block of such a pointer starts. Returns whether any guess was wrong.
  bool correct_displaced_guesses(std::span<const edge> edges) {
    bool was_wrong = false;
    for (std::size_t index = 1; index < edges.size(); ++index) {
      const address slot = edges[index].slot;
      if (edges[index].kind != edge_kind::displacement || !edges[index - 1].is_pointer() || settled_at(slot)) continue;
      displacement by(edges[index - 1], edges[index]);
      by.flags = device_word(slot) & by.flag_mask;
      const std::optional<address> start = of_.call_.image().to_host(by.start_for(device_word(slot)));
      const address value = start ? by.applied_to(*start) : device_word(slot);
      was_wrong = was_wrong || (start && load_word(guess_ + (slot - bytes_.begin)) != value);
      if (start) std::memcpy(guess_ + (slot - bytes_.begin), &value, sizeof value);
    }
    return was_wrong;
  }

  /// A table that a kernel has unlinked still has the rule that its owner gives on the host.
  std::span<const edge> edges_of(const frame& elements, element_bytes copy, checking_visitor::rules to_run) {
    for (checking_visitor* rules : {&rules_, &rules_on_host_}) {
      rules->choose_rules(to_run);
      if (rules->evaluate(elements, wanted_, copy)) return rules->edges();
    }
    return {};
  }

  [[nodiscard]] const changed_patch* changed_at(address slot) const noexcept {
    const auto after = std::ranges::upper_bound(of_.conditional_, slot, {}, &changed_patch::slot);
    return after != of_.conditional_.begin() && slot - after[-1].slot < after[-1].sent.size ? &after[-1] : nullptr;
  }

  /// The kind of the patch over that byte of the snapshot, if the copy already has the host's value for it.
  [[nodiscard]] std::optional<patch_kind> settled_at(address slot) const {
    std::optional<patch_kind> kind;
    const segment* const holder = of_.sent_.segment_at(slot);
    if (holder == nullptr || !future_.staged().includes(*holder) || changed_at(slot) != nullptr) return kind;
    const range at = holder->clipped_to({slot, slot + 1}).in_image();
    patch_cursor(of_.sent_.patches(), at.begin).for_each_in(at, [&](const patch& p) { kind = p.kind; });
    return kind;
  }

  void translate_edges(std::span<const edge> edges, edit_list& into) const {
    for (const edge& e : edges) {
      const range slot{e.slot, e.slot + e.slot_size()};
      if (!slot.overlaps(wanted_)) continue;
      const std::optional<patch_kind> settled = settled_at(std::max(slot.begin, wanted_.begin));
      if (has(e.flags, edge_flag::frozen)) {
        if (settled > patch_kind::frozen) throw slot_error{errc::shape_changed, e.slot, {}, container_changed()};
        if (!settled) keep_container(slot & wanted_, into);
      } else if (settled) {
        continue;
      } else if (e.kind == edge_kind::code && wanted_.contains(slot)) {
        of_.translate_function(e.slot, device_word(e.slot), *e.code, into);
      } else if (e.is_pointer() && wanted_.contains(slot)) {
        const std::span<const edge> with_next(&e, &e == &edges.back() ? 1 : 2);
        of_.translate_pointer(e.slot, device_word(e.slot), e.is_plain_link(), into, displacement_in(with_next));
      } else if (!clear_pointer_that_is_off(slot, into)) {
        into.kept.push_back(slot & wanted_);
      }
    }
  }

  /// Throws unless the container's fields are the host's, or are zero in an element that was spare.
  void keep_container(range words, edit_list& into) const {
    const std::span<const std::byte> on_device(guess_ + (words.begin - bytes_.begin), words.size());
    const bool is_new = was_spare_ && is_zero(on_device);
    if (!is_new && std::memcmp(on_device.data(), bytes_at(words.begin), words.size()) != 0)
      throw slot_error{errc::shape_changed, words.begin, {}, container_changed()};
    into.kept.push_back(words);
  }

  /// A kernel that turns a `when` off may clear its pointer too.
  bool clear_pointer_that_is_off(range slot, edit_list& into) const {
    const changed_patch* const changed = changed_at(slot.begin);
    if (changed == nullptr || changed->sent.kind < patch_kind::link || slot.size() != sizeof(address)) return false;
    const std::optional<address> host = of_.call_.image().to_host(device_word(slot.begin));
    if (host) into.edits.push_back({slot.begin, *host});
    if (host && *host != 0) into.unlike_host.push_back(slot);
    return host.has_value();
  }

  [[nodiscard]] static bool is_in_slot(std::span<const edge> edges, address byte) noexcept {
    return std::ranges::any_of(edges, [&](const edge& e) { return byte - e.slot < e.slot_size(); });
  }

  /// A pointer that is no longer selected keeps its address on each side, and no patch will say so.
  void note_pointers_left_behind(std::span<const edge> edges) const {
    if (!of_.call_.state().tracker) return;
    of_.sent_.for_each_segment_in(wanted_, [&](const segment& s) {
      for (const patch& p : of_.sent_.patches_in(s.in_image())) {
        const address slot = s.host + (p.offset - s.offset);
        const auto is_there = [&](const edge& e) { return e.slot == slot && e.kind_of_patch() > patch_kind::frozen; };
        if (p.kind > patch_kind::frozen && p.value != 0 && changed_at(slot) == nullptr &&
            std::ranges::none_of(edges, is_there))
          into_.unlike_host.push_back({slot, slot + p.size});
      }
    });
  }

  /// What was a slot, and has been changed, is plain data now.
  void translate_former_slots(std::span<const edge> edges) const {
    const bool is_flawed = std::ranges::any_of(edges, [](const edge& e) { return has(e.flags, edge_flag::flawed); });
    const auto& all = of_.conditional_;
    for (auto changed = std::ranges::lower_bound(all, wanted_.begin, {}, &changed_patch::slot);
         changed != all.end() && changed->slot < wanted_.end; ++changed) {
      // After a bad count the rule that would have claimed it did not run.
      if (is_flawed && changed->sent.kind >= patch_kind::link && !is_in_slot(edges, changed->slot)) {
        of_.translate_pointer(changed->slot, device_word(changed->slot), false, into_);
        continue;
      }
      const range bytes = range{changed->slot, changed->slot + changed->sent.size} & wanted_;
      for (address at = bytes.begin; at < bytes.end; at += sizeof(address)) {
        edit data{at, 0, static_cast<std::uint8_t>(std::min(sizeof(address), bytes.end - at))};
        std::memcpy(&data.value, device_ + (at - bytes_.begin), data.size);
        if (!is_in_slot(edges, at)) into_.edits.push_back(data);
      }
    }
  }

  /// A rule may read its tag where no copy can stand in, as in a global. So an address in the image that a kernel left
  /// in the member of a `custom` entry is translated even if the rule does not follow it, unless it is `keep()`.
  void translate_unclaimed_members(const frame& element, element_bytes copy, std::span<const edge> edges) {
    if (std::memcmp(guess_, device_, bytes_.size()) == 0) return;
    const bool is_flawed = std::ranges::any_of(edges, [](const edge& e) { return has(e.flags, edge_flag::flawed); });
    std::vector<address> members;
    std::vector<address> kept;
    const auto on_entry = [&](const entry_found& entry) {
      if (entry.preview.dynamic && entry.preview.has_expression) members.push_back(entry.where);
      return !is_flawed || !entry.preview.has_expression;
    };
    const auto on_slot = [&](const slot_found& slot) {
      if (slot.kind == slot_kind::kept) kept.push_back(slot.where);
    };
    slot_visitor(policy_.objects, &future_, {.on_slot = on_slot, .on_entry = on_entry}).run(element, wanted_, copy);
    for (const address slot : members) {
      if (!wanted_.contains({slot, slot + sizeof(address)}) || is_in_slot(edges, slot) ||
          std::ranges::count(kept, slot) != 0)
        continue;
      const std::optional<address> host = of_.call_.image().to_host(device_word(slot));
      if (!host || device_word(slot) == load_word(bytes_at(slot))) continue;
      into_.edits.push_back({slot, *host});
      if (*host != 0) into_.unlike_host.push_back({slot, slot + sizeof(address)});
    }
  }

  [[nodiscard]] address device_word(address slot) const noexcept { return load_word(device_ + (slot - bytes_.begin)); }

  const slot_translation& of_;
  const future_host& future_;
  edit_list& into_;
  walk_policy policy_;
  checking_visitor rules_{future_, policy_};
  checking_visitor rules_on_host_{of_.call_.host(), policy_};
  copy_buffer room_;
  bool was_spare_ = false;
  range bytes_;                        // of the elements
  range wanted_;                       // of those
  const std::byte* device_ = nullptr;  // the elements, with the device's value in each slot that is not settled
  std::byte* guess_ = nullptr;
};

bool slot_translation::translate(std::span<const open_elements> all) {
  const trace_range traced("ferry: translate");
  std::size_t elements = 0;
  for (const open_elements& open : all) elements += open.elements.elements;
  std::vector<edit_list> lists(std::min(all.size(), tasks_for(4 * elements)));
  parallel_for(lists.size(), [&](std::size_t task, unsigned) {
    element_translator translator(*this, lists[task]);
    const range share = share_of(all.size(), lists.size(), task);
    for (const open_elements& open : all.subspan(share.begin, share.size())) translator.translate(open);
  });
  return apply(std::move(lists));
}

}  // namespace ferry::detail
