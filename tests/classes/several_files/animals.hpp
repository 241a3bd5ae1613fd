// Descriptions that a .cpp file and two .cu files all include. Only the .cpp file makes mirrors of them.
#pragma once

#include <ferry/describe.hpp>

#ifdef __CUDACC__
#define HD __host__ __device__
#else
#define HD
#endif

struct Animal {
  HD virtual int legs() const = 0;
};
struct Bird : Animal {
  HD int legs() const override { return 2; }
};
struct Pen {
  Animal* animal;
  int result;
};
FERRY_DESCRIBE(Bird);
FERRY_DERIVED(Animal, Bird);
FERRY_DESCRIBE(Pen, (animal, one()));

HD inline int triple(int x) { return 3 * x; }
struct Step {
  int (*apply)(int);
  int value;
};
FERRY_DESCRIBE(Step, (apply, function<triple>()));

void run_in_first(Pen* pen);
void run_in_second(Pen* pen);
void run_in_first(Step* step);
void run_in_second(Step* step);
bool modules_are_linked();
int call_class_of_unnamed_namespace();
