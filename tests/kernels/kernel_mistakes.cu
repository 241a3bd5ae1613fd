#include <ferry/cuda.cuh>

#include <vector>

struct Point {
  double x, y;
};
struct Owner {
  Owner(int);
  ~Owner();
};
struct Huge {
  char bytes[32765];
};
struct Shape {
  virtual int sides();
};
struct Base {};
struct Virtual : virtual Base {};
FERRY_DESCRIBE(Virtual);

__device__ float scale;
__device__ Point point;
__device__ int numbers[4];
__device__ int* pointer;
__constant__ const int fixed = 1;

void move(Point*, int);
void refer(const Point&);
void own(Owner);
void enormous(Huge);
void guard(ferry::mutex);
void upcast(Base*);
void sum(float*);
void draw(Shape);

static_assert(!std::is_convertible_v<double, decltype(ferry::launch_config::grid)>);

void use(Point& p, const Point& constant, ferry::mirror<Point>& m, std::vector<float>& floats, int (&four)[4]) {
  ferry::launch({1, 1}, move, m, 1);
  ferry::launch({1, 1}, refer, ferry::in(constant));
  ferry::launch({1, 1}, sum, ferry::inout(floats.data(), ferry::array(floats.size())));
  ferry::symbol<scale>.write(1.0F);
  ferry::symbol<numbers>.read(four);
  ferry::mirror rooted(p, ferry::symbol<point>);

#if MISTAKES
  Huge huge{};
  int five[5] = {};
  int three[3] = {};
  const int frozen[4] = {};
  ferry::mutex lock;
  ferry::mirror<Virtual> derived;

  ferry::launch({1, 1}, move, m);                       // error: one argument for each
  ferry::launch({1, 1}, move, m, 1, 2);                 // error: one argument for each
  ferry::launch({1, 1}, enormous, huge);                // error: exceed CUDA's limit
  ferry::launch({1, 1}, move, p, 1);                    // error: does not convert to its kernel parameter
  ferry::launch({1, 1}, move, ferry::in(constant), 1);  // error: fits a parameter of type T*, T& or T
  ferry::launch({1, 1}, sum, ferry::in(floats));        // error: fits a parameter of type T*, T& or T
  ferry::launch({1, 1}, upcast, derived);               // error: fits a parameter of type T*, T& or T
  ferry::launch({1, 1}, refer, Point{});                // error: a reference parameter needs
  ferry::launch({1, 1}, own, 1);                        // error: destroyed before the kernel ends
  ferry::launch({1, 1}, draw, Shape{});                 // error: the host's vtable pointer
  ferry::launch({1, 1}, guard, lock);                   // error: a mutex passed by value

  ferry::symbol<scale>.write(1.0);             // error: the value's type is not the symbol's
  ferry::symbol<point>.read(huge);             // error: the value's type is not the symbol's
  ferry::symbol<pointer>.write(&frozen[0]);    // error: the value's type is not the symbol's
  ferry::symbol<numbers>.write(floats);        // error: the elements' type is not
  ferry::symbol<numbers>.write(&four[0]);      // error: the symbol is an array
  ferry::symbol<numbers>.write(three);         // error: the array's length is not the symbol's
  ferry::symbol<numbers>.read(five, 0);        // error: the array's length is not the symbol's
  ferry::symbol<numbers>.read(frozen);         // error: cannot fill what is const
  ferry::symbol<point>.read(Point{});          // error: into a temporary
  ferry::symbol<fixed>.write(2);               // error: a const symbol cannot be written
  ferry::mirror a(p, ferry::symbol<scale>);    // error: neither the root's nor a pointer to it
  ferry::mirror b(p, ferry::symbol<pointer>);  // error: must be a pointer to the root's type
#endif
}
