#include "instrument/rewriter.hpp"

#include <clang/AST/Attr.h>
#include <clang/AST/TypeLoc.h>
#include <clang/Basic/SourceManager.h>

#include <algorithm>
#include <bit>
#include <regex>

#include "common/text.hpp"
#include "instrument/accesses.hpp"
#include "instrument/barriers.hpp"
#include "instrument/embedded.hpp"
#include "instrument/record.hpp"

namespace zcopy::instrument {
namespace {

using Function = const clang::FunctionDecl*;
using tools::text;

std::string place_of(const Flat& flat, unsigned line) {
  if (line == 0 || line > flat.lines.size()) return "";
  return text(flat.lines[line - 1].file, ':', flat.lines[line - 1].number, ": ");
}

std::vector<Function> definitions_in(const clang::ASTContext& context) {
  std::vector<Function> found;
  for (const clang::Decl* declaration : context.getTranslationUnitDecl()->decls()) {
    const auto* function = clang::dyn_cast<clang::FunctionDecl>(declaration);
    if (function != nullptr && function->doesThisDeclarationHaveABody() &&
        function->getBody() != nullptr &&
        context.getSourceManager().isInMainFile(function->getLocation()))
      found.push_back(function);
  }
  return found;
}

// Each function comes after those that it calls.
void add_with_callees(Function function, std::set<Function>& seen, std::vector<Function>& all) {
  if (function == nullptr || !seen.insert(function).second) return;
  walk(function->getBody(), [&](const clang::Stmt* statement) {
    const auto* call = clang::dyn_cast<clang::CallExpr>(statement);
    if (call != nullptr && call->getDirectCallee() != nullptr)
      add_with_callees(call->getDirectCallee()->getDefinition(), seen, all);
  });
  all.push_back(function);
}

class Rewriter {
 public:
  Rewriter(const clang::ASTContext& context, const Flat& flat, Function kernel)
      : context_(context),
        flat_(flat),
        kernel_(kernel),
        edits_(context),
        accesses_(context, flat, kernel, origins_, edits_, result_) {}

  Kernel run(const std::vector<Diagnostic>& errors) {
    std::set<Function> used;
    std::vector<Function> functions;
    add_with_callees(kernel_, used, functions);
    if (const Diagnostic* error = drop_unused(used, errors))
      return refused(place_of(flat_, error->offset ? error->line : 0) + error->message);

    std::set<Function> stateful;
    for (const Function function : functions) {
      paths_join_ &= mark_joins(function->getBody(), flat_.text, edits_);
      if (function == kernel_) redirect_returns();
      const bool needs_state = accesses_.rewrite(function, stateful);
      if (function == kernel_) continue;
      demote(function);
      if (!needs_state) continue;
      stateful.insert(function);
      pass_state_to(function);
    }
    if (accesses_.regions().size() + 2 >= 1U << kRegionBits ||
        result_.sites.size() >= 1U << kSiteBits)
      throw Refusal{kernel_->getLocation(), "it has too many accesses"};
    describe();
    for (const Function function : functions) open_variables(function);
    frame_kernel();
    result_.text = text(settings(), kRuntimeText, accesses_.macros(), edits_.apply(flat_.text),
                        '\n', constants_opener());
    return result_;
  }

  static Kernel refused(const std::string& error) {
    Kernel kernel;
    kernel.refusal = "Clang rejects it: " + error;
    return kernel;
  }

 private:
  // Returns the first error that is left.
  const Diagnostic* drop_unused(const std::set<Function>& used,
                                const std::vector<Diagnostic>& errors) {
    std::vector<std::pair<unsigned, unsigned>> dropped;
    for (const Function function : definitions_in(context_)) {
      if (used.contains(function)) continue;
      dropped.push_back(edits_.offsets_of(function->getBody()->getSourceRange()));
      edits_.replace(function->getBody()->getSourceRange(), ";");
    }
    const auto left = std::ranges::find_if(errors, [&](const Diagnostic& error) {
      return !error.offset || std::ranges::none_of(dropped, [&](auto body) {
        return body.first <= *error.offset && *error.offset < body.second;
      });
    });
    return left != errors.end() ? &*left : nullptr;
  }

  void add_parameters(Function definition, const std::string& parameters) {
    for (const Function function : definition->redecls()) {
      const clang::FunctionTypeLoc type = function->getFunctionTypeLoc();
      if (type.isNull()) throw Refusal{function->getLocation(), "a typedef declares a function"};
      if (function->param_empty()) {
        edits_.replace(type.getParensRange(), '(' + parameters + ')');
      } else {
        edits_.before(type.getRParenLoc(), ", " + parameters);
      }
    }
  }

