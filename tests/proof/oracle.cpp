#include "proof/oracle.hpp"

#include <algorithm>
#include <utility>

namespace test {
namespace {

constexpr std::size_t message_header = 2 * sizeof(int);

bool touches(const std::vector<unsigned char>& flags, std::size_t at) {
  return (at < flags.size() && (flags[at] & reach::held) != 0) ||
         (at - 1 < flags.size() && (flags[at - 1] & reach::held) != 0);
}

std::size_t count_of(const slot& s, const memory& in) {
  return s.count_at == nowhere ? s.most : static_cast<std::size_t>(load<int>(in, s.count_at));
}

}  // namespace

/// The state of a pull. `to` is the host's twin.
struct oracle::arrivals {
  memory& to;
  std::vector<bool> received;
  const reach& own;
  bool any = false;
};

oracle::oracle(const specimen& subject) : host(subject.bytes().begin(), subject.bytes().end()), subject_(subject) {}

bool oracle::holds(word pointer, std::size_t size) const {
  const std::size_t first = subject_.offset_of(pointer);
  if (size == 0) return touches(image_, first);
  for (std::size_t at = first; at != first + size; ++at) {
    if (at >= image_.size() || !holds_byte(at)) return false;
  }
  return true;
}

std::size_t oracle::room_of(const slot& s, word value, const memory& in) const {
  if (s.how == rule::terminated) {
    const std::size_t first = subject_.offset_of(value);
    return subject_.pool_at(first).bytes.end() - first;
  }
  return s.how == rule::link ? 0 : (s.has_capacity ? s.most : count_of(s, in)) * s.element_size;
}

reach oracle::walk(scope part, bool in_image, arrivals* arriving) const {
  reach found{std::vector<unsigned char>(host.size()), std::vector<unsigned char>(subject_.slots.size())};
  std::vector<std::pair<std::size_t, unsigned char>> pending;
  const auto offer = [&](std::size_t index, unsigned char mode) {
    if ((found.slots[index] & mode) == 0) pending.emplace_back(index, mode);
    found.slots[index] |= mode;
  };
  const auto enter = [&](extent block, unsigned flags, unsigned char mode) {
    for (std::size_t at = block.first; at != block.end(); ++at) found.bytes[at] |= flags | reach::held;
    if (arriving != nullptr && (flags & reach::back) != 0) receive(block, (flags & reach::spare) == 0, *arriving);
    if ((flags & reach::live) == 0) return;
    const extent inside = subject_.slots_in(block);
    for (std::size_t index = inside.first; index != inside.end(); ++index) offer(index, mode);
  };

  if (part) {
    const reach whole = arriving != nullptr ? arriving->own : walk({}, true, nullptr);
    for (std::size_t at = part->first; at != part->end(); ++at) found.bytes[at] = whole.bytes[at];
    const extent inside = subject_.slots_in(*part);
    for (std::size_t index = inside.first; index != inside.end(); ++index) {
      for (const unsigned char mode : {reach::freely, reach::below_in}) {
        if ((whole.slots[index] & mode) != 0) offer(index, mode);
      }
    }
  } else {
    enter(subject_.pool_at(subject_.root).bytes, reach::sent | reach::back | reach::live, reach::freely);
  }

  while (!pending.empty()) {
    const auto [index, above] = pending.back();
    pending.pop_back();
    const slot& s = subject_.slots[index];
    if (s.how > rule::trailing || !is_on(s, host)) continue;
    const word value = s.how == rule::trailing ? subject_.address_of(s.at + message_header) : load<word>(host, s.at);
    if (value == 0) continue;
    extent room{subject_.offset_of(value), room_of(s, value, host)};
    while (in_image && room.size != 0 && !holds(value, room.size)) --room.size, found.overruns = true;
    const std::size_t used = s.has_capacity ? std::min(room.size, count_of(s, host) * s.element_size) : room.size;
    const unsigned char mode = s.direction == way::in ? +reach::below_in : +above;
    const unsigned back = mode == reach::freely && s.direction != way::constant ? +reach::back : 0U;
    const unsigned sent = s.direction != way::out ? +reach::sent : 0U;
    enter({room.first, used}, sent | back | (s.typed() ? +reach::live : 0U), mode);
    enter({room.first + used, room.size - used}, back | reach::spare, mode);
  }
  return found;
}

std::vector<const slot*> oracle::stray_links(const reach& found, bool afresh) const {
  std::vector<const slot*> strays;
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (found.slots[index] == 0 || s.how != rule::link) continue;
    const word value = load<word>(host, s.at);
    if (value != 0 && !touches(afresh ? found.bytes : image_, subject_.offset_of(value))) strays.push_back(&s);
  }
  return strays;
}

