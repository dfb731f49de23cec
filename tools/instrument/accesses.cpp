#include "instrument/accesses.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>

#include <algorithm>
#include <array>

#include "common/text.hpp"

namespace zcopy::instrument {
namespace {

using clang::dyn_cast;
using clang::isa;
using tools::text;

constexpr size_t kLargestSubGroup = 128;

const char* word_of(Space space) {
  constexpr std::array kWords{"global", "constant", "local", "generic"};
  return kWords.at(static_cast<size_t>(space));
}

// The pointer as it was before it was converted to a built-in function's parameter.
const clang::Expr* as_written(const clang::Expr* pointer) {
  const auto* cast = dyn_cast<clang::ImplicitCastExpr>(pointer);
  const bool converts =
      cast != nullptr &&
      (cast->getCastKind() == clang::CK_NoOp || cast->getCastKind() == clang::CK_BitCast ||
       cast->getCastKind() == clang::CK_AddressSpaceConversion);
  return converts && cast->getSubExpr()->getType()->isPointerType() ? as_written(cast->getSubExpr())
                                                                    : pointer;
}

// The object or pointer of which this is a member, an element or some components, or null.
const clang::Expr* whole_of(const clang::Expr* lvalue) {
  if (const auto* member = dyn_cast<clang::MemberExpr>(lvalue)) return member->getBase();
  if (const auto* part = dyn_cast<clang::ExtVectorElementExpr>(lvalue)) return part->getBase();
  const auto* element = dyn_cast<clang::ArraySubscriptExpr>(lvalue);
  return element != nullptr ? element->getBase() : nullptr;
}

// Whether it is a variable or a member of one, and so cannot be out of bounds.
bool is_named(const clang::Expr* lvalue) {
  lvalue = lvalue->IgnoreParens();
  const auto* member = dyn_cast<clang::MemberExpr>(lvalue);
  return member != nullptr ? !member->isArrow() && is_named(member->getBase())
                           : isa<clang::DeclRefExpr>(lvalue);
}

// Whether it lies in a packed structure, and so may be less aligned than its type.
bool is_packed(const clang::Expr* lvalue) {
  for (; lvalue != nullptr; lvalue = whole_of(lvalue)) {
    lvalue = lvalue->IgnoreParenImpCasts();
    const auto* member = dyn_cast<clang::MemberExpr>(lvalue);
    if (member == nullptr) continue;
    const clang::RecordDecl* record =
        clang::cast<clang::FieldDecl>(member->getMemberDecl())->getParent();
    if (member->getMemberDecl()->hasAttr<clang::PackedAttr>() ||
        record->hasAttr<clang::PackedAttr>() || record->hasAttr<clang::MaxFieldAlignmentAttr>())
      return true;
  }
  return false;
}

bool holds_pointer(clang::QualType type) {
  const clang::RecordDecl* record = type->getBaseElementTypeUnsafe()->getAsRecordDecl();
  if (record == nullptr) return type->getBaseElementTypeUnsafe()->isPointerType();
  return llvm::any_of(record->fields(), [](const clang::FieldDecl* field) {
    return holds_pointer(field->getType());
  });
}

// Whether the cast may give a pointer that was not derived from any region.
bool gives_foreign_pointer(const clang::CastExpr* cast) {
  const clang::Expr* from = cast->getSubExpr()->IgnoreParens();
  switch (cast->getCastKind()) {
    case clang::CK_IntegralToPointer:
      return true;
    case clang::CK_ArrayToPointerDecay:
      return isa<clang::StringLiteral>(from);
    // Intel's to_private takes any pointer for a private one, and so does to_global.
    case clang::CK_AddressSpaceConversion:
      return space_behind(from->getType()) == Space::kPrivate;
    case clang::CK_LValueToRValue: {
      const auto* member = dyn_cast<clang::MemberExpr>(from);
      const bool is_in_union =
          member != nullptr &&
          clang::cast<clang::FieldDecl>(member->getMemberDecl())->getParent()->isUnion();
      return holds_pointer(from->getType()) &&
             (is_in_union || space_of(from->getType()) != Space::kPrivate);
    }
    default:
      return false;
  }
}

// Components have no address. They are accessed through their vector.
struct Components {
  const clang::Expr* vector;  // An object, or a pointer to one. It may also be no vector at all.
  std::vector<uint32_t> indices;  // Empty for all of it.
};

Components components_of(const clang::Expr* lvalue) {
  lvalue = lvalue->IgnoreParens();
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(lvalue);
      element != nullptr && element->getBase()->getType()->isVectorType())
    return components_of(element->getBase());
  const auto* part = dyn_cast<clang::ExtVectorElementExpr>(lvalue);
  if (part == nullptr) return {lvalue, {}};
  llvm::SmallVector<uint32_t> chosen;
  part->getEncodedElementAccess(chosen);
  Components whole =
      part->isArrow() ? Components{part->getBase(), {}} : components_of(part->getBase());
  for (uint32_t& index : chosen) {
    if (index < whole.indices.size()) index = whole.indices[index];
  }
  return {whole.vector, {chosen.begin(), chosen.end()}};
}

}  // namespace

