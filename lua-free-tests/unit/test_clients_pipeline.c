/* The Redis command builder, compared with hiredis's encoder, and its reply indexes. */
#include <stdio.h>

#include "clients/redis/pipeline.h"
#include "lua-free-tests/unit/check.h"

/* Completes `pipeline` as the client would if the server sent the RESP bytes `replies`. */
static void
complete_pipeline(sk_pipeline_t *pipeline, sk_text_t replies, sk_pipeline_status_e status)
{
    redisReader *reader = redisReaderCreate();

    assert_true(sk_pipeline_prepare(pipeline));
    redisReaderFeed(reader, replies.data, replies.len);
    while (pipeline->reply_count < pipeline->command_count) {
        void *reply = nullptr;
        assert_true(redisReaderGetReply(reader, &reply) == REDIS_OK && reply != nullptr);
        pipeline->replies[pipeline->reply_count++] = reply;
    }
    pipeline->status = status;
    redisReaderFree(reader);
}

TEST(the_argument_count_is_correct_across_digit_boundaries)
{
    const size_t counts[] = {1, 9, 10, 11, 99, 100, 999, 1000, 1001, 2};
    static char values[1001][8];
    static const char *arguments[SK_COUNT(values)] = {"DEL"};
    sk_pipeline_t pipeline = {};
    sk_buf_t expected = {};

    for (size_t i = 0; i < SK_COUNT(counts); i++) {
        assert_int_equal(sk_pipeline_add_command(&pipeline, "DEL"), i);
        for (int k = 1; k < (int) counts[i]; k++) {
            snprintf(values[k], sizeof(values[k]), "%hd", (short) (k - 5));
            arguments[k] = values[k];
            sk_pipeline_append_number(&pipeline, k - 5);
        }
        char *command;
        long long len = redisFormatCommandArgv(&command, (int) counts[i], arguments, nullptr);
        sk_buf_add(&expected, command, (size_t) len);
        redisFreeCommand(command);
    }
    assert_buffer_equal(&expected, sk_buf_get_text(&pipeline.commands));
    sk_pipeline_free(&pipeline);
}

TEST(an_argument_may_be_empty_or_binary)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_add_command(&pipeline, "SET");
    sk_pipeline_append_argument(&pipeline, BYTES("\r\n\0"));
    sk_pipeline_append_argument(&pipeline, (sk_text_t){});
    assert_buffer_equal(&pipeline.commands, BYTES("*3\r\n$3\r\nSET\r\n$3\r\n\r\n\0\r\n$0\r\n\r\n"));
    sk_pipeline_free(&pipeline);
}

TEST(reply_indexes_work_before_inside_and_after_a_transaction)
{
    sk_pipeline_t pipeline = {};
    sk_name_t key = sk_format_record_key(7);

    size_t before = sk_pipeline_add_key_command(&pipeline, "INCR", key);
    sk_pipeline_begin_transaction(&pipeline);
    size_t first = sk_pipeline_add_key_command(&pipeline, "INCR", key);
    size_t second = sk_pipeline_add_key_command(&pipeline, "INCR", key);
    sk_pipeline_end_transaction(&pipeline);
    size_t after = sk_pipeline_add_key_command(&pipeline, "INCR", key);
    assert_null(sk_pipeline_get_reply(&pipeline, before));

    complete_pipeline(&pipeline,
                      BYTES(":1\r\n+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:2\r\n:3\r\n:4\r\n"),
                      SK_PIPELINE_SUCCEEDED);
    assert_true(sk_pipeline_is_committed(&pipeline));
    assert_true(sk_reply_equals_integer(sk_pipeline_get_reply(&pipeline, before), 1));
    assert_true(sk_reply_equals_integer(sk_pipeline_get_reply(&pipeline, first), 2));
    assert_true(sk_reply_equals_integer(sk_pipeline_get_reply(&pipeline, second), 3));
    assert_true(sk_reply_equals_integer(sk_pipeline_get_reply(&pipeline, after), 4));
    assert_null(sk_pipeline_get_reply(&pipeline, after + 1));

    /* A modified WATCH key makes EXEC return nil. */
    complete_pipeline(&pipeline, BYTES(":1\r\n+OK\r\n+QUEUED\r\n+QUEUED\r\n*-1\r\n:2\r\n"),
                      SK_PIPELINE_SUCCEEDED);
    assert_false(sk_pipeline_is_committed(&pipeline));
    assert_null(sk_pipeline_get_reply(&pipeline, first));
    assert_true(sk_reply_equals_integer(sk_pipeline_get_reply(&pipeline, after), 2));

    complete_pipeline(&pipeline,
                      BYTES(":1\r\n+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:2\r\n-OOM\r\n:3\r\n"),
                      SK_PIPELINE_REJECTED);
    assert_false(sk_pipeline_is_committed(&pipeline));
    assert_true(sk_text_equals_string(sk_pipeline_get_error(&pipeline), "OOM"));
    assert_false(sk_pipeline_had_no_effect(&pipeline));
    sk_pipeline_free(&pipeline);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_argument_count_is_correct_across_digit_boundaries),
        cmocka_unit_test(an_argument_may_be_empty_or_binary),
        cmocka_unit_test(reply_indexes_work_before_inside_and_after_a_transaction),
    };

    return cmocka_run_group_tests_name("clients_pipeline", tests, nullptr, nullptr);
}
