/*
 * tracedd: events for a timeline, at the cost of reading the clock.
 *
 *	void handle(struct request *request)
 *	{
 *		TRACEDD_SCOPE("http", "handle", TRACEDD_ARG("path", request->path));
 *		...
 *	}
 *
 * There is nothing to initialise or declare. Categories, names and keys are string literals, and
 * extras are evaluated only while their category is recorded. -DTRACEDD_DISABLE compiles
 * everything away. Names that end in an underscore are private. The reference is docs/api.md.
 */
#ifndef TRACEDD_H
#define TRACEDD_H

/* Lets gcc accept a call site in a C inline function. */
#pragma GCC system_header

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <type_traits>
#endif

/* ---- Events. Each takes any number of extras after the parameters shown. ---- */

/* (category, name): a declaration; the span lasts until the block is left. */
#define TRACEDD_SCOPE(...) TRACEDD_NUMBERED_SCOPE_(__VA_ARGS__, )
/* (category, name) */
#define TRACEDD_BEGIN(...) TRACEDD_EVENT_(TRACEDD_KIND_BEGIN, __VA_ARGS__, )
/* (category): closes the innermost open span of the category. */
#define TRACEDD_END(...) TRACEDD_UNNAMED_(TRACEDD_KIND_END, __VA_ARGS__, )
/* (category): adds extras to the innermost open span of the category. */
#define TRACEDD_ANNOTATE(...) TRACEDD_UNNAMED_(TRACEDD_KIND_ANNOTATE, __VA_ARGS__, )
/* (category, name, start, end): a span measured earlier with tracedd_now(). */
#define TRACEDD_COMPLETE(...) TRACEDD_COMPLETE_(__VA_ARGS__, )
/* (category, name) */
#define TRACEDD_INSTANT(...) TRACEDD_EVENT_(TRACEDD_KIND_INSTANT, __VA_ARGS__, )
/* (category, name, value) */
#define TRACEDD_COUNTER(...) TRACEDD_COUNTER_(__VA_ARGS__, )
/* (category, name, id): work that overlaps other work or moves between threads. */
#define TRACEDD_ASYNC_BEGIN(...) TRACEDD_ASYNC_(TRACEDD_KIND_ASYNC_BEGIN, __VA_ARGS__, )
#define TRACEDD_ASYNC_INSTANT(...) TRACEDD_ASYNC_(TRACEDD_KIND_ASYNC_INSTANT, __VA_ARGS__, )
#define TRACEDD_ASYNC_END(...) TRACEDD_ASYNC_(TRACEDD_KIND_ASYNC_END, __VA_ARGS__, )
/* Whether anyone records the category now. */
#define TRACEDD_ENABLED(category) TRACEDD_ENABLED_(category)

/* ---- Extras ---- */

#define TRACEDD_ARG(key, value) TRACEDD_TYPED_("" key, value)
#define TRACEDD_ARGF(key, ...) tracedd_format("" key, __VA_ARGS__)
#define TRACEDD_ARG_JSON(key, text) tracedd_text_(TRACEDD_EXTRA_JSON, "" key, text)
#define TRACEDD_NAME(text) tracedd_text_(TRACEDD_EXTRA_NAME, 0, text)
/* For text that does not end in a NUL. */
#define TRACEDD_ARG_SIZED(key, text, size) tracedd_sized_(TRACEDD_EXTRA_STRING, "" key, text, size)
#define TRACEDD_NAME_SIZED(text, size) tracedd_sized_(TRACEDD_EXTRA_NAME, 0, text, size)
#define TRACEDD_AT(ns) TRACEDD_WORD_(TRACEDD_EXTRA_AT, ns)
#define TRACEDD_FLOW(id) TRACEDD_WORD_(TRACEDD_EXTRA_FLOW, id)
#define TRACEDD_FLOW_END(id) TRACEDD_WORD_(TRACEDD_EXTRA_FLOW_END, id)
#define TRACEDD_GLOBAL_FLOW(id) TRACEDD_WORD_(TRACEDD_EXTRA_GLOBAL_FLOW, id)
#define TRACEDD_GLOBAL_FLOW_END(id) TRACEDD_WORD_(TRACEDD_EXTRA_GLOBAL_FLOW_END, id)

