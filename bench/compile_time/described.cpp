// For compile time: one description of five pointers, and a mirror of it.
#include <ferry/ferry.hpp>

#include <string>
#include <vector>

struct Particles {
  int count;
  float* x;
  float* y;
  int* cell;
  const char* name;
  Particles* next;
};

FERRY_DESCRIBE(Particles, (x, array(self.count)), (y, array(self.count)), (cell, array(self.count)), (name, c_string()),
               (next, one()));

void round_trip(Particles& particles) {
  ferry::mirror m(particles);
  m.pull();
}
