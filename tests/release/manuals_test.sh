#!/usr/bin/env atf-sh
# The manuals against the source, and against what the allocator does.

parts=$EBB_SRC/lib/libc/stdlib/ebb
conf=$EBB_SRC/share/man/man5/malloc.conf.5

# render PAGE...: their words, on one line, into the file "page".
render() {
	command -v mandoc >/dev/null || atf_skip "mandoc is not installed"
	(cd "$EBB_SRC/share/man" && mandoc -Tascii -Owidth=1000 "$@") |
	    sed "s/.$(printf '\b')//g" | tr -s ' \t\n' ' ' >page
}

# mentions LEAST: the page holds each line of the input, which has so many.
mentions() {
	cat >wanted
	[ "$(wc -l <wanted)" -ge "$1" ] ||
	    atf_fail "the source has changed form; found only: $(cat wanted)"
	while IFS= read -r text; do
		grep -qF -- "$text" page || atf_fail "not in the manual: $text"
	done <wanted
}

# The string literals of the input, one a line.
literals() {
	grep -v -e '^#include' -e '^[[:space:]]*/\{0,1\}\*' |
	    sed "s/'\"'//g; s/\\\\[\"n]//g" |
	    awk -F '"' '{ for (i = 2; i < NF; i += 2) print $i }' |
	    sed 's/  */ /g; s/^ //; s/ $//'
}

# example PAGE: the first displayed example of a manual.
example() {
	sed -n '/^\.Sh EXAMPLES/,/^\.Ed/p' "$EBB_SRC/share/man/$1" |
	    sed '1,/^\.Bd/d; $d; s/\\e/\\/g'
}

# ours OPTIONS: run a small program on the allocator.
ours() {
	env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS="$1" awk 'BEGIN { exit }'
}

need_shared_library() {
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the allocator under test cannot be preloaded" ;;
	esac
}

atf_test_case letters
letters_body() {
	{
		sed -n "s/^	\[OPT_.*\", '\(.\)',.*/\1/p" "$parts/conf/options.c"
		printf '<\n>\n'
	} | sort >letters
	sed -n '/^\.Ss Letters/,/^\.El/s/^\.It Cm //p' "$conf" | sort >listed
	atf_check -o file:letters cat listed
}

atf_test_case settings
settings_body() {
	sed -n 's/^	\[OPT_[A-Z_]*\] = { "\([a-z_][a-z_]*\)",.*/\1/p' \
	    "$parts/conf/options.c" >settings
	[ "$(wc -l <settings)" -ge 9 ] || atf_fail "no table of settings"
	while read -r name; do
		grep -qE "^\\.(It (.* )?)?Cm $name([ :]|\$)" "$conf" ||
		    atf_fail "not in the manual: $name"
	done <settings
}

# Any literal of two words or more is taken for something that a user may see.
atf_test_case messages
messages_body() {
	render man5/malloc.conf.5 man3/malloc.3
	{
		cat "$parts/../malloc.c" "$parts"/*/*.[ch]
		cat "$EBB_SRC"/lib/shim/*.c "$EBB_SRC/lib/shim/trace/file.c"
		cat "$EBB_SRC/lib/shim/linux/deepbind.c"
	} | sed -e '/ settings\[[A-Z_]*\] = {/,/^};/d' -e '/ units\[\] = {/,/};/d' \
	    -e '/foreign_.*\[\] =/,/;$/d' -e '/word_is_in("/d' -e '/"\\177/d' \
	    -e '/^#error/d' -e '/_Static_assert/d' -e '/__asm__/,/)$/d' |
	    literals | grep '[a-z)] [a-z(]' >messages
	mentions 30 <messages
}

atf_test_case control_names
control_names_body() {
	render man3/mallocx.3
	sed -n 's/^	{ "\(.*\)", TYPE_.*/\1/p' "$parts/compat/ctl_names.c" |
	    sed 's/#/N/; s/%/C/; s/@/name/' >names
	mentions 30 <names
}

atf_test_case recipes
recipes_body() {
	need_shared_library
	sed -n -e 's/.*env MALLOC_OPTIONS=\([^ ]*\) .*/\1/p' \
	    -e 's/^\.Dl ln -sf \([^ ]*\) .*/\1/p' "$conf" | tr -d "'" >recipes
	[ "$(wc -l <recipes)" -ge 5 ] || atf_fail "the recipes were not found"
	while read -r options; do
		ours "$options" 2>said || atf_fail "$options: $(cat said)"
		! grep warning said || atf_fail "$options draws a warning"
	done <recipes
}

atf_test_case examples
examples_body() {
	need_shared_library
	cat >example.c <<-EOF
	#include <ebbmalloc.h>
	#include <stdint.h>
	#include <stdio.h>
	static char *grow(char *buffer, size_t size) {
	$(example man3/malloc.3)
	}
	int main(void) {
	char *block = grow(grow(NULL, 10), 100);
	$(example man3/mallocx.3)
	return block == NULL;
	}
	EOF
	# shellcheck disable=SC2086 # it may hold flags
	atf_check $CC -Wall -Werror -I"$EBB_SRC/include" -o example example.c \
	    "$EBB_LIB"
	atf_check -o match:'^[1-9][0-9]* bytes$' \
	    env LD_LIBRARY_PATH="${EBB_LIB%/*}" ./example
}

atf_init_test_cases() {
	for name in letters settings messages control_names recipes examples; do
		atf_add_test_case "$name"
	done
}
