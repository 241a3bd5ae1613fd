// Each rule and modifier makes the round trip.
#include "support/on_device.hpp"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

// For the flexible array member.
#pragma GCC diagnostic ignored "-Wpedantic"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc99-extensions"
#endif

namespace rules {

struct Row {
  int n;
  int* v;
};
struct Table {
  int rows;
  int* lengths;
  int** cells;
};
struct Cube {
  int nx, ny;
  int*** at;
};
struct Names {
  const char* literal;
  char* editable;
  const char** list;
  int* digits;
};
struct Ring {
  int value;
  Ring* next;
  int* cursor;
};
struct Channels {
  int n;
  int* fixed[3];
  int* grid[2][2];
  Row rows[2];
};
struct Packet {
  int n;
  char tag;
  short data[];
};
struct OldPacket {
  int n;
  Row rows[1];
};
struct Erased {
  int n;
  void* numbers;
  const void* raw;
  void* row;
};
struct Optional {
  bool on;
  int n;
  int* v;
};
struct Handles {
  std::FILE* log;
  int* foreign;
  int secret;
  int value;
};
struct Tagged {
  int tag;
  union {
    int number;
    int* one;
    Row* row;
  };
};
struct Labelled {
  int* label;
  Tagged item;
};
struct Flow {
  int n;
  int* in;
  int* out;
  int* scratch;
  const int* fixed;
};
struct Picture {
  int h, w;
  int** rows;
};
struct Queue {
  int n, room;
  Row* items;
};
struct Shelf {
  const Row* seen;
  Row* sent;
};
struct Bookmark {
  const int* pages;
  int* at;
};

}  // namespace rules

using namespace rules;

FERRY_DESCRIBE(Row, (v, array(self.n)));
FERRY_DESCRIBE(Table, (lengths, array(self.rows)),
               (cells, array(self.rows, [&](std::size_t i) { return array(self.lengths[i]); })));
FERRY_DESCRIBE(Cube,
               (at, array(self.nx, array(self.ny, [](std::size_t i, std::size_t j) { return array(1 + i + j); }))));
FERRY_DESCRIBE(Names, (literal, c_string()), (editable, c_string()),
               (list, until([](const char* s) { return s == nullptr; }, c_string())),
               (digits, until([](int d) { return d < 0; })));
FERRY_DESCRIBE(Ring, (next, one()), (cursor, link()));
FERRY_DESCRIBE(Channels, (fixed, each(array(self.n))), (grid, each(each(one()))), rows);
FERRY_DESCRIBE(Packet, (data, trailing(self.n)));
FERRY_DESCRIBE(OldPacket, (rows, trailing(self.n)));
FERRY_DESCRIBE(Erased, (numbers, as<int>(array(self.n))), (raw, bytes(3)), (row, as<Row>(one())));
FERRY_DESCRIBE(Optional, (v, when(self.on, [&] { return array(100 / self.n); })));
FERRY_DESCRIBE(Handles, (log, skip()), (foreign, keep()), (secret, skip()));
FERRY_DESCRIBE(Tagged, (number, custom([&](auto follow, auto&) {
                          if (self.tag == 1) follow(self.one, one());
                          if (self.tag == 2) follow(self.row, one());
                        })));
FERRY_DESCRIBE(Labelled, (label, one()), item);
FERRY_DESCRIBE(Flow, (in, array(self.n).in()), (out, array(self.n).out()), (scratch, array(self.n).scratch()),
               (fixed, array(self.n)));
FERRY_DESCRIBE(Picture, (rows, array(self.h, array(self.w)).out()));
FERRY_DESCRIBE(Queue, (items, array(self.n).capacity(self.room)));
FERRY_DESCRIBE(Shelf, (seen, one()), (sent, one().in()));
FERRY_DESCRIBE(Bookmark, (pages, array(2)), (at, link().in()));

using test::peek;
using test::run;

