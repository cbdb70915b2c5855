/* Prints what depends on the compiler's defaults for a target, or on the choice of C library. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int by_last_digit(const void *left, const void *right) {
    return *(const int *)left % 10 - *(const int *)right % 10;
}

int main(int argc, char **argv) {
    volatile char spin = -argc;
    volatile double third = 1.0 / 3;
    printf("%d %d %.17g %.17g\n", spin, CHAR_MIN, third * 3 - 1, sqrt(third));
    printf("%d\n", rand());
    printf("%.17g\n", drand48());
    unsigned seeds[] = {0, 42, 0x7fffffff, 0x80000000, 0xfffffff0};
    for (int i = 0; i < 5; i++) {
        srand(seeds[i]);
        printf("%d ", rand());
        printf("%ld ", random());
        printf("%d\n", rand_r(&seeds[i]));
    }
    int items[101];
    for (int i = 0; i < 101; i++) items[i] = rand() % 1000;
    qsort(items, 101, sizeof *items, by_last_digit);
    for (int i = 0; i < 101; i++) printf("%d ", items[i]);
}
