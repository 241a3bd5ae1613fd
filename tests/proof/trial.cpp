#include "proof/trial.hpp"

#include <ferry/mirror.hpp>

#include "device/device_context.hpp"
#include "proof/oracle.hpp"
#include "proof/specimen_types.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <ranges>

namespace test {
namespace {

using ferry::errc;
using scope = oracle::scope;
using verdict = pull_outcome::verdict;

struct disagreement {
  std::string what;
};

class trial {
 public:
  trial(std::uint64_t seed, ferry::device device, step_counts& taken)
      : random_(seed),
        subject_(random_, device.is_host()),
        model_(subject_, tracks_changes_),
        where_(device),
        device_(ferry::detail::open_device(device).device()),
        taken_(taken) {}
  trial(const trial&) = delete;
  trial& operator=(const trial&) = delete;
  ~trial() {
    if (mirror_.get() != nullptr) device_.wait(mirror_.stream());  // for the kernel's writes, whose sources are here
  }

  void run() {
    if (tracks_changes_) note("with track_changes");
    rebuild();
    for (std::size_t steps = 4 + random_.below(20); steps != 0; --steps) take_step();
    pull({});
    compare_device();
  }

  [[nodiscard]] const std::string& history() const { return history_; }

 private:
  void take_step() {
    switch (random_.below(16)) {
      case 0: edit_host_data(); break;
      case 1:
      case 2: edit_device_data(); break;
      case 3:
      case 4:
      case 5:
        for (std::size_t edits = 1 + random_.below(6); edits != 0; --edits) edit_device_shape();
        break;
      case 6:
      case 7: edit_host_shape_and_send(); break;
      case 8: push({}, random_.one_in(2)); break;
      case 9: pull({}); break;
      case 10:
        if (const scope part = random_part()) push(part, random_.one_in(3));
        break;
      case 11:
      case 12:
        if (const scope part = random_part()) pull(part);
        break;
      case 13: random_.one_in(2) ? refuse_foreign_pointer() : refuse_host_edit(); break;
      case 14: random_.one_in(3) ? rebuild() : edit_host_data(); break;
      default: compare_device();
    }
  }

  // Bookkeeping.

  [[nodiscard]] sample::Root& root() const { return *reinterpret_cast<sample::Root*>(pointer_to(subject_.root)); }
  [[nodiscard]] unsigned char* pointer_to(std::size_t at) const { return subject_.bytes().data() + at; }
  [[nodiscard]] word translate(word pointer) const {
    const std::size_t at = subject_.offset_of(pointer);
    const std::vector<word>& places = model_.places();
    if (at < places.size() && places[at] != 0) return places[at];
    if (pointer == 0) return 0;
    return ask_place(pointer).value_or(pointer ^ word{1} << 62U);  // it has a count of zero
  }
  [[nodiscard]] std::optional<word> ask_place(word pointer) const try {
    return reinterpret_cast<word>(mirror_.translate(reinterpret_cast<char*>(pointer)));
  } catch (const ferry::error&) {
    return std::nullopt;
  }

  [[nodiscard]] std::string name_of(std::size_t at) const {
    std::string name = "@" + std::to_string(at);
    for (const slot& s : subject_.slots) {
      if (at - s.at < sizeof(word)) return name + " (" + s.name + ")";
      if (at - s.count_at < sizeof(int) && s.count_at != nowhere) return name + " (the count of " + s.name + ")";
    }
    return name;
  }
  [[nodiscard]] std::string name_of(scope part) const {
    return part ? name_of(part->first) + " +" + std::to_string(part->size) : "all";
  }
  void note(const std::string& step) { history_ += "\n  " + step; }

  /// Runs a call that must end in one of `expected`, or with none in success.
  void expect(const std::vector<errc>& expected, const std::function<void()>& call) {
    try {
      call();
    } catch (const ferry::error& failure) {
      if (std::ranges::find(expected, failure.code()) == expected.end()) throw disagreement{failure.what()};
      ++taken_[std::string(ferry::to_string(failure.code()))];
      return compare_host();
    }
    if (!expected.empty()) throw disagreement{"there was no " + std::string(ferry::to_string(expected.front()))};
  }

