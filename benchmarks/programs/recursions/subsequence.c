/* The longest common subsequence of two strings on the stack, by recursion on their tails. */
#include <stdio.h>
#include <stdlib.h>

static int common(const char *first, const char *second) {
    if (!*first || !*second)
        return 0;
    if (*first == *second)
        return 1 + common(first + 1, second + 1);
    int left = common(first + 1, second), right = common(first, second + 1);
    return left > right ? left : right;
}

int main(int argc, char **argv) {
    char first[256] = {0}, second[256] = {0};
    int length = argc > 1 ? atoi(argv[1]) : 18;
    if (length < 0 || length > 255)
        return 2;
    for (int at = 0; at < length; at++) {
        first[at] = 'a' + at * at % 23;
        second[at] = 'a' + (7 * at + 3) % 26;
    }
    printf("%d\n", common(first, second));
    return 0;
}
