/*
 * Verifies a payment notification, and acknowledges it once the broker has confirmed it. It needs
 * no Redis. The configuration's pool owns the provider's state.
 */
#include "module/handlers/payments.h"

#include "module/backend/dispatch.h"
#include "clients/net/clock.h"
#include "module/config/parse.h"
#include "module/http/response.h"

static void
handle_publish_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    sk_response_send_to_provider(request, outcome, nullptr, 0);
}

static sk_text_t
get_header(const void *request, const char *name)
{
    return sk_request_get_header(request, name);
}

/* Logs why a notification was refused, or cannot pay its order. Nobody else sees the response. */
static void
log_detail(const sk_request_t *request, sk_outcome_e outcome, const sk_notification_t *notification,
           const char *detail)
{
    ngx_log_t *log = request->r->connection->log;

    if (outcome == SK_ACCEPTED) {
        ngx_log_error(NGX_LOG_ERR, log, 0, "seckill: %s payment \"%s\" cannot pay its order: %s",
                      notification->provider, notification->payment, detail);
    } else if (outcome == SK_IGNORED) {
        ngx_log_error(NGX_LOG_NOTICE, log, 0, "seckill: ignored a notification from %s: %s",
                      notification->provider, detail);
    } else {
        ngx_log_error(NGX_LOG_ERR, log, 0, "seckill: refused a notification from %s: %s",
                      notification->provider, detail);
    }
}

void
sk_handle_payment(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    const sk_loc_conf_t *conf = request->conf;
    sk_provider_request_t input = {.body = request->body,
                                   .received_at_ms = sk_get_realtime_ms(),
                                   .get_header = get_header,
                                   .context = request};
    sk_part_t part = {.kind = SK_PART_PAYMENT};
    const char *detail;

    sk_outcome_e outcome = sk_provider_read_notification(conf->provider, conf->provider_state,
                                                         &input, &part.notification, &detail);
    sk_log_debug(request, "%s notification: %s", conf->provider->name, sk_outcomes[outcome].code);
    if (detail != nullptr) {
        log_detail(request, outcome, &part.notification, detail);
    }
    if (outcome != SK_ACCEPTED) {
        sk_response_send_to_provider(request, outcome, detail, 0);
        return;
    }
    sk_call_t *call = sk_call_create_for_request(request, SK_JOB_PUBLISH, handle_publish_result);
    if (call != nullptr) {
        sk_call_publish(call, &part);
    }
}

/* Passes the directive's argument `argument`, whose value is `text`, to the provider. */
static char *
configure_provider(ngx_conf_t *cf, const sk_loc_conf_t *conf, size_t parameter_index,
                   ngx_str_t *argument, ngx_str_t text)
{
    const sk_provider_t *provider = conf->provider;
    sk_provider_value_t value = {.text = sk_text_from_ngx_str(text)};
    sk_buf_t secret = {};

    if (provider->parameters[parameter_index].type == SK_PARAMETER_KEY_FILE) {
        if (!sk_conf_read_secret(cf, text, &secret)) {
            return NGX_CONF_ERROR;
        }
        value.text = sk_buf_get_text(&secret);
        return sk_conf_release_secret(
            cf, text, &secret, provider->configure(conf->provider_state, parameter_index, value));
    }
    if (provider->parameters[parameter_index].type == SK_PARAMETER_DURATION) {
        value.duration_ms = ngx_parse_time(&text, 0);
    }
    const char *error = provider->configure(conf->provider_state, parameter_index, value);
    return error == nullptr ? NGX_CONF_OK : sk_conf_report_invalid(cf, argument, error);
}

char *
sk_parse_payments_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data)
{
    sk_loc_conf_t *conf = data;
    ngx_str_t *args = cf->args->elts;
    const sk_provider_t *provider = sk_provider_find(sk_text_from_ngx_str(args[1]));
    unsigned seen_mask = 0;

    if (provider == nullptr) {
        return sk_conf_report_invalid(cf, &args[1],
                                      "expected a provider: standard, stripe, alipay or wechat");
    }
    conf->provider = provider;
    conf->provider_state = sk_conf_allocate(cf, provider->state_size, provider->free_state);
    if (conf->provider_state == nullptr) {
        return NGX_CONF_ERROR;
    }
    for (ngx_uint_t i = 2; i < cf->args->nelts; i++) {
        size_t index = 0;
        ngx_str_t value;

        while (index < provider->parameter_count &&
               !sk_conf_match_parameter(args[i], provider->parameters[index].prefix, &value)) {
            index++;
        }
        if (index == provider->parameter_count) {
            return sk_conf_report_invalid(cf, &args[i], provider->usage);
        }
        if (configure_provider(cf, conf, index, &args[i], value) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
        seen_mask |= 1U << index;
    }
    for (size_t i = 0; i < provider->parameter_count; i++) {
        if (provider->parameters[i].is_required && !(seen_mask & 1U << i)) {
            return sk_conf_report_missing(cf, provider->parameters[i].syntax);
        }
    }
    return sk_conf_set_location_role(cf, conf, SK_ROLE_PAYMENTS);
}
