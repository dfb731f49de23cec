#include "instrument/instrument.hpp"

#include <clang/AST/ASTConsumer.h>
#include <llvm/Support/thread.h>

#include "common/text.hpp"
#include "instrument/options.hpp"
#include "instrument/rewriter.hpp"

namespace zcopy::instrument {
namespace {

constexpr const char* kExtensions = "/zcopy/extensions.h";

// Clang recurses deeply, and the program's thread may have a small stack.
void with_large_stack(const std::function<void()>& work) {
  llvm::thread(llvm::Optional<unsigned>(256U << 20), work).join();
}

class Parse : public clang::ASTFrontendAction {
 public:
  using Use = std::function<void(const clang::ASTContext&)>;
  explicit Parse(Use use) : use_(std::move(use)) {}

 private:
  struct Consumer : clang::ASTConsumer {
    explicit Consumer(const Use& given) : use(given) {}
    void HandleTranslationUnit(clang::ASTContext& context) override { use(context); }
    const Use& use;
  };

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<Consumer>(use_);
  }

  Use use_;
};

Kernel parse_and_rewrite(const Flat& flat, std::vector<std::string> arguments,
                         bool has_all_builtins, const std::string& name) {
  if (!has_all_builtins) arguments.emplace_back("-fdeclare-opencl-builtins");
  arguments.insert(arguments.end(),
                   {"-fblocks", "-include", has_all_builtins ? kFullHeader : kBaseHeader,
                    "-include", kExtensions});
  // The driver has accepted the program, so nothing is gained by being stricter than it is.
  const Invocation invocation{
      arguments,
      "/",
      {{kMainFile, flat.text}, {kExtensions, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"}}};
  Kernel kernel;
  std::vector<Diagnostic> errors;
  Parse action(
      [&](const clang::ASTContext& context) { kernel = rewrite(context, flat, name, errors); });
  run_frontend(invocation, action, errors);
  if (kernel.text.empty() && kernel.refusal.empty())
    kernel.refusal = "Clang rejects it: " + (errors.empty() ? "" : errors[0].message);
  return kernel;
}

Kernel rewrite_flat(const Flat& flat, const Options& options, const Target& target,
                    const std::string& name) {
  Kernel kernel;
  if (options.standard.starts_with("CLC++")) {
    kernel.refusal = "it is written in C++";
    return kernel;
  }
  if (!flat.error.empty()) {
    kernel.refusal = flat.error;
    return kernel;
  }
  const auto attempt = [&](const std::string& standard, bool has_all_builtins) {
    std::vector<std::string> arguments = arguments_for(target, standard);
    arguments.insert(arguments.end(), options.for_clang.begin(), options.for_clang.end());
    return parse_and_rewrite(flat, arguments, has_all_builtins, name);
  };
  // Clang's own table of built-in functions is ten times as fast as the header, and lacks some of
  // the vendors'. With no -cl-std, some drivers also take what is newer than OpenCL C 1.2.
  const std::string standard = options.standard.empty() ? "CL1.2" : options.standard;
  kernel = attempt(standard, false);
  if (!kernel.refusal.empty()) kernel = attempt(standard, true);
  if (kernel.refusal.empty() || !options.standard.empty()) return kernel;
  const Kernel newer = attempt("CL2.0", true);
  return newer.refusal.empty() ? newer : kernel;
}

Kernel instrument_here(const Source& source, const Target& target, const std::string& name) {
  const Options options(source.options.at(0));
  const Flat flat = preprocess(source, target);
  Kernel kernel = rewrite_flat(flat, options, target, name);
  kernel.text = flat.assumptions + kernel.text;
  kernel.options = options.for_driver;
  return kernel;
}

}  // namespace
}  // namespace zcopy::instrument

const zcopy::instrument::Instrumenter zcopy_instrumenter{
    [](const auto& source, const auto& target, const std::string& name) {
      zcopy::instrument::Kernel kernel;
      zcopy::instrument::with_large_stack(
          [&] { kernel = zcopy::instrument::instrument_here(source, target, name); });
      return kernel;
    },
    [](auto& source, const auto& target) {
      zcopy::instrument::with_large_stack(
          [&] { source.files.merge(preprocess(source, target).files); });
    },
    zcopy::instrument::learn_macros};
