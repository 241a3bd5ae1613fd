// Every rank runs every test, and there must be three.
#include <ferry/mpi.hpp>

#include "archive/archive_writer.hpp"
#include "archive/open_archive.hpp"
#include "mpi/largest_count.hpp"
#include "mpi/two_builds.hpp"
#include "support/on_device.hpp"
#include "support/tiny_limits.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

struct Row {
  int n;
  double* values;
  Row* next;
};
struct Law {
  virtual ~Law() = default;
  [[nodiscard]] virtual double at(double x) const = 0;
};
struct Noted {
  virtual ~Noted() = default;
  std::string note = "a note that is too long to be a short string";
};
struct Linear : Noted, Law {
  double slope = 3;
  [[nodiscard]] double at(double x) const override { return slope * x; }
};
inline int negated(int x) { return -x; }
struct Model {
  std::string name;
  std::vector<Row> rows;
  std::vector<std::string> tags;
  std::unique_ptr<Law> law;
  int (*sign)(int);
  Row* favourite;
};
struct Modified {
  int n;
  Row* queue;
  int* result;
  int* work;
  void* log;
  void* handle;
  char* page;
};
struct Moody {
  int* p;
};
struct Blob {
  std::size_t size;
  char* data;
};

FERRY_DESCRIBE(Row, (values, array(self.n)), (next, link()));
FERRY_DESCRIBE(Law);
FERRY_DESCRIBE(Noted, note);
FERRY_DESCRIBE(Linear, FERRY_BASE(Noted));
FERRY_DERIVED(Law, Linear);
FERRY_DESCRIBE(Model, name, rows, tags, law, (sign, function<negated>()), (favourite, one()));
FERRY_DESCRIBE(Modified, (queue, array(self.n).capacity(2)), (result, array(1).out()), (work, array(9).scratch()),
               (log, skip()), (handle, keep()), (page, array(1).aligned(65536)));
FERRY_DESCRIBE(Moody, (p, array(outer<int>() > 0 ? outer<int>() : throw std::domain_error("no mood"))));
FERRY_DESCRIBE(Blob, (data, array(self.size)));

namespace {

int rank = 0;

struct sample {
  explicit sample(const std::string& name = "model", std::size_t size = 10) : numbers(size) {
    std::iota(numbers.begin(), numbers.end(), 0);
    model.name = name;
    model.rows = {{int(size), numbers.data(), nullptr}, {2, numbers.data() + 4, nullptr}, {0, nullptr, nullptr}};
    model.rows[0].next = &model.rows[2];
    model.favourite = &model.rows[1];
  }

