/* A flat image, entered at its first byte by runners/boot.s. */
SECTIONS {
  . = 0x100000;
  .text : { KEEP(*(.init)) *(.text*) }
  .rodata : { *(.rodata*) }
  .data : { *(.data*) *(.got*) *(.bss*) }
  /DISCARD/ : { *(.note*) *(.eh_frame*) }
}
