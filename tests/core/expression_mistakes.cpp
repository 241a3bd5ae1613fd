// Mistakes that are found while parsing. They have a file of their own because nvcc instantiates nothing after one.
#include <ferry/ferry.hpp>

// clang-format off
struct Endpoint { float* w; };
struct HasSelf { Endpoint self; };
FERRY_DESCRIBE(HasSelf, (self.w, one()));

// Functions of the user's, whose names are near those of rules.
inline auto line(int n) { return ferry::array(n); }
inline auto array2(int n) { return ferry::array(2 * n); }
inline auto arrays(int n) { return ferry::array(3 * n); }
struct OwnRules { int n; float *a, *b, *c; };
FERRY_DESCRIBE(OwnRules, (a, line(self.n)), (b, array2(self.n)), (c, ::arrays(self.n)));

#if MISTAKES
struct NameAsCount { float* w; };
FERRY_DESCRIBE(NameAsCount, (w, array(bytes)));  // error: ferry: a rule's name was used as a count
struct NameAsCondition { float* w; };
FERRY_DESCRIBE(NameAsCondition, (w, when(link, one())));  // error: ferry: a rule's name was used as a condition

void kernel(float*);
void misuse(float* pointer) {
  ferry::mirror bare(pointer);  // error: ferry: a bare pointer needs a rule
  ferry::launch({{2, 2}, 1}, kernel, pointer);  // error: need #include <ferry/cuda.cuh>
}

struct Swapped { int n; float* w; };
FERRY_DESCRIBE(Swapped, (array(self.n), w));  // error: ferry: Swapped: an entry is (member, rule), in that order
struct Unbracketed { int n; float* w; };
FERRY_DESCRIBE(Unbracketed, w, array(self.n));  // error: ferry: Unbracketed: an entry is (member, rule), in that order
struct WithSelf { int n; float* w; };
FERRY_DESCRIBE(WithSelf, (self.w, array(self.n)));  // error: ferry: WithSelf: an entry names its member without self
struct Arrow { Endpoint* end; };
FERRY_DESCRIBE(Arrow, (end->w, one()));  // error: ferry: Arrow: an entry names a whole member
struct Indexed { float* rows[2]; };
FERRY_DESCRIBE(Indexed, (rows[0], one()));  // error: ferry: Indexed: an entry names a whole member
struct NoComma { float *w, *v; };
FERRY_DESCRIBE(NoComma, (w, one()) (v, one()));  // error: ferry: NoComma: something follows the entry for w
struct LateModifier { float* w; };
FERRY_DESCRIBE(LateModifier, (w, one()).in());  // error: ferry: LateModifier: something follows the entry for w

struct Misspelt { int n; float *a, *b, *c; char* d; };
FERRY_DESCRIBE(Misspelt, (a, aray(self.n)),  // error: ferry: Misspelt: the rule for a is misspelt: aray(self.n); the rules are array,
               (b, One()),  // error: ferry: Misspelt: the rule for b is misspelt
               (c, lnik()),  // error: ferry: Misspelt: the rule for c is misspelt
               (d, cstring()));  // error: ferry: Misspelt: the rule for d is misspelt

struct Late { long n; };
static_assert(ferry::detail::plain<Late>);  // as its first mirror asks
FERRY_DESCRIBE(Late, (n, skip()));  // error: ferry_description<Late>

namespace app {
struct Inside { float* w; };
FERRY_DESCRIBE(Inside, (w, one()));  // error: ferry: Inside: describe it at global scope
template <class T> struct Generic { T* w; };
FERRY_DESCRIBE_TEMPLATE((class T), Generic<T>, (w, one()));  // error: ferry: Generic<T>: describe it at global scope
struct Base { virtual ~Base(); };
struct Derived : Base {};
FERRY_DERIVED(Base, Derived);  // error: ferry: Base: describe it at global scope
}
#endif
