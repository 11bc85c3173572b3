/* For QEMU's `sample_controller` core. The heap lies just under 2^30, as on an ESP32. */
heap = 0x3ffc0000;
heap_end = 0x40000000;
stack_top = 0x60400000;
code_ram = 0x60800000;
code_ram_end = 0x60a00000;
SECTIONS {
    .vectors 0x40000000 : { *(.vectors) }
    .reset 0x50000000 : { *(.reset) }
    .text 0x60000000 : { *(.text*) *(.rodata*) }
    .data : { *(.data*) }
    .bss : { *(.bss*) }
}
