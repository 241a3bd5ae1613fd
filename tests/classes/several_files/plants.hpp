// Descriptions that the .cpp file shares with one .cu file only.
#pragma once

#include "animals.hpp"

struct Plant {
  HD virtual int leaves() const { return 3; }
};
HD inline int add_ten(int x) { return x + 10; }
struct Bed {
  Plant* plant;
  int (*apply)(int);
  int result;
};
FERRY_DESCRIBE(Plant);
FERRY_DESCRIBE(Bed, (plant, one()), (apply, function<add_ten>()));

void run_in_first(Bed* bed);
