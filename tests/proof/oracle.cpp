#include "proof/oracle.hpp"

#include <algorithm>
#include <utility>

namespace test {
namespace {

using verdict = pull_outcome::verdict;

constexpr std::size_t message_header = 2 * sizeof(int);

std::size_t count_of(const slot& s, const memory& in) {
  return s.count_at == nowhere ? s.most : static_cast<std::size_t>(load<int>(in, s.count_at));
}

template <class Test>
bool any_byte(extent bytes, const Test& test) {
  for (std::size_t at = bytes.first; at != bytes.end(); ++at) {
    if (test(at)) return true;
  }
  return false;
}

}  // namespace

/// The state of a pull.
struct oracle::arrivals {
  memory to;
  std::span<const unsigned char> actual;
  std::vector<bool> received = std::vector<bool>(to.size());
  bool any = false;
};

oracle::oracle(const specimen& subject, bool tracks_changes)
    : host(subject.bytes().begin(), subject.bytes().end()),
      device(host.size()),
      subject_(subject),
      tracks_changes_(tracks_changes),
      agreed_(host.size()),
      tracked_(host.size()),
      places_(host.size()),
      recorded_(host.size()),
      last_reach_(host.size()),
      standings_(host.size(), standing::dropped),
      is_pristine_(host.size()),
      was_named_(host.size()) {}

bool oracle::holds(word pointer, std::size_t size) const {
  const std::size_t first = subject_.offset_of(pointer);
  const auto is_held = [&](std::size_t at) { return at < places_.size() && holds_byte(at); };
  if (size == 0) return is_held(first) || is_held(first - 1);
  return is_held(first) && !any_byte({first, size}, [&](std::size_t at) {
           return !is_held(at) || places_[at] - places_[first] != at - first;
         });
}

oracle::standing oracle::standing_of(std::size_t at) const {
  return at < standings_.size() ? standings_[at] : standing::dropped;
}

bool oracle::keeps(word pointer, std::size_t size) const {
  const std::size_t first = subject_.offset_of(pointer);
  if (size == 0) return standing_of(first) == standing::kept || standing_of(first - 1) == standing::kept;
  return holds(pointer, size) &&
         !any_byte({first, size}, [&](std::size_t at) { return standing_of(at) != standing::kept; });
}

std::size_t oracle::room_of(const slot& s, word value, const memory& in) const {
  if (s.how == rule::terminated) {
    const std::size_t first = subject_.offset_of(value);
    return subject_.pool_at(first).bytes.end() - first;
  }
  return s.how == rule::link ? 0 : (s.has_capacity ? s.most : count_of(s, in)) * s.element_size;
}

// Walking.

reach oracle::walk_host(scope part) const {
  reach whole = walk(host, {}, bounds::image, nullptr, nullptr);
  return part ? walk(host, part, bounds::image, &whole, nullptr) : whole;
}

reach oracle::walk_afresh(scope part) const {
  reach whole = walk(host, {}, bounds::none, nullptr, nullptr);
  return part ? walk(host, part, bounds::none, &whole, nullptr) : whole;
}

/// A part is reached in the ways that `whole` has found to it.
reach oracle::walk(const memory& in, scope part, bounds within, const reach* whole, arrivals* arriving) const {
  std::set<std::size_t> linked_const = part ? whole->linked_const : std::set<std::size_t>();
  for (;;) {
    reach found{std::vector<unsigned char>(in.size()), std::vector<unsigned char>(subject_.slots.size())};
    found.linked_const = std::move(linked_const);
    follow(found, in, part, within, whole, arriving);
    if (!link_const_blocks(found, in)) return found;
    linked_const = std::move(found.linked_const);
  }
}

void oracle::follow(reach& found, const memory& in, scope part, bounds within, const reach* whole,
                    arrivals* arriving) const {
  std::vector<std::pair<std::size_t, unsigned char>> pending;
  const auto offer = [&](std::size_t index, unsigned char mode) {
    if ((found.slots[index] & mode) == 0) pending.emplace_back(index, mode);
    found.slots[index] |= mode;
  };
  const auto enter = [&](extent block, unsigned flags, unsigned char mode) {
    for (std::size_t at = block.first; at != block.end(); ++at) found.bytes[at] |= flags | reach::held;
    if (arriving != nullptr && (flags & reach::back) != 0) receive(block, true, *arriving);
    if ((flags & reach::live) == 0) return;
    const extent inside = subject_.slots_in(block);
    for (std::size_t index = inside.first; index != inside.end(); ++index) offer(index, mode);
  };

  if (part) {
    for (std::size_t at = part->first; at != part->end(); ++at) {
      // Room past a count moves when it is asked for by name.
      const unsigned flags = whole->bytes[at];
      found.bytes[at] = flags | ((flags & reach::fillable) != 0 ? +reach::back : 0U) |
                        ((flags & reach::spare) != 0 ? +reach::sent : 0U);
    }
    const extent inside = subject_.slots_in(*part);
    for (std::size_t index = inside.first; index != inside.end(); ++index) {
      for (const unsigned char mode : {reach::freely, reach::below_in}) {
        if ((whole->slots[index] & mode) != 0) offer(index, mode);
      }
    }
  } else {
    enter(subject_.pool_at(subject_.root).bytes, reach::sent | reach::back | reach::live, reach::freely);
  }

  while (!pending.empty()) {
    const auto [index, above] = pending.back();
    pending.pop_back();
    const slot& s = subject_.slots[index];
    if (s.how > rule::trailing || !is_on(s, in)) continue;
    const word value = s.how == rule::trailing ? subject_.address_of(s.at + message_header) : load<word>(in, s.at);
    if (value == 0) continue;
    extent room{subject_.offset_of(value), room_of(s, value, in)};
    while (within == bounds::image && room.size != 0 && !holds(value, room.size)) --room.size, found.overruns = true;
    const std::size_t used = s.has_capacity ? std::min(room.size, count_of(s, in) * s.element_size) : room.size;
    const unsigned char mode = s.direction == way::in ? +reach::below_in : +above;
    const bool comes_back =
        mode == reach::freely && (s.direction != way::constant || found.linked_const.contains(room.first));
    const unsigned sent = s.direction != way::out ? reach::sent : reach::out;
    enter({room.first, used}, sent | (comes_back ? +reach::back : 0U) | (s.typed() ? +reach::live : 0U), mode);
    enter({room.first + used, room.size - used}, reach::spare | (comes_back ? +reach::fillable : 0U), mode);
    for (std::size_t at = room.first + used; comes_back && at + s.element_size <= room.end(); at += s.element_size)
      found.fillable_elements.push_back({at, s.element_size});
  }
}

/// Returns whether a link leads into any const block that does not come back yet.
bool oracle::link_const_blocks(reach& found, const memory& in) const {
  std::set<std::size_t> targets;
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.how != rule::link || (found.slots[index] & reach::freely) == 0) continue;
    const std::size_t at = subject_.offset_of(load<word>(in, s.at));
    if (at < in.size() && (found.bytes[at] & reach::back) == 0) targets.insert(at);
  }
  bool any = false;
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.direction != way::constant || (found.slots[index] & reach::freely) == 0) continue;
    const word value = load<word>(in, s.at);
    const extent block{subject_.offset_of(value), value != 0 ? room_of(s, value, in) : 0};
    const auto target = targets.lower_bound(block.first);
    if (target != targets.end() && block.contains(*target)) any |= found.linked_const.insert(block.first).second;
  }
  return any;
}

