#pragma once

#include "fixtures.cuh"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Counters {
  int n;
  ferry::mutex guard;
  int* values;
};
FERRY_DESCRIBE(Counters, (values, array(self.n)));

namespace locking {

__global__ void count_up(Counters* counters) {
  counters->guard.lock();
  for (int i = 0; i != counters->n; ++i) counters->values[i] += i + 1;
  counters->guard.unlock();
}
__global__ void count_in_a_copy(Counters counters) {
  ferry::mutex* guard = &counters.guard;
  asm volatile("" : "+l"(guard) : : "memory");  // nvcc warns if it can see that the lock is local
  guard->lock();
  ++counters.values[0];
  guard->unlock();
}
__global__ void try_twice(ferry::mutex* guard, int* out) {
  out[0] = guard->try_lock();
  out[1] = guard->try_lock();
  guard->unlock();
  out[2] = guard->try_lock();
}

TEST(Mutex, ExcludesEveryThreadOfEveryWarp) {
  SKIP_WITHOUT_GPU();
  std::vector<int> values(3);
  Counters counters{3, {}, values.data()};
  ferry::launch({128, 128}, count_up, ferry::inout(counters));
  EXPECT_EQ(values, (std::vector{16384, 2 * 16384, 3 * 16384}));
  EXPECT_TRUE(counters.guard.try_lock());
}

TEST(Mutex, IsUnlockedWhenZero) {
  SKIP_WITHOUT_GPU();
  const test::device_ints zero(sizeof(ferry::mutex) / sizeof(int));
  ferry::check(cudaMemset(zero.data, 0, sizeof(ferry::mutex)));
  std::array<int, 3> got{};
  ferry::launch({1, 1}, try_twice, reinterpret_cast<ferry::mutex*>(zero.data),
                ferry::inout(got.data(), ferry::array(3)));
  EXPECT_EQ(got, (std::array{1, 0, 1}));
}

TEST(MutexDeathTest, LockingACopyStopsTheKernel) {
  SKIP_WITHOUT_GPU();
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto lock_copies = [] {
    dup2(STDERR_FILENO, STDOUT_FILENO);  // where kernels print
    int value = 0;
    Counters counters{1, {}, &value};
    const bool failed =
        test::error_of([&] { ferry::launch({1, 2}, count_in_a_copy, ferry::inout(counters)); }).has_value();
    std::fflush(stdout);
    std::_Exit(failed ? 0 : 1);
  };
  EXPECT_EXIT(lock_copies(), testing::ExitedWithCode(0), "locked its own copy of a ferry::mutex");
}

}  // namespace locking
