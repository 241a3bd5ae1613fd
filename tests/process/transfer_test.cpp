#include "proof/lazy_backend.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"
#include "transfer/differences.hpp"
#include "transfer/job.hpp"

#include <atomic>
#include <memory>
#include <new>
#include <random>
#include <thread>
#include <vector>

namespace {

using namespace ferry::detail;

/// Device memory, and the link to it.
class zeroed_image {
 public:
  zeroed_image(ferry::device device, std::size_t size)
      : context_(open_device(device)), memory_(context_, &on_, context_.allocate(on_, {}, size, 256)) {
    context_.device().fill_zero(on_, memory_.data(), size);
  }

  device_image link() { return {context_, on_, memory_.data(), tally}; }

  traffic tally;

 private:
  device_context& context_;
  ferry::stream on_ = legacy_stream();
  device_memory memory_;
};

void check_random_ranges(ferry::device device) {
  constexpr std::size_t size = mib;
  std::mt19937 random(1);
  std::vector<char> bytes(size, 1);  // what lies between the ranges is not zero
  std::vector<range> offsets;
  std::vector<range> expected;
  for (std::size_t begin = 0; begin < size - 40000; begin = offsets.back().end + random() % 3 * 5) {
    const range one = offsets.emplace_back(range{begin, begin + random() % (random() % 16 == 0 ? 40000 : 40)});
    for (std::size_t at = one.begin; at != one.end; ++at) {
      const bool on_edge = at == one.begin || at + 1 == one.end;
      bytes[at] = static_cast<char>(random() % (on_edge ? 4 : 700) == 0);
      if (bytes[at] == 0) continue;
      const range granule = range{at / 64 * 64, at / 64 * 64 + 64} & one;
      if (expected.empty() || expected.back().end < granule.begin) expected.push_back(granule);
      expected.back().end = granule.end;
    }
  }
  zeroed_image image(device, size);
  upload(image.link(), bytes.data(), {0, size});
  EXPECT_EQ(nonzero_ranges(image.link(), offsets), expected);
  EXPECT_EQ(nonzero_ranges(image.link(), {}), std::vector<range>{});
}

struct pinning_backend : host_backend {
  memory_info classify(address where) override {
    return pinned.contains(where) ? memory_info{memory_kind::pinned, pinned} : memory_info{};
  }

  range pinned;
};

/// Runs out of memory at the `countdown`th new buffer, stream or event.
struct exhausted_backend : pinning_backend {
  std::byte* allocate_pinned(std::size_t size) override { return count(), host_backend::allocate_pinned(size); }
  ferry::stream create_stream() override { return count(), nullptr; }
  event create_event() override { return count(), nullptr; }
  void count() {
    if (--countdown == 0) throw std::bad_alloc();
  }

  std::atomic<int> countdown{0};
};

}  // namespace

DEVICE_TEST(Nonzero, FindsTheGranulesThatHoldData) { check_random_ranges(device); }

DEVICE_TEST(Nonzero, ALongRangeTakesOneRoundTripAndDownloadsLittle) {
  const range whole{0, 32 * mib};
  const range written{5 * mib, 5 * mib + 64 * kib};
  zeroed_image image(device, whole.size());
  upload(image.link(), std::vector<char>(written.size(), 1).data(), written);
  image.tally = {};
  EXPECT_EQ(nonzero_ranges(image.link(), {&whole, 1}), std::vector{written});
  EXPECT_EQ(image.tally.copies, 1U);
  EXPECT_GT(image.tally.bytes_down, 0U);
  EXPECT_LT(image.tally.bytes_down, 200U);
}

TEST(Nonzero, WaitsForADelayedDeviceWithTinyBuffers) {
  const test::tiny_limits tiny;
  const test::lazy_device lazy;
  check_random_ranges(ferry::host);
}

TEST(Nonzero, NoScanOutlivesAFailure) {
  for (const auto failing : {test::lazy_backend::operation::copy, test::lazy_backend::operation::wait}) {
    const test::lazy_device lazy;
    const range whole{0, kib};
    zeroed_image image(ferry::host, whole.size());
    lazy->fail(failing, 0);
    EXPECT_FERRY_ERROR(cuda, "", nonzero_ranges(image.link(), {&whole, 1}));
    EXPECT_FALSE(lazy->has_work());
  }
}

TEST(Route, GoesStaleWhenPinningChangesHowItShouldCopy) {
  const segment only{mib, 0, 8 * mib, flow::send};
  for (const unsigned threads : {1U, 4U}) {
    const test::tiny_limits limits(threads, 0);
    for (const std::size_t before : {0 * mib, 4 * mib, 8 * mib}) {
      for (const std::size_t after : {0 * mib, 4 * mib, 8 * mib}) {
        pinning_backend device;
        device.pinned = {mib, mib + before};
        const route old(device, {&only, 1}, {flow::send}, direction::up);
        device.pinned = {mib, mib + after};
        const route fresh(device, {&only, 1}, {flow::send}, direction::up);
        EXPECT_EQ(old.current(), old.direct().size() == fresh.direct().size()) << before << " then " << after;
      }
    }
  }
}

TEST(Job, ADownloadRunsOutOfMemoryOnlyBeforeItWrites) {
  std::vector<std::byte> image(200 * kib, std::byte{7});
  for (const unsigned threads : {1U, 4U}) {
    const test::tiny_limits limits(threads, 16 * kib);
    for (const std::size_t direct : {0 * kib, 100 * kib}) {
      bool failed = true;
      for (int allocation = 1; failed; ++allocation) {
        device_context context(std::make_unique<exhausted_backend>());
        auto& device = static_cast<exhausted_backend&>(context.device());
        std::vector<std::byte> host(image.size());
        const address first = test::address(host.data());
        const segment halves[] = {{first, 0, 100 * kib, flow::back},
                                  {first + 100 * kib, 100 * kib, 100 * kib, flow::back_if_changed}};
        device.pinned = {first, first + direct};
        device.countdown = allocation;
        traffic tally;
        try {
          download({context, nullptr, image.data(), tally}, route(device, halves, {flow::any_back}, direction::down));
          failed = false;
          EXPECT_GT(allocation, 2);
        } catch (const std::bad_alloc&) {
          EXPECT_EQ(device.countdown, 0);
        }
        EXPECT_EQ(host, failed ? std::vector<std::byte>(image.size()) : image);
      }
    }
  }
}
