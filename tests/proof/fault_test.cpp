// Every operation of the back end fails at every point in turn, and input is as bad as it can be. Each time the error
// must be the right one, the host must be intact, nothing may leak, and the next call must work.
#include "proof/lazy_backend.hpp"
#include "proof/mesh.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace {

using ferry::errc;
using operation = test::lazy_backend::operation;
using test::owned_mesh;

constexpr operation all_operations[] = {
    operation::allocate,     operation::pin,    operation::copy,  operation::fill, operation::create_stream,
    operation::create_event, operation::record, operation::query, operation::wait, operation::order};

enum class call { construct, push, push_part, pull, pull_part, rebuild, set_stream };

const ferry::options on_host{.device = ferry::host};

/// Makes one call with one fault. Returns whether the call got as far as the fault.
bool fail_once(call which, operation failing, std::size_t successes, bool sticky) {
  const test::lazy_device device;
  owned_mesh host(8, 520);
  owned_mesh twin(8, 520);
  ferry::mirror<Mesh> m;
  if (which != call::construct) {
    m = ferry::mirror(host.mesh, on_host);
    ferry::release_caches();  // so that the call has to pin its own buffers
  }
  if (which == call::pull || which == call::pull_part) {
    advance(m.get());
    advance(&twin.mesh);
  }
  const ferry::stream other = device->create_stream();
  const auto make_call = [&] {
    switch (which) {
      case call::construct: m = ferry::mirror(host.mesh, on_host); break;
      case call::push: m.push(); break;
      case call::push_part: m.push(host.mesh.cells, 8); break;
      case call::pull: m.pull(); break;
      case call::pull_part: m.pull(host.mesh); break;
      case call::rebuild: m.rebuild(); break;
      case call::set_stream: m.set_stream(other); break;
    }
  };

  const Mesh* const before = m.get();
  device->fail(failing, successes, sticky);
  const std::optional<ferry::error> failure = test::error_of(make_call);
  const bool reached = device->recover();
  EXPECT_EQ(failure.has_value(), reached);
  if (failure) {
    EXPECT_EQ(failure->code(), failing == operation::allocate ? errc::out_of_memory : errc::cuda);
    EXPECT_EQ(m.get(), before);
    EXPECT_TRUE(host.points_only_to_itself());
    EXPECT_EQ(device->held().images, before != nullptr ? 1U : 0U);
    make_call();
  }

  device->wait(m.stream());
  advance(m.get());
  advance(&twin.mesh);
  m.pull();
  EXPECT_TRUE(host == twin);
  m = {};
  ferry::release_caches();
  EXPECT_EQ(device->held().images, 0U);
  EXPECT_EQ(device->held().pinned_buffers, 0U);
  return reached;
}

void fail_everywhere(call which, std::size_t least_points) {
  std::size_t points = 0;
  for (const unsigned threads : {1U, 2U}) {
    const test::tiny_limits limits(threads, 128 * 1024, 2048);
    for (const operation failing : all_operations) {
      for (const bool sticky : {false, true}) {
        for (std::size_t successes = 0; !testing::Test::HasFailure(); ++successes, ++points) {
          SCOPED_TRACE(testing::Message() << threads << " threads, operation " << static_cast<int>(failing) << " after "
                                          << successes << (sticky ? ", sticky" : ""));
          if (!fail_once(which, failing, successes, sticky)) break;
        }
      }
    }
  }
  EXPECT_GE(points, least_points);
}

TEST(Fault, InTheConstructor) { fail_everywhere(call::construct, 50); }
TEST(Fault, InPush) { fail_everywhere(call::push, 50); }
TEST(Fault, InAPartialPush) { fail_everywhere(call::push_part, 50); }
TEST(Fault, InPull) { fail_everywhere(call::pull, 50); }
TEST(Fault, InAPartialPull) { fail_everywhere(call::pull_part, 50); }
TEST(Fault, InRebuild) { fail_everywhere(call::rebuild, 50); }
TEST(Fault, InSetStream) { fail_everywhere(call::set_stream, 8); }

