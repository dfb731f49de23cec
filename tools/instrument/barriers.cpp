#include "instrument/barriers.hpp"

#include <clang/AST/Expr.h>

#include <set>

#include "instrument/origins.hpp"

namespace zcopy::instrument {
namespace {

bool reaches_barrier(const clang::Stmt* statement, std::set<const clang::FunctionDecl*>& seen) {
  bool found = false;
  walk(statement, [&](const clang::Stmt* part) {
    const auto* call = clang::dyn_cast<clang::CallExpr>(part);
    const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    if (found || callee == nullptr || !seen.insert(callee).second) return;
    const llvm::StringRef name = callee->getName();
    found = callee->hasBody() ? reaches_barrier(callee->getBody(), seen)
                              : name == "barrier" || name.startswith("work_group_") ||
                                    name == "wait_group_events";
  });
  return found;
}

bool may_jump_out(const clang::Stmt* statement, bool is_loop) {
  bool jumps = false;
  walk(statement, [&](const clang::Stmt* part) {
    jumps |= clang::isa<clang::ReturnStmt, clang::GotoStmt>(part) ||
             (!is_loop && clang::isa<clang::BreakStmt, clang::ContinueStmt>(part));
  });
  return jumps;
}

}  // namespace

bool has_barrier(const clang::Stmt* statement) {
  std::set<const clang::FunctionDecl*> seen;
  return reaches_barrier(statement, seen);
}

void mark_joins(const clang::Stmt* body, std::string_view text, Edits& edits) {
  walk(body, [&](const clang::Stmt* statement) {
    if (!clang::isa<clang::CompoundStmt>(statement)) return;
    for (const clang::Stmt* child : statement->children()) {
      const bool is_loop = clang::isa<clang::ForStmt, clang::WhileStmt>(child);
      if (!(is_loop || clang::isa<clang::IfStmt>(child)) || !has_barrier(child) ||
          may_jump_out(child, is_loop))
        continue;
      // Otherwise it ends before its semicolon.
      if (text[edits.offsets_of(child->getSourceRange()).second - 1] == '}')
        edits.after(child->getSourceRange(), " ZCOPY_REJOIN;");
    }
  });
}

}  // namespace zcopy::instrument
