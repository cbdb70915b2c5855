/* A floating-point sum through a function pointer: Simpson's rule over the range of a shot with drag. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { float x, y; } vec2;

static const float GRAVITY = 9.81f, DRAG = 0.002f, DT = 0.02f;

static float range_of(float angle) {
    vec2 p = {0.0f, 0.0f};
    vec2 v = {90.0f * cosf(angle), 90.0f * sinf(angle)};
    while (p.y >= 0.0f) {
        float speed = sqrtf(v.x * v.x + v.y * v.y);
        v.x -= DRAG * speed * v.x * DT;
        v.y -= (GRAVITY + DRAG * speed * v.y) * DT;
        p.x += v.x * DT;
        p.y += v.y * DT;
    }
    return p.x;
}

double simpson(float (*f)(float), double from, double to, unsigned panels) {
    const double h = (to - from) / panels;
    double acc = f(from) + f(to);
    for (unsigned k = 1; k < panels; ++k)
        acc += (k & 1 ? 4.0 : 2.0) * f(from + k * h);
    return acc * h / 3.0;
}

int main(int argc, char **argv) {
    unsigned pairs = argc > 1 ? (unsigned)atoi(argv[1]) : 350000;
    const double low = 0.1, high = 1.4;
    printf("mean range %.2f m\n", simpson(range_of, low, high, 2 * pairs) / (high - low));
    return 0;
}
