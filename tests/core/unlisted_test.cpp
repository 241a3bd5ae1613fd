// The bytes that a description does not cover: those of classes, and those that follow an object in its tail padding.
#include "core/logged.hpp"
#include "support/on_device.hpp"

#include <complex>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace unlisted {

// clang-format off
struct Scene { Scene() : points(8), log(2) {} std::vector<float> points; std::vector<int> log; };
struct Index { explicit Index(int& i) : forgotten(i) {} int& forgotten; std::vector<int> order; };
struct Vouched { explicit Vouched(int* p) : handle(p) {} int* handle; std::vector<int> order; };
struct Owner { int id; Vouched vouched; };
struct Padded { Padded() {} bool flag = false; std::vector<int> v; };
struct Buffer { Buffer() = default; int version = 1; std::vector<int> data; int stride = 2; std::string uri; };
struct Shape { virtual ~Shape() = default; virtual int sides() const { return 0; } std::string name = "shape"; };
struct Tagged { virtual ~Tagged() = default; virtual int tag() const { return 7; } };
struct Square : Shape, Tagged { int sides() const override { return 4; } int size = 3; std::string colour = "red"; };
struct Wrapper { Wrapper() {} Tagged tagged; std::vector<int> v; };
struct Careless { Careless() {} std::vector<int> v; struct { int first, second; } unset{}; };
class Ends { public: Ends(int* a, int* b) : first_(a), last_(b) {} int* data() const { return first_; } long size() const { return last_ - first_; } private: int *first_, *last_; };
class Boxed { public: explicit Boxed(int* p) : secret_(p), data_(p + 1) {} int* data() const { return data_; } int* secret() const { return secret_; } private: int *secret_, *data_; };
struct Constants { double gamma; };
struct Solver { const Constants& constants; double dt; };

__extension__ struct Anonymous { bool is_text; union { long number; char* text; }; struct { long* log; int id; }; std::vector<int> v; };
struct Common { int value = 7; };
struct Leaf final : virtual Common {};
struct Locked { std::vector<int> v; std::mutex lock; };
struct DescribedElsewhere { std::vector<int> v; };

struct Switched { int tag; union { int* pointer; long number; }; int* handle; };
struct Punned { int tag; union { int bits; float real; }; };
struct Kept { int tag; union { int* pointer; long number; }; int* handle; };
struct Halves { std::pair<std::vector<int>, std::vector<int>> both; std::vector<int> other; };
struct Samples { Samples() : values(3) {} std::vector<int> values; };
struct Weights { std::vector<int> values; };
struct Fit { Samples samples; Weights weights; };
struct Table { int* key; std::vector<int> rows; };
struct Cursor { int* at; };
struct Query { Cursor cursor; Table table; };
struct Sorted : Table { std::vector<int> order; };
struct TwoPointers { TwoPointers(int* a, int* b) : first(a), second(b) {} int *first, *second; };
struct Inherits : TwoPointers {};
struct First { int* a; };
struct Second : First { int* b; };
struct Third : Second { int c; };
struct WithStatic { static inline int* shared = nullptr; int* own; };
__extension__ struct PairInUnion { union { struct { int *a, *b; } two; double d; }; };
struct __attribute__((packed)) PackedClass { explicit PackedClass(int* p) : a(p), b(p) {} char c = 0; int *a, *b; };
struct Handle { int count; int file; std::uintptr_t where; };
struct Foreign { Handle handle; int* other; };
struct Key { int id; mutable std::vector<int> memo; bool operator<(const Key& other) const { return id < other.id; } };
struct Dual { double* gradient; };

struct Header { double scale = 1; int id = 0; };
struct Record : Header { int host_only = 0; };
struct Flagged { std::vector<int> v; unsigned kind : 7, depth : 5; };
struct FinalFlagged final { double scale = 1; unsigned kind : 7, depth : 5; };
struct alignas(64) WideFlagged { double scale = 1; unsigned kind : 7, depth : 5; };
struct __attribute__((packed)) PackedFlagged { unsigned kind : 7 = 0, depth : 5 = 0; };
struct AfterFlags : Flagged { char host_only; };
struct Cache { void* table = nullptr; int hits = 0; };
struct Logger {};
struct Counted { Counted() = default; Counted(Counted&&) noexcept { ++moves; } static inline int moves = 0; int id = 0; char kind = 0; };
struct Overlapping : Header { [[no_unique_address]] Counted counted; std::vector<int> v; };
struct Allocating : Header { [[no_unique_address]] std::allocator<int> allocator; std::vector<int> v; };
struct Model { [[no_unique_address]] Cache cache; int steps = 0; [[no_unique_address]] Logger log; };

