# What `make install` adds to programs and libraries, and `make deb`.

UNITS := tracedd.socket tracedd.service tracedd-session@.service tracedd-record@.service
CMAKE_FILES := tracedd-config.cmake tracedd-config-version.cmake
MAN_PAGES := tracectl.1 tracedd.3 tracedd.8

UNIT_FOLDER := lib/systemd/system
CMAKE_FOLDER := $(LIB_FOLDER)/cmake/tracedd
SYSUSERS := lib/sysusers.d/tracedd.conf
COMPLETION := share/bash-completion/completions/tracectl
man_path = share/man/man$(subst .,,$(suffix $(1)))/$(1)

INSTALLED += $(UNITS:%=$(UNIT_FOLDER)/%) $(CMAKE_FILES:%=$(CMAKE_FOLDER)/%) $(SYSUSERS) $(COMPLETION) \
	$(foreach page,$(MAN_PAGES),$(call man_path,$(page)))

# The prefix as sed's replacement text, for a unit, in which % is special.
unit_prefix = $(subst %,%%,$(subst |,\|,$(subst &,\&,$(subst \,\\,$(prefix)))))

fill_in = sed -e $(call quote,s|@BINDIR@|$(unit_prefix)/bin|) \
	-e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|' \
	-e 's|@LIB_TO_PREFIX@|$(shell realpath -ms --relative-to=/$(LIB_FOLDER) /)|' \
	-e '/^@TRACECTL_SETTINGS@$$/ { r systemd/tracectl-settings.conf' -e 'd; }'

# $(call install_output,COMMAND,PATH) is a line of a recipe. Installing writes nothing in $(BUILD).
define install_output
text=$$($(1)) && printf '%s\n' "$$text" | install -D -m 644 /dev/stdin $(root)/$(2)

endef

man_page = page=$$(awk -v docs=docs -f docs/man/assemble.awk docs/man/$(1).md) && printf '%s\n' "$$page" | \
	lowdown -s -tman --out-no-smarty --parse-no-super -M title=$(basename $(1)) \
		-M section=$(subst .,,$(suffix $(1))) -M source='tracedd $(VERSION)'

.PHONY: install-service install-cmake install-man deb check-deb
install: install-service install-cmake install-man

install-service: all
	$(foreach unit,$(UNITS),$(call install_output,$(fill_in) $(wildcard systemd/$(unit) systemd/$(unit).in),$(UNIT_FOLDER)/$(unit)))
	install -D -m 644 systemd/tracedd.sysusers $(root)/$(SYSUSERS)
	install -D -m 644 client/tracectl/completion.bash $(root)/$(COMPLETION)

install-cmake: all
	$(foreach file,$(CMAKE_FILES),$(call install_output,$(fill_in) client/cmake/$(file).in,$(CMAKE_FOLDER)/$(file)))

install-man: all
ifeq ($(shell command -v lowdown),)
	@echo 'Leaving out the man pages, which need lowdown. The same text is in docs/.' >&2
else
	$(foreach page,$(MAN_PAGES),$(call install_output,$(call man_page,$(page)),$(call man_path,$(page))))
endif

# ---- Debian packages ----

DEB_SOURCE := $(BUILD)/deb/tracedd-$(VERSION)

# dpkg-buildpackage wants debian/ at the top and writes beside it, so it works in a copy. It brings
# Debian's own compiler flags.
deb:
	@$(PACKAGES) install build deb
	rm -rf $(BUILD)/deb && mkdir -p $(DEB_SOURCE)
	cp -R .ci Makefile client daemon docs proto shm systemd systemd/debian $(DEB_SOURCE)
	printf '%s\n' 'tracedd ($(VERSION)) unstable; urgency=medium' '' '  * Version $(VERSION).' '' \
		" -- $$(sed -n 's/^Maintainer: //p' systemd/debian/control)  $$(date -Rud @$${SOURCE_DATE_EPOCH:-$$(date +%s)})" \
		>$(DEB_SOURCE)/debian/changelog
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u BUILD -u CFLAGS -u CPPFLAGS -u LDFLAGS \
		dpkg-buildpackage --build=binary --no-sign --jobs=auto
	@ls $(BUILD)/deb/*.deb

# Its suite is not among those of `make check`, since the packages are the same for every build.
check-deb: deb $(BUILD)/tests/e2e/packages_debian
	@tests/support/run-suites $(BUILD)/tests 1 '$(TESTS)' e2e/packages_debian
