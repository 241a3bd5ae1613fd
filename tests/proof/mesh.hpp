// A small structure with a "kernel" that changes its data and its pointers, for tests that are about something else.
#pragma once

#include "support/on_device.hpp"

#include <algorithm>
#include <vector>

struct Cell {
  int n;
  int* w;
  Cell* neighbour;
};

struct Mesh {
  int count;
  Cell* cells;
  int* sums;
  int steps;
};

FERRY_DESCRIBE(Cell, (w, array(self.n)), (neighbour, link()));
FERRY_DESCRIBE(Mesh, (cells, array(self.count)), (sums, array(self.count).out()));

HD inline void advance(Mesh* mesh) {
  for (int index = 0; index != mesh->count; ++index) {
    Cell& cell = mesh->cells[index];
    int sum = 0;
    for (int at = 0; at != cell.n; ++at) sum += cell.w[at] = (cell.w[at] + cell.neighbour->w[0] + at) % 1000;
    mesh->sums[index] = sum;
    cell.neighbour = mesh->cells + (cell.neighbour - mesh->cells + 1) % mesh->count;
  }
  int* const first = mesh->cells[0].w;
  mesh->cells[0].w = mesh->cells[1].w;
  mesh->cells[1].w = first;
  ++mesh->steps;
}

namespace test {

class owned_mesh {
 public:
  owned_mesh(int count, int width) : cells_(count), sums_(count), width_(width), weights_(count * (width_ + 1)) {
    for (std::size_t at = 0; at != weights_.size(); ++at) weights_[at] = static_cast<int>(at % 997);
    for (int index = 0; index != count; ++index) {
      cells_[index] = {width, &weights_[index * (width_ + 1)], &cells_[(index + 1) % count]};
    }
    mesh = {count, cells_.data(), sums_.data(), 0};
  }
  owned_mesh(const owned_mesh&) = delete;
  owned_mesh& operator=(const owned_mesh&) = delete;

  [[nodiscard]] bool points_only_to_itself() const {
    const auto inside = [](const auto* pointer, const auto& all) {
      return address(pointer) - address(all.data()) < all.size() * sizeof *pointer;
    };
    return mesh.cells == cells_.data() && mesh.sums == sums_.data() && std::ranges::all_of(cells_, [&](const Cell& c) {
             return inside(c.w, weights_) && inside(c.neighbour, cells_);
           });
  }

  friend bool operator==(const owned_mesh& a, const owned_mesh& b) {
    const auto alike = [&](const Cell& x, const Cell& y) {
      return x.n == y.n && x.w - a.weights_.data() == y.w - b.weights_.data() &&
             x.neighbour - a.cells_.data() == y.neighbour - b.cells_.data();
    };
    return a.points_only_to_itself() && b.points_only_to_itself() && a.mesh.steps == b.mesh.steps &&
           a.weights_ == b.weights_ && a.sums_ == b.sums_ && std::ranges::equal(a.cells_, b.cells_, alike);
  }

  Mesh mesh{};

 private:
  std::vector<Cell> cells_;
  std::vector<int> sums_;
  std::size_t width_;
  std::vector<int> weights_;  // with a word between rows that must never change
};

}  // namespace test