class Hides { public: Hides(); private: void* p_[2]; };
class __attribute__((packed)) HidesPacked { public: HidesPacked(); private: float x_; void* p_; };
class HidesDeep { public: HidesDeep(); private: float x_; HidesPacked inner_[1]; };
class HidesInUnion { public: HidesInUnion(); private: union { double d_; void* p_; }; };
class Numbers { public: Numbers(); private: double d_[3]; int n_; };
class Letters { public: Letters(); private: char32_t text_[4]; std::byte flags_[8]; };
// clang-format on

static_assert(ferry::detail::plain<Numbers> && ferry::detail::plain<Letters>);
static_assert(!ferry::detail::plain<Hides> && !ferry::detail::plain<HidesPacked>);
static_assert(!ferry::detail::plain<std::complex<Dual>> && ferry::detail::plain<std::array<std::string, 0>>);
static_assert(!ferry::detail::plain<HidesDeep> && !ferry::detail::plain<HidesInUnion>);

}  // namespace unlisted

FERRY_DESCRIBE(unlisted::Scene, points);
FERRY_DESCRIBE(unlisted::Index, order);
FERRY_DESCRIBE(unlisted::Vouched, order, FERRY_KEEP_REST);
FERRY_DESCRIBE(unlisted::Padded, v);
FERRY_DESCRIBE(unlisted::Buffer, data, stride, FERRY_NOTHING_ELSE);
FERRY_DESCRIBE(unlisted::Square, size, FERRY_NOTHING_ELSE);
FERRY_DESCRIBE(unlisted::Wrapper, v, FERRY_KEEP_REST);
FERRY_DESCRIBE(unlisted::Careless, v, unset);
FERRY_DESCRIBE(unlisted::Ends, FERRY_HIDDEN(self.data(), array(self.size())));
FERRY_DESCRIBE(unlisted::Boxed, FERRY_HIDDEN(self.data(), one()), FERRY_NOTHING_ELSE);
FERRY_DESCRIBE(unlisted::Solver, FERRY_HIDDEN(&self.constants, one()));
FERRY_DESCRIBE(unlisted::Anonymous, (text, when(self.is_text, c_string(), keep())), v, FERRY_SKIP_REST);
FERRY_DESCRIBE(unlisted::Switched, (pointer, when(self.tag == 1, one(), keep())), FERRY_KEEP_REST);
FERRY_DESCRIBE(unlisted::Punned, bits);
FERRY_DESCRIBE(unlisted::Kept, (number, keep()), FERRY_SKIP_REST);
FERRY_DESCRIBE(unlisted::Halves, (both.first, nested().in()));
FERRY_DESCRIBE(unlisted::Samples, values);
FERRY_DESCRIBE(unlisted::Fit, (samples.values, nested().in()));
FERRY_DESCRIBE(unlisted::Table, (key, one()));
FERRY_DESCRIBE(unlisted::Query, (cursor.at, link()));
FERRY_DESCRIBE(unlisted::Sorted, (key, skip()), rows);
FERRY_DESCRIBE(unlisted::TwoPointers, (first, one()), (second, one()));
FERRY_DESCRIBE(unlisted::Inherits, (first, one()));
FERRY_DESCRIBE(unlisted::First, (a, one()));
FERRY_DESCRIBE(unlisted::Second, FERRY_BASE(unlisted::First), (b, one()));
FERRY_DESCRIBE(unlisted::Third, FERRY_BASE(unlisted::First));
FERRY_DESCRIBE(unlisted::WithStatic, (shared, one()));
FERRY_DESCRIBE(unlisted::PairInUnion, (two.a, one()));
FERRY_DESCRIBE(unlisted::PackedClass, (a, one()));
FERRY_DESCRIBE(unlisted::Handle, (file, skip()), (where, as<int>(one())));
FERRY_DESCRIBE(unlisted::Foreign, FERRY_SKIP_REST);
FERRY_DESCRIBE(unlisted::Counted);
FERRY_DESCRIBE(unlisted::Leaf);
FERRY_DESCRIBE(unlisted::Locked, (lock, skip()));
FERRY_DESCRIBE(unlisted::Model, (cache, skip()), (log, skip()));

