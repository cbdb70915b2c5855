/* Fails some calls deep, in the way that its argument names. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

char *volatile nowhere;
void (*volatile nothing)(void);

static void hand_back(int number) { signal(number, SIG_DFL), raise(number); }
static void give_up(int number) { abort(); }

static inline int inlined(const char *way) {
    if (!strcmp(way, "abort")) abort();
    if (!strcmp(way, "library")) return strlen(nowhere) + 1;
    if (!strcmp(way, "jump")) nothing();
    return *nowhere;
}

__attribute__((noinline)) static int with_large_frame(const char *way) {
    volatile char frame[100000];
    return frame[5] = inlined(way);
}

__attribute__((noinline)) static int with_variable_frame(const char *way) {
    char copy[strlen(way) + 1];
    return with_large_frame(strcpy(copy, way)) + 1;
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "hand back")) signal(SIGSEGV, hand_back);
    if (!strcmp(argv[1], "give up")) signal(SIGSEGV, give_up);
    return with_variable_frame(argv[1]) + 1;
}
