// Outer loops as people write them. Each can hide a dependence, which comes into play late in the run.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

static int jobs, late;
static bool twisted;

static unsigned long mix(unsigned long x) { return (x ^ x >> 29) * 0x9e3779b97f4a7c15UL + 1; }

static unsigned long churn(unsigned long x) {
    for (int round = 0; round < 100; round++) x = mix(x);
    return x;
}

[[gnu::noinline]] static unsigned long draw(std::mt19937 &engine) { return engine(); }

// The heap grows and shrinks in each job, since the vectors are large.
[[gnu::noinline]] static unsigned long on_the_heap(int job, bool leaks, bool throws) {
    std::vector<unsigned long> a(12000), b(12000), c(12000);
    unsigned long x = job;
    for (int i = 0; i < 900000; i++) c[i % 12000] += (x = mix(x + a[i & 4095])) ^ b[i & 2047];
    if (leaks) printf("%p\n", malloc(50000));
    if (throws) throw std::runtime_error("no result");
    return x + c[job];
}

static void heap(bool leaks, bool throws) {
    for (int job = 0; job < jobs; job++) {
        try {
            printf("%lu\n", on_the_heap(job, leaks && job == late, throws && job == late));
        } catch (const std::exception &error) {
            puts(error.what());
        }
    }
}

static void scratch() {
    static unsigned char bytes[1 << 16];
    unsigned long total = 0;
    for (int job = 0; job < jobs; job++) {
        unsigned long x = job;
        for (size_t i = twisted && job == late; i < sizeof bytes; i++) bytes[i] = (x = mix(x)) >> 56;
        for (size_t i = 0; i < 4 * sizeof bytes; i++) x = mix(x + bytes[i % sizeof bytes]);
        total += x;
    }
    printf("%lu\n", total);
}

static void sums() {
    static double bins[8];
    double total = 0;
    for (int job = 0; job < jobs; job++) {
        unsigned long x = job;
        for (int i = 0; i < 10000; i++) {
            for (int round = 0; round < 20; round++) x = mix(x);
            total += std::sqrt(double(x));
            bins[x >> 61] += 1 / double(x);
        }
        if (twisted && job == late) total *= bins[0] * 1e308 * 1e308;
    }
    printf("%a %a\n", total, bins[3]);
}

static void generator() {
    unsigned long total = 0;
    for (int job = 0; job < jobs; job++) {
        for (int i = 0; i < 20000 + (twisted && job == late); i++) total += lrand48() % 7;
    }
    printf("%lu\n", total);
}

static void twister() {
    std::mt19937 engine(1);
    unsigned long total = 0;
    for (int job = 0; job < jobs; job++) {
        for (int i = 0; i < 100 + (twisted && job == late); i++) total += churn(draw(engine)) % 7;
    }
    printf("%lu\n", total);
}

// Each row overflows the stream's buffer at another column.
static void pixels() {
    for (int job = 0; job < jobs; job++) {
        for (int i = 0; i < 1500 + (twisted && job == late); i++) putc('a' + churn(job << 16 | i) % 26, stdout);
    }
}

int main(int, char **argv) {
    jobs = atoi(argv[2]), late = jobs * 3 / 4, twisted = atoi(argv[3]);
    if (!strcmp(argv[1], "leak")) heap(twisted, false);
    if (!strcmp(argv[1], "throw")) heap(false, twisted);
    if (!strcmp(argv[1], "scratch")) scratch();
    if (!strcmp(argv[1], "sums")) sums();
    if (!strcmp(argv[1], "generator")) generator();
    if (!strcmp(argv[1], "twister")) twister();
    if (!strcmp(argv[1], "pixels")) pixels();
}
