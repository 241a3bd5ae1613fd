#include "proof/recount_trial.hpp"

#include <ferry/describe.hpp>
#include <ferry/mirror.hpp>

#include "proof/specimen.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <tuple>

namespace {

constexpr int pool_size = 8;
constexpr int longest = 3;

struct Cell {
  int value;
  int n_kids;
  int n_numbers;
  Cell* kids;
  int* numbers;
  const Cell* peer;
  int* like_peer;
};

struct Pools {
  [[nodiscard]] int count() const { return headers->n_numbers; }

  const Cell* const_cells;  // the pointers in a const cell are still writable ways
  Cell* in_cells;
  const int* all_numbers;
  const int* all_lengths;
  int n_plain;
  int n_roomy;
  int* writable_lengths;
  const int* lengths;
  Cell* headers;
  const Cell* link;
  Cell* plain;
  Cell* roomy;
  Cell* indirect;
  int* headed;
  int* linked;
  int* called;
};

/// All of one side's memory. On both, its pointers hold the host's addresses.
struct Memory {
  std::array<Cell, pool_size> cells;
  std::array<int, pool_size> numbers;
  std::array<int, pool_size> lengths;
  Pools root;
};

}  // namespace

FERRY_DESCRIBE(Cell, (kids, array(self.n_kids)), (numbers, array(self.n_numbers)), (peer, link()),
               (like_peer, array(self.peer->n_numbers)));
FERRY_DESCRIBE(Pools, (const_cells, array(pool_size)), (in_cells, array(pool_size).in()),
               (all_numbers, array(pool_size)), (all_lengths, array(pool_size)), (writable_lengths, array(longest)),
               (lengths, array(2)), (headers, array(2).in()), (link, link()), (plain, array(self.n_plain)),
               (roomy, array(self.n_roomy).capacity(longest)), (indirect, array(self.lengths[1])),
               (headed, array(self.headers[1].n_numbers)), (linked, array(self.link->n_kids)),
               (called, array(self.count())));

namespace test {
namespace {

struct lost_value {
  std::string what;
};

/// The host's addresses of some numbers and pointers.
using members = std::set<const void*>;

/// Finds what may be written, going by one side's counts and pointers.
class writable_members {
 public:
  writable_members(const Memory& host, const Memory& side) : host_(host), side_(side) {}

  template <class T>
  [[nodiscard]] const T& read(const T& on_host) const {
    const auto offset = reinterpret_cast<const char*>(&on_host) - reinterpret_cast<const char*>(&host_);
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(&side_) + offset);
  }

  /// The root's arrays, each with the host's address of its count.
  [[nodiscard]] std::array<std::pair<const void*, const int*>, 6> arrays() const {
    const Pools& root = host_.root;
    return {{{&root.plain, &root.n_plain},
             {&root.roomy, &root.n_roomy},
             {&root.indirect, &read(root.lengths)[1]},
             {&root.headed, &read(root.headers)[1].n_numbers},
             {&root.linked, &read(root.link)->n_kids},
             {&root.called, &read(root.headers)->n_numbers}}};
  }

  void add_array(std::size_t index) {
    const auto [slot, count] = arrays()[index];
    if (index < 3) return add_cells(read(*static_cast<Cell* const*>(slot)), read(*count));
    add_numbers(read(*static_cast<int* const*>(slot)), read(*count));
  }

  void add_cells(const Cell* first, int count) {
    for (const Cell& cell : std::span(first, first != nullptr ? static_cast<std::size_t>(count) : 0)) {
      if (!found.insert(&cell.value).second) continue;
      found.insert({&cell.n_kids, &cell.n_numbers, &cell.kids, &cell.numbers, &cell.peer, &cell.like_peer});
      add_targets(cell);
    }
  }

  void add_all() {
    const Pools& root = host_.root;
    found.insert({&root.writable_lengths, &root.lengths, &root.headers, &root.link, &root.n_plain, &root.n_roomy});
    add_numbers(read(root.writable_lengths), longest);
    for (std::size_t index = 0; index != arrays().size(); ++index) {
      found.insert(arrays()[index].first);
      add_array(index);
    }
    for (std::size_t index = 0; root.const_cells != nullptr && index != pool_size; ++index)
      add_targets(host_.cells[index]);
  }

