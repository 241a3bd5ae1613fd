// Pointers that do not hold the start of their block: from(), pitched(), tagged() and member_of().
#include "support/distant_device.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#ifndef __CUDACC__  // nvcc does not compile the planner's headers
#include "archive/archive_writer.hpp"
#include "archive/open_archive.hpp"
#endif

#include <ferry/detail/describe/fingerprint_of.hpp>
#include <ferry/detail/launch/reachable.hpp>

#include <sys/mman.h>

#include <array>
#include <memory>
#include <numeric>
#include <vector>

namespace displaced {

struct Line {
  int n;
  int first;
  double* u;
};
struct Tile {
  int width, height, pitch;
  int* first;
};
struct Work {
  float* ghosts;
  float* cursor;
};
struct Leaf {
  long key;
};
struct Fork {
  std::uintptr_t children[2];
};
struct Boxed {
  int n;
  int* values;
  Leaf* aligned;
  Leaf* alias;
};
struct Hook {
  Hook* next;
  Hook* previous;
};
struct Job {
  long cost;
  Hook hook;
};
struct Queue {
  Hook head;
};
struct Rows {
  Line* lines;
};
struct Views {
  Line line;
  Tile tile;
  Line wider_line;
  Tile wider_tile;
  int* result;
};
struct Event {
  Event* cause;
};
struct Log {
  std::vector<Event> events;
  Event* first;
  Event* last;
};
struct Masked {
  std::uintptr_t mask;
  Leaf* leaf;
};
struct Tagged {
  long kind;
};
struct Task : Job, Tagged {
  long* due;
};
struct Agenda {
  Tagged* by_base;
  Hook* by_hook;
};
struct Lazy {
  int* size;
  std::uintptr_t plain, flagged;
};
struct Nothing {};
struct Marker {
  Nothing* seen;
};
struct All {
  Line line;
  Tile tile;
  Fork fork;
  Boxed boxed;
  Queue queue;
};

constexpr std::uintptr_t is_leaf = 1;
constexpr std::uintptr_t is_marked = 2;
constexpr std::uintptr_t top_bits = std::uintptr_t{0xFFFF} << 48U;

template <class T>
HD T* with_flags(T* pointer, std::uintptr_t flags) {
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(pointer) | flags);
}
template <class T>
HD T* without(T* pointer, std::uintptr_t mask) {
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(pointer) & ~mask);
}
template <class T>
HD T* child(const Fork& fork, int side) {
  return reinterpret_cast<T*>(fork.children[side] & ~(is_leaf | is_marked));
}
HD inline Job* job_of(Hook* hook) { return reinterpret_cast<Job*>(reinterpret_cast<char*>(hook) - sizeof(long)); }

}  // namespace displaced

using namespace displaced;

FERRY_DESCRIBE(Line, (u, array(self.n).from(self.first)));
FERRY_DESCRIBE(Tile, (first, pitched(self.height, self.width, self.pitch)));
FERRY_DESCRIBE(Work, (ghosts, array(6).scratch().from(-2)), (cursor, link()));
FERRY_DESCRIBE(Fork, (children, each([&](std::size_t side) {
                        return tagged(is_leaf | is_marked,
                                      when(self.children[side] & is_leaf, as<Leaf>(one()), as<Fork>(one())));
                      })));
FERRY_DESCRIBE(Boxed, (values, tagged(top_bits, array(self.n).from(1))), (aligned, tagged(63, one())),
               (alias, tagged(3, link())));
FERRY_DESCRIBE(Hook, (next, when(self.next == &outer<Queue>().head, link(), member_of<&Job::hook>(one()))),
               (previous, link()));
