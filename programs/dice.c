/* A random generator, the C library's rand(), drawn a fixed number of times a trial: a game of dice. */
#include <stdio.h>
#include <stdlib.h>

#define ROLLS 100

int wins, draws, losses;

int roll(int sides)
{
    return rand() % sides + 1;
}

/* One side throws six-sided dice, and the other as many eight-sided ones, less one point for each. */
void play(void)
{
    int mine = 0, yours = 0;
    int i = 0;
    while (i < ROLLS) {
        mine += roll(6);
        yours += roll(8) - 1;
        i++;
    }
    if (mine > yours)
        wins++;
    else if (mine == yours)
        draws++;
    else
        losses++;
}

int main(int argc, char *argv[])
{
    int games = 1200000;
    if (argc == 2)
        games = atoi(argv[1]);
    srand(42);
    for (int g = 0; g < games; g++)
        play();
    printf("won %d, drew %d, lost %d\n", wins, draws, losses);
    return 0;
}
