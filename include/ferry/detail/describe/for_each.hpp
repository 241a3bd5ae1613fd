// FERRY_DETAIL_FOR_EACH(macro, data, entry...) expands to macro(data, entry) for each of up to 1,000 entries.
//
// A macro cannot call itself, so sixteen of them pass the list along, and the last leaves a call to the first that
// only a later rescan expands. RESCAN supplies 85 rescans. Taking sixteen entries a rescan, not one, keeps the
// preprocessor's work small for short and long lists alike.
#pragma once

#define FERRY_DETAIL_FOR_EACH(macro, data, ...) \
  FERRY_DETAIL_RESCAN_FOR(__VA_ARGS__)(FERRY_DETAIL_EACH_0(macro, data, __VA_ARGS__))

// g++ prints every rescan under every error, so a list of up to eight entries gets just one. Only for such a list is
// the ninth argument FEW, whose comma moves R1 into second place.
#define FERRY_DETAIL_RESCAN_FOR(...)                                                                      \
  FERRY_DETAIL_NINTH(__VA_ARGS__, FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, \
                     FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, FERRY_DETAIL_FEW, ~)
#define FERRY_DETAIL_NINTH(a, b, c, d, e, f, g, h, ninth, ...) FERRY_DETAIL_SECOND(ninth, FERRY_DETAIL_RESCAN, ~)
#define FERRY_DETAIL_FEW ~, FERRY_DETAIL_R1

#define FERRY_DETAIL_RESCAN(...) FERRY_DETAIL_R21(FERRY_DETAIL_R21(FERRY_DETAIL_R21(FERRY_DETAIL_R21(__VA_ARGS__))))
#define FERRY_DETAIL_R21(...) FERRY_DETAIL_R5(FERRY_DETAIL_R5(FERRY_DETAIL_R5(FERRY_DETAIL_R5(__VA_ARGS__))))
#define FERRY_DETAIL_R5(...) FERRY_DETAIL_R1(FERRY_DETAIL_R1(FERRY_DETAIL_R1(FERRY_DETAIL_R1(__VA_ARGS__))))
#define FERRY_DETAIL_R1(...) __VA_ARGS__

#define FERRY_DETAIL_EACH_0(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_1(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_1(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_2(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_2(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_3(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_3(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_4(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_4(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_5(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_5(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_6(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_6(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_7(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_7(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_8(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_8(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_9(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_9(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_10(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_10(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_11(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_11(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_12(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_12(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_13(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_13(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_14(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_14(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_EACH_15(m, d, __VA_ARGS__))
#define FERRY_DETAIL_EACH_15(m, d, e, ...) m(d, e) __VA_OPT__(FERRY_DETAIL_AGAIN FERRY_DETAIL_PARENS(m, d, __VA_ARGS__))
#define FERRY_DETAIL_AGAIN() FERRY_DETAIL_EACH_0
#define FERRY_DETAIL_PARENS ()

#define FERRY_DETAIL_JOIN(a, b) FERRY_DETAIL_JOIN_NOW(a, b)
#define FERRY_DETAIL_JOIN_NOW(a, b) a##b
#define FERRY_DETAIL_UNWRAP(...) __VA_ARGS__
#define FERRY_DETAIL_STRING(...) FERRY_DETAIL_STRING_NOW(__VA_ARGS__)
#define FERRY_DETAIL_STRING_NOW(...) #__VA_ARGS__

// FERRY_DETAIL_FORM(x) is WRAPPED if x starts with parentheses, else BARE. Only in the first case does PROBE expand,
// and its commas leave WRAPPED alone in second place.
#define FERRY_DETAIL_FORM(x) FERRY_DETAIL_SECOND(FERRY_DETAIL_PROBE x, FERRY_BARE, ~)
#define FERRY_DETAIL_PROBE(...) ~, FERRY_WRAPPED,
#define FERRY_DETAIL_SECOND(...) FERRY_DETAIL_SECOND_NOW(__VA_ARGS__)
#define FERRY_DETAIL_SECOND_NOW(first, second, ...) second

// A type, without the parentheses that protect its commas.
#define FERRY_DETAIL_TYPE(x) FERRY_DETAIL_JOIN(FERRY_DETAIL_TYPE_, FERRY_DETAIL_FORM(x))(x)
#define FERRY_DETAIL_TYPE_FERRY_BARE(x) x
#define FERRY_DETAIL_TYPE_FERRY_WRAPPED(x) FERRY_DETAIL_UNWRAP x
#define FERRY_DETAIL_TYPE_TEXT(x) FERRY_DETAIL_STRING(FERRY_DETAIL_TYPE(x))
