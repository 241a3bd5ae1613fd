#include "fetch/rule_inputs.hpp"

#include "plan/address_map.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

using certainty = allocation_table::certainty;

constexpr std::size_t low_words = std::size_t{1} << 32U;

/// A block whose size is not known yet brings all of an allocation of up to this size. A larger one may be a pool, of
/// which the structure is a small part.
constexpr std::size_t largest_brought_whole = 64 * mib;

/// In a larger one, this much of such a block is downloaded at a time.
constexpr std::size_t first_reach = 64 * kib;
/// And at most this much is, in search of a count.
constexpr std::size_t last_reach = 512 * mib;

/// How deep pointers are guessed from such a block. One of numbers has none unless a rule casts it, and guesses among
/// its neighbours would spread through the whole allocation.
constexpr std::uint8_t any_depth = 254;
constexpr std::uint8_t depth_among_numbers = 3;

/// Few structures need more walks than this to settle.
constexpr std::size_t usual_walks = 2;

certainty certainty_of(address value) noexcept {
  return without_high_flags(value) == value ? certainty::pointer : certainty::perhaps_a_number;
}

/// Where the word leads if it is a pointer, or 0. Pieces of neighbouring numbers often spell a low address, so in a
/// late block a packed pointer must be untagged, and lead near to itself, as a device's allocations lie.
constexpr address possible_target(address word, address value, bool is_in_owner) noexcept {
  constexpr address farthest = address{1} << 40U;
  if (word % sizeof(address) == 0) return without_high_flags(value);
  return is_in_owner || value - word + farthest < 2 * farthest ? value : 0;
}

/// A link that equals another member may go with an array of no elements, and that may point anywhere.
bool may_end_empty_array(const std::byte* element, std::size_t size, address value) noexcept {
  int equal = 0;
  for (std::size_t at = 0; at + sizeof(address) <= size; ++at) equal += load_word(element + at) == value ? 1 : 0;
  return equal > 1 || flip_empty_pointer(value) < value;
}

}  // namespace

void rule_inputs::forget_changes() noexcept {
  downloads_seen_ = copies_.downloads();
  has_changed_a_word_ = false;
}

void rule_inputs::start_walk() {
  ++walks_;
  turn_ = frames_known_ = flaws_known_ = 0;
  forget_changes();
  revisited_.clear();
  late_slots_.clear();
  marked_.clear();
  wild_links_.clear();
}

void rule_inputs::prepare_turn(const object_graph& walking, std::span<const waiting_frame> frames,
                               std::span<const waiting_entry> entries) {
  ++turn_;
  const auto is_in_place = [&](const waiting_entry& entry) { return can_be_followed_in_place(entry); };
  if (!copies_.keeps_seen_copies() && !(allocations_.is_host_device() && std::ranges::all_of(entries, is_in_place))) {
    copies_.keep_seen_copies();
    frames_known_ = 0;
  }
  std::vector<std::size_t> changed = std::exchange(revisited_, {});
  for (; frames_known_ != walking.frames.size(); ++frames_known_) changed.push_back(frames_known_);
  for (const waiting_frame& waiting : frames) revisited_.push_back(waiting.index);
  for (; flaws_known_ != walking.flaws.size(); ++flaws_known_)
    mark(walking.frames[walking.flaws[flaws_known_].frame_index], walking.flaws[flaws_known_].problem.slot);
  for (const std::size_t index : changed) mark_wild_links(walking.frames[index]);
  if (copies_.keeps_seen_copies()) {
    translate_frames(walking, changed);
    guess_targets(entries);
  }
  if (!marked_.empty() && !frames.empty()) spread_marks(walking, changed);
  if (!std::exchange(has_translated_, true)) forget_changes();  // no rule has read through a pointer yet
}

bool rule_inputs::have_settled(const object_graph& walked) {
  if (turn_ == 0) return true;
  prepare_turn(walked, {}, {});
  // A flaw holds entries back, and the accessors of a class may read pointers that no entry names.
  const auto is_unfinished = [&](const frame& holder) {
    const view& type = *holder.seen_as;
    return (type.dynamic && type.has_unlisted) ||
           ((type.reads_through_pointers || type.dynamic) && marked_.overlaps(holder.bytes()));
  };
  for (const address word : guesses_.refute_by(walked, is_unfinished)) show(word, load_word(copies_.at(word).raw));
  if (!has_changed_a_word_) bring_more_for_bad_counts(walked);
  return !has_changed_a_word_ && copies_.downloads() == downloads_seen_;
}