std::string macro_of(Space space) { return "ZCOPY_" + llvm::StringRef(word_of(space)).upper(); }

std::string index_parameter(const clang::ParmVarDecl* parameter) {
  return text("zcopy_index_", parameter->getFunctionScopeIndex());
}

Accesses::Accesses(const clang::ASTContext& context, const Flat& flat,
                   const clang::FunctionDecl* kernel, Origins& origins, Edits& edits,
                   Kernel& result)
    : context_(context),
      flat_(flat),
      kernel_(kernel),
      origins_(origins),
      edits_(edits),
      result_(result) {
  for (const clang::ParmVarDecl* parameter : kernel->parameters()) {
    if (space_behind(parameter->getType()) != Space::kPrivate) regions_.push_back(parameter);
    result_.may_escape |=
        parameter->getType()->isRecordType() && holds_pointer(parameter->getType());
  }
}

bool Accesses::rewrite(const clang::FunctionDecl* function,
                       const std::set<const clang::FunctionDecl*>& stateful) {
  origins_.analyse(function);
  stateful_ = &stateful;
  needs_state_ = false;
  visit(function->getBody());
  return needs_state_;
}

int Accesses::access_to(const clang::ParmVarDecl* parameter) const {
  const auto of = [&](const clang::VarDecl* key) {
    return access_.contains(key) ? access_.at(key) : 0;
  };
  return of(parameter) | (parameter->getType()->isPointerType() ? of(nullptr) : 0);
}

size_t Accesses::sink_bytes(Space space) const {
  return sink_bytes_.contains(space) ? sink_bytes_.at(space) : 0;
}

size_t Accesses::size_of(clang::QualType type) const {
  return context_.getTypeSizeInChars(type).getQuantity();
}

size_t Accesses::alignment_of(clang::QualType type) const {
  return context_.getTypeAlignInChars(type).getQuantity();
}

std::string Accesses::spelling_of(clang::QualType type) const {
  return type.getAsString(context_.getPrintingPolicy());
}

std::string Accesses::index_of(Origin origin, int access) {
  needs_state_ = true;
  if (origin.sort == Origin::Sort::kUnchecked) return "ZCOPY_UNCHECKED";
  access_[origin.variable] |= access;
  if (origin.sort != Origin::Sort::kVariable) {
    searches_ = true;
    return "ZCOPY_UNKNOWN";
  }
  const auto* parameter = dyn_cast<clang::ParmVarDecl>(origin.variable);
  if (parameter != nullptr && parameter->getDeclContext() != kernel_)
    return index_parameter(parameter);
  return text(add_region(origin.variable));
}

size_t Accesses::add_region(const clang::VarDecl* variable) {
  if (std::ranges::count(regions_, variable) == 0) regions_.push_back(variable);
  return std::ranges::find(regions_, variable) - regions_.begin();
}

