#include "sgdref/diagnosis/search.hpp"

#include <set>

#include "sgdref/diagnosis/least_squares.hpp"

namespace sgdref {
namespace {

constexpr std::size_t most_edits = 3;
constexpr int most_expansions = 18;
// A large problem gets at least so many residuals.
constexpr double least_residuals = 300;

struct Choice {
  std::shared_ptr<const Family> family;
  std::vector<Unknown> unknowns;
  bool evident = false;

  Choice(std::shared_ptr<const Family> of, const Family::Values& start) : family(std::move(of)) {
    for (const double value : start) unknowns.push_back({value, family->positive});
  }
  explicit Choice(const Edit& edit)
      : family(std::make_shared<const Family>(
            Family{edit.slot, {{}}, [edit](const Family::Values&) { return edit; }})) {}

  [[nodiscard]] Slot slot() const { return family->slot; }
  [[nodiscard]] bool is_scale() const { return slot() == Slot::scale; }
  [[nodiscard]] Edit edit() const {
    Family::Values values;
    for (const Unknown& unknown : unknowns) values.push_back(unknown.value);
    return family->at(values);
  }
};

struct Candidate {
  std::vector<Choice> choices;
  double misfit = INFINITY;
  double misdirection = 1;

  [[nodiscard]] Explanation edits() const {
    Explanation list;
    for (const Choice& choice : choices) list.push_back(choice.edit());
    return list;
  }
  [[nodiscard]] bool uses(Slot slot) const { return std::ranges::count(choices, slot, &Choice::slot) > 0; }
  [[nodiscard]] std::size_t depth() const {
    return std::ranges::count_if(choices,
                                 [](const Choice& choice) { return !choice.evident && !choice.is_scale(); });
  }
  [[nodiscard]] std::vector<Unknown> unknowns() const {
    std::vector<Unknown> all;
    for (const Choice& choice : choices) all.insert(all.end(), choice.unknowns.begin(), choice.unknowns.end());
    return all;
  }
  // Each edit counts once, and so does each of its parameters after the first.
  [[nodiscard]] std::size_t complexity() const {
    std::size_t count = 0;
    for (const Choice& choice : choices) count += std::max<std::size_t>(choice.unknowns.size(), 1);
    return count;
  }
  [[nodiscard]] Candidate with(Choice choice) const {
    Candidate more{choices};
    more.choices.push_back(std::move(choice));
    return more;
  }
  [[nodiscard]] Candidate without(std::size_t k) const {
    Candidate fewer{choices};
    fewer.choices.erase(fewer.choices.begin() + static_cast<std::ptrdiff_t>(k));
    return fewer;
  }
};

class Search {
 public:
  Search(const Claim& right, Testbed& testbed, const std::vector<Edit>& evident, const std::vector<Edit>& hints)
      : right_(right),
        testbed_(testbed),
        hints_(hints),
        scales_(std::make_shared<const Family>(
            testbed.suspects.part == Finding::Part::gradient ? gradient_scales(right) : step_scales(right))) {
    for (const Edit& edit : evident) root_.choices.emplace_back(edit).evident = true;
  }

  std::vector<Explanation> run() {
    const double before = testbed_.work;
    root_ = fitted(root_);
    const double most_work = testbed_.most_work;
    const double allowed = std::max(most_work, least_residuals * (testbed_.work - before));
    if (root_.choices.empty() || !consider(root_)) try_each_alone(before + 2 * allowed);
    if (takes_formulas()) return with_formulas(allowed);
    // Where the first steps do not settle it, the testbed takes in more of them, and the search goes on from its
    // best.
    Candidate best = root_;
    for (const double share : {0.55, 0.8, 1.0}) {
      limit_ = share * allowed;
      const auto widen = std::bind_front(&Testbed::widen, &testbed_);
      if (!found_.empty() || (share > 0.6 && !under(right_, best.edits(), widen))) break;
      // Few edits leave most steps as they are, and a combination would need several of those.
      best = explore(best, testbed_.rarely_fails ? 1 : share > 0.6 ? most_expansions / 3 : most_expansions);
    }
    limit_ = allowed + most_work;
    // Options that hide each other leave every step far off.
    if (found_.empty() && !testbed_.rarely_fails && root_.misfit > 0.01) cross_with_hiding_options();
    limit_ = std::max(1.25 * allowed, testbed_.work + 0.1 * allowed);
    if (!found_.empty()) find_equals(Candidate(found_[0]));
    return explanations();
  }

