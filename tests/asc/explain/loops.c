/* Each function is one kind of loop. The argument chooses which runs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KIND __attribute__((noinline)) static double
enum { N = 400 };
unsigned long global[2];
double pull[N], place[N];

KIND chain(int n) {
    double x = 0.3;
    for (long i = 0; i < 4000L * n; i++)
        x = 3.9 * x * (1 - x);
    return x;
}
__attribute__((noinline)) void stir(unsigned long *x) { *x = (*x ^ *x >> 29) * 0x9e3779b97f4a7c15 + 1; }
KIND hash_on_stack(int n) {
    unsigned long local[3] = {0};
    for (long i = 0; i < 2000L * n; i++)
        stir(&local[1]);
    return local[1];
}
KIND hash_in_global(int n) {
    for (long i = 0; i < 2000L * n; i++)
        stir(&global[1]);
    return global[1];
}
KIND draws(int n, int reseeds) {
    long heads[N] = {0};
    for (int trial = 0; trial < n / 10; trial++) {
        if (reseeds)
            srand(trial);
        for (int toss = 0; toss < 3000; toss++)
            heads[trial] += rand() & 64 ? 1 : rand() & 1;
    }
    return heads[1];
}
KIND pairs(int n) {
    for (int i = 0; i < 4 * n; i++)
        for (int j = i + 1; j < 4 * n; j++) {
            double force = 1 / (1 + place[i % N] - place[j % N] * place[j % N]);
            pull[j % N] -= force;
        }
    return pull[7];
}
KIND sum(int n) {
    double total = 0;
    for (long i = 1; i < 4000L * n; i++)
        total += 1.0 / i;
    return total;
}
KIND histogram(int n) {
    int *bins = calloc(1 << 16, sizeof *bins);
    for (unsigned i = 0; i < 4000u * n; i++)
        bins[i * i * 2654435761u >> 16] += 3;
    return bins[9];
}
KIND neighbours(int n) {
    double *row = calloc(2000 * n, sizeof *row), *volatile alias = row;
    for (long i = 8; i < 2000L * n; i++)
        row[i] = 0.5 * alias[i - 8] * alias[i - 5] + 0.1 / i;
    return row[99];
}
KIND scratch(int n) {
    int *cells = malloc(50000 * sizeof *cells), found[N];
    for (int trial = 0; trial < n / 20; trial++) {
        for (int i = 0; i < 50000; i++)
            cells[i] = 1;
        for (unsigned i = 0; i < 30000; i++)
            cells[(i + trial) * 2654435761u % 50000] *= -1;
        found[trial] = cells[trial];
    }
    return found[2];
}
KIND time_steps(int n) {
    float *old = calloc(100000, sizeof *old), *new = calloc(100000, sizeof *new);
    for (int step = 0; step < n / 40; step++) {
        for (int i = 5000; i < 99999; i++)
            new[i] = 0.5f * (old[i - 1] + old[i + 1]) + i;
        for (int i = 0; i < 100000; i++)
            old[i] = 0.9f * new[i];
    }
    return old[7777];
}
KIND list(int n) {
    struct node { struct node *next; unsigned long key; } *nodes = calloc(4096, sizeof *nodes), *node = nodes;
    for (unsigned long i = 0; i < 4096; i++)
        nodes[i] = (struct node){&nodes[(5 * i + 1) % 4096], i * 0x9e3779b97f4a7c15};
    long odd = 0;
    for (long i = 0; i < 2000L * n; i++, node = node->next)
        odd += (node->key ^ node->key >> 17) % 3;
    return odd;
}

int main(int argc, char **argv) {
#define RUN(name, ...) \
    if (!strcmp(argv[1], name)) return printf("%g\n", __VA_ARGS__) < 0
    int n = N + 2 - argc;
    RUN("chain", chain(n));
    RUN("hash_on_stack", hash_on_stack(n));
    RUN("hash_in_global", hash_in_global(n));
    RUN("draws", draws(n, argc > 2));
    RUN("pairs", pairs(n));
    RUN("sum", sum(n));
    RUN("histogram", histogram(n));
    RUN("neighbours", neighbours(n));
    RUN("scratch", scratch(n));
    RUN("time_steps", time_steps(n));
    RUN("list", list(n));
    return 1;
}
