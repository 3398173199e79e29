#include "worker/cli/commands.h"

#include <stdio.h>

#include "worker/cli/admin_commands.h"
#include "worker/cli/check_commands.h"
#include "worker/cli/erasure_commands.h"
#include "worker/cli/order_commands.h"
#include "worker/cli/parked_commands.h"
#include "worker/cli/payment_commands.h"
#include "worker/cli/recovery_commands.h"
#include "worker/cli/sale_read_commands.h"
#include "worker/cli/sale_write_commands.h"
#include "worker/cli/service_commands.h"
#include "worker/cli/webhook_commands.h"

const sk_command_t sk_commands[] = {
    {"migrate", nullptr, nullptr, 0, sk_run_migrate, "Create or upgrade the tables in PostgreSQL",
     "Also declares the RabbitMQ queues and lists the sales in Redis, if their URLs are set.\n"
     "Safe to run again, and from several machines at once.\n",
     .examples = "  seckill migrate --database-url postgresql:///seckill\n"},

    {"worker", nullptr, nullptr, SK_OPTION_BIT(RETAIN) | SK_OPTION_BIT(AMQP_EVENTS), sk_run_worker,
     "Store orders and payments, and keep Redis in sync",
     "Run one or more; they share the sales and stand by for each other. The first SIGTERM\n"
     "or Ctrl-C finishes the work in progress, and a second exits at once.\n",
     .examples = "  seckill worker\n"},

    {"doctor", nullptr, nullptr, SK_OPTION_BIT(JSON), sk_run_doctor,
     "Check every connection and server setting",
     "Says what to do about each finding. Exits 1 if a guarantee is at risk or a sale cannot\n"
     "run; warnings alone exit 0.\n",
     .examples = "  seckill doctor\n"},

    {"adopt", nullptr, nullptr, 0, sk_run_adopt,
     "Make Redis and RabbitMQ belong to this database's deployment",
     "Run it when this database replaces the one that they belonged to. The other\n"
     "deployment's workers then exit.\n",
     .examples = "  seckill adopt\n"},

    {"sale", "create", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_create,
     "Create a sale",
     "Needs --starts, --currency, a price, and --stock or --item. Returns once nginx can\n"
     "sell the sale. SALE is up to 64 letters, digits, dots, dashes and underscores.\n",
     .examples =
         "  seckill sale create lamp --starts now --price 99.00 --currency USD --stock 500\n"
         "  seckill sale create shoes --starts 2030-11-11T20:00+08:00 --currency CNY \\\n"
         "      --price 899 --item 'EU 42=120' --item 'EU 43=80@949' --max-quantity 2 \\\n"
         "      --pay-url 'https://shop.example/pay?order={id}'\n",
     .settings = SK_ACCEPTS_ALL_SETTINGS},

    {"sale", "import", "FILE", SK_OPTION_BIT(DRY_RUN) | SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_sale_import, "Create the sales in a JSON or CSV file, all or none",
     "FILE, or - for standard input, holds an array of sales. Each has the key \"sale\" and\n"
     "the flags of `sale create`, with _ for -, as in\n"
     "  [{\"sale\": \"shoes\", \"starts\": \"now\", \"currency\": \"USD\", \"price\": \"99.00\",\n"
     "    \"pay_within\": \"10m\", \"items\": [{\"item\": \"EU 42\", \"stock\": 120}]}]\n"
     "A CSV file has those keys as its header, with item in place of items, and one row for\n"
     "each item.\n",
     .examples = "  seckill sale import --dry-run november.json\n"
                 "  seckill sale import november.json\n"},

    {"sale", "list", nullptr, SK_OPTION_BIT(JSON), sk_run_sale_list,
     "List the sales, with their stock",
     "The counts are of stored orders. A sale that is building is not on sale yet.\n",
     .examples = "  seckill sale list\n"
                 "  seckill sale list --json\n"},

    {"sale", "show", "SALE", SK_OPTION_BIT(WATCH) | SK_OPTION_BIT(JSON), sk_run_sale_show,
     "Show a sale's settings, stock and backlog",
     "Pending units are reserved in Redis, and not yet in PostgreSQL. With --watch and\n"
     "--json it prints one object a line.\n",
     .examples = "  seckill sale show shoes\n"
                 "  seckill sale show shoes --watch\n"},

    {"sale", "set", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_set,
     "Change a sale's stock, prices or settings",
     "Changes only what is given, on every node within a second. Orders keep their price and\n"
     "their payment window. --price sets every item's; --item NAME=@PRICE sets one, and\n"
     "NAME=N@PRICE with a new name adds an item. Lowering stock needs a worker, stops\n"
     "sales for a few seconds, and cannot go below the unpaid and paid units.\n",
     .examples = "  seckill sale set lamp --stock 800 --ends 2030-11-12T00:00Z\n"
                 "  seckill sale set shoes --item 'EU 42=100' --item 'EU 43=@899'\n",
     .settings = SK_ACCEPTS_MUTABLE_SETTINGS},

    {"sale", "publish", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_publish,
     "Show a hidden sale to buyers", "A hidden sale also becomes public when it starts.\n",
     .examples = "  seckill sale publish shoes\n"},

    {"sale", "pause", "SALE", SK_OPTION_BIT(HOLD_EXPIRY) | SK_OPTION_BIT(JSON), sk_run_sale_pause,
     "Stop selling until `sale resume`",
     "Payments, cancels and expiry go on. Use --hold-expiry while a payment provider is down.\n",
     .examples = "  seckill sale pause shoes\n"
                 "  seckill sale pause shoes --hold-expiry\n"},

    {"sale", "resume", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_resume,
     "Sell a paused sale again",
     "Also lets unpaid orders expire again, after `sale pause --hold-expiry`.\n",
     .examples = "  seckill sale resume shoes\n"},

    {"sale", "end", "SALE", SK_OPTION_BIT(JSON), sk_run_sale_end, "Stop selling permanently",
     "Unpaid orders can still be paid until they expire. To stop for a while, pause instead.\n",
     .examples = "  seckill sale end shoes\n"},

    {"sale", "delete", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_delete,
     "Delete a sale permanently, and free its name",
     "Refused if it has payments or open orders, unless it was created with --test.\n",
     .examples = "  seckill sale delete shoes\n"},

    {"sale", "anonymize", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_anonymize,
     "Erase every buyer's id from a finished sale",
     "Its orders, payments and counts stay. Refused until it has ended, and while an order is\n"
     "open or a refund is due. It cannot be undone.\n",
     .examples = "  seckill sale anonymize shoes\n"},

    {"sale", "rebuild", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_sale_rebuild,
     "Load a sale into Redis again",
     "Workers do this by themselves when Redis restarts or fails over. It needs a worker,\n"
     "and buyers get 503 for a few seconds. No order is lost.\n",
     .examples = "  seckill sale rebuild shoes\n"},

    {"sale", "draw", "SALE", SK_OPTION_BIT(RANDOMNESS) | SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_sale_draw, "Run a draw that waits for external randomness",
     "Only for a sale created with --draw-randomness external, after its --draw-at. Name the\n"
     "source in advance, such as a later round of a public beacon. A draw runs only once.\n",
     .examples = "  seckill sale draw shoes --randomness 9f2c41d07be3a6585c1e0f74d92b83a6\n"},

    {"sale", "draw-report", "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_sale_draw_report, "Print what anyone needs to check a draw",
     "One JSON object: the commitment, seed and randomness, and the entries in rank order.\n"
     "It names no buyer and no order, so it can be published.\n",
     .examples = "  seckill sale draw-report shoes > shoes-draw.json\n"},

    {"sale", "recover", "SALE",
     SK_OPTION_BIT(DRY_RUN) | SK_OPTION_BIT(WRITE_OFF) | SK_OPTION_BIT(RESTOCK) |
         SK_OPTION_BIT(WAIT),
     sk_run_sale_recover, "Reopen a sale that stopped because PostgreSQL lost data",
     "--dry-run prints the lost orders, one JSON object a line; keep that list. Then either\n"
     "--write-off their units, which stay sold, or --restock them, to sell them again.\n",
     .examples = "  seckill sale recover shoes --dry-run > lost.jsonl\n"
                 "  seckill sale recover shoes --write-off\n"},

    {"sale", "report", "SALE", 0, sk_run_sale_report, "Print a sale's revenue and sell-through",
     "One JSON object. Amounts are in minor units.\n", .examples = "  seckill sale report shoes\n"},

    {"orders", "export", "SALE", SK_OPTION_BIT(FORMAT) | SK_OPTION_BIT(STATE) | SK_OPTION_BIT(JSON),
     sk_run_orders_export, "Print a sale's orders, with their buyers",
     "CSV is for spreadsheets: it starts with a byte-order mark, and an apostrophe guards\n"
     "formulas and number-like text. jsonl (or --json) gives every value exactly.\n",
     .examples = "  seckill orders export shoes --state paid > paid.csv\n"
                 "  seckill orders export shoes --format jsonl\n"},

    {"orders", "cancel", "ID", SK_OPTION_BIT(RESTOCK) | SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_orders_cancel, "Cancel an order, even a paid one",
     "An unpaid order's units go back on sale. A paid order's payment becomes due a refund,\n"
     "and its units, which may have shipped, are written off unless you add --restock.\n",
     .examples = "  seckill orders cancel 00002cq5wh4g8k1m7r3t9v6x0z2b4d5f --restock\n"},

    {"orders", "pay", "ID", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_orders_pay,
     "Record a payment that no provider reports, such as cash",
     "It is for the order's amount, from the provider \"manual\". An expired order is paid only\n"
     "if its units are still free.\n",
     .examples = "  seckill orders pay 00002cq5wh4g8k1m7r3t9v6x0z2b4d5f\n"},

    {"orders", "restock", "ID", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_orders_restock,
     "Put an order's written-off units back on sale",
     "For a refunded or cancelled order whose units were never shipped, or were returned.\n",
     .examples = "  seckill orders restock 00002cq5wh4g8k1m7r3t9v6x0z2b4d5f\n"},

    {"buyers", "erase", "BUYER", SK_OPTION_BIT(JSON), sk_run_buyers_erase,
     "Erase a buyer's id from every sale",
     "Their orders and payments stay. Refused while one of their orders is open or due a\n"
     "refund. It cannot be undone.\n",
     .examples = "  seckill buyers erase alice\n"},

    {"payments", "list", nullptr,
     SK_OPTION_BIT(REFUND_DUE) | SK_OPTION_BIT(STATUS) | SK_OPTION_BIT(SALE) |
         SK_OPTION_BIT(FORMAT) | SK_OPTION_BIT(JSON),
     sk_run_payments_list, "Print payments, with their status and its reason",
     "Refund a payment at its provider; the provider's notification then clears it.\n",
     .examples = "  seckill payments list --refund-due > refunds.csv\n"
                 "  seckill payments list --sale shoes --format jsonl\n"},

    {"payments", "dismiss", "PROVIDER ID", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_payments_dismiss, "Clear a payment that is due a refund, or unmatched",
     "For a refund made outside the provider, or a payment for another product.\n"
     "The payment stays on record.\n",
     .examples = "  seckill payments dismiss stripe pi_3Q8xLkCZ6qsJgndP0a1b2c3d\n"},

    {"events", nullptr, "[SALE]",
     SK_OPTION_BIT(AFTER) | SK_OPTION_BIT(UNMATCHED) | SK_OPTION_BIT(JSON), sk_run_events,
     "Print a sale's shop events, one JSON object a line",
     "They are the events that the broker carries, for a shop that has to catch up.\n",
     .examples = "  seckill events shoes --after 1200\n"
                 "  seckill events --unmatched\n"},

    {"audit", nullptr, "SALE", SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON), sk_run_audit,
     "Check a sale's stock and orders in both stores",
     "Exits 0 only if nothing is oversold, no unit is missing and no buyer has two live\n"
     "orders, in PostgreSQL and Redis alike. It first waits for the sale to be at rest;\n"
     "pause a sale that is busy.\n",
     .examples = "  seckill audit shoes\n"},

    {"parked", "list", nullptr, SK_OPTION_BIT(LIMIT) | SK_OPTION_BIT(JSON), sk_run_parked_list,
     "Show the messages that a worker could not apply",
     "They stay parked. With --json each comes with its body, in base64url.\n",
     .examples = "  seckill parked list\n"},

    {"parked", "replay", nullptr, SK_OPTION_BIT(LIMIT) | SK_OPTION_BIT(WAIT) | SK_OPTION_BIT(JSON),
     sk_run_parked_replay, "Send parked messages to their sales' queues again",
     "A message leaves the parking queue only once the broker has confirmed its copy. One\n"
     "that this release cannot read stays parked, and the command exits 1. Orders from before\n"
     "a rebuild stop their sale for a few seconds, and are stored while its stock allows.\n",
     .examples = "  seckill parked replay\n"},

    {"parked", "discard", "ID", SK_OPTION_BIT(LIMIT) | SK_OPTION_BIT(JSON), sk_run_parked_discard,
     "Delete a parked message permanently",
     "ID is from `parked list`. Keep a copy first, with `parked list --json`.\n",
     .examples = "  seckill parked discard 5d41402abc4b\n"},

    {"webhooks", "create", "URL", SK_OPTION_BIT(EVENTS) | SK_OPTION_BIT(JSON),
     sk_run_webhooks_create, "Deliver shop events to a URL",
     "Prints the endpoint's id and its signing secret, which is shown only once. The\n"
     "endpoint receives the events that occur from now on.\n",
     .examples = "  seckill webhooks create https://shop.example/hooks --events order.paid\n"},

    {"webhooks", "list", nullptr, SK_OPTION_BIT(JSON), sk_run_webhooks_list,
     "List the webhook endpoints", "Shows each one's id, state, lag, URL and oldest failure.\n",
     .examples = "  seckill webhooks list\n"},

    {"webhooks", "replay", "ID",
     SK_OPTION_BIT(SALE) | SK_OPTION_BIT(UNMATCHED) | SK_OPTION_BIT(AFTER), sk_run_webhooks_replay,
     "Deliver events to an endpoint again",
     "With --sale or --unmatched, delivery continues from the first event, or after --after,\n"
     "which can also skip events. Without them, every failing event is retried now.\n",
     .examples = "  seckill webhooks replay 1\n"
                 "  seckill webhooks replay 1 --sale sneakers --after 41\n"},

    {"webhooks", "delete", "ID", 0, sk_run_webhooks_delete, "Delete a webhook endpoint",
     "Events that it has not accepted are no longer delivered.\n",
     .examples = "  seckill webhooks delete 1\n"},

    {"admin", nullptr, nullptr, SK_OPTION_BIT(LISTEN), sk_run_admin, "Serve the admin API",
     "It speaks plain HTTP, on this machine only; put nginx in front of it. Each request\n"
     "needs a key from `admin-key create`.\n",
     .examples = "  seckill admin --listen unix:/run/seckill/admin.sock\n"},

    {"admin-key", "create", "NAME", SK_OPTION_BIT(SCOPE), sk_run_admin_key_create,
     "Print a new key for the admin API",
     "The key is shown only once. Each change made with it is recorded under NAME.\n",
     .examples = "  seckill admin-key create shop --scope write\n"},

    {"admin-key", "list", nullptr, SK_OPTION_BIT(JSON), sk_run_admin_key_list,
     "List the admin API's keys", "Shows when each was created, its scope and its name.\n",
     .examples = "  seckill admin-key list\n"},

    {"admin-key", "revoke", "NAME", 0, sk_run_admin_key_revoke, "Revoke a key of the admin API",
     "It is refused from the next request on. Its name cannot be used again.\n",
     .examples = "  seckill admin-key revoke shop\n"},

    {"buyer-token", nullptr, "BUYER",
     SK_OPTION_BIT(SECRET_FILE) | SK_OPTION_BIT(TTL) | SK_OPTION_BIT(ISSUER) |
         SK_OPTION_BIT(AUDIENCE),
     sk_run_buyer_token, "Print a signed JWT, for testing",
     "The key is the HS256 secret that `seckill_buyer jwt key=FILE` names. In production,\n"
     "the shop's login signs these.\n",
     .examples = "  seckill buyer-token alice --secret-file /etc/seckill/buyer.key\n"},
};

const size_t sk_command_count = SK_COUNT(sk_commands);

sk_command_name_t
sk_command_format_name(const sk_command_t *command)
{
    bool has_subcommand = command->subcommand != nullptr;
    sk_command_name_t name;

    snprintf(name.text, sizeof(name.text), "%s%s%s", command->name, has_subcommand ? " " : "",
             has_subcommand ? command->subcommand : "");
    return name;
}

bool
sk_command_accepts_setting(const sk_command_t *command, const sk_setting_t *setting)
{
    return command->settings == SK_ACCEPTS_ALL_SETTINGS ||
           (command->settings == SK_ACCEPTS_MUTABLE_SETTINGS && !setting->is_immutable);
}
