/* OpenMP's functions for one thread, for a compiler that has no OpenMP. */
#pragma once
#include <sys/time.h>

typedef int omp_lock_t, omp_nest_lock_t; /* how often it is held */
typedef enum { omp_sched_static = 1, omp_sched_dynamic, omp_sched_guided, omp_sched_auto } omp_sched_t;

#define OMP_FUNCTION static __inline__

OMP_FUNCTION int omp_get_thread_num(void) { return 0; }
OMP_FUNCTION int omp_get_num_threads(void) { return 1; }
OMP_FUNCTION int omp_get_max_threads(void) { return 1; }
OMP_FUNCTION int omp_get_thread_limit(void) { return 1; }
OMP_FUNCTION int omp_get_num_procs(void) { return 1; }
OMP_FUNCTION int omp_get_num_devices(void) { return 0; }
OMP_FUNCTION int omp_in_parallel(void) { return 0; }
OMP_FUNCTION int omp_get_level(void) { return 0; }
OMP_FUNCTION int omp_get_active_level(void) { return 0; }
OMP_FUNCTION int omp_get_dynamic(void) { return 0; }
OMP_FUNCTION int omp_get_nested(void) { return 0; }
OMP_FUNCTION int omp_get_max_active_levels(void) { return 1; }
OMP_FUNCTION void omp_set_num_threads(int count) { (void)count; }
OMP_FUNCTION void omp_set_dynamic(int allowed) { (void)allowed; }
OMP_FUNCTION void omp_set_nested(int allowed) { (void)allowed; }
OMP_FUNCTION void omp_set_max_active_levels(int count) { (void)count; }
OMP_FUNCTION void omp_set_schedule(omp_sched_t kind, int chunk) { (void)kind, (void)chunk; }

OMP_FUNCTION void omp_init_lock(omp_lock_t *lock) { *lock = 0; }
OMP_FUNCTION void omp_destroy_lock(omp_lock_t *lock) { (void)lock; }
OMP_FUNCTION void omp_set_lock(omp_lock_t *lock) { ++*lock; }
OMP_FUNCTION void omp_unset_lock(omp_lock_t *lock) { --*lock; }
OMP_FUNCTION int omp_test_lock(omp_lock_t *lock) { return *lock ? 0 : ++*lock; }
OMP_FUNCTION int omp_test_nest_lock(omp_nest_lock_t *lock) { return ++*lock; }
#define omp_init_nest_lock omp_init_lock
#define omp_destroy_nest_lock omp_destroy_lock
#define omp_set_nest_lock omp_set_lock
#define omp_unset_nest_lock omp_unset_lock

OMP_FUNCTION double omp_get_wtick(void) { return 1e-6; }

OMP_FUNCTION double omp_get_wtime(void) {
    struct timeval now;
    gettimeofday(&now, 0);
    return now.tv_sec + now.tv_usec * omp_get_wtick();
}

#undef OMP_FUNCTION