  std::vector<double> numbers;
  Model model{{}, {}, {"a", std::string(50, 'b')}, std::make_unique<Linear>(), &negated, nullptr};
};

void expect_sample(const Model& model, const std::string& name = "model", std::size_t size = 10) {
  EXPECT_EQ(model.name, name);
  EXPECT_EQ(model.tags, (std::vector<std::string>{"a", std::string(50, 'b')}));
  ASSERT_EQ(model.rows.size(), 3);
  EXPECT_EQ(std::vector(model.rows[0].values, model.rows[0].values + size), sample(name, size).numbers);
  EXPECT_EQ(model.rows[1].values, model.rows[0].values + 4);
  EXPECT_EQ(model.rows[0].next, &model.rows[2]);
  EXPECT_EQ(model.favourite, &model.rows[1]);
  EXPECT_EQ(model.law->at(2), 6);
  EXPECT_EQ(dynamic_cast<Noted&>(*model.law).note, Noted().note);
  EXPECT_EQ(model.sign, &negated);
}

TEST(Broadcast, GivesEveryRankACloneThatCanBeMirrored) {
  for (const int root : {0, 2}) {
    const ferry::clone<Model> copy = [&] {
      const sample original;
      return ferry::mpi::broadcast<Model>(rank == root ? &original.model : nullptr, root, MPI_COMM_WORLD);
    }();
    expect_sample(*copy);
    expect_sample(*ferry::mirror(*copy, {.device = ferry::host}).get());
  }
}

TEST(Broadcast, AppliesEachModifier) {
  double value = 5;
  Row queue[2] = {{1, &value, nullptr}, {7, &value, queue}};
  int result = 6;
  char letter = 'p';
  const Modified original{1, queue, &result, &result, &result, reinterpret_cast<void*>(0xABC), &letter};
  const auto check = [&](const Modified& copy) {
    EXPECT_EQ(*copy.queue[0].values, 5);
    EXPECT_EQ(copy.queue[1].values, nullptr);
    EXPECT_EQ(*copy.result, 6);
    EXPECT_EQ(copy.work, nullptr);
    EXPECT_EQ(copy.log, nullptr);
    EXPECT_EQ(copy.handle, original.handle);
    EXPECT_EQ(*copy.page, 'p');
    EXPECT_EQ(test::address(copy.page) % 65536, 0);
  };
  check(*ferry::mpi::broadcast(&original, 0, MPI_COMM_WORLD));
  if (rank == 0) ferry::mpi::send(original, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) check(*ferry::mpi::recv<Modified>(0, 0, MPI_COMM_WORLD));
}

TEST(Broadcast, EveryRankThrowsIfTheRootCannotPlan) {
  sample original;
  original.model.rows[1].n = -1;
  EXPECT_FERRY_ERROR(bad_count, "Model.rows[1].values",
                     (void)ferry::mpi::broadcast(&original.model, 1, MPI_COMM_WORLD));
  EXPECT_FERRY_ERROR(bad_pointer, "Model", (void)ferry::mpi::broadcast<Model>(nullptr, 1, MPI_COMM_WORLD));

  int mood = 0;
  const Moody moody{&mood};
  const auto broadcast = [&] {
    return ferry::mpi::broadcast(&moody, 0, MPI_COMM_WORLD, {.context = ferry::with(mood)});
  };
  if (rank == 0) {
    EXPECT_THROW(broadcast(), std::domain_error);
  } else {
    EXPECT_EQ(test::message_of(broadcast), "a rule threw an exception: no mood (on rank 0, which sent nothing)");
  }
  mood = 1;
  EXPECT_EQ(*broadcast()->p, 1);
}

TEST(Broadcast, OnlyTheRankThatExpectsAnotherTypeThrows) {
  const sample original;
  if (rank == 1) {
    EXPECT_EQ(test::message_of([] { (void)ferry::mpi::broadcast<Row>(nullptr, 0, MPI_COMM_WORLD); }),
              "Row: rank 0 sent a Model instead; receive that type, or give each type its own tag");
  } else {
    expect_sample(*ferry::mpi::broadcast(&original.model, 0, MPI_COMM_WORLD));
  }
}

TEST(Broadcast, RefusesAForeignOne) {
  if (rank == 0) {
    std::vector<char> junk(sizeof(ferry::detail::archive_trailer), 'j');
    MPI_Bcast(junk.data(), int(junk.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
  } else {
    EXPECT_FERRY_ERROR(type_mismatch, "Row", (void)ferry::mpi::broadcast<Row>(nullptr, 0, MPI_COMM_WORLD));
  }
}

TEST(Send, MessagesWithOneTagFromAnySourceStayApartAndInOrder) {
  const auto name_of = [](int sender, int turn) { return std::to_string(sender) + "/" + std::to_string(turn); };
  const auto size_of = [](int turn) { return std::size_t{turn % 2 == 0 ? 300'000U : 10U}; };
  for (int turn = 0; turn != 4 && rank != 0; ++turn) {
    ferry::mpi::send(sample(name_of(rank, turn), size_of(turn)).model, 0, 7, MPI_COMM_WORLD);
  }
  int turns[3] = {};
  for (int message = 0; message != 8 && rank == 0; ++message) {
    MPI_Status status;
    const auto copy = ferry::mpi::recv<Model>(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, status);
    const int turn = turns[status.MPI_SOURCE]++;
    EXPECT_EQ(status.MPI_TAG, 7);
    expect_sample(*copy, name_of(status.MPI_SOURCE, turn), size_of(turn));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Send, AWrongForeignOrTruncatedMessageIsConsumed) {
  sample original;
  if (rank == 0) {
    ferry::mpi::send(original.model, 1, 0, MPI_COMM_WORLD);
    ferry::mpi::send(original.model, 2, 0, MPI_COMM_WORLD);
    original.model.rows[0].n = -2;
    EXPECT_FERRY_ERROR(bad_count, "Model.rows[0].values", ferry::mpi::send(original.model, 2, 0, MPI_COMM_WORLD));
  } else if (rank == 1) {
    std::vector<char> bytes(1 << 16);
    MPI_Status status;
    int size = 0;
    MPI_Recv(bytes.data(), int(bytes.size()), MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    for (const int part : {0, 5, size / 2, size - 1, size + 8, size}) {
      MPI_Send(bytes.data(), part, MPI_BYTE, 2, 0, MPI_COMM_WORLD);
    }
  } else {
    EXPECT_FERRY_ERROR(type_mismatch, "Row", (void)ferry::mpi::recv<Row>(0, 0, MPI_COMM_WORLD));
    EXPECT_FERRY_ERROR(bad_count, "Model.rows[0].values", (void)ferry::mpi::recv<Model>(0, 0, MPI_COMM_WORLD));
    for (int part = 0; part != 5; ++part) {
      EXPECT_FERRY_ERROR(type_mismatch, "Model", (void)ferry::mpi::recv<Model>(1, 0, MPI_COMM_WORLD));
    }
    expect_sample(*ferry::mpi::recv<Model>(1, 0, MPI_COMM_WORLD));
  }
}

TEST(Send, ToNoProcessAndOfAPolymorphicRootOrAnArray) {
  ferry::mpi::send(sample().model, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  EXPECT_FALSE(ferry::mpi::recv<Model>(MPI_PROC_NULL, 0, MPI_COMM_WORLD));
  if (rank == 0) {
    const int numbers[3] = {1, 2, 3};
    ferry::mpi::send<Law>(Linear(), 1, 0, MPI_COMM_WORLD);
    ferry::mpi::send(numbers, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    EXPECT_EQ(ferry::mpi::recv<Law>(0, 0, MPI_COMM_WORLD)->at(1), 3);
    EXPECT_EQ((*ferry::mpi::recv<int[3]>(0, 0, MPI_COMM_WORLD))[2], 3);
  }
}

TEST(Messages, MayExceedWhatOneCountHolds) {
  const test::tiny_limits tiny;
  const std::size_t usual = ferry::detail::largest_mpi_count.exchange(700'001);
  const sample original("large", 600'000);
  expect_sample(*ferry::mpi::broadcast(&original.model, 0, MPI_COMM_WORLD), "large", 600'000);
  if (rank == 0) ferry::mpi::send(original.model, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) expect_sample(*ferry::mpi::recv<Model>(0, 0, MPI_COMM_WORLD), "large", 600'000);
  ferry::detail::largest_mpi_count = usual;
}

/// It needs 15 GiB of memory, so it runs only with --gtest_also_run_disabled_tests.
TEST(Messages, DISABLED_MayExceedFourGiB) {
  constexpr std::size_t size = (std::size_t{1} << 32U) + 12345;
  const std::unique_ptr<char, decltype(&std::free)> data(static_cast<char*>(std::calloc(size, 1)), &std::free);
  for (std::size_t at = 0; at < size; at += size / 100) data.get()[at] = char(1 + at % 100);
  data.get()[size - 1] = 'z';
  const Blob blob{size, data.get()};
  const auto is_whole = [&](const ferry::clone<Blob>& copy) { return std::memcmp(copy->data, blob.data, size) == 0; };
  EXPECT_TRUE(is_whole(ferry::mpi::broadcast(&blob, 0, MPI_COMM_WORLD)));
  if (rank == 0) ferry::mpi::send(blob, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) {
    EXPECT_TRUE(is_whole(ferry::mpi::recv<Blob>(0, 0, MPI_COMM_WORLD)));
  }
}

/// Opens a copy of the sample's message after `change(bytes, archive_trailer)`.
template <class Change>
std::string outcome_after(const Change& change) {
  using namespace ferry::detail;
  const sample original;
  archive_writer sent(root_object(original.model), fingerprint_of<Model>(), {});
  sent.fill();
  archive_trailer trailer = sent.trailer();
  const std::size_t size = trailer.archive_size();
  clone_memory received(size, trailer.alignment);
  std::memcpy(received.data(), sent.data(), size);
  change(received.data(), trailer);
  return test::outcome_of([&] { open_archive(std::move(received), size, fingerprint_of<Model>(), "rank 0"); });
}

TEST(Messages, AreCheckedBeforeAnythingIsWritten) {
  using ferry::detail::archive_trailer;
  const std::string refused = test::outcome(ferry::errc::type_mismatch, "Model");
  std::size_t checked = 0;
  EXPECT_EQ(outcome_after(
                [&](std::byte*, archive_trailer& trailer) { checked = trailer.archive_size() - trailer.image_size; }),
            "no error");
  for (std::size_t at = 0; at != checked; ++at) {
    EXPECT_EQ(outcome_after(
                  [&](std::byte* bytes, archive_trailer& trailer) { bytes[trailer.image_size + at] ^= std::byte{4}; }),
              refused);
  }

  // These have right digests.
  const auto resealed = [](auto change) {
    return outcome_after([&](std::byte* bytes, archive_trailer& trailer) {
      change(trailer, trailer.tables_in(bytes));
      trailer.seal(bytes);
    });
  };
  EXPECT_EQ(resealed([](auto& trailer, auto tables) { tables.pointers[0] = trailer.image_size - 7; }), refused);
  EXPECT_EQ(resealed([](auto& trailer, auto) { trailer.base += trailer.image_size; }), refused);
  EXPECT_EQ(resealed([](auto& trailer, auto) { trailer.root = trailer.image_size; }), refused);
  EXPECT_EQ(resealed([](auto& trailer, auto) { trailer.alignment -= 8; }), refused);
  EXPECT_EQ(resealed([](auto& trailer, auto tables) { tables.code_slots[0] = trailer.image_size; }), refused);
  EXPECT_EQ(resealed([](auto&, auto tables) { --tables.code[0].in_writer; }), refused);
  EXPECT_EQ(resealed([](auto&, auto tables) { ++tables.code[0].name.build; }), refused);
  EXPECT_EQ(resealed([](auto&, auto tables) { tables.code[0].name.offset += std::size_t{1} << 40U; }), refused);
}

TEST(Send, AMessageThatDidNotFitCanBeReceivedLater) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer cannot run with little address space";
#endif
  constexpr std::size_t size = 64 << 20;
  if (rank == 0) ferry::mpi::send(std::vector<char>(size, 'x'), 1, 0, MPI_COMM_WORLD);
  if (rank != 1) return;
  const auto receive = [] { return ferry::mpi::recv<std::vector<char>>(0, MPI_ANY_TAG, MPI_COMM_WORLD); };
  MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit tight{pages * getpagesize() + size / 2, usual.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  EXPECT_FERRY_ERROR(out_of_memory, "", receive());
  setrlimit(RLIMIT_AS, &usual);
  EXPECT_EQ(*receive(), std::vector<char>(size, 'x'));
}

TEST(Code, IsFoundInItsOwnModuleAmongOthersThatLookAlike) {
  std::vector<ferry::detail::address> functions;
  std::vector<ferry::detail::code_name> names;
  std::vector<void*> modules;
  for (const char* path : {ADDING_MODULE, SAME_ADDING_MODULE, SUBTRACTING_MODULE}) {
    modules.push_back(dlopen(path, RTLD_NOW));
    ASSERT_NE(modules.back(), nullptr) << path;
    functions.push_back(test::address(dlsym(modules.back(), "combine")));
    names.push_back(ferry::detail::name_code(functions.back()).value());
  }
  ASSERT_EQ(names[0].headers, names[2].headers);
  for (const int index : {0, 1, 2}) EXPECT_EQ(ferry::detail::find_code(names[index]), functions[index]);
  dlclose(modules[2]);
  EXPECT_EQ(ferry::detail::find_code(names[2]), std::nullopt);
  dlclose(modules[1]);
  EXPECT_EQ(ferry::detail::find_code(names[1]), functions[0]);
  dlclose(modules[0]);
}

template <class Sent, class Expected>
std::string message_when_received_as() {
  using namespace ferry::detail;
  const Sent original{};
  archive_writer sent(root_object(original), fingerprint_of<Sent>(), {});
  sent.fill();
  const std::size_t size = sent.trailer().archive_size();
  return test::message_of([&] { open_archive(std::move(sent).keep().memory, size, fingerprint_of<Expected>(), "it"); });
}

#define EXPECT_DIFFERENT(Root, Culprit)                                  \
  EXPECT_EQ((message_when_received_as<earlier::Root, ::model::Root>()),  \
            "model::" #Root ": it defines or describes model::" #Culprit \
            " differently; run the same program on every rank")

TEST(Types, AreComparedWhereverTheRootCanReachThem) {
  EXPECT_DIFFERENT(ByVector, Cell);
  EXPECT_DIFFERENT(ByTable, Cell);
  EXPECT_DIFFERENT(ByCast, Cell);
  EXPECT_DIFFERENT(ByCustom, Cell);
  EXPECT_DIFFERENT(ByBase, Cell);
  EXPECT_DIFFERENT(ByCycle, Cell);
  EXPECT_DIFFERENT(ByDerived, Cell);
  EXPECT_DIFFERENT(Reordered, Reordered);
  EXPECT_DIFFERENT(Reruled, Reruled);
}

TEST(Types, ThatDoNotTravelAreNotCompared) {
  using ferry::detail::fingerprint_of;
  EXPECT_TRUE(std::ranges::equal(fingerprint_of<earlier::Unaffected>().digests(),
                                 fingerprint_of<::model::Unaffected>().digests()));
}

std::string outcome_before_init;

TEST(Messages, NeedMpiToBeRunning) { EXPECT_EQ(outcome_before_init, test::outcome(ferry::errc::mpi, "")); }

}  // namespace

int main(int argc, char** argv) {
  outcome_before_init = test::outcome_of([] { ferry::mpi::send(1, 0, 0, MPI_COMM_WORLD); });
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 3) {
    std::fputs("run this with mpirun -n 3\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  GTEST_FLAG_SET(brief, rank != 0);
  testing::InitGoogleTest(&argc, argv);
  const int result = RUN_ALL_TESTS();
  MPI_Finalize();
  return result;
}
