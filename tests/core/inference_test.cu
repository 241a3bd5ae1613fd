// Members that travel without being listed, and the ways to name those that cannot.
#include "support/on_device.hpp"

#include <any>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define EIGHT(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7
#define THIRTY_TWO(p) EIGHT(p##0), EIGHT(p##1), EIGHT(p##2), EIGHT(p##3)

namespace inferred {

using ints = std::vector<int>;

// clang-format off
struct Vec3 { Vec3(float a, float b, float c) : x(a), y(b), z(c) {} float x, y, z; };
struct Agent { Vec3 position; std::vector<int> memory; };
struct Material { float density; };
struct World { std::vector<Agent> agents; std::map<std::string, std::shared_ptr<Material>> materials; };
struct Tree { int key; std::vector<Tree> children; std::unique_ptr<Tree> twin; };
struct Wide { char THIRTY_TWO(a), THIRTY_TWO(b), THIRTY_TWO(c), EIGHT(d), EIGHT(e), EIGHT(f), g0, g1, g2, g3, g4, g5, g6; ints last; };
struct Mixed { unsigned a : 3, b : 5; char tag[3]; ints rows[2][2]; const ints fixed; struct { ints v; } inner[2]; };

inline int constructions = 0;
struct Named { int id = ++constructions; char code[5]; std::string name; };
struct Employee : Material, Named { unsigned grade : 3, age : 7; alignas(32) ints hours[2]; int badge = ++constructions; ints pay; };

struct Spread : Employee { float table[3000]; ints first; Agent agent; ints second[3]; union { int i; float f; }; ints third; };
#pragma pack(push, 1)
struct Tight { long tag; ints first; long gap; ints second; char last; };
#pragma pack(pop)
struct Referring { ints first; int& counter; ints second; };

struct Cell { int n; int* values; };
struct Partly { ints before; int* raw; ints skipped; Cell cell; ints after; };
struct Body : Cell, Material {};
struct Bodies : Material { Body bodies[3]; Body single; Cell last; };
struct Memory { ints memory; };
struct Lists : Memory, Named {};
struct Ray { Vec3 from, to; };
struct Duel { Ray rays[2]; Agent agents[2]; Agent referee; };
struct Flagged { unsigned flag : 1; Lists lists[2]; };
struct AfterUnion { unsigned flag : 1; int : 0; int : 32; int : 8; union { int* chosen; long number; }; int* next; ints rest; };
struct Deep { int* values; };
struct Above { int n; Deep deep; };
struct __attribute__((packed)) Packed { char tag; int* log; int* values; };
struct Cluttered { std::any note; int* values; ints history; struct { int id; std::string text; } label; std::FILE*& log; };
struct Step { const Material& material; int& counter; int& same_counter; };

template <class T> struct Vec { T* data; int size, room; int* marks; };
struct Shelves { int width; Vec<Named> named; Vec<Material*> materials; Vec<Vec<int*>> rows; };
// clang-format on

class Sealed {
 public:
  explicit Sealed(ints& all) : size_(all.size()), data_(all.data()) {}
  [[nodiscard]] int* data() const { return data_; }

 private:
  std::size_t size_;
  int* data_;
};

}  // namespace inferred

// unlisted_test.cpp mirrors it without this description.
namespace unlisted {
struct DescribedElsewhere {
  std::vector<int> v;
};
}  // namespace unlisted
FERRY_DESCRIBE(unlisted::DescribedElsewhere, (v, skip()));

using namespace inferred;

FERRY_DESCRIBE(inferred::Cell, (values, array(self.n)));
FERRY_DESCRIBE(AfterUnion, (chosen, one()), (next, link()));
FERRY_DESCRIBE(Referring, (counter, one()));
FERRY_DESCRIBE(Partly, (raw, one()), (skipped, skip()));
FERRY_DESCRIBE(Deep, (values, array(outer<Above>().n)));
FERRY_DESCRIBE(inferred::Packed, (values, one()), FERRY_SKIP_REST);
FERRY_DESCRIBE(Cluttered, (values, one()), FERRY_SKIP_REST);
FERRY_DESCRIBE(Step, (material, one()), (counter, one()), (same_counter, skip()));
FERRY_DESCRIBE_TEMPLATE((class T), Vec<T>, (data, array(self.size).capacity(self.room)), (marks, array(self.size)));
FERRY_DESCRIBE(Shelves, (materials, each(one())), (rows, each(each(array(self.width)))));
FERRY_EXPOSE(Sealed, size_, data_);
FERRY_DESCRIBE(Sealed, FERRY_PRIVATE(data_, array(FERRY_SELF(size_))));

namespace {

const ferry::options on_host{.device = ferry::host};

/// Whether `there` has the elements of `here`, in memory of its own.
bool is_copy(const ints& there, const ints& here) { return there == here && there.data() != here.data(); }

}  // namespace