/* ---- Types ---- */

enum tracedd_kind {
	TRACEDD_KIND_BEGIN = 1,
	TRACEDD_KIND_END = 2,
	TRACEDD_KIND_INSTANT = 3,
	TRACEDD_KIND_ANNOTATE = 4,
	TRACEDD_KIND_COUNTER = 5,     /* first extra: a numeric argument, the value */
	TRACEDD_KIND_COMPLETE = 6,    /* first extras: START, then AT for the end */
	TRACEDD_KIND_ASYNC_BEGIN = 7, /* first extra of all three: ID */
	TRACEDD_KIND_ASYNC_INSTANT = 8,
	TRACEDD_KIND_ASYNC_END = 9
};

enum tracedd_extra_type {
	/* Arguments, which have a key. */
	TRACEDD_EXTRA_INT = 1,
	TRACEDD_EXTRA_UINT = 2,
	TRACEDD_EXTRA_DOUBLE = 3,
	TRACEDD_EXTRA_BOOL = 4,
	TRACEDD_EXTRA_POINTER = 5,
	TRACEDD_EXTRA_STRING = 16,
	TRACEDD_EXTRA_JSON = 17,
	/* The others, which have none. */
	TRACEDD_EXTRA_ID = 6,
	TRACEDD_EXTRA_START = 7,
	TRACEDD_EXTRA_AT = 8,
	TRACEDD_EXTRA_FLOW = 9,
	TRACEDD_EXTRA_FLOW_END = 10,
	TRACEDD_EXTRA_GLOBAL_FLOW = 11,
	TRACEDD_EXTRA_GLOBAL_FLOW_END = 12,
	TRACEDD_EXTRA_NAME = 18
};

/* As tracedd_extra.size: the text ends at its first NUL. */
#define TRACEDD_UNTIL_NUL 0xffffffffu

struct tracedd_extra {
	const char *key;
	uint32_t type; /* enum tracedd_extra_type */
	uint32_t size; /* of the text, for STRING, JSON and NAME */
	union {
		uint64_t word; /* integers, bools, pointers, ids and times */
		double real;
		const char *text;
	} value;
};

/* What a site's switch holds. */
enum tracedd_switch {
	TRACEDD_SWITCH_ASK = 0, /* call tracedd_site_enabled() */
	TRACEDD_SWITCH_OFF = 1,
	TRACEDD_SWITCH_ON = 2
};

/* A place that emits events. The macros and tracedd_site_get() make them. */
struct tracedd_site {
	const char *switch_;
	uint64_t id_;
	const char *category_, *name_, *file_;
	uint32_t line_, kind_;
};

struct tracedd_context {
	uint64_t id, group;
};

/* ---- Functions ---- */

#ifdef __cplusplus
#define TRACEDD_INLINE_ inline __attribute__((always_inline, no_instrument_function))
#else
/* Not static, so that a C inline function may call it. */
#define TRACEDD_INLINE_ \
	extern __inline__ __attribute__((gnu_inline, always_inline, no_instrument_function))
#endif

/* Declares a library function, or under TRACEDD_DISABLE defines it as the given stand-in. */
#ifdef TRACEDD_DISABLE
#define TRACEDD_API_(declaration, ...) \
	TRACEDD_INLINE_ declaration    \
	{                              \
		__VA_ARGS__            \
	}
#elif defined(__clang__)
#define TRACEDD_API_(declaration, ...) __attribute__((visibility("default"), nothrow)) declaration;
#else
#define TRACEDD_API_(declaration, ...) \
	__attribute__((visibility("default"), nothrow, noplt)) declaration;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */

