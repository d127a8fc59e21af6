/* Compiles to a string that names the Rust target which suits the compiler and its flags, or to none. */

#if defined __ARM_BIG_ENDIAN || defined __riscv_32e || defined __ANDROID__
/* Rust ships no library for the first two, and `install` does not build for Android. */

#elif defined __linux__
#include <limits.h> /* Defines __GLIBC__. */
#ifdef __GLIBC__
#define LINUX "-unknown-linux-gnu"
#else
#define LINUX "-unknown-linux-musl"
#endif
#if defined __x86_64__ && defined __LP64__
#define TARGET "x86_64" LINUX
#elif defined __aarch64__ && defined __LP64__
#define TARGET "aarch64" LINUX
#elif defined __arm__ && __ARM_ARCH >= 7 && defined __ARM_PCS_VFP
#define TARGET "armv7" LINUX "eabihf"
#endif

#elif defined __ARM_ARCH_PROFILE && __ARM_ARCH_PROFILE == 'M'
#if __ARM_ARCH == 6
#define TARGET "thumbv6m-none-eabi"
#elif __ARM_ARCH == 7 && !defined __ARM_FEATURE_DSP
#define TARGET "thumbv7m-none-eabi"
#elif __ARM_ARCH == 7
#define FAMILY "thumbv7em-none-eabi"
#define LEAST_CPU_WITH_FPU "cortex-m4"
#elif __ARM_ARCH_ISA_THUMB == 1
#define TARGET "thumbv8m.base-none-eabi"
#else
#define FAMILY "thumbv8m.main-none-eabi"
#ifdef __ARM_FEATURE_DSP
#define LEAST_CPU_WITH_FPU "cortex-m33"
#endif
#endif

#if defined FAMILY && defined __ARM_PCS_VFP && defined __ARM_FP
#define TARGET FAMILY "hf"
#elif defined FAMILY && !defined __ARM_PCS_VFP
#define TARGET FAMILY
/* With `softfp` floats are passed in integer registers, and only a named CPU makes Rust use the FPU. */
#if defined __ARM_FP && defined LEAST_CPU_WITH_FPU
#define CPU LEAST_CPU_WITH_FPU
#endif
#endif

#elif defined __riscv && __riscv_xlen == 32 && defined __riscv_mul && defined __riscv_compressed
#if defined __riscv_float_abi_soft
/* losskit has no use for atomics, so this serves RV32IMAC too. */
#define TARGET "riscv32imc-unknown-none-elf"
#elif defined __riscv_float_abi_single && defined __riscv_atomic
#define TARGET "riscv32imafc-unknown-none-elf"
#endif
#endif

#ifndef CPU
#define CPU ""
#endif

extern const char losskit_rust_target[];
#ifdef TARGET
const char losskit_rust_target[] = "rust-target[" TARGET "," CPU "]";
#else
const char losskit_rust_target[] = "";
#endif
