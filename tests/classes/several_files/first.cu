#include "plants.hpp"

namespace {
__global__ void count_legs(Pen* pen) { pen->result += pen->animal->legs(); }
__global__ void take_step(Step* step) { step->value = step->apply(step->value); }
__global__ void count_leaves(Bed* bed) { bed->result = bed->apply(bed->plant->leaves()); }
}  // namespace

void run_in_first(Pen* pen) { count_legs<<<1, 1>>>(pen); }
void run_in_first(Step* step) { take_step<<<1, 1>>>(step); }
void run_in_first(Bed* bed) { count_leaves<<<1, 1>>>(bed); }

bool modules_are_linked() {
#ifdef __CUDACC_RDC__
  return true;
#else
  return false;
#endif
}