DEVICE_TEST(Rules, JaggedRowsTakeTheirLengthsFromACallable) {
  std::vector<int> a{1}, b{2, 3, 4};
  int lengths[] = {1, 0, 3};
  int* cells[] = {a.data(), nullptr, b.data()};
  Table table{3, lengths, cells};
  ferry::mirror m(table, {.device = device});
  run(device, m.get(), [] HD(Table * t) {
    for (int i = 0; i < t->rows; ++i) {
      for (int j = 0; j < t->lengths[i]; ++j) t->cells[i][j] *= 10;
    }
  });
  EXPECT_EQ(b[2], 4);
  m.pull();
  EXPECT_EQ(a, std::vector{10});
  EXPECT_EQ(b, (std::vector{20, 30, 40}));
  EXPECT_EQ(table.cells, cells);
  EXPECT_EQ(cells[2], b.data());
  EXPECT_EQ(m.stats().allocations, 1U);
}

DEVICE_TEST(Rules, ACallableTakesAnIndexForEachLevel) {
  std::vector<std::vector<int>> leaves;
  std::vector<std::vector<int*>> planes(2);
  for (std::size_t i = 0; i < 2; ++i) {
    for (std::size_t j = 0; j < 3; ++j) planes[i].push_back(leaves.emplace_back(1 + i + j).data());
  }
  int** top[] = {planes[0].data(), planes[1].data()};
  Cube cube{2, 3, top};
  ferry::mirror m(cube, {.device = device});
  run(device, m.get(), [] HD(Cube * c) { c->at[1][2][3] = 7, c->at[0][1][1] = 8; });
  m.pull(top[1][2]);
  EXPECT_EQ(leaves[5][3], 7);
  EXPECT_EQ(leaves[1][1], 0);
  m.pull();
  EXPECT_EQ(leaves[1][1], 8);
  EXPECT_EQ(m.stats().blocks, 10U);
}

DEVICE_TEST(Rules, StringsAndSentinelsIncludeTheirTerminators) {
  char editable[] = "abc";
  const char* list[] = {"one", "three", nullptr};
  int digits[] = {4, 2, -1};
  Names names{"literal", editable, list, digits};
  ferry::mirror m(names, {.device = device});
  run(device, m.get(), [] HD(Names * n) {
    n->editable[0] = n->list[1][4];
    n->digits[0] = n->digits[2] + (n->literal[7] == 0) + 10 * (n->list[2] == nullptr);
  });
  m.pull();
  EXPECT_STREQ(editable, "ebc");
  EXPECT_EQ(digits[0], 10);
}

DEVICE_TEST(Rules, AnUnchangedStringIsNotWrittenEvenThroughANonConstPointer) {
  Names names{nullptr, const_cast<char*>("in read-only memory"), nullptr, nullptr};
  ferry::mirror m(names, {.device = device});
  m.pull();
  EXPECT_STREQ(names.editable, "in read-only memory");
}

DEVICE_TEST(Rules, CyclesAndLinksKeepTheirIdentity) {
  Ring a{1, nullptr, nullptr};
  std::vector<Ring> b{{2, &a, &a.value}};
  a.next = b.data();
  a.cursor = reinterpret_cast<int*>(b.data() + 1);
  ferry::mirror m(a, {.device = device});
  const Ring first = peek(device, m.get());
  EXPECT_EQ(peek(device, first.next).next, m.get());
  EXPECT_EQ(peek(device, first.next).cursor, &m.get()->value);
  EXPECT_EQ(test::address(first.cursor), test::address(first.next + 1));
  EXPECT_EQ(m.stats().blocks, 2U);
  EXPECT_EQ(m.stats().pointers, 4U);
}

DEVICE_TEST(Rules, EachAndNestedApplyToArraysInTheObject) {
  std::vector<int> red{1, 2}, blue{3, 4}, corner{5}, tail{6, 7, 8};
  Channels channels{2, {red.data(), nullptr, blue.data()}, {{}, {nullptr, corner.data()}}, {{}, {3, tail.data()}}};
  ferry::mirror m(channels, {.device = device});
  run(device, m.get(), [] HD(Channels * c) { c->fixed[2][1] = c->fixed[0][1] + *c->grid[1][1] + c->rows[1].v[2]; });
  m.pull();
  EXPECT_EQ(blue[1], 15);
}

