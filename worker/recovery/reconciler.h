/* The thread that repairs Redis from PostgreSQL. */
#ifndef SK_WORKER_RECOVERY_RECONCILER_H
#define SK_WORKER_RECOVERY_RECONCILER_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_reconciler_main(void *argument);

#endif
