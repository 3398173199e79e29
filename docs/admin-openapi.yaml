openapi: 3.1.0
info:
  title: seckill admin API
  version: '1'
  description: See admin-api.md. Amounts in responses are integers of minor units. Later versions may add members
    to any object.
servers:
- {url: /admin/api}
security:
- {key: []}
paths:
  /sales:
    get:
      operationId: listSales
      summary: List the sales, oldest first
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Sale'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: createSale
      summary: Create a sale
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SaleInput'}}}
      responses:
        '201':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    get:
      operationId: getSale
      summary: Show a sale, with its live figures
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/SaleStatus'}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: updateSale
      summary: Change a sale
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SaleInput'}}}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteSale
      summary: Delete a test sale, or one with no payments and no open orders
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Deletion'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/anonymize:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: anonymizeSale
      summary: Erase every buyer's id from a finished sale
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Erasure'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/pause:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: pauseSale
      summary: Stop selling for a while
      requestBody:
        required: false
        content:
          application/json: {schema: {type: object, properties: {hold_expiry: {type: boolean}}}}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/resume:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: resumeSale
      summary: Sell a paused sale again
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/end:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: endSale
      summary: Stop selling permanently
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/rebuild:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: rebuildSale
      summary: Load a sale into Redis again
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/draw:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    post:
      operationId: drawSale
      summary: Give a closed draw its outside randomness, in hex
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [randomness]
              properties: {randomness: {type: string}}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Sale'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/draw-report:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    get:
      operationId: getDrawReport
      summary: Show a draw's values and its entries in rank order
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/DrawReport'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/report:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    get:
      operationId: getReport
      summary: Show revenue and sell-through
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Report'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/audit:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    get:
      operationId: auditSale
      summary: Check a sale in PostgreSQL and Redis
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Problem'}
  /sales/{sale}/events:
    parameters:
    - {$ref: '#/components/parameters/sale'}
    get:
      operationId: listEvents
      summary: List a sale's shop events
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      - {name: after, in: query, schema: {type: integer}}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Event'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  /orders:
    get:
      operationId: listOrders
      summary: List stored orders
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      - {name: sale, in: query, schema: {type: string}}
      - {name: buyer, in: query, schema: {type: string}}
      - {name: state, in: query, schema: {type: string}}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Order'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  /orders/{id}:
    parameters:
    - {$ref: '#/components/parameters/id'}
    get:
      operationId: getOrder
      summary: Show a stored order
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}
        default: {$ref: '#/components/responses/Problem'}
  /orders/{id}/cancel:
    parameters:
    - {$ref: '#/components/parameters/id'}
    post:
      operationId: cancelOrder
      summary: Cancel an order, even a paid one
      requestBody:
        required: false
        content:
          application/json: {schema: {type: object, properties: {restock: {type: boolean}}}}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Cancellation'}}}
        default: {$ref: '#/components/responses/Problem'}
  /orders/{id}/pay:
    parameters:
    - {$ref: '#/components/parameters/id'}
    post:
      operationId: payOrder
      summary: Record a payment made outside any provider
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Payment'}}}
        default: {$ref: '#/components/responses/Problem'}
  /buyers/erase:
    post:
      operationId: eraseBuyer
      summary: Erase a buyer's id from every sale
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [buyer], properties: {buyer: {type: string}}}}}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Erasure'}}}
        default: {$ref: '#/components/responses/Problem'}
  /payments:
    get:
      operationId: listPayments
      summary: List payments, oldest first
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      - {name: status, in: query, schema: {type: string}}
      - {name: sale, in: query, schema: {type: string}}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/PaymentRow'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  /payments/{provider}/{id}/dismiss:
    parameters:
    - {$ref: '#/components/parameters/provider'}
    - {$ref: '#/components/parameters/id'}
    post:
      operationId: dismissPayment
      summary: Clear a payment that is due a refund or unmatched
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Payment'}}}
        default: {$ref: '#/components/responses/Problem'}
  /settings:
    get:
      operationId: listSettings
      summary: Describe a sale's settings
      parameters:
      - {name: sale, in: query, schema: {type: string}}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Setting'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  /webhooks:
    get:
      operationId: listWebhooks
      summary: List the webhook endpoints, oldest first
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Webhook'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: createWebhook
      summary: Create an endpoint, which receives the events that occur from now on
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              properties:
                url: {type: string, maxLength: 255}
                events: {type: [array, 'null'], minItems: 1, items: {type: string}, description: By default all types.}
      responses:
        '201':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default: {$ref: '#/components/responses/Problem'}
  /webhooks/{id}:
    parameters:
    - {$ref: '#/components/parameters/id'}
    get:
      operationId: getWebhook
      summary: Show an endpoint
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteWebhook
      summary: Delete an endpoint
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default: {$ref: '#/components/responses/Problem'}
  /webhooks/{id}/replay:
    parameters:
    - {$ref: '#/components/parameters/id'}
    post:
      operationId: replayWebhook
      summary: Deliver one sale's events again or, with no body, retry every failing event now
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                sale: {type: string}
                unmatched: {type: boolean, description: Selects the payments that name no sale.}
                after: {type: integer, minimum: 0, default: 0, description: Delivery continues after this seq.}
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default: {$ref: '#/components/responses/Problem'}
  /key:
    get:
      operationId: getKey
      summary: Show the caller's key
      responses:
        '200':
          description: Success
          content: {application/json: {schema: {$ref: '#/components/schemas/Key'}}}
        default: {$ref: '#/components/responses/Problem'}
  /changes:
    get:
      operationId: listChanges
      summary: List the changes made with any key, newest first
      parameters:
      - {$ref: '#/components/parameters/limit'}
      - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema:
                type: object
                required: [data, next_cursor]
                properties:
                  data: {type: array, items: {$ref: '#/components/schemas/Change'}}
                  next_cursor: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: From `seckill admin-key create`.}
  parameters:
    sale: {name: sale, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    provider: {name: provider, in: path, required: true, schema: {type: string}}
    limit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    cursor: {name: cursor, in: query, schema: {type: string}}
  responses:
    Problem:
      description: An error
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
  schemas:
    SaleInput:
      description: The flags of `seckill sale create`, with _ for -. A new sale needs sale, starts, currency, a
        price, and stock or items.
      type: object
      properties:
        sale: {type: string}
        currency: {type: string}
        price: {type: string}
        stock: {type: [string, integer]}
        items: {type: array, items: {$ref: '#/components/schemas/ItemInput'}}
        title: {type: string}
        starts: {type: string}
        ends: {type: string}
        hidden: {type: [boolean, string]}
        test: {type: [boolean, string]}
        allocation: {type: string}
        draw_at: {type: string}
        draw_randomness: {type: string}
        eligible: {type: string}
        early_access: {type: string}
        early_starts: {type: string}
        max_quantity: {type: [string, integer]}
        max_lines: {type: [string, integer]}
        max_units: {type: [string, integer]}
        rename_item: {type: string, description: NAME=NEW}
        item_limit: {type: string, description: NAME=N or NAME=none}
        item_group: {type: string, description: NAME=GROUP}
        remove_item: {type: string}
        max_attempts: {type: [string, integer]}
        gate: {type: [string, integer]}
        token_ttl: {type: string}
        pay_within: {type: string}
        grace: {type: string}
        pay_url: {type: string}
    ItemInput:
      description: A price is a decimal string, such as "99.00".
      type: object
      required: [item]
      properties:
        item: {type: string}
        stock: {type: [string, integer]}
        price: {type: string}
        limit: {type: [string, integer]}
        group: {type: string}
    Sale:
      type: object
      required: [sale, state, stock, left, unpaid, paid, waiting, lost, draw, items, currency, title, starts_at,
        ends_at, allocation, draw_at, draw_randomness, eligible, early_access, early_starts_at, max_quantity, max_attempts,
        max_lines, max_units, gate, token_ttl_ms, pay_within_ms, grace_ms, pay_url, expiry_held, epoch, hidden, test]
      properties:
        sale: {type: string}
        state: {type: string}
        stock: {type: integer}
        left: {type: integer}
        unpaid: {type: integer}
        paid: {type: integer}
        waiting: {type: integer}
        lost: {type: integer}
        draw: {$ref: '#/components/schemas/Draw'}
        items: {type: array, items: {$ref: '#/components/schemas/Item'}}
        currency: {type: string}
        title: {type: [string, 'null']}
        starts_at: {type: string, format: date-time}
        ends_at: {type: [string, 'null'], format: date-time}
        allocation: {type: string}
        draw_at: {type: [string, 'null'], format: date-time}
        draw_randomness: {type: string}
        eligible: {type: [string, 'null']}
        early_access: {type: [string, 'null']}
        early_starts_at: {type: [string, 'null'], format: date-time}
        max_quantity: {type: integer}
        max_lines: {type: integer}
        max_units: {type: [integer, 'null']}
        max_attempts: {type: integer}
        gate: {type: integer}
        token_ttl_ms: {type: integer}
        pay_within_ms: {type: integer}
        grace_ms: {type: integer}
        pay_url: {type: [string, 'null']}
        hidden: {type: boolean}
        test: {type: boolean}
        expiry_held: {type: boolean}
        epoch: {type: integer}
    Item:
      type: object
      required: [item, price, stock, left, pending, unpaid, paid, waiting, lost, limit, group]
      properties:
        item: {type: string}
        price: {type: integer}
        stock: {type: integer}
        left: {type: integer}
        pending: {type: integer}
        unpaid: {type: integer}
        paid: {type: integer}
        waiting: {type: integer}
        lost: {type: integer}
        limit: {type: [integer, 'null']}
        group: {type: [string, 'null']}
        wanted_stock: {type: integer}
    Draw:
      type: [object, 'null']
      required: [at, commitment, entries_digest, seed, randomness]
      properties:
        at: {type: string, format: date-time}
        commitment: {type: string}
        entries_digest: {type: [string, 'null']}
        seed: {type: [string, 'null']}
        randomness: {type: [string, 'null']}
    SaleStatus:
      allOf:
      - {$ref: '#/components/schemas/Sale'}
      type: object
      required: [trouble, orders_per_second, workers, backlog_batches, backlog_age_ms, now]
      properties:
        trouble: {type: [string, 'null']}
        orders_per_second: {type: integer}
        workers: {type: integer}
        backlog_batches: {type: integer}
        backlog_age_ms: {type: integer}
        now: {type: string, format: date-time}
    Report:
      type: object
      required: [sale, currency, stock, paid, revenue, refunds, refunds_due, net_revenue, sold_out_at, time_to_sell_out_ms,
        orders, items]
      properties:
        sale: {type: string}
        currency: {type: string}
        stock: {type: integer}
        paid: {type: integer}
        revenue: {type: integer}
        refunds: {type: integer}
        refunds_due: {type: integer}
        net_revenue: {type: integer}
        sold_out_at: {type: [string, 'null'], format: date-time}
        time_to_sell_out_ms: {type: [integer, 'null']}
        orders: {$ref: '#/components/schemas/OrderCounts'}
        items: {type: array, items: {$ref: '#/components/schemas/ReportItem'}}
    OrderCounts:
      type: object
      required: [unpaid, paid, refunded, expired, cancelled, rejected, waiting, lost]
      properties:
        unpaid: {type: integer}
        paid: {type: integer}
        refunded: {type: integer}
        expired: {type: integer}
        cancelled: {type: integer}
        rejected: {type: integer}
        waiting: {type: integer}
        lost: {type: integer}
    ReportItem:
      type: object
      required: [item, stock]
      properties: {item: {type: string}, stock: {type: integer}, paid: {type: integer}}
    Audit:
      type: object
      required: [sale, ok]
      properties:
        sale: {type: string}
        ok: {type: boolean}
        waiting_for: {type: [string, 'null']}
        stock: {type: integer}
        left: {type: integer}
        unpaid: {type: integer}
        paid: {type: integer}
        live_orders: {type: integer}
        lost_entries: {type: integer}
        overtaken_orders: {type: integer}
        fault_count: {type: integer}
        faults: {type: array, items: {$ref: '#/components/schemas/Fault'}}
    Fault:
      type: object
      required: [kind, detail]
      properties: {kind: {type: string}, detail: {type: string}}
    DrawReport:
      allOf:
      - {$ref: '#/components/schemas/Draw'}
      type: object
      required: [sale, items, entries]
      properties:
        sale: {type: string}
        items: {type: array, items: {$ref: '#/components/schemas/ReportItem'}}
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
    Entry:
      type: object
      required: [entry, lines]
      properties:
        entry: {type: string}
        lines: {type: array, items: {$ref: '#/components/schemas/Line'}}
    Line:
      type: object
      required: [item, quantity]
      properties: {item: {type: string}, quantity: {type: integer}, amount: {type: integer}}
    Order:
      type: object
      required: [id, sale, buyer, item, state, quantity, amount, currency, attempt, created_at, pay_by, paid_at,
        closed_at, draw_rank, refunded, lines]
      properties:
        id: {type: string}
        sale: {type: string}
        buyer: {type: string}
        item: {type: [string, 'null']}
        state: {type: string}
        quantity: {type: integer}
        amount: {type: integer}
        currency: {type: string}
        attempt: {type: integer}
        created_at: {type: string, format: date-time}
        pay_by: {type: [string, 'null'], format: date-time}
        paid_at: {type: [string, 'null'], format: date-time}
        closed_at: {type: [string, 'null'], format: date-time}
        lines: {type: array, items: {$ref: '#/components/schemas/Line'}}
        draw_rank: {type: [integer, 'null']}
        refunded: {type: integer}
    Deletion:
      type: object
      required: [sale, deleted]
      properties:
        sale: {type: string}
        deleted: {type: boolean}
    Erasure:
      type: object
      required: [erased_orders]
      properties:
        erased_orders: {type: integer}
    Cancellation:
      type: object
      required: [id, state, restocked, refund_due]
      properties:
        id: {type: string}
        state: {type: string}
        restocked: {type: boolean}
        refund_due: {type: boolean}
    PaymentRow:
      type: object
      required: [provider, payment, status, reason, amount, currency, refunded, sale, order, buyer, received_at,
        updated_at, subtotal, dispute]
      properties:
        provider: {type: string}
        payment: {type: string}
        status: {type: string}
        reason: {type: string}
        amount: {type: [integer, 'null']}
        currency: {type: [string, 'null']}
        refunded: {type: [integer, 'null']}
        sale: {type: [string, 'null']}
        order: {type: [string, 'null']}
        buyer: {type: [string, 'null']}
        received_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        subtotal: {type: [integer, 'null']}
        dispute: {type: [string, 'null']}
    Payment:
      type: object
      required: [id, provider, order, status, reason, amount, subtotal, refunded, currency, dispute]
      properties:
        id: {type: string}
        provider: {type: string}
        order: {type: [string, 'null']}
        status: {type: string}
        reason: {type: string}
        amount: {type: [integer, 'null']}
        subtotal: {type: [integer, 'null']}
        refunded: {type: [integer, 'null']}
        currency: {type: [string, 'null']}
        dispute: {type: [string, 'null']}
    Event:
      description: A shop event; see integration.md.
      type: object
      required: [seq, type]
      additionalProperties: true
    Setting:
      type: object
      required: [key, help, default, required, mutable, value]
      properties:
        key: {type: string}
        help: {type: string}
        default: {type: [string, 'null']}
        required: {type: boolean}
        mutable: {type: boolean}
        value: {type: [string, 'null']}
        choices: {type: array, items: {type: string}}
    Key:
      type: object
      required: [name, scope, created_at, revoked_at]
      properties:
        name: {type: string}
        scope: {type: string}
        created_at: {type: string, format: date-time}
        revoked_at: {type: [string, 'null'], format: date-time}
    Change:
      type: object
      required: [id, made_at, key, method, path, body, status]
      properties:
        id: {type: integer}
        made_at: {type: string, format: date-time}
        key: {type: string}
        method: {type: string}
        path: {type: string}
        body: {type: [string, 'null']}
        status: {type: [integer, 'null']}
    Webhook:
      type: object
      required: [id, url, events, created_at, lag_ms, failing_sales, stopped_sales, failure]
      properties:
        id: {type: integer}
        url: {type: string}
        events: {type: [array, 'null'], items: {type: string}, description: Null selects all types.}
        created_at: {type: string, format: date-time}
        secret: {type: string, description: Only in the response that creates the endpoint.}
        lag_ms: {type: integer, description: The age of the oldest event that it has not accepted.}
        failing_sales: {type: integer, description: The sales whose next event has failed.}
        stopped_sales: {type: integer, description: Those of them that are no longer retried.}
        failure:
          description: The failure that has lasted longest.
          type: [object, 'null']
          required: [sale, after, error, since, retry_at]
          properties:
            sale: {type: [string, 'null']}
            after: {type: integer, description: The event after this seq is failing.}
            error: {type: string}
            since: {type: string, format: date-time}
            retry_at: {type: [string, 'null'], format: date-time}
    Problem:
      type: object
      required: [status, code, title, detail, field]
      properties:
        status: {type: integer}
        code:
          type: string
          enum: [bad_request, unauthorized, forbidden, not_found, method_not_allowed, conflict, partial_result,
            too_large, internal_error, busy, unavailable, pending]
        title: {type: string}
        detail: {type: string}
        field: {type: [string, 'null']}
