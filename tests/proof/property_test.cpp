// Random structures against the oracle. FERRY_PROPERTY_TRIALS sets how many each test takes, and FERRY_PROPERTY_SEED
// the first seed, so a long run can be shared among processes and a failure can be run alone.
#include "proof/failing_allocator.hpp"
#include "proof/lazy_backend.hpp"
#include "proof/recount_trial.hpp"
#include "proof/trial.hpp"
#include "proof/world.hpp"
#include "proof/world_trial.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

namespace {

using sabotage = test::lazy_backend::sabotage;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoull(text) : otherwise;
}

/// Each of `steps` must be taken once in ten trials, or the test has been idle.
void run_seeds(std::uint64_t first_seed, std::uint64_t trials, const std::vector<const char*>& steps,
               const std::function<std::string(std::uint64_t, test::step_counts&)>& run) {
  first_seed = setting("FERRY_PROPERTY_SEED", first_seed);
  trials = setting("FERRY_PROPERTY_TRIALS", trials);
  test::step_counts taken;
  std::size_t failures = 0;
  std::string shortest;
  for (std::uint64_t seed = first_seed; seed != first_seed + trials; ++seed) {
    const std::string problem = run(seed, taken);
    if (problem.empty()) continue;
    std::printf("%s\n", problem.substr(0, problem.find('\n')).c_str());
    std::fflush(stdout);
    if (failures++ == 0 || problem.size() < shortest.size()) shortest = problem;
  }
  EXPECT_EQ(failures, 0U) << "the shortest is " << shortest;
  for (const auto& [step, count] : taken) std::printf("%s: %zu; ", step.c_str(), count);
  std::printf("\n");
  for (const char* step : steps) EXPECT_GE(taken[step], trials / 10) << step;
}

void run_trials(ferry::device device, std::uint64_t first_seed, std::uint64_t trials) {
  run_seeds(first_seed, trials,
            {"push", "pull", "push part", "pull part", "grow", "rebuild", "shape_changed", "foreign_pointer",
             "dangling_link"},
            [&](std::uint64_t seed, test::step_counts& taken) { return test::run_trial(seed, device, taken); });
}

void run_worlds(const test::lazy_device* lazy, test::failing what, std::uint64_t first_seed, std::uint64_t trials) {
  using steps = std::vector<const char*>;
  run_seeds(
      first_seed, trials,
      what == test::failing::nothing ? steps{"grow", "grow part", "push selected", "pull", "pull part", "refused pull"}
                                     : steps{"grow", "failed push", "failed pull"},
      [&](std::uint64_t seed, test::step_counts& taken) { return test::run_world_trial(seed, lazy, what, taken); });
  if (lazy == nullptr) return;
  ferry::release_caches();
  EXPECT_EQ((*lazy)->held().images, 0U);
  EXPECT_EQ((*lazy)->held().pinned_buffers, 0U);
}

TEST(Recount, Host) {
  run_seeds(0, 2000, {"push alone", "push cell", "pull alone", "pull cell", "pull array"}, test::run_recount_trial);
}

TEST(Recount, SeedsThatFoundFaults) {
  test::step_counts taken;
  for (const std::uint64_t seed : {17536}) EXPECT_EQ(test::run_recount_trial(seed, taken), "");
}

TEST(World, Host) { run_worlds(nullptr, test::failing::nothing, 0, 200); }

TEST(World, LazyDeviceWithThreads) {
  const test::lazy_device device;
  const test::tiny_limits limits;
  run_worlds(&device, test::failing::nothing, 1'000'000, 100);
}

TEST(World, EachHostAllocationFailsInTurn) { run_worlds(nullptr, test::failing::host_allocations, 2'000'000, 10); }

TEST(World, SeedsThatFoundFaults) {
  test::step_counts taken;
  for (const std::uint64_t seed : {20000052, 20000202, 20001017, 20001048})
    EXPECT_EQ(test::run_world_trial(seed, nullptr, test::failing::host_allocations, taken), "");
}