namespace unlisted {
namespace {

const ferry::options on_host{.device = ferry::host};

/// The line of the report that starts with `heading`, or nothing.
template <class T>
std::string report_line(T& object, const std::string& heading) {
  const std::string report = ferry::mirror(object, on_host).report();
  const std::size_t start = report.find("\n" + heading);
  return start == std::string::npos ? "" : report.substr(start + 1, report.find('\n', start + 1) - start);
}

TEST(Unlisted, AHostAddressInAClassIsASuspect) {
  int target = 0;
  Index index(target);
  EXPECT_NE(report_line(index, "suspects").find("Index at offset 0"), std::string::npos);
}

TEST(Unlisted, KeepRestVouchesAndOnlyTheClassIsTrusted) {
  int target = 0;
  Owner owner{1, Vouched(&target)};
  EXPECT_EQ(report_line(owner, "suspects"), "");
  const std::string trusted = report_line(owner, "trusted");
  EXPECT_TRUE(trusted.find("Vouched") != std::string::npos && trusted.find("Owner") == std::string::npos) << trusted;
}

TEST(Unlisted, AnEntryInAClassDoesNotStandForAnotherMemberOfItsType) {
  Fit fit{{}, {{4, 5}}};
  ferry::mirror m(fit, on_host);
  ASSERT_NE(m.get()->weights.values.data(), fit.weights.values.data());
  m.get()->weights.values[1] = m.get()->samples.values[1] = 9;
  m.pull();
  EXPECT_TRUE(fit.weights.values[1] == 9 && fit.samples.values[1] == 0);
}

TEST(Unlisted, EntriesReplaceOnlyTheDescriptionThatTheyReachInto) {
  int key = 3;
  Query query{{&key}, {&key, {}}};
  const ferry::mirror by_table(query, on_host);
  EXPECT_TRUE(by_table.get()->cursor.at == by_table.get()->table.key && by_table.get()->cursor.at != &key);

  Sorted sorted{{&key, {1}}, {2}};
  const ferry::mirror by_entries(sorted, on_host);
  EXPECT_EQ(by_entries.get()->key, nullptr);
  EXPECT_TRUE(by_entries.get()->rows.data() != sorted.rows.data() && by_entries.get()->rows == sorted.rows);
  EXPECT_TRUE(by_entries.get()->order.data() != sorted.order.data() && by_entries.get()->order == sorted.order);
}

TEST(Unlisted, PaddingIsNoSuspect) {
#if __has_builtin(__builtin_clear_padding)
  Padded padded;
  alignas(256) static const char target[1] = {};  // so that its address leaves the flag false
  const void* stale = target;
  std::memcpy(static_cast<void*>(&padded), &stale, sizeof stale);
  EXPECT_EQ(report_line(padded, "suspects"), "");
#else
  GTEST_SKIP() << "this compiler cannot find padding";
#endif
}

TEST(Unlisted, PullLeavesAnUnlistedVectorAlone) {
  Scene scene;
  ferry::mirror m(scene, on_host);
  m.get()->points[0] = 1;
  scene.log.resize(500);
  m.pull();
  EXPECT_EQ(scene.points[0], 1);
  EXPECT_EQ(scene.log.size(), 500U);
}

TEST(Unlisted, AVtablePointerOrASecondHiddenWordIsRefused) {
  Wrapper wrapper;
  EXPECT_FERRY_CODE(unknown_type, ferry::mirror(wrapper, on_host));
  int store[3]{};
  Ends ends(store, store + 3);
  EXPECT_FERRY_CODE(bad_pointer, ferry::mirror(ends, on_host));
}

TEST(Unlisted, AListedMemberMayHoldTheBytesOfAnOldVtablePointer) {
  const Tagged gone;
  Careless careless;
  std::memcpy(&careless.unset, static_cast<const void*>(&gone), sizeof careless.unset);
  ferry::mirror m(careless, on_host);
  EXPECT_EQ(m.get()->unset.first, careless.unset.first);
}

TEST(Unlisted, NothingElseSendsOnlyWhatIsListed) {
  Buffer buffer;
  buffer.data = {1};
  ferry::mirror m(buffer, on_host);
  EXPECT_TRUE(m.get()->version == 0 && m.get()->stride == 2 && m.get()->uri.data() == nullptr);
  m.get()->data[0] = m.get()->stride = m.get()->version = 5;
  buffer.uri = std::string(99, 'x');
  m.pull();
  EXPECT_TRUE(buffer.data[0] == 5 && buffer.stride == 5 && buffer.version == 1 && buffer.uri.size() == 99);
}

TEST(Unlisted, NoDescriptionVouchesForAFinalClasssVtablePointer) {
  Leaf leaf;
  EXPECT_FERRY_ERROR(unknown_type, "unlisted::Leaf", ferry::mirror(leaf, on_host));
}

TEST(Unlisted, AMemberThatCannotBeCopiedMayBeSkipped) {
  Locked locked{{1}, {}};
  const std::lock_guard held(locked.lock);
  const ferry::mirror m(locked, on_host);
  EXPECT_TRUE(m.get()->lock.try_lock());
  m.get()->lock.unlock();
}

TEST(Unlisted, NothingElseKeepsVtablePointersAndHiddenWords) {
  Square square;
  const ferry::mirror m(square, on_host);
  EXPECT_EQ(m.get()->sides() + static_cast<const Tagged*>(m.get())->tag() + m.get()->size, 14);
  EXPECT_TRUE(m.get()->name.data() == nullptr && m.get()->colour.data() == nullptr);

  int values[2]{1, 2};
  Boxed boxed(values);
  const ferry::mirror of_boxed(boxed, on_host);
  EXPECT_TRUE(of_boxed.get()->secret() == nullptr && of_boxed.get()->data() == of_boxed.translate(&values[1]));
}

TEST(Unlisted, AHiddenReferenceKeepsItsConstness) {
  static constexpr Constants air{1.5};
  Solver solver{air, 0};
  ferry::mirror m(solver, on_host);
  m.get()->dt = m.get()->constants.gamma;
  m.pull();
  EXPECT_EQ(solver.dt, 1.5);
}

TEST(Unlisted, SkipRestLooksIntoAnonymousMembers) {
  long log = 0;
  Anonymous anonymous{false, {5}, {&log, 6}, {7}};
  const ferry::mirror m(anonymous, on_host);
  EXPECT_TRUE(m.get()->number == 5 && m.get()->log == nullptr && m.get()->id == 6 && m.get()->v[0] == 7);
}

TEST(Unlisted, ADescriptionThatOnlyAnotherFileSeesIsRefused) {
  DescribedElsewhere object;
  EXPECT_MESSAGE("type's header", ferry::mirror(object, on_host));
}

TEST(DataSize, ABaseDoesNotCoverTheMembersInItsTailPadding) {
  static_assert(sizeof(Record) == sizeof(Header));
  Record record;
  ferry::mirror of_base(static_cast<Header&>(record), on_host);
  ferry::mirror of_all(record, on_host);
  record.host_only = 7;
  of_base.pull();
  of_all.pull(static_cast<Header&>(record));
  EXPECT_EQ(record.host_only, 7);
  EXPECT_EQ(of_base.value().scale, 1);
}

template <class T>
void expect_last_bits_to_travel() {
  T object{};
  object.depth = 30;
  ferry::mirror m(object, on_host);
  EXPECT_EQ(+m.get()->depth, 30);
  m.get()->depth = 17;
  m.pull();
  EXPECT_EQ(+object.depth, 17);
}

TEST(DataSize, ALastBitFieldThatReachesIntoAFurtherByteTravelsWhole) {
  expect_last_bits_to_travel<Flagged>();
  expect_last_bits_to_travel<FinalFlagged>();
  expect_last_bits_to_travel<WideFlagged>();
  expect_last_bits_to_travel<PackedFlagged>();

  AfterFlags after{};
  ferry::mirror of_base(static_cast<Flagged&>(after), on_host);
  after.host_only = 7;
  of_base.pull();
  EXPECT_EQ(after.host_only, 7);
}

TEST(DataSize, ASkippedMemberBlanksOnlyItsOwnBytes) {
  Model model{{&model, 1}, 7, {}};
  const ferry::mirror m(model, on_host);
  EXPECT_TRUE(m.get()->cache.table == nullptr && m.get()->cache.hits == 0 && m.get()->steps == 7);
}

TEST(Unlisted, AnOverlappingMemberIsNeverMoved) {
  Allocating allocating{{}, {}, {3}};
  EXPECT_NE(ferry::mirror(allocating, on_host).get()->v.data(), allocating.v.data());
  Overlapping overlapping;
  overlapping.v = {3};
  try {
    EXPECT_NE(ferry::mirror(overlapping, on_host).get()->v.data(), overlapping.v.data());
  } catch (const ferry::error& refusal) {  // g++ cannot make such a member in place
    EXPECT_EQ(refusal.path(), "unlisted::Overlapping");
  }
  EXPECT_EQ(Counted::moves, 0);
}

TEST(Unlisted, AUnionsMemberMayHaveTheTypeOfAnUnlistedOne) {
  int value = 3;
  std::tuple<Switched, Punned, Kept> all{{1, {&value}, &value}, {0, {7}}, {0, {&value}, &value}};
  const ferry::mirror m(all, on_host);
  const auto& [switched, punned, kept] = *m.get();
  EXPECT_EQ(switched.pointer, m.translate(&value));
  EXPECT_EQ(switched.handle, &value);
  EXPECT_EQ(punned.bits, 7);
  EXPECT_EQ(kept.pointer, &value);
  EXPECT_EQ(kept.handle, nullptr);
}

TEST(Unlisted, AnEntryForPartOfAContainerIsRefused) {
  Halves halves{{{1}, {2}}, {3}};
  EXPECT_FERRY_ERROR(unsupported, "unlisted::Halves.both", ferry::mirror m(halves, on_host));
}

TEST(Unlisted, AnEntryForOnlyTheBaseOfABaseOrForAStaticMemberIsRefused) {
  Third third{};
  EXPECT_FERRY_ERROR(unsupported, "unlisted::Third", ferry::mirror m(third, on_host));
  WithStatic with_static{};
  EXPECT_FERRY_ERROR(unsupported, "unlisted::WithStatic.shared", ferry::mirror m(with_static, on_host));
}

TEST(Unlisted, APointerInAUnionOrAPackedClassIsASuspect) {
  int value = 0;
  PairInUnion pair{{{&value, &value}}};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "PairInUnion at offset 8", ferry::mirror(pair, on_host).report());
  PackedClass packed(&value);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "PackedClass at offset 9", ferry::mirror(packed, on_host).report());
}

