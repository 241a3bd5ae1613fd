// These errors come while a type is deduced. nvcc then instantiates nothing more, so they have a file of their own.
#include <ferry/cuda.cuh>

struct Point {
  double x, y;
};

void use(Point& p, ferry::mirror<Point>& m) {
  static_cast<void>(ferry::inout(p));
  static_cast<void>(ferry::in(Point{}));
  static_cast<void>(m);
#if MISTAKES
  static_cast<void>(ferry::inout(Point{}));  // error: inout() cannot take a temporary
  static_cast<void>(ferry::inout(&p));       // error: a bare pointer needs a rule
  static_cast<void>(ferry::in(m));           // error: a mirror is passed to launch as it is
#endif
}
