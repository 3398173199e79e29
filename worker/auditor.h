/* The thread that audits idle sales, and rebuilds those whose data in Redis stays wrong. */
#ifndef SK_WORKER_AUDITOR_H
#define SK_WORKER_AUDITOR_H

/* `argument` is its sk_thread_t. */
void *sk_auditor_main(void *argument);

#endif
