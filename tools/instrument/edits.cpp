#include "instrument/edits.hpp"

#include <clang/Lex/Lexer.h>

#include <algorithm>

namespace zcopy::instrument {

std::pair<unsigned, unsigned> Edits::offsets_of(clang::SourceRange tokens) const {
  const clang::SourceManager& sources = context_.getSourceManager();
  const clang::CharSourceRange range = clang::Lexer::makeFileCharRange(
      clang::CharSourceRange::getTokenRange(tokens), sources, context_.getLangOpts());
  if (range.isInvalid() || !sources.isWrittenInMainFile(range.getBegin()))
    throw Refusal{tokens.getBegin(), "it has an access within one of OpenCL's macros"};
  return {sources.getFileOffset(range.getBegin()), sources.getFileOffset(range.getEnd())};
}

void Edits::before(clang::SourceRange tokens, std::string text) {
  const unsigned begin = offsets_of(tokens).first;
  edits_.push_back({begin, begin, std::move(text)});
}

void Edits::after(clang::SourceRange tokens, std::string text) {
  const unsigned end = offsets_of(tokens).second;
  edits_.push_back({end, end, std::move(text)});
}

void Edits::replace(clang::SourceRange tokens, std::string text) {
  const auto [begin, end] = offsets_of(tokens);
  edits_.push_back({begin, end, std::move(text)});
}

std::string Edits::apply(std::string_view text) {
  std::ranges::stable_sort(edits_, {}, &Edit::begin);
  std::string result;
  size_t done = 0;
  for (const Edit& edit : edits_) {
    result.append(text.substr(done, edit.begin - done)).append(edit.text);
    done = edit.end;
  }
  return result.append(text.substr(done));
}

}  // namespace zcopy::instrument