size_t Accesses::add_site(const clang::Expr* place, size_t bytes, size_t alignment, Access access) {
  const Line& line =
      flat_.lines.at(context_.getSourceManager().getExpansionLineNumber(place->getExprLoc()) - 1);
  result_.sites.push_back(
      {line.file, line.number, line.code, bytes, alignment, (access & kWrites) != 0});
  return result_.sites.size();
}

std::string Accesses::guard(Space space, Origin origin, size_t site, Access access,
                            const Reach& reach) {
  sink_bytes_[space] = std::max(sink_bytes_[space], reach.sink_bytes);
  return text("zcopy_", word_of(space), "(zcopy, ", index_of(origin, access), ", ", site, ", ",
              access, ", ", reach.skip, ", ", reach.bytes, ", (__", word_of(space), " char*)");
}

void Accesses::visit_children(const clang::Stmt* statement) {
  for (const clang::Stmt* child : statement->children()) visit(child);
}

// A pointer of unknown origin may lead to any variable whose address is taken. It may also lead to
// no region at all, if the kernel gets pointers from elsewhere.
void Accesses::note_pointer_sources(const clang::Stmt* statement) {
  if (const auto* cast = dyn_cast<clang::CastExpr>(statement))
    result_.may_escape |= gives_foreign_pointer(cast);
  const auto* pointer = dyn_cast<clang::Expr>(statement);
  if (pointer == nullptr || !pointer->getType()->isPointerType()) return;
  const clang::VarDecl* variable = origins_.of_pointer(pointer).variable;
  if (variable != nullptr && !isa<clang::ParmVarDecl>(variable)) add_region(variable);
}

void Accesses::visit(const clang::Stmt* statement) {
  // Clang's tree shares some nodes, and sizeof does not evaluate its operand.
  if (statement == nullptr || isa<clang::UnaryExprOrTypeTraitExpr>(statement) ||
      !visited_.insert(statement).second)
    return;
  note_pointer_sources(statement);
  if (isa<clang::BlockExpr>(statement)) throw Refusal{statement->getBeginLoc(), "it has a block"};
  if (const auto* assembly = dyn_cast<clang::AsmStmt>(statement)) {
    for (const clang::Expr* operand : assembly->inputs()) {
      if (operand->getType()->isPointerType())
        throw Refusal{operand->getExprLoc(), "it gives a pointer to inline assembly"};
    }
  } else if (const auto* name = dyn_cast<clang::DeclRefExpr>(statement)) {
    const clang::QualType type = name->getDecl()->getType();
    // The program's other kernels would not see this one's copy of it.
    if (isa<clang::VarDecl>(name->getDecl()) && space_of(type) == Space::kGlobal &&
        !isa<clang::ParmVarDecl>(name->getDecl()) && !type.isConstant(context_))
      throw Refusal{name->getExprLoc(), "it uses a variable at program scope"};
  } else if (const auto* call = dyn_cast<clang::CallExpr>(statement)) {
    return visit_call(call);
  } else if (const auto* cast = dyn_cast<clang::ImplicitCastExpr>(statement)) {
    if (cast->getCastKind() == clang::CK_LValueToRValue)
      return visit_access(cast->getSubExpr(), kReads);
  } else if (const auto* unary = dyn_cast<clang::UnaryOperator>(statement)) {
    if (unary->isIncrementDecrementOp()) return visit_access(unary->getSubExpr(), kUpdates);
  } else if (const auto* binary = dyn_cast<clang::BinaryOperator>(statement)) {
    if (binary->isAssignmentOp()) {
      visit_access(binary->getLHS(), binary->isCompoundAssignmentOp() ? kUpdates : kWrites);
      return visit(binary->getRHS());
    }
  }
  visit_children(statement);
}

