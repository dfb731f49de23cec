// Succeeds if the library has the version that the argument gives.
#include <zcopy/zcopy.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  const std::string version = zcopy_version();
  std::cout << "zcopy " << version << '\n';
  return argc == 2 && version == argv[1] ? 0 : 1;
}
