// Edits of a claim's loss and rule, which are the rewrites at each place where they apply.
#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/diagnosis/rewrites.hpp"
#include "sgdref/language/printer.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

using Kind = Expression::Kind;
using Recipe = stages::Rule::Recipe;

// A site by its line's number, its column and its word, which last through other edits.
using Address = std::tuple<std::size_t, std::size_t, std::string>;
Address address_of(const Site& site) { return {site.lines->lines[site.line].number, site.e->column, site.e->word}; }

// before(m) is m as it was before its last line, which a further line keeps. Each comes with the place for it.
void name_earlier_value(const Site& site, std::map<std::size_t, Line, std::greater<>>& further) {
  Expression& e = *site.e;
  if (e.kind != Kind::call || e.word != "before") return;
  const Expression name{Kind::name, e.parts[0].word};
  std::size_t k = site.line;
  while (k > 0 && site.lines->lines[--k].target != name.word) continue;
  e = {Kind::name, name.word + "_before"};
  further[k] = {e.word, name, "", 0};
}

// Returns whether it has applied anywhere.
bool rewrite_at(const std::set<Address>& addresses, const Rewrite& rewrite, double v, Lines& lines) {
  std::map<std::size_t, Line, std::greater<>> further;
  std::vector<Line> last;
  bool applied = false;
  for (const Site& site : sites_of(lines)) {
    const auto bound = addresses.contains(address_of(site)) ? rewrite.from.match(site) : std::nullopt;
    if (!bound) continue;
    if (rewrite.last_line) last.push_back(rewrite.last_line.filled(*bound, v));
    *site.e = rewrite.to.filled(*bound, v).expression;
    name_earlier_value(site, further);
    applied = true;
  }
  for (const auto& [k, line] : further)
    lines.lines.insert(lines.lines.begin() + static_cast<std::ptrdiff_t>(k), line);
  lines.lines.insert(lines.lines.end(), last.begin(), last.end());
  return applied;
}

// An edit of lines that is not yet bound to a loss or a rule.
struct LineEdit {
  Slot slot;
  Diagnosis diagnosis;
  std::function<bool(Lines&, double v)> apply;
  std::optional<double> start;
  bool is_known = false;
};

// In a rule, what a general edit touches says which part of the optimiser is wrong.
std::string id_at(const Rewrite& rewrite, const Site& site, bool in_rule) {
  std::string id = rewrite.id;
  if (!in_rule || (id != "optimiser" && id != "constant" && id != "operation-order")) return id;
  const std::string text =
      formula_text({"", site.parent != nullptr && site.e->parts.empty() ? *site.parent : *site.e});
  for (const auto& [word, its_id] : {std::pair{"weight_decay", "weight-decay"}, {"momentum", "momentum"}}) {
    if (text.find(word) != std::string::npos) return its_id;
  }
  return "optimiser";
}

// Where a line reads the result of another, it takes that of one of the last few lines instead, or a term of a sum.
void add_other_names(const std::vector<Site>& sites, bool in_rule, std::vector<LineEdit>& edits) {
  for (const Site& site : sites) {
    const Expression* defined = site.definition(*site.e);
    if (defined == nullptr) continue;
    std::vector<Expression> others;
    if (defined->word == "+" && !has_word(*defined, site.e->word)) others = defined->parts;
    for (std::size_t k = site.line; k-- > 0 && k + 4 >= site.line;) {
      const std::string& name = site.lines->lines[k].target;
      if (!name.empty() && name != site.e->word) others.push_back({Kind::name, name});
    }
    for (const Expression& other : others) {
      const auto apply = [other, address = address_of(site)](Lines& to, double /*v*/) {
        const std::vector<Site> all = sites_of(to);
        const auto at = std::ranges::find(all, address, address_of);
        return at != all.end() && (*at->e = other, true);
      };
      edits.push_back(
          {in_rule ? Slot::rule : Slot::layer, {"stale-value", "another value stands for " + site.e->word}, apply});
    }
  }
}