void Accesses::visit_access(const clang::Expr* lvalue, Access access) {
  const auto [object, indices] = components_of(lvalue);
  const bool is_pointer = !object->isLValue() && object->getType()->isPointerType();
  const clang::QualType type = is_pointer ? object->getType()->getPointeeType() : object->getType();
  const Space space = space_of(type);
  if (space == Space::kPrivate || (!is_pointer && (!object->isLValue() || is_named(object))))
    return visit(lvalue);
  const Origin origin = is_pointer ? origins_.of_pointer(object) : origins_.of_object(object);
  if (origin.sort == Origin::Sort::kUnchecked) return visit(lvalue);

  size_t skip = 0, bytes = size_of(type);
  if (const auto* vector = type->getAs<clang::VectorType>()) {
    const size_t element = size_of(vector->getElementType());
    // A vector of three has the size of four, and the fourth need not be there.
    const size_t end = indices.empty() ? vector->getNumElements() : std::ranges::max(indices) + 1;
    skip = indices.empty() ? 0 : std::ranges::min(indices) * element;
    bytes = end * element - skip;
  }
  const bool packed = is_packed(object);
  const size_t site =
      add_site(lvalue, bytes, packed || !indices.empty() ? 1 : alignment_of(type), access);
  const std::string call = guard(space, origin, site, access, {skip, text(bytes), size_of(type)});
  std::string start = text("((", spelling_of(context_.getPointerType(type)), ")", call);
  std::string end = ")))";
  if (packed && !is_pointer) {
    const char* qualifier = type.isVolatileQualified() ? "volatile " : "";
    start = text("(((", qualifier, "__", word_of(space), " struct __attribute__((packed)) { ",
                 spelling_of(type.getUnqualifiedType()), " value; }*)", call, "&(");
    end += "->value)";
  } else if (!is_pointer) {
    start = "(*" + start + "&(";
    end += ")";
  } else {
    start += "(";
  }
  edits_.before(object->getSourceRange(), start);
  visit(object);
  edits_.after(object->getSourceRange(), end);
  visit(lvalue);
}

void Accesses::visit_call(const clang::CallExpr* call) {
  const clang::FunctionDecl* callee = call->getDirectCallee();
  if (callee == nullptr) throw Refusal{call->getExprLoc(), "it calls a block"};
  if (const clang::FunctionDecl* helper = callee->getDefinition())
    return visit_helper_call(call, helper);

  const std::string name = callee->getNameAsString();
  result_.synchronises |= synchronises(name);
  if (call->getNumArgs() > 0 && call->getArg(0)->getType()->isImageType() &&
      !name.starts_with("get_"))
    return visit_image_call(call, name.find("write") != std::string::npos ? kWrites : kReads);
  const bool has_pointers =
      std::ranges::any_of(call->arguments(), [&](const clang::Expr* argument) {
        return argument->getType()->isPointerType() &&
               space_behind(as_written(argument)->getType()) != Space::kPrivate;
      });
  if (!has_pointers) return visit_children(call);
  const std::optional<Builtin> builtin = builtin_named(name);
  if (!builtin) throw Refusal{call->getExprLoc(), text("it gives a pointer to ", name)};
  if (builtin->shape == Builtin::Shape::kHarmless) {
    // No kernel reads printf's strings itself.
    for (const clang::Expr* argument : call->arguments()) {
      if (!isa<clang::StringLiteral>(argument->IgnoreParenCasts())) visit(argument);
    }
    return;
  }

  // The call becomes one of a macro, which can put the arguments in any order.
  const std::string arguments = builtin->shape == Builtin::Shape::kCopy
                                    ? guarded_copy(call)
                                    : guarded_arguments(call, *builtin);
  const std::string macro = text("zcopy_call_", edits_.offsets_of(call->getSourceRange()).first);
  macros_ += text("#define ", macro, '(');
  for (unsigned i = 0; i < call->getNumArgs(); ++i) macros_ += text(i > 0 ? ", " : "", "zcopy_", i);
  macros_ += text(") ", name, '(', arguments, ")\n");
  edits_.replace(call->getCallee()->getSourceRange(), macro);
  for (const clang::Expr* argument : call->arguments()) {
    // The preprocessor would split one at a comma within braces.
    edits_.before(argument->getSourceRange(), "(");
    visit(argument);
    edits_.after(argument->getSourceRange(), ")");
  }
}

