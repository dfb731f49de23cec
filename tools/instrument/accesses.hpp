// Rewrites the accesses to memory in a function's body, and keeps the lists of sites and regions.
#pragma once

#include <set>

#include "instrument/builtins.hpp"
#include "instrument/edits.hpp"
#include "instrument/origins.hpp"
#include "instrument/preprocessor.hpp"

namespace zcopy::instrument {

// The name of the space in runtime.cl, such as "ZCOPY_GLOBAL".
std::string macro_of(Space space);
// The hidden parameter of a helper function that holds the index of this parameter's region.
std::string index_parameter(const clang::ParmVarDecl* parameter);

class Accesses {
 public:
  Accesses(const clang::ASTContext& context, const Flat& flat, const clang::FunctionDecl* kernel,
           Origins& origins, Edits& edits, Kernel& result);

  // `stateful` are the helper functions that take the work-item's state, of those that this one
  // calls. Returns whether this one needs it too.
  bool rewrite(const clang::FunctionDecl* function,
               const std::set<const clang::FunctionDecl*>& stateful);

  // By index.
  const std::vector<const clang::VarDecl*>& regions() const { return regions_; }
  // One for each call of a built-in function that was rewritten.
  const std::string& macros() const { return macros_; }
  // What the kernel may do with the parameter's memory.
  int access_to(const clang::ParmVarDecl* parameter) const;
  bool searches() const { return searches_; }
  // The most bytes that a stray access in that space sends to its sink.
  size_t sink_bytes(Space space) const;

 private:
  struct Reach {
    size_t skip;  // From the pointer to the first byte.
    std::string bytes;
    size_t sink_bytes;
  };

  void visit(const clang::Stmt* statement);
  void visit_children(const clang::Stmt* statement);
  void visit_access(const clang::Expr* lvalue, Access access);
  void visit_call(const clang::CallExpr* call);
  void visit_helper_call(const clang::CallExpr* call, const clang::FunctionDecl* helper);
  void visit_image_call(const clang::CallExpr* call, Access access);
  std::string guarded_arguments(const clang::CallExpr* call, const Builtin& builtin);
  std::string guarded_copy(const clang::CallExpr* call);
  void note_pointer_sources(const clang::Stmt* statement);

  std::string index_of(Origin origin, int access);
  // Returns its index.
  size_t add_region(const clang::VarDecl* variable);
  size_t add_site(const clang::Expr* place, size_t bytes, size_t alignment, Access access);
  // The start of a call that takes a pointer as its last argument, and returns it or a sink.
  std::string guard(Space space, Origin origin, size_t site, Access access, const Reach& reach);
  size_t size_of(clang::QualType type) const;
  size_t alignment_of(clang::QualType type) const;
  std::string spelling_of(clang::QualType type) const;

  const clang::ASTContext& context_;
  const Flat& flat_;
  const clang::FunctionDecl* kernel_;
  Origins& origins_;
  Edits& edits_;
  Kernel& result_;

  const std::set<const clang::FunctionDecl*>* stateful_ = nullptr;
  bool needs_state_ = false;
  std::set<const clang::Stmt*> visited_;

  std::vector<const clang::VarDecl*> regions_;
  std::map<const clang::VarDecl*, int> access_;  // With null for pointers of unknown origin.
  std::map<Space, size_t> sink_bytes_;
  std::string macros_;
  bool searches_ = false;
};

}  // namespace zcopy::instrument
