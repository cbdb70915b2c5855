/* Each iteration uses a value from the one before: the sign changes of a Fourier series. */
#include <stdio.h>
#include <stdlib.h>

static double series(double x)
{
    double c = 1 - x * x / 2, previous = 1, current = c, sum = 0;
    for (int k = 1; k < 400; k++) {
        sum += current / (k % 17 + 1);
        double next = 2 * c * current - previous;
        previous = current;
        current = next;
    }
    return sum;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 10000000, roots = 0;
    double left = series(0);
    for (int i = 1; i <= n; i++) {
        double right = series(2.0 * i / n);
        if (left * right < 0)
            roots++;
        left = right;
    }
    printf("%d\n", roots);
}
