/* A list scattered in memory: loans are allocated one by one, sorted by relinking, then each is priced. */
#include <stdio.h>
#include <stdlib.h>

typedef struct Loan {
    struct Loan *next;
    unsigned account;
    int months;
    double principal, payment, rate;
} Loan;

static Loan *sorted(Loan *list, unsigned bit) {
    if (list == NULL || list->next == NULL || bit == 0) return list;
    Loan *halves[2] = {NULL, NULL};
    while (list != NULL) {
        Loan *loan = list, **half = &halves[(loan->account & bit) != 0];
        list = list->next;
        loan->next = *half;
        *half = loan;
    }
    Loan *first = sorted(halves[0], bit >> 1), **end = &first;
    while (*end != NULL) end = &(*end)->next;
    *end = sorted(halves[1], bit >> 1);
    return first;
}

/* Finds by bisection the monthly rate at which the payments just clear the debt. */
static void find_rate(Loan *loan) {
    double low = 0, high = 0.1;
    while (high - low > 1e-14) {
        double rate = (low + high) / 2, debt = loan->principal;
        for (int month = 0; month < loan->months; month++) debt += debt * rate - loan->payment;
        if (debt > 0) high = rate; else low = rate;
    }
    loan->rate = low;
}

static void for_each(Loan *loan, void (*visit)(Loan *)) {
    for (; loan != NULL; loan = loan->next) visit(loan);
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 72000;
    Loan *book = NULL;
    srand(7);
    while (count-- > 0) {
        Loan *loan = malloc(sizeof(Loan));
        *loan = (Loan){.next = book, .account = rand()};
        loan->months = 240 + rand() % 240;
        loan->principal = 100000 + rand() % 100000;
        loan->payment = 900 + rand() % 600;
        book = loan;
    }
    book = sorted(book, 1u << 30);
    for_each(book, find_rate);
    double interest = 0;
    for (Loan *loan = book; loan != NULL; loan = loan->next) interest += loan->rate * loan->principal;
    printf("interest in the first month: %.2f\n", interest);
    return 0;
}