FERRY_DESCRIBE(Job, hook);
FERRY_DESCRIBE(Queue, head);
FERRY_DESCRIBE(Rows, (lines, pitched(2, 1, 2)));
FERRY_DESCRIBE(Views, line, tile, wider_line, wider_tile, (result, pitched(3, 1, 2).out()));
FERRY_DESCRIBE(Event, (cause, tagged(top_bits, link())));
FERRY_DESCRIBE(Log, (events, nested().capacity(4)), (first, tagged(top_bits, link())),
               (last, tagged(top_bits, link())));
FERRY_DESCRIBE(Masked, (leaf, tagged(self.mask, one())));
FERRY_DESCRIBE(Task, (hook, skip()), (due, one()));
FERRY_DESCRIBE(Agenda, (by_base, as<Task>(one())), (by_hook, member_of<&Task::hook>(as<Task>(one()))));
FERRY_DESCRIBE(Lazy, (size, one()), (plain, as<int>(array(*self.size))),
               (flagged, tagged(1, as<int>(array(*self.size)))));
FERRY_DESCRIBE(Marker, (seen, one()));
FERRY_DESCRIBE(All, line, tile, fork, boxed, queue);

namespace displaced {

/// Each block is an allocation of its own, so that none travels by lying next to another.
struct sample {
  struct alignas(64) Spaced {
    Leaf leaf{8};
  };

  std::vector<double> cells{1, 2, 3, 4, 5};
  std::vector<int> image = std::vector<int>(24);
  std::vector<int> values{6, 7};
  std::unique_ptr<Leaf> leaf = std::make_unique<Leaf>(9);
  std::unique_ptr<Fork> fork = std::make_unique<Fork>(Fork{{is_marked, test::address(leaf.get()) | is_leaf}});
  std::unique_ptr<Spaced> spaced = std::make_unique<Spaced>();
  std::array<std::unique_ptr<Job>, 2> jobs{std::make_unique<Job>(), std::make_unique<Job>()};
  std::unique_ptr<All> all = std::make_unique<All>();

  sample() {
    std::iota(image.begin(), image.end(), 0);
    Hook* const head = &all->queue.head;
    *jobs[0] = {10, {&jobs[1]->hook, head}};
    *jobs[1] = {11, {head, &jobs[0]->hook}};
    *all = {{5, -2, &cells[2]},
            {2, 3, -8, &image[17]},
            {{test::address(fork.get()) | is_marked, 0}},
            {2, with_flags(reinterpret_cast<int*>(test::address(values.data()) - sizeof(int)), top_bits),
             with_flags(&spaced->leaf, 33), with_flags(leaf.get(), 2)},
            {{&jobs[0]->hook, &jobs[1]->hook}}};
  }
};

using readings = std::array<long, 14>;
constexpr readings of_sample{1, 5, 17, 2, is_marked, is_marked, 9, 0xFFFF, 7, 33, 8, 2, 1, 1011};

HD inline readings read(const All& all) {
  const Fork& inner = *child<Fork>(all.fork, 0);
  long costs = 0;
  for (Hook* at = all.queue.head.next; at != &all.queue.head; at = at->next) costs = 100 * costs + job_of(at)->cost;
  return {long(all.line.u[-2]),
          long(all.line.u[2]),
          all.tile.first[0],
          all.tile.first[-16 + 1],
          long(all.fork.children[0] % 4),
          long(inner.children[0]),
          child<Leaf>(inner, 1)->key,
          long(reinterpret_cast<std::uintptr_t>(all.boxed.values) >> 48U),
          without(all.boxed.values, top_bits)[2],
          long(reinterpret_cast<std::uintptr_t>(all.boxed.aligned) % 64),
          without(all.boxed.aligned, 63)->key,
          long(reinterpret_cast<std::uintptr_t>(all.boxed.alias) % 4),
          without(all.boxed.alias, 3) == child<Leaf>(inner, 1),
          costs};
}

inline readings read_on(ferry::device device, const All* all) {
  readings result{};
  ferry::mirror out(result, {.device = device});
  test::run(device, out.get(), [all] HD(readings * into) { *into = read(*all); });
  out.pull();
  return result;
}

}  // namespace displaced