/* CLOCK_BOOTTIME in nanoseconds: the clock of TRACEDD_COMPLETE and TRACEDD_AT. */
TRACEDD_API_(uint64_t tracedd_now(void), return 0;)
/* An id that no process on this machine gets again. */
TRACEDD_API_(uint64_t tracedd_new_id(void), return 0;)
/* Both are copied. NULL goes back to the kernel's name. */
TRACEDD_API_(void tracedd_set_thread_name(const char *name), )
TRACEDD_API_(void tracedd_set_process_name(const char *name), )
/* Labels this thread's next events (0 for none), and returns the previous pair. */
TRACEDD_API_(struct tracedd_context tracedd_set_context(uint64_t id, uint64_t group),
	     struct tracedd_context none = { 0, 0 }; return none;)
/* This thread now runs fiber `id` (0 for itself). The name is copied and may be NULL. */
TRACEDD_API_(void tracedd_set_track(uint64_t id, const char *name), )
/* Registers the process now: for a forked child that is about to enter a sandbox. */
TRACEDD_API_(void tracedd_attach(void), )

/*
 * The site with these properties, made on first use with copies of the strings and never freed.
 * `file` may be NULL. Returns NULL without memory, which the functions below take as a site that
 * is off. Unlike them it is not safe in a signal handler.
 */
TRACEDD_API_(struct tracedd_site *tracedd_site_get(enum tracedd_kind kind, const char *category,
						   const char *name, const char *file,
						   uint32_t line), return 0;)
/* Whether anyone records the site's category now. */
TRACEDD_API_(int tracedd_site_enabled(struct tracedd_site *site), return 0;)
/* The site's switch, for generated code to test: a byte that holds an enum tracedd_switch. */
TRACEDD_API_(const volatile char *tracedd_site_switch(struct tracedd_site *site), return "\1";)
/* Emits one event if the site is on. Keys and text are copied. */
TRACEDD_API_(void tracedd_emit(struct tracedd_site *site, const struct tracedd_extra *extras,
			       size_t count), )

/* clang-format on */

/* An argument of printf text, good for the next event that this thread passes it to. */
__attribute__((visibility("default"), nothrow, format(printf, 2, 3))) struct tracedd_extra
tracedd_format(const char *key, const char *format, ...);

/* ---- The rest is what the macros are made of. ---- */

/* For a site that was not off. Both return it if it is on, and the second has then emitted. */
TRACEDD_API_(struct tracedd_site *tracedd_ask_(struct tracedd_site *site), return 0;)
TRACEDD_API_(struct tracedd_site *tracedd_emit_plain_(struct tracedd_site *site), return 0;)
/* For a site that was seen to be on, and whose keys never change. */
TRACEDD_API_(void tracedd_emit_fixed_(struct tracedd_site *site, const struct tracedd_extra *extras,
				      size_t count), )
TRACEDD_API_(void tracedd_emit_int_(struct tracedd_site *site, uint64_t word), )
TRACEDD_API_(void tracedd_emit_uint_(struct tracedd_site *site, uint64_t word), )
TRACEDD_API_(void tracedd_emit_real_(struct tracedd_site *site, uint64_t word), )
TRACEDD_API_(void tracedd_emit_id_(struct tracedd_site *site, uint64_t word), )
TRACEDD_API_(void tracedd_end_scope_(struct tracedd_site *site), )

#ifdef __cplusplus
}
#endif

/* gcc pads and duplicates code that is only as unlikely as __builtin_expect() makes it. */
#if defined(__clang__) || __GNUC__ < 9
#define TRACEDD_RARE_(condition) __builtin_expect(condition, 0)
#else
#define TRACEDD_RARE_(condition) __builtin_expect_with_probability(condition, 0, 0.995)
#endif

