/* Parses the server URLs. An error shows a URL without its password. */
#include "module/config/servers.h"

#include "module/config/parse.h"

static void
release_address(void *address)
{
    sk_address_free(address);
}

static char *
load_address(ngx_conf_t *cf, sk_server_e server, sk_address_t **address)
{
    sk_text_t url = sk_text_from_ngx_str(((ngx_str_t *) cf->args->elts)[1]);
    char error[SK_ERROR_SIZE];

    if (*address != nullptr) {
        return "is duplicate";
    }
    *address = sk_conf_allocate(cf, sizeof(sk_address_t), release_address);
    if (*address == nullptr) {
        return NGX_CONF_ERROR;
    }
    if (sk_address_load(*address, server, url, sk_text_from_ngx_str(cf->cycle->conf_prefix),
                        error)) {
        return NGX_CONF_OK;
    }
    sk_buf_t redacted = {};
    sk_url_add_redacted(&redacted, url);
    ngx_str_t redacted_url = sk_text_to_ngx_str(sk_buf_get_text(&redacted));
    sk_conf_report_invalid(cf, &redacted_url, error);
    sk_buf_free(&redacted);
    return NGX_CONF_ERROR;
}

char *
sk_parse_redis_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return load_address(cf, SK_SERVER_REDIS, &((sk_main_conf_t *) conf)->redis);
}

char *
sk_parse_amqp_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return load_address(cf, SK_SERVER_AMQP, &((sk_main_conf_t *) conf)->amqp);
}