std::vector<LineEdit> edits_of(Lines lines, const std::set<std::string>& trained, bool in_rule) {
  std::vector<LineEdit> edits;
  const std::vector<Site> sites = sites_of(lines);
  for (const Rewrite& rewrite : in_rule ? rule_rewrites() : loss_rewrites()) {
    const auto add = [&](const Site& site, const std::set<Address>& addresses) {
      const auto apply = [&rewrite, addresses](Lines& to, double v) {
        return rewrite_at(addresses, rewrite, v, to);
      };
      const std::string sentence = boost::replace_all_copy(rewrite.sentence, "%f", site.e->word);
      edits.push_back(
          {rewrite.slot, {id_at(rewrite, site, in_rule), sentence}, apply, rewrite.start, rewrite.is_known});
      if (rewrite.start && std::isnan(*rewrite.start)) edits.back().start = site.e->number;
    };
    std::map<std::string, std::pair<const Site*, std::set<Address>>> alike;
    for (const Site& site : sites) {
      const auto bound = rewrite.from.match(site);
      if (!bound || (rewrite.applies && !rewrite.applies({site, *bound, trained}))) continue;
      if (!rewrite.last_line && formula_text(rewrite.to.filled(*bound, NAN)) == formula_text({"", *site.e}))
        continue;
      add(site, {address_of(site)});
      // Alike are all sites of one function or name, and those among them that end in the same name.
      for (const std::string& last : {std::string(), site.e->parts.empty() ? "" : site.e->parts.back().word}) {
        auto& [one, all] = alike[fmt::format("{} {} {}", site.e->word, site.e->number, last)];
        one = &site, all.insert(address_of(site));
      }
    }
    std::set<std::set<Address>> offered;
    for (const auto& [word, group] : alike) {
      if (rewrite.together && group.second.size() > 1 && offered.insert(group.second).second)
        add(*group.first, group.second);
    }
  }
  add_other_names(sites, in_rule, edits);
  return edits;
}

// Such as "`h = relu(z)` for `h = tanh(z)`".
std::string changed_lines(const Lines& before, const Lines& after) {
  std::vector<std::string> changes;
  for (const Line& line : after.lines) {
    const auto old = std::ranges::find(before.lines, line.number, &Line::number);
    const std::string text = formula_text(line);
    if (old == before.lines.end() || (line.number == 0 && formula_text(*old) != text)) {
      changes.push_back(fmt::format("a further line `{}`", text));
    } else if (formula_text(*old) != text) {
      changes.push_back(fmt::format("`{}` for `{}`", text, formula_text(*old)));
    }
  }
  if (changes.size() > 3) changes[2] = fmt::format("so in {} more lines", changes.size() - 2), changes.resize(3);
  return changes.empty() ? "" : fmt::format(": {}", fmt::join(changes, ", and "));
}

// The words that give the case's `field` those lines.
Words declaring(const char* field, const Json& given, const Lines& before, const Lines& after) {
  Json all;
  Words each;
  for (std::size_t k = 0; k < after.lines.size(); ++k) {
    all.push_back(formula_text(after.lines[k]));
    if (k < before.lines.size() && all.back() != formula_text(before.lines[k]))
      each.insert(each.end(), {"--set", fmt::format("{}.{}={}", field, k, formula_text(after.lines[k]))});
  }
  const bool line_by_line = given.is_array() && given.size() == all.size() && before.lines.size() == all.size();
  return line_by_line ? each : Words{"--set", fmt::format("{}={}", field, all.dump())};
}

