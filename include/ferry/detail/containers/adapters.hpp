// Every adapter. A public header that can run a description includes this.
#pragma once

#include <ferry/detail/containers/array.hpp>
#include <ferry/detail/containers/optional.hpp>
#include <ferry/detail/containers/pair.hpp>
#include <ferry/detail/containers/span.hpp>
#include <ferry/detail/containers/string.hpp>
#include <ferry/detail/containers/unique_ptr.hpp>
#include <ferry/detail/containers/unsupported.hpp>
#include <ferry/detail/containers/vector.hpp>
