// Every adapter. A public header that can run a description includes this.
#pragma once

#include <ferry/detail/containers/array.hpp>
#include <ferry/detail/containers/deque.hpp>
#include <ferry/detail/containers/forward_list.hpp>
#include <ferry/detail/containers/hash_table.hpp>
#include <ferry/detail/containers/list.hpp>
#include <ferry/detail/containers/mdspan.hpp>
#include <ferry/detail/containers/optional.hpp>
#include <ferry/detail/containers/queues.hpp>
#include <ferry/detail/containers/smart_pointers.hpp>
#include <ferry/detail/containers/span.hpp>
#include <ferry/detail/containers/string.hpp>
#include <ferry/detail/containers/tree.hpp>
#include <ferry/detail/containers/tuple.hpp>
#include <ferry/detail/containers/unsupported.hpp>
#include <ferry/detail/containers/valarray.hpp>
#include <ferry/detail/containers/variant.hpp>
#include <ferry/detail/containers/vector.hpp>
#include <ferry/detail/containers/vector_bool.hpp>
