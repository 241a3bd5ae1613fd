// Animals that graze, breed and die. Nothing here knows of ferry. All of it is in integers, so a GPU and a CPU agree
// exactly.
#pragma once

#include "host_device.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace grazing {

inline constexpr unsigned side = 8192;  ///< of the square map, whose edges wrap round
inline constexpr int longest_life = 2000;
inline constexpr int energy_to_breed = 100'000;

struct Place {
  std::uint16_t x, y;
  bool operator==(const Place&) const = default;
};

struct Agent {
  std::uint32_t id;
  Place place;
  int energy;
  int steps_left;
  std::vector<Place> memory;  ///< where it last grazed; agents differ in how much they remember
  bool operator==(const Agent&) const = default;
};

struct Event {
  enum class Kind : std::uint32_t { birth, death } kind;
  std::uint32_t agent;  ///< an index into `World::agents`
};

struct World {
  std::size_t most_agents = 0;
  std::uint32_t next_id = 0;
  std::vector<Agent> agents;
  std::vector<Event> events;                    ///< of this step, at most one for each agent
  std::vector<std::uint8_t> grass;              ///< for each place; it never changes
  std::array<std::vector<Place>, 2> snapshots;  ///< of every agent's place; steps write them in turn
};

HOST_DEVICE inline std::uint32_t random_for(std::uint32_t a, std::uint32_t b) {
  const std::uint64_t mixed = (std::uint64_t{a} << 32 | b) * 0x9E3779B97F4A7C15U;
  return static_cast<std::uint32_t>((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U >> 32);
}

HOST_DEVICE inline Place place_at(unsigned x, unsigned y) {
  return {static_cast<std::uint16_t>(x % side), static_cast<std::uint16_t>(y % side)};
}

/// One agent's step: it wanders, and grazes unless it remembers the place.
HOST_DEVICE inline std::optional<Event> live(World& world, std::uint32_t index, std::uint32_t step) {
  Agent& agent = world.agents[index];
  const std::uint32_t random = random_for(agent.id, step);
  agent.place = place_at(agent.place.x + random % 5 - 2, agent.place.y + random / 5 % 5 - 2);
  world.snapshots[step % 2][index] = agent.place;
  if (std::find(agent.memory.begin(), agent.memory.end(), agent.place) == agent.memory.end()) {
    agent.energy += world.grass[agent.place.y * side + agent.place.x];
    agent.memory[step % agent.memory.size()] = agent.place;
  }

  if (--agent.steps_left == 0) return Event{Event::Kind::death, index};
  if (agent.energy < energy_to_breed) return std::nullopt;
  agent.energy = 0;
  return Event{Event::Kind::birth, index};
}

inline Agent& add_agent(World& world, Place place) {
  const std::uint32_t id = world.next_id++;
  const auto life = static_cast<int>(1 + random_for(0, id) % longest_life);
  std::vector<Place> memory(1 + random_for(1, id) % 16, place);
  return world.agents.emplace_back(Agent{id, place, 0, life, std::move(memory)});
}

/// Acts on the step's events and clears them. A birth fails if the world is full.
inline void handle_events(World& world) {
  // Threads append in any order. Going from the last agent to the first keeps the indices that remain valid.
  std::ranges::sort(world.events, std::ranges::greater{}, &Event::agent);
  std::vector<Place> birthplaces;
  for (const Event& event : world.events) {
    if (event.kind == Event::Kind::birth) {
      birthplaces.push_back(world.agents[event.agent].place);
    } else {
      std::swap(world.agents[event.agent], world.agents.back());
      world.agents.pop_back();
    }
  }
  for (const Place place : birthplaces) {
    if (world.agents.size() < world.most_agents) add_agent(world, place);
  }
  world.events.clear();
}

inline World make_world(std::size_t agents) {
  World world;
  world.most_agents = agents;
  world.snapshots.fill(std::vector<Place>(agents));
  world.grass.resize(std::size_t{side} * side);
  for (unsigned y = 0; y != side; ++y) {
    std::uint8_t* const row = &world.grass[y * side];
    for (unsigned x = 0; x != side; ++x) row[x] = static_cast<std::uint8_t>(128 | (x ^ y));
  }
  for (std::uint32_t index = 0; index != agents; ++index) {
    Agent& agent = add_agent(world, place_at(random_for(2, index), random_for(3, index)));
    agent.energy = static_cast<int>(random_for(4, index) % energy_to_breed);
  }
  return world;
}

}  // namespace grazing
