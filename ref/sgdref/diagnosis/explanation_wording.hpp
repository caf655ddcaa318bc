// From explanations to what a verdict says of them.
#pragma once

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/io/problem.hpp"

namespace sgdref {

// Whether the log passes as that problem, under those options.
using Passes = std::function<bool(const Problem&, const VerifyOptions&)>;

// Sets the diagnosis. The first explanation that a command line can say, and that then passes, gives `passes_with`.
void word_explanations(const std::vector<Explanation>& found, const Problem& problem, const VerifyOptions& options,
                       const Passes& passes, Verdict& verdict);

// Whether the log passes with these words added to the command. The case is read again, as the command would read
// it.
bool passes_under(const Words& words, const Problem& problem, VerifyOptions options, const Passes& passes);
// Takes `passes_with` and all advice out of a verdict.
void withdraw_advice(Verdict& verdict);

// The words as a shell takes them.
std::string shell_words(const Words& words);

}  // namespace sgdref
