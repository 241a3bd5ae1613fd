// What a pull may store and what it must refuse, one promise at a time. Code that writes through `get()` is the kernel.
#include "support/on_device.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace pulled {

struct Vec {
  int n;
  float* p;
};
struct Pair {
  Vec now, next;
};
struct Rows {
  int n;
  Vec* rows;
};
struct Holder {
  Vec* current;
};
struct Pool {
  int used;
  int room;
  int* items;
  int* cursor;
};
struct RowPool {
  int used;
  Vec* rows;
};
struct Watched {
  RowPool pool;
  Vec* seen;
};
struct SharedRow {
  RowPool pool;
  Vec* row;
};
struct Work {
  int n;
  float* cache;
  float* cursor;
  float result;
};
struct Job {
  std::string input;
  std::string output;
  int result;
};
struct Notes {
  std::vector<char> buffer;
  char* text;
};
struct Title {
  std::string whole;
  char *first, *second;
};
struct Either {
  bool is_pointer;
  union {
    long number;
    int* pointer;
  };
  int targets[2];
};
struct Progress {
  std::vector<float> field;
  std::atomic<long> done;
};
union Cell {
  long number;
  float* p;
};
struct Column {
  bool has_pointers;
  int n;
  Cell* cells;
  float* data;
};
struct Tagged {
  int* kind;
  union {
    long number;
    float* p;
  };
  float* data;
};
struct ByGlobal {
  float* data;
  float* p;
};
inline bool global_tag = false;
struct Particle {
  float* x;
};
struct Swarm {
  int dim;
  int step;
  Particle* one;
};
struct Jagged {
  int n;
  int* lengths;
  float** rows;
};
struct TwoWays {
  Jagged* in;
  Jagged* io;
};
struct Text {
  char* text;
  Text* next;
};
struct Texts {
  Text* in;
  Text* io;
};
struct InOut {
  float* in;
  float* io;
};
struct Picture {
  const unsigned char* start;
  unsigned char* cursor;
};
struct Layer {
  int dim;
  struct Weights* weights;
};
struct Weights {
  float* w;
};
struct Net {
  Layer small, large;
};
struct alignas(64) Lined {
  int n;
  int* data;
};
inline int misaligned_runs = 0;

inline int rule_runs = 0;
struct Counted {
  int n;
  int* first;
  int* second;
};

/// Room that touches no other block.
struct spaced {
  std::array<float, 48> all{};
  float* get() { return &all[16]; }
};

struct Measured {
  std::vector<double> figures;
  int* items;
  Vec* rows;
};
struct Figures {
  std::vector<double> figures;
  Vec* rows;
};

}  // namespace pulled

FERRY_DESCRIBE(pulled::Notes, (text, c_string()));
FERRY_DESCRIBE(pulled::Title, (first, c_string()), (second, c_string()));
FERRY_DESCRIBE(pulled::Either, (pointer, custom([&](auto follow, auto& member) {
                                  if (self.is_pointer) follow(member, link());
                                })));
FERRY_DESCRIBE(pulled::Vec, (p, array(self.n)));
FERRY_DESCRIBE(pulled::Pair, now, next);
FERRY_DESCRIBE(pulled::Measured, (items, array(std::size_t(self.figures[0])).capacity(4)),
               (rows, array(std::size_t(self.figures[1])).capacity(2)));
FERRY_DESCRIBE(pulled::Figures, (rows, array(std::size_t(self.figures[0]))));
FERRY_DESCRIBE(pulled::Rows, (rows, array(self.n)));
FERRY_DESCRIBE(pulled::Holder, (current, one()));
FERRY_DESCRIBE(pulled::Pool, (items, array(self.used).capacity(self.room)), (cursor, link()));
FERRY_DESCRIBE(pulled::RowPool, (rows, array(self.used).capacity(2)));
FERRY_DESCRIBE(pulled::SharedRow, (row, one()));
FERRY_DESCRIBE(pulled::Watched, (seen, one().in()));
FERRY_DESCRIBE(pulled::Work, (cache, array(self.n).scratch()), (cursor, link()));
FERRY_DESCRIBE(pulled::Job, (input, nested().in()), (output, nested().out()));
FERRY_DESCRIBE(pulled::Progress, field, (done, skip()));
FERRY_DESCRIBE(pulled::Cell, (p, custom([&](auto follow, auto& member) {
                                if (outer<pulled::Column>().has_pointers) follow(member, link());
                              })));
