/* The thread that delivers shop events to the webhook endpoints. */
#ifndef SK_WORKER_EVENTS_WEBHOOK_SENDER_H
#define SK_WORKER_EVENTS_WEBHOOK_SENDER_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_webhook_sender_main(void *argument);

#endif
