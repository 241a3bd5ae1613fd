// The forms that a description and its type may take.
#include "support/on_device.hpp"

#include <unistd.h>  // declares a function `link`, over which the rule must win

#include <array>
#include <complex>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

// Names that a rule's name must win over, or must not hide.
using namespace std;  // NOLINT(google-build-using-namespace)
const int bytes = 2;
const int host = 1;

namespace forms {

// clang-format off
struct Leaf { int* v; };
struct Middle { int unused; Leaf inner; Leaf* far; };
struct Top { int n; Middle* middle; };
struct Scale { int n; };
struct Chain { int n; Chain* next; int* v; };
struct Names { int* a; int* b; int* c; };

struct __attribute__((packed)) Packed { char tag; int n; int* v; char more; int* w; };
struct Quirks { unsigned n : 3; const int fixed; int* __restrict v; int* const w; volatile int flag; };
struct Base { int n; int* v; };
struct Derived : Base { int* w; };
template <class T, int N> struct Vec { T* items[N]; int n; };
struct Anonymous { int n; struct { int* v; } part; };
struct Legacy { int n; std::FILE* log; int* v; void* handles[2][2]; struct { char c; void (*call)(); } hooks[2]; std::string* name; };
struct Foreign { int* v; int* on_device; };
union Bits { int i; float f; };
struct Plain { Bits bits; std::complex<float> z; std::array<int, 2> a; std::pair<int, float> p; };
// clang-format on

class Guarded {
 public:
  explicit Guarded(int* v) : v_(v) { ++alive; }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { --alive; }
  HD void bump() const { ++v_[n_ - 1]; }
  static inline int alive = 0;

 private:
  FERRY_FRIEND;
  int n_ = 2;
  int* v_;
};

struct Unshared {
  bool stateless;
  int* __restrict v;
};

// ferry has functions of these names, and argument-dependent lookup must not prefer these.
template <class T>
void bytes_of(const T&) = delete;
template <class T>
void address_of(const T&) = delete;
template <class T>
void object_bytes(const T&) = delete;

}  // namespace forms

using namespace forms;

// In no helpful order.
FERRY_DESCRIBE(Top, (middle, one()));
FERRY_DESCRIBE(Leaf, (v, array(outer<Top>().n* outer<Middle>().unused* outer<Scale>().n)));
FERRY_DESCRIBE(Middle, inner, , (far, one()), );
FERRY_DESCRIBE(Chain, (next, one()), (v, array(outer<Chain>().n)));
FERRY_DESCRIBE(Names, (a, array(::bytes)), (b, bytes(host * sizeof(int))), (c, link()));
FERRY_DESCRIBE(Packed, (v, array(self.n)), (w, custom([&](auto follow, auto& member) { follow(member, one()); })));
FERRY_DESCRIBE(Quirks, (v, array(self.n)), (w, array(self.fixed)));
FERRY_DESCRIBE(Derived, FERRY_BASE(Base), (w, array(self.n)));
FERRY_DESCRIBE(Base, (v, array(self.n)));
FERRY_DESCRIBE_TEMPLATE((class T, int N), (Vec<T, N>), (items, each(array(self.n))));
FERRY_DESCRIBE((Vec<char, 1>), (items, each(c_string())));
FERRY_DESCRIBE(Anonymous, (part.v, array(self.n)));
FERRY_DESCRIBE(Legacy, (v, array(self.n)), FERRY_SKIP_REST);
FERRY_DESCRIBE(Foreign, FERRY_KEEP_REST, (v, one()));
FERRY_DESCRIBE(Unshared, (v, custom([](auto follow, auto& member) { follow(member, one()); })));
FERRY_DESCRIBE(Bits);
FERRY_DESCRIBE(Guarded, (v_, array(self.n_)));

using test::peek;
using test::run;

DEVICE_TEST(Describe, OuterFindsObjectsAboveAndThenTheContext) {
  std::vector<int> near(12), far(12);
  Leaf leaf{far.data()};
  Middle middle{2, {near.data()}, &leaf};
  Top top{3, &middle};
  const Scale scale{2};
  ferry::mirror m(top, {.device = device, .context = ferry::with(scale)});
  run(device, m.get(), [] HD(Top * t) { t->middle->inner.v[11] = t->middle->far->v[11] = 5; });
  m.pull(leaf.v);
  EXPECT_EQ(far[11], 5);
  m.pull();
  EXPECT_EQ(near[11], 5);
  EXPECT_FERRY_ERROR(missing_context, "forms::Top.middle.inner.v", ferry::mirror(top, {.device = device}));
}

DEVICE_TEST(Describe, OuterIsTheNearestAndNeverSelf) {
  std::vector<int> one(1), three(3);
  Chain last{0, nullptr, three.data()};
  Chain second{3, &last, one.data()};
  Chain first{1, &second, nullptr};
  const ferry::mirror m(first, {.device = device});
  EXPECT_EQ(m.translate(three.data() + 3), m.translate(three.data()) + 3);
  EXPECT_FERRY_ERROR(not_mirrored, "", std::ignore = m.translate(one.data() + 2));
}

DEVICE_TEST(Describe, RuleNamesWinAndOtherNamesAreTheUsers) {
  std::vector<int> a{1, 2}, b{3};
  Names names{a.data(), b.data(), &a[1]};
  ferry::mirror m(names, {.device = device});
  run(device, m.get(), [] HD(Names * n) { *n->b += *n->c; });
  m.pull();
  EXPECT_EQ(b[0], 5);
}

