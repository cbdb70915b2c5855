/* All-pairs shortest paths: every row is updated in place from one row, which itself does not change. */
#include <stdio.h>
#include <stdlib.h>

enum { EDGES_PER_NODE = 8, UNREACHABLE = 1000000000 };

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 2300;
    int (*distance)[n] = malloc(n * sizeof *distance);
    unsigned long seed = 1;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            distance[i][j] = UNREACHABLE;
        for (int edge = 0; edge < EDGES_PER_NODE; edge++) {
            seed = seed * 6364136223846793005UL + 1442695040888963407UL;
            distance[i][(seed >> 20) % n] = 1 + (seed >> 54);
        }
        distance[i][i] = 0;
    }
    for (int k = 0; k < n; k++) {
#pragma omp parallel for
        for (int i = 0; i < n; i++) {
            int to_k = distance[i][k];
            for (int j = 0; j < n; j++) {
                int through_k = to_k + distance[k][j];
                distance[i][j] = through_k < distance[i][j] ? through_k : distance[i][j];
            }
        }
    }
    long paths = 0, total = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            if (distance[i][j] < UNREACHABLE) {
                paths++;
                total += distance[i][j];
            }
    printf("%ld paths, %ld long in all\n", paths, total);
    return 0;
}