/// A mirror gives a pointer with a count of zero a value that is no address, and no rule follows that.
bool rule_inputs::can_be_followed_in_place(const waiting_entry& entry) {
  if (entry.slot == 0) return true;
  const address value = load_word(bytes_at(entry.slot));
  return value - without_high_flags(value) == flip_empty_pointer(0) ||
         allocations_.at_or_before(without_high_flags(value), certainty_of(value)).is_read_in_place();
}

/// A count may be bad only because a rule read it from what had yet to arrive. That flaw holds back the rule that would
/// bring it, so each such walk downloads more of the blocks that were held back.
void rule_inputs::bring_more_for_bad_counts(const object_graph& walked) {
  if (std::ranges::none_of(walked.flaws, [](const flaw& one) { return one.problem.code == errc::bad_count; })) return;
  while (copies_.downloads() == downloads_seen_ && reach_after_bad_count_ < last_reach) {
    reach_after_bad_count_ = std::max(4 * reach_after_bad_count_, copy_chunk);
    for (const address slot : late_slots_) {
      const address target = without_high_flags(load_word(copies_.at(slot).raw));
      if (marked_.overlaps({slot, slot + 1})) copies_.claim({target, target + reach_after_bad_count_}, pages_);
    }
    copies_.download(pages_);
  }
}

void rule_inputs::mark_wild_links(const frame& holder) {
  if (holder.holds_root()) return;
  for (const edge& e : holder.all_edges()) {
    if (!e.is_plain_link() || e.target == 0 || allocations_.at_or_before(e.target, certainty::pointer).is_readable())
      continue;
    const std::byte* const element = copies_.at(e.slot).raw - (e.slot - holder.first) % holder.seen_as->size;
    if (may_end_empty_array(element, holder.seen_as->data_size, e.target)) continue;
    wild_links_.insert(e.slot);
    mark(holder, e.slot);
  }
}

void rule_inputs::translate_frames(const object_graph& walking, std::span<const std::size_t> frames) {
  for (const std::size_t index : frames) {
    for (const edge& e : walking.frames[index].all_edges()) {
      if (e.has_block()) copies_.claim(e.bytes(), pages_);
    }
  }
  copies_.download(pages_);
  for (const std::size_t index : frames) {
    const frame& holder = walking.frames[index];
    if (holder.holds_root()) continue;
    for (const edge& e : holder.all_edges()) translate_slots(e);
  }
}

void rule_inputs::translate_slots(const edge& e) {
  if (e.kind == edge_kind::code) show(e.slot, e.target);
  if (!e.is_pointer() || e.target == 0) return;
  allocation_info& in =
      allocations_.at_or_before(e.target, e.is_plain_link() ? certainty::pointer : certainty::perhaps_a_number);
  const address distance = translated(e.target, in) - e.target;
  const std::byte* const raw = copies_.at(e.slot).raw;
  for (std::size_t at = 0; at != e.slot_size(); at += sizeof(address))
    show(e.slot + at, load_word(raw + at) + distance);
}

/// A wild pointer keeps its low bits, which may be flags, and its distance from others like it.
address rule_inputs::translated(address value, allocation_info& in) {
  if (in.is_readable()) return copies_.seen_address(in, value);
  if (!zeros_) zeros_.emplace(3 * low_words);
  return zeros_->begin() + low_words + value % low_words;
}

void rule_inputs::show(address slot, address value) {
  auto* const seen = const_cast<std::byte*>(copies_.at(slot).seen);
  if (load_word(seen) == value) return;
  // Slots that overlap may undo each other's translations in every walk, so a change that comes again is no news.
  if (walks_ <= usual_walks || late_changes_.emplace(slot, value).second) has_changed_a_word_ = true;
  std::memcpy(seen, &value, sizeof(address));
}

