// Classes with vtables, and pointers to functions.
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <memory>
#include <string>
#include <vector>

namespace zoo {

inline int lifetime_events = 0;

struct Shape {
  virtual ~Shape() = default;
  HD virtual int area() const = 0;
  HD virtual void grow() {}
};

struct Square : Shape {
  explicit Square(int length) : side(length) {}
  HD int area() const override { return side * side; }
  HD void grow() override { ++side; }
  int side;
};

struct Cube : Square {
  using Square::Square;
  HD int area() const override { return 6 * side * side; }
};

/// It can be neither copied nor moved, and only the host can make or destroy one.
class Group : public Shape {
 public:
  explicit Group(std::string title) : title_(std::move(title)) { ++lifetime_events; }
  Group(const Group&) = delete;
  ~Group() override { ++lifetime_events; }
  void add(std::unique_ptr<Shape> part) { parts_.push_back(std::move(part)); }
  HD int area() const override { return static_cast<int>(title_.size()) + ferry::get(parts_.back())->area(); }

 private:
  FERRY_FRIEND;
  std::string title_;
  std::vector<std::unique_ptr<Shape>> parts_;
};

struct Strip final : Shape {
  explicit Strip(std::vector<int> all) : widths(std::move(all)) {}
  HD int area() const override { return widths[1] + *ferry::get(extra); }
  std::vector<int> widths;
  std::unique_ptr<int> extra = std::make_unique<int>(100);
};

template <int N>
struct Fixed : Shape {
  HD int area() const override { return N; }
};

namespace {
struct Private : Shape {
  HD int area() const override { return 77; }
};
}  // namespace

struct Named {
  HD virtual char initial() const = 0;
  const char* name = "nobody";

 protected:
  ~Named() = default;
};

struct Padding {
  long unused[2] = {};
};

struct Badge : Padding, Square, Named {
  explicit Badge(int length) : Square(length) {}
  HD char initial() const override { return static_cast<char>(name[0] + side); }
};

struct Unlisted : Square {
  using Square::Square;
};

/// Nothing can emit its vtable: it cannot be derived from, moved, made from nothing, or seen to be destroyed.
struct Sealed final : Named {
  explicit Sealed(int) {}
  Sealed(const Sealed&) = delete;
  HD char initial() const override { return 's'; }
};

struct Counter {
  explicit Counter(int* where) : count(where) {}
  HD virtual int next() { return ++*count; }
  int* count;
};
struct Left : virtual Counter {
  Left() : Counter(nullptr) {}
  HD virtual int left() const { return 1; }
  int l = 10;
};
struct Right : virtual Counter {
  Right() : Counter(nullptr) {}
  HD virtual int right() const { return 2; }
  int r = 20;
};
struct Diamond : Left, Right {
  explicit Diamond(int* where) : Counter(where) {}
  HD int next() override { return *count += l + r; }
  HD int right() const override { return *count + r; }
};

// A virtual base with no data shares its vtable pointer, and every offset in the vtable is zero.
struct Slim : virtual Shape {
  HD int area() const override { return size; }
  int size = 31;
};
struct Other : virtual Shape {
  HD virtual int other() const { return 5; }
};
struct Both final : Slim, Other {
  HD int other() const override { return area() + 1; }
};

struct Stocked : Shape {
  std::vector<int> stock;
};
struct Shop : virtual Stocked {
  explicit Shop(int first) { stock.push_back(first); }
  HD int area() const override { return stock[0]; }
};

struct Scene {
  std::vector<Shape*> shapes;
  std::vector<int> results;
};
struct Faces {
  Shape* shape;
  Named* named;
  int result;
};
struct Corners {
  Left* left;
  Right* right;
  Counter* counter;
  Other* other;
  int results[4];
};
struct Holder {
  Square square;
  std::vector<Badge> badges;
  std::unique_ptr<Shape> owned;
  Shape* alias;
  int result;
};
struct Squares {
  int n;
  Square* all;
};

HD inline float relu(float x) { return x > 0 ? x : 0; }
HD inline float twice(float x) noexcept { return 2 * x; }
HD static float negate(float x) { return -x; }
HD inline float halve(float x) { return x / 2; }

/// Its description names a private type.
class Pipeline {
 public:
  HD float apply(float x) const { return stage_.apply(x); }

 private:
  FERRY_FRIEND;
  struct Stage {
    float (*apply)(float);
  };
  Stage stage_{halve};
};

struct Layer {
  float (*activation)(float);
  std::vector<float (*)(float)> steps;
  float value;
};

}  // namespace zoo

