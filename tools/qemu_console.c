// The QEMU port's input and output, through semihosting. Its own are through a UART, which QEMU
// serves a byte at a time, and on which the port spins while it waits.
#include "py/mphal.h"

enum { OPEN = 0x01, WRITE = 0x05, READ = 0x06, EXIT = 0x18, FOR_READING = 0, FOR_WRITING = 4 };

static int ask_qemu(int operation, uintptr_t a, uintptr_t b, uintptr_t c) {
    uintptr_t arguments[] = {a, b, c};
#ifdef __riscv
    register int result __asm__("a0") = operation;
    register void *block __asm__("a1") = arguments;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\n"
                     "slli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
                     : "+r"(result) : "r"(block) : "memory");
#else
    register int result __asm__("r0") = operation;
    register void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
#endif
    return result;
}

// Returns the bytes moved, and ends QEMU once the host has gone. The host looks for this name.
__attribute__((noipa)) int semihosted_console(int operation, const void *bytes, int count) {
    static int files[2];
    int *file = &files[operation == WRITE];
    if (!*file) *file = ask_qemu(OPEN, (uintptr_t)":tt", operation == WRITE ? FOR_WRITING : FOR_READING, 3);
    int moved = count - ask_qemu(operation, *file, (uintptr_t)bytes, count);
    if (moved <= 0) ask_qemu(EXIT, 0, 0, 0);
    return moved;
}

int mp_hal_stdin_rx_chr(void) {
    static unsigned char received[1024];
    static int taken, count;
    if (taken == count) {
        count = semihosted_console(READ, received, sizeof received);
        taken = 0;
    }
    return received[taken++];
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t length) {
    for (size_t done = 0; done < length;) done += semihosted_console(WRITE, text + done, length - done);
    return length;
}

uintptr_t mp_hal_stdio_poll(uintptr_t flags) { return 0; }