bool oracle::is_empty_array(const reach& found, word value) const {
  for (std::size_t index = 0; index != found.slots.size(); ++index) {
    const slot& s = subject_.slots[index];
    if (found.slots[index] != 0 && s.how == rule::counted && load<word>(host, s.at) == value) return true;
  }
  return false;
}

void oracle::rebuild() {
  image_ = walk_afresh().bytes;
  device.assign(host.size(), 0);
  push({});
}

void oracle::push(scope part) {
  reach found = walk_host(part);
  // Room past a count is sent when it is asked for by name.
  for (std::size_t at = part ? part->first : 0; part && at != part->end(); ++at) {
    if ((found.bytes[at] & reach::spare) != 0) found.bytes[at] |= reach::sent;
  }
  for (std::size_t at = 0; at != host.size(); ++at) {
    if ((found.bytes[at] & reach::sent) != 0) device[at] = host[at];
  }
  for (const slot& s : subject_.slots) {
    if ((found.bytes[s.at] & reach::sent) == 0 || s.how == rule::trailing || s.how == rule::function) continue;
    if (!is_on(s, host) && s.bits_when_off) continue;
    const bool is_pointer = s.how <= rule::link && is_on(s, host);
    store(device, s.at, is_pointer ? on_device(load<word>(host, s.at)) : word{0});
  }
}

void oracle::receive(extent block, bool live, arrivals& arriving) const {
  std::vector<std::pair<std::size_t, word>> kept;
  const extent inside = subject_.slots_in(block);
  for (std::size_t index = inside.first; index != inside.end(); ++index) {
    const slot& s = subject_.slots[index];
    if (arriving.received[s.at] || s.how == rule::trailing || s.how == rule::function) continue;
    const word old = load<word>(host, s.at);
    const bool untouched = live && is_on(s, host) && is_on(s, device) && load<word>(device, s.at) == on_device(old);
    const bool is_blank = s.how > rule::link || (!is_on(s, device) && !s.bits_when_off);
    if (untouched || is_blank) kept.emplace_back(s.at, old);
  }
  for (std::size_t at = block.first; at != block.end(); ++at) {
    if (arriving.received[at]) continue;
    arriving.to[at] = device[at];
    arriving.received[at] = arriving.any = true;
  }
  for (const auto& [at, value] : kept) store(arriving.to, at, value);
}

bool oracle::pull(scope part) {
  const reach whole = walk_host();
  const reach before = part ? walk_host(part) : whole;
  arrivals arriving{host, std::vector<bool>(host.size()), whole};
  for (std::size_t first = 0, end = 0; first != host.size(); first = end) {
    while (end != host.size() && before.bytes[end] == before.bytes[first]) ++end;
    const unsigned flags = before.bytes[first];
    const bool only_spare = (flags & (reach::spare | reach::live)) == reach::spare;
    if ((flags & reach::back) != 0) receive({first, end - first}, !only_spare, arriving);
  }

  const memory halfway = host;
  do {
    arriving.any = false;
    walk(part, true, &arriving);
  } while (arriving.any);

  // Look for a const pointer, old or new, to an object that came back late and changed.
  return std::ranges::none_of(subject_.slots, [&](const slot& s) {
    if (s.direction != way::constant || !s.typed()) return false;
    return std::ranges::any_of(std::initializer_list<const memory*>{&halfway, &host}, [&](const memory* twin) {
      const std::size_t at = subject_.offset_of(load<word>(*twin, s.at));
      return at < host.size() && std::memcmp(&halfway[at], &host[at], s.element_size) != 0;
    });
  });
}

}  // namespace test
