#include "sgdref/diagnosis/patterns.hpp"

#include <algorithm>

namespace sgdref {
namespace {

using Kind = Expression::Kind;
using Bindings = Pattern::Bindings;

bool is_among(const Names& names, const std::string& word) { return std::ranges::count(names, word) > 0; }

// The functions by what their arguments are: no values; one, and then shapes; one, and then an axis.
bool takes_no_values(const std::string& word) {
  return is_among({"zeros", "ones", "arange", "eye", "shape", "len", "size", "ndim", "zeros_like", "ones_like"},
                  word);
}
bool only_moves(const std::string& word) {
  return is_among({"reshape", "transpose", "swapaxes", "expand_dims", "squeeze", "broadcast_to", "ravel", "flatten",
                   "T", "mT", "concatenate", "stack", "one_hot", "tril", "triu"},
                  word);
}
bool takes_an_axis(const std::string& word) {
  return is_among({"sum", "mean", "var", "std", "amax", "amin", "argmax", "logsumexp", "softmax", "log_softmax"},
                  word);
}

void add_sites(const Site& site, std::vector<Site>& sites) {
  Expression& e = *site.e;
  const bool is_call = e.kind == Kind::call;
  const bool is_value = site.key != "axis" && site.key != "keepdims";
  for (std::size_t k = 0; k < e.parts.size() && is_value && !(is_call && takes_no_values(e.word)); ++k) {
    Expression& part = e.parts[k];
    const auto add = [&](Expression& inner, std::string key) {
      add_sites({site.lines, site.line, &inner, &e, std::move(key)}, sites);
    };
    if (part.kind == Kind::keyword) {
      add(part.parts[0], part.word);
    } else if (is_call && k > 0 && takes_an_axis(e.word)) {
      add(part, k == 1 ? "axis" : "keepdims");
    } else if (k == 0 || (e.kind == Kind::conditional ? k == 2 : e.kind != Kind::index && !only_moves(e.word))) {
      add(part, "");
    }
  }
  if (e.column != 0 && e.kind != Kind::text && (e.kind != Kind::tuple || !is_value)) sites.push_back(site);
}

bool matches(const Expression& pattern, const Expression& given, const Site& site, Bindings& bindings) {
  if (pattern.kind == Kind::name && is_among({"A", "B", "C", "D", "E"}, pattern.word)) {
    // A name that only stands for another is that one.
    const Expression* other = site.definition(given);
    return bindings[pattern.word] = other != nullptr && other->kind == Kind::name ? other : &given, true;
  }
  const Expression* defined = &given != site.e && !pattern.parts.empty() ? site.definition(given) : nullptr;
  const Expression& e = defined != nullptr ? *defined : given;
  if (pattern.kind == Kind::call && is_among({"F", "G"}, pattern.word))
    return bindings[pattern.word] = &e, is_function(e) && matches(pattern.parts[0], e.parts[0], site, bindings);
  if (pattern.kind != e.kind || pattern.word != e.word || pattern.number != e.number) return false;
  const bool has_rest = !pattern.parts.empty() && pattern.parts.back().word == "REST";
  const std::size_t count = pattern.parts.size() - (has_rest ? 1 : 0);
  const std::size_t by_place = e.parts.size() - std::ranges::count(e.parts, Kind::keyword, &Expression::kind);
  if (has_rest ? by_place < count : by_place != count) return false;
  for (std::size_t k = 0; k < count; ++k) {
    if (!matches(pattern.parts[k], e.parts[k], site, bindings)) return false;
  }
  return true;
}

Expression number(double v) {
  const Expression size{.number = std::abs(v)};
  return v < 0 ? Expression{Kind::call, "-", 0, {size}} : size;
}

Expression named_argument(const Expression& call, const char* key, double by_default) {
  const auto given = std::ranges::find_if(
      call.parts, [key](const Expression& part) { return part.kind == Kind::keyword && part.word == key; });
  return given != call.parts.end() ? given->parts[0] : number(by_default);
}

Expression fill(const Expression& pattern, const Bindings& bindings, double v) {
  const auto bound = bindings.find(pattern.word);
  const Expression& whole = *bindings.at("E");
  if (pattern.kind == Kind::name) {
    if (pattern.word == "V") return number(v);
    if (pattern.word == "EPS") return named_argument(whole, "eps", 1e-5);
    if (pattern.word == "AXIS") return named_argument(whole, "axis", -1);
    if (bound != bindings.end()) return *bound->second;
  }
  Expression e{pattern.kind, pattern.word, pattern.number};
  const auto add_rest = [&e](const Expression& call) {
    e.parts.insert(e.parts.end(), call.parts.begin() + 1, call.parts.end());
  };
  for (const Expression& part : pattern.parts) {
    if (part.word == "REST") add_rest(whole);
    if (part.word != "REST") e.parts.push_back(fill(part, bindings, v));
  }
  if (pattern.kind == Kind::call && bound != bindings.end()) e.word = bound->second->word, add_rest(*bound->second);
  return e;
}

}  // namespace

const Expression* Site::definition(const Expression& name) const {
  for (std::size_t k = line; name.kind == Kind::name && k-- > 0;) {
    if (lines->lines[k].target == name.word) return &lines->lines[k].expression;
  }
  return nullptr;
}

const Expression& Site::meaning() const { return definition(*e) != nullptr ? *definition(*e) : *e; }

std::vector<Site> sites_of(Lines& lines) {
  std::vector<Site> sites;
  for (std::size_t k = 0; k < lines.lines.size(); ++k) add_sites({&lines, k, &lines.lines[k].expression}, sites);
  return sites;
}

bool is_function(const Expression& e) {
  return e.kind == Kind::call && !e.parts.empty() && is_plain_identifier(e.word) && !takes_no_values(e.word) &&
         !only_moves(e.word) &&
         !is_among({"einsum", "matmul", "dot", "where", "project", "retract", "blend", "bfloat16"}, e.word);
}

Pattern::Pattern(const std::string& text) : line_(Lines("a pattern", text).lines.at(0)) {}

std::optional<Bindings> Pattern::match(const Site& site) const {
  Bindings bindings;
  if (!matches(line_.value().expression, *site.e, site, bindings)) return {};
  bindings["E"] = site.e;
  bindings["LINE"] = &site.lines->lines[site.line].expression;
  return bindings;
}

Line Pattern::filled(const Bindings& bindings, double v) const {
  const std::string& target = line_.value().target;
  return {bindings.contains(target) ? bindings.at(target)->word : target, fill(line_->expression, bindings, v), "",
          0};
}

}  // namespace sgdref
