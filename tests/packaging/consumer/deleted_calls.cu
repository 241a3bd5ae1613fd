// Each way in which device code can reach a host function with no word from nvcc. The check must name each marked line.
#include <ferry/ferry.hpp>

#include <algorithm>
#include <map>

int on_host(int number);

constexpr int from_kernel(int number) { return number > 0 ? on_host(number) : 0; }   // deleted
constexpr int from_virtual(int number) { return number > 0 ? on_host(number) : 0; }  // deleted
constexpr int from_table(int number) { return number > 0 ? on_host(number) : 0; }    // deleted
constexpr int from_host(int number) { return number > 0 ? on_host(number) : 0; }

constexpr int throws(int number) {
  if (number < 0) throw number;  // deleted
  return number;
}

struct HostOrder {
  bool operator()(int left, int right) const { return on_host(left) < right; }
};

struct Shape {
  __host__ __device__ virtual int area() const { return from_virtual(side); }
  virtual ~Shape() = default;  // reaches the map's, but kernels destroy no mirrored object
  int side = 0;
  std::map<int, int> notes;
};
FERRY_DESCRIBE(Shape, (notes, skip()));

__host__ __device__ int step(int number) { return from_table(number); }
struct Layer {
  int (*next)(int);
};
FERRY_DESCRIBE(Layer, (next, function<step>()));

__global__ void kernel(int* numbers, const Shape* shape, const Layer* layer) {
  numbers[0] = from_kernel(numbers[0]) + throws(numbers[1]) + shape->area() + layer->next(numbers[2]);
  numbers[1] = *std::max_element(numbers, numbers + 4, HostOrder{});  // deleted
}

int host_caller() { return from_host(1); }
