/* Keeps libgomp to one thread, whatever the program or its environment asks for. */
#include <stdlib.h>

/* The priority puts this before libgomp's constructor, which reads the variable. */
__attribute__((constructor(101))) static void limit_threads(void) { setenv("OMP_THREAD_LIMIT", "1", 1); }

/* Programs divide their work by this number, and libgomp's own ignores the limit. The second is Fortran's. */
int __wrap_omp_get_max_threads(void) { return 1; }
int __wrap_omp_get_max_threads_(void) { return 1; }
