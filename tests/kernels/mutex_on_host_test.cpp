// ferry::mutex in plain C++, as a structure's header and the host device use it.
#include <ferry/ferry.hpp>
#include <ferry/mutex.hpp>

#include <gtest/gtest.h>

#include <mutex>
#include <thread>

struct Guarded {
  ferry::mutex guard;
  int* count = nullptr;
};
FERRY_DESCRIBE(Guarded, (count, one()));

TEST(Mutex, ExcludesThreadsOnTheHostDevice) {
  int count = 0;
  Guarded guarded{.guard = {}, .count = &count};
  ferry::mirror m(guarded, {.device = ferry::host});
  const auto add = [on_device = m.get()] {
    for (int round = 0; round != 20000; ++round) {
      const std::lock_guard lock(on_device->guard);
      ++*on_device->count;
    }
  };
  std::thread other(add);
  add();
  other.join();
  m.pull();
  EXPECT_EQ(count, 40000);
  EXPECT_TRUE(guarded.guard.try_lock());
  EXPECT_FALSE(guarded.guard.try_lock());
}