std::vector<const slot*> oracle::stray_links(scope part) const {
  const reach whole = walk_afresh();
  const reach found = walk_afresh(part);
  const auto travels = [&](std::size_t at) {
    return at < host.size() && (found.bytes[at] != 0 || (whole.bytes[at] != 0 && recorded_[at] != 0));
  };
  std::vector<const slot*> strays;
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    const word value = load<word>(host, s.at);
    if (found.slots[index] == 0 || s.how != rule::link || value == 0 || is_empty_array(found, value)) continue;
    if (!travels(subject_.offset_of(value)) && !travels(subject_.offset_of(value) - 1)) strays.push_back(&s);
  }
  return strays;
}

bool oracle::is_empty_array(const reach& found, word value) const {
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (found.slots[index] != 0 && s.how == rule::counted && is_on(s, host) && load<word>(host, s.at) == value &&
        room_of(s, value, host) == 0)
      return true;
  }
  return false;
}

// Pushing.

void oracle::note_reach(const reach& whole, scope part, const reach& moved) {
  for (std::size_t at = 0; at != host.size(); ++at) {
    if (whole.bytes[at] != 0) standings_[at] = standing::kept;
    if (!whole.is_only_fillable(at)) is_pristine_[at] = false;
    if ((whole.bytes[at] & (reach::sent | reach::back)) == 0 && !part) tracked_[at] = tracking::no;
    // A part knows only its own ways, and what is only const may have no second copy.
    const bool is_spare_in_part =
        part && (moved.bytes[at] & (reach::sent | reach::back | reach::spare)) == reach::spare;
    if ((whole.bytes[at] & reach::back) == 0 || is_spare_in_part ||
        (moved.bytes[at] & (reach::sent | reach::back)) == reach::sent)
      tracked_[at] = std::min(tracked_[at], tracking::doubtful);
    recorded_[at] = (part ? recorded_[at] | moved.bytes[at] : moved.bytes[at]) & whole.bytes[at];
  }
  last_reach_ = whole.bytes;
}

