/* The cheapest order in which to multiply a chain of matrices: a loop of calls that keeps a minimum. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static long cheapest(const int *sides, int first, int last) {
    long best = first == last ? 0 : LONG_MAX;
    for (int split = first; split < last; split++) {
        long cost = cheapest(sides, first, split) + cheapest(sides, split + 1, last);
        cost += (long)sides[first - 1] * sides[split] * sides[last];
        if (cost < best)
            best = cost;
    }
    return best;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 19;
    int *sides = count > 0 ? malloc((count + 1UL) * sizeof *sides) : NULL;
    if (!sides)
        return 2;
    for (int at = 0; at <= count; at++)
        sides[at] = 5 + at * 37 % 61;
    printf("%ld\n", cheapest(sides, 1, count));
    return 0;
}