/* The two loads and the branch that are all of a site while it is off. */
#define TRACEDD_SWITCH_(site) \
	__atomic_load_n(__atomic_load_n(&(site)->switch_, __ATOMIC_RELAXED), __ATOMIC_RELAXED)
#define TRACEDD_NOT_OFF_(site) TRACEDD_RARE_(TRACEDD_SWITCH_(site) != TRACEDD_SWITCH_OFF)

TRACEDD_INLINE_ int tracedd_on_(struct tracedd_site *site)
{
	char state = TRACEDD_SWITCH_(site);

	return TRACEDD_RARE_(state != TRACEDD_SWITCH_OFF) &&
	       (__builtin_expect(state != TRACEDD_SWITCH_ASK, 1) || tracedd_site_enabled(site));
}

/* A counter's value or an async id. A function for each type is the least code at the site. */
TRACEDD_INLINE_ void tracedd_write_word_(struct tracedd_site *site, struct tracedd_extra extra)
{
	if (extra.type == TRACEDD_EXTRA_INT)
		tracedd_emit_int_(site, extra.value.word);
	else if (extra.type == TRACEDD_EXTRA_UINT)
		tracedd_emit_uint_(site, extra.value.word);
	else if (extra.type == TRACEDD_EXTRA_DOUBLE)
		tracedd_emit_real_(site, extra.value.word);
	else
		tracedd_emit_id_(site, extra.value.word);
}

TRACEDD_INLINE_ void tracedd_leave_(struct tracedd_site *const *begun)
{
	struct tracedd_site *site = *begun;

	/* Keeps gcc from making one copy of the block for on and another for off. */
	__asm__("" : "+r"(site));
	if (site)
		tracedd_end_scope_(site);
}

/* Keeps what an event reads of a site in one cache line. gcc's own choice pads it to 64 bytes. */
#define TRACEDD_ALIGNED_ __attribute__((aligned(16)))

TRACEDD_INLINE_ struct tracedd_extra tracedd_word_(uint32_t type, const char *key, uint64_t word)
{
	struct tracedd_extra extra = { key, type, 0, { word } };

	return extra;
}

TRACEDD_INLINE_ struct tracedd_extra tracedd_real_(const char *key, double real)
{
	struct tracedd_extra extra = { key, TRACEDD_EXTRA_DOUBLE, 0, { 0 } };

	extra.value.real = real;
	return extra;
}

TRACEDD_INLINE_ struct tracedd_extra tracedd_text_(uint32_t type, const char *key, const char *text)
{
	struct tracedd_extra extra = { key, type, TRACEDD_UNTIL_NUL, { 0 } };

	extra.value.text = text;
	return extra;
}

TRACEDD_INLINE_ struct tracedd_extra tracedd_sized_(uint32_t type, const char *key,
						    const void *text, size_t size)
{
	struct tracedd_extra extra = tracedd_text_(type, key, size ? (const char *)text : "");

	extra.size = size < TRACEDD_UNTIL_NUL ? (uint32_t)size : TRACEDD_UNTIL_NUL - 1;
	return extra;
}

