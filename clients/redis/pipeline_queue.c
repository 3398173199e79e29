/* A FIFO queue of borrowed pipelines. */
#include "clients/redis/pipeline_queue.h"

bool
sk_pipeline_queue_push(sk_pipeline_queue_t *queue, sk_pipeline_t *pipeline)
{
    queue->pointers.failed = false;
    sk_buf_add(&queue->pointers, &pipeline, sizeof(sk_pipeline_t *));
    return !queue->pointers.failed;
}

sk_pipeline_t *
sk_pipeline_queue_peek(const sk_pipeline_queue_t *queue)
{
    sk_pipeline_t *const *pointers = (sk_pipeline_t *const *) queue->pointers.data;

    return queue->pointers.len > 0 ? pointers[queue->head_index] : nullptr;
}

sk_pipeline_t *
sk_pipeline_queue_pop(sk_pipeline_queue_t *queue)
{
    sk_pipeline_t *first = sk_pipeline_queue_peek(queue);

    if (first != nullptr && ++queue->head_index * sizeof(sk_pipeline_t *) == queue->pointers.len) {
        sk_pipeline_queue_clear(queue);
    }
    return first;
}

void
sk_pipeline_queue_clear(sk_pipeline_queue_t *queue)
{
    sk_buf_clear(&queue->pointers);
    queue->head_index = 0;
}

void
sk_pipeline_queue_free(sk_pipeline_queue_t *queue)
{
    sk_buf_free(&queue->pointers);
    queue->head_index = 0;
}
