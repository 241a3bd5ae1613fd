// Several parts in one transfer, and transfers that run beside the caller.
#include <ferry/ferry.hpp>

#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <ranges>
#include <span>
#include <thread>
#include <vector>

namespace some_parts {

struct Agent {
  int id;
  std::vector<int> trail;
};

struct World {
  int step = 0;
  std::vector<Agent> agents = std::vector<Agent>(1000, {0, {1, 2}});
  std::vector<int> front = std::vector<int>(100000);
  std::vector<int> back = front;
};

/// Its rule holds up whichever thread transfers it.
struct Gated {
  int* values;
};
inline std::atomic<bool> is_open{true};
inline int count_when_open() {
  is_open.wait(false);
  return 1;
}

}  // namespace some_parts

FERRY_DESCRIBE(some_parts::Agent, trail);
FERRY_DESCRIBE(some_parts::World, agents, front, back);
FERRY_DESCRIBE(some_parts::Gated, (values, array(some_parts::count_when_open())));

namespace some_parts {

using test::run;

DEVICE_TEST(Select, MovesOnlyThoseElementsAndWhatTheyLeadTo) {
  World world;
  ferry::mirror m(world, {.device = device});
  const ferry::statistics before = m.stats();
  for (Agent& agent : world.agents) agent.id = 1;
  world.agents[700].trail.assign(9, 5);
  world.step = 3;
  m.push(ferry::parts(ferry::select(world.agents, std::vector<short>{700, 3, 4, 3}), world.step));
  EXPECT_LT(m.stats().bytes_sent - before.bytes_sent, 500U);

  run(device, m.get(), [] HD(World * w) {
    for (Agent& agent : w->agents) agent.id += 10 * w->step + agent.trail.back();
  });
  m.pull(ferry::select(world.agents, {2, 700}));
  m.pull(ferry::select(std::span(world.agents).subspan(4), std::views::iota(0, 1)), ferry::same_shape);
  m.pull(ferry::select(world.agents, std::vector<int>()));
  EXPECT_EQ(std::tuple(world.agents[2].id, world.agents[3].id, world.agents[4].id, world.agents[700].id),
            std::tuple(32, 1, 33, 36));
}

/// No view, since nvcc 12.9 crashes on `iota | transform`.
std::vector<int> even_numbers(int count) {
  std::vector<int> numbers;
  for (int half = 0; half != count; ++half) numbers.push_back(2 * half);
  return numbers;
}

DEVICE_TEST(Select, ManyElementsArriveWhetherOrNotOneHasGrown) {
  const test::tiny_limits limits(3, 1 << 20, 512);
  World world;
  ferry::mirror m(world, {.device = device});
  const std::vector<int> even = even_numbers(500);
  for (const int value : {5, 6}) {
    for (Agent& agent : world.agents) agent.id = agent.trail[1] = value;
    if (value == 6) world.agents[998].trail.push_back(6);
    const std::size_t before = m.stats().bytes_sent;
    m.push(ferry::select(world.agents, even));
    EXPECT_LT(m.stats().bytes_sent - before, 500 * (sizeof(Agent) + 12));
    run(device, m.get(), [] HD(World * w) {
      w->step = 0;
      for (const Agent& agent : w->agents) w->step += agent.id + agent.trail.back();
    });
    m.pull(world.step);
    EXPECT_EQ(world.step, 500 * (2 * value + 2));
  }
}

TEST(Select, WhatManyElementsShareIsSentOnce) {
  const test::tiny_limits limits(3, 1 << 20, 512);
  const std::vector<int> table(1 << 20);
  std::vector<std::span<const int>> views(200, table);
  ferry::mirror m(views, {.device = ferry::host});
  const std::size_t before = m.stats().bytes_sent;
  m.push(ferry::select(views, even_numbers(100)));
  EXPECT_LT(m.stats().bytes_sent - before, table.size() * sizeof(int) + 4096);
}

TEST(Select, ABadIndexNamesTheMemberAndMovesNothing) {
  World world;
  ferry::mirror m(world, {.device = ferry::host});
  world.agents[1].id = 1;
  EXPECT_FERRY_ERROR(bad_count, "some_parts::World.agents", m.push(ferry::select(world.agents, {1, 1000})));
  EXPECT_FERRY_ERROR(bad_count, "some_parts::World.front", m.pull(ferry::select(std::span(world.front), {-1})));
  const int outside = 0;
  EXPECT_FERRY_ERROR(not_mirrored, "", m.push(ferry::parts(world.agents[1], outside)));
  EXPECT_EQ(m.get()->agents[1].id, 0);
}

DEVICE_TEST(Started, OneMirrorCanDoubleBuffer) {
  World world;
  ferry::mirror m(world, {.device = device});
  ferry::transfer output;
  for (int step = 1; step != 6; ++step) {
    run(device, std::pair(m.get(), step), [] HD(std::pair<World*, int> given) {
      (given.second % 2 == 0 ? given.first->front : given.first->back).back() = given.second;
    });
    output.wait();
    EXPECT_EQ((step % 2 == 0 ? world.back : world.front).back(), step - 1);
    output = m.start_pull(step % 2 == 0 ? world.front : world.back);
  }
}

DEVICE_TEST(Started, TransfersTakeEffectInOrder) {
  World world;
  ferry::mirror m(world, {.device = device});
  world.agents.resize(3000, {7, {8}});
  ferry::transfer up = m.start_push();
  ferry::transfer down = m.start_pull(world.agents.data() + 2999, 1, ferry::same_shape);
  m.pull();
  EXPECT_TRUE(up.ready() && down.ready());
  down.wait();
  up.wait();
  EXPECT_EQ(test::peek(device, m.translate(world.agents[2999].trail.data())), 8);
}

TEST(Started, ItReturnsAtOnceAndQuestionsDoNotWaitForIt) {
  int value = 1;
  Gated gated{&value};
  ferry::mirror m(gated, {.device = ferry::host});
  value = 2;
  is_open = false;
  ferry::transfer up = m.start_push(gated.values);
  EXPECT_FALSE(up.ready());
  EXPECT_EQ(*m.translate(&value), 1);
  EXPECT_EQ(m.value().values, m.get()->values);
  const std::size_t sent = m.stats().bytes_sent;
  is_open = true;
  is_open.notify_all();
  up.wait();
  EXPECT_EQ(*m.get()->values, 2);
  EXPECT_GT(m.stats().bytes_sent, sent);
}

TEST(Started, AnErrorIsThrownByWaitOrElseByTheNextCall) {
  World world;
  ferry::transfer outliving;
  ferry::mirror m(world, {.device = ferry::host});
  world.front.pop_back();
  ferry::transfer down = m.start_pull();
  EXPECT_FERRY_ERROR(shape_changed, "some_parts::World.front", down.wait());
  down.wait();
  static_cast<void>(m.start_pull());
  EXPECT_FERRY_ERROR(shape_changed, "some_parts::World.front", m.push());
  outliving = m.start_push();
  m = {};
  EXPECT_TRUE(outliving.ready());
  outliving.wait();
}

TEST(Started, AnErrorThatNoCallIsLeftToThrowIsPrinted) {
  World world;
  testing::internal::CaptureStderr();
  {
    ferry::mirror m(world, {.device = ferry::host});
    world.front.pop_back();
    const ferry::transfer down = m.start_pull();
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "wait(): some_parts::World.front", testing::internal::GetCapturedStderr());
}

#ifdef __CUDACC__
TEST(Started, NoneCanStartDuringACapture) {
  SKIP_WITHOUT_GPU();
  cudaStream_t stream = nullptr;
  test::require_success(cudaStreamCreate(&stream));
  {
    World world;
    ferry::mirror m(world, {.stream = stream});
    test::require_success(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_FERRY_ERROR(capturing, "", static_cast<void>(m.start_push()));
    cudaGraph_t graph = nullptr;
    test::require_success(cudaStreamEndCapture(stream, &graph));
    test::require_success(cudaGraphDestroy(graph));
  }
  test::require_success(cudaStreamDestroy(stream));
}
#endif

}  // namespace some_parts
