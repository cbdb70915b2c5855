#include <omp.h>
#include <stdio.h>

int main(void) {
    omp_set_num_threads(4);
    int shares = omp_get_max_threads(), total = 0;
#pragma omp parallel num_threads(3) reduction(+ : total)
    for (int i = omp_get_thread_num(); i < 100; i += shares) total += i;
    printf("%d %d\n", total, omp_get_wtime() > 0);
}