  /// A part's direction is judged by the ways that transfers have found to it, some of which may be gone by now.
  void note_ways(scope part) {
    const bool whole = !part;
    const reach now = model_.walk_host();
    if (whole) ways_ = now;
    for (std::size_t at = 0; at != now.bytes.size(); ++at) ways_.bytes[at] |= now.bytes[at];
    for (std::size_t at = 0; at != now.slots.size(); ++at) ways_.slots[at] |= now.slots[at];
    settled_ = whole;
  }

  // Comparing.

  void compare_host() {
    const auto [actual, wanted] = std::ranges::mismatch(subject_.bytes(), model_.host);
    if (wanted == model_.host.end()) return;
    throw disagreement{"the host has " + std::to_string(*actual) + " and not " + std::to_string(*wanted) + " at " +
                       name_of(static_cast<std::size_t>(wanted - model_.host.begin()))};
  }

  /// The device's twin, with device addresses.
  [[nodiscard]] memory expected_image() const {
    memory image = model_.device;
    for (const slot& s : subject_.slots) {
      if (!model_.holds_byte(s.at) || s.how == rule::trailing) continue;
      if (s.how == rule::scratch) store(image, s.at, mirror_.target(root().work));
      if (s.how > rule::link || (s.bits_when_off && !oracle::is_on(s, image))) continue;
      store(image, s.at, translate(load<word>(image, s.at)));
    }
    return image;
  }

  /// Calls `use(bytes)` for those that pass the test, in pieces that lie together on the device.
  template <class Test, class Use>
  void for_each_held_piece(const Test& test, const Use& use) const {
    const std::vector<word>& places = model_.places();
    for (std::size_t first = 0, end = 1; first != places.size(); first = end++) {
      if (places[first] == 0 || !test(first)) continue;
      while (end != places.size() && places[end] == places[end - 1] + 1 && test(end)) ++end;
      use(extent{first, end - first});
    }
  }

  void compare_device() {
    memory actual(model_.device.size());
    for_each_held_piece([](std::size_t) { return true; },
                        [&](extent bytes) {
                          device_.copy(mirror_.stream(), &actual[bytes.first],
                                       reinterpret_cast<void*>(model_.places()[bytes.first]), bytes.size);
                        });
    int work = 0;
    device_.copy(mirror_.stream(), &work, mirror_.target(root().work), sizeof work);
    device_.wait(mirror_.stream());
    if (work != scratch_) throw disagreement{"the scratch memory has changed"};
    const memory wanted = expected_image();
    for (std::size_t at = 0; at != wanted.size(); ++at) {
      if (!model_.holds_byte(at) || actual[at] == wanted[at]) continue;
      throw disagreement{"the device has " + std::to_string(actual[at]) + " and not " + std::to_string(wanted[at]) +
                         " at " + name_of(at)};
    }
    ++taken_["compare"];
  }

  /// Asks ferry where a push has put what it sent, and what was there before.
  [[nodiscard]] std::vector<word> find_places(const reach& sent, const reach& whole) const {
    std::vector<word> places(sent.bytes.size());
    const auto needs = [&](std::size_t at) {
      return sent.bytes[at] != 0 || (whole.bytes[at] != 0 && model_.recorded(at) != 0);
    };
    for (const pool& p : subject_.pools) {
      bool is_gone = false;  // so is what follows, for all that the trial knows, since asking would be slow
      for (std::size_t at = p.bytes.first; at != p.bytes.end(); ++at) {
        const bool is_needed = needs(at);
        is_gone = is_gone && !is_needed && model_.holds_byte(at);
        if (is_gone || (!is_needed && !model_.holds_byte(at))) continue;
        const word there = ask_place(subject_.address_of(at)).value_or(0);
        if (is_needed && there == 0) throw disagreement{"the image lacks " + name_of(at)};
        // A lone byte between two blocks may be padding, and still be translated as the end of the first.
        const bool is_lone = !is_needed && at != 0 && at + 1 != places.size() && needs(at - 1) && needs(at + 1);
        is_gone = !is_needed && (there == 0 || is_lone || ask_place(subject_.address_of(at + 1)) != there + 1);
        if (is_gone) continue;
        const bool aligned = p.of == kind::lined ? (there - (at - p.bytes.first)) % 128 == 0
                                                 : (there - at) % (p.of == kind::wide ? 64 : 1) == 0;
        if (!aligned && is_needed) throw disagreement{"the image misaligns " + name_of(at)};
        // What only a link still leads into has no alignment of its own.
        is_gone = !aligned;
        if (aligned) places[at] = there;
      }
    }
    return places;
  }

