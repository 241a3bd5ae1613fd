// The recipes of docs/describing.md. Each is mirrored to the host device and read there.
#include "support/on_device.hpp"

#include <cstdio>
#include <span>
#include <vector>

struct Cell {
  int n;
  float* weights;
  Cell* neighbour;
};
struct Mesh {
  int count;
  Cell* cells;
  FILE* log;
  double dt;
};

FERRY_DESCRIBE(Cell, (weights, array(self.n)), (neighbour, link()));
FERRY_DESCRIBE(Mesh, (cells, array(self.count)), (log, skip()));

struct Jagged {
  int count;
  int* lengths;
  float** rows;
};
FERRY_DESCRIBE(Jagged, (lengths, array(self.count)),
               (rows, array(self.count, [&](std::size_t i) { return array(self.lengths[i]); })));

struct Volume {
  int nx, ny, nz;
  double*** at;
};
FERRY_DESCRIBE(Volume, (at, array(self.nx, array(self.ny, array(self.nz)))));

struct Command {
  const char* name;
  char** arguments;  // ends with a null pointer
};
FERRY_DESCRIBE(Command, (name, c_string()), (arguments, until([](const char* a) { return !a; }, c_string())));

struct Node {
  int key;
  Node* children[2];
  Node* parent;
};
FERRY_DESCRIBE(Node, (children, each(one())), (parent, link()));

struct Item {
  int value;
  Item* next;
};
struct Pool {
  int used, room;
  Item* items;
  Item* head;
};
FERRY_DESCRIBE(Item, (next, link()));
FERRY_DESCRIBE(Pool, (items, array(self.used).capacity(self.room)), (head, link()));

struct Value {
  enum { is_number, is_text, is_list } tag;
  int length;
  union {
    double number;
    char* text;
    Value* list;
  };
};
FERRY_DESCRIBE(Value, (text, custom([&](auto follow, auto&) {
                         if (self.tag == Value::is_text) follow(self.text, c_string());
                         if (self.tag == Value::is_list) follow(self.list, array(self.length));
                       })));

struct Column {
  bool holds_cells;
  int n;
  void* data;
  std::size_t note_size;
  void* note;
};
FERRY_DESCRIBE(Column, (data, when(self.holds_cells, as<Cell>(array(self.n)), as<float>(array(self.n)))),
               (note, bytes(self.note_size)));

struct Particle {
  float* position;
};
struct Swarm {
  int count, dimensions;
  Particle* particles;
};
FERRY_DESCRIBE(Particle, (position, array(outer<Swarm>().dimensions)));
FERRY_DESCRIBE(Swarm, (particles, array(self.count)));

struct Packet {
  int n;
  int payload[1];
};
FERRY_DESCRIBE(Packet, (payload, trailing(self.n)));

#define FIELDS(X) X(density) X(pressure) X(energy)
#define DECLARE(name) double* name;
#define ENTRY(name) (name, array(self.n)),

struct State {
  int n;
  FIELDS(DECLARE)
};
FERRY_DESCRIBE(State, FIELDS(ENTRY));

template <class T, int Halo>
struct Strip {
  int n;
  T* data;
};
FERRY_DESCRIBE_TEMPLATE((class T, int Halo), (Strip<T, Halo>), (data, array(self.n + Halo)));

namespace vendor {
struct Point {
  Point(float a, float b) : x(a), y(b) {}
  float x, y;
};
struct Curve {
  int n;
  Point* points;
  void* user_data;
  void (*on_change)(Curve*);
};
}  // namespace vendor

FERRY_DESCRIBE(vendor::Curve, (points, array(self.n)), FERRY_SKIP_REST);

class Samples {
 public:
  explicit Samples(std::span<float> all) : size_(all.size()), data_(all.data()) {}
  [[nodiscard]] const float& back() const { return data_[size_ - 1]; }

 private:
  FERRY_FRIEND;
  std::size_t size_;
  float* data_;
};
FERRY_DESCRIBE(Samples, (data_, array(self.size_)));

struct Filter {
  int n;
  float *input, *output, *work;
};
FERRY_DESCRIBE(Filter, (input, array(self.n).in()), (output, array(self.n).out()),
               (work, array(2 * self.n).scratch().aligned(128)));

