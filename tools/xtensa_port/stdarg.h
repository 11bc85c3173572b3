// clang takes a va_list for one pointer, but LLVM's va_start fills in the ABI's three words.
#pragma once

typedef struct { char *stack, *registers; int offset; } va_list[1];
typedef va_list __gnuc_va_list;

// Six words come in registers. Offsets into the stack's part start at 32.
static inline void *next_argument(va_list list, int size) {
    int offset = size > 4 ? (list->offset + 7) & -8 : list->offset;
    if (offset <= 24 && offset + size > 24) offset = 32;
    list->offset = offset + size;
    return (offset < 24 ? list->registers : list->stack) + offset;
}

// LLVM points `registers` at the first unnamed argument, but counts `offset` from the first of all.
#define va_start(list, last) \
    (__builtin_va_start(*(__builtin_va_list *)(list), last), (list)->registers -= (list)->offset)
#define va_arg(list, type) (*(type *)next_argument(list, sizeof(type)))
#define va_end(list)
