/* The draw's digests and ranks, as docs/worker.md defines them. */
#include "worker/jobs/draw.h"

#include <openssl/evp.h>
#include <sys/param.h>

#include "core/base/mac.h"
#include "core/base/text.h"
#include "generated/sql.h"
#include "worker/postgres/sales.h"
#include "worker/runtime/log.h"

/* An item's whole stock as a fixed-point number. Ten million of the largest orders fit 64 bits. */
constexpr uint64_t WHOLE_STOCK = UINT64_C(1) << 30;

static_assert(SK_MAC_SIZE == SK_DIGEST_SIZE);

static bool
read_entries(void *context, const PGresult *page)
{
    sk_draw_result_t *result = context;
    int id_column = sk_db_find_column(page, "id");
    int line_index_column = sk_db_find_column(page, "line_index");
    int item_column = sk_db_find_column(page, "item");
    int quantity_column = sk_db_find_column(page, "quantity");
    int is_ranked_column = sk_db_find_column(page, "is_ranked");

    for (int row = 0; row < PQntuples(page); row++) {
        sk_text_t id = sk_db_get_text(page, row, id_column);
        sk_draw_line_t line = {(uint16_t) sk_db_get_number(page, row, item_column),
                               (uint16_t) sk_db_get_number(page, row, quantity_column)};
        sk_draw_entry_t entry = {.first_line = (uint32_t) result->lines.count,
                                 .line_count = 1,
                                 .is_ranked = sk_db_get_number(page, row, is_ranked_column)};
        sk_draw_key_t key = {.entry_index = (uint32_t) result->entries.count};

        if (id.len != sizeof(entry.id)) {
            return sk_fail("cannot decode the order id \"%s\"", id.data);
        }
        memcpy(entry.id, id.data, id.len);
        sk_list_add(&result->lines, &line);
        if (sk_db_get_number(page, row, line_index_column) == 0) {
            sk_list_add(&result->entries, &entry);
            sk_list_add(&result->keys, &key);
        } else if (!result->entries.memory.failed) {
            result->entries.at[result->entries.count - 1].line_count++;
        }
    }
    return !(result->entries.memory.failed || result->lines.memory.failed ||
             result->keys.memory.failed) ||
           sk_fail("out of memory");
}

static int
compare_keys(const void *a, const void *b, void *context)
{
    const sk_draw_entry_t *entries = context;
    const sk_draw_key_t *left = a;
    const sk_draw_key_t *right = b;

    if (left->key != right->key) {
        return left->key < right->key ? -1 : 1;
    }
    return memcmp(entries[left->entry_index].digest, entries[right->entry_index].digest,
                  SK_DIGEST_SIZE);
}

static void
sort_keys(sk_draw_result_t *result)
{
    if (result->keys.count > 1) {
        qsort_r(result->keys.at, result->keys.count, sizeof(sk_draw_key_t), compare_keys,
                result->entries.at);
    }
}

static void
sort_by_digest(sk_draw_result_t *result)
{
    for (uint32_t i = 0; i < result->keys.count; i++) {
        uint64_t prefix;
        memcpy(&prefix, result->entries.at[i].digest, sizeof(prefix));
        result->keys.at[i] = (sk_draw_key_t){be64toh(prefix), .entry_index = i};
    }
    sort_keys(result);
}

/* Reusing `context` avoids OpenSSL's lookup of the algorithm, which costs more than the hash. */
static bool
begin_digest(EVP_MD_CTX *context)
{
    return EVP_DigestInit_ex2(context, nullptr, nullptr) == 1;
}

static bool
compute_entries_digest(sk_draw_result_t *result, EVP_MD_CTX *context)
{
    bool ok = true;

    for (size_t i = 0; ok && i < result->entries.count; i++) {
        sk_draw_entry_t *entry = &result->entries.at[i];
        ok = begin_digest(context) && EVP_DigestUpdate(context, entry->id, sizeof(entry->id)) &&
             EVP_DigestFinal_ex(context, entry->digest, nullptr);
    }
    sort_by_digest(result);

    ok = ok && begin_digest(context);
    for (size_t i = 0; ok && i < result->keys.count; i++) {
        char storage[2 * SK_DIGEST_SIZE + 1];
        sk_buf_t line = SK_BUF_ON(storage);
        sk_text_add_hex(&line, result->entries.at[result->keys.at[i].entry_index].digest,
                        SK_DIGEST_SIZE);
        sk_buf_add_string(&line, "\n");
        ok = EVP_DigestUpdate(context, line.data, line.len);
    }
    return ok && EVP_DigestFinal_ex(context, result->entries_digest, nullptr);
}

