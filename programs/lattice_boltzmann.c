/* Flow past a cylinder on a D2Q9 lattice: three different sweeps in each time step, and now and then a sum. */
#include <stdio.h>
#include <stdlib.h>

enum { Q = 9, REPORT_STEPS = 200 };
static const int DX[Q] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[Q] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int OPPOSITE[Q] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
static const double WEIGHT[Q] = {4 / 9., 1 / 9., 1 / 9., 1 / 9., 1 / 9., 1 / 36., 1 / 36., 1 / 36., 1 / 36.};
static const double RELAXATION = 1.6, PUSH = 1e-6, FIRST_SPEED = 0.05;

typedef struct {
    double density, ux, uy;
} Flow;

static int width, height;

static double equilibrium(int q, Flow flow) {
    double along = 3 * (DX[q] * flow.ux + DY[q] * flow.uy), square = flow.ux * flow.ux + flow.uy * flow.uy;
    return WEIGHT[q] * flow.density * (1 + along + 0.5 * along * along - 1.5 * square);
}

static void find_flow(Flow *flow, double (*f)[Q]) {
#pragma omp parallel for
    for (int cell = 0; cell < width * height; cell++) {
        double density = 0, px = 0, py = 0;
        for (int q = 0; q < Q; q++) {
            density += f[cell][q];
            px += DX[q] * f[cell][q];
            py += DY[q] * f[cell][q];
        }
        flow[cell] = (Flow){density, px / density + PUSH, py / density};
    }
}

static void collide(double (*after)[Q], double (*f)[Q], const Flow *flow, const char *is_solid) {
#pragma omp parallel for
    for (int cell = 0; cell < width * height; cell++)
        for (int q = 0; q < Q; q++)
            after[cell][q] = is_solid[cell] ? f[cell][OPPOSITE[q]]
                                            : f[cell][q] + RELAXATION * (equilibrium(q, flow[cell]) - f[cell][q]);
}

static int wrap(int at, int size) { return at < 0 ? size - 1 : at == size ? 0 : at; }

static void stream(double (*f)[Q], double (*after)[Q]) {
#pragma omp parallel for
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int q = 0; q < Q; q++)
                f[y * width + x][q] = after[wrap(y - DY[q], height) * width + wrap(x - DX[q], width)][q];
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 1000;
    height = argc > 2 ? atoi(argv[2]) : 128;
    width = 4 * height;
    int cells = width * height;
    double (*f)[Q] = malloc(cells * sizeof *f), (*after)[Q] = malloc(cells * sizeof *after);
    Flow *flow = malloc(cells * sizeof *flow);
    char *is_solid = malloc(cells);
    for (int cell = 0; cell < cells; cell++) {
        int x = cell % width - height, y = cell / width - height / 2;
        is_solid[cell] = cell < width || 64 * (x * x + y * y) < height * height;
        for (int q = 0; q < Q; q++)
            f[cell][q] = equilibrium(q, (Flow){1, is_solid[cell] ? 0 : FIRST_SPEED, 0});
    }
    for (int step = 1; step <= steps; step++) {
        find_flow(flow, f);
        collide(after, f, flow, is_solid);
        stream(f, after);
        if (step % REPORT_STEPS == 0 || step == steps) {
            double energy = 0;
#pragma omp parallel for reduction(+ : energy)
            for (int cell = 0; cell < cells; cell++)
                energy += flow[cell].density * (flow[cell].ux * flow[cell].ux + flow[cell].uy * flow[cell].uy);
            printf("%d %.17g\n", step, energy / 2);
        }
    }
    return 0;
}
