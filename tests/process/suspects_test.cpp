#include "device/suspects.hpp"

#include <ferry/detail/bridge/launch_checks.hpp>

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <string>
#include <utility>

namespace {

using namespace ferry::detail;

bool is_named(const std::string& text) { return describe_suspects().find(text) != std::string::npos; }

TEST(Suspects, ANoteIsNamedWhileHeldAndForAWhileAfter) {
  suspect_note moved("Grid at offset 8");
  const suspect_note held = std::move(moved);
  {
    const suspect_note twin("Grid at offset 8");
  }
  {
    const suspect_note brief("Cell at offset 16");
  }
  EXPECT_TRUE(is_named("Grid at offset 8; Cell at offset 16;"));
  for (int index = 0; index != 20; ++index) const suspect_note later("Other at offset " + std::to_string(index));
  EXPECT_TRUE(is_named("Grid at offset 8"));
  EXPECT_FALSE(is_named("Cell"));
}

TEST(Suspects, OnlyWordsThatHoldHostAddressesAreNamed) {
  void* const like_device_memory = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int on_host = 0;
  const struct {
    std::size_t count;
    void* on_device;
    int* forgotten;
    double scale;
  } argument{1'000'000, like_device_memory, &on_host, 2.5};
  note_unchecked_argument(&argument, sizeof argument, 3);
  for (int later = 0; later != 1000; ++later) note_unchecked_argument(&argument, 16, 4);
  EXPECT_TRUE(is_named("argument 3 of a recent launch at offset 16"));
  EXPECT_FALSE(is_named("launch at offset 0"));
  EXPECT_FALSE(is_named("launch at offset 8"));
  EXPECT_FALSE(is_named("launch at offset 24"));
  munmap(like_device_memory, 4096);
}

}  // namespace
