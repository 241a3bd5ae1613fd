// A push takes in whatever the host has changed.
#include <ferry/ferry.hpp>

#include "support/counting_memory.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <numeric>
#include <random>
#include <set>
#include <vector>

namespace growth {

struct Agent {
  int id = 0;
  std::vector<int> trail;
};

struct World {
  std::vector<Agent> agents;
  std::vector<float> table;
  Agent* leader = nullptr;
};

struct Row {
  int n;
  int* values;
};

struct Rows {
  Row a;
  Row b;
  int* mark;
};

struct Tables {
  Row* first;
  Row* second;
  Row row;
};

struct Worker {
  int n = 4;
  int* work = nullptr;
  std::vector<int> result = std::vector<int>(4);
};

struct Team {
  std::vector<Worker> workers;
  std::list<Worker> queue;
};

struct Marked {
  std::vector<Agent> agents;
  int* mark;
};

struct Sized {
  int n;
  int* values;
  int* work;
};

struct Tile {
  std::size_t rows;
  int* first;
};

}  // namespace growth

FERRY_DESCRIBE(growth::Marked, agents, (mark, link()));
FERRY_DESCRIBE(growth::Sized, (values, array(self.n)), (work, array(self.n).scratch()));
FERRY_DESCRIBE(growth::Tile, (first, pitched(self.rows, 1, 2).out()));
FERRY_DESCRIBE(growth::Agent, trail);
FERRY_DESCRIBE(growth::World, agents, (table, nested().in()), (leader, link()));
FERRY_DESCRIBE(growth::Row, (values, array(self.n)));
FERRY_DESCRIBE(growth::Rows, a, b, (mark, link()));
FERRY_DESCRIBE(growth::Tables, (first, one()), (second, one()));
FERRY_DESCRIBE(growth::Worker, (work, array(self.n).scratch()), (result, nested().out()));
FERRY_DESCRIBE(growth::Team, workers, queue);

