// Types that need a description and have none. The errors must name the type and the member, which nvcc spells in a
// way of its own.
#include <ferry/ferry.hpp>

#include <functional>
#include <vector>

// clang-format off
template <class T> void use(T& object) { ferry::mirror m(object, {}); }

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
#endif