DEVICE_TEST(Inference, AWorldNeedsNoMacro) {
  World world;
  world.agents.push_back({{1, 2, 3}, {4, 5}});
  world.materials["lead"] = std::make_shared<Material>(Material{11});
  ferry::mirror m(world, {.device = device});
  test::run(device, m.get(), [] HD(World * w) {
    ferry::get(*ferry::find(w->materials, "lead"))->density += w->agents[0].position.z;
    w->agents[0].memory[1] = 6;
  });
  m.pull();
  EXPECT_EQ(world.materials["lead"]->density, 14);
  EXPECT_EQ(world.agents[0].memory, (ints{4, 6}));
  EXPECT_NE(m.report().find("Agent.memory"), std::string::npos) << m.report();
}

TEST(Inference, EveryElementOfAnArrayOfStructsWithTwoBasesTravels) {
  int value = 4;
  const Body body{{1, &value}, {}};
  Bodies all{{}, {body, body, body}, body, body};
  const ferry::mirror m(all, on_host);
  for (const Body& each : m.get()->bodies) EXPECT_EQ(each.values, m.translate(&value));
  EXPECT_TRUE(m.get()->single.values == m.translate(&value) && m.get()->last.values == m.translate(&value));

  const Lists lists{{{5}}, {.id = 0, .code = {}, .name = {}}};
  Flagged flagged{0, {lists, lists}};
  EXPECT_TRUE(is_copy(ferry::mirror(flagged, on_host).get()->lists[1].memory, flagged.lists[1].memory));
}

TEST(Inference, AnArraysElementsNeedNoDefaultConstructor) {
  const Ray ray{{1, 2, 3}, {4, 5, 6}};
  const Agent agent{ray.to, {7}};
  Duel duel{{ray, ray}, {agent, agent}, agent};
  const ferry::mirror m(duel, on_host);
  EXPECT_EQ(m.get()->rays[1].to.z, 6);
  EXPECT_TRUE(is_copy(m.get()->agents[1].memory, duel.agents[1].memory));
  EXPECT_TRUE(is_copy(m.get()->referee.memory, duel.referee.memory));
}

TEST(Inference, APointerMayFollowAnAnonymousUnionOfItsType) {
  int value = 4;
  AfterUnion after{0, {&value}, &value, {5}};
  const ferry::mirror m(after, on_host);
  EXPECT_TRUE(m.get()->chosen == m.translate(&value) && m.get()->next == m.get()->chosen);
  EXPECT_TRUE(is_copy(m.get()->rest, after.rest));
}

TEST(Inference, RecursiveAndLocalTypesWork) {
  struct Forest {
    Tree tree;
  } forest{};
  forest.tree.children.resize(2);
  forest.tree.children[1].twin = std::make_unique<Tree>();
  ferry::mirror m(forest, on_host);
  m.get()->tree.children[1].twin->key = 7;
  EXPECT_EQ(forest.tree.children[1].twin->key, 0);
  m.pull();
  EXPECT_EQ(forest.tree.children[1].twin->key, 7);
}

TEST(Inference, TheLastOf128MembersHasItsName) {
  Wide wide{};
  wide.last = {1};
  const ferry::mirror m(wide, on_host);
  EXPECT_TRUE(is_copy(m.get()->last, wide.last));
  EXPECT_NE(m.report().find("Wide.last"), std::string::npos) << m.report();
}

TEST(Inference, ArraysBitFieldsAndConstMembersWork) {
  Mixed mixed{1, 2, "ab", {{{1}, {2}}, {{3}, {4}}}, {5}, {{{6}}, {{7}}}};
  ferry::mirror m(mixed, on_host);
  EXPECT_TRUE(m.get()->a == 1 && m.get()->b == 2);
  EXPECT_TRUE(is_copy(m.get()->rows[1][1], mixed.rows[1][1]));
  EXPECT_TRUE(is_copy(m.get()->fixed, mixed.fixed));
  EXPECT_TRUE(is_copy(m.get()->inner[1].v, mixed.inner[1].v));
}

TEST(Inference, BasesWorkAndNoInitialiserRuns) {
  Employee employee{{1}, {2, "abc", std::string(40, 'x')}, 3, 4, {{5}, {6}}, 7, {8}};
  const ferry::mirror m(employee, on_host);
  EXPECT_TRUE(m.get()->name == employee.name && m.get()->name.data() != employee.name.data());
  EXPECT_TRUE(is_copy(m.get()->hours[0], employee.hours[0]) && is_copy(m.get()->hours[1], employee.hours[1]));
  EXPECT_TRUE(is_copy(m.get()->pay, employee.pay));
  EXPECT_EQ(constructions, 0);
}

