// `zcopy check` and `zcopy advise` where there is no layer.
#include "cli/commands.hpp"
#include "common/text.hpp"

int zcopy::cli::run_check(const CheckArguments& /*arguments*/) {
  tools::refuse("the checker is built only for Linux; run the program there, or in WSL");
}

int zcopy::cli::run_advise(const AdviseArguments& /*arguments*/) {
  tools::refuse("the adviser is built only for Linux; run the program there, or in WSL");
}
