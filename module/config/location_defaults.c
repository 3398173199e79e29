/* Runs another module's directive with the value "off", through that module's own parser. */
#include "module/config/location_defaults.h"

/* Replaces `module`'s entry in `loc_conf` with one that inherits everything but `command`. */
[[nodiscard]] static bool
override_settings(ngx_conf_t *cf, void **loc_conf, const ngx_module_t *module,
                  ngx_command_t *command)
{
    const ngx_http_module_t *hooks = module->ctx;
    ngx_str_t words[] = {command->name, ngx_string("off")};
    ngx_conf_t directive = *cf;
    void *inherited = loc_conf[module->ctx_index];
    void *settings = hooks->create_loc_conf(cf);

    directive.args = &(ngx_array_t){.elts = words, .nelts = SK_COUNT(words)};
    loc_conf[module->ctx_index] = settings;
    return settings != nullptr && command->set(&directive, command, settings) == NGX_CONF_OK &&
           hooks->merge_loc_conf(cf, inherited, settings) == NGX_CONF_OK;
}

/* Does nothing if this nginx was built without the directive `name`. */
[[nodiscard]] static bool
disable_directive(ngx_conf_t *cf, void **loc_conf, const char *name)
{
    for (ngx_module_t **module = cf->cycle->modules; *module != nullptr; module++) {
        ngx_command_t *command = (*module)->type == NGX_HTTP_MODULE ? (*module)->commands : nullptr;
        for (; command != nullptr && command->name.len > 0; command++) {
            if (ngx_strcmp(command->name.data, name) == 0) {
                return override_settings(cf, loc_conf, *module, command);
            }
        }
    }
    return true;
}

bool
sk_conf_disable_expires(ngx_conf_t *cf)
{
    return disable_directive(cf, ((ngx_http_conf_ctx_t *) cf->ctx)->loc_conf, "expires");
}

void **
sk_conf_copy_without_auth_request(ngx_conf_t *cf)
{
    size_t size = ngx_http_max_module * sizeof(void *);
    void **copy = (void **) ngx_palloc(cf->pool, size);

    if (copy == nullptr) {
        return nullptr;
    }
    ngx_memcpy((void *) copy, (void *) ((ngx_http_conf_ctx_t *) cf->ctx)->loc_conf, size);
    return disable_directive(cf, copy, "auth_request") ? copy : nullptr;
}