DEVICE_TEST(Rules, AFlexibleArrayTravelsWithItsHeader) {
  for (const int n : {0, 5}) {
    auto* packet = static_cast<Packet*>(std::calloc(1, offsetof(Packet, data) + n * sizeof(short)));
    packet->n = n;
    ferry::mirror m(*packet, {.device = device});
    run(device, m.get(), [] HD(Packet * p) {
      for (int i = 0; i < p->n; ++i) p->data[i] = static_cast<short>(i);
    });
    m.pull();
    for (int i = 0; i < n; ++i) EXPECT_EQ(packet->data[i], i);
    EXPECT_EQ(packet->n, n);
    std::free(packet);
  }
}

DEVICE_TEST(Rules, AFlexibleArrayMayHoldPointers) {
  std::vector<int> values{1, 2};
  auto* packet = static_cast<OldPacket*>(std::calloc(1, sizeof(OldPacket) + 2 * sizeof(Row)));
  Row* rows = packet->rows;
  packet->n = 3;
  rows[2] = {2, values.data()};
  ferry::mirror m(*packet, {.device = device});
  run(device, m.translate(rows), [] HD(Row * r) { r[2].v[1] = 9; });
  m.pull();
  EXPECT_EQ(values[1], 9);
  EXPECT_EQ(rows[2].v, values.data());
  std::free(packet);
}

DEVICE_TEST(Rules, VoidPointersAreGivenAType) {
  std::vector<int> numbers{1, 2}, inner{3};
  Row row{1, inner.data()};
  Erased erased{2, numbers.data(), "xyz", &row};
  ferry::mirror m(erased, {.device = device});
  run(device, m.get(), [] HD(Erased * e) {
    static_cast<Row*>(e->row)->v[0] = static_cast<int*>(e->numbers)[1] + static_cast<const char*>(e->raw)[2];
  });
  m.pull();
  EXPECT_EQ(inner[0], 2 + 'z');
}

DEVICE_TEST(Rules, WhenEvaluatesOnlyTheChosenRule) {
  std::vector<int> values(2);
  Optional both[] = {{true, 50, values.data()}, {false, 0, reinterpret_cast<int*>(0x10)}, {true, 0, nullptr}};
  ferry::mirror m(both, {.device = device});
  EXPECT_EQ(m.target(both[0].v), m.translate(values.data()));
  EXPECT_EQ(peek(device, m.translate(&both[1].v)), nullptr);
  m.pull();
  EXPECT_EQ(test::address(both[1].v), 0x10U);
}

DEVICE_TEST(Rules, AKernelMayTurnAConditionOnOrOff) {
  std::vector<int> values(2);
  Optional both[] = {{true, 50, values.data()}, {false, 50, nullptr}};
  ferry::mirror m(both, {.device = device});
  run(device, *m.get() + 0, [] HD(Optional * b) {
    b[1] = b[0];
    b[0] = {false, 50, nullptr};
  });
  m.pull();
  EXPECT_EQ(both[0].v, nullptr);
  EXPECT_EQ(both[1].v, values.data());
}

DEVICE_TEST(Rules, SkipIsZeroThereAndKeepIsBits) {
  Handles handles{stderr, reinterpret_cast<int*>(0x1234), 42, 1};
  ferry::mirror m(handles, {.device = device});
  const Handles there = peek(device, m.get());
  EXPECT_EQ(there.log, nullptr);
  EXPECT_EQ(there.secret, 0);
  EXPECT_EQ(there.foreign, handles.foreign);
  run(device, m.get(), [] HD(Handles * h) { *h = {reinterpret_cast<std::FILE*>(8), h->foreign + 1, 9, 2}; });
  m.pull();
  EXPECT_EQ(handles.log, stderr);
  EXPECT_EQ(handles.secret, 42);
  EXPECT_EQ(test::address(handles.foreign), 0x1238U);
  EXPECT_EQ(handles.value, 2);
}

DEVICE_TEST(Rules, AKernelMayChangeTheTagOfAUnion) {
  std::vector<int> single{5}, values{6};
  Row row{1, values.data()};
  std::vector<Tagged> items(3);
  items[0].number = 7;
  items[1].tag = 1, items[1].one = single.data();
  items[2].tag = 2, items[2].row = &row;
  ferry::mirror m(items.data(), ferry::array(3), {.device = device});
  run(device, m.get(), [] HD(Tagged * t) {
    const int sum = t[0].number + *t[1].one + t[2].row->v[0];
    t[0] = t[2];
    t[1].tag = 0, t[1].number = sum;
  });
  m.pull();
  EXPECT_EQ(items[0].row, &row);
  EXPECT_EQ(items[1].number, 18);
  EXPECT_EQ(items[2].row, &row);
}

