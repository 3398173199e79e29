/* Topology discovery, and the routing of hash slots to connections. */
#include "clients/redis/topology.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/protocol/redis_text.h"
#include "core/base/text.h"

constexpr int DISCOVERY_INTERVAL_MS = 1000;
constexpr int STALE_DISCOVERY_INTERVAL_MS = 100;

static const sk_url_t *
get_url(const sk_topology_t *topology)
{
    return &topology->shared.address->url;
}

/* Finds or creates the connection to `host`. Null if out of memory or at the server limit. */
static sk_redis_connection_t *
add_member(sk_topology_t *topology, const sk_host_t *host, bool is_sentinel)
{
    sk_redis_connection_t **entry = &topology->connections;

    while (*entry != nullptr &&
           ((*entry)->is_sentinel != is_sentinel || (*entry)->stream.host.port != host->port ||
            strcmp((*entry)->stream.host.name, host->name) != 0)) {
        entry = &(*entry)->next;
    }
    if (*entry == nullptr && topology->connection_count < SK_REDIS_SERVERS_MAX) {
        *entry = sk_redis_connection_create(&topology->shared, host, is_sentinel);
        topology->connection_count += *entry != nullptr;
    }
    if (*entry != nullptr) {
        (*entry)->is_member = true;
    }
    return *entry;
}

/* Resets the membership to the URL's hosts. */
static bool
reset_members(sk_topology_t *topology)
{
    const sk_url_t *url = get_url(topology);

    for (sk_redis_connection_t *connection = topology->connections; connection != nullptr;
         connection = connection->next) {
        connection->is_member = false;
    }
    for (size_t i = 0; i < url->host_count; i++) {
        if (add_member(topology, &url->hosts[i], url->kind == SK_URL_SENTINEL) == nullptr) {
            return false;
        }
    }
    return true;
}

bool
sk_topology_init(sk_topology_t *topology, const sk_address_t *address)
{
    *topology = (sk_topology_t){.shared.address = address};
    if (!reset_members(topology)) {
        return false;
    }
    if (address->url.kind == SK_URL_CLUSTER) {
        topology->slot_owners = calloc(SK_SLOT_COUNT, sizeof(sk_redis_connection_t *));
        return topology->slot_owners != nullptr;
    }
    topology->primary = address->url.kind == SK_URL_REDIS ? topology->connections : nullptr;
    return true;
}

void
sk_topology_prune(sk_topology_t *topology)
{
    for (sk_redis_connection_t **entry = &topology->connections; *entry != nullptr;) {
        sk_redis_connection_t *connection = *entry;
        if (connection->is_member) {
            entry = &connection->next;
        } else {
            *entry = connection->next;
            topology->connection_count--;
            sk_redis_connection_free(connection);
        }
    }
}

void
sk_topology_free(sk_topology_t *topology)
{
    for (sk_redis_connection_t *connection = topology->connections; connection != nullptr;
         connection = connection->next) {
        connection->is_member = false;
    }
    sk_topology_prune(topology);
    free(topology->slot_owners);
    sk_pipeline_queue_free(&topology->shared.unrouted);
    sk_pipeline_queue_free(&topology->shared.rejected);
}

static int64_t
get_reply_number(const redisReply *reply)
{
    uint64_t number;

    if (reply != nullptr && reply->type == REDIS_REPLY_INTEGER) {
        return reply->integer;
    }
    return sk_text_parse_number(sk_reply_get_text(reply), INT32_MAX, &number) ? (int64_t) number
                                                                              : -1;
}

/* Reads [host, port]. An empty host means that of `sender`. */
static bool
read_endpoint(const redisReply *pair, const sk_redis_connection_t *sender, sk_host_t *host)
{
    sk_text_t name = sk_reply_get_text(sk_reply_get_element(pair, 0));

    return sk_host_set(host, name.len > 0 ? name : sk_text_from_string(sender->stream.host.name),
                       get_reply_number(sk_reply_get_element(pair, 1)));
}

static bool
update_primary(sk_topology_t *topology, const sk_redis_connection_t *sender,
               const redisReply *reply)
{
    sk_host_t host;

    if (!read_endpoint(reply, sender, &host)) {
        sk_net_format_error(topology->shared.error, "Sentinel", &sender->stream.host,
                            "no primary is monitored under the name \"%s\": check the URL's path",
                            get_url(topology)->path);
        return false;
    }
    reset_members(topology);
    topology->primary = add_member(topology, &host, false);
    return true;
}