  members found;

 private:
  void add_numbers(const int* first, int count) {
    for (int index = 0; first != nullptr && index != count; ++index) found.insert(first + index);
  }
  void add_targets(const Cell& cell) {
    add_cells(read(cell.kids), read(cell.n_kids));
    add_numbers(read(cell.numbers), read(cell.n_numbers));
    add_numbers(read(cell.like_peer), read(read(cell.peer)->n_numbers));
  }

  const Memory& host_;
  const Memory& side_;
};

class recount_trial {
 public:
  recount_trial(std::uint64_t seed, step_counts& taken) : random_(seed), taken_(taken) {
    for (int index = 0; index != pool_size; ++index) {
      const std::string subscript = "[" + std::to_string(index) + "]";
      add_value(host_.numbers[index], "numbers" + subscript);
      add_count(host_.lengths[index], "lengths" + subscript);
      add_cell(host_.cells[index], "cells" + subscript);
    }
    add_root(host_.root);
    mirror_ = ferry::mirror(host_.root, {.device = ferry::host, .track_changes = random_.one_in(3)});
    after_whole_ = host_;
  }

  void run() {
    try {
      for (std::size_t steps = 2 + random_.below(14); steps != 0; --steps) take_step();
      pull_whole();
    } catch (const ferry::error& failure) {
      if (failure.code() != ferry::errc::shape_changed || !has_redirected_a_rule()) throw;
      note("refusal", failure.what());
      mirror_.pull(ferry::same_shape);
      require_equal(writable_on_host());
    }
  }

  [[nodiscard]] const std::string& history() const { return history_; }

 private:
  struct member {
    std::string name;
    std::size_t size;
    std::function<word()> random_value;
    const void* pool = nullptr;  ///< that a pointer leads into
  };

  void add(void* where, member made) {
    const word value = made.random_value();
    std::memcpy(where, &value, made.size);
    members_.emplace(where, std::move(made));
  }
  void add_value(int& value, const std::string& name) {
    add(&value, {name, sizeof value, [this] { return ++latest_value_; }});
    values_.push_back(&value);
  }
  void add_count(int& count, const std::string& name) {
    add(&count, {name, sizeof count, [this] { return random_.one_in(3) ? 0 : random_.below(longest + 1); }});
    counts_.push_back(&count);
  }
  template <class T, class Pool>
  void add_pointer(T*& pointer, const std::string& name, const Pool& pool, bool may_be_null) {
    const auto somewhere = [this, &pool, may_be_null] {
      return may_be_null && random_.one_in(2) ? 0
                                              : reinterpret_cast<word>(&pool[random_.below(pool_size - longest + 1)]);
    };
    add(static_cast<void*>(&pointer), {name, sizeof(word), somewhere, &pool});
    pointers_.push_back(static_cast<void*>(&pointer));
  }
  void add_cell(Cell& cell, const std::string& name) {
    add_value(cell.value, name + ".value");
    add_count(cell.n_kids, name + ".n_kids");
    add_count(cell.n_numbers, name + ".n_numbers");
    add_pointer(cell.kids, name + ".kids", host_.cells, true);
    add_pointer(cell.numbers, name + ".numbers", host_.numbers, true);
    add_pointer(cell.peer, name + ".peer", host_.cells, false);
    add_pointer(cell.like_peer, name + ".like_peer", host_.numbers, true);
  }
  void add_root(Pools& root) {
    if (random_.one_in(2)) root.const_cells = host_.cells.data();
    if (root.const_cells == nullptr) root.in_cells = host_.cells.data();
    root.all_numbers = host_.numbers.data();
    root.all_lengths = host_.lengths.data();
    add_count(root.n_plain, "n_plain");
    add_count(root.n_roomy, "n_roomy");
    add_pointer(root.writable_lengths, "writable_lengths", host_.lengths, false);
    add_pointer(root.lengths, "lengths", host_.lengths, false);
    add_pointer(root.headers, "headers", host_.cells, false);
    add_pointer(root.link, "link", host_.cells, false);
    add_pointer(root.plain, "plain", host_.cells, false);
    add_pointer(root.roomy, "roomy", host_.cells, true);
    add_pointer(root.indirect, "indirect", host_.cells, true);
    add_pointer(root.headed, "headed", host_.numbers, true);
    add_pointer(root.linked, "linked", host_.numbers, true);
    add_pointer(root.called, "called", host_.numbers, true);
  }

