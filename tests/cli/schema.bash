# Checks outputs against docs/schema.json, made strict so that a field it lacks is a failure too.

SCHEMA=$RNIC_SOURCE/docs/schema.json

# keep DEFINITION COMMAND...: notes each value that the command prints as one of that kind.
keep() {
    local values
    values=$("${@:2}") && [[ -n $values ]] || fail "no output from: ${*:2}" || return
    jq -c --arg name "$1" '{($name): .}' <<<"$values" >>kept.jsonl
}

# The values that were kept fit the schema.
kept_values_fit() {
    jq 'walk(if type == "object" and has("properties") then .additionalProperties = false else . end)
        | .items = {additionalProperties: false,
            properties: (."$defs" | with_entries(.value = {"$ref": ("#/$defs/" + .key)}))}' \
        "$SCHEMA" >strict.json
    jq -s . kept.jsonl >kept.json
    /usr/bin/jsonschema -i kept.json strict.json
}
