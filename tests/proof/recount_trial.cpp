#include "proof/recount_trial.hpp"

#include <ferry/mirror.hpp>

#include "proof/specimen.hpp"

#include <array>
#include <functional>
#include <map>
#include <set>

namespace {

constexpr int pool_size = 8;
constexpr int longest = 3;

struct Cell {
  int value;
  int n_kids;
  int n_numbers;
  Cell* kids;
  int* numbers;
};

struct Pools {
  const Cell* const_cells;  // the pointers in a const cell are still writable ways
  Cell* in_cells;
  const int* numbers;
  int n_plain;
  int n_roomy;
  int* writable_lengths;
  const int* lengths;
  Cell* headers;
  Cell* plain;
  Cell* roomy;
  Cell* indirect;
  int* headed;
  const Cell* link;
  int* linked;
  int* called;

  [[nodiscard]] int count() const { return headers->n_numbers; }
};

}  // namespace

FERRY_DESCRIBE(Cell, (kids, array(self.n_kids)), (numbers, array(self.n_numbers)));
FERRY_DESCRIBE(Pools, (const_cells, array(pool_size)), (in_cells, array(pool_size).in()), (numbers, array(pool_size)),
               (writable_lengths, array(2)), (lengths, array(2)), (headers, array(2).in()),
               (plain, array(self.n_plain)), (roomy, array(self.n_roomy).capacity(longest)),
               (indirect, array(self.lengths[1])), (headed, array(self.headers[1].n_numbers)), (link, link()),
               (linked, array(self.link->n_kids)), (called, array(self.count())));

namespace test {
namespace {

struct lost_value {
  std::string what;
};

/// The host's addresses of some counts and values.
using ints = std::set<const int*>;

class recount_trial {
 public:
  recount_trial(std::uint64_t seed, step_counts& taken) : random_(seed), taken_(taken) {
    const auto somewhere = [&](auto& pool) { return &pool[random_.below(pool_size - longest + 1)]; };
    const auto somewhere_or_null = [&](auto& pool) { return random_.one_in(2) ? somewhere(pool) : nullptr; };
    for (int index = 0; index != pool_size; ++index) {
      Cell& cell = cells_[index];
      cell = {0, 0, 0, somewhere_or_null(cells_), somewhere_or_null(numbers_)};
      const std::string subscript = "[" + std::to_string(index) + "]";
      add_value(numbers_[index], "numbers" + subscript);
      add_value(cell.value, "cells" + subscript + ".value");
      add_count(cell.n_kids, "cells" + subscript + ".n_kids");
      add_count(cell.n_numbers, "cells" + subscript + ".n_numbers");
    }
    const bool is_const = random_.one_in(2);
    root_ = {.const_cells = is_const ? cells_.data() : nullptr,
             .in_cells = is_const ? nullptr : cells_.data(),
             .numbers = numbers_.data(),
             .n_plain = 0,
             .n_roomy = 0,
             .writable_lengths = &lengths_[random_.below(3)],
             .lengths = &lengths_[random_.below(3)],
             .headers = somewhere(cells_),
             .plain = somewhere(cells_),
             .roomy = somewhere_or_null(cells_),
             .indirect = somewhere_or_null(cells_),
             .headed = somewhere_or_null(numbers_),
             .link = somewhere(cells_),
             .linked = somewhere_or_null(numbers_),
             .called = somewhere_or_null(numbers_)};
    add_count(root_.n_plain, "n_plain");
    add_count(root_.n_roomy, "n_roomy");
    add_count(const_cast<int&>(root_.lengths[1]), "lengths[1]");
    mirror_ = ferry::mirror(root_, {.device = ferry::host, .track_changes = random_.one_in(3)});
  }

  void run() {
    for (std::size_t steps = 2 + random_.below(14); steps != 0; --steps) take_step();
    pull_whole();
  }

  [[nodiscard]] const std::string& history() const { return history_; }

 private:
  void add_value(int& value, const std::string& name) {
    values_.push_back(&value);
    names_[&value] = name;
  }
  void add_count(int& count, const std::string& name) {
    count = random_.one_in(2) ? random_count() : 0;
    counts_.push_back(&count);
    names_[&count] = name;
  }
  int random_count() { return static_cast<int>(random_.below(longest + 1)); }
  void note(const std::string& kind, const std::string& detail) {
    history_ += "\n  " + kind + " " + detail;
    ++taken_[kind];
  }

  // What a side may write, going by its own counts.

  enum class side { host, device };

  [[nodiscard]] int& on_device(const int* where) const { return *mirror_.translate(const_cast<int*>(where)); }
  [[nodiscard]] int read(const int& where, side from) const { return from == side::host ? where : on_device(&where); }

