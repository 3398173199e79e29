/* Encodes and decodes cache snapshots. */
#include "module/shared/cache_snapshot.h"

#include "clients/net/clock.h"

void
sk_cache_snapshot_append_entry(sk_buf_t *out, const sk_cache_entry_t *entry)
{
    sk_wire_add_text(out, entry->name);
    sk_wire_add_number(out, entry->number);
    sk_wire_add_number(out, entry->is_available);
    sk_wire_add_text(out, entry->record);
    sk_wire_add_text(out, entry->counters);
    sk_wire_add_number(out, (uint64_t) entry->applied);
    sk_wire_add_number(out, entry->used_gate_slots);
}

sk_reader_t
sk_cache_snapshot_open(sk_text_t snapshot, sk_cache_header_t *header)
{
    sk_reader_t in = {.rest = snapshot};

    sk_wire_read_bytes(&in, header, sizeof(*header));
    if (in.failed) {
        header->clock_offset_ns =
            sk_clock_get_ns(CLOCK_REALTIME) - sk_clock_get_ns(CLOCK_MONOTONIC);
    }
    return in;
}

bool
sk_cache_snapshot_read_entry(sk_reader_t *in, sk_cache_entry_t *entry)
{
    entry->name = sk_wire_read_text(in);
    entry->number = sk_wire_read_u32(in, SK_SALE_NUMBER_MAX);
    entry->is_available = sk_wire_read_number(in, 1);
    entry->record = sk_wire_read_text(in);
    entry->counters = sk_wire_read_text(in);
    entry->applied = sk_wire_read_i64(in, INT64_MAX);
    entry->used_gate_slots = sk_wire_read_number(in, UINT64_MAX);
    return !in->failed;
}

int
sk_cache_compare_names(sk_text_t a, sk_text_t b)
{
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}
