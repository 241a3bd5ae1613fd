// FERRY_HIDDEN, on a library whose classes cannot be edited.
#include "support/on_device.hpp"

#include <Eigen/Core>

#include <vector>

struct Model {
  Eigen::MatrixXf weights;
  Eigen::VectorXd bias;
  Eigen::Matrix3f rotation;
  std::vector<Eigen::Vector3f> points;
};

FERRY_DESCRIBE(Eigen::MatrixXf, FERRY_HIDDEN(self.data(), array(self.size())));

template <class M>
concept EigenOnHeap = std::is_base_of_v<Eigen::PlainObjectBase<M>, M> && M::MaxSizeAtCompileTime == Eigen::Dynamic;

FERRY_DESCRIBE_TEMPLATE((EigenOnHeap M), M, FERRY_HIDDEN(self.data(), array(self.size())));

// A fixed-size type needs no description, but may have one.
FERRY_DESCRIBE(Eigen::Vector4d);
static_assert(ferry::detail::plain<Eigen::Array33f> && !ferry::detail::plain<Eigen::ArrayXf>);

/// It stores no pointer equal to the one that it hands out.
class Offset {
 public:
  explicit Offset(int* first) : first_(first) {}
  [[nodiscard]] int* second() const { return first_ + 1; }

 private:
  int* first_;
};
struct Owner {
  Offset offset;
};
FERRY_DESCRIBE(Offset, FERRY_HIDDEN(self.second(), one()));
FERRY_DESCRIBE(Owner, offset);

class Tally {
 public:
  [[nodiscard]] int* bins() const { return bins_; }
  long hits = 0;

 private:
  int* bins_ = nullptr;
};
FERRY_DESCRIBE(Tally, FERRY_HIDDEN(self.bins(), one()));

DEVICE_TEST(Eigen, KernelsReadAndWriteCoefficients) {
  Model model{Eigen::MatrixXf(2, 3), Eigen::VectorXd::Constant(2, 0.5), 2 * Eigen::Matrix3f::Identity(), {{1, 2, 3}}};
  model.weights << 1, 2, 3, 4, 5, 6;
  const float* const storage = model.weights.data();
  ferry::mirror m(model, {.device = device});
  model.weights.setZero();
  test::run(device, m.get(), [] HD(Model * d) {
    d->points[0] = d->rotation * d->points[0];
    for (Eigen::Index row = 0; row != d->weights.rows(); ++row) {
      for (Eigen::Index column = 0; column != d->weights.cols(); ++column) {
        d->bias[row] += d->weights(row, column)++ * d->points[0][column];
      }
    }
  });
  m.pull();
  EXPECT_EQ(model.bias[0], 28.5);
  EXPECT_EQ(model.bias[1], 64.5);
  EXPECT_EQ(model.weights(1, 2), 7);
  EXPECT_EQ(model.weights.data(), storage);
  EXPECT_EQ(model.points[0][2], 6);

  model.weights.resize(40, 40);
  EXPECT_FERRY_ERROR(shape_changed, "Model.weights", m.pull());
}

DEVICE_TEST(Eigen, PullNoticesAMatrixThatTheHostEmptiedOrFilled) {
  Model model{Eigen::MatrixXf::Ones(4, 4), {}, Eigen::Matrix3f::Zero(), {{1, 2, 3}}};
  ferry::mirror m(model, {.device = device});
  model.bias.setOnes(2);
  EXPECT_FERRY_ERROR(shape_changed, "Model.bias", m.pull());
  EXPECT_EQ(model.bias.size(), 2);
  model.bias.resize(0);

  m.pull(model.weights);
  m.pull(model.points);
  model.weights.resize(0, 0);
  EXPECT_FERRY_ERROR(shape_changed, "Model.weights", m.pull());
  EXPECT_FERRY_ERROR(shape_changed, "Model.weights", m.pull(model.weights));
  m.push();
  m.pull();
  EXPECT_EQ(model.weights.data(), nullptr);
}

TEST(Eigen, PushingAnotherMemberDoesNotExcuseAMatrixThatTheHostEmptied) {
  Model model{Eigen::MatrixXf::Ones(4, 4), {}, Eigen::Matrix3f::Zero(), {}};
  ferry::mirror m(model, {.device = ferry::host});
  model.weights.resize(0, 0);
  m.push(model.rotation);
  EXPECT_FERRY_ERROR(shape_changed, "Model.weights", m.pull());
  EXPECT_EQ(model.weights.data(), nullptr);
}

DEVICE_TEST(Eigen, AsRootsAndElements) {
  using Table = Eigen::Array<int, Eigen::Dynamic, 2, Eigen::RowMajor>;
  std::vector<Table> tables{Table::Constant(3, 2, 4), Table()};
  ferry::mirror m(tables, {.device = device});
  test::run(device, m.get(), [] HD(std::vector<Table> * t) { (*t)[0](2, 1) += 1 + ((*t)[1].data() == nullptr); });
  m.pull();
  EXPECT_EQ(tables[0](2, 1), 6);

  Eigen::Vector4d fixed(1, 2, 3, 4);
  ferry::mirror lone(fixed, {.device = device});
  test::run(device, lone.get(), [] HD(Eigen::Vector4d * v) { (*v)[0] = v->sum(); });
  lone.pull();
  EXPECT_EQ(fixed[0], 10);
}

DEVICE_TEST(Hidden, ZerosBesideANullPointerStayData) {
  Tally tally;
  ferry::mirror m(tally, {.device = device});
  test::run(device, m.get(), [] HD(Tally * t) { t->hits = 5; });
  m.pull();
  EXPECT_EQ(tally.hits, 5);
  tally.hits = 0;
  m.pull();
  EXPECT_EQ(tally.hits, 5);
}

TEST(Hidden, APointerThatIsNotStoredIsAnError) {
  int numbers[2] = {};
  Owner owner{Offset(numbers)};
  EXPECT_FERRY_ERROR(bad_pointer, "Owner.offset", ferry::mirror m(owner, {.device = ferry::host}));
}
