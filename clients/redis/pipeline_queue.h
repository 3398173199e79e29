/* A FIFO queue of borrowed pipelines. */
#ifndef SK_CLIENTS_REDIS_PIPELINE_QUEUE_H
#define SK_CLIENTS_REDIS_PIPELINE_QUEUE_H

#include "clients/redis/pipeline.h"

/* A zeroed queue is empty. */
typedef struct {
    sk_buf_t pointers;
    size_t head_index;
} sk_pipeline_queue_t;

/* Returns false if out of memory. */
[[nodiscard]] bool sk_pipeline_queue_push(sk_pipeline_queue_t *queue, sk_pipeline_t *pipeline);

/* Each returns null if the queue is empty. */
sk_pipeline_t *sk_pipeline_queue_peek(const sk_pipeline_queue_t *queue);
sk_pipeline_t *sk_pipeline_queue_pop(sk_pipeline_queue_t *queue);

void sk_pipeline_queue_clear(sk_pipeline_queue_t *queue);

void sk_pipeline_queue_free(sk_pipeline_queue_t *queue);

#endif