TEST(Unlisted, SkippingTheRestKeepsANestedStructsNumbersButNotItsHandles) {
  int value = 0;
  Foreign foreign{{1, 2, test::address(&value)}, &value};
  const ferry::mirror m(foreign, on_host);
  EXPECT_EQ(m.get()->handle.count, 1);
  EXPECT_EQ(m.get()->handle.file, 0);
  EXPECT_EQ(m.get()->handle.where, 0U);
}

TEST(Unlisted, AMutableContainerInASetsElementComesBack) {
  std::set<Key> keys{{1, {0}}};
  ferry::mirror m(keys, on_host);
  m.get()->begin()->memo[0] = 5;
  m.pull();
  EXPECT_EQ(keys.begin()->memo[0], 5);
}

TEST(Unlisted, TheRestOfABaseClassWhoseMemberIsListedIsWatched) {
  int first = 1, second = 2;
  Inherits inherits{{&first, &second}};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "unlisted::Inherits at offset 8",
                      ferry::mirror(inherits, on_host).report());
}

}  // namespace
}  // namespace unlisted

// Both files instantiate the same functions, and the linker keeps either's.
TEST(Unlisted, AFileThatMissesATemplatesDescriptionNeverInfersAnother) {
  Logged<int> logged{{1}};
  try {
    EXPECT_TRUE(ferry::mirror(logged, {.device = ferry::host}).get()->log.empty());
  } catch (const ferry::error& failure) {
    EXPECT_EQ(test::outcome(failure.code(), failure.path()), test::outcome(ferry::errc::unsupported, "Logged<int>"));
  }
}
