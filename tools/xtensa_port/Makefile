# MicroPython for QEMU's Xtensa `sim` machine, as far as LLVM bitcode; ../xtensa_image.py does the rest.
# TOP is MicroPython's source tree.
include $(TOP)/py/mkenv.mk
MICROPY_VFS_LFS2 = 1
include $(TOP)/py/py.mk
include $(TOP)/extmod/extmod.mk

CC = $(CLANG)
CPP = $(CLANG) -E
CFLAGS += $(TARGET_FLAGS) -I. -I$(TOP) -I$(BUILD) -std=gnu99 -O1 -DNDEBUG -w
CSUPEROPT =

SHARED = libc/printf libc/string0 readline/readline runtime/pyexec runtime/stdout_helpers \
	runtime/sys_stdio_mphal runtime/interrupt_char
EXTMOD = modbinascii modhashlib modjson modos moductypes modvfs vfs vfs_blockdev vfs_lfs \
	vfs_reader vfs_rom vfs_rom_file
SRC_C = main.c $(SHARED:%=shared/%.c) $(EXTMOD:%=extmod/%.c)
SRC_QSTR := $(filter py/%,$(SRC_QSTR)) $(SRC_C)
OBJ = $(PY_CORE_O) $(addprefix $(BUILD)/,$(SRC_C:.c=.o) lib/littlefs/lfs2.o lib/littlefs/lfs2_util.o)

all: $(OBJ)

include $(TOP)/py/mkrules.mk
