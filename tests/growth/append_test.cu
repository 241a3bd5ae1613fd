// Kernels append to vectors, and cut them.
#include <ferry/ferry.hpp>

#include "support/on_device.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>
#include <span>
#include <thread>
#include <tuple>
#include <vector>

namespace append {

struct Event {
  int value;
  Event* cause;
};

struct Log {
  int room = 8;
  std::vector<Event> events;
  Event* latest = nullptr;
  std::vector<int> fixed;
};

struct Grid {
  std::vector<std::vector<int>> cells;
  std::pmr::vector<int> all;
};

struct Reusing {
  int* values;
  std::pmr::vector<int> log;
  std::vector<int> other;
};

struct Watch {
  std::vector<Event> subjects;
  std::vector<Event> events;
};

struct Logs {
  Log causes, effects;
};

}  // namespace append

FERRY_DESCRIBE(append::Reusing, (values, array(64)), (log, nested().capacity(64)), other);
FERRY_DESCRIBE(append::Watch, subjects, (events, nested().capacity(4)));
FERRY_DESCRIBE(append::Event, (cause, link()));
FERRY_DESCRIBE(append::Log, (events, nested().capacity(self.room)), (latest, link()), fixed);
FERRY_DESCRIBE(append::Grid, (cells, each(nested().capacity(1000))), (all, nested().capacity(100000).out()));

