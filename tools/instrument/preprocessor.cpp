#include "instrument/preprocessor.hpp"

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/Preprocessor.h>

#include <filesystem>
#include <regex>
#include <set>

#include "common/text.hpp"
#include "instrument/frontend.hpp"
#include "instrument/options.hpp"

namespace zcopy::instrument {
namespace {

constexpr const char* kDriversMacros = "/zcopy/driver.h";
constexpr const char* kUnitFile = "/zcopy/unit.cl";
constexpr size_t kLongestCode = 160;

constexpr const char* kAssumptionsStart = R"(#define ZCOPY_JOIN(a, b) a##b
#define ZCOPY_SHOW(a, b) ZCOPY_JOIN(a, b) zcopy_shown;
)";

std::string path_of(const std::string& folder, llvm::StringRef file) {
  return (std::filesystem::path(folder) / file.str()).lexically_normal();
}

// Follows which macros the program's conditions depend on, and which files it reads.
class Observer : public clang::PPCallbacks {
 public:
  Observer(clang::Preprocessor& preprocessor, const Source& source, Flat& flat)
      : preprocessor_(preprocessor),
        sources_(preprocessor.getSourceManager()),
        folder_(source.folder),
        flat_(flat) {}

  void FileChanged(clang::SourceLocation place, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind /*kind*/, clang::FileID /*before*/) override {
    const std::string name = sources_.getFilename(place).str();
    if (reason != EnterFile || name.empty() || name.starts_with("/zcopy/")) return;
    flat_.files[path_of(folder_, name)] = sources_.getBufferData(sources_.getFileID(place));
  }

  void MacroDefined(const clang::Token& name, const clang::MacroDirective* /*macro*/) override {
    // A disabled macro is defined, and is not expanded. The limits of integers are the same
    // anywhere.
    static const std::regex kLimit("[SU]?(CHAR|SHRT|INT|LONG)_(MIN|MAX)");
    if (sources_.getFilename(name.getLocation()) == kBaseHeader &&
        !std::regex_match(name.getIdentifierInfo()->getNameStart(), kLimit))
      preprocessor_.getMacroInfo(name.getIdentifierInfo())->DisableMacro();
    note_change(name);
  }
  void MacroUndefined(const clang::Token& name, const clang::MacroDefinition& /*macro*/,
                      const clang::MacroDirective* /*directive*/) override {
    note_change(name);
  }

  void MacroExpands(const clang::Token& token, const clang::MacroDefinition& macro,
                    clang::SourceRange /*range*/, const clang::MacroArgs* /*arguments*/) override {
    const Name name = token.getIdentifierInfo();
    const clang::MacroInfo* info = macro.getMacroInfo();
    const llvm::StringRef word = name->getName();
    if (is_programs(token.getLocation()) && info->isBuiltinMacro() && word.startswith("__has_") &&
        !word.startswith("__has_include"))
      flat_.error = "only the driver can answer its " + word.str();
    if (is_programs(token.getLocation()) && !own_.contains(name) && info->getNumTokens() == 1 &&
        llvm::all_of(preprocessor_.getSpelling(info->tokens()[0]), llvm::isDigit))
      assume_value(name->getName(), info);
  }
  void Defined(const clang::Token& name, const clang::MacroDefinition& /*macro*/,
               clang::SourceRange /*range*/) override {
    assume_defined(name);
  }
  void Ifdef(clang::SourceLocation /*place*/, const clang::Token& name,
             const clang::MacroDefinition& /*macro*/) override {
    assume_defined(name);
  }
  void Ifndef(clang::SourceLocation /*place*/, const clang::Token& name,
              const clang::MacroDefinition& /*macro*/) override {
    assume_defined(name);
  }
  void If(clang::SourceLocation place, clang::SourceRange /*condition*/,
          ConditionValueKind /*value*/) override {
    assume_values(place);
  }
  void Elif(clang::SourceLocation place, clang::SourceRange /*condition*/, ConditionValueKind value,
            clang::SourceLocation /*start*/) override {
    if (value != CVK_NotEvaluated) assume_values(place);
  }

 private:
  using Name = const clang::IdentifierInfo*;

  bool is_programs(clang::SourceLocation place) const {
    const llvm::StringRef file = sources_.getFilename(sources_.getExpansionLoc(place));
    return !file.empty() && file != kBaseHeader && file != kDriversMacros;
  }

  void note_change(const clang::Token& name) {
    if (is_programs(name.getLocation())) own_.insert(name.getIdentifierInfo());
  }

  void assume(const std::string& directives) {
    if (assumed_.insert(directives).second) flat_.assumptions += directives;
  }