// `change` applies the edit to a claim. Its words are dear, so they are made only for one that is reported.
void offer_edit(const LineEdit& edit, const std::shared_ptr<const Lines>& lines, Edit pattern,
                const std::string& whom, const std::function<Words(const Lines&)>& words,
                const std::function<void(Claim&, const std::function<bool(Lines&)>&)>& change, Offer& offer) {
  pattern.slot = edit.slot;
  pattern.diagnosis = {edit.diagnosis.id, "matches if " + whom + edit.diagnosis.message};
  pattern.may_be_right = true;
  pattern.is_general = !edit.is_known;
  const auto at = [=, apply = edit.apply](const Family::Values& values) {
    const auto rewrite = [apply, v = values.empty() ? 0 : values[0]](Lines& to) { return apply(to, v); };
    Edit made = pattern;
    made.change = [=](Claim& p) { change(p, rewrite); };
    made.spell_out = [=](Edit& self) {
      Lines after = *lines;
      rewrite(after);
      self.diagnosis.message += changed_lines(*lines, after);
      if (words) self.words = words(after);
    };
    return made;
  };
  if (!edit.start) return offer.edits.push_back(at({}));
  offer.families.push_back(
      {.slot = edit.slot, .starts = {{*edit.start}}, .at = at, .positive = *edit.start < 1e-3 && *edit.start > 0});
  if (edit.is_known) offer.families.back().usual = edit.start;
}

// updated(W) is the log's own next W. A formula of W alone, such as W.T, may stand for it.
void name_updated_weights(Expression& e, const CustomModel& model, Site site, bool inside = false) {
  if (e.kind == Kind::call && e.word == "updated") e = Expression(e.parts[0]), inside = true;
  while (const Expression* defined = inside ? site.definition(e) : nullptr) {
    e = *defined;
    // Its own names are those of the lines before it, as in h = h + b.
    while (&site.lines->lines[site.line].expression != defined) --site.line;
  }
  if (inside && e.kind == Kind::name) {
    if (std::ranges::count(model.parameters, e.word, &Parameter::name) == 0) refuse("no parameter is updated");
    e.word += "_next";
  }
  for (Expression& part : e.parts) name_updated_weights(part, model, site, inside);
}

void change_loss(Claim& p, const std::function<bool(Lines&)>& rewrite, const Suspects::Reader& next_state) {
  CustomModel model = *p.c.model.custom;
  Lines lines = *model.loss;
  if (!rewrite(lines)) refuse("the loss has no such place");
  if (lines.mentions("updated") && next_state) {
    for (std::size_t k = 0; k < lines.lines.size(); ++k)
      name_updated_weights(lines.lines[k].expression, model, {&lines, k});
    for (const Parameter& parameter : p.c.parameters()) {
      model.further_names[parameter.name + "_next"] = [=] {
        const Scoped<bool> as_data(recorder.zone.measured, false);
        return tensor_of(parameter, from_the_log(parameter, "_next", next_state));
      };
    }
  }
  model.loss = std::make_shared<const Lines>(std::move(lines));
  p.c.model = model_of(model, p.c.name);
}

std::set<std::string> buffers_of(Lines lines) {
  std::set<std::string> buffers;
  for (const Site& site : sites_of(lines)) {
    const Expression& e = *site.e;
    if (e.kind == Kind::name && e.word != "x" && e.word != "g" && lines.assigns(e.word) &&
        site.definition(e) == nullptr)
      buffers.insert(e.word);
  }
  return buffers;
}

Lines lines_of(const Recipe& recipe) { return in_force(*recipe.lines, {.on_demand = recipe.settings}); }