FERRY_DESCRIBE(pulled::Column, (cells, array(self.n)), (data, array(2)));
FERRY_DESCRIBE(pulled::Tagged, (kind, one()), (data, array(2)), (p, custom([&](auto follow, auto& member) {
                                                                   if (*self.kind == 1) follow(member, link());
                                                                 })));
FERRY_DESCRIBE(pulled::ByGlobal, (data, array(2)), (p, custom([&](auto follow, auto& member) {
                                                      if (pulled::global_tag) follow(member, link());
                                                    })));
FERRY_DESCRIBE(pulled::Particle, (x, array(outer<pulled::Swarm>().dim)));
FERRY_DESCRIBE(pulled::Swarm, (one, one()));
FERRY_DESCRIBE(pulled::Jagged, (lengths, array(self.n)),
               (rows, array(self.n, [&](std::size_t i) { return array(self.lengths[i]); })));
FERRY_DESCRIBE(pulled::TwoWays, (in, one().in()), (io, one()));
FERRY_DESCRIBE(pulled::Text, (text, c_string()), (next, one()));
FERRY_DESCRIBE(pulled::Texts, (in, one().in()), (io, one()));
FERRY_DESCRIBE(pulled::InOut, (in, array(4).in()), (io, array(4)));
FERRY_DESCRIBE(pulled::Picture, (start, array(16)), (cursor, link()));
FERRY_DESCRIBE(pulled::Weights, (w, array(outer<pulled::Layer>().dim)));
FERRY_DESCRIBE(pulled::Layer, (weights, one()));
FERRY_DESCRIBE(pulled::Net, small, large);
FERRY_DESCRIBE(pulled::Lined, (data, array((pulled::misaligned_runs += test::address(&self) % 64 != 0, self.n))));
FERRY_DESCRIBE(pulled::Counted, (first, array(self.n)),
               (second, array((pulled::rule_runs += self.n != 2, 1 + self.first[self.n - 1]))));

namespace {

using namespace pulled;

const ferry::options on_host{.device = ferry::host};

/// Pages of its own, whose protection shows any store.
class pages {
 public:
  static constexpr std::size_t size = 1 << 16;

  pages() : first_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  pages(const pages&) = delete;
  pages& operator=(const pages&) = delete;
  ~pages() { munmap(first_, size); }

  template <class T>
  T* as() const {
    return static_cast<T*>(first_);
  }
  void protect(int access) const { mprotect(first_, size, access); }

