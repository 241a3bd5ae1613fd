// Runs with OMP_PROC_BIND=true and OMP_NUM_THREADS=2,1, so the runtime has bound the first thread to one core.
#include <ferry/ferry.hpp>

#include "support/await.hpp"
#include "support/parallel.hpp"

#include <omp.h>
#include <sched.h>

#include <atomic>
#include <cstdio>
#include <vector>

namespace {

int tally = 0;
#pragma omp threadprivate(tally)

/// The program's team is larger than any of ferry's.
bool threadprivate_data_survives_a_mirror() {
  constexpr int team = 24;
  std::vector<float> data(1 << 20);
  omp_set_dynamic(0);
#pragma omp parallel num_threads(team)
  tally = 1;
  ferry::mirror(data, {.device = ferry::host}).pull();
  int total = 0;
#pragma omp parallel num_threads(team) reduction(+ : total)
  total += tally;
  return total == team;
}

int cores_of_a_worker() {
  std::atomic<int> count{0};
  ferry::detail::parallel_for(2, [&](std::size_t, unsigned worker) {
    cpu_set_t cores;
    if (worker != 0 && sched_getaffinity(0, sizeof cores, &cores) == 0) count = CPU_COUNT(&cores);
    ferry::detail::await([&] { return count != 0; });
  });
  return count;
}

}  // namespace

int main() {
  const unsigned by_default = ferry::get_limits().threads;
  ferry::set_limits({.threads = 4});
  const int cores = cores_of_a_worker();
  const bool survives = threadprivate_data_survives_a_mirror();
  std::printf("%u threads by default, on %d of %d cores; data survives: %d\n", by_default, cores, omp_get_num_procs(),
              int{survives});
  return by_default <= 2 && cores == omp_get_num_procs() && survives ? 0 : 1;
}
