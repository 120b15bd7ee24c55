/* Calls back from frames of several shapes. NAME tells one build from another. */
#include <alloca.h>
#include <unistd.h>

typedef void callback(void);
static volatile int count = 3;

void NAME(callback *block) { block(); count++; }

/* These block by themselves, so that no function below them has saved rbp. */
int large_frame(callback *unused) {
    volatile char pages[100000];
    pages[count] = write(1, "0 \n", 3);
    return pause() + pages[count];
}

__attribute__((noinline)) int take(int a, int b, int c, int d, int e, int f, int g, int h) {
    return a + b + c + d + e + f + g + h + count;
}

int in_switch(callback *unused) {
    int sum = write(1, "0 \n", 3);
    switch (count) {
    case 0: sum += getpid(); break;
    case 1: sum += getuid(); break;
    case 2: sum += take(1, 2, 3, 4, 5, 6, sum, count); break;
    case 3: sum += pause(); break;
    case 4: sum += getgid(); break;
    case 5: sum += getppid(); break;
    }
    return sum + count;
}

__attribute__((noinline)) static int aligned(void) {
    _Alignas(256) volatile char bytes[256];
    bytes[count] = write(1, "0 \n", 3);
    return pause() + bytes[count];
}

int aligned_frame(callback *unused) { return aligned() + count; }

int variable_frame(callback *unused) {
    volatile char *bytes = alloca(count * 100);
    bytes[0] = write(1, "0 \n", 3);
    return pause() + bytes[0];
}

/* It has a sound frame pointer, but nothing says so. */
__asm__(".globl no_tables; .type no_tables, @function; no_tables:"
        "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret; .size no_tables, . - no_tables");

/* As in OpenSSL's assembly, the rule is DW_CFA_def_cfa_expression: *(rsp + 16) + 8. */
__asm__(".globl stored_sp; .type stored_sp, @function; stored_sp: .cfi_startproc;"
        "mov %rsp, %rax; .cfi_def_cfa_register %rax; push %rbp; .cfi_offset %rbp, -16;"
        "sub $64, %rsp; and $-64, %rsp; mov %rax, 16(%rsp);"
        ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8;"
        "xor %ebp, %ebp; call *%rdi; ud2; .cfi_endproc; .size stored_sp, . - stored_sp");
