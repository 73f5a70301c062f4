# shellcheck shell=sh disable=SC2154
# Part of bench.sh: find the other allocators.

all_peers='jemalloc tcmalloc mimalloc2 mimalloc3 floor'

for peer in ${PEERS-}; do
	case " $all_peers none " in
	*" $peer "*) ;;
	*) die "PEERS: \"$peer\" is not one of: $all_peers none" ;;
	esac
done

wanted() {
	case " ${PEERS:-$all_peers} " in
	*" $1 "*) return 0 ;;
	esac
	return 1
}

system_name() {
	if getconf GNU_LIBC_VERSION >/dev/null 2>&1; then
		echo glibc
	else
		echo libc
	fi
}

# Each line: the peer, its library and Debian's package.
packaged_peers() {
	cat <<-END
	jemalloc libjemalloc.so.2 libjemalloc2
	tcmalloc libtcmalloc_minimal.so.4 libtcmalloc-minimal4
	mimalloc2 libmimalloc.so.2 libmimalloc2.0
	END
}

find_library() {
	for path in "$(${CC:-cc} -print-file-name="$1")" \
	    "/usr/local/lib/$1" "/usr/pkg/lib/$1"; do
		if [ -f "$path" ]; then
			echo "$path"
			return 0
		fi
	done
	return 1
}

missing_peer_packages() {
	packaged_peers | while read -r peer file package; do
		if wanted "$peer" && ! find_library "$file" >/dev/null; then
			echo "$package"
		fi
	done
}

# conda-forge's build exports only mi_ names, so it needs forward.c.
build_mimalloc3() {
	prefix=$work/mimalloc3
	[ ! -f "$prefix.so" ] || return 0
	have micromamba || return 1
	note "installing mimalloc 3 in $prefix"
	micromamba create -q -y -p "$prefix" -c conda-forge --no-deps \
	    mimalloc=3 >&2 </dev/null &&
	    ${CC:-cc} -O2 -fPIC -fno-plt -fno-builtin -shared -o "$prefix.so" \
		"$here/libraries/forward.c" -L"$prefix/lib" -lmimalloc \
		-Wl,-rpath,"$prefix/lib"
}

# Each line: peer or extra, the name and the library.  Only a peer can be
# "the best peer".  ebb compare confirms that each library serves malloc.
list_allocators() {
	packaged_peers | while read -r peer file _; do
		wanted "$peer" || continue
		if library=$(find_library "$file"); then
			printf 'peer\t%s\t%s\n' "$peer" "$library"
		else
			note "$peer is left out: $file is not installed"
		fi
	done
	if wanted mimalloc3; then
		if build_mimalloc3; then
			printf 'peer\tmimalloc3\t%s\n' "$work/mimalloc3.so"
		else
			note "mimalloc3 is left out: it needs micromamba"
		fi
	fi
	for extra in ${EXTRA-}; do
		case $extra in
		?*=?*) [ -f "${extra#*=}" ] || die "EXTRA: no file ${extra#*=}" ;;
		*) die "EXTRA: \"$extra\" is not name=library" ;;
		esac
		printf 'extra\t%s\t%s\n' "${extra%%=*}" "${extra#*=}"
	done
}