DEVICE_TEST(Rules, PullRefusesATagThatTheHostChanged) {
  auto owned = std::make_unique<int>(5);
  std::vector<Tagged> items(2);
  items[1].tag = 1, items[1].one = owned.get();
  ferry::mirror m(items.data(), ferry::array(2), {.device = device});

  int fresh = 6;
  items[0].tag = 1, items[0].one = &fresh;
  EXPECT_FERRY_ERROR(shape_changed, "rules::Tagged[0].number", m.pull());
  EXPECT_EQ(items[0].one, &fresh);
  items[0].tag = 0;
  m.pull(items[1]);  // after which a change might have come from the device

  owned.reset();
  items[1].tag = 0, items[1].number = 9;
  EXPECT_FERRY_ERROR(shape_changed, "rules::Tagged[1].number", m.pull());
  EXPECT_FERRY_ERROR(shape_changed, "rules::Tagged[1].number", m.pull(items[1]));
  m.push(items[1]);
  items[1].number = 0;
  m.pull();
  EXPECT_EQ(items[1].number, 9);
}

DEVICE_TEST(Rules, MovingAnArrayBesideAUnionExcusesNoChangeOfItsTag) {
  int value = 5;
  int beside = 6;
  Labelled both{&beside, {1, {}}};
  both.item.one = &value;
  ferry::mirror m(both, {.device = device});
  m.pull(both.label);
  both.item.tag = 0;
  EXPECT_FERRY_ERROR(shape_changed, "rules::Labelled.item.number", m.pull());
  both.item.number = 1;
  EXPECT_FERRY_ERROR(shape_changed, "rules::Labelled.item.number", m.pull());
}

DEVICE_TEST(Rules, ATagMayTravelAheadOfItsUnion) {
  int value = 5;
  Tagged item{1, {}};
  item.one = &value;
  ferry::mirror m(item, {.device = device});
  run(device, m.get(), [] HD(Tagged * t) { t->tag = 0, t->one = nullptr, t->number = 8; });
  m.pull(item.tag);
  m.pull();
  EXPECT_EQ(item.tag, 0);
  EXPECT_EQ(item.number, 8);

  item.tag = 1, item.one = &value;
  m.push();
  item.tag = 0;
  m.push(item.tag);
  run(device, m.get(), [] HD(Tagged * t) { t->one = nullptr, t->number = 9; });
  m.pull();
  EXPECT_EQ(item.number, 9);
}

DEVICE_TEST(Modifiers, DirectionsDecideWhatMoves) {
  std::vector<int> in(1000, 1), out(1000, 5), fixed(1000, 2);
  Flow flow{1000, in.data(), out.data(), reinterpret_cast<int*>(0x10), fixed.data()};
  ferry::mirror m(flow, {.device = device});
  EXPECT_LT(m.stats().bytes_sent, 9000U);
  EXPECT_EQ(peek(device, m.translate(&out[999])), 0);
  const auto step = [] HD(Flow * f) {
    f->scratch[999] += f->in[999] + f->fixed[999];
    f->out[999] += f->scratch[999];
    f->in[0] = const_cast<int*>(f->fixed)[0] = -1;
  };
  run(device, m.get(), step);
  m.push();
  run(device, m.get(), step);
  m.pull();
  EXPECT_EQ(out[999], 3 + 6);
  EXPECT_EQ(out[0], 0);
  EXPECT_EQ(in[0], 1);
  EXPECT_EQ(fixed[0], 2);
  EXPECT_EQ(test::address(flow.scratch), 0x10U);
  EXPECT_EQ(peek(device, m.target(flow.scratch) + 999), 6);
  EXPECT_LT(m.stats().bytes_received, 5000U);
}

