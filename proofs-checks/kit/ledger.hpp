// The claims, and what their checks found.
#pragma once

#include <string>

namespace sgdref::proofs {

enum class Evidence { exact, statistical, counterexample };

// Defining one enters it in the ledger.
struct Claim {
  Claim(const char* file, Evidence evidence, const char* source, const char* statement);
};

// A wrong version of the running claim, and whether the claim's check accepted it. If so, the test fails.
void reject(const std::string& wrong_version, bool accepted);

// A figure for the ledger. Figures are shown and never compared.
void note(const std::string& measured);

inline bool long_set = false;

template <class T>
T sized(T quick, T longer) {
  return long_set ? longer : quick;
}

}  // namespace sgdref::proofs