  // A kernel that another calls becomes a plain function, which may take private pointers.
  void demote(Function definition) {
    for (const Function function : definition->redecls()) {
      const auto* keyword = function->getAttr<clang::OpenCLKernelAttr>();
      if (keyword != nullptr && !keyword->isInherited()) edits_.replace(keyword->getLocation(), "");
    }
  }

  void pass_state_to(Function helper) {
    std::string parameters = "ZCOPY_STATE";
    for (const clang::ParmVarDecl* parameter : helper->parameters()) {
      if (space_behind(parameter->getType()) != Space::kPrivate)
        parameters += ", int " + index_parameter(parameter);
    }
    add_parameters(helper, parameters);
    // A call that is left would keep the whole state out of registers.
    if (!helper->hasAttr<clang::NoInlineAttr>())
      edits_.before(helper->getTypeSpecStartLoc(), "__attribute__((always_inline)) ");
  }

  void redirect_returns() {
    walk(kernel_->getBody(), [&](const clang::Stmt* statement) {
      const auto* result = clang::dyn_cast<clang::ReturnStmt>(statement);
      if (result == nullptr) return;
      if (result->getRetValue() != nullptr)
        throw Refusal{result->getReturnLoc(), "it returns an expression"};
      edits_.replace(result->getReturnLoc(), "goto zcopy_end");
    });
  }

  static Space region_space(const clang::VarDecl* variable) {
    return clang::isa<clang::ParmVarDecl>(variable) ? space_behind(variable->getType())
                                                    : space_of(variable->getType());
  }

  // As two arguments: in its own space, and as a generic pointer sees it.
  static std::string addresses_of(const clang::VarDecl* variable) {
    const Space space = region_space(variable);
    if (space == Space::kImage || variable->getName().empty()) return "0, 0";
    const std::string pointer =
        (clang::isa<clang::ParmVarDecl>(variable) ? "" : "&") + variable->getNameAsString();
    return text("(size_t)", pointer, ", ",
                space == Space::kConstant ? "0" : "ZCOPY_GENERIC_ADDRESS(" + pointer + ')');
  }

  // Statements that open the regions of the variables which `picks` takes.
  std::string openings(const std::function<bool(const clang::VarDecl*)>& picks) const {
    std::string statements;
    for (size_t index = 0; const clang::VarDecl* variable : accesses_.regions()) {
      if (picks(variable)) {
        statements += text(" zcopy_open(zcopy, ", index, ", ", addresses_of(variable), ", sizeof ",
                           variable->getNameAsString(), ");");
      }
      ++index;
    }
    return statements;
  }

  void open_variables(Function function) {
    walk(function->getBody(), [&](const clang::Stmt* statement) {
      const auto* declarations = clang::dyn_cast<clang::DeclStmt>(statement);
      if (declarations == nullptr) return;
      const std::string statements = openings([&](const clang::VarDecl* variable) {
        return llvm::is_contained(declarations->decls(), variable);
      });
      if (!statements.empty()) edits_.after(declarations->getEndLoc(), statements);
    });
  }

  std::string constants_opener() const {
    return text("ZCOPY_FUNCTION void zcopy_open_constants(ZCOPY_STATE) {",
                openings([](const clang::VarDecl* variable) { return variable->isFileVarDecl(); }),
                " }\n");
  }

  void frame_kernel() {
    add_parameters(kernel_, "__global zcopy_record* restrict zcopy_launch");
    std::string start =
        " zcopy_state zcopy_own; ZCOPY_STATE = &zcopy_own; zcopy_start(zcopy, zcopy_launch);";
    std::string end = "zcopy_end: zcopy_before_closing(zcopy);";
    if (const size_t bytes = accesses_.sink_bytes(Space::kLocal); bytes > 0) {
      start += text(" __local char zcopy_sink[", bytes, "] __attribute__((aligned(",
                    std::min(std::bit_floor(bytes), kSinkAlignment),
                    "))); zcopy->local_sink = zcopy_sink;");
    }
    for (size_t index = 0; const clang::VarDecl* variable : accesses_.regions()) {
      if (clang::isa<clang::ParmVarDecl>(variable)) {
        start += text(" zcopy_open_argument(zcopy, ", index, ", ", addresses_of(variable), ");");
        if (region_space(variable) != Space::kLocal)
          end += text(" zcopy_close(zcopy, ", index, ");");
      } else {
        start += text(" zcopy_open(zcopy, ", index, ", 0, 0, 0);");
      }
      ++index;
    }
    const auto* body = clang::cast<clang::CompoundStmt>(kernel_->getBody());
    edits_.after(body->getLBracLoc(), start + " zcopy_open_constants(zcopy);");
    edits_.before(body->getRBracLoc(), end);
  }

