# Reads the code out of the docs.

# blocks FILE LANGUAGE [HEADING]: prints the lines of a doc's code blocks, or of one section's.
blocks() {
    awk -v fence="\`\`\`$2" -v heading="## ${3:-}" '
        /^## / { chosen = $0 == heading }
        /^```/ { inside = $0 == fence; next }
        inside && (chosen || heading == "## ")' "$RNIC_SOURCE/docs/$1"
}