TEST(Inference, MembersBesideBasesReferencesAndPackingHaveTheirNames) {
  const auto expect_names = [](auto& object, std::initializer_list<const char*> names) {
    const std::string report = ferry::mirror(object, on_host).report();
    for (const char* name : names) EXPECT_NE(report.find(name), std::string::npos) << name << " in\n" << report;
  };
  Spread spread{
      {{1}, {2, "abc", std::string(40, 'x')}, 3, 4, {{5}, {6}}, 7, {8}}, {}, {1}, {{1, 2, 3}, {2}}, {{3}}, {4}, {5}};
  expect_names(spread,
               {"Named.name", "Employee.hours", "Employee.pay", "Spread.first", "Agent.memory", "Spread.second"});
  alignas(ints) Tight tight{0, {1}, 2, {3}, 4};  // a vector itself may not be misaligned
  expect_names(tight, {"Tight.first", "Tight.second"});
  int counter = 0;
  Referring referring{{1}, counter, {2}};
  expect_names(referring, {"Referring.first", "Referring.second"});
}

TEST(Inference, UnlistedMembersOfADescriptionTravel) {
  int raw = 1;
  Partly partly{{2}, &raw, {3}, {1, &raw}, {4}};
  const ferry::mirror m(partly, on_host);
  EXPECT_TRUE(is_copy(m.get()->before, partly.before) && is_copy(m.get()->after, partly.after));
  EXPECT_TRUE(m.get()->skipped.empty());
  EXPECT_EQ(m.get()->cell.values, m.translate(&raw));
  partly.cell.n = -1;
  EXPECT_FERRY_ERROR(bad_count, "inferred::Partly.cell.values", ferry::mirror(partly, on_host));
}

TEST(Inference, OuterFindsAStructWithNoDescription) {
  ints values{1, 2, 3};
  struct Top {
    Above above;
  } top{{3, {values.data()}}};
  const ferry::mirror m(top, on_host);
  EXPECT_EQ(m.get()->above.deep.values + 3, m.translate(values.data() + 3));
  EXPECT_EQ(m.get()->above.deep.values[2], 3);
}

TEST(Inference, SkipRestSkipsContainersAndReferences) {
  int value = 1;
  std::FILE* log = stderr;
  Cluttered cluttered{2, &value, {3}, {4, "text"}, log};
  ferry::mirror m(cluttered, on_host);
  EXPECT_TRUE(!m.get()->note.has_value() && m.get()->history.empty() && m.get()->label.text.empty());
  EXPECT_EQ(*m.get()->values + m.get()->label.id, 5);
  EXPECT_EQ(test::peek(ferry::host, reinterpret_cast<const std::uintptr_t*>(m.get() + 1) - 1), 0U);
  m.pull();
  EXPECT_TRUE(cluttered.note.has_value() && cluttered.label.text == "text" && &cluttered.log == &log);

  inferred::Packed packed{'p', &value, &value};
  const ferry::mirror of_packed(packed, on_host);
  EXPECT_TRUE(of_packed.get()->log == nullptr && of_packed.get()->values == of_packed.translate(&value));
}

TEST(Describe, AReferenceIsListedByNameAndKeepsItsConstness) {
  static constexpr Material lead{11};
  int counter = 0;
  Step step{lead, counter, counter};
  ferry::mirror m(step, on_host);
  EXPECT_NE(&m.get()->material, &lead);
  m.get()->counter = static_cast<int>(m.get()->material.density);
  m.pull();
  EXPECT_EQ(step.same_counter, 11);
}

TEST(Describe, EachSuppliesTheElementRuleThatATemplateLeavesOpen) {
  Named named[1]{{1, "abc", "lead"}};
  Material material{3};
  Material* materials[2]{&material};
  ints marks{4};
  ints row{5, 6};
  int* row_start = row.data();
  Vec<int*> rows{&row_start, 1, 1, nullptr};
  Shelves shelves{2, {named, 1, 1, nullptr}, {materials, 1, 2, marks.data()}, {&rows, 1, 1, nullptr}};
  ferry::mirror m(shelves, on_host);
  EXPECT_EQ(m.get()->named.data[0].name, "lead");
  m.get()->materials.data[0]->density = static_cast<float>(m.get()->materials.marks[0]);
  m.get()->rows.data[0].data[0][1] = 7;
  EXPECT_TRUE(material.density == 3 && row[1] == 6);
  m.pull();
  EXPECT_TRUE(material.density == 4 && row[1] == 7);
}

TEST(Describe, SpareElementsThatAKernelCountsKeepTheHostsStrings) {
  const std::string long_name(40, 'x');
  Named named[3]{{1, "abc", "lead"}, {2, "def", long_name}, {3, "ghi", "gold"}};
  Vec<Named> all{named, 1, 3, nullptr};
  ferry::mirror m(all, on_host);
  m.get()->size = 3;
  m.pull();
  EXPECT_EQ(all.size, 3);
  EXPECT_TRUE(named[1].name == long_name && named[1].name.capacity() >= 40 && named[2].name == "gold");
}

TEST(Describe, ExposedMembersCanBeNamedFromOutside) {
  ints values{1, 2};
  Sealed sealed(values);
  const ferry::mirror m(sealed, on_host);
  EXPECT_EQ(m.get()->data() + 1, m.translate(&values[1]));
}
