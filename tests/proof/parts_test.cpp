// Sequences with partial transfers that the random ones seldom make.
#include "support/on_device.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

namespace {

struct Item {
  int* data;
  int value;
};
struct List {
  int used;
  Item* items;
  int* pool;
};
struct Views {
  Item* item;
  void* raw;
  const Item* seen;
  int* pool;
};
struct Sinks {
  int* wide;
  int* narrow;
};
struct Frozen {
  Sinks* sinks;
};
struct Grid {
  int width;
  int** rows;
  int* pool;
};
struct Span {
  int size;
  int* values;
};
struct Table {
  int height;
  int width;
  int** rows;
};
struct Named {
  std::vector<int> name;
  int step;
  int size;
  int* values;
};
struct Ways {
  List* only_sent;
  List* writable;
};
struct Linked {
  const Item* seen;
  Item* link;
};
struct Relay {
  Item* item;
};
struct Relayed {
  const Item* seen;
  Relay* relay;
  void* raw;
};
struct Recycled {
  Item* item;
  std::size_t* numbers;
};
struct Jagged {
  std::vector<int> lengths;
  int** rows;
};
struct Measured {
  std::vector<double> lengths;
  int** rows;
};
struct Cell {
  int* values;
};
struct Field {
  int depth;
  std::vector<Cell> cells;
};
struct alignas(64) Wide {
  int value;
};
struct Neighbours {
  int* lined;
  int* plain;
  Wide* wide;
};

}  // namespace

FERRY_DESCRIBE(Item, (data, one()));
FERRY_DESCRIBE(List, (items, array(self.used).capacity(3)), (pool, array(4)));
FERRY_DESCRIBE(Views, (item, one()), (raw, bytes(sizeof(Item))), (seen, one()), (pool, array(4)));
FERRY_DESCRIBE(Sinks, (wide, array(4).out()), (narrow, array(1).out()));
FERRY_DESCRIBE(Frozen, (sinks, one().in()));
FERRY_DESCRIBE(Grid, (rows, array(2, array(self.width))), (pool, array(4)));
FERRY_DESCRIBE(Span, (values, array(self.size)));
FERRY_DESCRIBE(Table, (rows, array(self.height, array(self.width))));
FERRY_DESCRIBE(Named, name, (values, array(self.size)));
FERRY_DESCRIBE(Ways, (only_sent, one().in()), (writable, one()));
FERRY_DESCRIBE(Linked, (seen, one()), (link, link()));
FERRY_DESCRIBE(Relay, (item, one()));
FERRY_DESCRIBE(Relayed, (seen, one()), (relay, one()), (raw, bytes(sizeof(Relay))));
FERRY_DESCRIBE(Recycled, (item, one()), (numbers, array(2)));
FERRY_DESCRIBE(Jagged, (rows, array(2, [&](std::size_t i) { return array(self.lengths[i]); })));
FERRY_DESCRIBE(Measured, (rows, array(2, [&](std::size_t i) { return array(std::size_t(self.lengths[i])); })));
FERRY_DESCRIBE(Cell, (values, array(outer<Field>().depth)));
FERRY_DESCRIBE(Field, cells);
FERRY_DESCRIBE(Neighbours, (lined, array(4).aligned(128)), (plain, array(4)), (wide, one()));

