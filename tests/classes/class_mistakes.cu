// Containers and classes that cannot travel.
#include <ferry/detail/launch/reachable.hpp>
#include <ferry/ferry.hpp>

#include <list>
#include <map>
#include <memory>
#include <memory_resource>
#include <string>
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
HOLDER(Bits, std::vector<bool>);                      // error: Bits: maps, sets, lists, deques, shared_ptr
HOLDER(Map, std::map<int, int>);                      // error: hold a vector (sorted pairs for a map, char for bool)
HOLDER(Lists, std::vector<std::list<int>>);           // error: Lists: maps, sets, lists
HOLDER(Shared, std::shared_ptr<int>);                 // error: Shared: maps, sets, lists, deques, shared_ptr
HOLDER(Pooled, std::pmr::vector<int>);                // error: Pooled: a container whose allocator or deleter has state
HOLDER(Freed, std::unique_ptr<int, void (*)(int*)>);  // error: Freed: a container whose allocator or deleter has state
HOLDER(Uncounted, std::unique_ptr<int[]>);            // error: Uncounted: a pointer needs a rule
HOLDER(Bare, std::vector<int*>);                      // error: Bare: an array of pointers needs an element rule
HOLDER(Tied, std::pair<int&, int>);                   // error: Tied: a reference member cannot be listed

struct Forgetful {
  std::vector<int> listed;
  std::string forgotten;
};
FERRY_DESCRIBE(Forgetful, listed);  // error: Forgetful holds a pointer that its description does not list
template void send(Forgetful&);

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

struct Names {
  std::string* names;
};
FERRY_DESCRIBE(Names, (names, array(0).capacity(8)));  // error: elements that hold a vtable or a string
template void send(Names&);

// This is what launch() and symbol.write() ask of a value.
struct Arguments {
  std::pair<int, Shape> shapes[2];
};
void pass(const Arguments& value) {
  ferry::detail::require_reachable_in(&value, 1, {});  // error: would carry the host's vtable pointer to the GPU
}

struct Index : std::map<int, int> {};
FERRY_DESCRIBE(Index, FERRY_BASE(std::map<int, int>));  // error: Index: maps, sets, lists
template void send(Index&);

struct Undescribed {
  virtual ~Undescribed() = default;
};
template void send(Undescribed&);  // error: a reachable class has members that cannot be enumerated, and no description
#endif
