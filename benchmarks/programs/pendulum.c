/* Output: a line for each point of a sweep whose parameter is a double that is added to. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double theta, omega;
} State;

double damping = 0.5, drive;

static State slope(State s, double t)
{
    return (State){s.omega, -damping * s.omega - sin(s.theta) + drive * cos(2 * t / 3)};
}

static State step(State s, double t, double h)
{
    State a = slope(s, t),
          b = slope((State){s.theta + h / 2 * a.theta, s.omega + h / 2 * a.omega}, t + h / 2);
    return (State){s.theta + h * b.theta, s.omega + h * b.omega};
}

int main(int argc, char **argv)
{
    double delta = argc > 1 ? atof(argv[1]) : 0.0001;
    for (drive = 0.9; drive < 1.5; drive += delta) {
        State s = {0.2, 0};
        double peak = 0;
        for (double t = 0; t < 150; t += 0.01) {
            s = step(s, t, 0.01);
            if (fabs(s.omega) > peak)
                peak = fabs(s.omega);
        }
        printf("%.4f %10.6f %10.6f\n", drive, s.theta, peak);
    }
    return 0;
}
