#include "fetch/rule_inputs.hpp"

#include "plan/address_map.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

using certainty = allocation_table::certainty;

constexpr std::size_t low_words = std::size_t{1} << 32U;

/// Of a block whose size is not known yet, this much is downloaded at a time.
constexpr std::size_t first_reach = 64 * kib;

/// How deep pointers are guessed from such a block. One of numbers has none unless a rule casts it, and guesses among
/// its neighbours would spread through the whole allocation.
constexpr std::uint8_t any_depth = 254;
constexpr std::uint8_t depth_among_numbers = 3;

/// Asking CUDA about a word is slow, so once this many have led nowhere, only those near known memory are asked about.
constexpr int most_wrong_guesses = 32;

/// Few structures need more walks than this to settle.
constexpr std::size_t usual_walks = 2;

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
  marked_.clear();
  wild_links_.clear();
}

void rule_inputs::prepare_turn(const object_graph& walking, std::span<const waiting_frame> frames,
                               std::span<const waiting_entry> entries) {
  ++turn_;
  std::vector<std::size_t> changed = std::exchange(revisited_, {});
  for (; frames_known_ != walking.frames.size(); ++frames_known_) changed.push_back(frames_known_);
  for (const waiting_frame& waiting : frames) revisited_.push_back(waiting.index);
  for (; flaws_known_ != walking.flaws.size(); ++flaws_known_)
    mark(walking.frames[walking.flaws[flaws_known_].frame_index], walking.flaws[flaws_known_].problem.slot);
  copies_.keep_seen_copies();
  translate_frames(walking, changed);
  guess_targets(entries);
  if (!marked_.empty() && !frames.empty()) spread_marks(walking, changed);
  if (!std::exchange(has_translated_, true)) forget_changes();  // no rule has read through a pointer yet
}

bool rule_inputs::have_settled(const object_graph& walked) {
  if (turn_ == 0) return true;
  prepare_turn(walked, {}, {});
  return !has_changed_a_word_ && copies_.downloads() == downloads_seen_;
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
    for (const edge& e : holder.all_edges()) translate_slots(holder, e);
  }
}

void rule_inputs::translate_slots(const frame& holder, const edge& e) {
  if (e.kind == edge_kind::code) show(e.slot, e.target);
  if (!e.is_pointer() || e.target == 0) return;
  allocation_info& in =
      allocations_.at_or_before(e.target, e.is_plain_link() ? certainty::pointer : certainty::perhaps_a_number);
  const address distance = translated(e.target, in) - e.target;
  const std::byte* const raw = copies_.at(e.slot).raw;
  for (std::size_t at = 0; at != e.slot_size(); at += sizeof(address))
    show(e.slot + at, load_word(raw + at) + distance);

  const std::size_t offset = (e.slot - holder.first) % holder.seen_as->size;
  if (e.is_plain_link() && !in.is_readable() &&
      !may_end_empty_array(raw - offset, holder.seen_as->data_size, e.target)) {
    wild_links_.insert(e.slot);
    mark(holder, e.slot);
  }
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
      guess_pointers({entry.element, entry.stride, depth, true}, level);
      continue;
    }
    const auto [seen, raw] = copies_.at(entry.slot);
    const address value = load_word(raw);
    const address target = value % (address{1} << 48U);  // the rest may be flags
    allocation_info& in =
        allocations_.at_or_before(target, target == value ? certainty::pointer : certainty::perhaps_a_number);
    const address flags = in.is_readable() ? value - target : 0;
    if (load_word(seen) == value) show(entry.slot, translated(target, in) + flags);
    bring_target(in, {target, target + first_reach}, depth, level);
  }
  while (!level.empty()) {
    copies_.download(pages_);
    for (const unknown_bytes& page : std::exchange(level, {})) {
      // An array of pointers may go on for as long as pointers turn up.
      if (!guess_pointers(page, level) || page.depth != any_depth) continue;
      if (allocation_info& in = allocations_.at(page.bytes.begin); in.kind == address_kind::device)
        bring_target(in, {page.bytes.end, page.bytes.end + first_reach}, any_depth, level);
    }
  }
  copies_.download(pages_);
}

/// Takes each word that lies in an allocation for a pointer, unless it is known to be something else. Returns whether
/// there was any.
bool rule_inputs::guess_pointers(unknown_bytes in, std::vector<unknown_bytes>& further) {
  const auto [seen, raw] = copies_.at(in.bytes.begin);
  const std::size_t reach = in.is_owner ? first_reach : least_page;
  int wrong_guesses = 0;
  bool found = false;
  for (std::size_t at = 0; at + sizeof(address) <= in.bytes.size(); at += in.stride) {
    const address value = load_word(raw + at);
    if (value < 64 * kib || value >> 48U != 0) continue;
    if (wrong_guesses >= most_wrong_guesses && !copies_.is_near_a_copy(value)) continue;
    allocation_info& target = allocations_.at_or_before(value, certainty::perhaps_a_number);
    // A word in a block that is not known yet need not be translated if the host can follow it as it is.
    if (!target.is_readable() || (!in.is_owner && target.is_read_in_place())) {
      wrong_guesses += in.stride == sizeof(address) && value >= low_words ? 1 : 0;
      continue;
    }
    found = true;
    if (load_word(seen + at) == value) show(in.bytes.begin + at, copies_.seen_address(target, value));
    bring_target(target, {value, value + reach}, in.depth, further);
  }
  return found;
}

/// Claims what can safely be read of `wanted`, and adds to `further` the pages whose pointers are yet to be guessed.
void rule_inputs::bring_target(allocation_info& in, range wanted, std::uint8_t depth,
                               std::vector<unknown_bytes>& further) {
  wanted = wanted & in.bounds;
  if (wanted.empty() || !in.is_readable()) return;
  // The host's read-only mappings include some that fault, and so may the unused parts of the kernels' heap.
  if (in.kind != address_kind::device) {
    const range writable = in.is_read_in_place() ? mappings_.accessible(wanted, access::write) : range{};
    wanted.end = std::min(wanted.end, std::max(writable.end, align_up(wanted.begin + 1, least_page)));
  }
  copies_.claim(wanted, pages_);
  // The host can follow its own pointers as they are.
  if (depth == 0 || in.is_read_in_place()) return;
  for (address page = wanted.begin / least_page * least_page; page < wanted.end; page += least_page) {
    std::uint8_t& state = device_copies::state_of(in, page);
    if (state > depth) continue;
    state = depth + 1;
    further.push_back(
        {range{page, page + least_page} & range{align_up(in.bounds.begin, sizeof(address)), in.bounds.end},
         sizeof(address), static_cast<std::uint8_t>(depth == any_depth ? depth : depth - 1)});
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
