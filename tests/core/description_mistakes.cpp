// Each mistake in a description that must not compile, with the message that it must give.
#include <ferry/ferry.hpp>

#include <array>

// clang-format off
struct Fine { int n; float* w; };
FERRY_DESCRIBE(Fine, (w, array(self.n)));

template <class T> void use(T& object) { ferry::mirror m(object, {}); }
template void use(Fine&);

#if MISTAKES
#define MISTAKE(Type, ...) FERRY_DESCRIBE(Type, __VA_ARGS__); template void use(Type&)

struct Forgot { float* w; int* forgotten; };
MISTAKE(Forgot, (w, one()));  // error: ferry: Forgot holds a pointer that its description does not list
struct ForgotDeep { float* w; struct { struct { int* p[2]; } b; } a; };
MISTAKE(ForgotDeep, (w, one()));  // error: ferry: ForgotDeep holds a pointer that its description does not list
struct ForgotNested { Fine inner; };
MISTAKE(ForgotNested);  // error: ferry: ForgotNested holds a pointer that its description does not list
struct ForgotBase : Fine { int* v; };
MISTAKE(ForgotBase, (v, one()));  // error: ferry: ForgotBase holds a pointer that its description does not list
struct ForgotBesideUnion { int* a; union { int* p; int* q; }; };
MISTAKE(ForgotBesideUnion, (p, skip()), (q, skip()));  // error: ferry: ForgotBesideUnion holds a
struct Twice { float* w; int* v; };
MISTAKE(Twice, (w, one()), (w, one()));  // error: ferry: Twice: w is listed twice

struct NotPointer { int n; };
MISTAKE(NotPointer, (n, array(2)));  // error: ferry: NotPointer: a pointer's rule was given to a member that is not a pointer
// error: ferry: NotPointer: the rule that does not fit is n's
struct Bare { float* w; };
MISTAKE(Bare, w);  // error: ferry: Bare: a pointer needs a rule
struct Void { void* p; };
MISTAKE(Void, (p, array(2)));  // error: ferry: Void: the pointer is to void
struct Rows { float** rows; };
MISTAKE(Rows, (rows, array(2)));  // error: ferry: Rows: an array of pointers needs an element rule
struct FixedRows { float* rows[4]; };
MISTAKE(FixedRows, rows);  // error: ferry: FixedRows: an array of pointers needs an element rule
struct Text { float* w; };
MISTAKE(Text, (w, c_string()));  // error: ferry: Text: c_string() fits only a pointer to characters
struct Each { float** w; };
MISTAKE(Each, (w, each(one())));  // error: ferry: Each: each() fits only a C array or a container
struct Trailing { float w[4]; };
MISTAKE(Trailing, (w, trailing(4)));  // error: ferry: Trailing: trailing() fits only
struct Uncalled { float* w; };
MISTAKE(Uncalled, (w, one));  // error: ferry: Uncalled: expected a rule
struct Out { Fine* items; };
MISTAKE(Out, (items, array(2).out()));  // error: ferry: Out: .out() fits only pointer-free elements
struct Scratch { Fine* items; };
MISTAKE(Scratch, (items, array(2).scratch()));  // error: ferry: Scratch: .scratch() fits only pointer-free elements
struct Both { float* w; };
MISTAKE(Both, (w, array(2).in().out()));  // error: ferry: Both: the modifier does not fit

union Choice { int i; float f; };
struct HoldsUnion { float* w; Choice choice; };
MISTAKE(HoldsUnion, (w, one()));  // error: ferry: HoldsUnion holds a union, or a class
template void use(Choice&);  // error: ferry: a reachable union has no description
// error: <Choice>
class Closed { int hidden_; public: Closed(); };
struct LeadsToClass { Closed* closed; };
MISTAKE(LeadsToClass, (closed, one()));  // error: ferry: a reachable class has members that cannot be enumerated
// error: <Closed>
struct Undescribed { float* w; };
template void use(Undescribed&);  // error: ferry: a reachable struct holds a pointer
// error: <Undescribed>

void misuse(Fine fine, Fine other) {
  ferry::mirror temporary(Fine{});  // error: ferry: a temporary cannot be mirrored
  ferry::with(Fine{});  // error: ferry: with() keeps references
  ferry::with(fine, other);  // error: ferry: with() was given two objects of one type
}
#endif
