// A mesh of cells, which most tests of the mirror's calls use.
#pragma once

#include "support/on_device.hpp"

#include <vector>

// clang-format off
struct Cell { int n; float* w; Cell* neighbour; };
struct Mesh { int count; Cell* cells; double dt; };
struct Node { int value; Node* next; };
// clang-format on

FERRY_DESCRIBE(Cell, (w, array(self.n)), (neighbour, link()));
FERRY_DESCRIBE(Mesh, (cells, array(self.count)));
FERRY_DESCRIBE(Node, (next, one()));

/// Cell `i` has `width` weights that are all `i`.
struct sample_mesh {
  std::vector<std::vector<float>> weights;
  std::vector<Cell> cells;
  Mesh mesh{};

  explicit sample_mesh(int count = 5, int width = 4) {
    weights.reserve(count);
    for (int i = 0; i < count; ++i)
      cells.push_back({width, weights.emplace_back(width, static_cast<float>(i)).data(), nullptr});
    mesh = {count, cells.data(), 0.5};
  }
};
