// The snippets of docs/mirrors.md and docs/errors.md that need no GPU.
#include "support/on_device.hpp"

#include <cstdio>
#include <string>
#include <vector>

struct Layer {
  int n;
  float* weights;
};
struct Model {
  int depth;
  Layer* layers;
  double rate;
};

FERRY_DESCRIBE(Layer, (weights, array(self.n)));
FERRY_DESCRIBE(Model, (layers, array(self.depth)));

namespace {

class Mirrors : public testing::Test {
 protected:
  std::vector<float> first = std::vector<float>(100, 1);
  std::vector<float> second = std::vector<float>(100, 2);
  Layer layers[2] = {{100, first.data()}, {100, second.data()}};
  Model model{2, layers, 0.5};
  ferry::options settings{.device = ferry::host};
};

TEST_F(Mirrors, ARootMayBeAPointerWithARule) {
  float* rows[] = {first.data(), second.data()};
  const int height = 2;
  const int width = 100;
  ferry::mirror m(rows, ferry::array(height, ferry::array(width)), settings);
  float** on_device = m.get();
  EXPECT_EQ(on_device[1], m.translate(second.data()));
  EXPECT_EQ(on_device[1][99], 2);
}

TEST_F(Mirrors, PartsTravelAlone) {
  ferry::mirror m(model, settings);
  Model& image = *m.get();
  image.layers[0].weights[9] = image.layers[0].weights[10] = image.layers[1].weights[99] = 7;

  model.rate = 0.25;
  m.push(model.rate);                   // one member
  m.pull(model.layers[1].weights);      // a pointer, and all that it leads to
  m.pull(model.layers[0].weights, 10);  // the first ten elements

  EXPECT_EQ(image.rate, 0.25);
  EXPECT_EQ(second[99], 7);
  EXPECT_EQ(first[9], 7);
  EXPECT_EQ(first[10], 1);
}

TEST_F(Mirrors, APushTakesInNewMemory) {
  ferry::mirror m(model, settings);
  std::vector<float> wider(500, 3);
  model.layers[0] = {500, wider.data()};
  const std::uint64_t generation = m.generation();
  m.push();
  EXPECT_NE(m.generation(), generation);
  EXPECT_EQ(m.get()->layers[0].weights[499], 3);
}

TEST_F(Mirrors, LimitsCapWhatFerryTakes) {
  ferry::set_limits({.threads = 4, .staging_bytes = 8 << 20});
  EXPECT_EQ(ferry::get_limits().staging_bytes, 8U << 20);
  ferry::mirror m(model, settings);
  ferry::release_caches();
  m.get()->rate = 1;
  m.pull();
  EXPECT_EQ(model.rate, 1);
  ferry::set_limits({});
}

TEST_F(Mirrors, AnErrorNamesTheMember) {
  testing::internal::CaptureStderr();
  model.layers[1].n = -1;
  try {
    ferry::mirror m(model, settings);
  } catch (const ferry::error& failure) {
    std::fprintf(stderr, "%s: %s\n", ferry::to_string(failure.code()), failure.what());
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "bad_count: Model.layers[1].weights: the count is -1; it must not be negative\n");
}

}  // namespace
