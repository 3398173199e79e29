/*
 * Drives one client from standard input, for harness/probe.py. Each input line produces one line
 * of tab-separated fields. SIGUSR1 cancels the client's waits.
 *
 *   run MS KEY CONNECTION INSTANCE ; COMMAND ARGUMENT... ; ... | KEY ...
 *   publish MS EXCHANGE KEY BODY ...
 *   ready
 *
 * A word *N stands for N bytes.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include "core/base/text.h"
#include "clients/amqp/client.h"
#include "clients/net/clock.h"
#include "clients/redis/client.h"

constexpr int ITEMS_MAX = 4096;
constexpr int FILLER_BYTES = 16 << 20;
constexpr int PRINTED_BYTES_MAX = 100;

static char filler[FILLER_BYTES];

static uint64_t
parse_number(sk_text_t text)
{
    uint64_t value = 0;

    return sk_text_parse_number(text, UINT64_MAX, &value) ? value : 0;
}

static sk_text_t
read_word(sk_text_t *line)
{
    sk_text_t text = sk_text_split(line, ' ');

    return sk_text_skip_prefix(&text, "*") ? (sk_text_t){filler, parse_number(text)} : text;
}

/* Reads a word and NUL-terminates it in place. */
static const char *
read_string(sk_text_t *line)
{
    sk_text_t text = sk_text_split(line, ' ');

    ((char *) text.data)[text.len] = '\0';
    return text.data;
}

static void
read_pipeline(sk_pipeline_t *pipeline, sk_text_t text)
{
    sk_text_t head = sk_text_trim(sk_text_split(&text, ';'));

    sk_pipeline_reset(pipeline, read_word(&head));
    pipeline->required_connection = parse_number(read_word(&head));
    pipeline->required_instance = parse_number(read_word(&head));
    while (text.len > 0) {
        sk_text_t command = sk_text_trim(sk_text_split(&text, ';'));
        const char *name = read_string(&command);
        sk_pipeline_add_command(pipeline, name);
        while (command.len > 0) {
            sk_pipeline_append_argument(pipeline, read_word(&command));
        }
    }
}

static void
print_reply(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER) {
        printf(" %lld", reply->integer);
    } else if (reply->len > PRINTED_BYTES_MAX) {
        printf(" *%zu", reply->len);
    } else if (reply->str != nullptr) {
        printf(" %s", reply->str);
    }
    for (size_t i = 0; i < reply->elements; i++) {
        print_reply(reply->element[i]);
    }
}

static void
run_pipelines(sk_redis_t *redis, sk_text_t line, int64_t deadline_ms)
{
    static const char *const statuses[] = {"unsent", "unknown", "rejected", "succeeded"};
    static sk_pipeline_t pipelines[ITEMS_MAX];
    sk_pipeline_t *pointers[ITEMS_MAX];
    size_t count = 0;

    for (; line.len > 0 && count < ITEMS_MAX; count++) {
        pointers[count] = &pipelines[count];
        read_pipeline(pointers[count], sk_text_split(&line, '|'));
    }
    printf("%s",
           sk_redis_execute(redis, pointers, count, deadline_ms) ? "" : sk_redis_get_error(redis));
    for (sk_pipeline_t *pipeline = pipelines; pipeline < pipelines + count; pipeline++) {
        printf("\t%s %llu %llu", statuses[pipeline->status],
               (unsigned long long) pipeline->connection, (unsigned long long) pipeline->instance);
        if (pipeline->reply_count > 0) {
            print_reply(pipeline->replies[pipeline->reply_count - 1]);
        }
        sk_pipeline_free(pipeline);
    }
}

static void
publish_messages(sk_amqp_t *amqp, sk_text_t line, int64_t deadline_ms)
{
    static const char *const statuses[] = {"unknown", "refused", "unrouted", "confirmed"};
    static sk_publication_t publications[ITEMS_MAX];
    size_t count = 0;

    for (; line.len > 0 && count < ITEMS_MAX; count++) {
        publications[count].exchange = read_string(&line);
        publications[count].routing_key = read_string(&line);
        publications[count].body = read_word(&line);
    }
    printf("%s",
           sk_amqp_publish(amqp, publications, count, deadline_ms) ? "" : sk_amqp_get_error(amqp));
    for (size_t i = 0; i < count; i++) {
        printf("\t%s", statuses[publications[i].status]);
    }
}

static void
serve_commands(sk_redis_t *redis, sk_amqp_t *amqp)
{
    char *storage = nullptr;
    size_t size = 0;

    while (getline(&storage, &size, stdin) > 0) {
        sk_text_t line = sk_text_trim(sk_text_from_string(storage));
        sk_text_t verb = read_word(&line);
        int64_t deadline_ms = sk_get_monotonic_ms() + (int64_t) parse_number(read_word(&line));
        if (sk_text_equals_string(verb, "run")) {
            run_pipelines(redis, line, deadline_ms);
        } else if (sk_text_equals_string(verb, "publish")) {
            publish_messages(amqp, line, deadline_ms);
        } else {
            printf("%s", sk_amqp_ensure_connected(amqp) ? "" : sk_amqp_get_error(amqp));
        }
        printf("\n");
        fflush(stdout);
    }
    free(storage);
}

int
main(int argc, char **argv)
{
    sk_address_t address;
    char error[SK_ERROR_SIZE] = "usage: probe URL";
    sigset_t cancel;

    sk_server_e server = argc == 2 && argv[1][0] == 'a' ? SK_SERVER_AMQP : SK_SERVER_REDIS;
    if (argc != 2 || !sk_address_load(&address, server, sk_text_from_string(argv[1]),
                                      sk_text_from_string(""), error)) {
        printf("%s\n", error);
        return 0;
    }
    memset(filler, 'x', sizeof(filler));
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&cancel);
    sigaddset(&cancel, SIGUSR1);
    sigprocmask(SIG_BLOCK, &cancel, nullptr);
    int cancel_fd = signalfd(-1, &cancel, 0);

    sk_redis_t *redis = server == SK_SERVER_REDIS ? sk_redis_open(&address, cancel_fd) : nullptr;
    sk_amqp_t *amqp = server == SK_SERVER_AMQP ? sk_amqp_open(&address, 0, cancel_fd) : nullptr;
    serve_commands(redis, amqp);
    sk_redis_close(redis);
    sk_amqp_close(amqp);
    sk_address_free(&address);
    return 0;
}
