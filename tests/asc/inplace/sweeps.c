/* Sweeps over arrays, some of which only look independent. sweeps NAME STEPS prints a checksum.
 * What spoils a sweep happens from the middle step on, or at one row of it, so that workers are busy by then. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROWS = 192, COLUMNS = 256, ODD_ROW = ROWS * 3 / 4, TILE = 16 };
#define SWEEP(name) static __attribute__((noinline, noclone)) void name(long step)
#define ROWS_AND_COLUMNS(i, j) for (long i = 1; i < rows - 1; i++) for (long j = 1; j < COLUMNS - 1; j++)

typedef double Row[COLUMNS];
Row grid[2][ROWS] __attribute__((aligned(4096)));
static Row *a = grid[0], *b = grid[1];
static double *table[ROWS], scratch[2][COLUMNS];
static unsigned char bytes[ROWS * COLUMNS];
static long rows = ROWS, total;
static volatile long limit, late; /* or the compiler would give the late steps a loop of their own */

static inline double mean(Row *g, long i, long j) { return (g[i - 1][j] + g[i + 1][j] + g[i][j - 1] + g[i][j + 1]) / 4; }
static inline double next(double x, long j) { return x * 0.999 + j; }

SWEEP(jacobi) {
    ROWS_AND_COLUMNS(i, j) b[i][j] = mean(a, i, j);
    Row *former = a;
    a = b, b = former;
}
SWEEP(update) { ROWS_AND_COLUMNS(i, j) a[i][j] = next(a[i][j], j); }
SWEEP(drift) { ROWS_AND_COLUMNS(i, j) a[i][j] += j; } /* It never forgets a step that was run twice. */
SWEEP(two_loops) {
    ROWS_AND_COLUMNS(i, j) b[i][j] = mean(a, i, j);
    ROWS_AND_COLUMNS(i, j) a[i][j] = mean(b, i, j) + 1;
}
SWEEP(backward) {
    for (long i = rows - 1; i >= 0; i--)
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
}
SWEEP(flat) {
    double *x = a[0];
    for (long k = 0; k < rows * COLUMNS; k++) x[k] = next(x[k], step);
}
SWEEP(shrinking) {
    for (long i = step % 64; i < rows; i++)
        for (long j = step % 64; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
}
SWEEP(shared_words) { /* Rows of an odd length meet within a word. */
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < COLUMNS - 3; j++) bytes[i * (COLUMNS - 3) + j] += j;
}
SWEEP(scratch_rows) {
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) scratch[0][j] = a[i][j] + j;
        __asm__ volatile("" ::: "memory");
        for (long j = 0; j < COLUMNS; j++) a[i][j] = scratch[0][COLUMNS - 1 - j] / 2;
    }
}
SWEEP(tiles) {
    for (long tile = 0; tile < rows * COLUMNS / (4 * TILE); tile++)
        for (long i = tile / (COLUMNS / TILE) * 4; i < tile / (COLUMNS / TILE) * 4 + 4; i++)
            for (long j = tile % (COLUMNS / TILE) * TILE; j < (tile % (COLUMNS / TILE) + 1) * TILE; j++)
                a[i][j] = next(next(next(a[i][j], i), j), tile);
}
SWEEP(pivot) { /* One row is read by all, and written by one. */
    long k = step * 7 % ROWS;
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < COLUMNS; j++) a[i][j] = (a[i][j] + a[k][j]) / 2 + j;
}
SWEEP(rare_stores) {
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < COLUMNS; j++)
            if ((long)a[i][j] % 61 == step % 61) a[i][j] += 17;
}
SWEEP(permuted) {
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < COLUMNS / 2; j++) table[i][j] = next(next(table[i][j], j), i);
}
SWEEP(count) {
    long found = 0;
    ROWS_AND_COLUMNS(i, j) found += (b[i][j] = next(b[i][j], i + j)) > a[i][j];
    total += found;
}
static inline double greater(double x, double y) {
    __asm__("fmax.d %0, %0, %1" : "+f"(x) : "f"(y));
    return x;
}
static __attribute__((noinline, noclone)) void maximum_from(double most) {
    ROWS_AND_COLUMNS(i, j) most = greater(most, b[i][j] = next(b[i][j], j) - a[i][j]);
    total = total * 31 + (long)(most * 1e6);
}
SWEEP(maximum) { maximum_from(-1e9); }

SWEEP(stale_register) { /* Few rows write ft11, and none reads what another left there. */
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
        if (i % 8 == 0) __asm__ volatile("fcvt.d.l ft11, %0" : : "r"(step * ROWS + i) : "ft11");
    }
}
SWEEP(two_stores) { /* Even and odd elements have a store each. */
    double *x = a[0], *y = b[0];
    for (long k = 0; k < rows * COLUMNS; k++) {
        double value = next(y[k], step);
        if (k & 1) __asm__ volatile("fsd %1, %0" : "=m"(x[k]) : "f"(value));
        else __asm__ volatile("nop; fsd %1, %0" : "=m"(x[k]) : "f"(-value));
    }
}

