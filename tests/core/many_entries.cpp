// A description of 500 entries, from an X-macro. It is a file of its own because it is slow to compile.
#include "support/on_device.hpp"

#define TEN(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7) X(p##8) X(p##9)
#define FIFTY(X, p) TEN(X, p##0) TEN(X, p##1) TEN(X, p##2) TEN(X, p##3) TEN(X, p##4)
#define HUNDRED(X, p) FIFTY(X, p##0) FIFTY(X, p##1)
#define FIELDS(X) HUNDRED(X, a) HUNDRED(X, b) HUNDRED(X, c) HUNDRED(X, d) HUNDRED(X, e)
#define MEMBER(name) float* name;
#define ENTRY(name) (name, array(self.n)),

struct Model {
  int n;
  FIELDS(MEMBER)
};

FERRY_DESCRIBE(Model, FIELDS(ENTRY));

TEST(Describe, FiveHundredEntriesWork) {
  float first = 1;
  float last = 2;
  Model model{};
  model.n = 1;
  model.a000 = &first;
  model.e149 = &last;
  const ferry::mirror m(model, {.device = ferry::host});
  EXPECT_EQ(*m.get()->a000 + *m.get()->e149, 3);
  EXPECT_NE(m.get()->e149, &last);
}
