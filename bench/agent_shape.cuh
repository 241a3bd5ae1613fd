// A simulation's agents, each with a vector inside, beside a constant table. shapes.cuh says what a shape offers.
#pragma once

#include "shapes.cuh"

#include <vector>

namespace bench {

struct Agent {
  std::uint64_t id;
  word state[6];
  std::vector<word> memory;
};
struct World {
  std::vector<Agent> agents;
  std::vector<word> table;
};

}  // namespace bench

FERRY_DESCRIBE(bench::World, (table, nested().in()));

namespace bench {

/// Its root is the agents alone.
class agent_shape {
 public:
  using root_type = std::vector<Agent>;
  static constexpr std::size_t count = 200'000;

  agent_shape() {
    for (std::size_t index = 0; index != count; ++index) {
      bytes += sizeof(Agent) + add_agent().memory.size() * sizeof(word);
    }
  }

  root_type& root() { return world_.agents; }
  /// The agents and a table of 1 GiB.
  World& world() {
    if (world_.table.empty()) {
      world_.table.resize(gib / sizeof(word));
      fill_random(world_.table.data(), world_.table.size(), 0);
    }
    return world_;
  }

  [[nodiscard]] std::size_t probes() const { return world_.agents.size(); }
  __host__ __device__ static std::uint64_t probe(const root_type* agents, std::size_t index) {
    if (index >= agents->size()) return 0;
    const Agent& agent = (*agents)[index];
    std::uint64_t sum = agent.id + index;
    for (const word value : agent.state) sum = sum * 31 + value;
    for (const word value : agent.memory) sum = sum * 31 + value;
    return mixed(sum);
  }

  void scramble() {
    for (Agent& agent : world_.agents) scramble(agent);
  }
  void scramble(Agent& agent) {
    fill_random(agent.state, std::size(agent.state), random_());
    fill_random(agent.memory.data(), agent.memory.size(), random_());
  }

  std::size_t any_index() { return random_() % world_.agents.size(); }

  /// That many agents die, each leaving its place to the last one, and as many are born.
  void replace_agents(int number) {
    for (int turn = 0; turn != number; ++turn) {
      std::swap(world_.agents[any_index()], world_.agents.back());
      world_.agents.pop_back();
    }
    for (int turn = 0; turn != number; ++turn) add_agent();
  }

  std::size_t bytes = sizeof(root_type);

 private:
  Agent& add_agent() {
    Agent& agent = world_.agents.emplace_back(Agent{++births_, {}, std::vector<word>(1 + random_() % 31)});
    scramble(agent);
    return agent;
  }

  World world_;
  std::mt19937_64 random_{8};
  std::uint64_t births_ = 0;
};

}  // namespace bench
