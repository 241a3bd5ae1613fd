// Types that need a description and have none. The errors must name the type and the member, which nvcc spells in a
// way of its own.
#include <ferry/ferry.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

// clang-format off
template <class T> void use(T& object) { ferry::mirror m(object, {}); }

struct Impl;
struct Skipping { std::mutex lock; std::shared_ptr<Impl> impl; union { long i; double f; }; };
FERRY_DESCRIBE(Skipping, (lock, skip()), (impl, skip()), (i, keep()));
template void use(Skipping&);

// As in GLM.
namespace glm {
template <int Length, class T> struct vec { using value_type = T; vec(); union { T x, r; }; union { T y, g; }; };
}
struct Textured { glm::vec<2, float> uv; };
template void use(Textured&);

#if MISTAKES
union Choice { long i; double f; };
template void use(Choice&);  // error: ferry: a reachable union has no description
// error: write_FERRY_DESCRIBE_for<Choice>

class Closed { int* hidden_; public: Closed(); };
template void use(Closed&);  // error: ferry: a reachable class has members that cannot be enumerated
// error: write_FERRY_DESCRIBE_for<Closed>
struct HoldsClosed { Closed closed; };
template void use(HoldsClosed&);  // error: write_FERRY_DESCRIBE_for_the_type_of<HoldsClosed, Closed

struct Inner { int n; double* lost; };
struct Outer { std::vector<int> fine; Inner inner[2]; };
template void use(Outer&);  // error: ferry: a reachable struct holds a raw pointer
// error: write_FERRY_DESCRIBE_with_a_rule_for<Inner, double

struct Cell { float* weights; };
template void use(Cell&);  // error: "weights"

struct Erased { std::function<void()> on_step; };
template void use(Erased&);  // error: write_FERRY_DESCRIBE_with_a_rule_or_skip_for<Erased, std::function
// error: std::function and std::any hide their type

struct Guarded { std::mutex lock; };
template void use(Guarded&);  // error: a mutex, stream, thread

struct Facade { std::shared_ptr<Impl> impl; };
template void use(Facade&);  // error: write_FERRY_DESCRIBE_with_a_rule_or_skip_for<Facade, std::shared_ptr<Impl>

struct Punned { union { long i; double f; }; };
template void use(Punned&);  // error: write_FERRY_DESCRIBE_with_keep_or_a_rule_for_a_member_of<Punned

struct Base { int id; };
struct Derived : Base { float* masses; };
template void use(Derived&);  // error: write_FERRY_DESCRIBE_with_a_rule_for<Derived, float
#endif
