// The code in docs/changing.md.
#include <ferry/ferry.hpp>

#include <gtest/gtest.h>

#include <vector>

namespace changing {

struct Agent {
  float energy;
  std::vector<float> trail;
};
struct Event {
  int step;
  const Agent* agent;
};
struct World {
  int step = 0;
  std::vector<Agent> agents;
  std::vector<Event> events;
  std::vector<float> frames[2];
};

}  // namespace changing

FERRY_DESCRIBE(changing::Event, (agent, link()));
FERRY_DESCRIBE(changing::World, (events, nested().capacity(1000)));

namespace changing {
namespace {

void check_on(World& world, Agent& agent) {
  if (agent.energy < 0) ferry::push_back(world.events, {world.step, &agent});
}

void draw(World* world, int buffer, int step) { world->frames[buffer][0] = static_cast<float>(step); }

class Changing : public testing::Test {
 protected:
  World world{0, std::vector<Agent>(50, {1, {2}}), {}, {{0}, {0}}};
  ferry::mirror<World> m{world, {.device = ferry::host}};
};

TEST_F(Changing, TheHostChangesAnythingAndPushes) {
  const Agent newborn{5, {6, 7}};
  std::erase_if(world.agents, [](const Agent& agent) { return agent.energy <= 0; });
  world.agents.push_back(newborn);
  m.push(world.agents);  // or m.push(), for everything
  EXPECT_EQ(m.get()->agents.back().trail, newborn.trail);
}

TEST_F(Changing, AKernelAppends) {
  m.get()->agents[4].energy = -1;
  for (Agent& agent : m.get()->agents) check_on(*m.get(), agent);
  m.pull();
  ASSERT_EQ(world.events.size(), 1U);
  EXPECT_EQ(world.events[0].agent, &world.agents[4]);
}

TEST_F(Changing, OnlyWhatChangedIsSent) {
  world.step = 1;
  world.agents[3].energy = world.agents[4].energy = 9;
  const std::vector<int> changed{3, 17, 42};
  m.push(ferry::parts(world.step, ferry::select(world.agents, changed)));
  EXPECT_EQ(std::tuple(m.get()->step, m.get()->agents[3].energy, m.get()->agents[4].energy), std::tuple(1, 9, 1));
}

TEST_F(Changing, OutputComesBackBesideTheNextStep) {
  constexpr int steps = 4;
  std::vector<float> saved;
  const auto save = [&](const std::vector<float>& frame) { saved.push_back(frame[0]); };
  ferry::transfer output;
  for (int step = 0; step != steps; ++step) {
    draw(m.get(), step % 2, step);  // a kernel, which runs beside the last step's output
    output.wait();
    if (step != 0) save(world.frames[1 - step % 2]);
    output = m.start_pull(world.frames[step % 2]);
  }
  output.wait();
  EXPECT_EQ(saved, (std::vector<float>{0, 1, 2}));
}

}  // namespace
}  // namespace changing
