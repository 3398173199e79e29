/* The thread that sends `expire` parts. */
#ifndef SK_WORKER_JOBS_EXPIRY_H
#define SK_WORKER_JOBS_EXPIRY_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_expiry_main(void *argument);

#endif
