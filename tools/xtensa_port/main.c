// A board with what native modules meet on an ESP32: code is copied to RAM of its own, and a
// processor exception restarts MicroPython and leaves the files.
#include <string.h>

#include "py/compile.h"
#include "py/gc.h"
#include "py/mphal.h"
#include "py/persistentcode.h"
#include "py/runtime.h"
#include "py/stackctrl.h"
#include "shared/runtime/pyexec.h"

enum { EXIT = 1, READ = 3, WRITE = 4, SELECT = 29, FOR_READING = 1 };
enum { STACK_BYTES = 64 * 1024, PYTHON_STACK_BYTES = 32 * 1024 };

int system_call(int number, int file, const void *buffer, int length);
int stop_counting(void);
void start_counting(void), spill_windows(void);
extern char heap[], heap_end[], stack_top[], code_ram[], code_ram_end[];

static char *free_code_ram;
static uint64_t python_stack[PYTHON_STACK_BYTES / 8];

static const char MOUNT_DISK[] =
    "import sys,uctypes,vfs\n"
    "class Disk:\n"
    " def at(s,n,b,o):return uctypes.bytearray_at(0x62000000+4096*n+o,len(b))\n"
    " def readblocks(s,n,b,o):b[:]=s.at(n,b,o)\n"
    " def writeblocks(s,n,b,o):s.at(n,b,o)[:]=b\n"
    " def ioctl(s,what,_):return{4:512,5:4096}.get(what,0)\n"
    "try:vfs.VfsLfs2(Disk())\n"
    "except OSError:vfs.VfsLfs2.mkfs(Disk())\n"
    "vfs.mount(vfs.VfsLfs2(Disk(),readsize=256,progsize=256,mtime=False),'/')\n"
    "sys.path.append('/lib')";

int mp_hal_stdin_rx_chr(void) {
    static unsigned char received[1024];
    static int taken, count;
    if (taken == count) {
        while (system_call(SELECT, 0, (void *)FOR_READING, 0) != 1) {
        }
        count = system_call(READ, 0, received, sizeof received);
        if (count <= 0) system_call(EXIT, 0, NULL, 0);
        taken = 0;
    }
    return received[taken++];
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t length) {
    for (size_t done = 0; done < length;) {
        int written = system_call(WRITE, 1, text + done, length - done);
        if (written < 0) system_call(EXIT, 0, NULL, 0);
        done += written;
    }
    return length;
}

uintptr_t mp_hal_stdio_poll(uintptr_t flags) { return 0; }
uint64_t mp_hal_time_ns(void) { return 0; }
void nlr_jump_fail(void *value) { for (;;) system_call(EXIT, 1, NULL, 0); }

// LLVM calls this for 64-bit division.
uint64_t __udivdi3(uint64_t numerator, uint64_t denominator) {
    uint64_t quotient = 0;
    for (int bit = 63; bit >= 0; bit--) {
        if (numerator >> bit >= denominator) {
            numerator -= denominator << bit;
            quotient |= 1ull << bit;
        }
    }
    return quotient;
}

void *commit_code(void *code, size_t length, void *relocations) {
    char *place = free_code_ram;
    if (length > code_ram_end - place) m_malloc_fail(length);
    free_code_ram += (length + 3) & ~3;
    if (relocations) mp_native_relocate(relocations, code, (uintptr_t)place);
    return memcpy(place, code, length);
}

void gc_collect(void) {
    gc_collect_start();
    spill_windows();
    void *marker, **bottom = &marker - 16;  // under this frame are its caller's registers
    gc_collect_root(bottom, (void **)stack_top - bottom);
    gc_collect_end();
}

// For the benchmark: sim.call(address, a, b, c, d) runs a C function.
static mp_obj_t call(size_t count, const mp_obj_t *arguments) {
    mp_int_t words[5];
    for (size_t i = 0; i < count; i++) words[i] = mp_obj_get_int_truncated(arguments[i]);
    ((void (*)(int, int, int, int))words[0])(words[1], words[2], words[3], words[4]);
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(call_object, 5, 5, call);

// sim.count(function, ...) gives the instructions that the call takes.
static mp_obj_t count(size_t given, const mp_obj_t *arguments) {
    start_counting();
    mp_call_function_n_kw(arguments[0], given - 1, 0, arguments + 1);
    return MP_OBJ_NEW_SMALL_INT(stop_counting());
}
static MP_DEFINE_CONST_FUN_OBJ_VAR(count_object, 1, count);

static const mp_rom_map_elem_t sim_names[] = {
    {MP_ROM_QSTR(MP_QSTR_call), MP_ROM_PTR(&call_object)},
    {MP_ROM_QSTR(MP_QSTR_count), MP_ROM_PTR(&count_object)},
};
static MP_DEFINE_CONST_DICT(sim_globals, sim_names);
const mp_obj_module_t sim_module = {{&mp_type_module}, (mp_obj_dict_t *)&sim_globals};
MP_REGISTER_MODULE(MP_QSTR_sim, sim_module);

static void mount_disk(void) {
    mp_lexer_t *lexer = mp_lexer_new_from_str_len(MP_QSTR_sim, MOUNT_DISK, strlen(MOUNT_DISK), 0);
    mp_obj_dict_t *names = MP_OBJ_TO_PTR(mp_obj_new_dict(0));
    mp_parse_compile_execute(lexer, MP_PARSE_FILE_INPUT, names, names);
}

int main(int crashed) {
    if (crashed) mp_hal_stdout_tx_str("\r\nGuru Meditation Error\r\n\r\nrst:0xc (SW_CPU_RESET)\r\n");
    memset(&mp_state_ctx, 0, sizeof mp_state_ctx);
    pyexec_mode_kind = PYEXEC_MODE_FRIENDLY_REPL;
    mp_stack_set_top(stack_top);
    mp_stack_set_limit(STACK_BYTES);
    for (;;) {
        free_code_ram = code_ram;
        gc_init(heap, heap_end);
        mp_pystack_init(python_stack, python_stack + MP_ARRAY_SIZE(python_stack));
        mp_init();
        mount_disk();
        while (!(pyexec_mode_kind == PYEXEC_MODE_RAW_REPL ? pyexec_raw_repl() : pyexec_friendly_repl())) {
        }
        mp_hal_stdout_tx_str("MPY: soft reboot\r\n");
        gc_sweep_all();
        mp_deinit();
    }
}