void rule_inputs::guess_targets(std::span<const waiting_entry> entries) {
  std::vector<unknown_bytes> level;
  for (const waiting_entry& entry : entries) {
    const std::uint8_t depth = entry.leads_to_pointers ? any_depth : depth_among_numbers;
    if (entry.slot == 0) {
      const unknown_bytes owner{entry.element, entry.stride, depth, true};
      guess_pointers(owner, possible_pointers(owner), level);
      continue;
    }
    const auto [seen, raw] = copies_.at(entry.slot);
    const address value = load_word(raw);
    const address target = without_high_flags(value);
    allocation_info& in = allocations_.at_or_before(target, certainty_of(value));
    if (in.kind == address_kind::device && in.bounds.size() > largest_brought_whole) late_slots_.push_back(entry.slot);
    const address flags = in.is_readable() ? value - target : 0;
    if (load_word(seen) == value) show(entry.slot, translated(target, in) + flags);
    bring_target(in, {target, target + first_reach}, depth, level);
  }
  while (!level.empty()) {
    copies_.download(pages_);
    const std::vector<unknown_bytes> pages = std::exchange(level, {});
    std::vector<std::vector<address>> words(pages.size());
    const std::size_t tasks = std::min(pages.size(), tasks_for(pages.size() * least_page / cache_line));
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const range share = share_of(pages.size(), tasks, task);
      for (std::size_t index = share.begin; index != share.end; ++index) words[index] = possible_pointers(pages[index]);
    });
    for (std::size_t index = 0; index != pages.size(); ++index) {
      const unknown_bytes& page = pages[index];
      // An array of pointers may go on for as long as pointers turn up.
      if (!guess_pointers(page, words[index], level) || page.depth != any_depth) continue;
      if (allocation_info& in = allocations_.at(page.bytes.begin); !in.is_read_in_place())
        bring_target(in, {page.bytes.end - 1, page.bytes.end + first_reach}, any_depth, level);
    }
  }
  copies_.download(pages_);
}

/// The words that lead into any mapping of the process. Asking CUDA about the others would be slow.
std::vector<address> rule_inputs::possible_pointers(unknown_bytes in) const {
  if (in.stride == 1 && !in.is_owner) in.bytes = with_words_across_ends(in.bytes);
  const std::byte* const raw = copies_.at(in.bytes.begin).raw;
  std::vector<address> words;
  for (std::size_t at = 0; at + sizeof(address) <= in.bytes.size(); at += in.stride) {
    const address target = possible_target(in.bytes.begin + at, load_word(raw + at), in.is_owner);
    if (target >= 64 * kib && mappings_.is_reserved(target)) words.push_back(in.bytes.begin + at);
  }
  return words;
}

/// Takes each of those words that lies in an allocation or a vtable for a pointer, unless it is known to be something
/// else. Returns whether there was any.
bool rule_inputs::guess_pointers(const unknown_bytes& in, std::span<const address> words,
                                 std::vector<unknown_bytes>& further) {
  address end_of_latest = 0;
  for (const address word : words) {
    if (word >= end_of_latest && guess_pointer(word, in, further)) end_of_latest = word + sizeof(address);
  }
  return end_of_latest != 0;
}

/// A packed pointer may lie in two pages.
range rule_inputs::with_words_across_ends(range page) const {
  constexpr std::size_t rest = sizeof(address) - 1;
  allocation_info& in = allocations_.at(page.begin);
  const range before{page.begin - rest, page.begin};
  return {in.bounds.contains(before) && copies_.arrived_of(in, before) == rest ? before.begin : page.begin,
          page.end + copies_.arrived_of(in, {page.end, page.end + rest})};
}

/// Returns whether the word is taken for a pointer to data.
bool rule_inputs::guess_pointer(address word, const unknown_bytes& in, std::vector<unknown_bytes>& further) {
  const auto [seen, raw] = copies_.at(word);
  const address target = possible_target(word, load_word(raw), in.is_owner);
  const address flags = load_word(raw) - target;
  const auto guess = [&, is_untouched = load_word(seen) == load_word(raw)](address on_host) {
    if (!is_untouched) return;
    show(word, on_host + flags);
    guesses_.add(word);
  };
  if (guesses_.is_refuted(word)) return false;
  if (const std::optional<address> vtable = code_.known_vtable_to_host(target)) return guess(*vtable), false;
  allocation_info& holder = allocations_.at_or_before(target, certainty::perhaps_a_number);
  // A word in a block that is not known yet need not be translated if the host can follow it as it is.
  if (!holder.is_readable() || (holder.is_read_in_place() && (!in.is_owner || flags != 0))) return false;
  guess(copies_.seen_address(holder, target));
  bring_target(holder, {target, target + (in.is_owner ? first_reach : least_page)}, in.depth, further);
  return true;
}