// The edits of whole lines.
void add_moved_lines(const Lines& lines, std::vector<LineEdit>& edits) {
  const auto begin_with = [](const char* text) {
    return [first = Lines("an edit", text).lines](Lines& to, double /*v*/) {
      to.lines.insert(to.lines.begin(), first.begin(), first.end());
      for (Line& line : std::span(to.lines).first(first.size())) line.number = 0;
      return true;
    };
  };
  edits.push_back({Slot::rule,
                   {"stage-order", "the step size multiplies the gradient before it enters the buffer"},
                   begin_with("g = eta*g\neta = 1")});
  // What a later line divides a buffer by divides the buffer's last operand already.
  Lines copy = lines;
  for (const Site& site : sites_of(copy)) {
    const Expression* made = site.e->word == "/" ? site.definition(site.e->parts[0]) : nullptr;
    if (made == nullptr || made->parts.size() < 2) continue;
    const auto divide_sooner = [address = address_of(site)](Lines& to, double /*v*/) {
      for (const Site& at : sites_of(to)) {
        if (address_of(at) != address) continue;
        const auto is_its = [&at](const Line& line) { return &line.expression == at.definition(at.e->parts[0]); };
        const auto line = std::ranges::find_if(to.lines, is_its);
        if (line == to.lines.end() || line->expression.parts.empty()) return false;
        Expression& last = line->expression.parts.back();
        last = {Kind::call, "/", 0, {last, at.e->parts[1]}};
        return *at.e = Expression(at.e->parts[0]), true;
      }
      return false;
    };
    edits.push_back({Slot::rule, {"operation-order", "a division comes one line sooner"}, divide_sooner});
  }
  for (std::size_t k = 0; k + 1 < lines.lines.size(); ++k) {
    const auto exchange = [number = lines.lines[k].number](Lines& to, double /*v*/) {
      const auto line = std::ranges::find(to.lines, number, &Line::number);
      return to.lines.end() - line > 1 && (std::iter_swap(line, line + 1), true);
    };
    const std::string sentence =
        fmt::format("`{}` comes before `{}`", formula_text(lines.lines[k + 1]), formula_text(lines.lines[k]));
    edits.push_back({Slot::rule, {"stale-value", sentence}, exchange});
  }
}

}  // namespace

void loss_edits(const Claim& claim, const Suspects& suspects, Offer& offer) {
  const CustomModel& model = *claim.c.model.custom;
  std::set<std::string> trained;
  for (const Parameter& p : model.parameters) trained.insert(p.name);
  for (const Line& line : model.loss->lines) {
    const auto is_read = [&line](const std::string& name) { return has_word(line.expression, name); };
    if (std::ranges::any_of(trained, is_read)) trained.insert(line.target);
  }
  const auto words = [json = claim.c.json, before = model.loss](const Lines& after) {
    return declaring("model.loss", json->at("model").at("loss"), *before, after);
  };
  const auto change = [next = suspects.next_state](Claim& p, const auto& rewrite) {
    change_loss(p, rewrite, next);
  };
  std::vector<LineEdit> edits = edits_of(*model.loss, trained, false);
  // A wrong forward pass seldom leaves any gradient right.
  if (!suspects.tensors.empty())
    std::stable_partition(edits.begin(), edits.end(),
                          [](const LineEdit& edit) { return edit.slot == Slot::derivative; });
  for (const LineEdit& edit : edits) offer_edit(edit, model.loss, {}, "", words, change, offer);
}

void rule_edits(const Claim& claim, const Suspects& suspects, Offer& offer) {
  const Edit as_rule = written_as_rule(claim);
  const Claim ruled = edited(claim, {as_rule});
  std::set<std::string> seen;
  for (const Recipe& recipe : ruled.rule()->recipes) {
    const auto lines = std::make_shared<const Lines>(lines_of(recipe));
    std::string text;
    for (const Line& line : lines->lines) text += formula_text(line) + '\n';
    if (!seen.insert(text).second) continue;
    std::vector<LineEdit> edits = edits_of(*lines, buffers_of(*lines), true);
    add_moved_lines(*lines, edits);
    for (const Words& tensors : suspects.choices()) {
      const auto change = [tensors, name = recipe.name](Claim& p, const auto& rewrite) {
        change_recipes(p, tensors, [&](Recipe& own, std::size_t /*k*/) {
          Lines changed = lines_of(own);
          if (own.name != name || !rewrite(changed)) return false;
          return own.lines = std::make_shared<const Lines>(std::move(changed)), true;
        });
      };
      std::function<Words(const Lines&)> words;
      if (declares(claim.c, "rule") && tensors.empty())
        words = [=, json = claim.c.json](const Lines& after) {
          return declaring("update.rule", json->at("update").at("rule"), *lines, after);
        };
      for (const LineEdit& edit : edits)
        offer_edit(edit, lines, as_rule, for_tensors(tensors), words, change, offer);
    }
  }
}

}  // namespace sgdref
