#include "transfer/nonzero.hpp"

#include "proof/lazy_backend.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <random>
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

  image_link link() { return {context_, on_, memory_.data(), tally}; }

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
      const range granule = range{at / 256 * 256, at / 256 * 256 + 256} & one;
      if (expected.empty() || expected.back().end < granule.begin) expected.push_back(granule);
      expected.back().end = granule.end;
    }
  }
  zeroed_image image(device, size);
  upload(image.link(), bytes.data(), {0, size});
  EXPECT_EQ(nonzero_ranges(image.link(), offsets), expected);
  EXPECT_EQ(nonzero_ranges(image.link(), {}), std::vector<range>{});
}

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
  EXPECT_LT(image.tally.bytes_down, 100U);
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
