/* The textbook Fibonacci recursion. gcc -O2 inlines it into a deep nest of loops. */
#include <stdio.h>
#include <stdlib.h>

static long fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int argc, char **argv) {
    printf("%ld\n", fibonacci(argc > 1 ? atoi(argv[1]) : 45));
    return 0;
}