static bool
compute_ranks(sk_draw_result_t *result, EVP_MD_CTX *context, sk_text_t seed, sk_text_t randomness)
{
    unsigned char key[SK_DIGEST_SIZE];
    sk_mac_t mac = {};
    bool ok = begin_digest(context) && EVP_DigestUpdate(context, seed.data, seed.len) &&
              EVP_DigestUpdate(context, result->entries_digest, SK_DIGEST_SIZE) &&
              EVP_DigestUpdate(context, randomness.data, randomness.len) &&
              EVP_DigestFinal_ex(context, key, nullptr) &&
              sk_mac_init(&mac, (sk_text_t){(const char *) key, sizeof(key)});

    for (size_t i = 0; ok && i < result->entries.count; i++) {
        unsigned char *digest = result->entries.at[i].digest;
        ok = sk_mac_sign(&mac, &(sk_text_t){(const char *) digest, SK_DIGEST_SIZE}, 1, digest);
    }
    sk_mac_free(&mac);
    sort_by_digest(result);
    for (uint32_t i = 0; i < result->keys.count; i++) {
        result->keys.at[i].rank = i + 1;
    }
    return ok;
}

/*
 * Sorts the ranked keys by how much of an item's stock the entries up to them request, so that
 * every item's winners are written first. Entries that share an item stay in rank order, so a
 * written rank is never behind an unwritten one that competes with it.
 */
static void
sort_winners_first(sk_draw_result_t *result, const sk_sale_t *sale)
{
    uint64_t demand[SK_ITEMS_MAX] = {};

    for (size_t i = 0; i < result->keys.count; i++) {
        sk_draw_key_t *key = &result->keys.at[i];
        const sk_draw_entry_t *entry = &result->entries.at[key->entry_index];
        const sk_draw_line_t *lines = &result->lines.at[entry->first_line];

        key->key = 0;
        for (const sk_draw_line_t *line = lines; line < lines + entry->line_count; line++) {
            uint64_t share = line->quantity * WHOLE_STOCK / MAX(sale->items[line->item].stock, 1);
            key->key = MAX(key->key, demand[line->item] + share);
        }
        for (const sk_draw_line_t *line = lines; line < lines + entry->line_count; line++) {
            demand[line->item] = key->key;
        }
    }
    static_assert(WHOLE_STOCK >= SK_STOCK_MAX, "every share must be at least 1");
    sort_keys(result);
}

bool
sk_draw_compute(sk_db_t *db, uint32_t sale, sk_text_t seed, sk_text_t randomness,
                sk_draw_result_t *result)
{
    sk_stored_sale_t stored;

    bool is_read = sk_db_begin(db, SK_DB_SNAPSHOT) && sk_sale_load(db, sale, &stored) &&
                   sk_db_stream(db, sk_sql_allocations_select_entries,
                                SK_VALUES(sk_bind_int(sale), sk_bind_bigint(SK_RANK_UNDRAWN)),
                                read_entries, result);
    sk_db_rollback(db);
    if (!is_read) {
        return false;
    }
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_MD *sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
    bool ok = context != nullptr && EVP_DigestInit_ex2(context, sha256, nullptr) &&
              compute_entries_digest(result, context) &&
              (randomness.data == nullptr || compute_ranks(result, context, seed, randomness));
    EVP_MD_free(sha256);
    EVP_MD_CTX_free(context);
    if (ok && randomness.data != nullptr) {
        sort_winners_first(result, &stored.record);
    }
    return ok || sk_fail("OpenSSL cannot compute SHA-256");
}

void
sk_draw_result_free(sk_draw_result_t *result)
{
    sk_list_free(&result->entries);
    sk_list_free(&result->lines);
    sk_list_free(&result->keys);
}
