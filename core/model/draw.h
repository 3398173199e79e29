/* The public values of a sale's draw: their encoding in the sale's record, and their JSON. */
#ifndef SK_CORE_MODEL_DRAW_H
#define SK_CORE_MODEL_DRAW_H

#include "core/base/json_write.h"
#include "core/base/wire.h"

constexpr int SK_DIGEST_SIZE = 32;
constexpr int SK_RANDOMNESS_MAX = 128; /* bytes */

/* These numbers are stored. */
typedef enum {
    SK_DRAW_OPEN,
    SK_DRAW_CLOSED, /* `entries_digest` is known */
    SK_DRAW_DRAWN   /* `seed` and `randomness` are known too */
} sk_draw_stage_e;

typedef struct {
    int64_t at_ms;
    uint32_t is_external; /* nonzero if the draw waits for the operator's `randomness` */
    sk_draw_stage_e stage;
    unsigned char commitment[SK_DIGEST_SIZE];
    unsigned char entries_digest[SK_DIGEST_SIZE];
    unsigned char seed[SK_DIGEST_SIZE];
    uint32_t randomness_len;
    unsigned char randomness[SK_RANDOMNESS_MAX];
} sk_draw_t;

/* Encodes only the values that are public at the draw's stage. Reading zeroes the others. */
void sk_draw_encode(const sk_draw_t *draw, sk_buf_t *out);
void sk_draw_read(sk_reader_t *in, sk_draw_t *draw);

/* Writes the members of the public draw object. The caller begins and ends the object. */
void sk_draw_write_members(sk_json_t *json, const sk_draw_t *draw);

#endif
