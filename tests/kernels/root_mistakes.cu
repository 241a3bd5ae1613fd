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
  static_cast<void>(ferry::inout(&p));       // error: a bare pointer needs a rule: inout
  static_cast<void>(ferry::in(m));           // error: a mirror is passed to launch as it is
  ferry::mirror a(&p);                       // error: a bare pointer needs a rule: mirror
  ferry::mirror b(&p, 3);                    // error: a count goes in a rule
  ferry::mirror c(p, ferry::host);           // error: a device or a stream goes in the options
  ferry::mirror d(p, m.stream());            // error: a device or a stream goes in the options
  ferry::mirror e(ferry::array(3), &p);      // error: the pointer comes before its rule
#endif
}
