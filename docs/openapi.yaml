openapi: 3.1.0
info:
  title: seckill
  version: 0.1.0
  summary: A flash-sale engine's HTTP API.
  description: |
    Money is an integer of the currency's ISO 4217 minor units. Times are RFC 3339 in UTC.
    Errors are RFC 9457 problem documents; match on `code`. Later versions may add members.
    The paths are those of the sample nginx configuration. `http-api.md` explains the flow.
  license: {name: MIT, identifier: MIT}
servers:
  - url: /seckill
tags:
  - {name: sales, description: Public.}
  - {name: buying, description: For a signed-in buyer.}
  - {name: shop, description: For the shop's servers and its payment provider.}
security:
  - buyerToken: []
  - buyerCookie: []

paths:
  /sales:
    get:
      operationId: listSales
      tags: [sales]
      summary: List the live sales
      security: []
      parameters:
        - {name: after, in: query, description: Lists the sales after this name., schema: {type: string}}
      responses:
        "200":
          description: Up to 200 sales, sorted by name.
          headers:
            Link: {description: 'The next page, if there is one, with `rel="next"`.', schema: {type: string}}
            Cache-Control: {$ref: "#/components/headers/Cacheable"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Sale"}}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /sales/{sale}:
    parameters: [{$ref: "#/components/parameters/Sale"}]
    get:
      operationId: getSale
      tags: [sales]
      summary: Show a sale's state and stock, and the server's time
      security: []
      responses:
        "200":
          description: The sale.
          headers:
            Cache-Control: {$ref: "#/components/headers/Cacheable"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Sale"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /sales/{sale}/token:
    parameters: [{$ref: "#/components/parameters/Sale"}]
    post:
      operationId: takeToken
      tags: [buying]
      summary: Allocate a gate slot
      description: |
        A repeat does not use a second slot. A refusal does not look up the buyer,
        so a buyer who is refused here may still have an order.
      responses:
        "200":
          description: A token for this buyer and sale.
          headers:
            Cache-Control: {$ref: "#/components/headers/Private"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /sales/{sale}/order:
    parameters: [{$ref: "#/components/parameters/Sale"}]
    post:
      operationId: placeOrder
      tags: [buying]
      summary: Buy
      description: |
        Safe to repeat. Only 201 and 202 guarantee the order. After a 503, or a 200 in state `pending`,
        repeat the request or poll the order.
      requestBody:
        description: At most 4 KB.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Purchase"}
      responses:
        "200": {$ref: "#/components/responses/Order", description: The order that the buyer already has.}
        "201": {$ref: "#/components/responses/Order", description: A new order in a queue or a draw. It will be stored and keeps its rank.}
        "202": {$ref: "#/components/responses/Order", description: A new order. It will be stored and can be paid.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      operationId: getOwnOrder
      tags: [buying]
      summary: Show the buyer's latest order, or wait for it to change
      parameters:
        - name: while
          in: query
          description: Hold the request while the order is in this state and is otherwise unchanged.
          schema: {$ref: "#/components/schemas/OrderState"}
        - name: wait
          in: query
          description: The long poll's timeout, in seconds. It needs `while`. More than 60 counts as 60.
          schema: {type: integer, minimum: 0, default: 25}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: cancelOrder
      tags: [buying]
      summary: Cancel the buyer's unpaid order, or withdraw a waiting one
      parameters:
        - {name: id, in: query, required: true, schema: {$ref: "#/components/schemas/OrderId"}}
      responses:
        "202":
          $ref: "#/components/responses/Order"
          description: The order as it was. Poll to see whether the cancellation or a payment came first.
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /sales/{sale}/order/qr.svg:
    parameters: [{$ref: "#/components/parameters/Sale"}]
    get:
      operationId: getQrCode
      tags: [buying]
      summary: Draw the order's `pay_url` as a QR code
      responses:
        "200":
          description: The code.
          headers:
            Cache-Control: {$ref: "#/components/headers/Private"}
          content:
            image/svg+xml:
              schema: {type: string, pattern: "<svg"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /buyer:
    get:
      operationId: getBuyer
      tags: [buying]
      summary: Show who is logged in
      responses:
        "200":
          description: The buyer's id.
          headers:
            Cache-Control: {$ref: "#/components/headers/Private"}
          content:
            application/json:
              schema: {type: object, required: [buyer], properties: {buyer: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "429": {$ref: "#/components/responses/RateLimited"}

  /orders/{id}:
    get:
      operationId: getOrder
      tags: [shop]
      summary: Show a stored order and its buyer
      security: [{shopKey: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/OrderId"}}
      responses:
        "200": &shop-order
          description: The order.
          headers:
            Cache-Control: {$ref: "#/components/headers/Private"}
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Order"
                required: [buyer, stripe_amount]
                properties:
                  buyer: {type: string, minLength: 1, maxLength: 128}
                  stripe_amount: {type: [integer, "null"], description: "`amount` in Stripe's units; null if they cannot express it."}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /orders/{id}/pay_url:
    put:
      operationId: setPayUrl
      tags: [shop]
      summary: Set the URL at which one unpaid order is paid
      security: [{shopKey: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/OrderId"}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [pay_url]
              additionalProperties: false
              properties:
                pay_url: {type: string, maxLength: 512, pattern: "^(https?|weixin|alipays)://"}
      responses:
        "202": *shop-order
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /payments:
    post:
      operationId: sendPaymentNotice
      tags: [shop]
      summary: Report a payment, signed as Standard Webhooks prescribes
      security: [{webhookSignature: []}]
      parameters:
        - {name: webhook-id, in: header, required: true, schema: {type: string}}
        - name: webhook-timestamp
          in: header
          required: true
          description: Seconds since 1970.
          schema: {type: integer}
      requestBody:
        required: true
        description: At most 64 KB.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Notice"}
      responses: &notification-responses
        "200": {$ref: "#/components/responses/NoticeIgnored"}
        "202": {$ref: "#/components/responses/NoticeRecorded"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /payments/stripe:
    post:
      operationId: sendStripeEvent
      tags: [shop]
      summary: Receive an event from Stripe
      security: [{stripeSignature: []}]
      requestBody:
        required: true
        description: At most 64 KB. A Checkout session names its order in `client_reference_id`.
        content:
          application/json:
            schema: {type: object}
      responses: *notification-responses

components:
  securitySchemes:
    buyerToken:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: Signed by the shop's login. `sub` is the buyer, and `exp` is required.
    buyerCookie:
      type: apiKey
      in: cookie
      name: seckill_buyer
      description: The same JWT. It is refused on a cross-site POST or DELETE.
    shopKey: {type: http, scheme: bearer, description: The key of `seckill_orders`.}
    webhookSignature: {type: apiKey, in: header, name: webhook-signature}
    stripeSignature: {type: apiKey, in: header, name: Stripe-Signature}

  parameters:
    Sale: {name: sale, in: path, required: true, schema: {$ref: "#/components/schemas/SaleName"}}

  headers:
    Cacheable:
      required: true
      schema: {const: "public, max-age=1"}
    Private:
      required: true
      schema: {const: "private, no-store"}
    RetryAfter:
      required: true
      description: Whole seconds, with jitter.
      schema: {$ref: "#/components/schemas/Seconds"}

  responses:
    Order:
      description: The order.
      headers: &private
        Cache-Control: {$ref: "#/components/headers/Private"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
    NoticeRecorded:
      description: The notification is stored in the broker. Ship on the `order.paid` event, not on this.
      headers: *private
      content:
        application/json:
          schema: {type: object, required: [result], properties: {result: {const: received}}}
    NoticeIgnored:
      description: The signature is valid, but the event is not about a payment.
      headers: *private
      content:
        application/json:
          schema: {type: object, required: [result], properties: {result: {const: ignored}}}
    BadRequest:
      description: The request is malformed. `detail` says how.
      headers: *private
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 400}, code: {enum: [bad_request]}}
    Unauthorized:
      description: The buyer's token, the shop's key or the signature is missing or wrong.
      headers: *private
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 401}, code: {enum: [unauthorized]}}
    Forbidden:
      description: The buyer is not eligible, or the gate token is missing, invalid or expired.
      headers: *private
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 403}, code: {enum: [not_eligible, bad_token, token_expired]}}
    NotFound:
      description: There is no such sale, order or path.
      headers: *private
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 404}, code: {enum: [no_such_sale, no_order, not_found]}}
    MethodNotAllowed:
      description: The path does not support the request's method.
      headers:
        Allow: {required: true, schema: {type: string}}
        Cache-Control: {$ref: "#/components/headers/Private"}
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 405}, code: {enum: [method_not_allowed]}}
    Conflict:
      description: The state of the sale or the order does not allow it.
      headers:
        Cache-Control: {$ref: "#/components/headers/Private"}
        Retry-After:
          description: Present where waiting may help.
          schema: {$ref: "#/components/schemas/Seconds"}
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties:
              status: {const: 409}
              code:
                enum: [not_started, ended, paused, gate_full, all_held, sold_out, not_enough_stock,
                       attempts_exhausted, limit_reached, price_changed, not_cancellable, not_payable]
    TooLarge:
      description: The body is over its limit.
      headers: *private
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 413}, code: {enum: [too_large]}}
    RateLimited:
      description: A rate limit refused the request.
      headers: &retry
        Cache-Control: {$ref: "#/components/headers/Private"}
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 429}, code: {enum: [rate_limited]}}
    Unavailable:
      description: The queue is full (`busy`), or a server is down or the sale is being rebuilt (`unavailable`).
      headers: *retry
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {status: {const: 503}, code: {enum: [busy, unavailable]}}

  schemas:
    SaleName: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
    OrderId: {type: string, pattern: "^[A-Za-z0-9]{1,32}$"}
    Currency: {type: string, pattern: "^[A-Z]{3}$"}
    Money: {type: integer, format: int64, minimum: 0, maximum: 9000000000000000}
    Units: {type: integer, minimum: 0}
    Quantity: {type: integer, minimum: 1, maximum: 1000}
    Seconds: {type: string, pattern: "^[1-9][0-9]*$"}
    Time: {type: string, format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$'}
    OptionalTime:
      oneOf: [{$ref: "#/components/schemas/Time"}, {type: "null"}]
    OptionalHex: {type: [string, "null"], pattern: "^([0-9a-f]{2})*$"}
    OrderState:
      type: string
      enum: [pending, unpaid, paid, refunded, expired, cancelled, rejected, waiting, lost]

    Sale:
      type: object
      required: [sale, title, state, currency, stock, left, items, max_quantity, max_lines, max_units, max_attempts,
                 gated, allocation, draw, early_starts_at, starts_at, ends_at, now]
      properties:
        sale: {$ref: "#/components/schemas/SaleName"}
        title: {type: string}
        state:
          type: string
          enum: [upcoming, open, all_held, sold_out, paused, ended]
          description: In `all_held`, units of unpaid orders may still come back.
        currency: {$ref: "#/components/schemas/Currency"}
        stock: {$ref: "#/components/schemas/Units"}
        left: {$ref: "#/components/schemas/Units"}
        items: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Item"}}
        max_quantity: {$ref: "#/components/schemas/Quantity"}
        max_lines: {type: integer, minimum: 1, maximum: 20, description: Different items in one order.}
        max_units: {type: [integer, "null"], minimum: 1, description: "A buyer's units over several orders. Null allows one paid order."}
        max_attempts: {type: integer, minimum: 1, description: How many of a buyer's successive orders can get units.}
        gated: {type: boolean, description: Whether an order needs a token.}
        allocation: {type: string, enum: [instant, queue, draw]}
        draw: {$ref: "#/components/schemas/Draw"}
        early_starts_at: {$ref: "#/components/schemas/OptionalTime", description: The start for buyers with early access.}
        starts_at: {$ref: "#/components/schemas/Time"}
        ends_at: {$ref: "#/components/schemas/OptionalTime"}
        now: {$ref: "#/components/schemas/Time"}

    Draw:
      type: [object, "null"]
      description: Null unless `allocation` is `draw`. Each member is null until it is known.
      required: [at, commitment, entries_digest, seed, randomness]
      properties:
        at: {$ref: "#/components/schemas/Time", description: Orders placed before this time are in the draw.}
        commitment: {$ref: "#/components/schemas/OptionalHex", description: SHA-256 of the seed.}
        entries_digest: {$ref: "#/components/schemas/OptionalHex", description: Known once the draw has closed.}
        seed: {$ref: "#/components/schemas/OptionalHex", description: Known once the draw has run.}
        randomness: {$ref: "#/components/schemas/OptionalHex", description: Known once the draw has run. Empty unless the operator supplies it.}

    Item:
      type: object
      required: [item, price, stock, left, unpaid, waiting, limit, group]
      properties:
        item: {type: string, minLength: 1, maxLength: 64}
        price: {$ref: "#/components/schemas/Money"}
        stock: {$ref: "#/components/schemas/Units"}
        left: {$ref: "#/components/schemas/Units"}
        unpaid: {$ref: "#/components/schemas/Units", description: Units that are held but not paid for. They may come back.}
        waiting: {type: integer, minimum: 0, description: Orders that wait for this item.}
        limit: {type: [integer, "null"], minimum: 1, description: Units of this item in one order.}
        group: {type: [string, "null"], minLength: 1, maxLength: 64}

    Token:
      type: object
      required: [token, expires_at]
      properties:
        token: {type: string, minLength: 1}
        expires_at: {$ref: "#/components/schemas/Time"}

    Purchase:
      type: object
      additionalProperties: false
      properties:
        token: {type: string, description: Needed if the sale is gated.}
        item: {type: string, description: Needed if the sale has several items.}
        quantity: {$ref: "#/components/schemas/Quantity", default: 1}
        lines:
          type: array
          description: In place of `item` and `quantity`. The order gets every line or none.
          minItems: 1
          maxItems: 20
          items:
            type: object
            additionalProperties: false
            properties:
              item: {type: string}
              quantity: {$ref: "#/components/schemas/Quantity", default: 1}
        after: {$ref: "#/components/schemas/OrderId", description: "The buyer's latest paid order, to place a further one."}
        amount: {$ref: "#/components/schemas/Money", description: The total that the buyer was shown. Any other total gives `price_changed`.}

    Order:
      type: object
      required: [id, sale, item, state, quantity, amount, lines, currency, refunded, refund_due, attempts_used, created_at,
                 pay_by, pay_url, now, position]
      properties:
        id: {$ref: "#/components/schemas/OrderId"}
        sale: {$ref: "#/components/schemas/SaleName"}
        item: {type: [string, "null"], description: Null if the order has several lines.}
        state: {$ref: "#/components/schemas/OrderState"}
        quantity: {$ref: "#/components/schemas/Quantity"}
        amount: {$ref: "#/components/schemas/Money", description: For the whole quantity.}
        lines:
          type: array
          minItems: 1
          maxItems: 20
          items:
            type: object
            required: [item, quantity, amount]
            properties:
              item: {type: string}
              quantity: {$ref: "#/components/schemas/Quantity"}
              amount: {$ref: "#/components/schemas/Money"}
        units_used: {$ref: "#/components/schemas/Units", description: "On the buyer's routes: their units in paid orders, and in this one if it is open."}
        latest_paid_id: {type: [string, "null"], description: "On the buyer's routes: the value of `after` for a further order."}
        currency: {$ref: "#/components/schemas/Currency"}
        refunded: {$ref: "#/components/schemas/Money", description: "Of the payment that paid the order. If none did, of every payment that names it."}
        refund_due: {type: boolean, description: Whether a payment that names this order is due a refund.}
        attempts_used: {type: integer, minimum: 0, description: "This order if it got units, and earlier ones that got units and were closed."}
        position: {type: [integer, "null"], minimum: 1, description: "Of a waiting order, from 1. Null in any other state, and before a draw."}
        created_at: {$ref: "#/components/schemas/Time"}
        pay_by: {$ref: "#/components/schemas/OptionalTime", description: Null until the order has its units.}
        pay_url: {type: [string, "null"], description: "Null when `pay_by` is, or if the sale has no payment link."}
        now: {$ref: "#/components/schemas/Time"}

    Notice:
      type: object
      required: [type, data]
      properties:
        type:
          type: string
          description: Other types than these are ignored.
          examples: [payment.succeeded, payment.failed, payment.refunded, payment.refund_failed,
                     payment.disputed, payment.dispute_won, payment.dispute_lost]
        timestamp: {type: string, format: date-time, description: Orders refunds and their failures.}
        data:
          type: object
          description: A signed notification is recorded even if a member is wrong or missing.
          properties:
            order: {$ref: "#/components/schemas/OrderId"}
            payment: {type: string, minLength: 1, maxLength: 255, description: The provider's id for the payment.}
            amount: {$ref: "#/components/schemas/Money", description: "Of a refund: all that is refunded so far, or left out for a full one."}
            subtotal: {$ref: "#/components/schemas/Money", description: "Before tax, shipping and discounts. Defaults to `amount`."}
            refund: {type: string, minLength: 1, maxLength: 255, description: "One refund's id, which makes `amount` that refund's alone."}
            currency: {$ref: "#/components/schemas/Currency"}

    Problem:
      type: object
      required: [status, code, title]
      properties:
        status: {type: integer}
        code: {type: string}
        title: {type: string, description: The HTTP status phrase.}
        detail: {type: string, description: For people. Do not parse it.}
        item: {type: string, description: "With `not_enough_stock`, the item that is short."}
