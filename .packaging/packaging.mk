# Installing, packages and static builds. Included by the Makefile; docs/install.md has the targets.

PREFIX ?= /usr/local
ARM64_PREFIX ?= aarch64-linux-gnu-

.PHONY: install install-record uninstall dist deb static static-arm64 manuals

# Paths reach the scripts through the environment, where a space or a quote in them does no harm.
INSTALL_TARGETS := install install-record uninstall
$(INSTALL_TARGETS): export PREFIX := $(PREFIX)
$(INSTALL_TARGETS): export DESTDIR := $(DESTDIR)
PACKAGING = BUILD=$(BUILD) VERSION=$(VERSION) sh .packaging

install: all
	@$(PACKAGING)/install.sh install recorder analyzer

install-record: $(BUILD)/fenceline-record hook
	@$(PACKAGING)/install.sh install recorder

uninstall:
	@$(PACKAGING)/install.sh remove recorder analyzer

dist:
	@$(PACKAGING)/dist.sh

# The recorder runs as root, so packages get a build of their own, with Debian's hardening.
debian_flags = $(1)='$(shell DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1)) $($(1))'

deb:
	@command -v dpkg-shlibdeps >/dev/null || { echo "make deb needs dpkg-dev; install it." >&2; exit 1; }
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/deb \
		$(foreach flags,CPPFLAGS CFLAGS LDFLAGS,$(call debian_flags,$(flags))) all
	@$(PACKAGING)/deb.sh

# What this writes is committed, so that installing runs neither program, as a cross build cannot.
manuals: all
	@$(PYTHON) .packaging/manuals.py $(BUILD)

# The recorder as one file that can be copied to any machine of its architecture.
# record/system/static.c stands in for the wrapped functions.
STATIC_LDFLAGS := -static -s -Wl,--wrap=getpwuid,--wrap=getgrouplist,--wrap=dlopen
STATIC_FLAGS = --no-print-directory BUILD=$(BUILD)/$@ PKG_CONFIG='$(PKG_CONFIG) --static' \
	CPPFLAGS='$(CPPFLAGS) -DLIBPFM_$(if $(filter -lpfm,$(PFM_LIBS)),LINKED,NONE)' \
	LIBDW=$(LIBDW:loaded=linked) LDFLAGS='$(LDFLAGS) $(STATIC_LDFLAGS)' \
	$(addprefix $(BUILD)/$@/,fenceline-record $(STATIC_TEST_PROGRAMS))

# The hook cannot be static, so it is built as usual, into the folder beside that file.
STATIC_HOOK_FLAGS = --no-print-directory BUILD=$(BUILD)/$@ hook

static:
	@$(MAKE) $(STATIC_FLAGS)
	@$(MAKE) $(STATIC_HOOK_FLAGS)

static-arm64:
	@root=$$(.ci/arm64-libraries) && PKG_CONFIG_SYSROOT_DIR=$$root \
		PKG_CONFIG_LIBDIR=$$root/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) CC=$(ARM64_PREFIX)gcc AR=$(ARM64_PREFIX)ar $(STATIC_FLAGS) \
		$(if $(DEMANGLE_LIBS),DEMANGLE_LIBS=$$root/usr/lib/aarch64-linux-gnu/libiberty.a)
	@$(MAKE) CC=$(ARM64_PREFIX)gcc CC32= $(STATIC_HOOK_FLAGS)