 private:
  void* first_;
};

TEST(EmptyPointers, AreSwappedAndNulledLikeOthers) {
  spaced full, empty;
  Pair pair{{4, full.get()}, {0, empty.get()}};
  ferry::mirror m(pair, on_host);
  ASSERT_NE(m.get()->next.p, nullptr);
  std::swap(m.get()->now, m.get()->next);
  m.pull();
  EXPECT_EQ(pair.now.p, empty.get());
  EXPECT_EQ(pair.next.p, full.get());
  m.get()->now.p = nullptr;
  m.pull();
  EXPECT_EQ(pair.now.p, nullptr);
}

TEST(EmptyPointers, KeepWhichAreEqualAndWhichLieInABlock) {
  spaced full, a, b;
  std::vector<Vec> all{{4, full.get()}, {0, full.get() + 2}, {0, a.get()}, {0, a.get()}, {0, b.get()}};
  ferry::mirror m(all, on_host);
  const std::vector<Vec>& there = *m.get();
  EXPECT_EQ(there[1].p, there[0].p + 2);
  EXPECT_EQ(there[2].p, there[3].p);
  EXPECT_NE(there[2].p, there[4].p);
}

TEST(EmptyPointers, OneThatTheHostSetsIsAChangeOfShape) {
  spaced data;
  Vec v{2, nullptr};
  ferry::mirror m(v, on_host);
  v = {0, data.get()};
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Vec.p", m.pull());
  EXPECT_EQ(v.n, 0);
}

TEST(Scratch, ALinkIntoItKeepsItsHostValue) {
  spaced cache;
  for (float* const cursor : {static_cast<float*>(nullptr), cache.get() + 1}) {
    Work work{16, cache.get(), cursor, 0};
    ferry::mirror m(work, on_host);
    EXPECT_EQ(m.get()->cursor, cursor != nullptr ? m.get()->cache + 1 : nullptr);
    m.get()->cursor = m.get()->cache + 8;
    m.get()->result = 5;
    m.pull();
    EXPECT_EQ(work.result, 5);
    EXPECT_EQ(work.cursor, cursor);
  }
}

TEST(Spare, OnlyCoveredLinkedOrWrittenElementsComeBack) {
  std::array items{1, 2, 3, 4, 5, 6, 7};
  Pool pool{1, 7, items.data(), &items[6]};
  ferry::mirror m(pool, on_host);
  m.get()->used = 2;
  m.get()->items[3] = 40;
  m.pull();
  EXPECT_EQ(items, (std::array{1, 0, 3, 40, 5, 6, 7}));
  m.get()->cursor = m.get()->items + 4;
  m.pull();
  EXPECT_EQ(items, (std::array{1, 0, 3, 40, 0, 6, 7}));
}

TEST(Spare, UnusedRoomIsNotDownloaded) {
  std::vector<int> items(1'000'000, 9);
  Pool pool{0, 1'000'000, items.data(), nullptr};
  ferry::mirror m(pool, on_host);
  for (int i = 0; i != 10; ++i) m.get()->items[m.get()->used++] = i;
  m.pull();
  EXPECT_EQ(std::vector(&items[8], &items[12]), (std::vector{8, 9, 9, 9}));
  EXPECT_LT(m.stats().bytes_received, 16384U);
}

TEST(Spare, AnElementKeepsWhatTheHostHasPutThereSinceItWasLive) {
  for (const int how : {0, 1, 2}) {
    spaced a, b;
    std::array<Vec, 2> rows{{{4, a.get()}, {4, b.get()}}};
    RowPool pool{2, rows.data()};
    ferry::mirror m(pool, on_host);
    if (how == 0) m.get()->used = 1, m.pull();
    if (how != 0) pool.used = 1, how == 1 ? m.push() : m.push(pool);
    rows[1] = {7, nullptr};
    m.pull();
    EXPECT_EQ(rows[1].n, 7) << how;
    EXPECT_EQ(rows[1].p, nullptr) << how;
  }
}

TEST(Spare, OneThatWasLiveComesBackOnlyIfAKernelChangesIt) {
  for (const int how : {0, 1, 2, 3}) {
    std::array items{1, 2, 3, 4};
    Pool pool{4, 4, items.data(), nullptr};
    ferry::mirror m(pool, on_host);
    if (how < 2) m.get()->used = 1, how == 0 ? m.pull() : m.pull(pool.used);
    if (how >= 2) pool.used = 1, how == 2 ? m.push(pool) : m.push(pool.used);
    items = {1, 20, 30, 40};
    m.get()->items[2] = 5;
    m.pull();
    EXPECT_EQ(items, (std::array{1, 20, 5, 40})) << how;
    items[2] = 50;
    m.get()->items[3] = 6;
    m.pull();
    EXPECT_EQ(items, (std::array{1, 20, 50, 6})) << how;
  }
}

TEST(Spare, APartBringsARewrittenElementWithPointers) {
  spaced a, b;
  std::array<Vec, 2> rows{{{4, a.get()}, {4, b.get()}}};
  Watched watched{{2, rows.data()}, nullptr};
  ferry::mirror m(watched, on_host);
  m.get()->pool.used = 1;
  m.pull(watched.pool);
  m.get()->pool.rows[1] = {2, m.get()->pool.rows[0].p};
  m.pull(watched.pool);
  EXPECT_EQ(rows[1].n, 2);
  EXPECT_EQ(rows[1].p, a.get());
  rows[1].n = 3;
  m.pull(watched.pool);
  m.pull();
  EXPECT_EQ(rows[1].n, 3);
}

TEST(Spare, APartBringsARewrittenElementThatAPointerOutsideItCounts) {
  for (const bool is_recorded_as_live : {false, true}) {
    spaced a, b;
    std::array<Vec, 2> rows{{{4, a.get()}, {4, b.get()}}};
    SharedRow shared{{2, rows.data()}, &rows[1]};
    ferry::mirror m(shared, on_host);
    m.get()->pool.used = 1;
    m.pull(shared.pool);
    if (is_recorded_as_live) m.pull();
    m.get()->pool.rows[1].p = m.get()->pool.rows[0].p;
    m.pull(shared.pool);
    m.pull();
    EXPECT_EQ(rows[1].p, a.get());
  }
}

TEST(Spare, OldValuesAreNotDownloadedAndFollowTheirBlock) {
  std::vector<int> items(200'000, 9);
  std::array<Pool, 2> pools{{{100'000, 100'000, &items[100'000], nullptr}, {}}};
  ferry::mirror m(pools, on_host);
  pools[0].used = 0;
  m.push(pools[0]);
  (*m.get())[0].items[1] = 5;
  pools[1] = {0, 100'000, items.data(), nullptr};
  m.push(pools[1]);
  (*m.get())[1].items[1] = 6;
  items[100'002] = 7;
  m.pull();
  EXPECT_EQ((std::array{items[1], items[100'001], items[100'002]}), (std::array{6, 5, 7}));
  EXPECT_LT(m.stats().bytes_received, 65536U);
}

TEST(Spare, OneThatAnInPointerNowLeadsToIsPlannedWithTheDevicesValues) {
  spaced data;
  std::array<Vec, 2> rows{{{4, data.get()}, {4, data.get()}}};
  Watched watched{{1, rows.data()}, nullptr};
  ferry::mirror m(watched, on_host);
  m.get()->seen = m.get()->pool.rows + 1;
  m.pull();
  m.pull();
  EXPECT_EQ(watched.seen, &rows[1]);
  EXPECT_EQ(rows[1].p, nullptr);
}

TEST(Dropped, ABlockThatTheHostHasUnmappedIsRefusedUntouched) {
  for (const bool as_part : {false, true}) {
    const pages gone;
    spaced kept;
    std::array<Vec, 2> rows{{{4, kept.get()}, {1000, gone.as<float>()}}};
    Rows all{2, rows.data()};
    ferry::mirror m(all, on_host);
    float* const on_device = m.get()->rows[1].p;
    rows[1] = {0, nullptr};
    all.n = 1;
    as_part ? m.push(all) : m.push();
    gone.protect(PROT_NONE);

    m.get()->n = 2;
    EXPECT_FERRY_ERROR(shape_changed, "pulled::Rows.rows[1]", m.pull());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, ".capacity()", test::message_of([&] { m.pull(); }));
    m.get()->n = 1;
    m.get()->rows[0].p = on_device;
    EXPECT_FERRY_ERROR(shape_changed, "pulled::Rows.rows[0].p", m.pull());
    EXPECT_EQ(all.n, 1);
    EXPECT_EQ(rows[0].p, kept.get());
  }
}

TEST(Dropped, ABlockIsRefusedThoughItTouchesOneThatIsKept) {
  std::array<float, 8> arena{};
  Pair pair{{4, arena.data()}, {4, &arena[4]}};
  ferry::mirror m(pair, on_host);
  const Vec second = m.get()->next;
  pair.next = {0, nullptr};
  m.push();
  arena[5] = 5;
  m.get()->next = second;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Pair.next.p", m.pull());
  EXPECT_EQ(arena[5], 5);
}

TEST(Dropped, TextIsRefusedThoughItFollowsTextThatIsKept) {
  std::array<char, 6> letters{"ab\0cd"};
  Text second{&letters[3], nullptr};
  Text first{letters.data(), &second};
  ferry::mirror m(first, on_host);
  char* const on_device = m.get()->next->text;
  second.text = nullptr;
  m.push();
  m.get()->next->text = on_device;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Text.next.text", m.pull());
  EXPECT_EQ(second.text, nullptr);
}

TEST(Dropped, ThePlainTailOfAShortenedArrayIsNot) {
  for (const int shortened : {0, 2}) {
    spaced data;
    Vec v{4, data.get()};
    ferry::mirror m(v, on_host);
    v.n = shortened;
    m.push();
    m.get()->p[3] = 3;
    m.get()->n = 4;
    m.pull();
    EXPECT_EQ(data.get()[3], 3);
  }
}

TEST(Dropped, WhatOnlyAKernelUnlinkedMayBeLinkedAgainUnlessTheHostChangedIt) {
  spaced data, other;
  const auto v = std::make_unique<Vec>(4, data.get());
  Holder holder{v.get()};
  ferry::mirror m(holder, on_host);
  Vec* const on_device = std::exchange(m.get()->current, nullptr);
  m.pull();
  m.get()->current = on_device;
  on_device->p[1] = 1;
  v->p = other.get();
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Vec.p", m.pull());
  v->p = data.get();
  m.pull();
  EXPECT_EQ(holder.current, v.get());
  EXPECT_EQ(data.get()[1], 1);
}

TEST(Stores, AStringObeysItsDirectionWhateverItsLength) {
  for (const std::size_t length : {3, 15, 16, 40}) {
    Job job{std::string(length, 'i'), std::string(length, 'o'), 0};
    ferry::mirror m(job, on_host);
    EXPECT_EQ(m.get()->output[0], 0);
    m.get()->input[0] = m.get()->output[0] = 'K';
    job.input[1] = 'H';
    m.pull();
    EXPECT_EQ(job.input.substr(0, 3), "iHi");
    EXPECT_EQ(job.output[0], 'K');
  }
}

TEST(Stores, ASkippedMemberIsLeftToAnotherThread) {
  for (const bool tracked : {false, true}) {
    Progress progress{std::vector<float>(16), 0};
    ferry::mirror m(progress, {.device = ferry::host, .track_changes = tracked});
    std::atomic<bool> stop = false;
    long added = 0;
    std::thread other([&] {
      for (; !stop; ++added) ++progress.done;
    });
    for (int round = 0; round != 2000; ++round) m.get()->field[0] += 1, m.pull();
    stop = true;
    other.join();
    EXPECT_EQ(progress.done, added);
  }
}

TEST(Stores, ReadOnlyMemoryIsRefusedBeforeAnyIsWritten) {
  const pages constant;
  constant.protect(PROT_READ);
  spaced data;
  Pair pair{{4, data.get()}, {4000, constant.as<float>()}};
  ferry::mirror m(pair, on_host);
  m.get()->now.p[0] = 1;
  EXPECT_FERRY_ERROR(bad_pointer, "pulled::Pair.next.p", m.pull());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, ".in()", test::message_of([&] { m.pull(); }));
  EXPECT_EQ(data.get()[0], 0);
}

TEST(Stores, ALinkMakesAConstBlockComeBack) {
  std::vector<unsigned char> pixels(16);
  Picture picture{pixels.data(), nullptr};
  ferry::mirror m(picture, on_host);
  const_cast<unsigned char*>(m.get()->start)[4] = 9;
  m.pull();
  EXPECT_EQ(pixels[4], 0);
  m.get()->cursor = const_cast<unsigned char*>(m.get()->start) + 4;
  m.pull();
  EXPECT_EQ(pixels[4], 9);
}

TEST(Tags, OneInTheOwnerDecidesBothWays) {
  spaced data;
  Cell cell{5};
  Column column{false, 1, &cell, data.get()};
  ferry::mirror m(column, on_host);
  m.get()->has_pointers = true;
  m.get()->cells[0].p = m.get()->data + 1;
  m.pull();
  EXPECT_EQ(cell.p, data.get() + 1);
  m.get()->has_pointers = false;
  m.get()->cells[0].number = 0x12345678;
  m.pull();
  EXPECT_EQ(cell.number, 0x12345678);
}

TEST(Tags, OneBehindAPointerOrInAGlobalLetsNoDeviceAddressThrough) {
  spaced data;
  int kind = 0;
  Tagged tagged{&kind, {5}, data.get()};
  ferry::mirror m(tagged, on_host);
  *m.get()->kind = 1;
  m.get()->p = m.get()->data + 1;
  m.pull();
  EXPECT_EQ(tagged.p, data.get() + 1);

  ByGlobal by_global{data.get(), nullptr};
  ferry::mirror other(by_global, on_host);
  other.get()->p = other.get()->data + 1;
  other.pull();
  EXPECT_EQ(by_global.p, data.get() + 1);
}

TEST(Counts, MovingOneMemberExcusesNoOther) {
  spaced x, a, b;
  Particle particle{x.get()};
  Swarm swarm{4, 0, &particle};
  ferry::mirror m(swarm, on_host);
  m.push(swarm.step);
  swarm.dim = 2;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Swarm.one.x", m.pull());
  m.push(swarm.dim);
  x.get()[3] = -1;
  m.pull();
  EXPECT_EQ(x.get()[3], -1);

  std::vector lengths{8, 8};
  std::vector rows{a.get(), b.get()};
  Jagged jagged{2, lengths.data(), rows.data()};
  ferry::mirror other(jagged, on_host);
  other.push(lengths[0]);
  lengths[1] = 2;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Jagged.rows[1]", other.pull());
}

TEST(Counts, OneMayNotMoveAloneBeyondItsArray) {
  std::vector<float> data(1000);
  Vec v{4, data.data()};
  ferry::mirror m(v, on_host);
  v.n = 1000;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Vec.p", m.push(v.n));
  EXPECT_EQ(std::exchange(m.get()->n, 1000), 4);
  v.n = 4;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Vec.p", m.pull(v.n));
  EXPECT_EQ(v.n, 4);
}

TEST(Counts, OneInALargeArrayOfDoublesIsFollowed) {
  for (const bool tracked : {false, true}) {
    std::array items{1, 9, 9, 9};
    std::array<float, 2> data{};
    std::array<Vec, 2> rows{{{1, data.data()}, {7, nullptr}}};
    Measured all{std::vector(300'000, 1.0), items.data(), rows.data()};
    ferry::mirror m(all, {.device = ferry::host, .track_changes = tracked});
    m.get()->figures[0] = 3;
    m.get()->figures[1] = 2;
    m.get()->items[2] = 5;
    m.get()->rows[1] = {1, m.get()->rows[0].p};
    m.pull();
    EXPECT_EQ(items[2], 5);
    EXPECT_TRUE(tracked || items[1] == 0);
    EXPECT_TRUE(items[3] == 9 && rows[1].n == 1 && rows[1].p == data.data());
    m.pull();
  }
}

TEST(Counts, ARefusalBehindOneInALargeArrayOfDoublesLeavesTheHostUntouched) {
  spaced data;
  std::array<Vec, 2> rows{{{1, data.get()}, {1, data.get()}}};
  Figures all{std::vector(300'000, 2.0), rows.data()};
  ferry::mirror m(all, on_host);
  all.figures[0] = 1;
  m.push();
  m.get()->figures[0] = 2;
  *m.get()->rows[0].p = 5;
  EXPECT_FERRY_ERROR(shape_changed, "pulled::Figures.rows[1]", m.pull());
  EXPECT_EQ(all.figures[0], 1);
  EXPECT_EQ(*data.get(), 0);
}

TEST(Counts, NoLaterRuleRunsOnABadOne) {
  for (const int bad : {-1, 1 << 30}) {
    std::array<int, 8> ints{};
    Counted counted{2, ints.data(), &ints[4]};
    ferry::mirror m(counted, on_host);
    m.get()->n = bad;
    rule_runs = 0;
    m.pull();
    EXPECT_EQ(counted.n, bad);
    EXPECT_EQ(counted.second, &ints[4]);
    EXPECT_EQ(rule_runs, 0);
  }
}

TEST(Directions, APartHasThoseOfTheStructureAsItIsNow) {
  spaced a, b;
  InOut both{a.get(), b.get()};
  ferry::mirror m(both, on_host);
  std::swap(both.in, both.io);
  m.push(both);
  both.in[0] = 5;
  m.get()->io[0] = 6;
  m.pull(both.in, 4);
  m.pull(both.io, 4);
  EXPECT_EQ(both.in[0], 5);
  EXPECT_EQ(both.io[0], 6);
}

TEST(Directions, ANewlyWritableObjectComesBackByItsNewCount) {
  spaced a, b;
  std::vector lengths{8, 8};
  std::vector rows{a.get(), b.get()};
  Jagged jagged{2, lengths.data(), rows.data()};
  TwoWays ways{&jagged, nullptr};
  ferry::mirror m(ways, on_host);
  Jagged* const there = m.get()->io = m.get()->in;
  there->n = 1;
  there->lengths[0] = there->lengths[1] = 4;
  m.pull();
  EXPECT_EQ(lengths, (std::vector{4, 8}));
}

TEST(Directions, ANewlyWritableStringIsWholeThoughItsEndCameBackBefore) {
  std::string letters = "a string that is long enough for the heap";
  Text whole{letters.data(), nullptr};
  Text end{letters.data() + 9, nullptr};
  Texts texts{&whole, &end};
  ferry::mirror m(texts, on_host);
  m.get()->io->next = m.get()->in;
  m.get()->in->text[0] = 'A';
  m.pull();
  m.pull();
  EXPECT_EQ(letters.substr(0, 8), "A string");
}

TEST(Text, AKernelMayLengthenItWithinABufferThatTravels) {
  for (const bool is_part : {false, true}) {
    Notes notes{std::vector<char>(100'000), nullptr};
    notes.text = std::ranges::copy(std::string_view("ab"), &notes.buffer[10]).out - 2;
    ferry::mirror m(notes, {.device = ferry::host});
    std::fill_n(m.get()->text, 200, 'x');
    is_part ? m.pull(notes.text) : m.pull();
    EXPECT_EQ(notes.text, std::string(200, 'x'));
    m.pull();
  }
}

TEST(Text, APushMayAimItEarlierInAnObjectThatHoldsIt) {
  Title title{"abcdef", nullptr, nullptr};
  title.first = title.second = &title.whole[3];
  ferry::mirror m(title, {.device = ferry::host});
  title.first = title.whole.data();
  m.push(title.first);
  EXPECT_STREQ(m.get()->first, "abcdef");
}

TEST(Tags, ATrackedUnionMayBecomeAPointerAgain) {
  Either either{true, {}, {}};
  either.pointer = &either.targets[0];
  ferry::mirror m(either, {.device = ferry::host, .track_changes = true});
  m.get()->is_pointer = false;
  m.pull();
  m.get()->is_pointer = true;
  m.get()->pointer = &m.get()->targets[1];
  m.pull();
  EXPECT_EQ(either.pointer, &either.targets[1]);
}

TEST(Extents, TheLongestThatAnyOwnerGivesTravels) {
  std::vector<float> w(1000, 5);
  Weights weights{w.data()};
  Net net{{2, &weights}, {1000, &weights}};
  EXPECT_EQ(ferry::mirror(net, on_host).get()->large.weights->w[999], 5);
}

TEST(Extents, MisalignedAndUnmappedPointersAreRefusedByDefault) {
  const pages memory;
  Vec v{4, reinterpret_cast<float*>(memory.as<char>() + 2)};
  EXPECT_FERRY_ERROR(bad_alignment, "pulled::Vec.p", ferry::mirror(v, on_host).pull());
  v.p = memory.as<float>();
  memory.protect(PROT_NONE);
  EXPECT_FERRY_ERROR(bad_pointer, "pulled::Vec.p",
                     ferry::mirror(v, {.device = ferry::host, .check_pointers = false}).pull());
}

TEST(Extents, RulesSeeCopiesThatAreAsAlignedAsTheirObjects) {
  for (std::size_t count = 1; count != 9; ++count) {
    std::array<int, 2> data{};
    std::vector<Lined> all(count, {2, data.data()});
    ferry::mirror m(all, on_host);
    m.get()->back().n = 1;
    m.pull();
    EXPECT_EQ(all.back().n, 1);
  }
  EXPECT_EQ(misaligned_runs, 0);
}

TEST(Roots, OneThatTravelsAsBitsIsThePointerItself) {
  spaced data;
  ferry::mirror m(data.get(), ferry::keep(), on_host);
  m.push();
  m.pull();
  EXPECT_EQ(m.get(), data.get());
}

}  // namespace