  /// Memory keeps its device address unless something new overlaps or touches it, or it is `out` and has a new path.
  void require_old_places(const reach& now, const std::vector<word>& places) const {
    for (std::size_t first = 0, end = 1; first != places.size(); first = end++) {
      if (now.bytes[first] == 0) continue;
      while (end != places.size() && now.bytes[end] != 0) ++end;
      bool is_old = true;
      for (std::size_t at = first; at != end; ++at)
        is_old = is_old && model_.recorded(at) == now.bytes[at] && (now.bytes[at] & reach::out) == 0;
      for (std::size_t at = first; is_old && at != end; ++at) {
        if (places[at] != model_.places()[at]) throw disagreement{"the push has moved " + name_of(at)};
      }
    }
  }

  void compare_after_transfer(scope part) {
    compare_host();
    note_ways(part);
    if (!part) {
      const sample::Root value = mirror_.value();
      if (std::memcmp(&value, &expected_image()[subject_.root], sizeof value) != 0)
        throw disagreement{"value() is wrong"};
    }
    // Looking waits for the stream, which would hide a transfer that had not.
    if (random_.one_in(2)) compare_device();
  }

  // Edits.

  template <class T>
  void write_host(std::size_t at, T value) {
    store(model_.host, at, value);
    std::memcpy(pointer_to(at), &value, sizeof value);
  }

  /// Writes as a kernel on the mirror's stream would: in the stream's order, and without waiting.
  template <class T>
  void write_image(word there, T value) {
    write_image(there, memory(reinterpret_cast<unsigned char*>(&value), reinterpret_cast<unsigned char*>(&value + 1)));
  }
  void write_image(word there, memory bytes) {
    const memory& source = sources_.emplace_back(std::move(bytes));
    device_.copy(mirror_.stream(), reinterpret_cast<void*>(there), source.data(), source.size());
  }
  template <class T>
  void write_device(std::size_t at, T value, T on_device) {
    store(model_.device, at, value);
    write_image(translate(subject_.address_of(at)), on_device);
  }

  template <class Write>
  void scribble(const Write& write) {
    for (int tries = 0; tries != 40; ++tries) {
      const extent bytes = random_.pick(subject_.pools).bytes;
      const std::size_t at = bytes.first + random_.below(bytes.size);
      if (subject_.is_payload[at]) write(at, static_cast<unsigned char>(1 + random_.below(255)));
    }
  }

  void edit_host_data() {
    note("the host writes data");
    scribble([&](std::size_t at, unsigned char value) { write_host(at, value); });
  }

  void edit_device_data() {
    note("a kernel writes data");
    scribble([&](std::size_t at, unsigned char value) {
      if (model_.holds_byte(at)) write_device(at, value, value);
    });
    scratch_ = static_cast<int>(random_.below(1000));
    write_image(reinterpret_cast<word>(mirror_.target(root().work)), scratch_);
  }

  template <class Suits>
  const slot* random_slot(const Suits& suits) {
    // By pool first, so that one long array does not take all the edits.
    for (int tries = 0; tries != 60; ++tries) {
      const extent inside = subject_.slots_in(random_.pick(subject_.pools).bytes);
      if (inside.size == 0) continue;
      const std::size_t index = inside.first + random_.below(inside.size);
      const slot& s = subject_.slots[index];
      if (!s.garbage && s.how != rule::skip && s.how != rule::scratch && suits(s, index)) return &s;
    }
    return nullptr;
  }