SWEEP(carried_register) { /* As stale_register, but a rare row does read it. */
    __asm__ volatile("fcvt.d.l ft11, zero" : : : "ft11");
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
        if (step >= late && i % 8 == 7) __asm__ volatile("fsd ft11, %0" : "=m"(a[i][0]));
        if (step >= late && i % 16 == 0) __asm__ volatile("fcvt.d.l ft11, %0" : : "r"(step + i) : "ft11");
    }
}
SWEEP(maximum_with_nans) {
    b[step % ROWS][5] = NAN;
    maximum_from(step < late ? -1e9 : NAN);
}
SWEEP(gauss_seidel) {
    Row *source = step < late ? b : a;
    __asm__ volatile("" : "+r"(source));
    ROWS_AND_COLUMNS(i, j) a[i][j] = mean(source, i, j) + 1;
}
SWEEP(overlap) { /* The arrays come to share one element. */
    long half = rows * COLUMNS / 2;
    double *source = a[0], *target = source + half - (step >= late);
    for (long k = 0; k < half; k++) target[k] = next(source[k], step);
    for (long k = 0; k < half; k++) source[k] = next(target[k], step);
}
SWEEP(repeated_index) {
    if (step == late) table[ODD_ROW] = table[ROWS / 4];
    permuted(step);
}
SWEEP(early_exit) {
    limit = step < late ? -1 : step * 5 % ROWS;
    for (long i = 0; i < rows && i != limit; i++)
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
}
SWEEP(shortened) { /* The bound changes while the loop runs. */
    limit = ROWS;
    for (long i = 0; i < limit; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
        if (step >= late && i == 20) limit = step * 5 % ROWS;
    }
}
SWEEP(system_call) {
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
        if (step >= late && i == step * 5 % ROWS) total += write(1, a[ODD_ROW], 16);
    }
}
SWEEP(fault) {
    if (step == late) mprotect(a[ODD_ROW], 4096, PROT_READ);
    update(step);
}
SWEEP(stray_store) {
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j) + b[0][9];
        if (step >= late && i == step * 5 % ROWS) *(step % 2 ? &a[ROWS - i - 1][7] : &b[0][9]) += 1;
    }
}
SWEEP(flood) { /* Between two sweeps it writes to more chunks than a snapshot holds, and then a sweep fails. */
    static volatile char vast[160 << 20];
    for (long k = 0; step == late && k < sizeof vast; k += 1 << 16) vast[k] += 1;
    stray_store(step);
}
SWEEP(carried_scratch) {
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) scratch[0][j] = a[i][j] + j;
        if (step >= late && i == step * 5 % ROWS) scratch[1][0] += 1;
        __asm__ volatile("" ::: "memory");
        for (long j = 0; j < COLUMNS; j++) a[i][j] = scratch[0][COLUMNS - 1 - j] / 2 + scratch[1][0];
    }
}
SWEEP(remapped) {
    if (step % 8 == 0) {
        if (a != grid[0]) munmap(a, sizeof grid[0]);
        a = mmap(0, sizeof grid[0] + step * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    update(step);
}

SWEEP(beside_code) { /* A rare store lands next to code that the program has written. */
    static unsigned *code;
    if (!code) {
        code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code[0] = 0x8067; /* ret */
        ((void (*)(void))code)();
    }
    volatile long *found = (long *)code + 2;
    for (long i = 0; i < rows; i++) {
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], j);
        if (i == ODD_ROW) *found += 1;
    }
    total = *found;
}
SWEEP(endless_rows) { /* Those past the sentinel would never end. */
    static volatile long seeds[ROWS];
    if (step == 0 || step == late)
        for (long i = 0; i < ROWS; i++) seeds[i] = step == 0 || i < 20 ? 6 : -(i == 20);
    for (long i = 0; i < rows; i++) {
        long x = seeds[i];
        if (x < 0) break;
        for (; x % 2 == 0; x /= 2) __asm__ volatile("");
        for (long j = 0; j < COLUMNS; j++) a[i][j] = next(a[i][j], x);
    }
}

#define NAMED(name) {#name, name}
static const struct { const char *name; void (*run)(long); } sweeps[] = {
    NAMED(jacobi), NAMED(drift), NAMED(update), NAMED(two_loops), NAMED(backward), NAMED(flat), NAMED(shrinking),
    NAMED(shared_words), NAMED(scratch_rows), NAMED(tiles), NAMED(pivot), NAMED(rare_stores), NAMED(permuted),
    NAMED(count), NAMED(maximum), NAMED(maximum_with_nans), NAMED(gauss_seidel), NAMED(overlap),
    NAMED(repeated_index), NAMED(early_exit), NAMED(shortened), NAMED(system_call), NAMED(fault),
    NAMED(stray_store), NAMED(carried_scratch), NAMED(remapped), NAMED(beside_code), NAMED(endless_rows),
    NAMED(stale_register), NAMED(two_stores), NAMED(carried_register), NAMED(flood),
};

int main(int argc, char **argv) {
    long chosen = 0, steps = atol(argv[2]);
    late = steps / 2;
    while (strcmp(sweeps[chosen].name, argv[1])) chosen++;
    for (long i = 0; i < ROWS; i++) {
        table[i] = a[i * 77 % ROWS];
        for (long j = 0; j < COLUMNS; j++) a[i][j] = (i * 31 + j * 17) % 1009;
    }
    __asm__ volatile("" : "+m"(rows));
    for (long step = 0; step < steps; step++) sweeps[chosen].run(step);
    printf("%ld %a %a\n", total, a[ODD_ROW][9], b[ODD_ROW][9]);
}
