#include "instrument/origins.hpp"

#include <clang/AST/Stmt.h>

namespace zcopy::instrument {
namespace {

using clang::dyn_cast;

constexpr Origin kUnknownOrigin{Origin::Sort::kUnknown};
constexpr Origin kUncheckedOrigin{Origin::Sort::kUnchecked};

Origin joined(Origin a, Origin b) {
  if (a.sort == Origin::Sort::kNone) return b;
  return b.sort == Origin::Sort::kNone || a == b ? a : kUnknownOrigin;
}

const clang::VarDecl* variable_named(const clang::Expr* expression) {
  const auto* name = dyn_cast<clang::DeclRefExpr>(expression->IgnoreParens());
  return name != nullptr ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
}

}  // namespace

Space space_of(clang::QualType type) {
  switch (type.getAddressSpace()) {
    case clang::LangAS::opencl_global:
    case clang::LangAS::opencl_global_device:
    case clang::LangAS::opencl_global_host:
      return Space::kGlobal;
    case clang::LangAS::opencl_constant:
      return Space::kConstant;
    case clang::LangAS::opencl_local:
      return Space::kLocal;
    case clang::LangAS::opencl_generic:
      return Space::kGeneric;
    default:
      return Space::kPrivate;
  }
}

Space space_behind(clang::QualType type) {
  if (type->isImageType()) return Space::kImage;
  return type->isPointerType() ? space_of(type->getPointeeType()) : Space::kPrivate;
}

void walk(const clang::Stmt* statement, const std::function<void(const clang::Stmt*)>& visit) {
  if (statement == nullptr) return;
  visit(statement);
  for (const clang::Stmt* child : statement->children()) walk(child, visit);
}

void Origins::analyse(const clang::FunctionDecl* definition) {
  if (!held_.try_emplace(definition).second) return;
  for (const clang::ParmVarDecl* parameter : definition->parameters()) {
    held_[parameter] = space_behind(parameter->getType()) == Space::kPrivate
                           ? kUncheckedOrigin
                           : Origin{Origin::Sort::kVariable, parameter};
  }
  for (bool changed = true; std::exchange(changed, false);) {
    walk(definition->getBody(),
         [&](const clang::Stmt* statement) { changed |= follow(statement, definition); });
  }
}

bool Origins::follow(const clang::Stmt* statement, const clang::FunctionDecl* function) {
  bool changed = false;
  const auto add = [&](const clang::Decl* holder, Origin origin) {
    if (holder == nullptr) return;
    const Origin all = joined(held_[holder], origin);
    changed |= std::exchange(held_[holder], all) != all;
  };
  const auto give = [&](const clang::Decl* holder, const clang::Expr* value) {
    if (value != nullptr && value->getType()->isPointerType()) add(holder, of_pointer(value));
  };
  if (const auto* declarations = dyn_cast<clang::DeclStmt>(statement)) {
    for (const clang::Decl* declaration : declarations->decls()) {
      if (const auto* variable = dyn_cast<clang::VarDecl>(declaration))
        give(variable, variable->getInit());
    }
  } else if (const auto* binary = dyn_cast<clang::BinaryOperator>(statement)) {
    if (binary->getOpcode() == clang::BO_Assign)
      give(variable_named(binary->getLHS()), binary->getRHS());
  } else if (const auto* unary = dyn_cast<clang::UnaryOperator>(statement)) {
    // Anything may be stored through the address.
    if (unary->getOpcode() == clang::UO_AddrOf && unary->getSubExpr()->getType()->isPointerType())
      add(variable_named(unary->getSubExpr()), kUnknownOrigin);
  } else if (const auto* result = dyn_cast<clang::ReturnStmt>(statement)) {
    give(function, result->getRetValue());
  }
  return changed;
}

Origin Origins::held_by(const clang::Expr* lvalue) {
  const clang::VarDecl* variable = variable_named(lvalue);
  const bool is_followed = variable != nullptr && variable->hasLocalStorage() &&
                           space_of(variable->getType()) != Space::kLocal;
  return is_followed ? held_[variable] : kUnknownOrigin;
}

Origin Origins::of_cast(const clang::CastExpr* cast) {
  switch (cast->getCastKind()) {
    case clang::CK_ArrayToPointerDecay:
      return of_object(cast->getSubExpr());
    case clang::CK_LValueToRValue:
      return held_by(cast->getSubExpr());
    case clang::CK_NullToPointer:
      return {};
    case clang::CK_BitCast:
    case clang::CK_NoOp:
    case clang::CK_AddressSpaceConversion:
      return of_pointer(cast->getSubExpr());
    default:
      return kUnknownOrigin;
  }
}

Origin Origins::of_call(const clang::CallExpr* call) {
  const clang::FunctionDecl* callee = call->getDirectCallee();
  if (callee == nullptr) return kUnknownOrigin;
  const clang::FunctionDecl* definition = callee->getDefinition();
  if (definition == nullptr) {
    const bool converts = callee->getName().startswith("to_") && call->getNumArgs() == 1;
    return converts ? of_pointer(call->getArg(0)) : kUnknownOrigin;
  }
  analyse(definition);
  const Origin result = held_[definition];
  const auto* parameter = clang::dyn_cast_or_null<clang::ParmVarDecl>(result.variable);
  return parameter != nullptr ? of_pointer(call->getArg(parameter->getFunctionScopeIndex()))
                              : result;
}

Origin Origins::of_pointer(const clang::Expr* pointer) {
  pointer = pointer->IgnoreParens();
  if (space_behind(pointer->getType()) == Space::kPrivate &&
      !pointer->getType()->isVoidPointerType())
    return kUncheckedOrigin;
  if (const auto* cast = dyn_cast<clang::CastExpr>(pointer)) return of_cast(cast);
  if (const auto* call = dyn_cast<clang::CallExpr>(pointer)) return of_call(call);
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(pointer))
    return joined(of_pointer(choice->getTrueExpr()), of_pointer(choice->getFalseExpr()));
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(pointer)) {
    if (unary->getOpcode() == clang::UO_AddrOf) return of_object(unary->getSubExpr());
    if (unary->isIncrementDecrementOp()) return held_by(unary->getSubExpr());
  }
  if (const auto* binary = dyn_cast<clang::BinaryOperator>(pointer)) {
    if (binary->isCompoundAssignmentOp()) return held_by(binary->getLHS());
    const bool is_left = binary->isAdditiveOp() && binary->getLHS()->getType()->isPointerType();
    return of_pointer(is_left ? binary->getLHS() : binary->getRHS());
  }
  return kUnknownOrigin;
}

Origin Origins::of_object(const clang::Expr* lvalue) {
  lvalue = lvalue->IgnoreParens();
  const auto of_base = [&](const clang::Expr* base) {
    return base->getType()->isPointerType() ? of_pointer(base) : of_object(base);
  };
  if (const clang::VarDecl* variable = variable_named(lvalue)) {
    const Space space = space_of(variable->getType());
    if (variable->getDefinition() == nullptr || space == Space::kPrivate ||
        clang::isa<clang::ParmVarDecl>(variable))
      return kUncheckedOrigin;
    return {Origin::Sort::kVariable, variable->getDefinition()};
  }
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(lvalue))
    return of_base(element->getBase());
  if (const auto* member = dyn_cast<clang::MemberExpr>(lvalue)) return of_base(member->getBase());
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(lvalue))
    return of_base(unary->getSubExpr());
  // Literals and temporaries.
  return kUncheckedOrigin;
}

}  // namespace zcopy::instrument
