/* Large data, several phases: blur an image with a wide kernel, then threshold it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define R 9

static float **grid(int n)
{
    float **g = malloc(n * sizeof *g);
    for (int i = 0; i < n; i++)
        g[i] = calloc(n, sizeof **g);
    return g;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2400;
    float **a = grid(n), **b = grid(n), k[2 * R + 1][2 * R + 1];
    for (int i = -R; i <= R; i++)
        for (int j = -R; j <= R; j++)
            k[i + R][j + R] = expf(-(i * i + j * j) / 30.f) / 94;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i][j] = (i ^ j) % 256;
    for (int pass = 0; pass < 3; pass++) {
        for (int i = R; i < n - R; i++)
            for (int j = R; j < n - R; j++) {
                float s = 0;
                for (int u = -R; u <= R; u++)
                    for (int v = -R; v <= R; v++)
                        s += k[u + R][v + R] * a[i + u][j + v];
                b[i][j] = s;
            }
        float **t = a;
        a = b;
        b = t;
    }
    long bright = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            bright += a[i][j] > 128;
    printf("%ld\n", bright);
}
