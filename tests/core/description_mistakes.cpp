// Each mistake in a description that must not compile, with the message that it must give.
#include <ferry/ferry.hpp>

#include <any>

// clang-format off
struct Fine { int n; float* w; };
FERRY_DESCRIBE(Fine, (w, array(self.n)));

template <class T> void use(T& object) { ferry::mirror m(object, {}); }
template void use(Fine&);

#if MISTAKES
#define MISTAKE(Type, ...) FERRY_DESCRIBE(Type, __VA_ARGS__); template void use(Type&)

struct Forgot { float* w; int* forgotten; };
MISTAKE(Forgot, (w, one()));  // error: ferry: Forgot holds a pointer that its description does not list
struct ForgotSecond { float *w, *second_of_its_type; };
MISTAKE(ForgotSecond, (w, one()));  // error: second_of_its_type
struct ForgotDeep { float* w; struct { struct { int* p[2]; } b; } a; };
MISTAKE(ForgotDeep, (w, one()));  // error: ferry: ForgotDeep holds a pointer that its description does not list
struct Vouched { int* p; };
MISTAKE(Vouched);  // error: ferry: Vouched holds a pointer that its description does not list
struct ForgotBesideBase : Fine { float* v; };
MISTAKE(ForgotBesideBase, (w, one()));  // error: ferry: ForgotBesideBase holds a pointer that its description does not list
struct ForgotBesidePart { Fine part; float* v; };
MISTAKE(ForgotBesidePart, (part.w, one()));  // error: ferry: ForgotBesidePart holds a pointer that its description does not list
struct ForgotBesideUnion { int* a; union { int* p; int* q; }; };
MISTAKE(ForgotBesideUnion, (p, skip()), (q, skip()));  // error: ferry: ForgotBesideUnion holds a
struct UnionBesideNumber { int busy; union { int* p; double d; }; };
MISTAKE(UnionBesideNumber, (busy, skip()));  // error: ferry: UnionBesideNumber holds a union
struct Buffer { Buffer(); int* data; };
FERRY_DESCRIBE(Buffer, (data, one()));
struct ForgotBesideClass { Buffer buffer; int* lost; };
MISTAKE(ForgotBesideClass, (buffer.data, one()));  // error: ferry: ForgotBesideClass holds a pointer
struct ForgotBesideBaseClass : Buffer { int* lost; };
MISTAKE(ForgotBesideBaseClass, (data, one()));  // error: ferry: ForgotBesideBaseClass holds a pointer
struct Loose { int* lost; };
struct ForgotInPartBesideClass { Buffer buffer; Loose part; };
MISTAKE(ForgotInPartBesideClass, (buffer.data, one()));  // error: ferry: ForgotInPartBesideClass holds a pointer
struct Span { Span(); int *first, *last; };
struct ForgotInBaseBesideClass : Span, Loose {};
MISTAKE(ForgotInBaseBesideClass, (first, one()), (last, link()));  // error: ferry: ForgotInBaseBesideClass holds a pointer
struct ForgotBesideClassAndUnion { Span span; union { int* p; long n; }; int* lost; };
MISTAKE(ForgotBesideClassAndUnion, (span.first, one()), (span.last, link()), (p, keep()));  // error: ferry: ForgotBesideClassAndUnion holds a pointer
struct Hidden { Hidden(); int* lost; };
struct ForgotClassBesideClass { Span span; Hidden lost; };
MISTAKE(ForgotClassBesideClass, (span.first, one()), (span.last, link()));  // error: ferry: ForgotClassBesideClass holds a
struct NotTheBase { NotTheBase(); int* lost; };
struct ForgotClassBesideBaseClass : Span { NotTheBase lost; };
MISTAKE(ForgotClassBesideBaseClass, (first, one()), (last, link()));  // error: NotTheBase>
union Either { int* p; long n; };
struct UnionBesideClass { Buffer buffer; Either lost; };
MISTAKE(UnionBesideClass, (buffer.data, one()));  // error: ferry: UnionBesideClass holds a union
struct ForgotBesideListedBase : Fine { float* lost; };
MISTAKE(ForgotBesideListedBase, FERRY_BASE(Fine), (w, one()));  // error: ferry: ForgotBesideListedBase holds a pointer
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
MISTAKE(Each, (w, each(one())));  // error: ferry: Each: each() fits only a C array, a container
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

union Choice { long i; double f; };
struct HoldsUnion { float* w; Choice choice; };
MISTAKE(HoldsUnion, (w, one()));  // error: ferry: HoldsUnion holds a union, or a class
struct TwoRests { float* w; };
MISTAKE(TwoRests, FERRY_SKIP_REST, FERRY_NOTHING_ELSE);  // error: ferry: TwoRests: keep only one of
class Class { public: Class(); float* w; };
MISTAKE(Class, FERRY_SKIP_REST);  // error: ferry: Class: FERRY_SKIP_REST needs an aggregate
struct NotOpen { Fine fine; };
MISTAKE(NotOpen, (fine, each(one())));  // error: ferry: Fine: each() fits only

// A pointer is forgotten before, and then after, each kind of member that is hard to enumerate.
struct NoDefault { NoDefault(int); long n; };
struct Greedy { template <class T> Greedy(T&&); Greedy(std::initializer_list<Greedy>); long n; };
#define FORGET(Name, ...)                                        \
  struct Before##Name { int* lost; __VA_ARGS__; float* w; };     \
  MISTAKE(Before##Name, (m, skip()), (w, one()));                \
  struct After##Name { float* w; __VA_ARGS__; int* lost; };      \
  MISTAKE(After##Name, (m, skip()), (w, one()))
FORGET(Any, std::any m);
// error: ferry: BeforeAny holds a pointer
// error: ferry: AfterAny holds a pointer
FORGET(Greedy, Greedy m);
// error: ferry: BeforeGreedy holds a pointer
// error: ferry: AfterGreedy holds a pointer
FORGET(NoDefault, NoDefault m[2]);
// error: ferry: BeforeNoDefault holds a pointer
// error: ferry: AfterNoDefault holds a pointer
FORGET(Reference, int& m);
// error: ferry: BeforeReference holds a pointer
// error: ferry: AfterReference holds a pointer
FORGET(Union, unsigned bits : 3; union { long m; char c; });
// error: ferry: BeforeUnion holds a pointer
// error: ferry: AfterUnion holds a pointer
struct ForgotReference { float* w; int& lost; };
MISTAKE(ForgotReference, (w, one()));  // error: ferry: ForgotReference holds a pointer

void misuse(Fine fine, Fine other) {
  ferry::mirror temporary(Fine{});  // error: ferry: a temporary cannot be mirrored
  ferry::with(Fine{});  // error: ferry: with() keeps references
  ferry::with(fine, other);  // error: ferry: with() was given two objects of one type
}
#endif
