/* Where the standard leaves results open and musl chooses otherwise, these give those of glibc.
   All are weak, so that a program's own definitions win. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))

/* Each number is the sum of those 3 and 31 places before it, without its lowest bit. */
enum { LONG_LAG = 31, SHORT_LAG = 3, DISCARDED = 310 };
static uint32_t ring[LONG_LAG];
static int oldest = -1; /* until the generator is seeded */

static long draw(void) {
    uint32_t sum = ring[oldest] += ring[(oldest + LONG_LAG - SHORT_LAG) % LONG_LAG];
    oldest = (oldest + 1) % LONG_LAG;
    return sum >> 1;
}

static void seed_ring(unsigned seed) {
    int64_t word = seed ? (int32_t)seed : 1;
    for (int i = 0; i < LONG_LAG; i++) {
        ring[i] = word;
        word = (word * 16807 % INT32_MAX + INT32_MAX) % INT32_MAX;
    }
    oldest = SHORT_LAG;
    for (int i = 0; i < DISCARDED; i++) draw();
}

static long next_number(void) {
    if (oldest < 0) seed_ring(1);
    return draw();
}

WEAK void srand(unsigned seed) { seed_ring(seed); }
WEAK void srandom(unsigned seed) { seed_ring(seed); }
WEAK int rand(void) { return next_number(); }
WEAK long random(void) { return next_number(); }

/* Three steps of the C standard's sample generator give 11, 10 and 10 bits. */
WEAK int rand_r(unsigned *seed) {
    int number = 0;
    for (int step = 0; step < 3; step++) {
        *seed = *seed * 1103515245 + 12345;
        number = number << 10 | (*seed >> 16 & (step ? 1023 : 2047));
    }
    return number;
}

typedef int (*comparison)(const void *, const void *);

static void merge_sort(char *items, size_t count, size_t size, comparison compare, char *spare) {
    if (count < 2) return;
    char *left = items, *middle = items + count / 2 * size, *right = middle, *end = items + count * size;
    merge_sort(left, count / 2, size, compare, spare);
    merge_sort(right, count - count / 2, size, compare, spare);
    char *merged = spare;
    for (; left < middle; merged += size) {
        char **first = right == end || compare(left, right) <= 0 ? &left : &right;
        memcpy(merged, *first, size);
        *first += size;
    }
    memcpy(items, spare, merged - spare);
}

static int call(const void *left, const void *right, void *compare) {
    return ((comparison)compare)(left, right);
}

void qsort_r(void *, size_t, size_t, int (*)(const void *, const void *, void *), void *);

/* Equal items keep their order, unless there is no memory for a copy. */
WEAK void qsort(void *items, size_t count, size_t size, comparison compare) {
    char *spare = malloc(count * size);
    if (spare) merge_sort(items, count, size, compare, spare);
    else qsort_r(items, count, size, call, (void *)compare);
    free(spare);
}
