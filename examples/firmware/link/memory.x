/* For both boards. The micro:bit has only 256K of flash, but its programs are smaller still. */
MEMORY {
  FLASH : ORIGIN = 0, LENGTH = 1M
  RAM : ORIGIN = 0x20000000, LENGTH = 16K
}
