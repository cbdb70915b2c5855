/* Many short phases: each time step finds the force on every star, and then moves them all. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STARS 1200
#define DT 1e-3f
#define SOFTENING 0.01f

static struct star {
    float x, y, vx, vy, mass;
} stars[STARS];

static void accelerate(void) {
    for (struct star *s = stars; s < stars + STARS; s++) {
        float ax = 0, ay = 0;
        for (const struct star *other = stars; other < stars + STARS; other++) {
            float dx = other->x - s->x, dy = other->y - s->y;
            float r2 = dx * dx + dy * dy + SOFTENING;
            float pull = other->mass / (r2 * sqrtf(r2));
            ax += pull * dx;
            ay += pull * dy;
        }
        s->vx += ax * DT;
        s->vy += ay * DT;
    }
}

static void drift(void) {
    for (int i = 0; i < STARS; i++) {
        stars[i].x += stars[i].vx * DT;
        stars[i].y += stars[i].vy * DT;
    }
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 700;
    for (int i = 0; i < STARS; i++) {
        float x = (i % 40 - 19.5f) / 20, y = (i / 40 - 14.5f) / 15;
        stars[i] = (struct star){x, y, -0.5f * y, 0.5f * x, (1.0f + i % 3) / (2 * STARS)};
    }
    while (steps-- > 0) {
        accelerate();
        drift();
    }
    double kinetic = 0;
    for (int i = 0; i < STARS; i++)
        kinetic += 0.5 * stars[i].mass * (stars[i].vx * stars[i].vx + stars[i].vy * stars[i].vy);
    printf("kinetic energy %.4f\n", kinetic);
    return 0;
}
