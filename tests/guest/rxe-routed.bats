# All that rxe.bats shows, through a router. This file shows that the router is on the way.

load lab/guest

@test "our device is reached only by way of a router" {
    json_is '.[0].gateway == "198.51.100.1"' on_host ip -j route get 192.0.2.2
    json_is '.[0].gateway == "fe80::1"' on_host ip -j route get 2001:db8::2
}
