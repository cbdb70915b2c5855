/* The subsets that weigh half of the whole. It has many states, so its hits take long to pay. */
#include <stdio.h>
#include <stdlib.h>

long subsets(const int *weights, int count, int wanted) {
    if (count == 0)
        return wanted == 0;
    long found = subsets(weights, count - 1, wanted);
    if (weights[count - 1] <= wanted)
        found += subsets(weights, count - 1, wanted - weights[count - 1]);
    return found;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? abs(atoi(argv[1])) : 28, total = 0;
    int *weights = calloc(count + 1, sizeof *weights);
    for (int item = 0; item < count; item++)
        total += weights[item] = 1 + rand() % 100;
    printf("%ld\n", subsets(weights, count, total / 2));
    return 0;
}