  Parameter parameter_of(const clang::ParmVarDecl* parameter) const {
    static const std::regex kNoise(
        R"(__(private|global|constant|local|read_only|write_only|read_write) ?|restrict| (?=\*))");
    const clang::QualType type = parameter->getType().getUnqualifiedType();
    const Space space = space_behind(type);
    const bool has_size = type->isPointerType() && !type->getPointeeType()->isIncompleteType();
    const int access = accesses_.access_to(parameter);
    return {text(std::regex_replace(type.getAsString(context_.getPrintingPolicy()), kNoise, ""),
                 ' ', parameter->getNameAsString()),
            space,
            has_size ? static_cast<size_t>(
                           context_.getTypeAlignInChars(type->getPointeeType()).getQuantity())
                     : 1,
            (access & kReads) != 0, (access & kWrites) != 0 && space != Space::kConstant};
  }

  void describe() {
    for (const clang::ParmVarDecl* parameter : kernel_->parameters())
      result_.parameters.push_back(parameter_of(parameter));
    for (const clang::VarDecl* variable : accesses_.regions()) {
      Region& region = result_.regions.emplace_back(Region{-1, variable->getNameAsString()});
      if (const auto* parameter = clang::dyn_cast<clang::ParmVarDecl>(variable)) {
        region.parameter = static_cast<int>(parameter->getFunctionScopeIndex());
      } else {
        region.bytes = context_.getTypeSizeInChars(variable->getType()).getQuantity();
      }
    }
    size_t most = 1;
    for (const Space space : {Space::kGlobal, Space::kConstant, Space::kGeneric})
      most = std::max(most, accesses_.sink_bytes(space));
    result_.sink_bytes = llvm::alignTo(most, kSinkAlignment);
    result_.may_escape &= accesses_.searches();
  }

  // The macros that runtime.cl needs.
  std::string settings() const {
    std::string macros, each;
    const auto define = [&](const std::string& name, auto value) {
      macros += text("#define ", name, ' ', value, '\n');
    };
    for (const Space space : {Space::kGlobal, Space::kConstant, Space::kLocal, Space::kGeneric})
      define(macro_of(space), static_cast<int>(space));
    for (size_t index = 0; const clang::VarDecl* variable : accesses_.regions()) {
      if (const Space space = region_space(variable); space != Space::kImage)
        each += text(" each(", index, ", ", macro_of(space), ')');
      ++index;
    }
    define("ZCOPY_EACH_REGION(each)", each);
    define("ZCOPY_UNKNOWN", "(-1)");
    define("ZCOPY_UNCHECKED", "(-2)");
    define("ZCOPY_SITE_BITS", kSiteBits);
    define("ZCOPY_REGION_BITS", kRegionBits);
    define("ZCOPY_STRIPES", kStripes);
    define("ZCOPY_SINK_BYTES", result_.sink_bytes);
    define("ZCOPY_SITES", result_.sites.size());
    define("ZCOPY_REGIONS", result_.regions.size() + 1);
    define("ZCOPY_BOUNDS", bounds_count(result_));
    define("ZCOPY_HAS_CONDITIONAL_BARRIER", has_conditional_barrier(kernel_->getBody()));
    define("ZCOPY_PATHS_JOIN", paths_join_);
    define("ZCOPY_SEARCHES", accesses_.searches());
    define("ZCOPY_MAY_ESCAPE", result_.may_escape);
    define("ZCOPY_USES_CONSTANT", accesses_.sink_bytes(Space::kConstant) > 0);
    define("ZCOPY_USES_GENERIC", accesses_.sink_bytes(Space::kGeneric) > 0);
    return macros;
  }

  const clang::ASTContext& context_;
  const Flat& flat_;
  Function kernel_;
  Kernel result_;
  bool paths_join_ = true;
  Origins origins_;
  Edits edits_;
  Accesses accesses_;
};

}  // namespace

Kernel rewrite(const clang::ASTContext& context, const Flat& flat, const std::string& kernel,
               const std::vector<Diagnostic>& errors) {
  const std::vector<Function> functions = definitions_in(context);
  const auto found = std::ranges::find_if(functions, [&](Function function) {
    return function->hasAttr<clang::OpenCLKernelAttr>() && function->getNameAsString() == kernel;
  });
  if (found == functions.end()) {
    return Rewriter::refused(errors.empty() ? "it finds no such kernel"
                                            : place_of(flat, errors[0].line) + errors[0].message);
  }
  try {
    return Rewriter(context, flat, *found).run(errors);
  } catch (const Refusal& refusal) {
    Kernel refused;
    refused.refusal =
        place_of(flat, context.getSourceManager().getExpansionLineNumber(refusal.place)) +
        refusal.reason;
    return refused;
  }
}

}  // namespace zcopy::instrument
