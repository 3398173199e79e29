/* The thread that applies one queue. */
#ifndef SK_WORKER_CONSUMER_CONSUMER_H
#define SK_WORKER_CONSUMER_CONSUMER_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_consumer_main(void *argument);

#endif
