/* Jump tables, function pointers, floats, atomics, strings and wide constants, with no library. */

static const char *const words[] = {"zero", "one; # two", "\t\"three\"\\ \377"};
static long table[300];
static int small = 3;
int counter;
double scale = 1.5;

static int twice(int x) { return 2 * x; }
static int square(int x) { return x * x; }
int (*steps[])(int) = {twice, square};

__attribute__((noinline)) long choose(int x)
{
    switch (x) {
    case 0: return small++;
    case 1: return (long)(scale * 2.25 + (float)x / 3.0f);
    case 2: return __atomic_add_fetch(&counter, 5, __ATOMIC_SEQ_CST);
    case 3: return steps[counter & 1](x);
    case 4: return words[counter % 3][1];
    case 5: return 0x123456789abcdef % (counter + 7);
    case 6: return __sync_val_compare_and_swap(&counter, 5, 11);
    default: return table[x - 7];
    }
}

int main(int argc, char **argv)
{
    unsigned long sum = argv[argc - 1][0];
    for (int i = 0; i < 300; i++)
        sum = sum * 31 + (table[i] = choose(i % 11));
    return sum % 251;
}
