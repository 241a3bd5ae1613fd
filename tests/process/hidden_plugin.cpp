#include "hidden_plugin.hpp"

#include <ferry/ferry.hpp>

struct Row {
  float* values;
};
FERRY_DESCRIBE(Row, (values, array(outer<Sizes>().n)));

float middle_value(float* values, const ferry::options& settings) {
  ferry::set_limits({.threads = 3});
  Row row{values};
  const ferry::mirror m(row, settings);
  return m.get()->values[m.stats().bytes / sizeof(float) / 2];
}
