/* The entry point of an Android program, which the NDK would give as crtbegin_dynamic.o.

   include/ declares the part of bionic that the helpers use, as Android 5 (API 21) and all later versions have it.
   To use another function, declare it there, on one line, after checking it against bionic's own header.
   Use no thread-local variables: bionic has them only from Android 10. */

int main(int argc, char **argv, char **environment);

/* The dynamic linker runs the constructors, and the helpers have no destructors, so this stays empty. */
typedef struct {
    void *arrays[3];
    unsigned long counts[3];
} Structors;

__attribute__((noreturn)) void __libc_init(void *stack, void *unused, __typeof__(main) *, const Structors *);

__attribute__((used)) static void start_main(void *stack) {
    static const Structors none;
    __libc_init(stack, 0, main, &none);
}

/* Ends the chain of frames, and passes on the stack as the kernel left it. */
#if defined __aarch64__
#define ENTRY "mov x29, #0; mov x30, #0; mov x0, sp; b start_main"
#elif defined __arm__
#define ENTRY "mov fp, #0; mov lr, #0; mov r0, sp; b start_main"
#elif defined __x86_64__
#define ENTRY "xorl %ebp, %ebp; movq %rsp, %rdi; andq $-16, %rsp; call start_main"
#else
#define ENTRY "xorl %ebp, %ebp; movl %esp, %eax; andl $-16, %esp; subl $12, %esp; pushl %eax; call start_main"
#endif
__asm__(".text; .globl _start; .type _start, %function; _start: " ENTRY);

/* The note that names a program's API level. */
__attribute__((used, section(".note.android.ident"), aligned(4))) static const struct {
    int owner_bytes, content_bytes, type;
    char owner[8];
    int api_level;
} note = {8, 4, 1, "Android", __ANDROID_MIN_SDK_VERSION__};
