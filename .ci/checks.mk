# What .ci/run checks besides the tests: make -f .ci/checks.mk TARGET
include Makefile

files = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
C_SOURCES := $(call files,'*.c' '*.cc')
C_FILES := $(C_SOURCES) $(call files,'*.h')
SCRIPTS := $(shell grep -lE '^.!/.*[/ ](ba)?sh$$' $(call files,.))
PYTHON := $(call files,'*.py')

# Debian's cross gcc is too old for C23. Its binutils and libc serve.
CROSS_CC := clang-$(LLVM_VERSION) --target=aarch64-linux-gnu
LIBRARY_LIMIT := 40960
LINT_FLAGS = $(BASE_FLAGS) $(PACKAGE_FLAGS) $(TEST_FLAGS) $(WARNINGS)

.PHONY: lint format includes scripts python tidy cross library
lint: format includes scripts python

format:
	clang-format-$(LLVM_VERSION) --dry-run --Werror $(C_FILES)

includes:
	python3 .ci/check_includes.py $(C_FILES)

scripts:
	shellcheck $(SCRIPTS)

python:
	flake8 $(PYTHON)
	mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy $(PYTHON)

tidy: $(C_SOURCES:%=tidy/%)

$(C_SOURCES:%=tidy/%): tidy/%: | $(GENERATED)
	clang-tidy-$(LLVM_VERSION) --quiet $* -- -fno-caret-diagnostics \
		$(if $(filter %.cc,$*),$(subst $(C_STANDARD),$(CXX_STANDARD),$(LINT_FLAGS)),$(LINT_FLAGS))

# There are no aarch64 builds of the daemon's libraries here, but their headers serve for compiling.
# libunwind's do not.
CROSS_CHECKED := $(filter-out tests/% $(LIB_SOURCES) client/preload/malloc/unwind.c,$(C_SOURCES))

cross: $(CROSS_CHECKED:%=cross/%)
	$(MAKE) BUILD=$(BUILD)/aarch64 CC='$(CROSS_CC)' lib

$(CROSS_CHECKED:%=cross/%): cross/%: | $(GENERATED)
	$(CROSS_CC) $(LINT_FLAGS) -idirafter /usr/include -Werror -fsyntax-only $*

# It is small, needs libc alone, and both kinds define no global name but the API.
library: lib
	strip -o $(BUILD)/stripped.so $(BUILD)/lib/libtracedd.so
	size=$$(stat -c %s $(BUILD)/stripped.so) && \
		echo "libtracedd.so, stripped: $$size bytes of $(LIBRARY_LIMIT)" && \
		[ $$size -le $(LIBRARY_LIMIT) ]
	objdump -p $(BUILD)/stripped.so >$(BUILD)/library.txt
	! grep NEEDED $(BUILD)/library.txt | grep -v ' libc\.so'
	nm -Dj --defined-only $(BUILD)/stripped.so >$(BUILD)/library.txt
	nm -gj --defined-only $(BUILD)/lib/libtracedd.a >>$(BUILD)/library.txt
	! grep -Ev '^(tracedd_|TRACEDD_0$$)' $(BUILD)/library.txt