TEST(Fault, InFetch) {
  const test::tiny_limits limits(2, 128 * 1024, 2048);
  owned_mesh host(8, 520);
  std::size_t points = 0;
  for (const operation failing : all_operations) {
    bool reached = true;
    for (std::size_t successes = 0; reached; ++successes) {
      const test::lazy_device device;
      device->fail(failing, successes);
      const std::string outcome = test::outcome_of([&] { static_cast<void>(ferry::fetch(&host.mesh, on_host)); });
      reached = device->recover();
      points += reached ? 1 : 0;
      EXPECT_EQ(outcome, reached ? test::outcome(errc::cuda, "") : "no error");
      EXPECT_FALSE(device->has_work());
      EXPECT_EQ(ferry::fetch(&host.mesh, on_host)->cells[7].w[519], host.mesh.cells[7].w[519]);
    }
  }
  EXPECT_GE(points, 20U);
}

struct Chain {
  int n;
  int* data;
  Chain* next;
};

struct Throwing {
  int n;
  int* data;
};

struct rule_failure {};

std::atomic<long> rules_until_throw{0};
std::atomic<bool> only_on_workers{false};
const std::thread::id main_thread = std::this_thread::get_id();

int count_or_throw(int n) {
  if (only_on_workers && std::this_thread::get_id() == main_thread) {
    std::this_thread::yield();
  } else if (--rules_until_throw == 0) {
    throw rule_failure{};
  }
  return n;
}

}  // namespace

FERRY_DESCRIBE(Chain, (data, array(self.n)), (next, one()));
FERRY_DESCRIBE(Throwing, (data, array(count_or_throw(self.n))));