#ifdef __cplusplus
extern "C++" {

/* std::string, std::string_view and whatever else has their data() and size(). */
template <class T, class = typename std::enable_if<std::is_convertible<
			   decltype(static_cast<const T *>(0)->data()), const char *>::value>::type>
TRACEDD_INLINE_ tracedd_extra tracedd_text_(uint32_t type, const char *key, const T &text)
{
	return tracedd_sized_(type, key, text.data(), text.size());
}

template <class T, bool = std::is_enum<T>::value> struct tracedd_number_ {
	typedef T type;
};
template <class T> struct tracedd_number_<T, true> : std::underlying_type<T> {
};

template <class T, class N = typename tracedd_number_<T>::type,
	  class = typename std::enable_if<std::is_arithmetic<N>::value>::type>
TRACEDD_INLINE_ tracedd_extra tracedd_typed_(const char *key, T value)
{
	if (std::is_floating_point<N>::value)
		return tracedd_real_(key, double(value));
	return tracedd_word_(std::is_same<N, bool>::value ? TRACEDD_EXTRA_BOOL
			     : std::is_signed<N>::value   ? TRACEDD_EXTRA_INT
							  : TRACEDD_EXTRA_UINT,
			     key, uint64_t(value));
}

template <class T> TRACEDD_INLINE_ tracedd_extra tracedd_typed_(const char *key, T *pointer)
{
	if (std::is_same<const T, const char>::value)
		return tracedd_text_(TRACEDD_EXTRA_STRING, key, (const char *)pointer);
	return tracedd_word_(TRACEDD_EXTRA_POINTER, key, uintptr_t(pointer));
}

TRACEDD_INLINE_ tracedd_extra tracedd_typed_(const char *key, decltype(nullptr))
{
	return tracedd_word_(TRACEDD_EXTRA_POINTER, key, 0);
}

template <class T, class = decltype(static_cast<const T *>(0)->data())>
TRACEDD_INLINE_ tracedd_extra tracedd_typed_(const char *key, const T &text)
{
	return tracedd_text_(TRACEDD_EXTRA_STRING, key, text);
}

TRACEDD_INLINE_ void tracedd_write_(tracedd_site *, decltype(nullptr))
{
}

/* A list in the call itself, so that temporary strings live until it returns. */
template <size_t Count>
TRACEDD_INLINE_ void tracedd_write_(tracedd_site *site, const tracedd_extra (&extras)[Count])
{
	tracedd_emit_fixed_(site, extras, Count);
}

/* A static in an inline function would be a unique symbol, which keeps a plugin from unloading. */
template <class Place> static TRACEDD_INLINE_ tracedd_site *tracedd_site_of_()
{
	static tracedd_site site TRACEDD_ALIGNED_ = Place::site();

	return &site;
}
}

#define TRACEDD_TYPED_(key, value) tracedd_typed_(key, value)
#define TRACEDD_NUMBER_(value) tracedd_typed_("value", (value) * 1)
#define TRACEDD_WRITE_(site, ...) tracedd_write_(site, { __VA_ARGS__ })
#define TRACEDD_SITE_(kind, category, name)                                                      \
	__extension__({                                                                          \
		constexpr const char *tracedd_name_ = name;                                      \
		struct tracedd_place_ {                                                          \
			static constexpr tracedd_site site()                                     \
			{                                                                        \
				return {                                                         \
					"", 0, category, tracedd_name_, __FILE__, __LINE__, kind \
				};                                                               \
			}                                                                        \
		};                                                                               \
		tracedd_site_of_<tracedd_place_>();                                              \
	})

#else

#define TRACEDD_TYPED_FUNCTION_(name, parameter, type)                              \
	TRACEDD_INLINE_ struct tracedd_extra name(const char *key, parameter value) \
	{                                                                           \
		return tracedd_word_(type, key, (uint64_t)value);                   \
	}
TRACEDD_TYPED_FUNCTION_(tracedd_int_, int64_t, TRACEDD_EXTRA_INT)
TRACEDD_TYPED_FUNCTION_(tracedd_uint_, uint64_t, TRACEDD_EXTRA_UINT)
TRACEDD_TYPED_FUNCTION_(tracedd_bool_, _Bool, TRACEDD_EXTRA_BOOL)
TRACEDD_TYPED_FUNCTION_(tracedd_pointer_, const volatile void *, TRACEDD_EXTRA_POINTER)

TRACEDD_INLINE_ struct tracedd_extra tracedd_string_(const char *key, const char *text)
{
	return tracedd_text_(TRACEDD_EXTRA_STRING, key, text);
}

/* clang-format off */

#if __STDC_VERSION__ >= 202311L
#define TRACEDD_NULLPTR_ typeof(nullptr): tracedd_pointer_,
#else
#define TRACEDD_NULLPTR_
#endif