 private:
  // One that leaves far more of the log than another does passes only by the width of the bounds.
  std::vector<Explanation> explanations() {
    double least = INFINITY;
    for (const Candidate& candidate : found_) least = std::min(least, candidate.misfit);
    std::vector<Explanation> all;
    for (const Candidate& candidate : found_) {
      if (candidate.misfit <= 3 * least + 10 * testbed_.rounding) all.push_back(candidate.edits());
    }
    return all;
  }

  [[nodiscard]] bool takes_formulas() const { return !right_.is_built_in() || testbed_.suspects.as_lines; }

  void try_each_alone(double limit) {
    for (const Choice& choice : offered(root_)) {
      if (choice.unknowns.empty() && !choice.family->holds_scale && (!takes_formulas() || testbed_.work < limit))
        note_alone(choice);
    }
  }

  void note_alone(const Choice& choice) {
    const Candidate candidate = fitted(root_.with(choice));
    if (!consider(candidate) && candidate.misfit < 0.95 * root_.misfit)
      promising_.emplace(cost(candidate), candidate);
  }

  // Formulas have too many edits to fit a scale with each. So each is tried alone, and then after the few that have
  // done best.
  std::vector<Explanation> with_formulas(double allowed) {
    limit_ = testbed_.work + allowed;
    std::vector<Choice> fits = offered(root_);
    std::erase_if(fits,
                  [](const Choice& choice) { return choice.unknowns.empty() && !choice.family->holds_scale; });
    fits.insert(fits.begin(), Choice(scales_, {1}));
    for (const Choice& choice : fits) {
      if (testbed_.work < limit_) note_alone(choice);
    }
    limit_ = testbed_.work + allowed;
    // An edit that is right on the first steps alone shows where to look next.
    if (found_.empty() && !promising_.empty() && testbed_.widen(right_)) {
      root_ = fitted(root_);
      for (const auto& entry : std::exchange(promising_, {})) {
        if (testbed_.work < limit_ - allowed / 2) note_alone(entry.second.choices.back());
      }
    }
    for (auto parent = promising_.begin(); parent != promising_.end() && found_.empty() && testbed_.work < limit_;
         ++parent) {
      const Candidate& first = parent->second;
      if (!first.uses(Slot::scale)) consider(fitted(first.with({scales_, {1}})));
      // Those that helped alone come first.
      for (auto other = promising_.begin();
           other != promising_.end() && found_.empty() && std::distance(promising_.begin(), other) < 12; ++other) {
        if (!first.uses(other->second.choices.back().slot()))
          consider(fitted(first.with(other->second.choices.back())));
      }
      for (const Choice& choice :
           std::distance(promising_.begin(), parent) < 4 ? offered(first) : std::vector<Choice>{}) {
        if (found_.empty() && testbed_.work < limit_ && !first.uses(choice.slot()))
          consider(fitted(first.with(choice)));
      }
    }
    return explanations();
  }

  // Each edit once for each of its starts.
  std::vector<Choice> offered(const Candidate& to) {
    Offer offer =
        under(right_, to.edits(), [this](const Claim& claim) { return every_edit(claim, testbed_.suspects); });
    offer.edits.insert(offer.edits.end(), hints_.begin(), hints_.end());
    std::vector<Choice> choices(offer.edits.begin(), offer.edits.end());
    for (Family& family : offer.families) {
      // With no more steps than parameters anything would fit. An epsilon has the state's length to go by.
      if (family.starts[0].size() + 1 >= testbed_.steps && family.slot != Slot::norm_epsilon && !family.is_measured)
        continue;
      const auto shared = std::make_shared<const Family>(std::move(family));
      for (const Family::Values& start : shared->starts) choices.emplace_back(shared, start);
    }
    std::erase_if(choices, [&](const Choice& choice) { return to.uses(choice.slot()) && !choice.is_scale(); });
    return choices;
  }

