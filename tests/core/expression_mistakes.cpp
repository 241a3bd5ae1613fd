// Mistakes that are found while parsing. They have a file of their own because nvcc instantiates nothing after one.
#include <ferry/ferry.hpp>

// clang-format off
#if MISTAKES
struct NameAsCount { float* w; };
FERRY_DESCRIBE(NameAsCount, (w, array(bytes)));  // error: ferry: a rule's name was used as a count
struct NameAsCondition { float* w; };
FERRY_DESCRIBE(NameAsCondition, (w, when(link, one())));  // error: ferry: a rule's name was used as a condition

void misuse(float* pointer) {
  ferry::mirror bare(pointer);  // error: ferry: a bare pointer needs a rule
}
#endif