/* To gcc a bit-field has a type of its own, so the default must tell it from a pointer (class 5). */
#define TRACEDD_TYPED_(key, value)                                                          \
	__extension__ _Generic((value),                                                     \
		_Bool: tracedd_bool_,                                                       \
		unsigned char: tracedd_uint_, unsigned short: tracedd_uint_,                \
		unsigned: tracedd_uint_, unsigned long: tracedd_uint_,                      \
		unsigned long long: tracedd_uint_,                                          \
		float: tracedd_real_, double: tracedd_real_, long double: tracedd_real_,    \
		char *: tracedd_string_, const char *: tracedd_string_, TRACEDD_NULLPTR_    \
		default: __builtin_choose_expr(__builtin_classify_type(value) == 5,         \
					       tracedd_pointer_, tracedd_int_))(key, value)

/* clang-format on */

#define TRACEDD_NUMBER_(value) TRACEDD_TYPED_("value", (value) * 1)
#define TRACEDD_WRITE_(site, ...)                                                            \
	__extension__({                                                                      \
		const struct tracedd_extra tracedd_extras_[] = { __VA_ARGS__ };              \
		tracedd_emit_fixed_(site, tracedd_extras_,                                   \
				    sizeof(tracedd_extras_) / sizeof(struct tracedd_extra)); \
	})

#ifdef __clang__
#define TRACEDD_STATIC_(...)                                                                 \
	_Pragma("clang diagnostic push") _Pragma(                                            \
		"clang diagnostic ignored \"-Wstatic-local-in-inline\"") static __VA_ARGS__; \
	_Pragma("clang diagnostic pop")
#else
#define TRACEDD_STATIC_(...) static __VA_ARGS__;
#endif

/* The switch starts out as an empty string, whose one byte says "ask". */
#define TRACEDD_SITE_(kind, category, name)                                                \
	__extension__({                                                                    \
		TRACEDD_STATIC_(struct tracedd_site tracedd_place_ TRACEDD_ALIGNED_ = {    \
					"", 0, category, name, __FILE__, __LINE__, kind }) \
		&tracedd_place_;                                                           \
	})

#endif

#define TRACEDD_PASTE_(a, b) a##b
#define TRACEDD_JOIN_(a, b) TRACEDD_PASTE_(a, b)

/* clang-format off */

/* Under -Wpedantic, clang 22 warns of __COUNTER__ even in a system header's macro. */
#if defined(__clang__) && __clang_major__ >= 22
#define TRACEDD_NUMBERED_SCOPE_(...)                                            \
	_Pragma("clang diagnostic push")                                        \
	_Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")                \
	TRACEDD_SCOPE_(TRACEDD_JOIN_(tracedd_scope_, __COUNTER__), __VA_ARGS__) \
	_Pragma("clang diagnostic pop")
#else
#define TRACEDD_NUMBERED_SCOPE_(...) \
	TRACEDD_SCOPE_(TRACEDD_JOIN_(tracedd_scope_, __COUNTER__), __VA_ARGS__)
#endif

/* clang-format on */

#define TRACEDD_WORD_(type, value) tracedd_word_(type, 0, (uint64_t)(value))

#ifdef TRACEDD_DISABLE

/* The dead branch keeps a variable that only an extra reads from being reported as unused. */
#define TRACEDD_EVENT_(kind, category, name, ...)                              \
	do {                                                                   \
		if (0) {                                                       \
			(void)(category), (void)(name);                        \
			TRACEDD_WRITE_((struct tracedd_site *)0, __VA_ARGS__); \
		}                                                              \
	} while (0)
#define TRACEDD_SCOPE_(variable, ...)                                \
	__attribute__((unused)) const int variable = __extension__({ \
		TRACEDD_EVENT_(0, __VA_ARGS__);                      \
		0;                                                   \
	})
