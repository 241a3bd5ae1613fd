// The baseline for compile time.
#include <string>
#include <vector>