/* Each range is [first slot, last slot, primary, replica...]. */
static bool
update_slot_owners(sk_topology_t *topology, const sk_redis_connection_t *sender,
                   const redisReply *reply)
{
    const redisReply *range;
    sk_host_t host;

    if (sk_reply_get_element(reply, 0) == nullptr) {
        sk_net_format_error(topology->shared.error, "Redis", &sender->stream.host,
                            "CLUSTER SLOTS lists no slots: run redis-cli --cluster create");
        return false;
    }
    reset_members(topology);
    memset(topology->slot_owners, 0, SK_SLOT_COUNT * sizeof(sk_redis_connection_t *));
    for (size_t i = 0; (range = sk_reply_get_element(reply, i)) != nullptr; i++) {
        sk_redis_connection_t *owner = read_endpoint(sk_reply_get_element(range, 2), sender, &host)
                                           ? add_member(topology, &host, false)
                                           : nullptr;
        int64_t last = get_reply_number(sk_reply_get_element(range, 1));
        for (int64_t slot = get_reply_number(sk_reply_get_element(range, 0));
             slot >= 0 && slot <= last && slot < SK_SLOT_COUNT; slot++) {
            topology->slot_owners[slot] = owner;
        }
        /* Replicas can serve CLUSTER SLOTS when the primaries are down. */
        for (size_t k = 3; read_endpoint(sk_reply_get_element(range, k), sender, &host); k++) {
            add_member(topology, &host, false);
        }
    }
    return true;
}

/* Applies completed queries. Returns whether any query is still pending. */
static bool
collect_query_replies(sk_topology_t *topology)
{
    bool has_pending_query = false;
    size_t index = 0;

    for (sk_redis_connection_t *connection = topology->connections; connection != nullptr;
         connection = connection->next, index++) {
        int64_t query_sent_ms = connection->query_sent_ms;
        has_pending_query |= connection->is_query_pending;
        if (query_sent_ms == 0 || connection->is_query_pending) {
            continue;
        }
        connection->query_sent_ms = 0;
        if (query_sent_ms < topology->updated_ms) {
            continue;
        }
        if (connection->query.status != SK_PIPELINE_SUCCEEDED) {
            memcpy(topology->error, connection->error, sizeof(topology->error));
            topology->next_query_ms = 0;
        } else if ((connection->is_sentinel ? update_primary : update_slot_owners)(
                       topology, connection, connection->query.replies[0])) {
            topology->updated_ms = query_sent_ms;
            topology->next_index = index;
            topology->is_discovering = false;
        } else {
            memcpy(topology->error, topology->shared.error, sizeof(topology->error));
            topology->next_query_ms = 0;
        }
    }
    return has_pending_query;
}

static void
send_query(sk_topology_t *topology, sk_redis_connection_t *connection, int64_t now_ms)
{
    sk_pipeline_t *query = &connection->query;

    sk_pipeline_reset(query, sk_text_from_string(""));
    if (connection->is_sentinel) {
        sk_pipeline_add_command(query, "SENTINEL");
        sk_pipeline_append_string(query, "get-master-addr-by-name");
        sk_pipeline_append_argument(query, sk_text_from_string(get_url(topology)->path));
    } else {
        sk_pipeline_add_command(query, "CLUSTER");
        sk_pipeline_append_string(query, "SLOTS");
    }
    sk_redis_connection_send_query(connection, now_ms);
    topology->next_query_ms = now_ms + SK_REDIS_SOFT_TIMEOUT_MS;

    /*
     * With a known topology, routing waits briefly, and only for a server that has not timed out.
     */
    int64_t wait_until_ms = 0;
    if (topology->updated_ms == 0) {
        wait_until_ms = now_ms + (connection->has_timed_out ? SK_REDIS_SOFT_TIMEOUT_MS
                                                            : 3 * SK_CONNECT_STEP_TIMEOUT_MS);
    } else if (!connection->has_timed_out) {
        wait_until_ms = topology->discovery_started_ms + SK_REDIS_SOFT_TIMEOUT_MS;
    }
    if (wait_until_ms > topology->wait_until_ms) {
        topology->wait_until_ms = wait_until_ms;
    }
}