namespace growth {

Agent agent(int id, std::size_t steps) {
  Agent made{id, std::vector<int>(steps)};
  std::iota(made.trail.begin(), made.trail.end(), id);
  return made;
}

World world_of(int agents, std::size_t table) {
  World made{{}, std::vector<float>(table, 1.5F)};
  for (int id = 0; id != agents; ++id) made.agents.push_back(agent(id, 1 + id % 7));
  return made;
}

/// Only for the host device, whose image the test can read.
bool same_agents(const World& a, const World& b) {
  return std::ranges::equal(a.agents, b.agents,
                            [](const Agent& x, const Agent& y) { return x.id == y.id && x.trail == y.trail; });
}

using test::peek;
using test::run;

DEVICE_TEST(Growth, APushTakesInNewAndLongerBlocks) {
  World world = world_of(100, 1 << 18);
  ferry::mirror m(world, {.device = device});
  const World* const root = m.get();
  const float* const table = m.translate(world.table.data());
  const int* const trail = m.translate(world.agents[5].trail.data());
  const std::uint64_t generation = m.generation();
  m.push();
  EXPECT_EQ(m.generation(), generation);

  world.agents.resize(300, agent(7, 3));
  world.agents[2].trail.resize(5000, 9);
  world.leader = &world.agents[299];
  m.push();
  EXPECT_NE(m.generation(), generation);
  EXPECT_EQ(m.get(), root);
  EXPECT_EQ(m.translate(world.table.data()), table);
  EXPECT_EQ(m.translate(world.agents[5].trail.data()), trail);
  run(device, m.get(), [] HD(World * w) {
    w->leader->trail[2] += w->agents[2].trail[4999];
    w->leader = &w->agents[150];
  });
  m.pull();
  EXPECT_EQ(world.agents[299].trail[2], 18);
  EXPECT_EQ(world.leader, &world.agents[150]);
}

DEVICE_TEST(Growth, APartSendsOnlyItself) {
  World world = world_of(100, 1 << 18);
  ferry::mirror m(world, {.device = device});
  const std::size_t sent = m.stats().bytes_sent;
  world.agents.resize(200, agent(4, 2));
  m.push(world.agents);
  EXPECT_LT(m.stats().bytes_sent - sent, 20000U);
  world.agents[150].trail.assign(40, 3);
  m.push(world.agents[150]);
  run(device, m.get(), [] HD(World * w) { w->agents[199].id = w->agents[150].trail[39] + int(w->table[9] * 2); });
  m.pull(world.agents[199]);
  EXPECT_EQ(world.agents[199].id, 6);
  m.pull();
  EXPECT_EQ(world.agents[150].trail, std::vector<int>(40, 3));
}

DEVICE_TEST(Growth, ALinkOutsideThePartFollowsABlockThatMoves) {
  std::array<int, 64> first{1, 2, 3, 4, 5, 6};
  std::vector<int> second{7};
  Rows rows{{2, first.data()}, {1, second.data()}, &first[1]};
  ferry::mirror m(rows, {.device = device});
  rows.a.n = 60;
  m.push(rows.a);
  EXPECT_EQ(m.target(rows.mark), m.translate(&first[1]));
  EXPECT_EQ(m.value().mark, m.translate(&first[1]));
  run(device, m.get(), [] HD(Rows * r) { *r->mark = r->a.values[5]; });
  m.pull();
  EXPECT_EQ(first[1], 6);
  EXPECT_EQ(rows.mark, &first[1]);
}

DEVICE_TEST(Growth, ALinkThatAKernelSetNeverComesToMeanAnotherBlock) {
  // Among many agents, one agent is a small part.
  for (const int agents : {1, 200}) {
    Marked marked{world_of(agents, 1).agents, nullptr};
    std::vector<int>& trail = marked.agents[0].trail;
    trail.reserve(200);
    trail.resize(100);
    ferry::mirror m(marked, {.device = device});
    run(device, m.get(), [] HD(Marked * on_device) { on_device->mark = &on_device->agents[0].trail[50]; });
    trail.resize(200);
    m.push(marked.agents[0]);
    std::vector<std::vector<int>> earlier;
    for (int turn = 0; turn != 100; ++turn) {
      earlier.push_back(std::exchange(trail, std::vector<int>(90)));
      m.push(marked.agents[0]);
      const int* const mark = peek(device, m.translate(&marked.mark));
      ASSERT_FALSE(mark >= m.translate(trail.data()) && mark <= m.translate(trail.data()) + 90);
    }
    EXPECT_FERRY_ERROR(shape_changed, "growth::Marked.mark", m.pull());
    EXPECT_EQ(marked.mark, nullptr);
  }
}

TEST(Growth, ScratchKeepsItsAddressAfterAKernelsBadCount) {
  std::array<int, 4> values{};
  Sized sized{4, values.data(), nullptr};
  ferry::mirror m(sized, {.device = ferry::host});
  m.get()->n = -1;
  m.pull();
  EXPECT_EQ(m.target(sized.work), m.get()->work);
}

TEST(Growth, EachRowOfAnOutTileKeepsItsContents) {
  constexpr std::size_t rows = 20000;
  std::vector<int> pixels(2 * rows + 2);
  Tile tile{rows, pixels.data()};
  ferry::mirror m(tile, {.device = ferry::host});
  for (std::size_t row = 0; row != rows; ++row) m.get()->first[2 * row] = int(row) + 1;
  std::vector<int> others(pixels.size());
  tile = {rows + 1, others.data()};
  m.push();
  m.pull();
  for (std::size_t row = 0; row != rows; ++row) ASSERT_EQ(others[2 * row], int(row) + 1);
}

DEVICE_TEST(Growth, APartAtAnAddressThatAnotherGaveUpOverwritesNothing) {
  std::vector<int> memory{1, 2, 3};
  std::vector<int> other{9};
  Rows rows{{3, memory.data()}, {0, nullptr}, nullptr};
  ferry::mirror m(rows, {.device = device});
  rows.a = {1, other.data()};
  std::ranges::fill(memory, 5);
  rows.b = {3, memory.data()};
  m.push(rows.b);
  const auto on_device = [&](Row& row, int index) {
    return peek(device, peek(device, m.translate(&row)).values + index);
  };
  EXPECT_EQ(on_device(rows.a, 2), 3);
  EXPECT_EQ(on_device(rows.b, 2), 5);

  // The old block outlasts further growth, until its pointer is pushed.
  std::vector<std::vector<int>> more;
  for (int turn = 0; turn != 8; ++turn) {
    rows.b = {3, more.emplace_back(3, turn).data()};
    m.push(rows.b);
    EXPECT_EQ(on_device(rows.a, 2), 3);
  }
  m.push(rows.a);
  EXPECT_EQ(on_device(rows.a, 0), 9);
  m.pull();
  EXPECT_EQ(more.back(), std::vector<int>(3, 7));
}

TEST(Growth, ADetachedBlockOutlastsTheDetachingOfItsHolder) {
  std::vector<int> values{1, 2, 3};
  std::vector<int> filler(4000);
  std::vector<Row> table{{3, values.data()}};
  Tables tables{table.data(), nullptr, {0, nullptr}};
  ferry::mirror m(tables, {.device = ferry::host});
  tables.first = nullptr;
  std::ranges::fill(values, 5);
  tables.row = {3, values.data()};
  m.push(tables.row);
  table[0] = {0, nullptr};
  tables.second = table.data();
  m.push(tables.second);
  for (int turn = 1; turn != 9; ++turn) {
    tables.row = {3, &filler[40 * std::size_t(turn)]};
    m.push(tables.row);
    EXPECT_EQ(m.get()->first->values[2], 3);
  }
}

DEVICE_TEST(Growth, APartThatComesToShareABlockSharesItOnTheDevice) {
  std::vector<int> memory{1, 2, 3};
  Rows rows{{3, memory.data()}, {0, nullptr}, nullptr};
  ferry::mirror m(rows, {.device = device});
  rows.b = {2, memory.data() + 1};
  m.push(rows.b);
  EXPECT_EQ(m.value().b.values, m.value().a.values + 1);
}

DEVICE_TEST(Growth, APartThatTouchesAnotherTakesItAlongWithItsContents) {
  struct {
    Rows root;
    std::array<int, 40> touching;
  } both{};
  auto& [rows, pool] = both;
  rows = {{4, pool.data()}, {0, nullptr}, pool.data() + 4};
  ferry::mirror m(rows, {.device = device});
  run(device, m.get(), [] HD(Rows * r) { r->a.values[3] = 8; });
  rows.b = {30, pool.data() + 4};
  m.push(rows.b);
  run(device, m.get(), [] HD(Rows * r) { r->b.values[0] = r->b.values[-1] + int(r->mark - r->a.values); });
  m.pull();
  EXPECT_EQ(pool[3], 8);
  EXPECT_EQ(pool[4], 12);
}

DEVICE_TEST(Growth, ScratchAndOutMemoryKeepTheirContents) {
  Team team{std::vector<Worker>(3), std::list<Worker>(2)};
  ferry::mirror m(team, {.device = device});
  const auto fill = [&](Worker& worker, int value) {
    run(device, std::pair(m.translate(&worker), value),
        [] HD(std::pair<Worker*, int> p) { p.first->work[3] = p.first->result[3] = p.second; });
  };
  const auto holds = [&](Worker& worker, int index) {
    return std::pair(peek(device, m.target(worker.work) + index), peek(device, m.translate(&worker.result[index])));
  };
  for (int index = 0; index != 3; ++index) fill(team.workers[index], 10 + index);
  fill(team.queue.front(), 20);
  fill(team.queue.back(), 21);

  const auto grow = [&](int length) {
    team.workers.reserve(team.workers.capacity() + 1);
    team.workers.emplace_back();
    team.queue.emplace_front();
    for (int index = 0; index != 3; ++index) team.workers[index].result.resize(team.workers[index].n = length);
  };
  const auto expect_kept = [&](int length) {
    for (int index = 0; index != 3; ++index) {
      EXPECT_EQ(holds(team.workers[index], 3), std::pair(10 + index, 10 + index));
      EXPECT_EQ(holds(team.workers[index], length - 1), std::pair(0, 0));
    }
    EXPECT_EQ(holds(team.workers.back(), 3), std::pair(0, 0));
    EXPECT_EQ(holds(team.queue.front(), 3), std::pair(0, 0));
    EXPECT_EQ(holds(team.queue.back(), 3), std::pair(21, 21));
  };
  grow(8);
  m.push();
  expect_kept(8);
  grow(100);
  m.push(team.workers);
  m.push(team.queue);
  expect_kept(100);
  grow(1000);
  m.rebuild();
  expect_kept(1000);
}

DEVICE_TEST(Growth, SwappedOutBlocksKeepTheirOwnContents) {
  Team team{std::vector<Worker>(2), {}};
  team.workers[1].result.resize(50);
  ferry::mirror m(team, {.device = device});
  run(device, m.get(), [] HD(Team * t) { t->workers[0].result[0] = 1, t->workers[1].result[0] = 2; });
  const std::uint64_t generation = m.generation();
  team.workers[0].result.swap(team.workers[1].result);
  m.push();
  EXPECT_EQ(m.generation(), generation);
  m.pull();
  EXPECT_EQ(team.workers[0].result[0], 2);
}

TEST(Growth, TheRootNeverMoves) {
  std::array<int, 4000> values{};
  struct {
    Rows root;
    std::array<int, 100> beside;
  } both{{{1, values.data()}, {0, nullptr}, nullptr}, {}};
  ferry::mirror m(both.root, {.device = ferry::host});
  const Rows* const root = m.get();
  both.root.b = {100, both.beside.data()};
  m.push();
  EXPECT_EQ(m.get(), root);
  both.root.b = {100, &both.root.b.n};
  EXPECT_FERRY_ERROR(shape_changed, "growth::Rows", m.push());
}

TEST(Growth, WithoutMemoryTheImageIsAsItWas) {
  test::counting_memory memory;
  World world = world_of(10, 10);
  {
    ferry::mirror m(world, {.device = ferry::host, .memory = &memory});
    const World before = world;
    const std::uint64_t generation = m.generation();
    memory.is_full = true;
    world.agents[3].trail.resize(100000);
    EXPECT_FERRY_ERROR(out_of_memory, "growth::World.agents[3].trail", m.push());
    EXPECT_FERRY_ERROR(out_of_memory, "growth::World.agents[3].trail", m.push(world.agents[3]));
    EXPECT_TRUE(same_agents(*m.get(), before));
    EXPECT_EQ(m.generation(), generation);
    memory.is_full = false;
    m.push();
    EXPECT_TRUE(same_agents(*m.get(), world));
    EXPECT_EQ(m.stats().bytes, memory.held);
  }
  EXPECT_EQ(memory.held, 0U);
}

TEST(Growth, APullAfterTheHostGrewSaysHowToSaveTheResults) {
  World world = world_of(10, 10);
  ferry::mirror m(world, {.device = ferry::host});
  world.agents[2].trail.resize(100);
  EXPECT_NE(test::message_of([&] { m.pull(); }).find("discard"), std::string::npos);
}

/// Births, deaths and regrowth at a steady population, sent in every way.
void live(unsigned seed, int steps, test::counting_memory& memory) {
  std::mt19937 random(seed);
  World world = world_of(300, 10);
  ferry::mirror m(world, {.device = ferry::host, .memory = &memory});
  const std::size_t fresh = m.stats().bytes;
  const auto any_agent = [&]() -> Agent& { return world.agents[random() % world.agents.size()]; };
  for (int step = 0; step != steps; ++step) {
    const unsigned way = seed % 4 == 3 ? random() % 3 : seed % 4;
    if (way == 2) {
      std::set<Agent*> changed;
      for (int count = 0; count != 3; ++count) {
        Agent& one = **changed.insert(&any_agent()).first;
        random() % 2 == 0 ? void(one = agent(step, random() % 8)) : one.trail.resize(random() % 8, step);
      }
      for (const Agent* one : changed) m.push(*one);
    } else {
      for (unsigned count = random() % 6; count != 0 && world.agents.size() > 280; --count)
        world.agents.erase(world.agents.begin() + (&any_agent() - world.agents.data()));
      for (unsigned count = random() % 6; count != 0 && world.agents.size() < 320; --count)
        world.agents.push_back(agent(step, 1 + random() % 7));
      way == 0 ? m.push() : m.push(world.agents);
    }
    ASSERT_TRUE(same_agents(*m.get(), world)) << "seed " << seed << ", step " << step;
    if (random() % 8 != 0) continue;
    Agent& changed = m.get()->agents[random() % world.agents.size()];
    changed.trail.empty() ? ++changed.id : ++changed.trail.back();
    random() % 2 == 0 ? m.pull() : m.pull(world.agents);
    ASSERT_TRUE(same_agents(*m.get(), world)) << "seed " << seed << ", step " << step;
  }
  EXPECT_LE(memory.held, 3 * fresh) << "seed " << seed;
}

TEST(Growth, ASteadyPopulationNeedsSteadyMemory) {
  for (unsigned seed = 0; seed != 4; ++seed) {
    test::counting_memory memory;
    live(seed, 200, memory);
  }
}

TEST(Growth, RevisedPlansStayRightAndSteady) {
  const test::tiny_limits limits(2, 1 << 20, 8);
  for (unsigned seed = 4; seed != 8; ++seed) {
    test::counting_memory memory;
    live(seed, 60, memory);
  }
}

DEVICE_TEST(Growth, AFewBirthsAmongManyLeaveTheOthersInPlace) {
  World world = world_of(3000, 10);
  ferry::mirror m(world, {.device = device});
  const int* const first_trail = m.translate(world.agents[0].trail.data());
  for (int step = 1; step != 7; ++step) {
    std::swap(world.agents[400 * step], world.agents.back());
    world.agents.pop_back();
    for (int birth = 0; birth != step % 3; ++birth) world.agents.push_back(agent(-step, 5 * step));
    world.agents[1].trail[0] = step;
    step <= 3 ? m.push(world.agents) : m.push();
    EXPECT_EQ(m.translate(world.agents[0].trail.data()), first_trail);

    World expected = world;
    for (Agent& one : expected.agents) one.id += one.trail.front() + one.trail.back();
    run(device, m.get(), [] HD(World * w) {
      for (Agent& one : w->agents) one.id += one.trail.front() + one.trail.back();
    });
    step <= 3 ? m.pull(world.agents) : m.pull();
    ASSERT_TRUE(same_agents(world, expected)) << step;
  }
  const ferry::statistics fresh = ferry::mirror(world, {.device = ferry::host}).stats();
  EXPECT_EQ(m.stats().pointers, fresh.pointers);
}

TEST(Growth, ALinkToWhatThePushDropsIsRefused) {
  for (const bool is_whole : {true, false}) {
    Marked marked{world_of(100, 0).agents, nullptr};
    marked.mark = marked.agents[7].trail.data();
    ferry::mirror m(marked, {.device = ferry::host});
    const auto push = [&] { is_whole ? m.push() : m.push(ferry::parts(marked.agents[7], marked.mark)); };
    const std::vector<int> removed = std::move(marked.agents[7].trail);
    EXPECT_FERRY_ERROR(dangling_link, "growth::Marked.mark", push());
    EXPECT_EQ(m.get()->agents[7].trail.data(), m.get()->mark);
    marked.mark = nullptr;
    push();
    EXPECT_TRUE(m.get()->agents[7].trail.empty());
  }
}

}  // namespace growth
