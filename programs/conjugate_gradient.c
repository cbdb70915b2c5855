/* Implicit steps of diffusion in a cube, each solved by conjugate gradients: sweeps between dot products. */
#include <stdio.h>
#include <stdlib.h>

#define RATE 40.0
#define TOLERANCE 1e-16 /* of the squared residual, against the squared right-hand side */

static double dot(int count, const double *x, const double *y) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_scaled(int count, double *result, const double *x, double scale, const double *y) {
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        result[i] = x[i] + scale * y[i];
}

/* The faces of the cube stay at zero. */
static void multiply(int n, double *result, const double *x) {
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            for (int k = 1; k < n - 1; k++) {
                int at = (i * n + j) * n + k;
                double neighbours = x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + x[at - n * n] + x[at + n * n];
                result[at] = x[at] + RATE * (6 * x[at] - neighbours);
            }
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 40;
    int n = argc > 2 ? atoi(argv[2]) : 64;
    int count = n * n * n, iterations = 0;
    double *source = calloc(count, sizeof(double)), *x = calloc(count, sizeof(double));
    double *residual = calloc(count, sizeof(double)), *direction = calloc(count, sizeof(double));
    double *product = calloc(count, sizeof(double));
    unsigned long seed = 1;
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                for (int k = 1; k < n - 1; k++) {
                    seed = seed * 6364136223846793005UL + 1442695040888963407UL;
                    source[(i * n + j) * n + k] = (seed >> 54) / 1024.0;
                }
#pragma omp parallel for
        for (int i = 0; i < count; i++) {
            direction[i] = residual[i] = x[i] + source[i];
            x[i] = 0;
        }
        double error = dot(count, residual, residual), enough = TOLERANCE * error;
        for (; error > enough; iterations++) {
            multiply(n, product, direction);
            double length = error / dot(count, direction, product), old_error = error;
            add_scaled(count, x, x, length, direction);
            add_scaled(count, residual, residual, -length, product);
            error = dot(count, residual, residual);
            add_scaled(count, direction, residual, error / old_error, direction);
        }
    }
    printf("%d iterations, energy %.17g\n", iterations, dot(count, x, x));
    return 0;
}
