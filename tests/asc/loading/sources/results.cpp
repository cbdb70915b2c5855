// Passes negative chars to the C++ library, which was built with unsigned ones.
#include <iostream>
#include <sstream>
#include <stdexcept>

int main(int argc, char **) {
    char high = -argc, line[8];
    std::cout.put(high);
    std::string text = "a\xff" "b\xff" "c\xff" "d\xff", field;
    std::cout << text.find(high) << text.rfind(high) << text.find_last_not_of(high) << int(high);
    std::istringstream in(text);
    std::getline(in, field, high);
    in.getline(line, sizeof line, high);
    std::cout << field << line << in.putback(high).get();
    in.get(line, sizeof line, high);
    try {
        throw std::runtime_error(line);
    } catch (const std::exception &error) {
        std::cout << error.what() << std::endl;
    }
}
