// It has virtual functions that first.cu lacks, so the two modules number their functions differently.
#include <ferry/ferry.hpp>

namespace {
struct Local {
  __host__ __device__ virtual int a() const { return 40; }
  __host__ __device__ virtual int b() const { return 41; }
  __host__ __device__ virtual int c() const { return 42; }
  int result = 0;
};
}  // namespace
FERRY_DESCRIBE(Local);

#include "animals.hpp"

namespace {
__global__ void count_legs(Pen* pen) { pen->result += pen->animal->legs(); }
__global__ void take_step(Step* step) { step->value = step->apply(step->value); }
__global__ void call_local(Local* local) { local->result = local->c(); }
}  // namespace

void run_in_second(Pen* pen) { count_legs<<<1, 1>>>(pen); }
void run_in_second(Step* step) { take_step<<<1, 1>>>(step); }

int call_class_of_unnamed_namespace() {
  Local local;
  ferry::mirror m(local);
  call_local<<<1, 1>>>(m.get());
  m.pull();
  return local.result;
}
