// Patches of every size, seen through ranges that cut them anywhere.
#include "core/schedule.hpp"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <random>
#include <vector>

namespace {

using ferry::detail::patch;
using ferry::detail::patch_cursor;
using ferry::detail::range;

constexpr std::byte unpatched{0xEE};

struct patched_bytes {
  std::vector<patch> patches;
  std::vector<std::byte> image;

  explicit patched_bytes(std::mt19937_64& random) {
    constexpr std::array<std::size_t, 8> sizes{8, 8, 16, 16, 1, 4, 24, patch::longest};
    for (int count = 0; count != 200; ++count) {
      image.resize(image.size() + random() % 3 * (random() % 9), unpatched);
      const std::size_t size = sizes[random() % sizes.size()];
      const std::uint64_t value = size > 16 ? 0 : random();
      patches.emplace_back().set(patch::pack(size, {}, false) + image.size(), value);
      const auto word = std::bit_cast<std::array<std::byte, 8>>(value);
      for (std::size_t index = 0; index != size; ++index) image.push_back(word[index % 8]);
    }
  }

  template <class Use>
  void in_random_ranges(std::mt19937_64& random, const Use& use) const {
    for (range next{0, 0}; next.end != image.size();) {
      next = range{next.end, next.end + 1 + random() % 70} & range{0, image.size()};
      use(next);
    }
  }
};

TEST(Patches, AreWrittenWhereverARangeCutsThem) {
  for (unsigned seed = 0; seed != 20; ++seed) {
    std::mt19937_64 random(seed);
    const patched_bytes wanted(random);
    std::vector<std::byte> made;
    patch_cursor cursor(wanted.patches, 0);
    wanted.in_random_ranges(random, [&](range offsets) {
      std::vector<std::byte> part(offsets.size(), unpatched);
      cursor.apply(offsets, part.data());
      made.insert(made.end(), part.begin(), part.end());
    });
    EXPECT_EQ(made, wanted.image) << "seed " << seed;
  }
}

TEST(Patches, APartIsIntactUntilAnyOfItsBytesChanges) {
  std::mt19937_64 random(1);
  const patched_bytes sent(random);
  sent.in_random_ranges(random, [&](range offsets) {
    std::vector<std::byte> copy(sent.image.data() + offsets.begin, sent.image.data() + offsets.end);
    const auto check_part = [&](const patch& p, range indices, std::size_t at) {
      EXPECT_TRUE(p.is_intact(indices, &copy[at]));
      for (std::byte& changed : std::span(copy).subspan(at, indices.size())) {
        changed = ~changed;
        EXPECT_FALSE(p.is_intact(indices, &copy[at]));
        changed = ~changed;
      }
    };
    const auto check_word = [&](const patch& p, std::size_t at) { check_part(p, {0, 8}, at); };
    patch_cursor(sent.patches, offsets.begin).for_each_part_in(offsets, check_word, check_part);
  });
}

}  // namespace