  void assume_defined(const clang::Token& token) {
    const Name name = token.getIdentifierInfo();
    if (!is_programs(token.getLocation()) || own_.contains(name)) return;
    const bool is_defined = name->hasMacroDefinition();
    const std::string_view text = name->getName();
    assume(tools::text(is_defined ? "#ifndef " : "#ifdef ", text, "\n#error zcopy_",
                       is_defined ? "lacks " : "has ", text, "\n#endif\n"));
  }

  // For each name in the directive that starts here.
  void assume_values(clang::SourceLocation place) {
    if (!is_programs(place)) return;
    const auto [file, offset] = sources_.getDecomposedLoc(place);
    const llvm::StringRef text = sources_.getBufferData(file);
    clang::Lexer lexer(sources_.getLocForStartOfFile(file), preprocessor_.getLangOpts(),
                       text.begin(), text.begin() + offset, text.end());
    std::vector<clang::Token> tokens;
    clang::Token token;
    lexer.LexFromRawLexer(token);
    while (lexer.LexFromRawLexer(token), token.isNot(clang::tok::eof) && !token.isAtStartOfLine()) {
      if (token.is(clang::tok::raw_identifier)) preprocessor_.LookUpIdentifierInfo(token);
      tokens.push_back(token);
    }
    std::set<Name> seen;
    assume_values(tokens, seen);
  }

  void assume_values(llvm::ArrayRef<clang::Token> tokens, std::set<Name>& seen) {
    bool follows_defined = false;
    for (const clang::Token& token : tokens) {
      const Name name = token.getIdentifierInfo();
      if (name == nullptr || std::exchange(follows_defined, name->isStr("defined"))) continue;
      if (follows_defined || token.isNot(clang::tok::identifier) || !seen.insert(name).second)
        continue;
      const clang::MacroInfo* macro = preprocessor_.getMacroInfo(name);
      if (!own_.contains(name)) {
        assume_value(name->getName(), macro);
      } else if (macro != nullptr) {
        assume_values(macro->tokens(), seen);
      }
    }
  }

  void assume_value(std::string_view name, const clang::MacroInfo* macro) {
    std::string value = "0";
    if (macro != nullptr && macro->isEnabled()) {
      if (macro->isBuiltinMacro() || macro->getNumTokens() != 1) return;
      if (macro->tokens()[0].is(clang::tok::numeric_constant))
        value = preprocessor_.getSpelling(macro->tokens()[0]);
    }
    // The error names an unknown type, and the type's name ends with the value.
    assume(tools::text("#if ", name, " + 0 != ", value, "\nZCOPY_SHOW(zcopy_value_of_", name,
                       "_is_, ", name, ")\n#endif\n"));
  }

  clang::Preprocessor& preprocessor_;
  clang::SourceManager& sources_;
  std::string folder_;
  Flat& flat_;
  std::set<Name> own_;  // The program has defined or undefined them.
  std::set<std::string> assumed_;
};

// Writes tokens, with a new line for each line of the source.
class Printer {
 public:
  Printer(const clang::SourceManager& sources, const Source& source, Flat& flat)
      : sources_(sources), folder_(source.folder), printed_(flat.files), flat_(flat) {}

  void print(clang::SourceLocation where, const std::string& text, bool is_directive) {
    const clang::SourceLocation place = sources_.getExpansionLoc(where);
    const llvm::StringRef file = sources_.getFilename(place);
    if (file == kBaseHeader || (!printed_.empty() && printed_.contains(path_of(folder_, file))))
      return;
    const std::pair line(sources_.getFileID(place), sources_.getExpansionLineNumber(place));
    if (is_directive || line != line_) start_line(place);
    line_ = is_directive ? decltype(line_)() : line;
    flat_.text += text + ' ';
  }

 private:
  void start_line(clang::SourceLocation place) {
    if (!flat_.lines.empty()) flat_.text += '\n';
    const auto [file, offset] = sources_.getDecomposedLoc(place);
    const llvm::StringRef rest = sources_.getBufferData(file).substr(offset, kLongestCode);
    const clang::PresumedLoc shown = sources_.getPresumedLoc(place);
    flat_.lines.push_back(
        {shown.getFilename(), shown.getLine(), rest.split('\n').first.trim().str()});
  }

  const clang::SourceManager& sources_;
  std::string folder_;
  // The units of a linked program become one text, in which a header can stand only once.
  std::map<std::string, std::string> printed_;
  Flat& flat_;
  std::pair<clang::FileID, unsigned> line_;
};

// Passes on the pragmas that are not the preprocessor's.
class PragmaCopier : public clang::PragmaHandler {
 public:
  PragmaCopier(Printer& printer, std::string start) : printer_(printer), start_(std::move(start)) {}

  void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer introducer,
                    clang::Token& token) override {
    std::string text = start_;
    // The names of extensions are macros too.
    const bool expands =
        token.isNot(clang::tok::eod) && preprocessor.getSpelling(token) != "OPENCL";
    while (token.isNot(clang::tok::eod)) {
      text += ' ' + preprocessor.getSpelling(token);
      expands ? preprocessor.Lex(token) : preprocessor.LexUnexpandedToken(token);
    }
    printer_.print(introducer.Loc, text, /*is_directive=*/true);
  }

