/* What defmt.x does for firmware, added to the host's own layout. 0 is reserved. */
SECTIONS { .defmt 0 (INFO) : { . = 1; KEEP(*(.defmt.*)) } } INSERT AFTER .comment;
