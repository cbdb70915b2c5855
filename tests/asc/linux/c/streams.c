/* Echoes its arguments, a variable and its input, and reads on past the end. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        printf("[%s]\n", argv[i]);
    printf("%s\n", getenv("GREETING"));
    long number, sum = 0;
    while (scanf("%ld", &number) == 1)
        printf("%ld\n", sum += number);
    for (int letter; (letter = getchar()) != EOF;)
        putchar(letter);
    fprintf(stderr, "after the end: %d\n", getchar());
    return argc;
}
