// The general edits of a formula. Each applies wherever its pattern matches, in any loss or rule. A known mistake
// is one of them that has a name and a sentence of its own.
#pragma once

#include <set>

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/patterns.hpp"

namespace sgdref {

// A site, with what the lines around it say.
struct Context {
  const Site& site;
  const Pattern::Bindings& bound;
  const std::set<std::string>& trained;  // the names that depend on a parameter; in a rule, the buffers
};

struct Rewrite {
  Pattern from, to;
  std::string sentence;  // which goes on from "matches if". %f is the function that has matched
  const char* id = "loss";
  std::function<bool(const Context&)> applies;  // if it is set
  std::optional<double> start;                  // of V. With NaN it is the number that has matched
  bool together = false;                        // it is also tried at all sites of one function or name at once
  bool is_known = false;                        // `blind_to` tries it
  Pattern last_line;                            // which it adds
  Slot slot = Slot::loss;
};

// Likeliest first.
const std::vector<Rewrite>& loss_rewrites();
const std::vector<Rewrite>& rule_rewrites();

}  // namespace sgdref
