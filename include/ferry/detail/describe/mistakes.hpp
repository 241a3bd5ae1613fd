// The ways in which a rule can fail to fit its member, and the compiler's message for each.
#pragma once

namespace ferry::detail {

enum class mistake {
  none,
  not_a_rule,
  not_a_pointer,
  bare_pointer,
  unknown_pointee,
  needs_element_rule,
  not_text,
  not_a_sequence,
  not_flexible,
  wrong_function,
  out_with_pointers,
  scratch_with_pointers,
  wrong_modifier,
  reference_member,
  erased_type,
  host_resource,
  unknown_layout,
  class_pointer,
  function_for_keys,
  expression_for_nodes,
  out_for_nodes,
  not_a_base,
  two_rests,
  rest_of_class,
};

/// What is known at compile time about a rule on a member, or about a whole description.
struct facts {
  mistake problem = mistake::none;
  bool data_dependent = false;          ///< see `view`
  bool dynamic = false;                 ///< see `view`
  bool eager = false;                   ///< the rule is evaluated even for a null pointer
  bool has_unlisted = false;            ///< see `view`
  bool invalid_if_zero = false;         ///< a vtable pointer lies in the member itself, not in what it points to
  bool leads_to_pointers = false;       ///< some block that it leads to may hold pointers
  bool reads_through_pointers = false;  ///< see `view`

  constexpr facts operator|(facts other) const {
    return {problem != mistake::none ? problem : other.problem,
            data_dependent || other.data_dependent,
            dynamic || other.dynamic,
            eager || other.eager,
            has_unlisted || other.has_unlisted,
            invalid_if_zero || other.invalid_if_zero,
            leads_to_pointers || other.leads_to_pointers,
            reads_through_pointers || other.reads_through_pointers};
  }
};

constexpr facts mistake_if(bool condition, mistake problem) { return {.problem = condition ? problem : mistake::none}; }

}  // namespace ferry::detail

// A static_assert's text must be a literal, so each description has its own copy of these, with its type's name.
#define FERRY_DETAIL_REFUSE(problem, which, where, text) \
  static_assert((problem) != ::ferry::detail::mistake::which, "ferry: " where ": " text);

// clang-format off
#define FERRY_DETAIL_REFUSE_MISTAKES(problem, where)                                                                   \
  FERRY_DETAIL_REFUSE(problem, not_a_rule, where,                                                                      \
      "expected a rule; call it, as in one() or array(n). An entry is (member, array(self.n)), not (member, self.n)")  \
  FERRY_DETAIL_REFUSE(problem, not_a_pointer, where,                                                                   \
      "a pointer's rule was given to a member that is not a pointer; members without pointers are not listed, a "      \
      "container is listed by name alone, and an array or container of pointers takes each(rule)")                     \
  FERRY_DETAIL_REFUSE(problem, bare_pointer, where, "a pointer needs a rule, such as (member, array(n))")              \
  FERRY_DETAIL_REFUSE(problem, unknown_pointee, where,                                                                 \
      "the pointer is to void, a function or an incomplete type; use as<T>(rule), bytes(n), function<f>() or skip()")  \
  FERRY_DETAIL_REFUSE(problem, needs_element_rule, where,                                                              \
      "an array of pointers needs an element rule, as in array(n, one()) or each(array(m))")                           \
  FERRY_DETAIL_REFUSE(problem, not_text, where, "c_string() fits only a pointer to characters")                        \
  FERRY_DETAIL_REFUSE(problem, not_a_sequence, where,                                                                  \
      "each() fits only a C array, a container, or a description that leaves the rule for its elements open; for a "   \
      "pointer use array(n, element)")                                                                                 \
  FERRY_DETAIL_REFUSE(problem, not_flexible, where, "trailing() fits only a member declared [], [0] or [1]")           \
  FERRY_DETAIL_REFUSE(problem, wrong_function, where, "function<>() must list functions of the member's own type")     \
  FERRY_DETAIL_REFUSE(problem, out_with_pointers, where,                                                               \
      ".out() fits only pointer-free elements; put it on the members that lead to them")                               \
  FERRY_DETAIL_REFUSE(problem, scratch_with_pointers, where, ".scratch() fits only pointer-free elements")             \
  FERRY_DETAIL_REFUSE(problem, wrong_modifier, where,                                                                  \
      "the modifier does not fit its rule, a const pointee, or another modifier")                                      \
  FERRY_DETAIL_REFUSE(problem, reference_member, where,                                                                \
      "a pair or tuple of references cannot travel; use std::reference_wrapper")                                        \
  FERRY_DETAIL_REFUSE(problem, erased_type, where,                                                                     \
      "std::function and std::any hide their type and cannot travel; use a pointer with function<f>(), a class with "  \
      "virtual functions or a variant, or skip() the member")                                                          \
  FERRY_DETAIL_REFUSE(problem, host_resource, where,                                                                   \
      "a mutex, stream, thread, future, locale, regex or path belongs to the host and cannot travel; skip() the "      \
      "member")                                                                                                        \
  FERRY_DETAIL_REFUSE(problem, unknown_layout, where,                                                                  \
      "debug-mode containers cannot be used in kernels, nor those whose allocator, deleter or comparison is aligned "  \
      "to more than 8 bytes; build without _GLIBCXX_DEBUG, or skip() the member")                                      \
  FERRY_DETAIL_REFUSE(problem, class_pointer, where,                                                                   \
      "an allocator or deleter whose pointer type is a class cannot travel; skip() the member, and add a span of "     \
      "its elements")                                                                                                  \
  FERRY_DETAIL_REFUSE(problem, function_for_keys, where,                                                               \
      "a comparison or hash that is a function pointer or a std::function cannot travel; make it a struct with a "     \
      "__host__ __device__ operator(), or skip() the member")                                                          \
  FERRY_DETAIL_REFUSE(problem, expression_for_nodes, where,                                                            \
      "each() on a list, deque, set or map takes no rule with a count or a callable; hold a struct with the "          \
      "pointer in it, whose description may use outer<Owner>()")                                                       \
  FERRY_DETAIL_REFUSE(problem, out_for_nodes, where,                                                                   \
      ".out() does not fit a list, set or map, whose nodes must be sent; leave it out")                                \
  FERRY_DETAIL_REFUSE(problem, not_a_base, where, "FERRY_BASE must name a base class")                                 \
  FERRY_DETAIL_REFUSE(problem, two_rests, where,                                                                       \
      "keep only one of FERRY_SKIP_REST, FERRY_KEEP_REST and FERRY_NOTHING_ELSE")                                      \
  FERRY_DETAIL_REFUSE(problem, rest_of_class, where,                                                                   \
      "FERRY_SKIP_REST needs an aggregate, whose members can be enumerated; in a class, list what travels and add "    \
      "FERRY_NOTHING_ELSE")
// clang-format on

namespace ferry::detail {

/// For rules that stand in no description: a root's, and those given to `follow`.
template <mistake Problem, class Member>
constexpr bool require_fit() {
  FERRY_DETAIL_REFUSE_MISTAKES(Problem, "a rule does not fit")
  return Problem == mistake::none;
}

}  // namespace ferry::detail
