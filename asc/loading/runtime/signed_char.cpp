// The C++ library was built with an unsigned char, and a RISC-V function trusts its caller to have extended
// each argument by its sign. So the library would take a program's '\xff' for -1, the end of a file.
// These are its functions that compare or convert a char argument. The linker prefers our copies.
#include <istream>
#include <ostream>
#include <string>

using namespace std;

template ostream &ostream::put(char);
template istream &istream::get(char *, streamsize, char);
template istream &istream::get(streambuf &, char);
template istream &istream::putback(char);
template size_t string::find(char, size_t) const;
template size_t string::rfind(char, size_t) const;

#ifndef __GLIBCXX__
template istream &istream::getline(char *, streamsize, char);
#else
template int streambuf::sputc(char);
template int streambuf::sputbackc(char);
template size_t string::find_first_not_of(char, size_t) const;
template size_t string::find_last_not_of(char, size_t) const;

// libstdc++ keeps the code of getline to itself, so calls pass through a wrapper that extends with zeros.
#define WRAP(name, parameters, arguments)                          \
    extern "C" istream &__real_##name(parameters, unsigned char);  \
    extern "C" istream &__wrap_##name(parameters, char delimiter) { return __real_##name(arguments, delimiter); }
#define LIST(...) __VA_ARGS__

WRAP(_ZNSi7getlineEPclc, LIST(istream &in, char *line, streamsize size), LIST(in, line, size))
#if _GLIBCXX_USE_CXX11_ABI
WRAP(_ZSt7getlineIcSt11char_traitsIcESaIcEERSt13basic_istreamIT_T0_ES7_RNSt7__cxx1112basic_stringIS4_S5_T1_EES4_,
     LIST(istream &in, string &line), LIST(in, line))
#endif
#endif