namespace {

const ferry::options on_host{.device = ferry::host};

/// The image has a copy of its own of the host's object.
template <class T>
bool copied(const T* image, const T* host) {
  return image != host && *image == *host;
}

TEST(Recipe, ArraysAndLinks) {
  float weights[] = {1, 2};
  Cell cells[] = {{2, weights, &cells[1]}, {0, nullptr, &cells[0]}};
  Mesh mesh{2, cells, stdout, 0.5};
  const ferry::mirror m(mesh, on_host);
  EXPECT_TRUE(copied(&m.get()->cells[1].neighbour->weights[1], &weights[1]));
  EXPECT_EQ(m.get()->log, nullptr);
}

TEST(Recipe, JaggedRows) {
  float a[] = {1};
  float b[] = {2, 3, 4};
  float* rows[] = {a, b};
  int lengths[] = {1, 3};
  Jagged jagged{2, lengths, rows};
  const ferry::mirror m(jagged, on_host);
  EXPECT_TRUE(copied(&m.get()->rows[1][2], &b[2]));
}

TEST(Recipe, TablesIntoOneBlock) {
  double values[] = {0, 1, 2, 3, 4, 5, 6, 7};
  double* rows[] = {values, values + 2, values + 4, values + 6};
  double** planes[] = {rows, rows + 2};
  Volume volume{2, 2, 2, planes};
  const ferry::mirror m(volume, on_host);
  EXPECT_TRUE(copied(&m.get()->at[1][1][1], &values[7]));
  EXPECT_EQ(&m.get()->at[1][1][1], m.get()->at[0][0] + 7);
}

TEST(Recipe, Strings) {
  char word[] = "-l";
  char* arguments[] = {word, nullptr};
  Command command{"ls", arguments};
  ferry::mirror m(command, on_host);
  EXPECT_STREQ(m.get()->name, "ls");
  EXPECT_EQ(m.get()->arguments[1], nullptr);
  m.get()->arguments[0][1] = 'a';
  EXPECT_STREQ(word, "-l");
  m.pull();
  EXPECT_STREQ(word, "-a");
}

TEST(Recipe, Trees) {
  Node top{1, {}, nullptr};
  Node leaf{2, {}, &top};
  top.children[1] = &leaf;
  const ferry::mirror m(top, on_host);
  EXPECT_TRUE(copied(&m.get()->children[1]->key, &leaf.key));
  EXPECT_EQ(m.get()->children[1]->parent, m.get());
}

TEST(Recipe, APoolThatGrowsOnTheDevice) {
  Item items[3] = {{1, nullptr}};
  Pool pool{1, 3, items, items};
  ferry::mirror m(pool, on_host);
  Pool& image = *m.get();
  image.items[1] = {2, image.head};
  image.head = &image.items[image.used++];
  m.pull();
  EXPECT_EQ(pool.used, 2);
  EXPECT_EQ(pool.head, &items[1]);
  EXPECT_EQ(pool.head->next, &items[0]);
}

TEST(Recipe, TaggedUnions) {
  char text[] = "hi";
  Value parts[] = {{Value::is_number, 0, {.number = 2.5}}, {Value::is_text, 0, {.text = text}}};
  Value value{Value::is_list, 2, {.list = parts}};
  const ferry::mirror m(value, on_host);
  EXPECT_TRUE(copied(&m.get()->list[0].number, &parts[0].number));
  EXPECT_TRUE(copied(&m.get()->list[1].text[1], &text[1]));
}

TEST(Recipe, VoidPointers) {
  float numbers[] = {1, 2};
  Cell cell{2, numbers, nullptr};
  char note[] = "abc";
  Column columns[] = {{true, 1, &cell, 0, nullptr}, {false, 2, numbers, 4, note}};
  const ferry::mirror m(columns, ferry::array(2), on_host);
  EXPECT_TRUE(copied(static_cast<float*>(m.get()[1].data) + 1, &numbers[1]));
  EXPECT_EQ(static_cast<Cell*>(m.get()[0].data)->weights, m.get()[1].data);
  EXPECT_TRUE(copied(static_cast<char*>(m.get()[1].note) + 2, &note[2]));
}

TEST(Recipe, LengthsHeldElsewhere) {
  float position[] = {1, 2, 3};
  Particle particle{position};
  Swarm swarm{1, 3, &particle};
  const ferry::mirror whole(swarm, on_host);
  EXPECT_TRUE(copied(&whole.get()->particles[0].position[2], &position[2]));

  ferry::mirror m(particle, {.device = ferry::host, .context = ferry::with(swarm)});
  EXPECT_TRUE(copied(&m.get()->position[2], &position[2]));
}

TEST(Recipe, FlexibleArrays) {
  std::vector<int> storage{3, 10, 20, 30};
  const ferry::mirror m(*reinterpret_cast<Packet*>(storage.data()), on_host);
  EXPECT_TRUE(copied(reinterpret_cast<int*>(m.get()) + 3, &storage[3]));
}

TEST(Recipe, XMacros) {
  double values[] = {1, 2, 3};
  State state{1, &values[0], &values[1], &values[2]};
  const ferry::mirror m(state, on_host);
  EXPECT_TRUE(copied(m.get()->density, state.density));
  EXPECT_TRUE(copied(m.get()->energy, state.energy));
}

TEST(Recipe, Templates) {
  short data[] = {1, 2, 3, 4};
  Strip<short, 2> strip{2, data};
  const ferry::mirror m(strip, on_host);
  EXPECT_TRUE(copied(&m.get()->data[3], &data[3]));
}

TEST(Recipe, ThirdPartyHeaders) {
  vendor::Point points[] = {{1, 2}, {3, 4}};
  vendor::Curve curve{2, points, stdout, [](vendor::Curve*) {}};
  const ferry::mirror m(curve, on_host);
  EXPECT_TRUE(copied(&m.get()->points[1].y, &points[1].y));
  EXPECT_EQ(m.get()->user_data, nullptr);
  EXPECT_EQ(m.get()->on_change, nullptr);
}

TEST(Recipe, PrivateMembers) {
  float values[] = {1, 2};
  Samples samples(values);
  const ferry::mirror m(samples, on_host);
  EXPECT_TRUE(copied(&m.get()->back(), &values[1]));
}

TEST(Recipe, Directions) {
  float input[] = {1};
  float output[] = {9};
  Filter filter{1, input, output, nullptr};
  ferry::mirror m(filter, on_host);
  Filter& image = *m.get();
  EXPECT_EQ(image.output[0], 0);
  EXPECT_EQ(image.work[1], 0);
  EXPECT_EQ(test::address(m.target(filter.work)) % 128, 0U);
  image.input[0] = image.output[0] = 5;
  m.pull();
  EXPECT_EQ(input[0], 1);
  EXPECT_EQ(output[0], 5);
  EXPECT_EQ(filter.work, nullptr);
}

}  // namespace
