/* cmocka, a few assertions of ours, and the random numbers of property tests. One thread. */
#ifndef SK_TESTS_CHECK_H
#define SK_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/text.h"
#include "lua-free-tests/unit/samples.h"

#define TEST(name) static void name(void **)

/* A string literal, NULs and all. */
#define BYTES(literal) ((sk_text_t){literal, sizeof(literal) - 1})

/* Checks what was written to a buffer, and frees it for the next use. */
#define assert_buffer_equal(buf, expected) check_buffer_equal(buf, expected, __FILE__, __LINE__)

/* For functions that return null or an error message, which must contain `substring`. */
#define assert_error(error, substring, input)                                                      \
    check_error(error, substring, input, __FILE__, __LINE__)

void check_buffer_equal(sk_buf_t *buf, sk_text_t expected, const char *file, int line);
void check_error(const char *error, const char *substring, const char *input, const char *file,
                 int line);

/* The same sequence in every run, unless SECKILL_SEED names another. The seed is printed. */
uint64_t get_random_bits(void);
uint64_t get_random_below(uint64_t bound);
void fill_random(void *bytes, size_t len);

#endif
