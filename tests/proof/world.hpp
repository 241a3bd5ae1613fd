// A simulation as people write one, on the real heap: standard containers, virtual classes, a union whose tag lies in
// its owner, spare capacity, and vectors that kernels append to. Each edit works on the host's world and on the image.
#pragma once

#include <ferry/ferry.hpp>

#include <array>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace living {

inline constexpr int queue_room = 4;
inline constexpr std::size_t log_room = 6;

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual std::vector<int>* corners() { return nullptr; }
  int size = 0;
};

struct Circle : Shape {};

struct Polygon : Shape {
  [[nodiscard]] std::vector<int>* corners() override { return &points; }
  std::vector<int> points;
};

union Cargo {
  long number;
  int* item;  ///< in the world's stock
};

struct FreeInts {
  void operator()(const int* ints) const { delete[] ints; }
};

struct Agent {
  int energy = 0;
  int carries_item = 0;
  int queued = 0;
  Cargo cargo{0};
  std::vector<int> memory;
  std::string name;
  std::unique_ptr<Shape> shape;
  int* queue = nullptr;
  std::unique_ptr<int, FreeInts> queue_owner;
};

struct World {
  std::vector<Agent> agents;
  std::vector<Agent> sleepers;
  std::map<int, std::vector<int>> table;
  std::list<std::string> words;
  std::vector<int> log;
  std::array<int, 4> stock{};
};

}  // namespace living

FERRY_DERIVED(living::Shape, living::Circle, living::Polygon);
FERRY_DESCRIBE(living::Shape);
FERRY_DESCRIBE(living::Circle, FERRY_BASE(living::Shape));
FERRY_DESCRIBE(living::Polygon, FERRY_BASE(living::Shape), points);
FERRY_DESCRIBE(living::Cargo, (item, custom([&](auto follow, auto& member) {
                                 if (outer<living::Agent>().carries_item != 0) follow(member, link());
                               })));
FERRY_DESCRIBE(living::Agent, cargo, memory, name, shape, (queue, array(self.queued).capacity(living::queue_room)),
               (queue_owner, skip()));
FERRY_DESCRIBE(living::World, agents, sleepers, table, words, (log, nested().capacity(living::log_room)));
