// Containers and classes that cannot travel.
#include <ferry/detail/launch/reachable.hpp>
#include <ferry/ferry.hpp>

#include <any>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <variant>
#include <vector>

template <class T>
void send(T& object) {
  ferry::mirror m(object);
}

#define HOLDER(Name, ...)       \
  struct Name {                 \
    __VA_ARGS__ member;         \
  };                            \
  FERRY_DESCRIBE(Name, member); \
  template void send(Name&)

struct Shape {
  virtual ~Shape() = default;
  int* id;
};
FERRY_DESCRIBE(Shape, (id, one()));

HOLDER(Fine, std::vector<std::unique_ptr<int>>);

#if MISTAKES
template <class T>
struct Handle {
  T* raw;
  Handle(std::nullptr_t = nullptr);
  explicit operator bool() const;
  bool operator==(const Handle&) const = default;
};
struct Release {
  using pointer = Handle<int>;
  void operator()(pointer) const;
};
struct Hidden;

HOLDER(Called, std::vector<std::function<void()>>);  // error: Called: std::function and std::any hide their type
HOLDER(Boxed, std::map<int, std::any>);              // error: Boxed: std::function and std::any hide their type
HOLDER(Running, std::thread);                        // error: Running: a mutex, stream, thread
HOLDER(Handled, std::unique_ptr<int, Release>);      // error: Handled: an allocator or deleter whose pointer type
HOLDER(Sorted, std::set<int, bool (*)(int, int)>);   // error: Sorted: a comparison or hash that is a function
HOLDER(Private, std::shared_ptr<Hidden>);            // error: Private: the pointer is to void, a function or an
HOLDER(Mapped, std::map<int, int*>);                 // error: Mapped: an array of pointers needs an element rule
HOLDER(Varied, std::list<std::variant<int, int*>>);  // error: Varied: an array of pointers needs an element rule
HOLDER(Uncounted, std::unique_ptr<int[]>);           // error: Uncounted: a pointer needs a rule
HOLDER(Bare, std::vector<int*>);                     // error: Bare: an array of pointers needs an element rule
HOLDER(Tied, std::pair<int&, int>);                  // error: Tied: a pair or tuple of references cannot travel

#ifdef __CUDACC__
__host__ __device__
#endif
    inline double
    wide(double x) {
  return x;
}
struct Callback {
  float (*call)(float);
};
FERRY_DESCRIBE(Callback, (call, function<wide>()));
template void send(Callback&);  // error: Callback: function<>() must list functions of the member's own type

struct Circle : Shape {};
struct Stranger {
  virtual ~Stranger() = default;
};
FERRY_DESCRIBE(Circle);  // error: leaves out an entry of its base's; add FERRY_BASE(Base)
FERRY_DESCRIBE(Stranger);
FERRY_DERIVED(Shape, Circle, Stranger);  // error: FERRY_DERIVED lists a class that is not derived from its first
template void send(Shape&);

struct Body : Shape {};
struct Mesh : Body {
  std::vector<int> faces;
};
FERRY_DESCRIBE(Body, FERRY_BASE(Shape));
FERRY_DESCRIBE(Mesh, faces);  // error: leaves out an entry of its base's; add FERRY_BASE(Base)
FERRY_DERIVED(Body, Mesh);
template void send(Body&);

struct Slot {
  Shape shapes[2];
};
struct Pool {
  Slot* slots;
};
FERRY_DESCRIBE(Slot, shapes);
FERRY_DESCRIBE(Pool, (slots, array(0).capacity(8)));  // error: .capacity() does not fit elements that hold a vtable
template void send(Pool&);

// This is what launch() and symbol.write() ask of a value.
struct Arguments {
  std::pair<int, Shape> shapes[2];
};
void pass(const Arguments& value) {
  ferry::detail::require_reachable_in(&value, 1, {});  // error: would carry the host's vtable pointer to the GPU
}

struct Index : std::map<int, int*> {
  int n;
};
FERRY_DESCRIBE(Index, FERRY_BASE(std::map<int, int*>));  // error: Index: an array of pointers needs an element rule
template void send(Index&);

struct Counted {
  int n;
  std::map<int, int*> rows;
};
FERRY_DESCRIBE(Counted, (rows, each(array(self.n))));  // error: Counted: each() on a list, deque, set or map takes no
template void send(Counted&);

struct Results {
  std::list<int> values;
};
FERRY_DESCRIBE(Results, (values, nested().out()));  // error: Results: .out() does not fit a list, set or map
template void send(Results&);

void search(std::set<std::weak_ptr<int>, std::owner_less<>>& watched, std::weak_ptr<int> key) {
  ferry::find(watched, key);  // error: owner_less compares the addresses of reference counts
}

struct Undescribed {
  virtual ~Undescribed() = default;
};
template void send(Undescribed&);  // error: a reachable class has members that cannot be enumerated, and no description
#endif
