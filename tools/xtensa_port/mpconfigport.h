// The native emitter, the exceptions and the object model are those of ports/esp32.
#include <stddef.h>
#include <stdint.h>

#define MICROPY_EMIT_XTENSAWIN (1)
#define MICROPY_NLR_SETJMP (1)
#define MICROPY_PERSISTENT_CODE_LOAD (1)
void *commit_code(void *code, size_t length, void *relocations);
#define MP_PLAT_COMMIT_EXEC commit_code

#define MICROPY_CONFIG_ROM_LEVEL (MICROPY_CONFIG_ROM_LEVEL_EXTRA_FEATURES)
#define MICROPY_ENABLE_GC (1)
#define MICROPY_LONGINT_IMPL (MICROPY_LONGINT_IMPL_MPZ)  // and no floats, which need a library
#define MICROPY_ENABLE_PYSTACK (1)  // in place of alloca, which needs an exception handler
#define alloca(bytes) m_malloc(bytes)
#define MICROPY_USE_INTERNAL_ERRNO (1)
#define MICROPY_PY_BINASCII_CRC32 (0)
#define MICROPY_READER_VFS (1)
#define MICROPY_VFS (1)
#define MICROPY_VFS_ROM (1)
#define MICROPY_VFS_ROM_IOCTL (0)
#define MICROPY_PY_SYS_PLATFORM "qemu"
#define MICROPY_HW_BOARD_NAME "sim"
#define MICROPY_HW_MCU_NAME "Xtensa"

typedef int32_t mp_int_t;
typedef uint32_t mp_uint_t;
typedef long mp_off_t;
#define MP_SSIZE_MAX (0x7fffffff)
#define MP_STATE_PORT MP_STATE_VM