namespace append {

using test::run;

void add_events(ferry::device device, Log* on_device, int count) {
  run(device, std::pair(on_device, count), [] HD(std::pair<Log*, int> given) {
    Log& log = *given.first;
    for (int turn = 0; turn != given.second; ++turn) {
      if (Event* added = ferry::push_back(log.events, {int(log.events.size()), log.latest})) log.latest = added;
    }
  });
}

void expect_chain(const Log& log, std::size_t length) {
  ASSERT_EQ(log.events.size(), length);
  EXPECT_EQ(log.latest, &log.events.back());
  for (std::size_t index = 0; index != length; ++index) {
    EXPECT_EQ(log.events[index].value, int(index));
    EXPECT_EQ(log.events[index].cause, index == 0 ? nullptr : &log.events[index - 1]);
  }
}

DEVICE_TEST(Append, PullResizesTheVectorAndReaimsItsLinks) {
  Log log;
  ferry::mirror m(log, {.device = device});
  const std::uint64_t generation = m.generation();
  for (const std::size_t length : {2, 3, 4, 8}) {
    add_events(device, m.get(), int(length - log.events.size()));
    m.pull();
    expect_chain(log, length);
    m.pull(ferry::same_shape);
    expect_chain(log, length);
  }
  m.push();
  EXPECT_EQ(m.generation(), generation);
}

DEVICE_TEST(Append, APartsPullReaimsLinksOutsideIt) {
  Log log{8, {{0, nullptr}}, nullptr, {}};
  log.latest = log.events.data();
  ferry::mirror m(log, {.device = device});
  add_events(device, m.get(), 5);
  m.pull(log.events);
  EXPECT_EQ(log.latest, log.events.data());
  m.pull();
  expect_chain(log, 6);
}

DEVICE_TEST(Append, APartThatLinksToANewElementWaitsForItsVector) {
  Logs logs;
  ferry::mirror m(logs, {.device = device});
  run(device, m.get(),
      [] HD(Logs * l) { ferry::push_back(l->effects.events, {2, ferry::push_back(l->causes.events, {1, nullptr})}); });
  EXPECT_FERRY_ERROR(shape_changed, "append::Logs.effects.events[0].cause", m.pull(logs.effects));
  EXPECT_TRUE(logs.effects.events.empty());
  m.pull(logs.causes);
  m.pull(logs.effects);
  EXPECT_EQ(logs.effects.events.at(0).cause, logs.causes.events.data());
}

DEVICE_TEST(Append, ALinkToTheStartOfAnEmptyVectorFollowsIt) {
  for (const bool by_kernel : {false, true}) {
    Log log;
    log.events.reserve(1);
    log.latest = by_kernel ? nullptr : log.events.data();
    ferry::mirror m(log, {.device = device, .track_changes = by_kernel});
    if (by_kernel) run(device, m.get(), [] HD(Log * l) { l->latest = l->events.data(); });
    m.pull();
    EXPECT_EQ(log.latest, log.events.data());
    run(device, m.get(), [] HD(Log * l) {
      for (int turn = 0; turn != 6; ++turn) ferry::push_back(l->events, {turn, l->latest});
    });
    m.pull();
    EXPECT_EQ(log.latest, log.events.data());
    EXPECT_EQ(log.events.at(5).cause, log.events.data());
  }
}

DEVICE_TEST(Append, AnOverflowNamesTheRoomThatWasNeeded) {
  Log log{2, {}, nullptr, {1}};
  ferry::mirror m(log, {.device = device});
  add_events(device, m.get(), 7);
  EXPECT_FERRY_ERROR(overflow, "append::Log.events", m.pull());
  EXPECT_NE(test::message_of([&] { m.pull(); }).find("room for 7"), std::string::npos);
  EXPECT_EQ(log.events.capacity(), 0U);
  EXPECT_EQ(log.latest, nullptr);

  log.room = 7;
  m.push();
  add_events(device, m.get(), 7);
  m.pull();
  expect_chain(log, 7);
}

DEVICE_TEST(Append, AVectorWithNoCapacityHasNoRoom) {
  Log log{0, {}, nullptr, {1}};
  log.fixed.reserve(10);
  ferry::mirror m(log, {.device = device});
  run(device, m.get(), [] HD(Log * l) {
    l->fixed[0] =
        ferry::try_push_back(l->fixed, 2) == nullptr && ferry::try_push_back(l->events, {}) == nullptr ? 5 : 6;
  });
  m.pull();
  EXPECT_EQ(log.fixed, std::vector{5});
  run(device, m.get(), [] HD(Log * l) { ferry::push_back(l->fixed, 2); });
  EXPECT_FERRY_ERROR(overflow, "append::Log.fixed", m.pull());
  m.push();
  add_events(device, m.get(), 1);
  EXPECT_FERRY_ERROR(overflow, "append::Log.events", m.pull());
}

DEVICE_TEST(Append, OneThreadMayUseTheVectorsOwnMembersWithinItsRoom) {
  Grid grid{{{1, 2}}, {}};
  ferry::mirror m(grid, {.device = device});
  run(device, m.get(), [] HD(Grid * g) {
    std::vector<int>& cell = g->cells[0];
    for (int value = 3; value != 7; ++value) cell.push_back(value);
    cell.erase(cell.begin());
    cell.pop_back();
  });
  m.pull();
  EXPECT_EQ(grid.cells[0], (std::vector{2, 3, 4, 5}));
}

DEVICE_TEST(Append, BothSidesMayShrinkAndGrowIt) {
  Log log;
  ferry::mirror m(log, {.device = device});
  add_events(device, m.get(), 6);
  run(device, m.get(), [] HD(Log * l) {
    ferry::shrink(l->events, 100);
    ferry::shrink(l->events, 4);
    l->latest = &l->events[3];
  });
  m.pull();
  expect_chain(log, 4);
  const Event* const on_device = m.translate(log.events.data());

  log = {8, {}, nullptr, {}};
  m.push(ferry::parts(log.events, log.latest));
  add_events(device, m.get(), 3);
  m.pull();
  expect_chain(log, 3);
  EXPECT_EQ(m.translate(log.events.data()), on_device);

  log.events.assign(20, {});
  log.latest = &log.events[19];
  m.push();
  run(device, m.get(), [] HD(Log * l) { l->latest->value = int(l->events.capacity()); });
  m.pull();
  EXPECT_EQ(std::exchange(log.events[19].value, 0), 20);
  m.rebuild();
  run(device, m.get(), [] HD(Log * l) { l->latest->value = int(l->events.capacity()); });
  m.pull();
  EXPECT_EQ(log.events[19].value, 20);
}

TEST(Append, APartsPushDoesNotExcuseALengthThatTheHostChanged) {
  Log log{8, {{0, nullptr}, {1, nullptr}}, nullptr, {}};
  ferry::mirror m(log, {.device = ferry::host});
  log.events.pop_back();
  m.push(log.fixed);
  EXPECT_FERRY_ERROR(shape_changed, "append::Log.events", m.pull());
}

DEVICE_TEST(Append, AWildLinkInANewElementIsRefused) {
  Log log;
  ferry::mirror m(log, {.device = device});
  run(device, m.get(), [] HD(Log * l) { ferry::push_back(l->events, {1, reinterpret_cast<Event*>(4096)}); });
  EXPECT_FERRY_ERROR(foreign_pointer, "append::Log.events[0].cause", m.pull());
  EXPECT_TRUE(log.events.empty());
}

TEST(Append, NewStorageAtAnAddressThatAnotherPartGaveUpOverwritesNothing) {
  std::vector<int> memory(64, 1);
  std::pmr::monotonic_buffer_resource pool(memory.data(), sizeof(int) * memory.size());
  Reusing root{memory.data(), std::pmr::vector<int>(&pool), {}};
  ferry::mirror m(root, {.device = ferry::host});
  root.values = nullptr;
  for (int turn = 0; turn != 64; ++turn) ferry::push_back(m.get()->log, 2);
  m.pull(root.log);
  ASSERT_EQ(root.log.data(), memory.data());
  for (std::size_t size = 1; size != 9; ++size) {
    root.other = std::vector<int>(6 * size, 3);
    m.push(root.other);
    EXPECT_EQ(std::ranges::count(std::span(m.get()->values, 64), 1), 64);
    EXPECT_EQ(std::ranges::count(m.get()->log, 2), 64);
  }
}

TEST(Append, ALinkInANewElementNeverComesToMeanAnotherBlock) {
  Watch watch{std::vector<Event>(50), {}};
  ferry::mirror m(watch, {.device = ferry::host});
  ferry::push_back(m.get()->events, {1, &m.get()->subjects[25]});
  std::vector<std::vector<Event>> earlier;
  for (int turn = 0; turn != 8; ++turn) {
    earlier.push_back(std::exchange(watch.subjects, std::vector<Event>(45)));
    m.push(watch.subjects);
    EXPECT_FERRY_ERROR(shape_changed, "append::Watch.events[0].cause", m.pull());
  }
}

HD void bin(Grid& grid, int value) {
  ferry::push_back(grid.cells[value % 16], value);
  ferry::push_back(grid.all, value);
}

#ifdef __CUDACC__
__global__ void bin_all(Grid* grid) { bin(*grid, int(blockIdx.x * blockDim.x + threadIdx.x)); }
#endif

DEVICE_TEST(Append, ManyThreadsAppendAtOnce) {
  constexpr int count = 8192;
  std::pmr::monotonic_buffer_resource pool;
  Grid grid{std::vector<std::vector<int>>(16), std::pmr::vector<int>(&pool)};
  ferry::mirror m(grid, {.device = device});
  if (device.is_host()) {
    std::array<std::jthread, 4> threads;
    for (int first = 0; first != 4; ++first) {
      threads.at(first) = std::jthread([first, on_device = m.get()] {
        for (int value = first; value < count; value += 4) bin(*on_device, value);
      });
    }
  }
#ifdef __CUDACC__
  if (!device.is_host()) bin_all<<<count / 256, 256>>>(m.get());
#endif
  m.pull();
  std::vector<int> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::sort(grid.all);
  EXPECT_TRUE(std::ranges::equal(grid.all, expected));
  for (std::size_t cell = 0; cell != 16; ++cell) {
    EXPECT_EQ(std::ranges::count(grid.cells[cell], cell, [](int value) { return std::size_t(value) % 16; }),
              count / 16);
  }
}

DEVICE_TEST(Append, AClonesVectorsGrowInMemoryThatTheCloneOwns) {
  Grid original{{{1, 2}, {}}, {}};
  const ferry::mirror source(original, {.device = device});
  const ferry::clone<Grid> copy = ferry::fetch(source.get(), {.device = device});
  ferry::mirror m(*copy, {.device = device});
  for (int round = 0; round != 3; ++round) {
    run(device, m.get(), [] HD(Grid * grid) {
      for (int value = 0; value != 50; ++value) {
        for (std::vector<int>& cell : grid->cells) ferry::push_back(cell, value);
        ferry::push_back(grid->all, value);  // whose memory resource did not travel
      }
    });
    m.pull();
  }
  EXPECT_EQ(std::tuple(copy->cells[0].size(), copy->cells[1].size(), copy->all.size()), std::tuple(152U, 150U, 150U));
  EXPECT_EQ(std::tuple(copy->cells[0][1], copy->cells[0][151], copy->cells[1][60], copy->all[149]),
            std::tuple(2, 49, 10, 49));
}

TEST(Append, AVectorOfTheHostsOwnStaysSound) {
  std::vector<int> values;
  values.reserve(1);
  EXPECT_EQ(ferry::push_back(values, 4), values.data());
  EXPECT_EQ(ferry::try_push_back(values, 5), nullptr);
  EXPECT_FERRY_ERROR(overflow, "", ferry::push_back(values, 5));
  EXPECT_EQ(values.capacity(), 1U);
  EXPECT_EQ(values, std::vector{4});
}

}  // namespace append
