/* A draw's encoding and JSON. */
#include "core/model/draw.h"

#include "core/base/text.h"

void
sk_draw_encode(const sk_draw_t *draw, sk_buf_t *out)
{
    sk_wire_add_number(out, (uint64_t) draw->at_ms);
    sk_wire_add_number(out, draw->is_external);
    sk_wire_add_number(out, draw->stage);
    sk_buf_add(out, draw->commitment, SK_DIGEST_SIZE);
    if (draw->stage >= SK_DRAW_CLOSED) {
        sk_buf_add(out, draw->entries_digest, SK_DIGEST_SIZE);
    }
    if (draw->stage == SK_DRAW_DRAWN) {
        sk_buf_add(out, draw->seed, SK_DIGEST_SIZE);
        sk_wire_add_number(out, draw->randomness_len);
        sk_buf_add(out, draw->randomness, draw->randomness_len);
    }
}

void
sk_draw_read(sk_reader_t *in, sk_draw_t *draw)
{
    *draw = (sk_draw_t){.at_ms = sk_wire_read_i64(in, SK_TIME_MAX_MS)};
    draw->is_external = sk_wire_read_u32(in, 1);
    draw->stage = (sk_draw_stage_e) sk_wire_read_u32(in, SK_DRAW_DRAWN);
    sk_wire_read_bytes(in, draw->commitment, SK_DIGEST_SIZE);
    if (draw->stage >= SK_DRAW_CLOSED) {
        sk_wire_read_bytes(in, draw->entries_digest, SK_DIGEST_SIZE);
    }
    if (draw->stage == SK_DRAW_DRAWN) {
        sk_wire_read_bytes(in, draw->seed, SK_DIGEST_SIZE);
        draw->randomness_len = sk_wire_read_u32(in, SK_RANDOMNESS_MAX);
        sk_wire_read_bytes(in, draw->randomness, draw->randomness_len);
    }
}

/* Writes null unless `is_known`. `len` is at most SK_RANDOMNESS_MAX. */
static void
write_hex(sk_json_t *json, const char *key, bool is_known, const unsigned char *bytes, size_t len)
{
    char storage[2 * SK_RANDOMNESS_MAX];
    sk_buf_t hex = SK_BUF_ON(storage);

    sk_text_add_hex(&hex, bytes, len);
    sk_json_write_text(json, key, is_known ? sk_buf_get_text(&hex) : (sk_text_t){});
}

void
sk_draw_write_members(sk_json_t *json, const sk_draw_t *draw)
{
    bool is_drawn = draw->stage == SK_DRAW_DRAWN;

    sk_json_write_time(json, "at", draw->at_ms);
    write_hex(json, "commitment", true, draw->commitment, SK_DIGEST_SIZE);
    write_hex(json, "entries_digest", draw->stage >= SK_DRAW_CLOSED, draw->entries_digest,
              SK_DIGEST_SIZE);
    write_hex(json, "seed", is_drawn, draw->seed, SK_DIGEST_SIZE);
    write_hex(json, "randomness", is_drawn, draw->randomness, draw->randomness_len);
}
