#include <ferry/ferry.hpp>

#include "support/await.hpp"
#include "support/parallel.hpp"
#include "support/tiny_limits.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>
#include <vector>

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define SKIP_UNDER_SANITIZERS() GTEST_SKIP() << "the sanitizers' own locks and mappings do not allow this"
#else
#define SKIP_UNDER_SANITIZERS()
#endif

namespace {

using namespace ferry::detail;

/// Runs `work` once on each of that many threads, at the same time.
template <class Work>
void on_threads_at_once(unsigned threads, const Work& work) {
  std::atomic<unsigned> arrived{0};
  parallel_for(threads, [&](std::size_t, unsigned worker) {
    work(worker);
    ++arrived;
    await([&] { return arrived == threads; });
  });
}

/// The wait status of a child that runs `body`: 0 if that returned true.
template <class Body>
int status_of_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

using rows = std::vector<std::vector<float>>;

bool round_trip(ferry::mirror<rows>& m, rows& host) {
  const float sent = ++host.back().back();
  m.push();
  host.back().back() = -1;
  m.pull();
  return host.back().back() == sent;
}

bool mirror_and_round_trip(rows& host) {
  ferry::mirror m(host, {.device = ferry::host});
  return round_trip(m, host);
}

TEST(Threads, TeamsFollowTheLimitUpAndDown) {
  for (const unsigned threads : {2U, 16U, 5U, 3U, 2U, 4U}) {
    const test::tiny_limits limits(threads);
    std::array<int, most_threads> calls{};
    on_threads_at_once(threads, [&](unsigned worker) { ++calls.at(worker); });
    for (unsigned worker = 0; worker != most_threads; ++worker) EXPECT_EQ(calls[worker], worker < threads ? 1 : 0);
  }
}

TEST(Threads, SleepingOnesWake) {
  const test::tiny_limits limits(3);
  for (int round = 0; round != 3; ++round) {
    int finished = 0;
    on_threads_at_once(3, [&](unsigned worker) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10 * worker));
      if (worker == 2) ++finished;
    });
    EXPECT_EQ(finished, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(Threads, ConcurrentAndNestedLoopsRunEachTaskOnce) {
  const test::tiny_limits limits(3);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller != 5; ++caller) {
    callers.emplace_back([] {
      constexpr int rounds = 500;
      std::vector<int> runs(7 * 3);
      for (int round = 0; round != rounds; ++round) {
        parallel_for(7, [&](std::size_t outer, unsigned) {
          parallel_for(3, [&](std::size_t inner, unsigned) { ++runs[outer * 3 + inner]; });
        });
      }
      EXPECT_EQ(runs, std::vector<int>(runs.size(), rounds));
    });
  }
}

TEST(Threads, ALongLoopInTheBackgroundLeavesATeamForTheNextCaller) {
  const test::tiny_limits limits(3);
  std::atomic<unsigned> arrived{0};
  const auto meet = [&](unsigned) {
    ++arrived;
    await([&] { return arrived == 6; });
  };
  const std::jthread background([&] { on_threads_at_once(3, meet); });
  on_threads_at_once(3, meet);
  EXPECT_EQ(arrived, 6U);
}

TEST(Threads, TheLowestTasksExceptionReachesTheCaller) {
  const test::tiny_limits limits(4);
  try {
    parallel_for(100, [](std::size_t index, unsigned) {
      if (index >= 10) throw index;
    });
    ADD_FAILURE();
  } catch (std::size_t index) {
    EXPECT_EQ(index, 10U);
  }
}

TEST(Threads, OnlyFaultsAreSignalledToWorkers) {
  const test::tiny_limits limits(3);
  on_threads_at_once(3, [](unsigned worker) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) EXPECT_EQ(sigismember(&blocked, signal), worker != 0 ? 1 : 0);
    EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
  });
}

TEST(Threads, AMirrorWorksWithNoRoomForThemAll) {
  SKIP_UNDER_SANITIZERS();
  for (const rlim_t room : {48 * mib, 100 * mib, 160 * mib, 300 * mib}) {
    const auto under_a_cap = [&] {
      rows host(4, std::vector<float>(1 << 18));
      ferry::set_limits({.threads = 16});
      rlim_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlim_t size = pages * static_cast<rlim_t>(getpagesize()) + room;
      const rlimit cap{size, size};
      return setrlimit(RLIMIT_AS, &cap) == 0 && mirror_and_round_trip(host);
    };
    EXPECT_EQ(status_of_child(under_a_cap), 0) << room;
  }
}

TEST(Fork, AChildHasThreadsOfItsOwn) {
  SKIP_UNDER_SANITIZERS();
  const test::tiny_limits limits(4);
  const auto use_all = [] {
    on_threads_at_once(4, [](unsigned) {});
    return ferry::get_limits().threads == 4;
  };
  EXPECT_TRUE(use_all());
  EXPECT_EQ(status_of_child(use_all), 0);
}

TEST(Fork, AChildMirrorsWhateverTheParentsThreadsWereDoing) {
  SKIP_UNDER_SANITIZERS();
  const test::tiny_limits limits(2, 16 * kib, 16);
  rows mine(100, std::vector<float>(64));
  ferry::mirror inherited(mine, {.device = ferry::host});
  std::vector<std::jthread> others;
  for (int other = 0; other != 2; ++other) {
    others.emplace_back([own = mine](const std::stop_token& stop) mutable {
      while (!stop.stop_requested()) EXPECT_TRUE(mirror_and_round_trip(own));
    });
  }
  for (int forks = 0; forks != 100; ++forks) {
    ASSERT_EQ(status_of_child([&] { return round_trip(inherited, mine) && mirror_and_round_trip(mine); }), 0);
  }
}

}  // namespace
