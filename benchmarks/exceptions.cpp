// A short run that spends its time in much library code: exceptions, streams and regular expressions.
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <regex>
#include <sstream>
struct Note { const char *s; ~Note() { std::cout << "leaving " << s << '\n'; } };
static void deep(int n) { Note note{"deep"}; if (!n) throw std::out_of_range("bottom"); deep(n - 1); }
int main() {
    static std::once_flag once; std::call_once(once, [] { std::cout << "once\n"; });
    try { deep(2); } catch (const std::exception &e) { std::cout << e.what() << std::endl; }
    long caught = 0;
    for (int i = 0; i < 20000; i++) try { if (i % 3) throw i; } catch (int k) { caught += k; }
    std::random_device device; (void)device();
    std::mt19937 g(3); std::ostringstream o; o << std::setprecision(12) << std::normal_distribution<>()(g);
    std::cout << caught << ' ' << o.str() << ' ' << std::regex_replace("a1b22", std::regex("[0-9]+"), "#") << '\n';
}
