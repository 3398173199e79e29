/*
 * Serves the list of sales in pages. It needs no login and a page can take milliseconds and two
 * megabytes, so each page is serialized once for each snapshot and shared by its readers. A cursor
 * selects the rest of a page, so that no cursor causes a serialization of its own.
 */
#include "module/handlers/sale_list.h"

#include "core/base/text.h"
#include "module/http/response.h"

constexpr size_t PAGE_SALE_COUNT = 200;
/*
 * A slow reader keeps an outdated page in memory. Past the first limit the slowest readers are
 * disconnected, and past the second no page is replaced until they have gone.
 */
constexpr size_t OUTDATED_BYTES_SOFT_MAX = (size_t) 24 * 1024 * 1024;
constexpr size_t OUTDATED_BYTES_MAX = 2 * OUTDATED_BYTES_SOFT_MAX;

typedef struct {
    uint64_t version;
    bool is_outdated;
    ngx_queue_t queue_node; /* in `outdated_pages` */
    ngx_queue_t readers;
    sk_buf_t json;                   /* a comma before each sale, and then "]" */
    size_t offsets[PAGE_SALE_COUNT]; /* of each sale's comma */
} page_t;

typedef struct {
    ngx_queue_t queue_node; /* in `page->readers` */
    page_t *page;
    ngx_socket_t socket; /* -1 once it is shut down, or if other clients share it */
} reader_t;

static page_t *current_pages[SK_SALES_MAX / PAGE_SALE_COUNT + 1];
static ngx_queue_t outdated_pages = {&outdated_pages, &outdated_pages}; /* oldest first */
static size_t outdated_bytes;

void
sk_cached_sale_write_json(sk_buf_t *out, const sk_cached_sale_t *cached_sale, int64_t now_ms)
{
    sk_json_t json = sk_json_create_writer(out);

    sk_json_begin_object(&json, nullptr);
    sk_sale_write_members(&json, &cached_sale->sale, &cached_sale->counters, now_ms);
    sk_json_end_object(&json);
}

/* A sale that is being rebuilt is listed with its last values, so that it does not disappear. */
static bool
is_listed(size_t index, int64_t now_ms)
{
    const sk_cached_sale_t *cached_sale = sk_sale_cache.sales[index];

    return cached_sale->record.len > 0 && !sk_sale_is_hidden(&cached_sale->sale, now_ms);
}

static page_t *
create_page(size_t first_index, int64_t now_ms)
{
    page_t *page = calloc(1, sizeof(*page));

    if (page == nullptr) {
        return nullptr;
    }
    page->version = sk_sale_cache.version;
    ngx_queue_init(&page->readers);
    for (size_t i = 0, index = first_index; i < PAGE_SALE_COUNT; i++, index++) {
        page->offsets[i] = page->json.len;
        if (index < sk_sale_cache.count && is_listed(index, now_ms)) {
            sk_buf_add_string(&page->json, ",");
            sk_cached_sale_write_json(&page->json, sk_sale_cache.sales[index], now_ms);
        }
    }
    sk_buf_add_string(&page->json, "]");
    return page;
}

static void
free_page_if_unused(page_t *page)
{
    if (page->is_outdated && ngx_queue_empty(&page->readers)) {
        ngx_queue_remove(&page->queue_node);
        outdated_bytes -= page->json.len;
        sk_buf_free(&page->json);
        free(page);
    }
}

/* nginx notices each closed socket in a later iteration, and then ends its request. */
static void
disconnect_slowest_readers(void)
{
    size_t remaining_bytes = outdated_bytes;

    for (ngx_queue_t *page_node = ngx_queue_head(&outdated_pages);
         remaining_bytes > OUTDATED_BYTES_SOFT_MAX; page_node = ngx_queue_next(page_node)) {
        page_t *page = ngx_queue_data(page_node, page_t, queue_node);

        remaining_bytes -= page->json.len;
        for (ngx_queue_t *node = ngx_queue_head(&page->readers); node != &page->readers;
             node = ngx_queue_next(node)) {
            reader_t *reader = ngx_queue_data(node, reader_t, queue_node);
            if (reader->socket != -1) {
                shutdown(reader->socket, SHUT_RDWR);
                reader->socket = -1;
            }
        }
    }
}