  void add_targets(const Cell& cell, side from, ints& found) const {
    add_cells(cell.kids, read(cell.n_kids, from), from, found);
    add_numbers(cell.numbers, read(cell.n_numbers, from), found);
  }
  static void add_numbers(const int* first, int count, ints& found) {
    for (int index = 0; first != nullptr && index != count; ++index) found.insert(first + index);
  }
  void add_cells(const Cell* first, int count, side from, ints& found) const {
    for (const Cell& cell : std::span(first, first != nullptr ? static_cast<std::size_t>(count) : 0)) {
      if (!found.insert(&cell.value).second) continue;
      found.insert({&cell.n_kids, &cell.n_numbers});
      add_targets(cell, from, found);
    }
  }
  [[nodiscard]] std::array<std::pair<int* const*, const int*>, 3> counted_from_afar() const {
    return {{{&root_.headed, &root_.headers[1].n_numbers},
             {&root_.linked, &root_.link->n_kids},
             {&root_.called, &root_.headers->n_numbers}}};
  }
  [[nodiscard]] ints writable(side from) const {
    ints found{&root_.n_plain, &root_.n_roomy, root_.writable_lengths, root_.writable_lengths + 1};
    for (const auto& [array, count] : counted_from_afar()) add_numbers(*array, read(*count, from), found);
    add_cells(root_.plain, read(root_.n_plain, from), from, found);
    add_cells(root_.roomy, read(root_.n_roomy, from), from, found);
    add_cells(root_.indirect, read(root_.lengths[1], from), from, found);
    for (std::size_t index = 0; root_.const_cells != nullptr && index != pool_size; ++index)
      add_targets(cells_[index], from, found);
    return found;
  }

  void require_equal(const ints& moved) const {
    for (const int* where : moved) {
      if (*where == on_device(where)) continue;
      throw lost_value{names_.at(where) + " is " + std::to_string(*where) + " on the host and " +
                       std::to_string(on_device(where)) + " on the device"};
    }
  }

  // Steps.

  /// The root's counts come last, and lead to all the rest.
  int* random_count_member() {
    return random_.one_in(2) ? random_.pick(counts_) : counts_.end()[-1 - random_.below(3)];
  }

  void take_step() {
    switch (random_.below(13)) {
      case 0:
      case 1: return write_values();
      case 2:
      case 3: return write_count(random_count_member());
      case 4:
      case 5: return push_count(random_count_member());
      case 6: return pull_alone(random_count_member());
      case 7: return pull_alone(random_.pick(values_));
      case 8: return pull_cell(cells_[random_.below(pool_size)]);
      case 9: return pull_array();
      case 10: return push_cell(cells_[random_.below(pool_size)]);
      case 11: return pull_numbers_with_count();
      default: return pull_whole();
    }
  }

  void write_values() {
    note("kernel", "writes all values");
    const ints allowed = writable(side::device);
    for (const int* value : values_) {
      if (allowed.contains(value)) on_device(value) = ++latest_value_;
    }
  }

  void write_count(int* count) {
    if (!writable(side::device).contains(count)) return;
    on_device(count) = random_count();
    note("kernel", "sets " + names_[count] + " to " + std::to_string(on_device(count)));
    if (random_.one_in(2)) pull_alone(count);
    write_values();
  }

  void push_count(int* count) {
    *count = random_count();
    note("push count", names_[count] + " as " + std::to_string(*count));
    mirror_.push(*count);
    require_equal({count});
    write_values();
  }

  void push_cell(Cell& cell) {
    cell.value = ++latest_value_;
    note("push cell", "of " + names_[&cell.value]);
    mirror_.push(cell);
    ints sent;
    add_cells(&cell, 1, side::host, sent);
    require_equal(sent);
  }

  void pull_alone(int* member) {
    if (!writable(side::host).contains(member)) return;
    note("pull alone", names_[member]);
    mirror_.pull(*member);
    require_equal({member});
  }

  template <class Part>
  void pull(Part& part) {
    random_.one_in(4) ? mirror_.pull(part, ferry::same_shape) : mirror_.pull(part);
  }

  void pull_cell(Cell& cell) {
    if (!writable(side::host).contains(&cell.value)) return;
    note("pull cell", "of " + names_[&cell.value]);
    pull(cell);
    ints brought;
    add_cells(&cell, 1, side::host, brought);
    require_equal(brought);
  }

  void pull_array() {
    const std::size_t which = random_.below(3);
    Cell*& array = *std::array{&root_.plain, &root_.roomy, &root_.indirect}[which];
    const int& count = *counts_[counts_.size() - 3 + which];
    const bool with_count = random_.one_in(2) && writable(side::host).contains(&count);
    note("pull array", (with_count ? "with " : "of ") + names_[&count]);
    with_count ? mirror_.pull(ferry::parts(array, count)) : pull(array);
    ints brought;
    add_cells(array, count, side::host, brought);
    require_equal(brought);
  }

  void pull_numbers_with_count() {
    const auto [array, count] = counted_from_afar()[random_.below(3)];
    if (!writable(side::host).contains(count)) return;
    note("pull numbers", "with " + names_[count]);
    mirror_.pull(ferry::parts(*array, *count));
    ints brought{count};
    add_numbers(*array, *count, brought);
    require_equal(brought);
  }

  void pull_whole() {
    note("pull", "all");
    random_.one_in(4) ? mirror_.pull(ferry::same_shape) : mirror_.pull();
    require_equal(writable(side::host));
  }

  dice random_;
  step_counts& taken_;
  std::array<Cell, pool_size> cells_{};
  std::array<int, pool_size> numbers_{};
  std::array<int, 4> lengths_{};
  Pools root_{};
  ferry::mirror<Pools> mirror_;
  std::vector<int*> counts_;
  std::vector<int*> values_;
  std::map<const int*, std::string> names_;
  int latest_value_ = 0;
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
