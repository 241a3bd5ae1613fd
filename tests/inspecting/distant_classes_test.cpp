// Virtual classes on a device that has vtables of its own, with no need of a GPU.
#include "support/distant_device.hpp"

#include <ferry/ferry.hpp>

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <typeinfo>

namespace distant_classes {

struct Shape {
  [[nodiscard]] virtual int corners() const { return 0; }
};
struct Polygon : Shape {
  int n = 0;
  float* angles = nullptr;
  Shape* inner = nullptr;
  [[nodiscard]] int corners() const override { return n; }
};
struct Drawing {
  float* lengths;
  Shape* shape;
};
struct Gallery {
  [[nodiscard]] int size() const { return 1; }
  float* lengths;
  Drawing* drawings;
};

}  // namespace distant_classes

using namespace distant_classes;

FERRY_DESCRIBE(Shape);
FERRY_DESCRIBE(Polygon, (angles, array(self.n)), (inner, one()));
FERRY_DERIVED(Shape, Polygon);
FERRY_DESCRIBE(Drawing, (lengths, array(self.shape->corners())), (shape, one()));
FERRY_DESCRIBE(Gallery, (lengths, array(self.drawings->shape->corners())), (drawings, array(self.size())));

TEST(Fetch, ADevicesVtablesBecomeTheHostsBeforeARuleCallsThroughThem) {
  using namespace ferry::detail;
  static const device_half half(vtable_of<Polygon>(), __FILE__, [] { return device_code{.twin = &typeid(Polygon)}; });
  test::distant_device distant;
  const std::array<address, 3> words{0, 0, 0xF00};
  void* const vtable = distant.allocate(sizeof words);
  distant.write(vtable, words.data(), sizeof words);
  distant.variables[std::string("_ZTV") + typeid(Polygon).name()] = {address_of(vtable),
                                                                     address_of(vtable) + sizeof words};

  float numbers[] = {1, 2, 3, 4, 5};
  Polygon inner;
  Polygon outer;
  inner.n = 2, inner.angles = numbers;
  outer.n = 3, outer.inner = &inner;
  Drawing drawing{numbers + 2, &outer};
  const ferry::mirror m(drawing, {.device = ferry::host});
  const auto home = ferry::fetch(m.get(), {.device = ferry::host});
  EXPECT_EQ(home->lengths[2], 5);
  EXPECT_EQ(dynamic_cast<Polygon&>(*home->shape).inner->corners(), 2);
  const auto polygon = ferry::fetch(m.translate(&inner), {.device = ferry::host});
  EXPECT_EQ(polygon->angles[1], 2);

  Gallery gallery{numbers, &drawing};
  const ferry::mirror late(gallery, {.device = ferry::host});
  EXPECT_EQ(ferry::fetch(late.get(), {.device = ferry::host})->lengths[2], 3);

  distant.write(m.translate(&inner), &inner, sizeof(address));
  const std::vector<ferry::finding> findings = ferry::audit(m.get(), {.device = ferry::host});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].path, "distant_classes::Drawing.shape.inner");
  EXPECT_EQ(findings[0].code, ferry::errc::unknown_type);
}
