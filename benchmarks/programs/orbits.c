/* Totals, extremes and a histogram, kept in a struct: cycle lengths of x -> x * x + c modulo a prime. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define MODULUS 1000003u
#define BUCKETS 12

typedef struct {
    unsigned long long sum;
    int shortest, longest, longest_at;
    unsigned buckets[BUCKETS];
} Summary;

static unsigned step(unsigned x, unsigned c) { return ((unsigned long long)x * x + c) % MODULUS; }

static int cycle_length(unsigned c) {
    unsigned slow = 0, fast = 0;
    do {
        slow = step(slow, c);
        fast = step(step(fast, c), c);
    } while (slow != fast);
    int length = 1;
    while ((fast = step(fast, c)) != slow)
        length++;
    return length;
}

void record(Summary *s, int c, int length) {
    int bucket = length / 200;
    s->buckets[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
    s->sum += length;
    if (length < s->shortest) s->shortest = length;
    if (length > s->longest) {
        s->longest = length;
        s->longest_at = c;
    }
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 320000;
    Summary summary = {.shortest = INT_MAX};
    for (int c = 1; c <= count; c++)
        record(&summary, c, cycle_length(c));
    printf("sum %llu, shortest %d, longest %d (c = %d)\n", summary.sum, summary.shortest, summary.longest,
           summary.longest_at);
    for (int b = 0; b < BUCKETS; b++)
        printf("%5d+ %u\n", b * 200, summary.buckets[b]);
    return 0;
}
