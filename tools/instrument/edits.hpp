// Changes to the text that Clang has parsed.
#pragma once

#include <clang/AST/ASTContext.h>

#include <string>
#include <vector>

namespace zcopy::instrument {

// Thrown for a kernel that cannot be rewritten. It is caught before it reaches any of Clang's code.
struct Refusal {
  clang::SourceLocation place;
  std::string reason;
};

// Edits at one place apply in the order in which they were made.
class Edits {
 public:
  explicit Edits(const clang::ASTContext& context) : context_(context) {}

  void before(clang::SourceRange tokens, std::string text);
  void after(clang::SourceRange tokens, std::string text);
  void replace(clang::SourceRange tokens, std::string text);
  std::string apply(std::string_view text);

  // Where the tokens start and end in the text.
  std::pair<unsigned, unsigned> offsets_of(clang::SourceRange tokens) const;

 private:
  struct Edit {
    unsigned begin;
    unsigned end;
    std::string text;
  };

  const clang::ASTContext& context_;
  std::vector<Edit> edits_;
};

}  // namespace zcopy::instrument