DEVICE_TEST(Displaced, PointersKeepTheirPlaceAndTheirFlags) {
  sample host;
  ferry::mirror m(*host.all, {.device = device});
  std::ranges::fill(host.cells, 0);
  std::ranges::fill(host.image, -1);
  host.leaf->key = host.values[1] = host.spaced->leaf.key = host.jobs[1]->cost = 0;
  EXPECT_EQ(read_on(device, m.get()), of_sample);
  EXPECT_EQ(read(*ferry::fetch(m.get(), {.device = device})), of_sample);
  EXPECT_TRUE(ferry::audit(m.get(), {.device = device}).empty());
  m.pull();
  EXPECT_EQ(read(*host.all), of_sample);
  EXPECT_EQ(std::ranges::count(host.image, -1), 24 - 6);
  EXPECT_NE(m.report().find("Tile.first"), std::string::npos);

  host.all->boxed.aligned = with_flags(&host.spaced->leaf, 5);
  m.push();
  EXPECT_EQ(read_on(device, m.get())[9], 5);
  host.all->boxed.aligned = with_flags(&host.spaced->leaf, 6);
  host.image[2] = 22;
  m.push(host.all->boxed.aligned);
  m.push(host.all->tile);
  EXPECT_EQ(read_on(device, m.get())[9], 6);
  EXPECT_EQ(read_on(device, m.get())[3], 22);
}

DEVICE_TEST(Displaced, KernelsReaimThemAndChangeTheirFlags) {
  const auto change = [] HD(All * all) {
    all->line = {4, 1, all->line.u - 3};  // now before the block
    all->tile = {2, 2, 8, all->tile.first - 16};
    Fork& inner = *child<Fork>(all->fork, 0);
    all->fork.children[1] = inner.children[1] | is_marked;
    all->fork.children[0] &= ~is_marked;
    inner.children[0] = 0;
    inner.children[1] = is_marked;
    all->boxed.values = with_flags(without(all->boxed.values, top_bits) + 1, std::uintptr_t{0x4001} << 48U);
    all->boxed.n = 1;
    all->boxed.alias = with_flags(without(all->boxed.aligned, 63), 1);
    Hook& head = all->queue.head;
    Hook *const first = head.next, *const last = head.previous;
    head = {last, first};
    *last = {first, &head};
    *first = {&head, last};
    job_of(last)->cost = 12;
  };
  for (const bool by_parts : {false, true}) {
    sample host;
    All& all = *host.all;
    ferry::mirror m(all, {.device = device});
    test::run(device, m.get(), change);
    if (by_parts) {
      m.pull(all.line), m.pull(all.tile), m.pull(all.boxed), m.pull(all.fork), m.pull(all.queue);
    } else {
      m.pull();
    }
    EXPECT_EQ(test::address(all.line.u), test::address(host.cells.data()) - sizeof(double));
    EXPECT_EQ(all.tile.first, &host.image[1]);
    EXPECT_EQ(all.fork.children[0], test::address(host.fork.get()));
    EXPECT_EQ(all.fork.children[1], test::address(host.leaf.get()) | is_leaf | is_marked);
    EXPECT_EQ(host.fork->children[0], 0);
    EXPECT_EQ(host.fork->children[1], is_marked);
    EXPECT_EQ(all.boxed.values, with_flags(host.values.data(), std::uintptr_t{0x4001} << 48U));
    EXPECT_EQ(all.boxed.alias, with_flags(&host.spaced->leaf, 1));
    EXPECT_EQ(all.queue.head.next, &host.jobs[1]->hook);
    EXPECT_EQ(host.jobs[1]->cost, 12);
    m.push();
    m.pull();
  }
}