DEVICE_TEST(Describe, CustomTakesARestrictedPointer) {
  int value = 1;
  Unshared unshared{true, &value};
  ferry::mirror m(unshared, {.device = device});
  run(device, m.get(), [] HD(Unshared * u) { ++*u->v; });
  m.pull();
  EXPECT_EQ(value, 2);
}

DEVICE_TEST(Describe, PackedStructsWork) {
  std::vector<int> v{1, 2}, w{3};
  Packed both[] = {{'a', 2, v.data(), 'b', w.data()}, {'c', 1, w.data(), 'd', nullptr}};
  ferry::mirror m(both, {.device = device});
  run(device, m.translate(&both[0]), [] HD(Packed * p) {
    p[0].v[1] += *p[0].w;
    p[1].v = p[0].v;
    p[1].w = p[0].w;
    p[1].more = 'e';
  });
  m.pull();
  EXPECT_EQ(v[1], 5);
  EXPECT_TRUE(both[1].v == v.data() && both[1].w == w.data() && both[0].w == w.data());
  EXPECT_EQ(both[1].more, 'e');
}

DEVICE_TEST(Describe, BitFieldsAndQualifiersWork) {
  std::vector<int> v(5), w(2);
  Quirks quirks{5, 2, v.data(), w.data(), 0};
  ferry::mirror m(quirks, {.device = device});
  run(device, m.get(), [] HD(Quirks * q) { q->v[4] = q->w[1] = 7, q->n = 4; });
  m.pull();
  EXPECT_EQ(v[4] + w[1], 14);
  EXPECT_EQ(+quirks.n, 4);
}

DEVICE_TEST(Describe, BasesTemplatesAndInnerMembersWork) {
  std::vector<int> v{1}, w{2};
  Derived derived{{1, v.data()}, w.data()};
  const ferry::mirror with_base(derived, {.device = device});
  EXPECT_EQ(peek(device, with_base.value().v) + peek(device, with_base.value().w), 3);

  Vec<int, 2> general{{v.data(), w.data()}, 1};
  const ferry::mirror of_template(general, {.device = device});
  EXPECT_EQ(peek(device, of_template.value().items[1]), 2);
  general.n = -1;
  EXPECT_FERRY_ERROR(bad_count, "forms::Vec<int, 2>.items[0]", ferry::mirror(general, {.device = device}));

  char text[] = "abc";
  Vec<char, 1> special{{text}, 0};
  const ferry::mirror of_special(special, {.device = device});
  EXPECT_EQ(peek(device, of_special.value().items[0] + 2), 'c');

  Anonymous anonymous{1, {w.data()}};
  const ferry::mirror of_inner(anonymous, {.device = device});
  EXPECT_EQ(peek(device, of_inner.value().part.v), 2);
}

DEVICE_TEST(Describe, SkipRestFindsEveryUnlistedPointer) {
  std::vector<int> v{4};
  std::string name;
  Legacy legacy{
      1, stderr, v.data(), {{&name, &name}, {&name, &name}}, {{'x', &std::terminate}, {'y', &std::terminate}}, &name};
  ferry::mirror m(legacy, {.device = device});
  const Legacy there = peek(device, m.get());
  EXPECT_EQ(peek(device, there.v), 4);
  EXPECT_TRUE(!there.log && !there.handles[0][0] && !there.handles[1][1] && !there.hooks[0].call &&
              !there.hooks[1].call && !there.name);
  EXPECT_EQ(there.hooks[1].c, 'y');
  m.pull();
  EXPECT_TRUE(legacy.log == stderr && legacy.handles[1][1] == &name && legacy.hooks[1].call == &std::terminate);
}

DEVICE_TEST(Describe, KeepRestSendsUnlistedPointersAsBits) {
  std::vector<int> v{4};
  Foreign foreign{v.data(), reinterpret_cast<int*>(0x40)};
  const ferry::mirror m(foreign, {.device = device});
  EXPECT_EQ(m.value().on_device, foreign.on_device);
  EXPECT_EQ(peek(device, m.value().v), 4);
}

DEVICE_TEST(Describe, PlainTypesNeedNoDescription) {
  Plain plain{{1}, {2, 3}, {4, 5}, {6, 7}};
  const ferry::mirror m(plain, {.device = device});
  EXPECT_EQ(peek(device, m.translate(&plain.p.second)), 7);
  EXPECT_EQ(m.stats().bytes_sent, sizeof plain);
#ifdef __CUDACC__
  struct Vectors {
    float4 position;
    dim3 grid;
    __half weight;
    __half2 pair;
  } vectors{};
  EXPECT_EQ(ferry::mirror(vectors, {.device = device}).stats().pointers, 0U);
#endif
}

DEVICE_TEST(Describe, AClassIsNeitherCopiedNorDestroyed) {
  std::vector<int> v(2);
  Guarded guarded(v.data());
  {
    ferry::mirror m(guarded, {.device = device});
    run(device, m.get(), [] HD(Guarded * g) { g->bump(); });
    m.pull();
    EXPECT_NE(m.report().find("trusted"), std::string::npos);
  }
  EXPECT_EQ(v[1], 1);
  EXPECT_EQ(Guarded::alive, 1);
}
