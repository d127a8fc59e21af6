# A boot sector that enters long mode with AVX-512 enabled, loads the program at 1 MiB and runs it.
.code16
    cli
    xor %ax, %ax
    mov %ax, %ds
    mov %ax, %es
    mov $2, %al                 # address line 20
    out %al, $0x92

    mov $0x1000, %di            # page tables that map the first 32 MiB to themselves
    mov $0x3000, %cx
    xor %al, %al
    cld
    rep stosb
    movl $0x2003, 0x1000
    movl $0x3003, 0x2000
.irp page, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movl $(\page * 0x200000 + 0x83), 0x3000 + \page * 8
.endr
    mov $0x1000, %eax
    mov %eax, %cr3

    mov $0x40620, %eax          # PAE, SSE and XSAVE
    mov %eax, %cr4
    mov $0xc0000080, %ecx       # long mode
    rdmsr
    or $0x100, %eax
    wrmsr
    lgdt table_pointer
    mov $0x80000033, %eax       # paging, protection and the FPU
    mov %eax, %cr0
    ljmp $8, $long_mode

.code64
long_mode:
    xor %ecx, %ecx              # register state up to AVX-512
    xor %edx, %edx
    mov $0xe7, %eax
    xsetbv

    mov $0x100000, %edi         # the first 16 MiB of the hard disk, a sector at a time
    xor %ebx, %ebx
next_sector:
    mov %ebx, %eax              # ATA registers: count 1, the sector, the drive, "read"
    shl $8, %eax
    movabs $0x20e000000001, %rcx
    or %rcx, %rax
    mov $0x1f1, %dx
next_register:
    inc %dx
    out %al, %dx
    shr $8, %rax
    cmp $0x1f7, %dx
    jne next_register
busy:
    in %dx, %al
    and $0x88, %al
    cmp $0x08, %al
    jne busy
    mov $0x1f0, %dx
    mov $256, %ecx
    rep insw
    inc %ebx
    cmp $32768, %ebx
    jne next_sector

    mov $0x2000000, %esp
    mov $0x100000, %eax
    jmp *%rax

table: .quad 0, 0x00209a0000000000
table_pointer: .word 15
    .long table
.org 510
    .word 0xaa55
