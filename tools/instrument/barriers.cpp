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

// Also through the functions that it calls.
bool has_barrier(const clang::Stmt* statement) {
  std::set<const clang::FunctionDecl*> seen;
  return reaches_barrier(statement, seen);
}

// A break or a continue stays within the loop or the switch that holds it.
bool may_jump_out(const clang::Stmt* statement, bool is_in_loop) {
  if (statement == nullptr) return false;
  if (clang::isa<clang::ReturnStmt>(statement)) return true;
  if (clang::isa<clang::BreakStmt, clang::ContinueStmt>(statement)) return !is_in_loop;
  is_in_loop |=
      clang::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt, clang::SwitchStmt>(statement);
  return llvm::any_of(statement->children(),
                      [&](const clang::Stmt* child) { return may_jump_out(child, is_in_loop); });
}

}  // namespace

bool has_conditional_barrier(const clang::Stmt* body) {
  bool may_have_left = false;
  for (const clang::Stmt* statement : body->children()) {
    const auto* call = clang::dyn_cast<clang::CallExpr>(statement);
    const bool is_plain = call != nullptr && call->getDirectCallee() != nullptr &&
                          !call->getDirectCallee()->hasBody();
    if (has_barrier(statement) && (may_have_left || !is_plain)) return true;
    walk(statement, [&](const clang::Stmt* part) {
      may_have_left |= clang::isa<clang::ReturnStmt, clang::GotoStmt, clang::LabelStmt>(part);
    });
  }
  return false;
}

bool mark_joins(const clang::Stmt* body, std::string_view text, Edits& edits) {
  bool all_join = true;
  walk(body, [&](const clang::Stmt* statement) {
    all_join &= !clang::isa<clang::GotoStmt>(statement) || !has_barrier(body);
    if (!clang::isa<clang::CompoundStmt>(statement)) return;
    for (const clang::Stmt* child : statement->children()) {
      if (!clang::isa<clang::IfStmt, clang::ForStmt, clang::WhileStmt>(child) ||
          !has_barrier(child))
        continue;
      if (may_jump_out(child, /*is_in_loop=*/false)) {
        all_join = false;
      } else if (text[edits.offsets_of(child->getSourceRange()).second - 1] == '}') {
        // With no braces, it ends before its semicolon.
        edits.after(child->getSourceRange(), " ZCOPY_REJOIN;");
      }
    }
  });
  return all_join;
}

}  // namespace zcopy::instrument