 private:
  Printer& printer_;
  std::string start_;
};

class Flatten : public clang::PreprocessorFrontendAction {
 public:
  Flatten(const Source& source, Flat& flat) : source_(source), flat_(flat) {}

 private:
  void ExecuteAction() override {
    clang::Preprocessor& preprocessor = getCompilerInstance().getPreprocessor();
    Printer printer(preprocessor.getSourceManager(), source_, flat_);
    preprocessor.addPPCallbacks(std::make_unique<Observer>(preprocessor, source_, flat_));
    // The preprocessor owns its handlers.
    preprocessor.AddPragmaHandler(new PragmaCopier(printer, "#pragma"));
    preprocessor.AddPragmaHandler("clang", new PragmaCopier(printer, "#pragma clang"));
    preprocessor.AddPragmaHandler("GCC", new PragmaCopier(printer, "#pragma GCC"));
    preprocessor.EnterMainSourceFile();
    for (clang::Token token; preprocessor.Lex(token), token.isNot(clang::tok::eof);) {
      if (!token.isAnnotation())
        printer.print(token.getLocation(), preprocessor.getSpelling(token), /*is_directive=*/false);
    }
  }

  const Source& source_;
  Flat& flat_;
};

std::string directives_of(const Macros& macros) {
  std::string text;
  for (const auto& [name, value] : macros) {
    text += tools::text("#undef ", name, '\n');
    if (value) text += tools::text("#define ", name, ' ', *value, '\n');
  }
  return text;
}

}  // namespace

std::vector<std::string> arguments_for(const Target& target, const std::string& standard) {
  std::vector<std::string> arguments{"-triple", target.address_bits == 32 ? "spir" : "spir64",
                                     "-cl-std=" + standard};
  const auto generic = target.macros.find("__opencl_c_generic_address_space");
  if (standard == "CL3.0" && (generic == target.macros.end() || !generic->second)) {
    arguments.emplace_back(
        "-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue");
  }
  return arguments;
}

Flat preprocess(const Source& source, const Target& target) {
  Flat flat{.text = "", .lines = {}, .assumptions = kAssumptionsStart, .files = {}, .error = ""};
  for (size_t i = 0; i < source.units.size() && flat.error.empty(); ++i) {
    const Options options(source.options[i]);
    if (options.for_driver != Options(source.options[0]).for_driver)
      flat.error = "its units were compiled with different options";
    Invocation invocation{
        arguments_for(target, options.standard.empty() ? "CL1.2" : options.standard), source.folder,
        source.files};
    std::vector<std::string>& arguments = invocation.arguments;
    arguments.insert(arguments.end(), options.for_clang.begin(), options.for_clang.end());
    // Clang's target has every extension, and the device's are in the macros.
    arguments.insert(arguments.end(), {"-cl-ext=-all", "-U__SPIR__", "-U__SPIR64__", "-U__SPIR32__",
                                       "-I", kEmbeddedHeaders});
    for (const std::string& folder : options.folders) arguments.push_back("-I" + folder);
    arguments.push_back("-I" + source.folder);

    llvm::StringRef unit = source.units[i];
    unit.consume_front("\xEF\xBB\xBF");
    invocation.files[kUnitFile] = "#line 1 \"<source>\"\n" + unit.str();
    invocation.files[kDriversMacros] = directives_of(target.macros);
    invocation.files[kMainFile] =
        tools::text("#include \"", kBaseHeader, "\"\n#include \"", kDriversMacros, "\"\n",
                    options.directives, "#include \"", kUnitFile, "\"\n");
    Flatten action(source, flat);
    std::vector<Diagnostic> errors;
    run_frontend(invocation, action, errors);
    if (!errors.empty())
      flat.error = tools::text("Clang rejects it: ", errors[0].file, ':', errors[0].line, ": ",
                               errors[0].message);
  }
  return flat;
}

bool learn_macros(const std::string& log, Macros& macros) {
  const Macros before = macros;
  const std::regex pattern(R"(zcopy_(has|lacks) (\w+)|zcopy_value_of_(\w+)_is_(\d\w*))");
  for (std::sregex_iterator match(log.begin(), log.end(), pattern), end; match != end; ++match) {
    const std::string name = match->str(2);
    if (match->str(1) == "lacks") {
      macros[name] = std::nullopt;
    } else if (match->str(1) == "has") {
      // A macro that names itself leaves its uses to the driver.
      if (!macros[name]) macros[name] = name;
    } else {
      macros[match->str(3)] = match->str(4);
    }
  }
  return macros != before;
}

}  // namespace zcopy::instrument