FERRY_DERIVED(zoo::Shape, zoo::Square, zoo::Group, zoo::Strip, zoo::Fixed<3>, zoo::Private, zoo::Slim, zoo::Both,
              zoo::Shop);
FERRY_DERIVED(zoo::Square, zoo::Cube, zoo::Badge);
FERRY_DERIVED(zoo::Named, zoo::Badge, zoo::Sealed);
FERRY_DERIVED(zoo::Counter, zoo::Diamond);
FERRY_DERIVED(zoo::Left, zoo::Diamond);
FERRY_DERIVED(zoo::Right, zoo::Diamond);
FERRY_DERIVED(zoo::Other, zoo::Both);
FERRY_DESCRIBE(zoo::Square);
FERRY_DESCRIBE(zoo::Cube);
FERRY_DESCRIBE(zoo::Group, title_, parts_);
FERRY_DESCRIBE(zoo::Strip, widths, extra);
FERRY_DESCRIBE_TEMPLATE((int N), zoo::Fixed<N>);
FERRY_DESCRIBE(zoo::Private);
FERRY_DESCRIBE(zoo::Named, (name, c_string()));
FERRY_DESCRIBE(zoo::Badge, FERRY_BASE(zoo::Named));
FERRY_DESCRIBE(zoo::Sealed, (name, c_string()));
FERRY_DESCRIBE(zoo::Counter, (count, one()));
FERRY_DESCRIBE(zoo::Left, FERRY_BASE(zoo::Counter));
FERRY_DESCRIBE(zoo::Right, FERRY_BASE(zoo::Counter));
FERRY_DESCRIBE(zoo::Diamond, FERRY_BASE(zoo::Left), FERRY_BASE(zoo::Right));
FERRY_DESCRIBE(zoo::Slim);
FERRY_DESCRIBE(zoo::Other);
FERRY_DESCRIBE(zoo::Both);
FERRY_DESCRIBE(zoo::Shop, stock);
FERRY_DESCRIBE(zoo::Scene, (shapes, each(one())), results);
FERRY_DESCRIBE(zoo::Faces, (shape, one()), (named, one()));
FERRY_DESCRIBE(zoo::Corners, (left, one()), (right, one()), (counter, one()), (other, one()));
FERRY_DESCRIBE(zoo::Holder, square, badges, owned, (alias, one()));
FERRY_DESCRIBE(zoo::Squares, (all, array(self.n)));
FERRY_DESCRIBE(zoo::Pipeline::Stage, (apply, function<zoo::halve>()));
FERRY_DESCRIBE(zoo::Pipeline, stage_);
FERRY_DESCRIBE(zoo::Layer, (activation, function<zoo::relu, zoo::twice>()),
               (steps, each(function<zoo::twice, zoo::negate>())));