DEVICE_TEST(Modifiers, InIsDeepAndConstIsShallow) {
  std::vector<int> a{1}, b{1};
  std::vector<Row> seen{{1, a.data()}}, sent{{1, b.data()}};
  Shelf shelf{seen.data(), sent.data()};
  ferry::mirror m(shelf, {.device = device});
  run(device, m.get(),
      [] HD(Shelf * s) { s->seen->v[0] = s->sent->v[0] = const_cast<Row*>(s->seen)->n = s->sent->n = 0; });
  m.pull();
  EXPECT_EQ(a[0], 0);
  EXPECT_EQ(b[0], 1);
  EXPECT_EQ(seen[0].n + sent[0].n, 2);

  shelf.seen = sent.data();  // now some way reaches `b` with no .in()
  m.push();
  run(device, m.get(), [] HD(Shelf * s) { s->sent->v[0] = 3; });
  m.pull();
  EXPECT_EQ(b[0], 3);
}

DEVICE_TEST(Modifiers, AReadOnlyMappingIsNotWrittenThroughIn) {
  auto* page = static_cast<int*>(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Flow flow{1024, page, nullptr, nullptr, page};
  ferry::mirror m(flow, {.device = device});
  run(device, m.get(), [] HD(Flow * f) { f->in[0] = 1; });
  m.pull();
  EXPECT_EQ(page[0], 0);
  munmap(page, 4096);
}

DEVICE_TEST(Modifiers, OutAppliesToTheLeavesOfATable) {
  std::vector<std::vector<int>> pixels(50, std::vector<int>(9, 1));
  std::vector<int*> rows;
  for (auto& row : pixels) rows.push_back(row.data());
  Picture picture{50, 9, rows.data()};
  ferry::mirror m(picture, {.device = device});
  run(device, m.get(), [] HD(Picture * p) { p->rows[49][8] += 4; });
  m.push();
  m.pull();
  EXPECT_EQ(pixels[49][8], 4);
  EXPECT_EQ(pixels[0][0], 0);
}

DEVICE_TEST(Modifiers, AKernelFillsAQueueWithinItsCapacity) {
  std::vector<int> values{1, 2, 3};
  std::vector<Row> items(4, Row{-5, reinterpret_cast<int*>(0x10)});  // spare elements hold garbage
  items[0] = {3, values.data()};
  Queue queue{1, 4, items.data()};
  ferry::mirror m(queue, {.device = device});
  run(device, m.get(), [] HD(Queue * q) { q->items[q->n++] = {2, q->items[0].v + 1}; });
  m.pull();
  EXPECT_EQ(queue.n, 2);
  EXPECT_EQ(items[1].v, values.data() + 1);
  EXPECT_EQ(items[3].v, reinterpret_cast<int*>(0x10));
  EXPECT_EQ(items[3].n, -5);

  items[1].n = 1;
  m.push();
  EXPECT_EQ(peek(device, m.translate(&items[1])).n, 1);
}

DEVICE_TEST(Modifiers, ALinkWithInBringsNothingBack) {
  int pages[] = {1, 2};
  Bookmark mark{pages, pages};
  ferry::mirror m(mark, {.device = device});
  run(device, m.get(), [] HD(Bookmark * b) { *b->at++ = 9; });
  m.pull();
  EXPECT_EQ(pages[0], 1);
  EXPECT_EQ(mark.at, pages + 1);
}

DEVICE_TEST(Modifiers, AnEmptyQueueIsNotNull) {
  std::vector<Row> items(4);
  Queue queue{0, 4, items.data()};
  const ferry::mirror m(queue, {.device = device});
  EXPECT_NE(m.value().items, nullptr);
}

DEVICE_TEST(Rules, ACountOfZeroAllowsGarbage) {
  std::vector<int> values{1, 2};
  int* const garbage = reinterpret_cast<int*>(0xDEAD0);
  Row rows[] = {{0, garbage}, {2, values.data()}, {0, values.data() + 2}, {-1, nullptr}};
  ferry::mirror m(rows, {.device = device});
  EXPECT_NE(peek(device, m.translate(&rows[0].v)), nullptr);
  EXPECT_NE(peek(device, m.translate(&rows[0].v)), garbage);
  EXPECT_EQ(peek(device, m.translate(&rows[2].v)), m.translate(values.data()) + 2);
  m.pull();
  EXPECT_EQ(rows[0].v, garbage);
}
