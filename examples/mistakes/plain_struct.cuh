// Let a kernel change a struct that holds no pointer.
#pragma once

#include <ferry/cuda.cuh>

namespace plain_struct {

struct Point {
  double x, y;
};

__global__ void scale(Point* p, double factor) {
  p->x *= factor;
  p->y *= factor;
}

inline bool run() {
  Point p{1.5, -2.0};
  ferry::launch({1, 1}, scale, ferry::inout(p), 4.0);
  return p.x == 6.0 && p.y == -8.0;
}

}  // namespace plain_struct