namespace zoo {

void grow_and_measure(ferry::device device, Scene* on_device) {
  test::run(device, on_device, [] HD(Scene * s) {
    for (std::size_t index = 0; index != s->shapes.size(); ++index) {
      if (s->shapes[index] == nullptr) continue;
      s->shapes[index]->grow();
      s->results[index] = s->shapes[index]->area();
    }
  });
}

DEVICE_TEST(Virtual, EveryKindOfClassIsCalled) {
  Square square(2);
  Cube cube(1);
  Group group(std::string(20, 'g'));
  group.add(std::make_unique<Cube>(3));
  Strip strip({1, 2});
  Fixed<3> fixed;
  Private hidden;
  Slim slim;
  Both both;
  Shop shop(8);
  Scene scene{{&square, &cube, &group, &strip, &fixed, &hidden, &slim, &both, &shop, nullptr, &square},
              std::vector<int>(11)};
  const int events = lifetime_events;
  {
    ferry::mirror m(scene, {.device = device});
    grow_and_measure(device, m.get());
    m.pull();
  }
  EXPECT_EQ(scene.results, (std::vector<int>{9, 24, 74, 102, 3, 77, 31, 31, 8, 0, 16}));
  EXPECT_EQ(scene.shapes[1]->area(), 24);
  EXPECT_EQ(dynamic_cast<Square*>(scene.shapes[0]), &square);
  EXPECT_EQ(lifetime_events, events);
}

DEVICE_TEST(Virtual, OneObjectThroughTwoBases) {
  Badge badge(1);
  badge.name = "a";
  Faces faces{&badge, &badge, 0};
  ferry::mirror m(faces, {.device = device});
  EXPECT_EQ(m.translate(faces.named), static_cast<Named*>(m.translate(&badge)));
  test::run(device, m.get(), [] HD(Faces * f) {
    f->shape->grow();
    f->result = f->named->initial();
  });
  m.pull();
  EXPECT_EQ(faces.result, 'c');
  EXPECT_EQ(faces.named->initial(), 'c');
}

DEVICE_TEST(Virtual, VirtualBases) {
  int count = 1;
  Diamond diamond(&count);
  Both both;
  Corners corners{&diamond, &diamond, &diamond, &both, {}};
  ferry::mirror m(corners, {.device = device});
  for (int round = 0; round != 2; ++round) {
    test::run(device, m.get(), [] HD(Corners * c) {
      c->results[0] = c->counter->next();
      c->results[1] = c->right->right() + c->left->left();
      c->results[2] = c->left->count == c->right->count;
      c->results[3] = c->other->other() + c->other->area();
    });
    m.pull();
    m.push();
  }
  EXPECT_EQ(std::vector<int>(corners.results, corners.results + 4), (std::vector<int>{61, 82, 1, 63}));
  EXPECT_EQ(corners.counter->next(), 91);
}

DEVICE_TEST(Virtual, HeldByValueAndByUniquePtr) {
  const test::tiny_limits limits;
  Holder holder{Square(2), std::vector<Badge>(1000, Badge(1)), std::make_unique<Cube>(1), nullptr, 0};
  holder.alias = &holder.badges[7];
  ferry::mirror m(holder, {.device = device});
  test::run(device, m.get(), [] HD(Holder * h) {
    h->alias->grow();
    h->result = ferry::get(h->owned)->area();
    for (Badge& badge : h->badges) h->result += static_cast<Shape&>(badge).area();
    h->alias = &h->square;
    h->alias->grow();
  });
  m.pull();
  EXPECT_EQ(holder.result, 6 + 999 + 4);
  EXPECT_EQ(holder.alias, &holder.square);
  EXPECT_EQ(holder.alias->area(), 9);
  EXPECT_EQ(static_cast<Named&>(holder.badges[7]).initial(), 'p');
}

DEVICE_TEST(Virtual, ARootIsItsDynamicType) {
  Badge badge(2);
  Named& named = badge;
  ferry::mirror m(named, {.device = device});
  EXPECT_EQ(m.get(), static_cast<Named*>(m.translate(&badge)));
  test::run(device, m.get(), [] HD(Named * n) { static_cast<Badge*>(n)->side = n->initial(); });
  m.pull();
  EXPECT_EQ(badge.side, 'p');
}

DEVICE_TEST(Virtual, APartIsItsDynamicType) {
  Badge badge(1);
  Faces faces{&badge, &badge, 0};
  ferry::mirror m(faces, {.device = device});
  badge.side = 4;
  m.push(*faces.named);
  test::run(device, m.get(), [] HD(Faces * f) { f->shape->grow(); });
  m.pull(*faces.shape);
  EXPECT_EQ(badge.side, 5);

  const Unlisted unlisted(1);
  EXPECT_FERRY_ERROR(unknown_type, "", m.push(static_cast<const Shape&>(unlisted)));
}

DEVICE_TEST(Virtual, PointersMayBeReorderedOnEitherSide) {
  Square square(1);
  Badge badge(5);
  Scene scene{{&square, &badge}, {0, 0}};
  ferry::mirror m(scene, {.device = device});
  test::run(device, m.get(), [] HD(Scene * s) {
    Shape* first = s->shapes[0];
    s->shapes[0] = s->shapes[1];
    s->shapes[1] = first;
  });
  m.pull();
  EXPECT_EQ(scene.shapes, (std::vector<Shape*>{&badge, &square}));
  scene.shapes[1] = &badge;
  m.push();
  grow_and_measure(device, m.get());
  m.pull(scene.shapes[0]);
  EXPECT_EQ(badge.side, 7);
  m.pull();
  EXPECT_EQ(scene.results, (std::vector<int>{36, 49}));
}

DEVICE_TEST(Virtual, AnUnlistedTypeIsNamed) {
  Square square(1);
  Unlisted unlisted(1);
  Scene scene{{&square, &unlisted}, {}};
  const auto send = [&] { ferry::mirror m(scene, {.device = device}); };
  EXPECT_FERRY_ERROR(unknown_type, "zoo::Scene.shapes[1]", send());
  EXPECT_MESSAGE("a zoo::Unlisted; describe that class, list it in FERRY_DERIVED(zoo::Shape", send());

  // An array has one type, so it would slice a derived object.
  Cube cube(1);
  Squares squares{1, &cube};
  EXPECT_FERRY_ERROR(unknown_type, "zoo::Squares.all[0]", ferry::mirror m(squares, {.device = device}));
}

DEVICE_TEST(Virtual, NeitherSideMayChangeAnObjectsClass) {
  Square square(1);
  Cube cube(1);
  Scene scene{{&square, &cube}, {}};
  ferry::mirror m(scene, {.device = device});
  test::run(device, m.get(), [] HD(Scene * s) {
    memcpy(static_cast<void*>(s->shapes[0]), static_cast<void*>(s->shapes[1]), sizeof(Square));
  });
  EXPECT_FERRY_ERROR(shape_changed, "zoo::Scene.shapes[0]", m.pull());
  EXPECT_EQ(scene.shapes[0]->area(), 1);

  m.push();
  scene.shapes[1] = ::new (static_cast<void*>(&cube)) Square(1);
  EXPECT_FERRY_ERROR(shape_changed, "zoo::Scene.shapes[1]", m.pull());
  ::new (static_cast<void*>(&cube)) Cube(1);
}

TEST(Virtual, AVtableThatCannotBeEmittedIsAnError_gpu) {
  SKIP_WITHOUT_GPU();
  Sealed sealed(0);
  Faces faces{nullptr, &sealed, 0};
  const auto send = [&] { ferry::mirror m(faces); };
  EXPECT_FERRY_ERROR(unknown_type, "zoo::Faces.named", send());
  EXPECT_MESSAGE("no vtable for the class zoo::Sealed; if it is final", send());
}

DEVICE_TEST(Functions, TravelInBothDirections) {
  Layer layer{relu, {twice, nullptr, negate}, -3};
  ferry::mirror m(layer, {.device = device});
  test::run(device, m.get(), [] HD(Layer * l) {
    l->value = l->activation(l->steps[2](l->steps[0](l->value))) + (l->steps[1] == nullptr);
    l->activation = twice;
    l->steps[1] = l->steps[2];
    l->steps[2] = nullptr;
  });
  m.pull();
  EXPECT_EQ(layer.value, 7);
  EXPECT_EQ(layer.activation, &twice);
  EXPECT_EQ(layer.steps, (std::vector<float (*)(float)>{twice, negate, nullptr}));

  layer.activation = relu;
  layer.value = -1;
  m.push();
  test::run(device, m.get(), [] HD(Layer * l) { l->value = l->activation(l->value); });
  m.pull();
  EXPECT_EQ(layer.value, 0);
}

DEVICE_TEST(Functions, InAPrivateType) {
  std::pair<Pipeline, float> both{{}, 8};
  ferry::mirror m(both, {.device = device});
  test::run(device, m.get(), [] HD(std::pair<Pipeline, float> * p) { p->second = p->first.apply(p->second); });
  m.pull();
  EXPECT_EQ(both.second, 4);
}

DEVICE_TEST(Functions, AnUnlistedOneIsRefusedInBothDirections) {
  Layer layer{relu, {twice, halve}, 1};
  EXPECT_FERRY_ERROR(unknown_function, "zoo::Layer.steps[1]", ferry::mirror m(layer, {.device = device}));

  layer.steps.pop_back();
  ferry::mirror m(layer, {.device = device});
  test::run(device, m.get(), [] HD(Layer * l) {
    l->activation = halve;
    l->value = 2;
  });
  EXPECT_FERRY_ERROR(unknown_function, "zoo::Layer.activation", m.pull());
  EXPECT_EQ(layer.activation, &relu);
  EXPECT_EQ(layer.value, 1);
}

}  // namespace zoo

// A virtual base gives a class a vtable even if it has no virtual function.
struct Data {
  int x = 1;
};
struct Sharer : virtual Data {
  int y = 2;
};
FERRY_DESCRIBE(Sharer);

DEVICE_TEST(Virtual, AVirtualBaseWithoutVirtualFunctions) {
  static_assert(!ferry::detail::plain<Sharer>);
  Sharer sharer;
  ferry::mirror m(sharer, {.device = device});
  test::run(device, m.get(), [] HD(Sharer * s) { s->x += s->y; });
  m.pull();
  EXPECT_EQ(sharer.x, 3);
}
