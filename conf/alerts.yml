# Prometheus alert rules for seckill; docs/metrics.md says what to do about each.
# Every nginx exposes the workers' statistics, so those rules take one value for the whole job.
groups:
  - name: seckill
    rules:
      - alert: SeckillWorkerSilent
        # The second half is for a Redis that no worker has written to since it started.
        expr: >-
          min by (job) (seckill_worker_report_age_seconds) > 15
          or (max by (job) (seckill_link_up{link="redis"}) == 1
              unless on (job) seckill_worker_report_age_seconds)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No seckill worker is reporting, so orders and payments may not be stored.
          action: Start `seckill worker`, and run `seckill doctor`.

      - alert: SeckillWorkerStalled
        expr: max by (job) (seckill_backlog_age_seconds) > 30
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Orders and payments have waited more than 30 seconds for a worker.
          action: Read the workers' logs, and run `seckill doctor`.

      - alert: SeckillLinkDown
        expr: seckill_link_up == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has lost its {{ $labels.link }} connection, and cannot sell."
          action: Read that nginx's error log, and run `seckill doctor` on its machine.

      - alert: SeckillSaleUnavailable
        expr: max by (job, sale) (seckill_sale_available) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No nginx can sell {{ $labels.sale }}.
          action: Run `seckill sale show {{ $labels.sale }}`. A rebuild needs a running worker.

      - alert: SeckillEventsLagging
        # Events are throttled at peak load, and catch up afterwards.
        expr: max by (job) (seckill_event_lag_seconds) > 300
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Shop events are over 5 minutes late, so paid orders may not be shipped.
          action: Read the workers' logs. A full queue of the shop's holds up all events.

      - alert: SeckillWebhooksLagging
        expr: max by (job) (seckill_webhook_lag_seconds) > 300
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Webhooks are over 5 minutes late, so paid orders may not be shipped.
          action: Run `seckill webhooks list`, repair the endpoint, and replay its events.

      - alert: SeckillDataLoss
        expr: max by (job) (seckill_sales_with_data_loss) > 0
        labels:
          severity: critical
        annotations:
          summary: PostgreSQL has lost orders, as after a restore, and their sales are stopped.
          action: Find the sales in the workers' logs, and see `seckill sale recover --help`.

      - alert: SeckillMessagesParked
        expr: max by (job) (seckill_parked_messages) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A worker could not apply some messages, which may hold orders or payments.
          action: Run `seckill parked list`.

      - alert: SeckillRefundsDue
        expr: max by (job) (seckill_refunds_due - seckill_refunds_due_without_order) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Buyers are owed refunds.
          action: Run `seckill payments list --refund-due`, and refund each at its provider.

      - alert: SeckillPaymentsWithoutOrder
        # Other business on the provider's account is unmatched too, so alert only on an increase.
        expr: >-
          max by (job) (seckill_payments_unmatched
                        - min_over_time(seckill_payments_unmatched[1h])) > 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: Payments that belong to no order have arrived in the last hour.
          action: Run `seckill payments list --status unmatched`, and see if they were meant for a sale.
