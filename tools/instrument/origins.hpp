// Which memory a pointer was derived from, as far as its function's source shows.
#pragma once

#include <clang/AST/Decl.h>
#include <clang/AST/Expr.h>

#include <functional>
#include <map>

#include "instrument/instrument.hpp"

namespace zcopy::instrument {

// The address space of an object of this type.
Space space_of(clang::QualType type);
// That of the memory which a pointer or an image of this type leads to. Otherwise, kPrivate.
Space space_behind(clang::QualType type);

// Calls `visit` for the statement and all within it, outermost first.
void walk(const clang::Stmt* statement, const std::function<void(const clang::Stmt*)>& visit);

struct Origin {
  enum class Sort { kNone, kUnchecked, kVariable, kUnknown };

  Sort sort = Sort::kNone;
  // What a parameter points to, or any other variable itself.
  const clang::VarDecl* variable = nullptr;

  bool operator==(const Origin&) const = default;
};

// The order of statements is ignored: a pointer that is given two origins has an unknown one.
class Origins {
 public:
  void analyse(const clang::FunctionDecl* definition);

  // For expressions of functions that have been analysed.
  Origin of_pointer(const clang::Expr* pointer);
  Origin of_object(const clang::Expr* lvalue);

 private:
  Origin held_by(const clang::Expr* lvalue);
  Origin of_cast(const clang::CastExpr* cast);
  Origin of_call(const clang::CallExpr* call);
  // Returns whether that changed anything.
  bool follow(const clang::Stmt* statement, const clang::FunctionDecl* function);

  // Of pointer variables, and of what functions return.
  std::map<const clang::Decl*, Origin> held_;
};

}  // namespace zcopy::instrument