#define TRACEDD_WORD_EVENT_ TRACEDD_EVENT_
#define TRACEDD_ENABLED_(category) 0

#else

/*
 * Three ways to emit, which yield the site if they did, otherwise null. A new site must ask whether
 * it is on before values are evaluated. With none, one call does both.
 */
#define TRACEDD_PLAIN_(site, ...) (TRACEDD_NOT_OFF_(site) ? tracedd_emit_plain_(site) : 0)
#define TRACEDD_WITH_WORD_(site, word, ...)                                              \
	(TRACEDD_NOT_OFF_(site) && __builtin_expect((site = tracedd_ask_(site)) != 0, 1) \
		 ? (tracedd_write_word_(site, word), site)                               \
		 : 0)
#define TRACEDD_WITH_EXTRAS_(site, ...) \
	(tracedd_on_(site) ? (TRACEDD_WRITE_(site, __VA_ARGS__), site) : 0)

/* `way` if there are no extras. Each has a comma after it, so only then is the probe first. */
#define TRACEDD_WAY_(way, ...) \
	TRACEDD_PICK_(TRACEDD_FIRST_(__VA_ARGS__ TRACEDD_PROBE_, )(way), TRACEDD_WITH_EXTRAS_, )
#define TRACEDD_PROBE_(way) , way
#define TRACEDD_FIRST_(first, ...) first
#define TRACEDD_SECOND_(first, second, ...) second
#define TRACEDD_PICK_(...) TRACEDD_SECOND_(__VA_ARGS__)

#define TRACEDD_TRY_BY_(way, kind, category, name, ...)                                   \
	__extension__({                                                                   \
		struct tracedd_site *tracedd_here_ = TRACEDD_SITE_(kind, category, name); \
		way(tracedd_here_, __VA_ARGS__);                                          \
	})
#define TRACEDD_TRY_(kind, category, name, ...)                                          \
	TRACEDD_TRY_BY_(TRACEDD_WAY_(TRACEDD_PLAIN_, __VA_ARGS__), kind, category, name, \
			__VA_ARGS__)

#define TRACEDD_EVENT_(...) ((void)TRACEDD_TRY_(__VA_ARGS__))
#define TRACEDD_WORD_EVENT_(kind, category, name, word, ...)                                  \
	((void)TRACEDD_TRY_BY_(TRACEDD_WAY_(TRACEDD_WITH_WORD_, __VA_ARGS__), kind, category, \
			       name, word, __VA_ARGS__))
#define TRACEDD_SCOPE_(variable, ...)                                                          \
	__attribute__((cleanup(tracedd_leave_), unused)) struct tracedd_site *const variable = \
		TRACEDD_TRY_(TRACEDD_KIND_BEGIN, __VA_ARGS__)
#define TRACEDD_ENABLED_(category) \
	(tracedd_on_(TRACEDD_SITE_(TRACEDD_KIND_INSTANT, category, "")) != 0)

#endif

#define TRACEDD_UNNAMED_(kind, category, ...) TRACEDD_EVENT_(kind, category, "", __VA_ARGS__)
#define TRACEDD_COUNTER_(category, name, value, ...)                                      \
	TRACEDD_WORD_EVENT_(TRACEDD_KIND_COUNTER, category, name, TRACEDD_NUMBER_(value), \
			    __VA_ARGS__)
#define TRACEDD_ASYNC_(kind, category, name, id, ...) \
	TRACEDD_WORD_EVENT_(kind, category, name, TRACEDD_WORD_(TRACEDD_EXTRA_ID, id), __VA_ARGS__)
#define TRACEDD_COMPLETE_(category, name, start, end, ...)    \
	TRACEDD_EVENT_(TRACEDD_KIND_COMPLETE, category, name, \
		       TRACEDD_WORD_(TRACEDD_EXTRA_START, start), TRACEDD_AT(end), __VA_ARGS__)

#endif
