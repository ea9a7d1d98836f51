#include <iostream>

#include "headrace/cc/generator/wrappers.h"

int main() { std::cout << headrace::data::RawOpsHeader(); }
