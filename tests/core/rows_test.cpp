// Long tables of rows. The planner has a short way for each pass when rows lie in turn, and real heaps depart from that
// in every way.
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <random>
#include <span>

namespace long_tables {

// clang-format off
struct Row { int* values; int size; };
struct Result { int* values; };
struct Kinds { Row* both_ways; Row* sent; Result* unsent; int count; };
struct Choice { bool has_numbers; std::vector<int> numbers; };
// clang-format on

}  // namespace long_tables

using namespace long_tables;

FERRY_DESCRIBE(long_tables::Row, (values, array(self.size)));
FERRY_DESCRIBE(Result, (values, array(2).out()));
FERRY_DESCRIBE(Kinds, (both_ways, array(self.count)), (sent, array(self.count).in()), (unsent, array(self.count)));
FERRY_DESCRIBE(Choice, (numbers, when(self.has_numbers, nested())));

namespace {

constexpr int unmoved = -1;

struct heap_recipe {
  int longest_row;
  int gap;
  unsigned swaps;  ///< of two rows
};

/// Rows in one pool, of which a few are null, empty, or share their values. Each value is its index in the pool.
struct pooled_rows {
  std::vector<int> pool;
  std::vector<Row> rows;

  pooled_rows(std::size_t count, heap_recipe recipe) : pool(count * (recipe.longest_row + recipe.gap), unmoved) {
    std::mt19937 random(recipe.swaps);
    for (int used = 0; rows.size() != count; used += recipe.gap) {
      const Row& row = rows.emplace_back(Row{&pool[used], 1 + static_cast<int>(random() % recipe.longest_row)});
      for (int& value : std::span(row.values, row.size)) value = used++;
    }
    const auto any_row = [&]() -> Row& { return rows[random() % count]; };
    for (unsigned swap = 0; swap != recipe.swaps; ++swap) std::swap(any_row(), any_row());
    for (int odd = 0; odd != 4; ++odd) {
      any_row() = {nullptr, 3};
      any_row().size = 0;
      any_row() = any_row();
    }
  }
};

std::span<int> values_of(const Row& row) { return {row.values, row.values != nullptr ? row.size : std::size_t{0}}; }

void expect_a_round_trip(std::size_t count, heap_recipe recipe) {
  pooled_rows heap(count, recipe);
  std::vector<int> expected = heap.pool;
  ferry::mirror m(heap.rows.data(), ferry::array(count), {.device = ferry::host, .check_pointers = false});
  for (std::size_t index = 0; index != count; ++index) {
    const std::span<int> values = values_of(heap.rows[index]);
    if (values.empty()) continue;
    ASSERT_EQ(m.get()[index].values, m.translate(values.data())) << index;
    ASSERT_TRUE(std::ranges::equal(values_of(m.get()[index]), values)) << index;
  }
  for (std::size_t index = 0; index != count; ++index) {
    for (const int value : values_of(heap.rows[index])) expected[value] = 7;
    if (heap.rows[index].size != 0) std::ranges::fill(values_of(m.get()[index]), 7);
  }
  m.pull();
  EXPECT_TRUE(heap.pool == expected);
}

TEST(LongTables, ArriveWholeHoweverTheirRowsLie) {
  const test::tiny_limits limits(3, 0, 128);
  for (const unsigned swaps : {0, 5, 10'000}) {
    SCOPED_TRACE(swaps);
    expect_a_round_trip(6000, {.longest_row = 12, .gap = 2, .swaps = swaps});
    expect_a_round_trip(6000, {.longest_row = 12, .gap = 40, .swaps = swaps});
    expect_a_round_trip(6000, {.longest_row = 12, .gap = 0, .swaps = swaps});
    expect_a_round_trip(600, {.longest_row = 1500, .gap = 4, .swaps = swaps});
  }
}

/// The three tables' rows take turns in one dense pool, `together` at a time.
void expect_each_row_to_keep_its_direction(int together) {
  constexpr int count = 3000;
  std::vector<int> pool(3 * count * 4, 1);
  std::array<std::vector<Row>, 3> tables;
  for (int row = 0; row != 3 * count; ++row) tables[row / together % 3].push_back({&pool[4 * row], 2});
  std::vector<Result> results;
  for (const Row& row : tables[2]) results.push_back({row.values});
  Kinds kinds{tables[0].data(), tables[1].data(), results.data(), count};
  ferry::mirror m(kinds, {.device = ferry::host, .check_pointers = false});
  const Kinds& copy = *m.get();
  for (int row = 0; row != count; ++row) copy.unsent[row].values[1] = 2;
  m.push();
  for (int row = 0; row != count; ++row) {
    ASSERT_EQ(copy.unsent[row].values[1], 2);
    ASSERT_EQ(std::exchange(copy.sent[row].values[1], 3), 1);
    ASSERT_EQ(std::exchange(copy.both_ways[row].values[1], 4), 1);
  }
  m.pull();
  for (int row = 0; row != count; ++row) {
    ASSERT_EQ(kinds.unsent[row].values[1], 2);
    ASSERT_EQ(kinds.sent[row].values[1], 1);
    ASSERT_EQ(kinds.both_ways[row].values[1], 4);
  }
}

TEST(LongTables, NeighboursInADenseHeapKeepTheirOwnDirections) {
  for (const int together : {1, 100, 3000}) expect_each_row_to_keep_its_direction(together);
}

TEST(LongTables, EachWordOfAVectorIsSetAndIsChecked) {
  const test::tiny_limits limits(3, 16384, 64);
  std::vector<std::vector<char>> rows(2000);
  for (std::size_t index = 0; index != rows.size(); ++index) {
    rows[index].reserve(index % 7 * 10);
    rows[index].resize(index % 50);
  }
  ferry::mirror m(rows, {.device = ferry::host, .check_pointers = false});
  for (std::size_t index = 0; index != rows.size(); ++index) {
    ASSERT_EQ((*m.get())[index].size(), index % 50);
    ASSERT_EQ((*m.get())[index].capacity(), index % 50);
  }
  m.pull();
  EXPECT_EQ(rows[1000].capacity(), 60U);

  // A word is raised, never lowered: a lower end of storage is how a kernel records an overflow.
  auto* const words = reinterpret_cast<std::uintptr_t*>(&(*m.get())[1001]);
  for (std::size_t at = 0; at != sizeof rows[0]; ++at) {
    const std::uintptr_t one_in_that_byte = std::uintptr_t{1} << (at % sizeof *words * 8);
    words[at / sizeof *words] += one_in_that_byte;
    EXPECT_FERRY_ERROR(shape_changed, "std::vector<std::vector<char>>[1001]", m.pull());
    words[at / sizeof *words] -= one_in_that_byte;
  }
}

TEST(LongTables, AVectorUnderAConditionKeepsItsHostCapacity) {
  std::vector<Choice> choices(300, Choice{true, {1, 2}});
  for (Choice& choice : choices) choice.numbers.reserve(9);
  ferry::mirror m(choices, {.device = ferry::host, .check_pointers = false});
  for (Choice& choice : *m.get()) choice.numbers[1] = 3;
  m.pull();
  for (const Choice& choice : choices) {
    EXPECT_EQ(choice.numbers, (std::vector{1, 3}));
    EXPECT_EQ(choice.numbers.capacity(), 9U);
  }
}

}  // namespace
