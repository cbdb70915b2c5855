/* Explicit steps of the heat equation on a square plate: each step reads one grid and writes the other. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 8000;
    int n = argc > 2 ? atoi(argv[2]) : 1000;
    double (*now)[n] = malloc(n * sizeof *now), (*next)[n] = malloc(n * sizeof *next);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            now[i][j] = next[i][j] = i == 0 ? 100 : 20 + (i * 7 + j * 13) % 10;
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) {
                double neighbours = now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1];
                next[i][j] = now[i][j] + 0.2 * (neighbours - 4 * now[i][j]);
            }
        double (*old)[n] = now;
        now = next;
        next = old;
    }
    double total = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            total += now[i][j];
    printf("%.17g\n", total / n / n);
    return 0;
}
