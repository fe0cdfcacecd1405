# The configuration file, as `rnicd --check-config` reads it.

load ../cli/helpers

SAMPLE=$BATS_TEST_DIRNAME/sample.conf

# same_after SED-SCRIPT: the sample means the same after that edit, which must change it.
same_after() {
    sed -E "$1" "$SAMPLE" >edited.conf
    ! cmp -s "$SAMPLE" edited.conf || fail "'$1' changes nothing" || return
    rnicd --check-config edited.conf | diff "$SAMPLE" -
}

# mistake TEXT LINE...: a file of those lines is refused with that text.
mistake() {
    printf '%b\n' "${@:2}" >bad.conf
    run -1 rnicd --check-config bad.conf
    contains "$output" "bad.conf:$1"
}

@test "a file with every setting is printed as it is" {
    rnicd --check-config --config "$SAMPLE" | diff "$SAMPLE" -
}

@test "line endings, a byte-order mark, spaces and comments change nothing" {
    same_after 's/$/\r/'
    same_after '1s/^/\xef\xbb\xbf/'
    same_after '1s/^/\xef\xbb\xbf# first\r\n/; s/$/\r/'
    same_after ':a; N; $!ba; s/\n/\r/g'
    same_after 's/^/ \t /; s/ = /\t=   /; s/$/  /'
    same_after 's/ = /=/'
    same_after 's/ /\xc2\xa0/g; s/^/\xc2\xa0/'
    same_after 's/\[/[ /; s/\]/ ]/; s/link /link   /'
    same_after 's/$/ # why = [not]/; s/^/; before\n/'
    same_after "s/^/# $(printf '%0500d' 0)\n/"
}

@test "letter case, quotes, units and other spellings change nothing" {
    same_after 's/^[a-z_]+/\U&/; s/^\[[a-z]+/\U&/; s/= (soft|vfio|no|warning|type1)/\U&/'
    same_after 's/_/-/g'
    same_after "s/= (.*)/= \"\\1\"/; s/link (.*)]/link '\\1']/"
    same_after 's/65536/64k/; s/1048576/1 MiB/; s/1073741824/1GB/; s/= 16/= 0x10/; s/= 100$/= 0100/'
    same_after 's/= no/= off/; s/group = 0/group = root/; /format_version/d'
}

@test "an empty file means the default link" {
    run -0 rnicd --check-config /dev/null
    [[ $output == *$'[link rnic0]\ntype = soft' ]]
    [[ $(rnicd --check-config "$RNIC_SOURCE/dist/rnicd.conf") == "$output" ]]
}

@test "a mistake in the layout names its line" {
    mistake "2: expected 'key = value'" '[daemon]' 'log_level'
    mistake "1: a section's header must end" '[daemon'
    mistake "3: there is no section [demon]" '# first\r' '\r' '[demon]'
    mistake "1: log_level belongs under [daemon]" 'log_level = info'
    mistake "2: netdev belongs under [link NAME]" '[limits]' 'netdev = eth0'
    mistake "2: there is no setting 'colour'" '[daemon]' 'colour = red'
    mistake "3: type is set twice" '[link a]' 'type = soft' 'type = soft'
    mistake "2: netdev has no value" '[link a]' 'netdev ='
    mistake "1: the link needs a name" '[link]'
    mistake "2: there is a link a already" '[link a]' '[link a]'
    mistake "65: there may be only 64 links" '[link a'{1..65}']'
    mistake "2: the setting is longer than 199 bytes" '[link a]' "socket = $(printf '%0200d' 0)"
    mistake "1: the file has NUL bytes" '\xff\xfe[\0d\0'
}

@test "a mistake in a value names its line and what it must be" {
    mistake "2: format_version is '2', and rnicd" '[daemon]' 'format_version = 2'
    mistake "2: log_level is 'loud', and must be one of" '[daemon]' 'log_level = loud'
    mistake "2: max_objects is '1,000', and must be a whole number" '[limits]' 'max_objects = 1,000'
    mistake "2: max_queue_bytes is '1.5G', and must be a size" '[limits]' 'max_queue_bytes = 1.5G'
    mistake "2: max_nesting is '2', and must be at least 8" '[limits]' 'max_nesting = 2'
    mistake "2: vectors is '4096', and must be at most 2048" '[link a]' 'vectors = 4096'
    mistake "2: type is 'hard', and must be one of: soft" '[link a]' 'type = hard'
    mistake "2: extensions is 'some', and must be yes or no" '[link a]' 'extensions = some'
    mistake "2: group is 'no-such-group', and must be a group" '[link a]' 'group = no-such-group'
    mistake "1: a link of type vfio needs 'pci'" '[link a]' 'type = vfio'
    mistake "3: link a is on interface eth0 already" '[link a]' 'netdev = eth0' '[link b]' 'netdev = eth0'
}

@test "every mistake is named, and the daemon does not start with one" {
    printf '%s\n' '[daemon]' 'log_level = loud' nonsense '[limits]' 'max_objects = x' >bad.conf
    run -1 rnicd --config bad.conf
    [[ $(cut -d : -f 2 <<<"$output" | xargs) == "2 3 5" ]]
    [[ ! -e $RNIC_RUNTIME_DIR/rnicd.sock ]]
}

@test "a file that is missing, a folder or endless is refused" {
    run -1 rnicd --config none.conf
    contains "$output" "none.conf: cannot read it: No such file"
    run -1 rnicd --check-config .
    run -1 rnicd --check-config /dev/zero
    contains "$output" "longer than 1048576 bytes"
}

@test "a wrong command line has status 2" {
    run -2 rnicd --frob
    run -2 rnicd extra
    run -2 rnicd --log-level loud
}