/* Returns false once every server has been tried. */
static bool
query_next_server(sk_topology_t *topology, int64_t now_ms)
{
    while (topology->unqueried_count > 0) {
        sk_redis_connection_t *connection = topology->connections;
        for (size_t skip = topology->next_index++ % topology->connection_count; skip > 0; skip--) {
            connection = connection->next;
        }
        topology->unqueried_count--;
        if (connection->is_sentinel == (get_url(topology)->kind == SK_URL_SENTINEL) &&
            !connection->is_query_pending &&
            !sk_redis_connection_is_backing_off(connection, now_ms)) {
            send_query(topology, connection, now_ms);
            return true;
        }
    }
    return false;
}

static void
start_discovery_if_due(sk_topology_t *topology, int64_t now_ms)
{
    bool is_stale = topology->shared.is_topology_stale || topology->updated_ms == 0;

    if (topology->discovery_started_ms != 0 &&
        now_ms - topology->discovery_started_ms <
            (is_stale ? STALE_DISCOVERY_INTERVAL_MS : DISCOVERY_INTERVAL_MS)) {
        return;
    }
    /* The server that supplied a stale topology may be partitioned, so start with the next. */
    topology->next_index += topology->shared.is_topology_stale;
    topology->shared.is_topology_stale = false;
    topology->is_discovering = true;
    topology->discovery_started_ms = now_ms;
    topology->unqueried_count = topology->connection_count;
    topology->next_query_ms = topology->wait_until_ms = 0;
}

bool
sk_topology_discover(sk_topology_t *topology, int64_t now_ms, int64_t *wake_ms)
{
    if (get_url(topology)->kind == SK_URL_REDIS) {
        return true;
    }
    bool has_pending_query = collect_query_replies(topology);
    if (!topology->is_discovering) {
        start_discovery_if_due(topology, now_ms);
    }
    if (topology->is_discovering && now_ms >= topology->next_query_ms &&
        !query_next_server(topology, now_ms)) {
        /* A late reply is still applied, so only a client without a topology waits for one. */
        topology->is_discovering = has_pending_query && topology->updated_ms == 0;
        topology->next_query_ms = now_ms + SK_REDIS_SOFT_TIMEOUT_MS;
    }
    if (!topology->is_discovering) {
        return true;
    }
    bool must_wait = now_ms < topology->wait_until_ms;
    int64_t next_ms = must_wait && topology->wait_until_ms < topology->next_query_ms
                          ? topology->wait_until_ms
                          : topology->next_query_ms;
    *wake_ms = next_ms < *wake_ms ? next_ms : *wake_ms;
    return !must_wait;
}

sk_redis_connection_t *
sk_topology_find_connection(sk_topology_t *topology, uint16_t slot)
{
    sk_redis_connection_t *connection =
        topology->slot_owners ? topology->slot_owners[slot % SK_SLOT_COUNT] : topology->primary;

    if (connection == nullptr && topology->updated_ms == 0 && topology->error[0] != '\0') {
        memcpy(topology->shared.error, topology->error, sizeof(topology->error));
    } else if (connection == nullptr) {
        snprintf(topology->shared.error, SK_ERROR_SIZE, "no Redis server is known to hold slot %u",
                 slot);
    }
    topology->shared.is_topology_stale |= connection == nullptr && topology->updated_ms != 0;
    return connection;
}

/*
 * ASK and TRYAGAIN are not followed. They mean that a sale's keys are split between two servers
 * during a migration, after which the sale is rebuilt on the new server anyway.
 */
bool
sk_topology_apply_redirect(sk_topology_t *topology, const sk_pipeline_t *pipeline)
{
    const sk_redis_connection_t *sender = topology->connections;
    sk_host_t host;
    uint16_t slot;

    while (sender != nullptr && sender->id != pipeline->connection) {
        sender = sender->next;
    }
    if (topology->slot_owners == nullptr || sender == nullptr ||
        !sk_redis_parse_moved(sk_pipeline_get_error(pipeline), &sender->stream.host, &slot,
                              &host)) {
        return false;
    }
    topology->slot_owners[slot] = add_member(topology, &host, false);
    topology->shared.is_topology_stale = true;
    return slot == pipeline->slot && sk_pipeline_had_no_effect(pipeline);
}