  Candidate fitted(Candidate candidate) {
    std::vector<Unknown> all = candidate.unknowns();
    const auto put_back = [&candidate](const std::vector<Unknown>& unknowns) {
      auto next = unknowns.begin();
      for (Choice& choice : candidate.choices) {
        for (Unknown& unknown : choice.unknowns) unknown = *next++;
      }
    };
    const auto residual = [&](const std::vector<Unknown>& unknowns) {
      put_back(unknowns);
      return under(right_, candidate.edits(), [&](const Claim& claim) { return testbed_.residual(claim); });
    };
    const Matrix<double> left = fit_unknowns(residual, all, testbed_.rounding / 4);
    put_back(all);
    candidate.misfit = left.size() == 0 ? INFINITY : norm(left);
    if (left.size() != 0) candidate.misdirection = testbed_.misdirection(left);
    return candidate;
  }

  // With its parameters at their simplest values. A scale of 1 is no edit.
  static Candidate rounded(Candidate candidate, double widening) {
    for (Choice& choice : candidate.choices) {
      for (Unknown& unknown : choice.unknowns) {
        unknown.spread *= widening;
        unknown.value = simplest_within(unknown, choice.family->likely);
      }
    }
    std::erase_if(candidate.choices, [](const Choice& choice) {
      return choice.is_scale() && !choice.unknowns.empty() && choice.unknowns[0].value == 1;
    });
    return candidate;
  }

  // Two numbers put at arbitrary places of a formula fit too much. And one that is 0 only says in a roundabout way
  // what another edit says.
  static bool is_contrived(const Candidate& candidate) {
    int numbers = 0;
    for (const Choice& choice : candidate.choices) {
      if (choice.unknowns.empty() || !choice.edit().is_general) continue;
      numbers += !choice.family->positive && std::abs(choice.unknowns[0].value) < 1e-6 ? 2 : 1;
    }
    return numbers > 1;
  }

  // The candidate in a form that the whole log passes.
  std::optional<Candidate> passing(const Candidate& candidate) {
    if (!(candidate.misfit <= testbed_.gate)) return {};
    // A fitted number that takes nothing off the error can only have widened the bound.
    if (!candidate.unknowns().empty() && candidate.misfit > 0.9 * root_.misfit) return {};
    for (const double widening : {1.0, 0.01}) {
      const Candidate simple = rounded(candidate, widening);
      if (simple.unknowns().size() > std::max<std::uint64_t>(testbed_.steps - 1, 1)) continue;
      if (is_contrived(simple)) continue;
      std::string key;
      for (const Choice& choice : simple.choices) {
        const Edit edit = choice.edit();
        const bool by_family = choice.unknowns.empty() || edit.spell_out;
        key += edit.diagnosis.message +
               std::to_string(by_family ? std::bit_cast<std::uintptr_t>(choice.family.get()) : 0);
        for (const Unknown& unknown : choice.unknowns) key += fmt::format(" {}", unknown.value);
      }
      const auto [place, fresh] = judged_.try_emplace(key, simple, false);
      if (fresh && !simple.choices.empty())
        place->second.second = under(right_, simple.edits(), std::bind_front(&Testbed::passes, &testbed_));
      if (place->second.second) return simple;
    }
    return {};
  }

