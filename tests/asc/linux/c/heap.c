/* Small and large blocks in turn, a block that keeps growing, and 4 GiB at once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 2000 };

static int descending(const void *left, const void *right) {
    return *(const int *)right - *(const int *)left;
}

int main(void) {
    static unsigned char *blocks[BLOCKS];
    unsigned long sum = 0;
    for (int i = 0; i < BLOCKS; i++) {
        size_t size = i % 100 ? 5000 : 8 << 20;
        blocks[i] = malloc(size);
        memset(blocks[i], i, 100);
        blocks[i][size - 1] = 1;
    }
    for (int i = 0; i < BLOCKS; i++) {
        sum += blocks[i][99];
        free(blocks[i]);
    }

    volatile unsigned char *growing = 0;
    for (int bits = 4; bits <= 24; bits++) {
        growing = realloc((void *)growing, 1 << bits);
        growing[(1 << bits) - 1] = bits;
    }
    for (int bits = 4; bits <= 24; bits++)
        sum = sum * 31 + growing[(1 << bits) - 1];

    volatile char *huge = malloc(4UL << 30);
    huge[0] = huge[(4UL << 30) - 1] = 7;
    printf("%lu %d\n", sum, huge[0] + huge[(4UL << 30) - 1]);
    free((void *)huge);

    static int numbers[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        numbers[i] = i * 7919 % 1009;
    qsort(numbers, BLOCKS, sizeof *numbers, descending);
    void *volatile impossible = malloc(1UL << 50);
    printf("%d %d\n", numbers[0], impossible == 0);
    return 0;
}
