// A verdict, for programs and for people.
#pragma once

#include "sgdref/judge/verdict.hpp"

namespace sgdref {

Json verdict_json(const Verdict& verdict, const Case& c);
std::string verdict_text(const Verdict& verdict);

}  // namespace sgdref