namespace {

const ferry::options on_host{.device = ferry::host};

TEST(Parts, OverlappingBlocksThatMoveNeitherWayAreStillInTheImage) {
  std::vector<int> pool(4, 7);
  Sinks sinks{pool.data(), pool.data() + 1};
  Frozen frozen{&sinks};
  ferry::mirror m(frozen, on_host);
  m.pull(pool.data(), pool.size());
  EXPECT_EQ(pool, std::vector<int>(4, 7));
}

TEST(Parts, AQueueIsPulledByItsCountAndThenItsElements) {
  std::vector<int> pool(4);
  std::vector<Item> items(3, Item{reinterpret_cast<int*>(8), 0});
  List list{0, items.data(), pool.data()};
  ferry::mirror m(list, on_host);
  m.get()->items[m.get()->used++] = {m.get()->pool + 2, 5};
  m.get()->pool[2] = 6;
  m.get()->pool[3] = 7;

  m.pull(list.used);
  m.pull(list.items, list.used);
  EXPECT_EQ(items[0].data, &pool[2]);
  EXPECT_EQ(items[0].value, 5);
  EXPECT_EQ(pool, (std::vector{0, 0, 6, 0}));
  m.pull();
  EXPECT_EQ(pool[3], 7);
  EXPECT_EQ(items[1].data, reinterpret_cast<int*>(8));
}

TEST(Parts, AQueueIsPushedByItsElementsAndThenItsCount) {
  std::vector<int> pool(4);
  std::vector<Item> items(3);
  List list{0, items.data(), pool.data()};
  ferry::mirror m(list, on_host);
  items[list.used++] = {&pool[1], 5};
  m.push(items[0]);
  m.push(list.used);
  ASSERT_EQ(m.get()->items[0].data, m.get()->pool + 1);
  *m.get()->items[0].data = m.get()->used;
  m.pull();
  EXPECT_EQ(items[0].data, &pool[1]);
  EXPECT_EQ(pool[1], 1);
}

TEST(Parts, APushedCountSendsTheElementsThatItAdds) {
  std::vector<int> pool(4, 7);
  std::vector<Item> items{{&pool[0], 1}, {&pool[1], 2}, {&pool[2], 3}};
  List list{1, items.data(), pool.data()};
  ferry::mirror m(list, on_host);
  m.get()->items[0].value = 10;
  list.used = 2;
  m.push(list.used);
  EXPECT_EQ(m.get()->items[1].data, m.get()->pool + 1);
  EXPECT_EQ(m.get()->items[2].value, 0);
  m.get()->items[1].value += 20;
  m.push(list.used);
  m.pull();
  EXPECT_EQ(std::pair(items[0].value, items[1].value), std::pair(10, 22));

  // A queue that a kernel has drained is filled again, to its old length.
  m.get()->used = 0;
  m.pull(list.used);
  items[list.used++].value = 4;
  items[list.used++].value = 5;
  m.push(list.used);
  EXPECT_EQ(std::pair(m.get()->items[0].value, m.get()->items[1].value), std::pair(4, 5));

  list.used = 3;
  m.push(list);
  m.get()->items[2].value = 6;
  m.push(list.used);
  m.pull();
  EXPECT_EQ(items[2].value, 6);
}

/// `root` has two arrays in `pool`, at 0 and 8, that are `count` long. They start at 4, and `push_count` sends it.
template <class Root, class Count, class Push>
void expect_pushed_count_to_send_elements(Root& root, std::vector<int>& pool, Count& count, const Push& push_count) {
  ferry::mirror m(root, on_host);
  int* const row = m.translate(&pool[8]);
  for (const int value : {8, 9}) {
    count = 2;
    value == 8 ? m.push() : push_count(m);
    row[1] = pool[11] = value;
    count = 4;
    push_count(m);
    EXPECT_EQ(std::vector(row, row + 4), (std::vector{7, value, 7, value}));
  }
  m.pull();
  EXPECT_EQ(std::pair(pool[9], pool[11]), std::pair(9, 9));
  count = 6;
  EXPECT_FERRY_CODE(shape_changed, push_count(m));
}

TEST(Parts, APushedCountSendsWhatItAddsToTheRowsOfATable) {
  std::vector<int> pool(16, 7);
  std::vector<int*> rows{&pool[0], &pool[8]};
  Table table{2, 4, rows.data()};
  expect_pushed_count_to_send_elements(table, pool, table.width, [&](auto& m) { m.push(table.width); });
}

TEST(Parts, APushedCountSendsWhatItAddsToAnotherObjectsArray) {
  std::vector<int> pool(16, 7);
  Field field{4, {{&pool[0]}, {&pool[8]}}};
  expect_pushed_count_to_send_elements(field, pool, field.depth, [&](auto& m) { m.push(field.depth); });

  field.depth = 4;
  ferry::mirror m(field, on_host);
  field.depth = 6;
  EXPECT_FERRY_ERROR(shape_changed, "Field.cells[0].values", m.push(field.depth));
  m.push(ferry::parts(field.depth, field.cells));
  EXPECT_EQ(m.get()->cells[1].values[5], 7);
}

TEST(Parts, APushedCountBehindAPointerSendsWhatItAdds) {
  for (const bool alone : {false, true}) {
    std::vector<int> pool(16, 7);
    std::vector<int*> rows{&pool[0], &pool[8]};
    Jagged jagged{{4, 4}, rows.data()};
    expect_pushed_count_to_send_elements(jagged, pool, jagged.lengths[1],
                                         [&](auto& m) { alone ? m.push(jagged.lengths[1]) : m.push(jagged.lengths); });
  }
}

TEST(Parts, APushedCountAmongDoublesSendsWhatItAdds) {
  std::vector<int> pool(16, 7);
  std::vector<int*> rows{&pool[0], &pool[8]};
  Measured all{{4, 4}, rows.data()};
  expect_pushed_count_to_send_elements(all, pool, all.lengths[1], [&](auto& m) { m.push(all.lengths[1]); });
}

TEST(Parts, BytesThatAnotherViewSeesAsObjectsHaveTheirPointersTranslated) {
  std::vector<int> pool(4);
  Item item{&pool[0], 1};
  Views views{&item, &item, nullptr, pool.data()};
  ferry::mirror m(views, on_host);
  m.push(views.raw);
  EXPECT_EQ(m.get()->item->data, m.get()->pool);
  ++m.get()->item->data;
  m.pull(views.raw);
  EXPECT_EQ(item.data, &pool[1]);
  m.pull();
}

TEST(Parts, ANewConstWayDoesNotStopMemoryComingBack) {
  std::vector<int> pool(4);
  Item item{&pool[0], 1};
  Views views{&item, nullptr, nullptr, pool.data()};
  ferry::mirror m(views, on_host);
  views.seen = &item;
  m.push(views.seen);
  m.get()->item->value = 2;
  m.pull(item.value);
  EXPECT_EQ(item.value, 2);
}

TEST(Parts, AKernelLinksAnObjectAsBytesThatIsOtherwiseConst) {
  std::vector<int> pool(4);
  Item item{&pool[0], 1};
  Views views{nullptr, nullptr, &item, pool.data()};
  ferry::mirror m(views, on_host);
  m.get()->raw = m.translate(&item);
  *m.translate(&item) = {m.get()->pool + 3, 2};
  m.pull();
  EXPECT_EQ(item.data, &pool[3]);
  EXPECT_EQ(item.value, 2);
}

TEST(Parts, AKernelMayNotLinkATableThatTheLastPushLeftOut) {
  struct {
    std::array<int, 8> pool;
    std::array<int*, 2> rows;
  } memory{};
  auto& [pool, rows] = memory;
  // If the table begins where the pool ends, only its first row shows that it was reached.
  for (const auto& [first, path] : {std::pair(&pool[0], "Grid.rows"), std::pair(&pool[4], "Grid.rows[0]")}) {
    rows = {first, first + 2};
    std::vector<Grid> grid{{2, rows.data(), first}};
    ferry::mirror m(grid[0], on_host);
    grid[0].rows = nullptr;
    m.push();
    int** const table = m.get()->rows = m.translate(rows.data());
    std::swap(table[0], table[1]);
    EXPECT_FERRY_ERROR(shape_changed, path, m.pull());
    EXPECT_EQ(rows, (std::array{first, first + 2}));
  }
}

TEST(Parts, ElementsThatArePastOnePartsCountKeepWhatAnotherReachesThroughThem) {
  std::vector<int> pool(400, 7);
  std::vector<Item> items(3, Item{&pool[20], 0});
  std::array<List, 2> lists{{{2, items.data(), &pool[0]}, {1, items.data(), &pool[0]}}};
  items[1].data = &pool[40];
  ferry::mirror m(lists, on_host);
  for (std::size_t turn = 1; turn != 5; ++turn) {
    lists[1].pool = &pool[80 * turn];
    m.push(lists[1]);
    EXPECT_EQ(m.translate(&pool[40]), (*m.get())[0].items[1].data);
  }
}

TEST(Parts, GrowthElsewhereRespectsACountThatWasPushedAlone) {
  for (const int count : {2, 12}) {
    std::vector<int> pool(100, 7);
    std::array<Span, 2> spans{{{12, pool.data()}, {0, nullptr}}};
    ferry::mirror m(spans, on_host);
    spans[0].size = 14 - count;
    m.push();
    spans[0].size = count;
    m.push(spans[0].size);
    spans[1] = {50, &pool[count]};
    m.push(spans[1]);
    EXPECT_EQ((*m.get())[0].values + count, (*m.get())[1].values);
    EXPECT_EQ(std::count((*m.get())[0].values, (*m.get())[1].values, 7), count);
    (*m.get())[0].values[count - 1] = 8;
    m.pull();
    EXPECT_EQ(pool[count - 1], 8);
  }
}

TEST(Parts, GrowthElsewhereKeepsTheTailThatAKernelHasCounted) {
  for (const int shortened : {0, 2}) {
    std::vector<int> pool(100, 7);
    std::array<Span, 2> spans{{{4, &pool[50]}, {0, nullptr}}};
    ferry::mirror m(spans, on_host);
    spans[0].size = shortened;
    m.push();
    (*m.get())[0].size = 4;
    (*m.get())[0].values[3] = 8;
    spans[1] = {50, pool.data()};
    m.push(spans[1]);
    m.pull();
    EXPECT_EQ(spans[0].size, 4);
    EXPECT_EQ(pool[53], 8) << shortened;
  }
}

TEST(Parts, AnArrayThatGrowsInPlaceUpToAnotherTakesItsContentsAlong) {
  std::vector<int> pool(12, 7);
  std::array<Span, 2> spans{{{0, nullptr}, {4, &pool[8]}}};
  ferry::mirror m(spans, on_host);
  for (const int size : {4, 8}) {
    spans[0] = {size, pool.data()};
    m.push(spans[0]);
  }
  EXPECT_EQ((*m.get())[0].values + 8, (*m.get())[1].values);
  EXPECT_EQ(std::count((*m.get())[1].values, (*m.get())[1].values + 4, 7), 4);
}

TEST(Parts, GrowthElsewhereKeepsAnArrayWhoseCountIsYetToBePushed) {
  std::vector<int> pool(100, 7);
  std::vector<int> others(100);
  std::array<Named, 2> both{{{{1}, 0, 8, pool.data()}, {{1}, 0, 0, nullptr}}};
  ferry::mirror m(both, on_host);
  m.push(both[0].step);
  both[0].name.assign(50, 2);
  both[0].size = 0;
  for (const int size : {8, 16, 32}) {
    both[1] = {{1}, 0, size, others.data() + size};
    m.push(both[1]);
    ASSERT_EQ((*m.get())[0].values, m.translate(pool.data()));
    EXPECT_EQ(std::count((*m.get())[0].values, (*m.get())[0].values + 8, 7), 8);
  }
}

TEST(Parts, AKernelMayCutOffARowWhoseCountWasPushedAlone) {
  std::vector<int> pool(4);
  std::vector<int*> rows{pool.data()};
  Table table{1, 4, rows.data()};
  ferry::mirror m(table, on_host);
  table.width = 2;
  m.push(table.width);
  m.get()->height = 0;
  m.pull();
  EXPECT_EQ(table.height, 0);
}

TEST(Parts, SpareElementsThatOnlyNowComeBackStartAsZero) {
  std::vector<int> pool(4);
  std::vector<Item> items(3, Item{pool.data(), 5});
  List list{3, items.data(), pool.data()};
  Ways ways{&list, nullptr};
  ferry::mirror m(ways, on_host);
  list.used = 1;
  m.push();
  ways.writable = &list;
  m.push();
  items[2].value = 6;
  m.pull();
  EXPECT_EQ(items[2].value, 6);
}

/// Two lists with those counts share three items, and a part's push adds the one below `.in()`. Returns the host's
/// value of an item that a kernel then sets to 6, once it is pulled by name.
int pulled_value(int writable_count, int only_sent_count, std::size_t index) {
  std::vector<int> pool(4);
  std::vector<Item> items(3, Item{pool.data(), 5});
  List writable{writable_count, items.data(), pool.data()};
  List only_sent{only_sent_count, items.data(), pool.data()};
  Ways ways{nullptr, &writable};
  ferry::mirror m(ways, on_host);
  ways.only_sent = &only_sent;
  m.push(ways.only_sent);
  m.get()->writable->items[index].value = 6;
  m.pull(items[index]);
  return items[index].value;
}

TEST(Parts, ElementsThatAreSpareBelowAnInPointerComeBackByAnotherWay) { EXPECT_EQ(pulled_value(3, 0, 1), 6); }

TEST(Parts, ASpareElementComesBackByNameThoughAnInPointerSharesIt) { EXPECT_EQ(pulled_value(1, 1, 2), 6); }

TEST(Parts, ALinkThatOnePartFindsMakesAConstBlockComeBackWithAnother) {
  int target = 0;
  Item item{&target, 1};
  Linked linked{&item, nullptr};
  ferry::mirror m(linked, on_host);
  linked.link = &item;
  m.push(linked);
  m.get()->link->value = 2;
  m.pull(linked.seen);
  EXPECT_EQ(item.value, 2);
}

TEST(Parts, ALinkThatIsPushedAloneDecidesWhetherAConstBlockComesBack) {
  for (const bool by_pointer : {false, true}) {
    int target = 0;
    Item item{&target, 1};
    Linked linked{&item, nullptr};
    ferry::mirror m(linked, on_host);
    for (Item* const link : {&item, static_cast<Item*>(nullptr)}) {
      linked.link = link;
      m.push(linked.link);
      m.translate(&item)->value = 2;
      item.value = 3;
      by_pointer ? m.pull(linked.seen) : m.pull(item.value);
      EXPECT_EQ(item.value, link != nullptr ? 2 : 3) << by_pointer;
    }
  }
}

TEST(Parts, MemoryThatIsUsedAgainForPlainDataLosesItsOldPointers) {
  alignas(Item) std::byte storage[sizeof(Item)];
  int target = 0;
  Recycled recycled{new (storage) Item{&target, 0}, nullptr};
  ferry::mirror m(recycled, on_host);
  recycled = {nullptr, new (storage) std::size_t[2]{3, 4}};
  m.push(recycled.numbers);
  EXPECT_EQ(m.get()->numbers[0], 3U);
  m.get()->numbers[0] = 5;
  m.pull(recycled.numbers);
  EXPECT_EQ(recycled.numbers[0], 5U);
}

TEST(Parts, BlocksThatTouchStayWhenTheAlignmentThatPartedThemGoes) {
  struct {
    std::array<int, 16> ints;
    Wide wide;
  } memory{};
  const auto all = std::make_unique<Neighbours>(&memory.ints[8], &memory.ints[12], &memory.wide);
  ferry::mirror m(*all, on_host);
  const Neighbours before = *m.get();
  all->lined = nullptr;
  m.push();
  EXPECT_EQ(m.get()->plain, before.plain);
  EXPECT_EQ(m.get()->wide, before.wide);
}

TEST(Parts, AConstObjectComesBackOnceAPointerThatCameAsBytesLeadsToIt) {
  const auto item = std::make_unique<Item>();
  const auto relay = std::make_unique<Relay>();
  Relayed relayed{item.get(), relay.get(), relay.get()};
  ferry::mirror m(relayed, on_host);
  m.get()->relay->item = const_cast<Item*>(m.get()->seen);
  m.pull(relayed.raw);
  m.get()->relay->item->value = 5;
  m.pull(*item);
  EXPECT_EQ(item->value, 5);
}

TEST(Parts, PushingOneMemberDoesNotExcuseACountThatTheHostChanged) {
  std::vector<int> pool(4);
  std::vector<Item> items(3);
  List list{2, items.data(), pool.data()};
  ferry::mirror m(list, on_host);
  list.used = 1;
  m.push(pool[0]);
  m.push(items[0].value);
  EXPECT_FERRY_ERROR(shape_changed, "List.items", m.pull());
}

}  // namespace
