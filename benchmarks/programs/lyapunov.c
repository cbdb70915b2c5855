/* Output in every iteration: a CSV line with a bar for each Lyapunov exponent of the logistic map. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SETTLE = 1000, SAMPLES = 20000 };

static double exponent_at(double r) {
    double x = 0.4, sum = 0.0;
    int t = -SETTLE;
    do {
        x = r * x * (1.0 - x);
        if (t >= 0)
            sum += log(fabs(r * (1.0 - 2.0 * x)) + 1e-300);
    } while (++t < SAMPLES);
    return sum / SAMPLES;
}

static void write_row(FILE *out, double r, double exponent) {
    fprintf(out, "%.6f,%.4f,", r, exponent);
    if (exponent <= 0.0)
        fputs("stable", out);
    for (int bar = 0; bar < exponent * 20; bar++)
        fputc('#', out);
    fputc('\n', out);
}

int main(int argc, char **argv) {
    unsigned rows = argc > 1 ? strtoul(argv[1], NULL, 0) : 26000;
    fputs("r,exponent,chaos\n", stdout);
    for (unsigned row = 0; row != rows; row++) {
        double r = 3.4 + 0.6 * row / rows;
        write_row(stdout, r, exponent_at(r));
    }
    return 0;
}