void oracle::note_moved(std::size_t at) {
  agreed_[at] = device[at];
  if (tracks_changes_) tracked_[at] = tracking::yes;
}

std::optional<std::vector<extent>> oracle::added_by(extent member, extent object) const {
  std::vector<extent> added;
  if (member.size != sizeof(int)) return added;
  const reach reached = walk_afresh();
  for (std::size_t index = 0; index != subject_.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.count_at != member.first || reached.slots[index] == 0 || !is_on(s, host) || s.direction == way::out) continue;
    const word value = s.how == rule::trailing ? subject_.address_of(s.at + message_header) : load<word>(host, s.at);
    const std::size_t old = count_of(s, device);
    const std::size_t now = count_of(s, host);
    if (value == 0 || now <= std::min(old, count_of(s, agreed_))) continue;
    // A spare element's pointer has not been sent, so on the device its count adds nothing.
    const bool is_sent = s.how == rule::trailing || load<word>(agreed_, s.at) == value;
    if (old != count_of(s, agreed_) || !is_on(s, device) || !is_sent) return std::nullopt;
    const auto has_other_height = [&](const slot& table) {
      return table.to == kind::row && count_of(table, device) != count_of(table, host);
    };
    const extent own = subject_.slots_in(object);
    if (!object.contains(s.at) &&
        std::ranges::any_of(std::span(subject_.slots).subspan(own.first, own.size), has_other_height))
      return std::nullopt;
    if (holds(value, now * s.element_size))
      added.push_back({subject_.offset_of(value) + old * s.element_size, (now - old) * s.element_size});
  }
  return added;
}

std::vector<bool> oracle::push(scope part, std::vector<word> new_places, bool is_rebuild) {
  const bool has_moved = is_rebuild || new_places != places_;
  places_ = std::move(new_places);
  const reach whole = walk_host();
  const reach found = part ? walk(host, part, bounds::image, &whole, nullptr) : whole;
  const bool has_same_shape = whole.bytes == last_reach_ && whole.bytes == recorded_;
  std::vector<bool> is_open(host.size());
  for (std::size_t at = 0; at != host.size(); ++at) {
    standings_[at] = !part || last_reach_[at] != 0 ? standing::dropped : std::max(standings_[at], standing::doubtful);
    const bool is_recorded = (recorded_[at] & whole.bytes[at] & (reach::sent | reach::back)) != 0;
    if ((found.bytes[at] & reach::sent) != 0) {
      device[at] = host[at];
      is_pristine_[at] = false;
    } else if ((found.bytes[at] & reach::back) != 0) {  // `out` memory goes with its path, which this does not know
      is_open[at] = !has_same_shape;
    } else if (!part && whole.is_only_fillable(at) && (!is_pristine_[at] || was_named_[at] || is_rebuild)) {
      is_open[at] = (moved_parts_ && !is_rebuild) || (whole.bytes[at] & reach::out) != 0;  // which keeps its contents
      device[at] = 0;
      is_pristine_[at] = true;
      was_named_[at] = false;
    } else {
      is_open[at] = !is_recorded && (has_moved || (found.bytes[at] != 0 && !has_same_shape));
    }
  }
  for (std::size_t index = 0; index != subject_.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.how == rule::trailing || s.how == rule::function) continue;
    if ((found.bytes[s.at] & reach::sent) != 0) {
      if (s.how > rule::link || (!is_on(s, host) && !s.bits_when_off)) store(device, s.at, word{0});
    } else if (has_moved &&
               (load<word>(device, s.at) != load<word>(host, s.at) || !is_on(s, host) || !is_on(s, device))) {
      // A push knows nothing of a pointer that a kernel has changed, so that does not follow a block that moves.
      std::fill_n(is_open.begin() + static_cast<std::ptrdiff_t>(s.at), sizeof(word), true);
      // The trial sets it again, and has no address for what is gone.
      const word value = load<word>(device, s.at);
      const bool is_kernels = s.how <= rule::link && is_on(s, device) && value != 0 && value != load<word>(host, s.at);
      if (is_kernels && !holds(value, std::min<std::size_t>(room_of(s, value, device), 1)))
        store(device, s.at, word{0});
    }
  }
  for (std::size_t at = 0; at != host.size(); ++at) {
    if (is_rebuild) tracked_[at] = tracking::no;
    if (is_open[at]) tracked_[at] = std::min(tracked_[at], tracking::doubtful);
    if ((found.bytes[at] & reach::sent) != 0) note_moved(at);
  }
  note_reach(whole, part, found);
  moved_parts_ = part.has_value();
  after_whole_pull_.clear();
  return is_open;
}