/// Claims what can safely be read of `wanted`, or of its whole allocation.
void rule_inputs::bring_target(allocation_info& in, range wanted, std::uint8_t depth,
                               std::vector<unknown_bytes>& further) {
  if (!in.is_readable()) return;
  const range safe = allocations_.downloadable(in, wanted.begin);
  wanted = wanted & safe;
  if (in.is_read_in_place()) {
    if (wanted.empty()) return;
    // The host's read-only mappings include some that fault. It can follow its own pointers as they are.
    const address end =
        std::max(mappings_.accessible(wanted, access::write).end, align_up(wanted.begin + 1, least_page));
    return copies_.claim(wanted & range{0, end}, pages_);
  }
  if (safe.size() <= largest_brought_whole && depth >= depth_among_numbers &&
      brought_whole_.insert({safe.begin, safe.end, depth}).second) {
    copies_.claim(safe, pages_);
    if (depth == any_depth) wanted = safe;
  }
  if (wanted.empty()) return;
  copies_.claim(wanted, pages_);
  if (depth != 0) guess_later(in, wanted, depth, further);
}

/// Adds to `further` the pages of those bytes whose pointers have not been guessed to that depth.
void rule_inputs::guess_later(allocation_info& in, range bytes, std::uint8_t depth,
                              std::vector<unknown_bytes>& further) {
  for (address page = bytes.begin / least_page * least_page; page < bytes.end; page += least_page) {
    std::uint8_t& state = device_copies::state_of(in, page);
    if (state > depth) continue;
    state = depth + 1;
    const std::size_t stride = depth == any_depth ? 1 : sizeof(address);
    further.push_back({range{page, page + least_page} & range{align_up(in.bounds.begin, stride), in.bounds.end}, stride,
                       static_cast<std::uint8_t>(depth == any_depth ? depth : depth - 1)});
  }
}

void rule_inputs::mark(const frame& holder, address slot) {
  const address element = slot - (slot - holder.first) % holder.seen_as->size;
  std::vector<range> unmarked;
  marked_.for_each_gap({element, element + holder.seen_as->data_size}, [&](range gap) { unmarked.push_back(gap); });
  for (const range bytes : unmarked) marked_.assign(bytes, turn_);
  has_new_marks_ = has_new_marks_ || !unmarked.empty();
}

/// Marks all that leads to what is marked. `frames` are those whose edges are new.
void rule_inputs::spread_marks(const object_graph& walking, std::span<const std::size_t> frames) {
  const auto spread_to = [&](const frame& holder) {
    for (const edge& e : holder.all_edges()) {
      const range target{e.target, e.target + std::max<std::size_t>(e.size, 1)};
      if ((e.is_pointer() || e.has_block()) && marked_.overlaps(target)) mark(holder, e.slot);
    }
  };
  for (const std::size_t index : frames) spread_to(walking.frames[index]);
  // Most pointers lead to later frames, and most links to earlier ones.
  while (std::exchange(has_new_marks_, false)) {
    for (std::size_t index = walking.frames.size(); index-- != 0;) spread_to(walking.frames[index]);
    for (std::size_t index = 0; index != walking.frames.size(); ++index) spread_to(walking.frames[index]);
  }
}

std::optional<refusal> rule_inputs::check_seen_pointer(const std::byte* slot) const {
  const address seen = load_word(slot);
  if (seen == 0) return refusal{errc::bad_pointer, "it is null, and a rule reads through it; test it in that rule"};
  if (copies_.original_of(seen) != 0) return std::nullopt;
  const address original = copies_.original_of(address_of(slot));
  const address value = original != 0 ? load_word(copies_.at(original).raw) : seen;
  const allocation_info& in = allocations_.at_or_before(value, certainty::pointer);
  if (!in.is_readable()) return in.why_unreadable(value);
  if (in.is_read_in_place() && seen == value) return std::nullopt;
  return refusal{errc::unsupported,
                 "a rule reads through it before its target has been fetched; give it a rule that follows it, and "
                 "list the members that lead to it first"};
}

std::size_t rule_inputs::turns_since_flawed(range object) const {
  std::size_t turns = 0;
  marked_.for_each(object, [&](range, std::size_t turn) { turns = std::max(turns, turn_ + 1 - turn); });
  return turns;
}

}  // namespace ferry::detail
