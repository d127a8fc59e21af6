SECTIONS {
  . = 0x80000000;
  .text : { KEEP(*(.init)) *(.text*) }
  .rodata : { *(.rodata* .srodata*) }
  /DISCARD/ : { *(.eh_frame*) }
}
