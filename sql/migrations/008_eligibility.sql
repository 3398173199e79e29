-- Conditions on the buyer's JWT, as CLAIM=VALUE. Empty text is no condition.

ALTER TABLE sales
    ADD COLUMN eligible text NOT NULL DEFAULT '',
    ADD COLUMN early_access text NOT NULL DEFAULT '',
    ADD COLUMN early_starts_at timestamptz,
    ADD CONSTRAINT sales_conditions_are_valid CHECK (
        eligible ~ '^$|^[^=]+=.' AND octet_length(eligible) <= 255
        AND early_access ~ '^$|^[^=]+=.' AND octet_length(early_access) <= 255),
    ADD CONSTRAINT sales_early_start_is_valid CHECK (
        (early_starts_at IS NULL) = (early_access = '') AND early_starts_at < starts_at);
