// `zcopy check` where there is no checker.
#include "cli/commands.hpp"
#include "common/text.hpp"

int zcopy::cli::run_check(const CheckArguments& /*arguments*/) {
  tools::refuse("the checker is built only for Linux; run the program there, or in WSL");
}