DEVICE_TEST(Displaced, TheyFollowBlocksThatAPushMoves) {
  std::vector<double> cells(4000, 3);
  std::vector<int> image(4000);
  std::iota(image.begin(), image.end(), 0);
  std::vector<int> results[2] = {std::vector<int>(5), std::vector<int>(5)};
  const auto views =
      std::make_unique<Views>(Views{{2, -1, &cells[11]}, {2, 3, 100, &image[10]}, {}, {}, results[0].data()});
  ferry::mirror m(*views, {.device = device});
  test::run(device, m.get(), [] HD(Views * v) { v->result[0] = 1, v->result[2] = 2, v->result[4] = 3; });

  // The second overlaps only the last row.
  views->wider_line = {4000, 0, cells.data()};
  views->wider_tile = {3000, 1, 0, &image[211]};
  m.push(views->wider_line);
  m.push(views->wider_tile);
  EXPECT_EQ(test::peek(device, m.get()).line.u, m.translate(&cells[11]));
  EXPECT_EQ(test::peek(device, test::peek(device, m.get()).tile.first + 201), 211);

  views->result = results[1].data();
  m.push();
  m.pull();
  EXPECT_EQ(results[1], (std::vector{1, 0, 2, 0, 3}));
}

DEVICE_TEST(Displaced, TheyFollowAVectorThatAKernelGrows) {
  Log log{std::vector<Event>(1), nullptr, nullptr};
  log.first = with_flags(log.events.data(), top_bits);
  ferry::mirror m(log, {.device = device});
  test::run(device, m.get(),
            [] HD(Log * l) { l->last = with_flags(ferry::push_back(l->events, {l->first}), top_bits); });
  m.pull();
  ASSERT_EQ(log.events.size(), 2);
  EXPECT_EQ(log.first, with_flags(log.events.data(), top_bits));
  EXPECT_EQ(log.last, with_flags(&log.events[1], top_bits));
  EXPECT_EQ(log.events[1].cause, log.first);
}

DEVICE_TEST(Displaced, ARootMayBeOne) {
  std::array<int, 3> numbers{4, 5, 6};
  const auto rule = ferry::array(3).from(-2);
  const ferry::mirror m(&numbers[2], rule, {.device = device});
  EXPECT_EQ(m.get(), m.translate(&numbers[2]));
  EXPECT_EQ(m.value(), 6);
  EXPECT_EQ(ferry::fetch(m.get(), rule, {.device = device}).get()[-2], 4);
}

DEVICE_TEST(Displaced, APullRefusesOneThatLeavesItsBlock) {
  sample host;
  ferry::mirror m(*host.all, {.device = device});
  test::run(device, m.get(), [] HD(All * all) { all->line.u += 1'000'000; });
  EXPECT_FERRY_ERROR(foreign_pointer, "displaced::All.line.u", m.pull());
  EXPECT_EQ(read(*host.all), of_sample);
}

DEVICE_TEST(Displaced, EmptyAndScratchArrays) {
  std::array<double, 4> store{};
  std::vector<Line> lines{{0, 1, &store[2]}, {3, 1, nullptr}};
  ferry::mirror m(lines, {.device = device});
  test::run(device, m.translate(lines.data()), [] HD(Line * both) {
    both[1] = both[0];
    both[0].u = nullptr;
  });
  m.pull();
  EXPECT_EQ(lines[0].u, nullptr);
  EXPECT_EQ(lines[1].u, &store[2]);
  EXPECT_EQ((*ferry::fetch(m.get(), {.device = device}))[1].u, nullptr);

  std::array<float, 6> unused{};
  Work work{&unused[2], &unused[1]};
  ferry::mirror w(work, {.device = device});
  const Work there = test::peek(device, w.get());
  EXPECT_EQ(there.cursor, there.ghosts - 1);
  EXPECT_EQ(w.target(work.ghosts), there.ghosts);
  EXPECT_EQ(test::address(there.ghosts - 2) % 16, 0);
  EXPECT_TRUE(ferry::audit(w.get(), {.device = device}).empty());
}

