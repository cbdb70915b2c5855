/* Recursions that only look pure. The first argument says which one runs. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long bonus = 1;
static jmp_buf escape;

static long reads_global(int n) {
    return n < 2 ? bonus : reads_global(n - 1) * 3 % 1009 ^ reads_global(n - 2);
}

static void writes_through(int n, int *total, int *last) {
    if (n < 2) {
        *total += n;
        *last = n + 7;
        return;
    }
    writes_through(n - 1, total, last);
    writes_through(n - 2, total, last);
}

static long prints(int n) {
    if (n == 14)
        puts("fourteen");
    return n < 2 ? n : (prints(n - 1) + prints(n - 2)) % 1009;
}

static long jumps(int n, int trigger) {
    long sum = n < 2 ? n : (jumps(n - 1, trigger) + jumps(n - 2, trigger)) % 1009;
    if (sum == trigger)
        longjmp(escape, n);
    return sum;
}

static long faults(int n, long *cell) {
    return n < 2 ? *cell : (faults(n - 1, cell) + faults(n - 2, cell)) % 1009;
}

int main(int argc, char **argv) {
    int n = atoi(argv[2]), cells[2] = {0, 0};
    long *large = calloc(1 << 20, sizeof *large); /* a mapping of its own, which free removes */
    for (volatile int round = 0; round < 6; round++) {
        if (!strcmp(argv[1], "global")) {
            bonus += round == 4;
            printf("%ld\n", reads_global(n));
        } else if (!strcmp(argv[1], "pointer")) {
            writes_through(n, cells, cells + (round != 4));
            printf("%d %d\n", cells[0], cells[1]);
        } else if (!strcmp(argv[1], "print")) {
            printf("%ld\n", prints(n));
        } else if (!strcmp(argv[1], "longjmp")) {
            int at = setjmp(escape);
            printf("%ld\n", at ? -at : jumps(n, round % 2 ? 987 : -1));
        } else {
            if (round == 4)
                free(large);
            printf("%ld\n", faults(n, large));
        }
        fflush(stdout);
    }
    return 0;
}
