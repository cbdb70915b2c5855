/* A random generator and a floating-point sum: the price of an Asian option, with drand48(). */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct market {
    double spot, strike, rate, sigma, years;
    int steps;
};

static double gaussian(void)
{
    double u = 1.0 - drand48(), v = drand48();
    return sqrt(-2.0 * log(u)) * cos(2.0 * M_PI * v);
}

static double payoff(const struct market *m)
{
    double dt = m->years / m->steps, s = m->spot, mean = 0;
    for (int t = 0; t < m->steps; t++) {
        s *= exp((m->rate - 0.5 * m->sigma * m->sigma) * dt + m->sigma * sqrt(dt) * gaussian());
        mean += s / m->steps;
    }
    return mean > m->strike ? mean - m->strike : 0;
}

int main(int argc, char **argv)
{
    int paths = argc > 1 ? atoi(argv[1]) : 400000;
    struct market m = {100, 105, 0.03, 0.25, 1.0, 252};
    double sum = 0, squares = 0;
    srand48(2024);
    for (int p = 1; p <= paths; p++) {
        double x = payoff(&m);
        sum += x;
        squares += x * x;
        if (p % 20000 == 0)
            printf("%d paths: %.6f\n", p, sum / p);
    }
    printf("price %.6f +- %.6f\n", sum / paths,
           sqrt((squares / paths - pow(sum / paths, 2)) / paths));
    return 0;
}
