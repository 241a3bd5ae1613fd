// Mirrors that a .cpp file makes, of classes and functions whose device code is in other files or nowhere.
#include "plants.hpp"
#include "support/on_device.hpp"

#include <string>

struct Rock {
  virtual int weight() const { return 1; }
};
inline int unseen(int x) { return x; }
struct Yard {
  Rock* rock;
  int (*apply)(int);
};
FERRY_DESCRIBE(Rock);
FERRY_DESCRIBE(Yard, (rock, one()), (apply, function<unseen>()));

namespace {

bool has(const std::string& message, const char* text) { return message.find(text) != std::string::npos; }

/// Runs a kernel of each file on the object. False if the mirror was refused, which linked modules never are.
template <class T>
bool run_in_both(T& object, ferry::errc refusal) {
  const auto failure = test::error_of([&] {
    ferry::mirror m(object);
    run_in_first(m.get());
    run_in_second(m.get());
    m.pull();
  });
  if (!failure) return true;
  const std::string message = failure->what();
  testing::Test::RecordProperty(ferry::to_string(refusal), message);
  EXPECT_FALSE(modules_are_linked()) << message;
  EXPECT_EQ(failure->code(), refusal) << message;
  EXPECT_TRUE(has(message, "first.cu") && has(message, "second.cu") && has(message, "-rdc=true")) << message;
  return false;
}

}  // namespace

TEST(SeveralFiles, OneCuFileIsEnough_gpu) {
  SKIP_WITHOUT_GPU();
  Plant plant;
  Bed bed{&plant, add_ten, 0};
  ferry::mirror m(bed);
  run_in_first(m.get());
  m.pull();
  EXPECT_EQ(bed.result, 13);
}

TEST(SeveralFiles, TwoCuFilesAreRightOrRefused_gpu) {
  SKIP_WITHOUT_GPU();
  Bird bird;
  Pen pen{&bird, 0};
  const bool counted = run_in_both(pen, ferry::errc::unknown_type);
  EXPECT_EQ(pen.result, counted ? 4 : 0);
  Step step{triple, 1};
  const bool stepped = run_in_both(step, ferry::errc::unknown_function);
  EXPECT_EQ(step.value, stepped ? 9 : 1);
}

TEST(SeveralFiles, NoCuFileIsAnError_gpu) {
  SKIP_WITHOUT_GPU();
  Rock rock;
  Yard yard{&rock, nullptr};
  const auto send = [&] { const ferry::mirror m(yard); };
  EXPECT_FERRY_ERROR(unknown_type, "Yard.rock", send());
  EXPECT_MESSAGE("no .cu file saw the description", send());
  yard = {nullptr, unseen};
  EXPECT_FERRY_ERROR(unknown_function, "Yard.apply", send());
}

TEST(SeveralFiles, AClassMayBePrivateToItsFile_gpu) {
  SKIP_WITHOUT_GPU();
  EXPECT_EQ(call_class_of_unnamed_namespace(), 42);
}

TEST(SeveralFiles, EachCuFileEnlistsWithoutMakingAMirror) {
  const auto halves = [](const ferry::detail::code_table& table) {
    int count = 0;
    for (const auto* half = table.halves; half != nullptr; half = half->next) ++count;
    return count;
  };
  using ferry::detail::code_of;
  using ferry::detail::function_list;
  EXPECT_EQ(halves(code_of<Bird>), 2);
  EXPECT_EQ(halves(code_of<function_list<triple>>), 2);
  EXPECT_EQ(halves(code_of<Plant>), 1);
  EXPECT_EQ(halves(code_of<function_list<add_ten>>), 1);
  EXPECT_EQ(halves(code_of<Rock>), 0);
}
