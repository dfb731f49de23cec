// The entry point of every C++ sample.
#include "sample.hpp"

int main() {
  try {
    if (sample()) return 0;
    std::cerr << "the result is wrong\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}