// Pulling.

void oracle::receive(extent block, bool live, arrivals& arriving) const {
  std::vector<const slot*> kept;
  const extent inside = subject_.slots_in(block);
  for (std::size_t index = inside.first; index != inside.end(); ++index) {
    const slot& s = subject_.slots[index];
    if (arriving.received[s.at] || s.how == rule::trailing || s.how == rule::function) continue;
    // A `when` that was off is null on the device, so it looks unwritten while it stays null.
    const bool stays_off = live && !s.bits_when_off && !is_on(s, host) && load<word>(device, s.at) == 0;
    if (s.how > rule::link || stays_off || (!is_on(s, device) && !s.bits_when_off)) kept.push_back(&s);
  }
  for (std::size_t at = block.first; at != block.end(); ++at) {
    if (arriving.received[at]) continue;
    const bool may_be_skipped = tracked_[at] != tracking::no && device[at] == agreed_[at];
    if (!may_be_skipped || !subject_.is_payload[at] ||
        (tracked_[at] == tracking::doubtful && arriving.actual[at] != host[at]))
      arriving.to[at] = device[at];
    arriving.received[at] = arriving.any = true;
  }
  for (const slot* s : kept) store(arriving.to, s->at, load<word>(host, s->at));
}

void oracle::receive_spare(const reach& found, arrivals& arriving) const {
  std::set<std::size_t> aimed_at;  // by a kernel
  std::set<std::size_t> pointed_to;
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.how > rule::link || s.how == rule::trailing) continue;
    const word value = load<word>(arriving.to, s.at);
    pointed_to.insert(subject_.offset_of(value));
    if (arriving.received[s.at]) pointed_to.insert(subject_.offset_of(load<word>(device, s.at)));
    if (s.how == rule::link && found.slots[index] != 0 && value != load<word>(host, s.at))
      aimed_at.insert(subject_.offset_of(value));
  }
  for (const extent element : found.fillable_elements) {
    const auto is_in = [&](const std::set<std::size_t>& targets) {
      return any_byte(element, [&](std::size_t at) { return targets.contains(at); });
    };
    const bool is_nonzero = any_byte(element, [&](std::size_t at) { return device[at] != 0; });
    const bool was_used = any_byte(element, [&](std::size_t at) { return !is_pristine_[at] || was_named_[at]; });
    const bool did_come = any_byte(element, [&](std::size_t at) { return arriving.actual[at] != arriving.to[at]; });
    const bool is_rewritten = !after_whole_pull_.empty() && any_byte(element, [&](std::size_t at) {
      return (last_reach_[at] & (reach::sent | reach::back | reach::fillable)) == reach::fillable &&
             device[at] != after_whole_pull_[at];
    });
    if (is_in(aimed_at) || (is_nonzero && (!was_used || is_rewritten)) ||
        ((is_nonzero || is_in(pointed_to)) && did_come))
      receive(element, false, arriving);
  }
}

