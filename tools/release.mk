# Installing, and making a release.

LIBDIR?=	$(PREFIX)/lib
MANDIR?=	$(PREFIX)/share/man
TARBALL=	$(B)/ebbmalloc-$(VERSION).tar.gz

INSTALL_ENV=	B="$(B)" VERSION="$(VERSION)" DESTDIR="$(DESTDIR)" \
		PREFIX="$(PREFIX)" LIBDIR="$(LIBDIR)" MANDIR="$(MANDIR)"

install: all
	@$(INSTALL_ENV) tools/release/install install

uninstall:
	@$(INSTALL_ENV) tools/release/install uninstall

$(B)/malloc.c: $(SHIM_SOURCES) tools/release/join.awk
	@mkdir -p $(B)
	awk -f tools/release/join.awk lib/shim/one_file.c >$@.new
	mv $@.new $@

dist: $(B)/malloc.c
	tools/release/tarball $(TARBALL)

distcheck: dist
	@tools/need git pkgconf perl g++ mandoc cmake
	MAKE="$(MAKE)" CC="$(CC)" tests/release/distcheck $(TARBALL)

.PHONY: install uninstall dist distcheck
