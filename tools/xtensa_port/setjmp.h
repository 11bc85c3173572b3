// The return address, the stack pointer, and the caller's a0 to a7; see start.s.
typedef int jmp_buf[10];
int setjmp(jmp_buf buffer) __attribute__((returns_twice));
void longjmp(jmp_buf buffer, int value) __attribute__((noreturn));
