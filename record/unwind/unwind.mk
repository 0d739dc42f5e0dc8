# Which of the libraries for stacks this build has. Included by the Makefile; see docs/install.md.

# `loaded` on demand, `linked`, or `none`.
ifndef LIBDW
LIBDW := $(shell $(PKG_CONFIG) --exists libdw liblzma zlib && echo loaded || echo none)
endif
# libiberty, which demangles C++, exists only as a static library. Empty goes without it.
ifeq ($(origin DEMANGLE_LIBS),undefined)
DEMANGLE_LIBS := $(filter /%,$(shell $(CC) -print-file-name=libiberty.a))
endif

NEED_LIBDW := $(addprefix record/unwind/,cfi.c cfi_check.c debug_file.c elf_file.c library.c \
	module.c rule.c stubs.c symbols.c unwind.c)
UNWIND_LEFT_OUT := $(if $(filter none,$(LIBDW)),$(NEED_LIBDW),record/unwind/absent.c)
UNWIND_CFLAGS := $(if $(DEMANGLE_LIBS),-DHAVE_LIBIBERTY)
UNWIND_LIBS := $(DEMANGLE_LIBS)

ifeq ($(LIBDW),linked)
UNWIND_CFLAGS += -DLIBDW_LINKED $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdw))
UNWIND_LIBS += $(filter-out -lbz2,$(shell $(PKG_CONFIG) --libs libdw liblzma zlib))
endif