/// Whether a const pointer, old or new, leads to an object that differs between the two.
bool oracle::has_changed_const_object(const memory& before, const memory& after) const {
  return std::ranges::any_of(subject_.slots, [&](const slot& s) {
    if (s.direction != way::constant || !s.typed()) return false;
    return std::ranges::any_of(std::initializer_list<const memory*>{&before, &after}, [&](const memory* twin) {
      const std::size_t at = subject_.offset_of(load<word>(*twin, s.at));
      return at < before.size() && std::memcmp(&before[at], &after[at], s.element_size) != 0;
    });
  });
}

verdict oracle::judge_dropped(const reach& after, const arrivals& arrived) const {
  const reach before = walk_host();
  verdict worst = verdict::succeeds;
  for (std::size_t index = 0; index != after.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (s.how > rule::link || s.how == rule::trailing || !is_on(s, arrived.to)) continue;
    const word value = load<word>(arrived.to, s.at);
    const bool is_new = value != load<word>(host, s.at) || before.slots[index] == 0 || !is_on(s, host);
    if (value == 0 || (after.slots[index] == 0 && !arrived.received[s.at])) continue;
    if (is_new && !keeps(value, 0)) worst = std::max(worst, verdict::either);
    if (after.slots[index] == 0) continue;

    // Plain elements past the end of a shortened array are still the host's, as long as the array is.
    extent block{subject_.offset_of(value), room_of(s, value, arrived.to)};
    if (!s.typed()) block.size = std::min<std::size_t>(block.size, !is_new || is_empty_array(before, value) ? 0 : 1);
    const auto has_byte = [&](standing wanted) {
      return any_byte(block,
                      [&](std::size_t at) { return at < host.size() && holds_byte(at) && standings_[at] == wanted; });
    };
    if (has_byte(standing::doubtful)) worst = std::max(worst, verdict::either);
    if (has_byte(standing::dropped)) worst = verdict::is_refused;
  }
  return worst;
}

pull_outcome oracle::foresee_pull(scope part, std::span<const unsigned char> actual) const {
  const reach whole = walk_host();
  const reach before = part ? walk(host, part, bounds::image, &whole, nullptr) : whole;
  arrivals arriving{host, actual};
  for (std::size_t first = 0, end = 0; first != host.size(); first = end) {
    while (end != host.size() && before.bytes[end] == before.bytes[first]) ++end;
    const bool is_live = (before.bytes[first] & reach::live) != 0;
    if ((before.bytes[first] & reach::back) != 0) receive({first, end - first}, is_live, arriving);
  }
  const memory halfway = arriving.to;
  reach after;
  do {
    arriving.any = false;
    after = walk(arriving.to, part, bounds::image, &whole, &arriving);
    if (arriving.any) continue;
    receive_spare(after, arriving);
    receive_spare({{}, after.slots, before.fillable_elements}, arriving);
  } while (arriving.any);

  pull_outcome outcome{arriving.to, judge_dropped(after, arriving)};
  outcome.received = arriving.received;
  outcome.is_open = before.overruns || after.overruns || has_changed_const_object(halfway, arriving.to);
  const bool leaves_overrun = part && walk(arriving.to, {}, bounds::image, nullptr, nullptr).overruns;
  if (outcome.is_open || (leaves_overrun && outcome.refusal == verdict::succeeds)) outcome.refusal = verdict::either;
  return outcome;
}

bool oracle::may_refuse_pull(scope part) const {
  memory rewritten = host;
  for (std::size_t at = 0; at != host.size(); ++at) {
    if (device[at] != agreed_[at]) rewritten[at] = device[at];
  }
  return foresee_pull(part, host).refusal != verdict::succeeds ||
         foresee_pull(part, rewritten).refusal != verdict::succeeds;
}

void oracle::finish_pull(scope part, pull_outcome outcome) {
  host = std::move(outcome.host);
  for (std::size_t at = 0; at != host.size(); ++at) {
    if (outcome.received[at]) note_moved(at);
    if (part && part->contains(at)) was_named_[at] = true;
  }
  // A count that moves alone unlinks memory outside the part, which looks like the host's doing.
  for (std::size_t at = 0; part && at != host.size(); ++at) {
    if (last_reach_[at] != 0) standings_[at] = standing::doubtful;
  }
  note_reach(walk_host(), part, walk_host(part));
  moved_parts_ = moved_parts_ || part.has_value();
  after_whole_pull_ = part ? memory() : device;
}

}  // namespace test
