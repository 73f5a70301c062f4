# shellcheck shell=sh
# What the checks share.  They run from the top of the tree, with $out for
# their files and $form set to quick or long.

here=tests/torture
flags="-std=gnu11 -D_GNU_SOURCE -g -pthread -Wall -Wextra"

die() {
	echo "torture: $*" >&2
	exit 1
}

# sized QUICK LONG
sized() {
	if [ "$form" = quick ]; then echo "$1"; else echo "$2"; fi
}

# build_subject OBJECT CC [FLAG...]: see subject.h.
build_subject() (
	object=$1
	compiler=$2
	shift 2
	# shellcheck disable=SC2086 # a list of flags
	$compiler $flags -fno-builtin-malloc -fno-builtin-calloc \
	    -fno-builtin-free "$@" -c -o "$object" "$here/subject.c"
	{
		llvm-nm --defined-only --extern-only --format=just-symbols \
		    "$object" | grep -vE '^(ebb_|subject_|__(cov|llvm|prof|x86))' |
		    sed 's/.*/& ebb_&/'
		for call in mmap mmap64 munmap mremap madvise mprotect sbrk \
		    getpagesize getrusage clock_gettime readlink pthread_atfork; do
			echo "$call kernel_${call%64}"
		done
	} >"$object.names"
	llvm-objcopy --redefine-syms="$object.names" \
	    --rename-section .data=subject_data \
	    --rename-section .bss=subject_bss "$object"
)

# build_model PROGRAM MAIN CC [FLAG...]
build_model() (
	program=$1
	main=$2
	compiler=$3
	shift 3
	build_subject "$program.o" "$compiler" "$@"
	# shellcheck disable=SC2086
	$compiler $flags "$@" -o "$program" "$here/$main" "$here/model.c" \
	    "$here/steps.c" "$here/kernel.c" "$program.o"
)
