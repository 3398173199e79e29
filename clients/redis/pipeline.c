/* Encodes a pipeline's commands in RESP, and gives access to its replies. */
#include "clients/redis/pipeline.h"

#include <assert.h>
#include <stdlib.h>

#include "core/protocol/redis_text.h"
#include "core/base/text.h"

#define HEADER_SIZE sizeof("$18446744073709551615\r\n")

static void
clear_results(sk_pipeline_t *pipeline)
{
    while (pipeline->reply_count > 0) {
        freeReplyObject(pipeline->replies[--pipeline->reply_count]);
    }
    pipeline->status = SK_PIPELINE_UNSENT;
    pipeline->connection = 0;
    pipeline->instance = 0;
}

void
sk_pipeline_reset(sk_pipeline_t *pipeline, sk_text_t key)
{
    clear_results(pipeline);
    sk_buf_clear(&pipeline->commands);
    pipeline->command_count = 0;
    pipeline->transaction_begin = 0;
    pipeline->transaction_end = 0;
    pipeline->slot = sk_redis_compute_slot(key);
    pipeline->required_connection = 0;
    pipeline->required_instance = 0;
}

void
sk_pipeline_free(sk_pipeline_t *pipeline)
{
    clear_results(pipeline);
    sk_buf_free(&pipeline->commands);
    free(pipeline->replies);
    *pipeline = (sk_pipeline_t){};
}

bool
sk_pipeline_prepare(sk_pipeline_t *pipeline)
{
    clear_results(pipeline);
    if (pipeline->reply_capacity < pipeline->command_count) {
        free(pipeline->replies);
        pipeline->replies = calloc(pipeline->command_count, sizeof(redisReply *));
        pipeline->reply_capacity = pipeline->replies != nullptr ? pipeline->command_count : 0;
    }
    return !pipeline->commands.failed && pipeline->reply_capacity >= pipeline->command_count;
}

static void
add_header(sk_buf_t *out, char type, size_t number)
{
    char header[HEADER_SIZE];
    size_t offset = sizeof(header);

    header[--offset] = '\n';
    header[--offset] = '\r';
    do {
        header[--offset] = (char) ('0' + number % 10);
        number /= 10;
    } while (number > 0);
    header[--offset] = type;
    sk_buf_add(out, header + offset, sizeof(header) - offset);
}

/* RESP puts the count before the arguments and forbids leading zeros, so it is edited in place. */
static void
increment_argument_count(sk_pipeline_t *pipeline)
{
    sk_buf_t *commands = &pipeline->commands;
    size_t offset = pipeline->argument_count_offset;

    if (commands->failed) {
        return;
    }
    for (size_t i = offset + pipeline->argument_count_len; i-- > offset;) {
        if (commands->data[i] != '9') {
            commands->data[i]++;
            return;
        }
        commands->data[i] = '0';
    }
    if (sk_buf_reserve(commands, 1)) {
        memmove(commands->data + offset + 1, commands->data + offset, commands->len++ - offset);
        commands->data[offset] = '1';
        pipeline->argument_count_len++;
    }
}

void
sk_pipeline_append_argument(sk_pipeline_t *pipeline, sk_text_t argument)
{
    assert(pipeline->command_count > 0);
    increment_argument_count(pipeline);
    add_header(&pipeline->commands, '$', argument.len);
    sk_buf_add(&pipeline->commands, argument.data, argument.len);
    sk_buf_add(&pipeline->commands, "\r\n", 2);
}

void
sk_pipeline_append_number(sk_pipeline_t *pipeline, int64_t argument)
{
    char storage[HEADER_SIZE];
    sk_buf_t digits = SK_BUF_ON(storage);

    sk_buf_add_decimal(&digits, argument);
    sk_pipeline_append_argument(pipeline, sk_buf_get_text(&digits));
}

void
sk_pipeline_append_string(sk_pipeline_t *pipeline, const char *argument)
{
    sk_pipeline_append_argument(pipeline, sk_text_from_string(argument));
}

size_t
sk_pipeline_add_command(sk_pipeline_t *pipeline, const char *name)
{
    size_t index = pipeline->command_count++;

    pipeline->argument_count_offset = pipeline->commands.len + 1;
    pipeline->argument_count_len = 1;
    sk_buf_add_string(&pipeline->commands, "*0\r\n");
    sk_pipeline_append_string(pipeline, name);
    return index;
}