namespace {

// The kernel links a chain again that it had unlinked, so the pull downloads in several rounds.
TEST(Fault, WhileFollowingWhatAKernelLinked) {
  std::size_t points = 0;
  for (bool reached = true; reached; ++points) {
    const test::lazy_device device;
    std::vector<int> data(3, 1);
    Chain last{1, &data[2], nullptr};
    Chain middle{1, &data[1], &last};
    Chain first{1, &data[0], &middle};
    ferry::mirror m(first, on_host);
    device->trim();
    m.get()->next = nullptr;
    m.pull();
    ASSERT_EQ(first.next, nullptr);
    m.get()->next = m.translate(&middle);
    m.translate(&middle)->data = m.translate(&data[0]);
    *m.translate(&data[2]) = 7;

    device->fail(operation::copy, points);
    const bool failed = test::error_of([&] { m.pull(); }).has_value();
    reached = device->recover();
    EXPECT_EQ(failed, reached);
    EXPECT_EQ(first.next, failed ? nullptr : &middle);
    EXPECT_EQ(middle.data, failed ? &data[1] : &data[0]);
    if (failed) m.pull();
    EXPECT_EQ(first.next, &middle);
    EXPECT_EQ(middle.data, &data[0]);
    EXPECT_EQ(middle.next, &last);
    EXPECT_EQ(data[2], 7);
  }
  EXPECT_GT(points, 1U);
}

TEST(Fault, ARuleThrowsAtEveryPoint) {
  const test::lazy_device device;
  const test::tiny_limits limits(2);
  std::vector<int> data(600, 1);
  std::vector<Throwing> objects;
  for (int& one : data) objects.push_back({1, &one});
  ferry::mirror m(objects.data(), ferry::array(objects.size()), on_host);
  const std::function<void()> calls[] = {[&] { m.rebuild(); }, [&] { m.push(); }, [&] { m.pull(); },
                                         [&] { m.push(objects.data(), objects.size()); },
                                         [&] { m.pull(objects.data(), objects.size()); }};
  for (const auto& make_call : calls) {
    std::size_t thrown = 0;
    for (long length = 1; rules_until_throw <= 0; length += 97) {
      rules_until_throw = length;
      try {
        make_call();
        EXPECT_GT(rules_until_throw, 0) << "the exception was swallowed";
      } catch (const rule_failure&) {
        ++thrown;
      }
      EXPECT_EQ(device->held().images, 1U);
    }
    rules_until_throw = 0;
    EXPECT_GT(thrown, 5U);
    *m.get()[599].data += 1;
    m.pull();
    for (std::size_t index = 0; index != objects.size(); ++index) ASSERT_EQ(objects[index].data, &data[index]);
  }
  EXPECT_EQ(data[599], 6);
}

TEST(Fault, ARuleThrowsOnAWorkerThread) {
  const test::tiny_limits limits(3);
  int value = 1;
  std::vector<Throwing> objects(20'000, Throwing{1, &value});
  only_on_workers = true;
  rules_until_throw = 1;
  const auto mirror_until_a_worker_helps = [&] {
    for (int tries = 0; tries != 1000; ++tries)
      ferry::mirror(objects.data(), ferry::array(objects.size()), on_host).pull();
  };
  EXPECT_THROW(mirror_until_a_worker_helps(), rule_failure);
  only_on_workers = false;
  EXPECT_EQ(*ferry::mirror(objects.data(), ferry::array(objects.size()), on_host).get()[19'999].data, 1);
}

TEST(Threads, ShareStagingWithinItsCap) {
  const test::lazy_device device;
  constexpr std::size_t cap = 32 * 1024;
  const test::tiny_limits limits(2, cap, 4);
  std::vector<std::thread> threads;
  for (int index = 0; index != 8; ++index) {
    threads.emplace_back([&, index] {
      owned_mesh host(20 + index, 100);
      owned_mesh twin(20 + index, 100);
      ferry::mirror m(host.mesh, {.device = ferry::host, .stream = device->create_stream()});
      for (int round = 0; round != 5; ++round) {
        device->wait(m.stream());
        advance(m.get());
        advance(&twin.mesh);
        m.pull();
        round % 2 == 0 ? m.push() : m.rebuild();
      }
      EXPECT_TRUE(host == twin);
    });
  }
  for (std::thread& one : threads) one.join();
  EXPECT_EQ(device->held().images, 0U);
  EXPECT_LE(device->held().pinned_bytes, cap + cap / 4);
}

TEST(Capture, RefusesTransfersAndDefersTheRelease) {
  const test::lazy_device device;
  owned_mesh host(2, 2);
  ferry::mirror m(host.mesh, on_host);
  device->in_capture = true;
  EXPECT_FERRY_ERROR(capturing, "", m.push());
  EXPECT_FERRY_ERROR(capturing, "", m.pull());
  EXPECT_FERRY_ERROR(capturing, "", m.pull(host.mesh.steps));
  EXPECT_FERRY_ERROR(capturing, "", m.rebuild());
  EXPECT_FERRY_ERROR(capturing, "", m.set_stream(device->create_stream()));
  m = {};
  EXPECT_EQ(device->held().images, 1U);
  device->in_capture = false;
  m = ferry::mirror(host.mesh, on_host);
  EXPECT_EQ(device->held().images, 1U);
}

TEST(Capture, OfADefaultStreamLeavesTheReleaseToAnyLaterTransfer) {
  const test::lazy_device device;
  owned_mesh host(2, 2);
  for (const ferry::stream on : {ferry::detail::legacy_stream(), ferry::detail::per_thread_stream()}) {
    std::thread([&] {
      const ferry::mirror m(host.mesh, {.device = ferry::host, .stream = on});
      device->in_capture = true;
    }).join();
    device->in_capture = false;
    EXPECT_EQ(device->held().images, 1U);
    ferry::mirror(host.mesh, {.device = ferry::host, .stream = device->create_stream()}).pull();
    EXPECT_EQ(device->held().images, 0U);
  }
}

TEST(Fault, AStructureLargerThanTheDevice) {
  const test::lazy_device device;
  owned_mesh small(2, 10);
  ferry::mirror m(small.mesh, on_host);
  device->room = 100'000;
  owned_mesh large(100, 1000);
  const std::optional<ferry::error> failure = test::error_of([&] { ferry::mirror(large.mesh, on_host).pull(); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), errc::out_of_memory);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "image of 39", failure->what());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Cell.w", failure->what());

  const Mesh was = std::exchange(small.mesh, large.mesh);
  EXPECT_FERRY_ERROR(out_of_memory, "Mesh", m.rebuild());
  small.mesh = was;
  device->trim();
  m.get()->steps = 3;
  m.pull();
  EXPECT_EQ(small.mesh.steps, 3);
}

}  // namespace