  // The two sides.

  [[nodiscard]] char* on_device(const void* where) const {
    return mirror_.translate(static_cast<char*>(const_cast<void*>(where)));
  }
  [[nodiscard]] word distance_of(const member& pointer) const {
    return reinterpret_cast<word>(on_device(pointer.pool)) - reinterpret_cast<word>(pointer.pool);
  }
  [[nodiscard]] word host_value(const void* where) const {
    word value = 0;
    std::memcpy(&value, where, members_.at(where).size);
    return value;
  }
  [[nodiscard]] word device_value(const void* where) const {
    const member& of = members_.at(where);
    word value = 0;
    std::memcpy(&value, on_device(where), of.size);
    return of.pool != nullptr && value != 0 ? value - distance_of(of) : value;
  }
  [[nodiscard]] members writable_on_host() const {
    writable_members side(host_, host_);
    side.add_all();
    return std::move(side.found);
  }
  [[nodiscard]] members writable_on_device() const {
    Memory twin = host_;
    writable_members side(host_, twin);
    for (const auto& [where, of] : members_) {
      const word value = device_value(where);
      std::memcpy(const_cast<char*>(&side.read(*static_cast<const char*>(where))), &value, of.size);
    }
    side.add_all();
    return std::move(side.found);
  }

  /// Whether a part has moved a pointer that leads to a count. Then ferry cannot tell who has changed that count.
  [[nodiscard]] bool has_redirected_a_rule() const {
    const auto ways = [](const Pools& root) { return std::tuple(root.lengths, root.headers, root.link); };
    return ways(host_.root) != ways(after_whole_.root) ||
           !std::ranges::equal(host_.cells, after_whole_.cells, {}, &Cell::peer, &Cell::peer);
  }

  [[nodiscard]] std::string text_of(const void* where, word value) const {
    const member& of = members_.at(where);
    if (of.pool == nullptr) return std::to_string(value);
    return value == 0 ? "null" : "the address of " + members_.at(reinterpret_cast<const void*>(value)).name;
  }
  void require_equal(const members& moved) const {
    for (const void* where : moved) {
      if (host_value(where) == device_value(where)) continue;
      throw lost_value{members_.at(where).name + " is " + text_of(where, host_value(where)) + " on the host and " +
                       text_of(where, device_value(where)) + " on the device"};
    }
  }

  // Steps.

  void note(const std::string& kind, const std::string& detail) {
    history_ += "\n  " + kind + " " + detail;
    ++taken_[kind];
  }

  /// The root's members lead to all the rest, so they are chosen more often.
  const void* random_count_or_pointer() {
    switch (random_.below(5)) {
      case 0: return random_.pick(counts_);
      case 1: return random_.pick(pointers_);
      case 2: return pointers_.end()[-1 - static_cast<std::ptrdiff_t>(random_.below(10))];
      default: return random_.pick(writable_members(host_, host_).arrays()).second;
    }
  }

  void take_step() {
    switch (random_.below(14)) {
      case 0: return write_values();
      case 1:
      case 2:
      case 3: return write_shape(random_count_or_pointer());
      case 4:
      case 5: return push_alone(random_count_or_pointer());
      case 6: return pull_alone(random_count_or_pointer());
      case 7: return pull_alone(random_.pick(values_));
      case 8: return pull_cell(host_.cells[random_.below(pool_size)]);
      case 9:
      case 10: return pull_array(random_.below(6));
      case 11: return push_cell(host_.cells[random_.below(pool_size)]);
      case 12: return random_.one_in(3) ? push_whole() : write_values();
      default: return pull_whole();
    }
  }

