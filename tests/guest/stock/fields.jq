# Takes the trace of one program apart into fields. The layouts are written out here, so that this
# comparison does not rest on the headers that it checks. A byte outside them is a field of its own.

def number: explode | map(if . > 57 then . - 87 else . - 48 end)
    | [range(length - 2; -1; -2) as $i | .[$i], .[$i + 1]] | reduce .[] as $digit (0; . * 16 + $digit);

# Each field is [name, offset, bytes]. A fourth element marks a handle or an address, of which only
# this is compared: whether it is zero.
def header: [["type", 0, 4], ["code", 4, 4], ["version", 8, 2], ["slot", 10, 2, "any"], ["size", 12, 4],
    ["wanted_type", 16, 4], ["wanted_code", 20, 4], ["wanted_version", 24, 2], ["wanted_slot", 26, 2],
    ["wanted_size", 28, 4], ["device_type", 32, 2], ["device_instance", 34, 2], ["activity", 36, 4, "any"]];

def handles($offset; $names): $names | to_entries | map([.value, $offset + 8 * .key, 8, "handle"]);
def words($offset; $names): $names | to_entries | map([.value, $offset + 4 * .key, 4]);
def pages($offset; $size): [range($offset; $size; 8) | ["page", ., 8, "handle"]];

def command_layout($size): header + ({
    allocate_doorbell: words(40; ["resource", "count", "alignment", "search_start"]),
    free_doorbell: (words(40; ["resource", "count"]) + [["doorbell", 48, 4, "handle"]]),
    create_pd: words(40; ["flags"]),
    destroy_pd: handles(40; ["pd"]),
    create_region: ([["length", 40, 8]] + words(48; ["offset", "page_type", "total_pages", "page_count"])
        + pages(64; $size)),
    add_pages: (handles(40; ["region"]) + words(48; ["page_count"]) + pages(56; $size)),
    create_mr: (handles(40; ["pd"]) + words(48; ["kind"]) + handles(56; ["region"])
        + [["address", 64, 8]] + words(72; ["access"])),
    destroy_mr: handles(40; ["mr"]),
    create_cq: (handles(40; ["adapter", "region"]) + [["eq", 56, 4, "handle"], ["doorbell", 60, 4, "handle"]]),
    destroy_cq: handles(40; ["adapter", "cq"]),
    create_rc_qp: (handles(40; ["adapter", "pd", "send_cq", "receive_cq", "requester_sq", "responder_sq",
            "memory_sq", "requester_rq", "responder_rq"])
        + [["flags", 128, 8], ["doorbell", 136, 4, "handle"]]
        + words(140; ["send_wrs", "receive_wrs", "send_sges", "receive_sges"])),
    destroy_qp: handles(40; ["adapter", "qp"]),
    modify_qp: (handles(40; ["adapter", "qp"]) + [["mask", 56, 8]]
        + words(64; ["state", "mtu", "receive_psn", "send_psn"]) + [["peer_qpn", 80, 4, "handle"]]
        + words(84; ["responder_reads", "retries", "rnr_retries", "rnr_timer", "rate_limit"])
        + [["source_ip", 104, 4, "handle"], ["source_prefix", 108, 12],
           ["destination_ip", 120, 4, "handle"], ["destination_prefix", 124, 12],
           ["source_mac", 136, 6], ["destination_mac", 142, 6], ["source_family", 148, 1],
           ["destination_family", 149, 1], ["hop_limit", 150, 1], ["dscp", 151, 1], ["source_port", 152, 2],
           ["destination_port", 154, 2], ["flow_label", 156, 4], ["qkey", 168, 4], ["access", 172, 4],
           ["ack_timeout", 176, 1], ["requester_reads", 177, 1]])
}[.] // []);

# The bytes after the last SGE only round the WQE up, and hold what the ring held before.
def wqe_layout:
    (.bytes[8:10] | number) as $count
    | {"2": 16, "6": 32, "7": 48}[.bytes[10:12] | number % 8 | tostring] as $first
    | words(0; ["padding", "flags"])
    + if .wqe == "rq" then words(8; ["first_psn"])
      else words(8; ["control", "sequence", "address_high_or_immediate", "address_low"])
        + [["rkey", 24, 4, "handle"], ["length", 28, 4]] + if $first == 48 then [["immediate", 32, 4]] else [] end
      end
    + [range($count) | ($first + 16 * .) as $at
        | ["sge_address", $at, 8], ["sge_key", $at + 8, 4, "handle"], ["sge_length", $at + 12, 4]]
    + [($first + 16 * $count) as $used | ["rounding", $used, (.bytes | length / 2) - $used, "any"]];

def fields($layout):
    . as $hex
    | ([range(length / 2)] - [$layout[] | range(.[1]; .[1] + .[2])] | map(["byte_\(.)", ., 1])) + $layout
    | map($hex[2 * .[1]:2 * (.[1] + .[2])] as $bytes | select(.[3] != "any") | {
        key: "\(.[0])@\(.[1])",
        value: (if .[3] then (if $bytes | test("^0*$") then "none" else "some" end)
            elif .[2] <= 4 then $bytes | number else $bytes end)})
    | from_entries;

# Linux lists a ring in larger pages whenever its memory happens to be contiguous. The script's
# memory regions, which are all above 1 MiB, never are.
def without_ring_pages:
    if .name == "create_region" and (.fields["length@40"] | number) < 1048576
    then .fields |= with_entries(select(.key | test("^size|page") | not))
    else . end;

def record:
    if .wqe then wqe_layout as $layout | {name: "\(.wqe)_wqe", fields: (.bytes | fields($layout))}
    else (.request | length / 2) as $size | (.command | command_layout($size)) as $layout
        | {name: .command, fields: ((.request | fields($layout)) + {status})}
    end;

# A program's records lie between the allocation of its doorbell page and its release. The drivers
# ask for counters on a clock of their own.
def program:
    map(select(.doorbell or (.command // "" | test("^query_|^read_faults")) | not))
    | (map(.command) | rindex(["allocate_doorbell"])) as $first
    | (map(.command) | rindex(["free_doorbell"])) as $last
    | .[$first:$last + 1] | map(record | without_ring_pages);
