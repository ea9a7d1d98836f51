#include <iostream>
#include <string>
#include <vector>

#include "headrace/cc/cli/cli.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return headrace::RunCommand(arguments, std::cin, std::cout, std::cerr);
}