TEST(World, APullThatRunsOutOfMemoryAtItsEndAsksForAWholePush) {
  int refusals = 0;
  for (std::size_t successes = 0;; ++successes) {
    living::World world;
    world.log = {1};
    world.table[0] = {2};
    ferry::mirror m(world, {.device = ferry::host});
    ferry::push_back(m.get()->log, 3);
    test::fail_allocation(successes, true);
    try {
      m.pull();
    } catch (const std::bad_alloc&) {
      test::recover_allocations();
      ASSERT_EQ(world.log, std::vector{1});
      continue;
    }
    const bool has_failed = test::recover_allocations();
    ASSERT_EQ(world.log, (std::vector{1, 3}));
    world.log.assign(5, 4);
    world.table[1] = {5};
    try {
      m.push(world.table);
      ASSERT_EQ(m.get()->log, (std::vector{1, 3}));
    } catch (const ferry::error& failure) {
      ASSERT_EQ(failure.code(), ferry::errc::out_of_memory);
      ++refusals;
    }
    successes % 2 == 0 ? m.push() : m.rebuild();
    ferry::push_back(m.get()->log, 6);
    m.pull(world.log);
    ASSERT_EQ(world.log, (std::vector{4, 4, 4, 4, 4, 6}));
    if (!has_failed) break;
  }
  EXPECT_NE(refusals, 0);
}

TEST(World, EachDeviceCallFailsInTurn) {
  const test::lazy_device device;
  const test::tiny_limits limits(1, 16384, 2048);
  run_worlds(&device, test::failing::device_calls, 3'000'000, 100);
}

TEST(Property, Host) { run_trials(ferry::host, 0, 200); }

TEST(Property, SeedsThatFoundFaults) {
  test::step_counts taken;
  for (const std::uint64_t seed :
       {35656,  39650,  41666,  43174,  101547, 116487, 117687, 118337, 121770,  135705,  153505,  170071,
        188331, 202156, 244072, 280015, 283241, 295614, 401503, 403587, 2100016, 7021403, 8016511, 30060029})
    EXPECT_EQ(test::run_trial(seed, ferry::host, taken), "");
}

TEST(Property, LazyDevice) {
  const test::lazy_device device;
  const test::tiny_limits limits(1, 16384, 2048);
  run_trials(ferry::host, 1'000'000, 150);
  EXPECT_EQ(device->held().images, 0U);
}

TEST(Property, LazyDeviceWithThreads) {
  const test::lazy_device device;
  const test::tiny_limits limits;
  run_trials(ferry::host, 2'000'000, 100);
  EXPECT_EQ(device->held().images, 0U);
  EXPECT_LE(device->held().pinned_bytes, 24U * 1024);
}

TEST(Property, Gpu) {
  SKIP_WITHOUT_GPU();
  run_trials(ferry::gpu(0), 3'000'000, 400);
}

TEST(Property, GpuWithThreads) {
  SKIP_WITHOUT_GPU();
  const test::tiny_limits limits;
  run_trials(ferry::gpu(0), 4'000'000, 200);
}

bool is_noticed(sabotage planted) {
  const test::lazy_device device(planted);
  const test::tiny_limits limits(planted == sabotage::no_ordering ? 2 : 1);
  test::step_counts taken;
  for (std::uint64_t seed = 0; seed != 20; ++seed) {
    if (!test::run_trial(seed, ferry::host, taken).empty()) return true;
  }
  return false;
}

TEST(PlantedFault, NoneIsNotNoticed) { EXPECT_FALSE(is_noticed(sabotage::none)); }
TEST(PlantedFault, MemoryThatIsNotZeroed) { EXPECT_TRUE(is_noticed(sabotage::no_zeroing)); }
TEST(PlantedFault, ACopyThatIsOneByteShort) { EXPECT_TRUE(is_noticed(sabotage::short_copies)); }
TEST(PlantedFault, ALostPiece) { EXPECT_TRUE(is_noticed(sabotage::lost_pieces)); }
TEST(PlantedFault, StagingThatIsReusedTooEarly) { EXPECT_TRUE(is_noticed(sabotage::early_events)); }
TEST(PlantedFault, StreamsThatAreNotOrdered) { EXPECT_TRUE(is_noticed(sabotage::no_ordering)); }

}  // namespace
