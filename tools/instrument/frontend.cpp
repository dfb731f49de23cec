#include "instrument/frontend.hpp"

#include <clang/Frontend/CompilerInstance.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "instrument/embedded.hpp"

namespace zcopy::instrument {
namespace {

class ErrorList : public clang::DiagnosticConsumer {
 public:
  explicit ErrorList(std::vector<Diagnostic>& errors) : errors_(errors) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& found) override {
    if (level < clang::DiagnosticsEngine::Error) return;
    llvm::SmallString<128> message;
    found.FormatDiagnostic(message);
    Diagnostic& error = errors_.emplace_back(Diagnostic{"", 0, std::nullopt, message.c_str()});
    if (found.getLocation().isInvalid() || !found.hasSourceManager()) return;
    const clang::SourceManager& sources = found.getSourceManager();
    const clang::SourceLocation place = sources.getExpansionLoc(found.getLocation());
    const clang::PresumedLoc shown = sources.getPresumedLoc(place);
    error.file = shown.getFilename();
    error.line = shown.getLine();
    if (sources.isWrittenInMainFile(place)) error.offset = sources.getFileOffset(place);
  }

 private:
  std::vector<Diagnostic>& errors_;
};

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const Invocation& invocation) {
  const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& path, llvm::StringRef text) {
    memory->addFile(path, 0, llvm::MemoryBuffer::getMemBuffer(text, path));
  };
  add(kBaseHeader, kBaseHeaderText);
  add(kFullHeader, kFullHeaderText);
  for (const auto& [path, text] : invocation.files) add(path, text);
  // Unlike the shared one, this has a working folder of its own, and leaves the program's alone.
  const auto all = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::createPhysicalFileSystem().release());
  all->pushOverlay(memory);
  return all;
}

}  // namespace

void run_frontend(const Invocation& invocation, clang::FrontendAction& action,
                  std::vector<Diagnostic>& errors) {
  std::vector<const char*> words{"-x",
                                 "cl",
                                 kMainFile,
                                 "-nobuiltininc",
                                 "-nostdsysteminc",
                                 "-Wno-everything",
                                 "-ferror-limit",
                                 "0",
                                 "-fno-caret-diagnostics",
                                 "-fno-spell-checking",
                                 "-working-directory",
                                 invocation.folder.c_str()};
  for (const std::string& argument : invocation.arguments) words.push_back(argument.c_str());
  ErrorList list(errors);
  clang::CompilerInstance compiler;
  compiler.createDiagnostics(&list, /*ShouldOwnClient=*/false);
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), words,
                                                 compiler.getDiagnostics()))
    return;
  // Only now are the options for warnings known.
  compiler.createDiagnostics(&list, /*ShouldOwnClient=*/false);
  compiler.createFileManager(files_of(invocation));
  compiler.ExecuteAction(action);
}

}  // namespace zcopy::instrument