  /// A value for the slot that leads only to what the image holds, or else null.
  word held_value(const slot& s, const memory& twin, bool may_be_dropped) {
    for (int tries = 0; tries != 6; ++tries) {
      const word value = subject_.random_value(s, random_);
      if (value == 0 || s.how == rule::function) return value;
      const std::size_t room = model_.room_of(s, value, twin);
      if (may_be_dropped ? model_.holds(value, room) : model_.keeps(value, room)) return value;
    }
    return 0;
  }

  void edit_device_shape() {
    const slot* s = random_slot([&](const slot& any, std::size_t) {
      return model_.holds_byte(any.at) && (any.count_at == nowhere || model_.holds_byte(any.count_at));
    });
    if (s == nullptr) return;
    if (s->count_at != nowhere && (s->fixed || random_.one_in(2))) {
      const int count = static_cast<int>(random_.below(s->most + 1));
      const word array =
          s->how == rule::trailing ? subject_.address_of(s->count_at + sizeof count) : load<word>(model_.device, s->at);
      if (array != 0 && !model_.holds(array, count * s->element_size) && !random_.one_in(8)) return;
      note("a kernel sets " + name_of(s->count_at) + " to " + std::to_string(count));
      return write_device(s->count_at, count, count);
    }
    if (s->fixed) return;
    const word value = held_value(*s, model_.device, random_.one_in(2));
    if (s->tag_at != nowhere) {
      // Null for a `when` that was off would look like no write at all.
      const int on = value != 0 && !random_.one_in(3) ? 1 : 0;
      note("a kernel sets the tag of " + name_of(s->at) + " to " + std::to_string(on));
      write_device(s->tag_at, on, on);
      if (on == 0 && s->bits_when_off) write_device(s->at, word{s->at}, word{s->at});
      if (on == 0) return;
    }
    note("a kernel aims " + name_of(s->at) + " at " + (value != 0 ? name_of(subject_.offset_of(value)) : "null"));
    write_device(s->at, value, s->how == rule::function ? value : translate(value));
  }

  /// Returns the bytes that it changed. They are none if it found nothing to change.
  extent edit_host_shape(const reach& reached) {
    const slot* s = random_slot([&](const slot& any, std::size_t index) {
      return reached.slots[index] != 0 && (!any.fixed || any.count_at != nowhere);
    });
    if (s == nullptr) return {};
    if (s->count_at != nowhere && (s->fixed || random_.one_in(2))) {
      const int count = static_cast<int>(random_.below(s->most + 1));
      note("the host sets " + name_of(s->count_at) + " to " + std::to_string(count));
      write_host(s->count_at, count);
      return {s->count_at, sizeof count};
    }
    const word value = random_.one_in(2) ? subject_.random_value(*s, random_) : held_value(*s, model_.host, true);
    if (s->tag_at != nowhere) write_host(s->tag_at, static_cast<int>(random_.below(2)));
    note("the host aims " + name_of(s->at) + " at " + (value != 0 ? name_of(subject_.offset_of(value)) : "null"));
    write_host(s->at, value);
    return {s->at, sizeof value};
  }

  void edit_host_shape_and_send() {
    const reach reached = model_.walk_host();
    const extent changed = edit_host_shape(reached);
    if (changed.size == 0) return;
    const extent part = random_.one_in(2) && can_move_alone(changed) ? changed : element_at(changed.first);
    if (random_.one_in(2) && is_well_defined(part, reached) && is_well_defined(part, model_.walk_afresh())) {
      return push(part, false);
    }
    for (std::size_t more = random_.below(3); more != 0; --more) edit_host_shape(reached);
    random_.one_in(6) ? rebuild() : push({}, false);
  }

  // Parts.

  [[nodiscard]] extent element_at(std::size_t at) const {
    const pool& p = subject_.pool_at(at);
    return {at - (at - p.bytes.first) % p.stride, p.of == kind::message ? 2 * sizeof(int) : p.stride};
  }