size_t
sk_pipeline_add_key_command(sk_pipeline_t *pipeline, const char *name, sk_name_t key)
{
    size_t index = sk_pipeline_add_command(pipeline, name);

    sk_pipeline_append_argument(pipeline, sk_name_get_text(&key));
    return index;
}

void
sk_pipeline_begin_transaction(sk_pipeline_t *pipeline)
{
    assert(pipeline->transaction_begin == 0);
    pipeline->transaction_begin = sk_pipeline_add_command(pipeline, "MULTI") + 1;
}

void
sk_pipeline_end_transaction(sk_pipeline_t *pipeline)
{
    assert(pipeline->transaction_begin != 0 && pipeline->transaction_end == 0);
    pipeline->transaction_end = sk_pipeline_add_command(pipeline, "EXEC");
}

bool
sk_pipeline_is_committed(const sk_pipeline_t *pipeline)
{
    const redisReply *exec = sk_pipeline_get_reply(pipeline, pipeline->transaction_end);

    return pipeline->transaction_end != 0 && exec != nullptr && exec->type == REDIS_REPLY_ARRAY &&
           exec->elements == pipeline->transaction_end - pipeline->transaction_begin;
}

const redisReply *
sk_pipeline_get_reply(const sk_pipeline_t *pipeline, size_t index)
{
    if (pipeline->status != SK_PIPELINE_SUCCEEDED || index >= pipeline->reply_count) {
        return nullptr;
    }
    if (index >= pipeline->transaction_begin && index < pipeline->transaction_end) {
        return sk_reply_get_element(pipeline->replies[pipeline->transaction_end],
                                    index - pipeline->transaction_begin);
    }
    return pipeline->replies[index];
}

sk_text_t
sk_pipeline_get_error(const sk_pipeline_t *pipeline)
{
    sk_text_t error = {};

    for (size_t i = 0; i < pipeline->reply_count && error.data == nullptr; i++) {
        const redisReply *reply = pipeline->replies[i];
        for (size_t k = 0; error.data == nullptr && reply != nullptr; k++) {
            error = sk_reply_get_typed_text(reply, REDIS_REPLY_ERROR);
            reply = sk_reply_get_element(pipeline->replies[i], k);
        }
    }
    return error;
}

static size_t
read_header(sk_text_t *commands)
{
    sk_text_t line = sk_text_split(commands, '\n');
    uint64_t number = 0;

    assert(line.len > 2);
    [[maybe_unused]] bool parsed =
        sk_text_parse_number((sk_text_t){line.data + 1, line.len - 2}, commands->len, &number);
    assert(parsed);
    return number;
}

/* Consumes one command that this file encoded, and returns its name. */
static sk_text_t
read_command(sk_text_t *commands)
{
    sk_text_t name = {};

    for (size_t remaining = read_header(commands); remaining > 0; remaining--) {
        size_t len = read_header(commands);
        name = name.data != nullptr ? name : (sk_text_t){commands->data, len};
        *commands = (sk_text_t){commands->data + len, commands->len - len};
        sk_text_split(commands, '\n');
    }
    return name;
}

/* Any cluster node runs these, because they have no key. They modify no data. */
static bool
is_keyless_command(sk_text_t name)
{
    static const char *const names[] = {"MULTI", "DISCARD", "UNWATCH", "TIME", "INFO", "PING"};

    for (size_t i = 0; i < SK_COUNT(names); i++) {
        if (sk_text_equals_string(name, names[i])) {
            return true;
        }
    }
    return false;
}

/* A queued command runs only if EXEC succeeds, and a successful EXEC makes this return false. */
bool
sk_pipeline_had_no_effect(const sk_pipeline_t *pipeline)
{
    sk_text_t commands = sk_buf_get_text(&pipeline->commands);

    for (size_t i = 0; i < pipeline->reply_count; i++) {
        const redisReply *reply = pipeline->replies[i];
        if (!is_keyless_command(read_command(&commands)) && reply->type != REDIS_REPLY_ERROR &&
            !sk_text_equals_string(sk_reply_get_typed_text(reply, REDIS_REPLY_STATUS), "QUEUED")) {
            return false;
        }
    }
    return true;
}