void Accesses::visit_helper_call(const clang::CallExpr* call, const clang::FunctionDecl* helper) {
  if (!stateful_->contains(helper)) return visit_children(call);
  needs_state_ = true;
  std::string hidden = call->getNumArgs() > 0 ? ", zcopy" : "zcopy";
  for (const clang::ParmVarDecl* parameter : helper->parameters()) {
    if (space_behind(parameter->getType()) == Space::kPrivate) continue;
    const Origin origin = origins_.of_pointer(call->getArg(parameter->getFunctionScopeIndex()));
    hidden += ", " + index_of(origin, access_[parameter]);
  }
  visit_children(call);
  edits_.before(call->getRParenLoc(), hidden);
}

// An image is a region of one byte, so the record tells whether it was read or written at all.
void Accesses::visit_image_call(const clang::CallExpr* call, Access access) {
  const Origin origin = origins_.of_pointer(call->getArg(0));
  if (origin.sort != Origin::Sort::kVariable) return visit_children(call);
  edits_.before(call->getSourceRange(),
                text("(zcopy_note(zcopy, ", index_of(origin, access), ", 0, 1, ",
                     add_site(call, 1, 1, access), ", ", access, "), "));
  visit_children(call);
  edits_.after(call->getSourceRange(), ")");
}

std::string Accesses::guarded_arguments(const clang::CallExpr* call, const Builtin& builtin) {
  std::vector<std::string> arguments;
  Access access = builtin.access;
  for (unsigned i = 0; i < call->getNumArgs(); ++i) {
    std::string& argument = arguments.emplace_back(text("(zcopy_", i, ')'));
    if (!call->getArg(i)->getType()->isPointerType()) continue;
    const clang::Expr* pointer = as_written(call->getArg(i));
    const Access own_access = std::exchange(access, kUpdates);
    const Space space = space_behind(pointer->getType());
    if (space == Space::kPrivate) continue;

    const clang::QualType element = call->getArg(i)->getType()->getPointeeType();
    size_t bytes = size_of(element) * builtin.width;
    Reach reach{0, text(bytes), size_of(element) * builtin.stride};
    if (builtin.shape == Builtin::Shape::kVector) {
      argument += text(" + (size_t)", std::exchange(arguments.at(i - 1), "0"), " * ",
                       size_of(element) * builtin.stride);
    } else if (builtin.shape == Builtin::Shape::kBlock) {
      bytes = size_of(own_access == kReads ? call->getType() : call->getArg(1)->getType());
      reach = {0, text(bytes, " * get_sub_group_size()"), bytes * kLargestSubGroup};
    }
    const size_t site = add_site(call, bytes, alignment_of(element), own_access);
    argument =
        text('(', spelling_of(pointer->getType().getUnqualifiedType()), ')',
             guard(space, origins_.of_pointer(pointer), site, own_access, reach), argument, ')');
  }
  return llvm::join(arguments, ", ");
}

// A copy that would stray copies nothing.
std::string Accesses::guarded_copy(const clang::CallExpr* call) {
  const bool is_strided = call->getNumArgs() == 5;
  for (unsigned i = 0; i + 1 < call->getNumArgs(); ++i) {
    if (call->getArg(i)->HasSideEffects(context_))
      throw Refusal{call->getExprLoc(), "an argument of an asynchronous copy has side effects"};
  }
  std::array<std::string, 2> sides;
  for (const unsigned i : {0, 1}) {
    const clang::Expr* pointer = call->getArg(i);
    const clang::QualType element = pointer->getType()->getPointeeType();
    const Space space = space_of(element);
    const Access access = i == 0 ? kWrites : kReads;
    sides.at(i) =
        text("zcopy_admit_copy(zcopy, ", index_of(origins_.of_pointer(pointer), access), ", ",
             macro_of(space), ", (size_t)(zcopy_", i, "), ", size_of(element), ", zcopy_2, ",
             is_strided && space == Space::kGlobal ? "zcopy_3, " : "1, ",
             add_site(call, size_of(element), alignment_of(element), access), ", ", access, ')');
  }
  return text("zcopy_0, zcopy_1, ", sides[0], " & ", sides[1], " ? (zcopy_2) : 0, zcopy_3",
              is_strided ? ", zcopy_4" : "");
}

}  // namespace zcopy::instrument