  /// A tag is meaningless without its pointer, and the count of objects would expose ones that had not moved.
  [[nodiscard]] bool can_move_alone(extent member) const {
    return std::ranges::none_of(subject_.slots, [&](const slot& s) {
      return (s.at == member.first && s.tag_at != nowhere) || (s.count_at == member.first && s.typed());
    });
  }

  [[nodiscard]] bool is_well_defined(extent part, const reach& now) const {
    for (std::size_t at = part.first; at != part.end(); ++at) {
      if (now.bytes[at] != ways_.bytes[at] || (now.bytes[at] & (reach::sent | reach::back | reach::fillable)) == 0)
        return false;
      // A count that was moved alone makes a way that no transfer has found.
      if ((now.bytes[at] & ~model_.recorded(at) & (reach::sent | reach::back | reach::fillable)) != 0) return false;
    }
    const extent inside = subject_.slots_in(part);
    for (std::size_t index = inside.first; index != inside.end(); ++index) {
      if (now.slots[index] == 0 || now.slots[index] != ways_.slots[index]) return false;
      // Asking by name for room past a count makes that a way too.
      const bool is_spare = (now.bytes[subject_.slots[index].at] & reach::spare) != 0;
      if (is_spare && (now.slots[index] & reach::freely) == 0) return false;
    }
    return true;
  }

  scope random_part() {
    const reach now = model_.walk_host();
    for (int tries = 0; tries != 20; ++tries) {
      const pool& p = random_.pick(subject_.pools);
      extent part = element_at(p.bytes.first + random_.below(p.bytes.size));
      if (const extent inside = subject_.slots_in(part); inside.size != 0 && random_.one_in(2)) {
        const slot& s = subject_.slots[inside.first + random_.below(inside.size)];
        part =
            s.count_at != nowhere && random_.one_in(2) ? extent{s.count_at, sizeof(int)} : extent{s.at, sizeof(word)};
        if (!can_move_alone(part)) continue;
      } else if (p.of != kind::message) {
        part.size *= 1 + random_.below((p.bytes.end() - part.first) / p.stride);
      }
      if (is_well_defined(part, now)) return part;
    }
    return {};
  }

  // Transfers.

  /// Makes a push or a rebuild, and first clears the links that it refuses. Returns false if it is refused as a whole.
  bool send(scope part, bool is_rebuild, const std::function<void()>& call) {
    const std::vector<const slot*> strays = model_.stray_links(part);
    const std::uint64_t generation = is_rebuild ? 0 : mirror_.generation();
    try {
      call();
    } catch (const ferry::error& failure) {
      compare_host();
      if (failure.code() == errc::shape_changed && part && would_overrun_device(*part)) return false;
      if (failure.code() != errc::dangling_link || strays.empty()) throw disagreement{failure.what()};
      if (mirror_.get() != nullptr) compare_device();
      ++taken_["dangling_link"];
      for (const slot* s : strays) write_host(s->at, word{0});
      return send(part, is_rebuild, call);
    }
    const reach sent = model_.walk_afresh(part);
    std::vector<word> places = find_places(sent, part ? model_.walk_afresh() : sent);
    if (!is_rebuild && !part) require_old_places(sent, places);
    const bool has_new_places = std::ranges::any_of(std::views::iota(0UL, places.size()), [&](std::size_t at) {
      const std::vector<word>& old = model_.places();
      const bool was_lone = at != 0 && old[at] == 0 && old[at - 1] != 0 && old[at - 1] + 1 == places[at];
      return places[at] != 0 && places[at] != old[at] && !was_lone;
    });
    if (!is_rebuild && has_new_places) {
      if (mirror_.generation() == generation) throw disagreement{"there are new addresses, and no new generation"};
      ++taken_[part ? "grow part" : "grow"];
    }

    const std::vector<extent> added = part ? *model_.added_by(*part, element_at(part->first)) : std::vector<extent>();
    std::vector<bool> is_open = model_.push(part, std::move(places), is_rebuild);
    for (const extent elements : added) {
      model_.push(elements, model_.places(), false);
      std::fill_n(is_open.begin() + static_cast<std::ptrdiff_t>(elements.first), elements.size, false);
      ++taken_["push count"];
    }
    for (const slot* s : strays) {
      if (!part && !ask_place(load<word>(model_.host, s->at))) throw disagreement{"there was no dangling_link"};
    }
    const memory image = expected_image();
    for_each_held_piece([&](std::size_t at) { return is_open[at]; },
                        [&](extent bytes) {
                          write_image(model_.places()[bytes.first],
                                      memory(&image[bytes.first], &image[bytes.first] + bytes.size));
                        });
    compare_after_transfer(part);
    return true;
  }