  word write_device(const void* where) {
    const member& of = members_.at(where);
    const word value = of.random_value();
    const word there = of.pool != nullptr && value != 0 ? value + distance_of(of) : value;
    std::memcpy(on_device(where), &there, of.size);
    return value;
  }

  void write_values() {
    note("kernel", "writes all values");
    const members allowed = writable_on_device();
    for (const void* value : values_) {
      if (allowed.contains(value)) write_device(value);
    }
  }

  void write_shape(const void* where) {
    if (!writable_on_device().contains(where)) return;
    note("kernel", "sets " + members_.at(where).name + " to " + text_of(where, write_device(where)));
    if (random_.one_in(2)) pull_alone(where);
    write_values();
  }

  void push_alone(const void* where) {
    const member& of = members_.at(where);
    const word value = of.random_value();
    std::memcpy(const_cast<void*>(where), &value, of.size);
    note("push alone", of.name + " as " + text_of(where, value));
    mirror_.push(static_cast<const char*>(where), of.size);
    require_equal({where});
    write_values();
  }

  void push_cell(Cell& cell) {
    cell.value = static_cast<int>(++latest_value_);
    note("push cell", "of " + members_.at(&cell.value).name);
    mirror_.push(cell);
    writable_members sent(host_, host_);
    sent.add_cells(&cell, 1);
    require_equal(sent.found);
  }

  void push_whole() {
    note("push", "all");
    mirror_.push();
    after_whole_ = host_;
    require_equal(writable_on_host());
  }

  void pull_alone(const void* where) {
    if (!writable_on_host().contains(where)) return;
    note("pull alone", members_.at(where).name);
    mirror_.pull(static_cast<char*>(const_cast<void*>(where)), members_.at(where).size);
    require_equal({where});
  }

  template <class Part>
  void pull(Part&& part) {
    random_.one_in(4) ? mirror_.pull(part, ferry::same_shape) : mirror_.pull(part);
  }

  void pull_cell(Cell& cell) {
    if (!writable_on_host().contains(&cell.value)) return;
    note("pull cell", "of " + members_.at(&cell.value).name);
    pull(cell);
    writable_members brought(host_, host_);
    brought.add_cells(&cell, 1);
    require_equal(brought.found);
  }

  void pull_array(std::size_t index) {
    writable_members brought(host_, host_);
    const auto [slot, count] = brought.arrays()[index];
    const bool with_count = random_.one_in(2) && writable_on_host().contains(count);
    note("pull array", members_.at(slot).name + (with_count ? " with its count" : ""));
    auto& array = *static_cast<std::array<char, sizeof(word)>*>(const_cast<void*>(slot));
    with_count ? pull(ferry::parts(array, *count)) : pull(array);
    brought.add_array(index);
    require_equal(brought.found);
  }

  void pull_whole() {
    note("pull", "all");
    random_.one_in(4) ? mirror_.pull(ferry::same_shape) : mirror_.pull();
    after_whole_ = host_;
    require_equal(writable_on_host());
  }

  dice random_;
  step_counts& taken_;
  Memory host_{};
  Memory after_whole_{};  // the host, after the last whole transfer
  ferry::mirror<Pools> mirror_;
  std::map<const void*, member> members_;
  std::vector<const void*> values_;
  std::vector<const void*> counts_;
  std::vector<const void*> pointers_;  // the root's ten come last
  word latest_value_ = 0;
  std::string history_;
};

}  // namespace

std::string run_recount_trial(std::uint64_t seed, step_counts& taken) {
  recount_trial one(seed, taken);
  std::string problem;
  try {
    one.run();
    return {};
  } catch (const lost_value& found) {
    problem = found.what;
  } catch (const ferry::error& failure) {
    problem = failure.what();
  }
  return "seed " + std::to_string(seed) + ": " + problem + ", after:" + one.history();
}

}  // namespace test
