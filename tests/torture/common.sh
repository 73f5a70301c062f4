# shellcheck shell=sh
# What the trials share.  Each is run by ./run, from the top of the tree, with
# its form (quick or long) and a directory for its files.
set -eu

form=$1
out=$2
here=tests/torture
flags="-std=gnu11 -D_GNU_SOURCE -g -pthread -Wall -Wextra"
: "${MAKE:=make}"
unset LD_PRELOAD MALLOC_CONF MALLOC_OPTIONS MAKEFLAGS MAKELEVEL MFLAGS
mkdir -p "$out"

die() {
	echo "$*" >&2
	exit 1
}

# sized QUICK LONG
sized() {
	if [ "$form" = quick ]; then echo "$1"; else echo "$2"; fi
}

# compile CC ARGUMENT...
compile() (
	compiler=$1
	shift
	# shellcheck disable=SC2086 # a list of flags
	"$compiler" $flags "$@"
)

# The library as it ships, in a directory that the trials have in common.
build_library() {
	library=${out%/*}/library
	"$MAKE" -s B="$library" libs
}

# build_subject OBJECT CC [FLAG...]: see subject.h.
build_subject() (
	object=$1
	shift
	compile "$@" -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free \
	    -c -o "$object" "$here/subject.c"
	{
		llvm-nm --defined-only --extern-only --format=just-symbols \
		    "$object" | grep -vE '^(ebb_|subject_|__(cov|llvm|prof|x86))' |
		    sed 's/.*/--redefine-sym=&=ebb_&/'
		for call in mmap mmap64 munmap mremap madvise mprotect sbrk \
		    getpagesize mincore clock_gettime readlink syscall \
		    pthread_atfork; do
			echo "--redefine-sym=$call=kernel_${call%64}"
		done
		llvm-objdump -h "$object" | awk '
		    $2 ~ /^\.s?bss/ { print "--rename-section=" $2 "=subject_bss" }
		    $2 ~ /^\.s?data/ && $2 !~ /\.ro/ {
			print "--rename-section=" $2 "=subject_data"
		    }'
	} >"$object.renames"
	llvm-objcopy "@$object.renames" "$object"
)

# build_model PROGRAM MAIN CC [FLAG...]
build_model() (
	program=$1
	main=$2
	shift 2
	build_subject "$program.o" "$@"
	compile "$@" -o "$program" "$here/$main" "$here/model.c" \
	    "$here/steps.c" "$here/kernel.c" "$program.o"
)

portable_programs() (
	for source in tests/libc/*_test.c; do
		set -- "$@" "$(basename "$source" .c)"
	done
	echo "$*"
)

# seed_options DIRECTORY: where the fuzzer of options starts from.
seed_options() {
	mkdir -p "$1"
	echo 'aCdFhJlPRuVXZm<>' >"$1/letters"
	echo 'abort:false,JUNK: alloc "zero=true";dirty_decay_ms:-1,dss:primary,' \
	    'thp:never,prof_gdump:1,xmalloc:,utrace,stats_print:x' \
	    >"$1/names"
	echo 'log_to:/var/log/my log,prof_prefix:heap,stats_print_opts:J,' \
	    'log_to:relative,cache_cap:0x100000,quarantine:2m,abort_conf:true' \
	    >"$1/values"
	echo 'guard_interval:10k,guard_before:true,guard_exact:true,match:true,' \
	    'prof_final:true,prof_leak:true,utrace_stacks:false,stop_for:3' \
	    >"$1/alone"
	echo 'G,guard_interval:5,h,dirty_decay_ms:1s,H,dirty_decay_ms:0,S' \
	    >"$1/together"
}