  void rebuild() {
    note("rebuild");
    send({}, true, [&] {
      if (mirror_.get() != nullptr) return mirror_.rebuild();
      mirror_ = ferry::mirror(root(), {.device = where_, .check_pointers = probes_, .track_changes = tracks_changes_});
    });
    ++taken_["rebuild"];
  }

  void push(scope part, bool same_shape) {
    if (part && !model_.added_by(*part, element_at(part->first))) return push({}, false);
    same_shape = same_shape && !model_.walk_host().overruns && model_.stray_links(part).empty();
    note("push " + name_of(part) + (same_shape ? ", same_shape" : ""));
    const bool is_sent = send(part, false, [&] {
      if (!part) return same_shape ? mirror_.push(ferry::same_shape) : mirror_.push();
      unsigned char* const first = pointer_to(part->first);
      same_shape ? mirror_.push(first, part->size, ferry::same_shape) : mirror_.push(first, part->size);
    });
    ++taken_[!is_sent ? "refused push" : part ? "push part" : "push"];
    if (is_sent) return;
    compare_device();
    push({}, false);
  }

  /// Whether pushing a member alone would leave some count beyond the image.
  [[nodiscard]] bool would_overrun_device(extent member) const {
    memory after = model_.device;
    std::memcpy(&after[member.first], &model_.host[member.first], member.size);
    return std::ranges::any_of(subject_.slots, [&](const slot& s) {
      if (!element_at(member.first).contains(s.at) && !member.contains(s.count_at)) return false;
      if (s.how == rule::trailing)
        return !model_.holds(subject_.address_of(s.count_at), sizeof(int) + model_.room_of(s, 1, after));
      const auto overruns = [&](word value) {
        return value != 0 && model_.room_of(s, value, after) != 0 &&
               !model_.holds(value, model_.room_of(s, value, after));
      };
      // A push knows only the pointer that was sent, though a kernel may have changed it.
      return s.how == rule::counted && oracle::is_on(s, after) &&
             (overruns(load<word>(after, s.at)) || overruns(load<word>(model_.host, s.at)));
    });
  }

  /// Whether the call ended in `errc::shape_changed`, and left the host as it was.
  bool is_refused(const std::function<void()>& call) {
    try {
      call();
      return false;
    } catch (const ferry::error& failure) {
      refusal_ = failure.what();
      if (failure.code() != errc::shape_changed) throw disagreement{refusal_};
      compare_host();
      return true;
    }
  }

  void pull(scope part) {
    if (tracks_changes_ && random_.one_in(2)) edit_host_data();
    const bool same_shape = random_.one_in(4);
    note("pull " + name_of(part) + (same_shape ? ", same_shape" : ""));
    const bool refused = is_refused([&] {
      if (!part) return same_shape ? mirror_.pull(ferry::same_shape) : mirror_.pull();
      unsigned char* const first = pointer_to(part->first);
      same_shape ? mirror_.pull(first, part->size, ferry::same_shape) : mirror_.pull(first, part->size);
    });
    if (refused) {
      if (!model_.may_refuse_pull(part)) throw disagreement{refusal_};
      ++taken_["refused pull"];
      return push({}, false);
    }
    pull_outcome outcome = model_.foresee_pull(part, subject_.bytes());
    if (outcome.refusal == verdict::is_refused) throw disagreement{"a kernel reached what a push had dropped"};
    accept_either_value(outcome);
    model_.finish_pull(part, outcome);
    ++taken_[outcome.is_open ? "open pull" : part ? "pull part" : "pull"];
    if (!outcome.is_open) return compare_after_transfer(part);
    compare_host();
    rebuild();
  }