/* Returns null if memory is short. */
static page_t *
get_current_page(size_t page_index, int64_t now_ms)
{
    page_t *page = current_pages[page_index];

    if (page != nullptr && page->version == sk_sale_cache.version && !page->json.failed) {
        return page;
    }
    if (outdated_bytes > OUTDATED_BYTES_MAX) {
        return nullptr;
    }
    if (page != nullptr) {
        page->is_outdated = true;
        ngx_queue_insert_tail(&outdated_pages, &page->queue_node);
        outdated_bytes += page->json.len;
        free_page_if_unused(page);
        disconnect_slowest_readers();
    }
    page = current_pages[page_index] = create_page(page_index * PAGE_SALE_COUNT, now_ms);
    return page == nullptr || page->json.failed ? nullptr : page;
}

static void
remove_reader(void *data)
{
    reader_t *reader = data;

    ngx_queue_remove(&reader->queue_node);
    free_page_if_unused(reader->page);
}

/* Keeps `page` in memory until the request ends. */
[[nodiscard]] static bool
add_reader(page_t *page, ngx_http_request_t *r)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, sizeof(reader_t));

    if (cleanup == nullptr) {
        return false;
    }
    reader_t *reader = cleanup->data;
    reader->page = page;
    reader->socket = r->http_version <= NGX_HTTP_VERSION_20 ? r->connection->fd : -1;
    ngx_queue_insert_tail(&page->readers, &reader->queue_node);
    cleanup->handler = remove_reader;
    return true;
}

/* Returns the index of the first listed sale whose name sorts after `name`. */
static size_t
find_index_after(sk_text_t name, int64_t now_ms)
{
    size_t low = 0;

    for (size_t high = name.len == 0 ? 0 : sk_sale_cache.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sk_cache_compare_names(sk_text_from_string(sk_sale_cache.sales[middle]->sale.name),
                                   name) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    while (low < sk_sale_cache.count && !is_listed(low, now_ms)) {
        low++;
    }
    return low;
}

/* Requires a listed sale below `end_index`. A hidden sale's name must not become a cursor. */
static const char *
get_last_listed_name(size_t end_index, int64_t now_ms)
{
    while (!is_listed(end_index - 1, now_ms)) {
        end_index--;
    }
    return sk_sale_cache.sales[end_index - 1]->sale.name;
}

/* The reference is relative, so it is also right behind a proxy that changes the path. */
[[nodiscard]] static bool
add_next_link(ngx_http_request_t *r, const char *last_name)
{
    static const char format[] = "<?after=%s>; rel=\"next\"";
    u_char *link = ngx_pnalloc(r->pool, sizeof(format) + SK_NAME_MAX);

    return link != nullptr &&
           sk_response_add_header(
               r, "Link",
               (sk_text_t){(const char *) link,
                           (size_t) (ngx_sprintf(link, format, last_name) - link)});
}

void
sk_handle_sale_list(sk_request_t *request)
{
    if (!sk_sale_cache.header.is_complete ||
        !sk_sale_cache_is_redis_up(sk_request_get_monotonic_ms(request))) {
        sk_response_send_problem(request, SK_UNAVAILABLE, nullptr);
        return;
    }
    int64_t now_ms = sk_request_get_redis_time_ms(request);
    size_t index = find_index_after(sk_request_get_query_parameter(request, "after"), now_ms);
    size_t page_index = index / PAGE_SALE_COUNT;
    size_t end_index = (page_index + 1) * PAGE_SALE_COUNT;
    page_t *page = get_current_page(page_index, now_ms);

    if (page == nullptr || !add_reader(page, request->r) ||
        (end_index < sk_sale_cache.count &&
         !add_next_link(request->r, get_last_listed_name(end_index, now_ms)))) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return;
    }
    size_t offset = page->offsets[index % PAGE_SALE_COUNT];
    sk_text_t sales = {page->json.data + offset, page->json.len - offset};
    sk_text_skip_prefix(&sales, ",");
    request->response_prefix = sk_text_from_string("[");
    sk_response_send_text(request, SK_OK, SK_JSON_TYPE, sales);
}