DEVICE_TEST(Displaced, TheGapsOfAPitchedArrayAreNeverTouched) {
  constexpr int page = 65536, pitch = 2 * page / sizeof(int);
  void* const memory = mmap(nullptr, 5 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (const int gap : {1, 3}) mprotect(static_cast<char*>(memory) + gap * page, page, PROT_NONE);
  Tile tile{page / sizeof(int), 3, pitch, static_cast<int*>(memory)};
  {
    ferry::mirror m(tile, {.device = device});
    test::run(device, m.get(), [] HD(Tile * t) { t->first[2 * t->pitch + 5] = 7; });
    m.pull();
    m.push();
    EXPECT_EQ(tile.first[2 * pitch + 5], 7);
    EXPECT_EQ(ferry::fetch(m.get(), {.device = device})->first[2 * pitch + 5], 7);
    EXPECT_EQ(ferry::fetch(&tile, {.device = ferry::host})->first[2 * pitch + 5], 7);
  }
  tile.pitch /= 2, tile.width = 1;
  EXPECT_FERRY_ERROR(bad_pointer, "displaced::Tile.first", ferry::mirror(tile, {.device = device}));
  munmap(memory, 5 * page);
}

TEST(Displaced, RowsMayTouchOverlapOrHoldPointers) {
  std::array<int, 6> numbers{0, 1, 2, 3, 4, 5};
  for (const Tile& tile : {Tile{3, 2, 3, &numbers[0]}, Tile{4, 2, -2, &numbers[2]}, Tile{6, 9, 0, &numbers[0]}}) {
    const auto copy = ferry::fetch(&tile, {.device = ferry::host});
    const int* const lowest = copy->first - *tile.first;
    EXPECT_TRUE(std::equal(numbers.begin(), numbers.end(), lowest)) << tile.pitch;
  }
  double cell = 4;
  std::array<Line, 3> lines{{{1, 0, &cell}, {-1, 0, &cell}, {1, 0, &cell}}};
  const Rows rows{lines.data()};
  const auto copy = ferry::fetch(&rows, {.device = ferry::host});
  EXPECT_EQ(copy->lines[1].u, nullptr);
  EXPECT_TRUE(copy->lines[2].u != &cell && *copy->lines[2].u == 4);
}

TEST(Displaced, BadRowsAndMasksAreRefused) {
  int number = 0;
  for (const Tile& tile : {Tile{1, -1, 2, &number}, Tile{-1, 2, 2, &number}, Tile{1, 1 << 25, 1 << 30, &number},
                           Tile{1, 1 << 27, 2, &number}}) {
    EXPECT_FERRY_ERROR(bad_count, "displaced::Tile.first", ferry::mirror(tile, {.device = ferry::host}));
    EXPECT_EQ(ferry::audit(&tile, {.device = ferry::host}).size(), 1);
  }
  Leaf leaf{};
  const Masked masked{~std::uintptr_t{7}, &leaf};
  EXPECT_FERRY_ERROR(unsupported, "displaced::Masked.leaf", ferry::mirror(masked, {.device = ferry::host}));
}

TEST(Displaced, ManyOfThemOnADistantDevice) {
  const test::tiny_limits tiny;
  test::distant_device distant;
  const std::vector<sample> hosts(20);
  std::vector<All*> roots;
  for (const sample& host : hosts) roots.push_back(host.all.get());
  const auto rule = ferry::array(roots.size(), ferry::one());
  ferry::mirror m(roots.data(), rule, {.device = ferry::host});
  m.pull();
  const auto home = ferry::fetch(m.get(), rule, {.device = ferry::host});
  for (std::size_t at = 0; at != roots.size(); ++at) EXPECT_EQ(read(*home.get()[at]), of_sample);
}

#ifdef __CUDACC__
TEST(Displaced, ALaunchChecksTheBlockWhichThePointerMayMiss) {
  test::distant_device distant;
  const sample host;
  auto* const block = static_cast<double*>(distant.allocate(4 * sizeof(double)));
  const auto check = [](const auto& argument) {
    ferry::detail::require_reachable(*ferry::detail::view_of<std::remove_cvref_t<decltype(argument)>>(), &argument, 1,
                                     {});
  };
  check(Line{4, -1000'000'000, block + 1000'000'000});
  check(Masked{top_bits, with_flags(reinterpret_cast<Leaf*>(block), std::uintptr_t{1} << 48U)});
  EXPECT_FERRY_ERROR(host_pointer, "displaced::Line.u", check(host.all->line));
  EXPECT_FERRY_ERROR(host_pointer, "displaced::Masked.leaf", check(Masked{1, with_flags(host.leaf.get(), 1)}));
}
#endif

DEVICE_TEST(Displaced, APointerToABaseOrToItsHookLeadsToTheDerivedObject) {
  long dues[] = {1, 2};
  const auto first = std::make_unique<Task>(Task{{10, {}}, {0}, &dues[0]});
  const auto second = std::make_unique<Task>(Task{{20, {}}, {0}, &dues[1]});
  Agenda agenda{first.get(), &second->hook};
  ferry::mirror m(agenda, {.device = device});
  test::run(device, m.get(), [] HD(Agenda * a) {
    Task* const by_base = static_cast<Task*>(a->by_base);
    Task* const by_hook = static_cast<Task*>(job_of(a->by_hook));
    *by_base->due += by_base->cost;
    *by_hook->due += by_hook->cost;
    a->by_base = by_hook;
  });
  m.pull();
  EXPECT_EQ(dues[0], 11);
  EXPECT_EQ(dues[1], 22);
  EXPECT_EQ(agenda.by_base, second.get());
}

DEVICE_TEST(Displaced, TheRuleOfANullAddressInAnIntegerIsNotEvaluated) {
  Lazy empty{};
  ferry::mirror m(empty, {.device = device});
  m.pull();
  EXPECT_EQ(ferry::fetch(m.get(), {.device = device})->plain, 0U);
}

TEST(Displaced, AnAuditFindsABlockThatOverrunsItsAllocation) {
  test::distant_device distant;
  auto* const block = static_cast<double*>(distant.allocate(4 * sizeof(double)));
  auto* const line = static_cast<Line*>(distant.allocate(sizeof(Line)));
  for (const int first : {-1, 0}) {
    const Line by_hand{4, first, block + 1};
    distant.write(line, &by_hand, sizeof by_hand);
    EXPECT_EQ(ferry::audit(line, {.device = ferry::host}).size(), first + 1);
  }
}

#ifndef __CUDACC__
template <class T>
ferry::clone<T> through_archive(const T& object) {
  using namespace ferry::detail;
  archive_writer writer(root_object(object), fingerprint_of<T>(), {});
  writer.fill();
  const std::size_t size = writer.trailer().archive_size();
  clone_memory received(size, archive_alignment);
  std::memcpy(received.data(), writer.data(), size);
  std::memset(writer.data(), 0, size);
  return ferry::clone<T>(open_archive(std::move(received), size, fingerprint_of<T>(), "rank 0"));
}

TEST(Displaced, TheySurviveAnArchive) {
  const sample host;
  EXPECT_EQ(read(*through_archive(*host.all)), of_sample);
}

TEST(Displaced, AnEmptyObjectHasAnAddressInAClone) {
  const auto nothing = std::make_unique<Nothing>();
  const Marker marker{nothing.get()};
  EXPECT_TRUE(through_archive(*nothing));
  EXPECT_NE(through_archive(marker)->seen, nullptr);
  EXPECT_TRUE(ferry::fetch(nothing.get(), {.device = ferry::host}));
  EXPECT_NE(ferry::fetch(&marker, {.device = ferry::host})->seen, nullptr);
}
#endif