  /// Where the contract allows the host's value or the device's, takes the one that ferry chose. It does so for a
  /// `when` that a kernel turned off.
  void accept_either_value(pull_outcome& outcome) const {
    const auto accept = [&](extent bytes) {
      for (const memory* twin : {&model_.host, &model_.device}) {
        if (std::memcmp(pointer_to(bytes.first), &(*twin)[bytes.first], bytes.size) == 0)
          std::memcpy(&outcome.host[bytes.first], &(*twin)[bytes.first], bytes.size);
      }
    };
    for (std::size_t at = 0; outcome.is_open && at != outcome.host.size(); ++at) accept({at, 1});
    for (const slot& s : subject_.slots) {
      if (!oracle::is_on(s, outcome.host) && !s.bits_when_off) accept({s.at, sizeof(word)});
    }
  }

  void refuse_foreign_pointer() {
    const reach now = model_.walk_host();
    const slot* s = random_slot([&](const slot& any, std::size_t index) {
      return now.slots[index] != 0 && (now.bytes[any.at] & reach::back) != 0 && any.how <= rule::link &&
             any.how != rule::trailing && oracle::is_on(any, model_.device);
    });
    if (s == nullptr || !settled_) return;
    note("pull, with a foreign pointer in " + name_of(s->at));
    const word there = translate(subject_.address_of(s->at));
    write_image(there, s->how != rule::link && random_.one_in(2) ? reinterpret_cast<word>(mirror_.target(root().work))
                                                                 : word{4096});
    // Another refusal may come first.
    const bool is_sound = !model_.may_refuse_pull({});
    expect({errc::foreign_pointer, is_sound ? errc::foreign_pointer : errc::shape_changed}, [&] { mirror_.pull(); });
    write_image(there, translate(load<word>(model_.device, s->at)));
  }

  void refuse_host_edit() {
    const reach now = model_.walk_host();
    const slot* s = random_slot([&](const slot& any, std::size_t index) {
      if (now.slots[index] == 0 || any.how != rule::counted || !oracle::is_on(any, model_.host)) return false;
      const word value = load<word>(model_.host, any.at);
      return value != 0 && model_.room_of(any, value, model_.host) != 0;
    });
    if (s == nullptr || now.overruns || !settled_) return;
    const std::size_t number_at = s->tag_at != nowhere ? s->tag_at : s->count_at;
    const bool recount = number_at != nowhere && random_.one_in(2);
    const std::size_t at = recount ? number_at : s->at;
    note("pull, after the host has changed " + name_of(at));
    const int old = load<int>(model_.host, at);
    write_host(at, recount ? (old == 0 ? 1 : old - 1) : old ^ 0x40000000);
    expect({errc::shape_changed}, [&] { mirror_.pull(); });
    write_host(at, old);
  }

  dice random_;
  specimen subject_;
  bool tracks_changes_ = random_.one_in(2);
  oracle model_;
  ferry::device where_;
  ferry::detail::backend& device_;
  step_counts& taken_;
  bool probes_ = random_.one_in(30);
  std::deque<memory> sources_;
  ferry::mirror<sample::Root> mirror_;
  reach ways_;
  bool settled_ = true;  // the last transfer was whole
  int scratch_ = 0;
  std::string refusal_;  // the latest
  std::string history_;
};

}  // namespace

std::string run_trial(std::uint64_t seed, ferry::device device, step_counts& taken) {
  trial one(seed, device, taken);
  try {
    one.run();
    ++taken["finished"];
  } catch (const disagreement& found) {
    return "seed " + std::to_string(seed) + ": " + found.what + ", after:" + one.history();
  }
  return {};
}

}  // namespace test
