/* The thread that advances rebuilds. */
#ifndef SK_WORKER_RECOVERY_BUILDER_H
#define SK_WORKER_RECOVERY_BUILDER_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_builder_main(void *argument);

#endif