  // Notes the candidate if the log passes under it, without the edits that it can do without.
  bool consider(const Candidate& candidate) {
    std::optional<Candidate> good = passing(candidate);
    if (!good) return false;
    for (std::size_t k = good->choices.size(); k-- > 0 && good->choices.size() > 1;) {
      if (k >= good->choices.size()) continue;
      if (const std::optional<Candidate> fewer = passing(fitted(good->without(k)))) good = fewer;
    }
    if (!found_.empty() && good->complexity() < found_[0].complexity()) found_.clear();
    const auto same_ids = [&](const Candidate& other) { return ids(other) == ids(*good); };
    std::erase_if(found_, [&](const Candidate& other) {
      return same_ids(other) && other.misfit > 1.5 * good->misfit + 10 * testbed_.rounding;
    });
    if (found_.empty() || (good->complexity() == found_[0].complexity() && found_.size() < 4 &&
                           std::ranges::none_of(found_, same_ids)))
      found_.push_back(*good);
    return true;
  }

  static std::set<std::string> ids(const Candidate& candidate) {
    std::set<std::string> all;
    for (const Edit& edit : candidate.edits()) all.insert(edit.diagnosis.id);
    return all;
  }

  // An edit must halve what is left to be worth its place, and a parameter must take off nearly as much again.
  [[nodiscard]] double cost(const Candidate& candidate) const {
    return std::log(candidate.misfit + testbed_.rounding) + std::log(candidate.misdirection + 0.01) / 2 +
           0.7 * static_cast<double>(candidate.depth()) + 0.6 * static_cast<double>(candidate.unknowns().size());
  }

  // The parent with one more edit, and with the step's scale left to the fit.
  Candidate child_of(const Candidate& parent, const Choice& choice) {
    Candidate child = parent.with(choice);
    // The scale of a parent that explains little is no better than a guess.
    const bool fresh_scale = parent.misfit > 0.3 || !parent.uses(Slot::scale);
    const bool held =
        std::ranges::any_of(child.choices, [](const Choice& other) { return other.family->holds_scale; });
    if (fresh_scale || held) std::erase_if(child.choices, std::mem_fn(&Choice::is_scale));
    if (fresh_scale && !held)
      child.choices.emplace_back(scales_, Family::Values{parent.misfit > 0.3 ? testbed_.likely_scale : 1});
    child = fitted(child);
    // The new edit may have made an earlier one needless, or a scale that it cannot be told from.
    for (std::size_t k = child.choices.size();
         k-- > 0 && child.misfit < parent.misfit / 10 && child.misfit > testbed_.gate;) {
      if (child.choices[k].family == choice.family || child.choices[k].evident) continue;
      Candidate fewer = child.without(k);
      for (Choice& other : fewer.choices) {
        // A limit of clipping and a scale act through their product.
        if (child.choices[k].is_scale() && other.slot() == Slot::clip && !other.unknowns.empty())
          other.unknowns[0].value *= std::abs(child.choices[k].unknowns.at(0).value);
      }
      if (fewer = fitted(fewer); fewer.misfit < 1.5 * child.misfit) child = fewer;
    }
    return child;
  }

  // An activation and a loss each change g altogether, so mending one alone may gain nothing. Their pairs are
  // tried.
  void pair_model_edits(const Candidate& parent, const std::function<void(const Candidate&)>& meet) {
    std::vector<Choice> fixed = offered(parent);
    std::erase_if(fixed, [](const Choice& choice) { return !choice.unknowns.empty(); });
    for (const Choice& first : fixed) {
      if (first.slot() != Slot::activation && first.slot() != Slot::derivative) continue;
      Candidate half = parent.with(first);
      half.misfit = parent.misfit;
      for (const Choice& second : fixed) {
        if (second.slot() == Slot::loss && found_.empty() && testbed_.work < limit_) meet(child_of(half, second));
      }
    }
  }

  // Clipping and momentum hide what the other stages do, and those hide them, so no one edit need lead the way.
  // Each of the two is therefore tried with every pair of the edits that a case can state.
  void cross_with_hiding_options() {
    std::vector<Choice> stated;
    for (const Choice& choice : offered(root_)) {
      const bool another_start = !stated.empty() && stated.back().family == choice.family;
      if (!another_start && !choice.edit().change) stated.push_back(choice);
    }
    for (const Slot slot : {Slot::clip, Slot::momentum}) {
      const auto option = std::ranges::find_if(
          stated, [slot](const Choice& choice) { return choice.slot() == slot && !choice.unknowns.empty(); });
      for (std::size_t k = 0; option != stated.end() && k < stated.size(); ++k) {
        const Candidate two = root_.with(*option).with(stated[k]);
        for (std::size_t l = 0; l < k && stated[k].slot() != slot; ++l) {
          if (!found_.empty() || testbed_.work > limit_) return;
          if (!two.uses(stated[l].slot())) consider(fitted(two.with(stated[l])));
        }
      }
    }
  }

  // Returns the best candidate that it has met.
  Candidate explore(const Candidate& seed, int expansions) {
    std::multimap<double, Candidate> open;
    Candidate best = fitted(seed);
    const auto meet = [&](const Candidate& candidate) {
      if (std::isinf(candidate.misfit) || consider(candidate)) return;
      if (!(cost(best) <= cost(candidate))) best = candidate;
      if (candidate.depth() < most_edits) open.emplace(cost(candidate), candidate);
    };
    if (seed.depth() > 0) meet(Candidate(best));
    const Candidate scaled = fitted(root_.with({scales_, {testbed_.likely_scale}}));
    meet(scaled);
    if (std::isinf(scaled.misfit)) open.emplace(0, root_);
    for (; found_.empty() && !open.empty() && expansions > 0 && testbed_.work < limit_; --expansions) {
      const Candidate parent = open.extract(open.begin()).mapped();
      std::map<std::shared_ptr<const Family>, Candidate> of_family;
      std::vector<Candidate*> children;
      for (const Choice& choice : offered(parent)) {
        if (choice.is_scale() || testbed_.work > limit_) continue;
        const Candidate child = child_of(parent, choice);
        const auto [place, fresh] = of_family.try_emplace(choice.family, child);
        if (fresh) children.push_back(&place->second);
        if (child.misfit < place->second.misfit) place->second = child;
      }
      for (const Candidate* child : children) {
        // An edit that changes nothing here may still be what the judge needs, but it leads nowhere.
        const bool changes = std::abs(child->misfit - parent.misfit) > 1e-3 * parent.misfit ||
                             child->misdirection < parent.misdirection / 2;
        if (changes) meet(*child);
        if (!changes) consider(*child);
      }
      // Once the steps point the right way, what is left may be in the model.
      const bool aligned =
          parent.depth() == 0 || (parent.depth() == 1 && parent.misdirection < scaled.misdirection / 2);
      if (aligned && !testbed_.rarely_fails && parent.misfit > 1e-4 && !open.empty() &&
          open.begin()->second.misfit > parent.misfit / 10)
        pair_model_edits(parent, meet);
    }
    return best;
  }

  // Tries every other edit in the place of each of an explanation's.
  void find_equals(const Candidate& explanation) {
    for (std::size_t k = 0; k < explanation.choices.size(); ++k) {
      const Candidate rest = explanation.without(k);
      if (explanation.choices[k].evident) continue;
      std::vector<Choice> others = offered(rest);
      others.emplace_back(scales_, Family::Values{testbed_.likely_scale});
      for (const Choice& choice : others) {
        const bool tried = rest.choices.size() == root_.choices.size() && choice.unknowns.empty();
        if (tried || choice.unknowns.size() > 1 || rest.uses(choice.slot()) || testbed_.work > limit_) continue;
        consider(fitted(rest.with(choice)));
      }
    }
  }

  const Claim& right_;
  Testbed& testbed_;
  const std::vector<Edit>& hints_;
  std::shared_ptr<const Family> scales_;
  Candidate root_;
  double limit_ = 0;
  // It keeps the families whose addresses are in its keys.
  std::map<std::string, std::pair<Candidate, bool>> judged_;
  std::vector<Candidate> found_;
  std::multimap<double, Candidate> promising_;  // single edits that take some of the error away, by their cost
};

}  // namespace

std::vector<Explanation> search(const Claim& right, Testbed& testbed, const std::vector<Edit>& evident,
                                const std::vector<Edit>& hints) {
  return Search(right, testbed, evident, hints).run();
}

}  // namespace sgdref
