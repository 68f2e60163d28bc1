// Three stages. The proposal grows until a round shows nothing new. It then shrinks, by running the
// job without each addition. Last it is tidied, and the job runs under exactly what will be
// written.
#include "compiler/learn/learn.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "compiler/backend/bundle.h"
#include "compiler/learn/library.h"
#include "compiler/learn/needs.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/request/job_view.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t candidate_limit = 500;  // each one costs a compilation

Additions merged(Additions additions, const Additions& more) {
  for (const Addition& addition : more) {
    std::erase_if(additions, [&](const Addition& old) {
      return old.line == addition.line || (!old.key.empty() && old.key == addition.key);
    });
    additions.push_back(addition);
  }
  return additions;
}

// What a user would notice of a run. Exit statuses alone miss a failure inside a pipeline.
std::string outline_of(const Trial& trial, bool with_output) {
  const Receipt& receipt = trial.receipt;
  std::string outline = fmt::format("{} {} {} {}", receipt.accepted, receipt.termination.detail,
                                    std::ranges::count(trial.standard_output, '\n'),
                                    std::ranges::count(trial.standard_error, '\n'));
  for (const OutputRecord& output : receipt.outputs) {
    if (with_output && output.digest) outline += to_string(*output.digest);
    outline += '\n';
  }
  return with_output ? outline + trial.standard_output : outline;
}

// Where the job will find its program, or nothing if the policy's `run` rules already allow that.
Result<std::optional<std::string>> unlisted_program(const std::string& word, const Policy& policy,
                                                    const std::string& image_root) {
  const ProcessBlock& process = policy.process;
  std::vector<std::string> found;
  if (word.contains('/')) {
    found.push_back(normalise_path(join_path(process.workdir.value, word)));
  } else if (const auto path = process.environment.find("PATH");
             path != process.environment.end()) {
    for (const std::string_view folder : split(path->second.value, ':')) {
      std::string candidate = normalise_path(join_path(folder, word));
      const std::string stored = real_path_in(image_root, candidate).value_or("");
      if (is_within(candidate, "/code") || access(stored.c_str(), X_OK) == 0)
        found.push_back(std::move(candidate));
    }
  }
  if (found.empty()) return fail("`{}` is not on the policy's PATH; give its full path", word);
  for (const std::string& candidate : found) {
    for (const auto& pattern : process.run) {
      if (pattern_matches(pattern.value, candidate)) return std::nullopt;
    }
  }
  if (!is_nameable(found.front())) return fail("a policy cannot name `{}`", found.front());
  return found.front();
}

class Learner {
 public:
  Learner(const PolicyFile& file, const Policy& written, const SampleJob& job, std::size_t rounds,
          const std::function<void(const Trial&)>& on_round)
      : file_(file), written_(written), job_(job), round_limit_(rounds), on_round_(on_round) {}

  Result<Lesson> run() {
    if (const BoundaryTraits boundary = traits_of(written_.boundary.value);
        boundary.has_own_kernel) {
      return fail(
          "{} does not report the paths that a job tries, so nothing can be learned there; "
          "learn with `boundary = process`, then change it",
          boundary.title);
    }
    image_root_ = TRY(image_root_of(
        job_.proposal, {.image = written_.image.value, .image_digest = written_.image_digest}));
    TRY(make_startable());
    const Trial observed = TRY(grow());
    lesson_.last = TRY(run_under(lesson_.additions, Watching::plain));
    Needs hosts;
    add_host_needs(observed.receipt, written_, hosts);
    if (lesson_.last.receipt.accepted || !hosts.additions.empty())
      TRY(shrink(outline_of(observed, true) == outline_of(lesson_.last, true)));
    if (lesson_.last.receipt.accepted) TRY(tidy());
    // No round follows, so no round can reach these.
    propose_hosts(hosts);
    return std::move(lesson_);
  }

 private:
  // The error is the compiler's first objection.
  [[nodiscard]] Result<CompiledPolicy> compile(const Additions& additions) const {
    Compilation compilation = TRY(file_.compile_with(additions));
    if (compilation.compiled) return std::move(*compilation.compiled);
    for (const Diagnostic& diagnostic : compilation.diagnostics) {
      if (severity_of(diagnostic.code) == Severity::error) return fail("{}", diagnostic.message);
    }
    return fail("the file holds no policy");
  }

  // Everything that joins the proposal passes here, and so passes `check`.
  Result<> adopt(const Additions& more) {
    Additions additions = merged(lesson_.additions, more);
    TRY(compile(additions));
    lesson_.additions = std::move(additions);
    return {};
  }

  void withhold(const Withheld& withheld) {
    if (std::ranges::find(lesson_.withheld, withheld) == lesson_.withheld.end())
      lesson_.withheld.push_back(withheld);
  }

  // True if the proposal grew.
  bool consider(const Needs& needs) {
    for (const Withheld& withheld : needs.withheld) withhold(withheld);
    bool grew = false;
    for (const Addition& addition : needs.additions) {
      if (considered_.size() >= candidate_limit || !considered_.insert(addition.line).second)
        continue;
      const auto adopted = adopt({addition});
      grew |= adopted.has_value();
      if (!adopted)
        withhold({"a rule that fails `check`", adopted.error().message, by_hand(addition)});
    }
    return grew;
  }

  Result<Trial> run_under(const Additions& additions, Watching watching) {
    Trial trial = TRY(run_trial(TRY(compile(additions)), job_, watching));
    ++lesson_.rounds;
    on_round_(trial);
    return trial;
  }

  [[nodiscard]] bool has_rounds(std::size_t count) {
    if (lesson_.rounds + count > round_limit_) lesson_.ran_out_of_rounds = true;
    return lesson_.rounds + count <= round_limit_;
  }

  Result<> make_startable() {
    if (const auto program =
            TRY(unlisted_program(job_.proposal.command.front(), written_, image_root_)))
      TRY(within("cannot let the job start " + *program, allow_program(*program)));
    return adopt(TRY(request_needs(job_.proposal, written_)));
  }

  Result<> allow_program(const std::string& program) {
    for (const Addition& profile : profiles_for(program)) {
      if (adopt({profile})) return {};
    }
    Needs needs;
    add_path_needs({{program, "execute"}}, generate_mounts(written_), image_root_, needs);
    if (!needs.withheld.empty()) {
      const Withheld& first = needs.withheld.front();
      return fail("{}{}{}", first.why,
                  first.line.empty() ? "" : "; to grant it, add: ", first.line);
    }
    for (Addition& mount : needs.additions) mount.may_be_needless = false;
    needs.additions.push_back({Section::process, "run " + string_literal(program)});
    return adopt(needs.additions);
  }

  Result<Trial> grow() {
    while (true) {
      Trial trial = TRY(run_under(lesson_.additions, Watching::observed));
      Needs needs;
      add_syscall_needs(trial.receipt, needs);
      add_path_needs(trial.paths, TRY(compile(lesson_.additions)).mounts(), image_root_, needs);
      add_output_needs(trial.receipt, written_, needs);
      add_limit_needs(trial.receipt, written_, needs);
      // One more to observe, one to confirm, and one for the tidy form.
      if (!consider(needs) || !has_rounds(3)) return trial;
    }
  }

  // Tries the job without all of `suspects`, and failing that without each half of them.
  Result<> drop_needless(const std::vector<std::string>& suspects, bool is_repeatable) {
    if (suspects.empty() || !has_rounds(2)) return {};
    Additions fewer = lesson_.additions;
    std::erase_if(fewer,
                  [&](const Addition& it) { return std::ranges::count(suspects, it.line) > 0; });
    if (compile(fewer)) {
      Trial trial = TRY(run_under(fewer, Watching::plain));
      if (outline_of(trial, is_repeatable) == outline_of(lesson_.last, is_repeatable)) {
        lesson_.additions = std::move(fewer);
        lesson_.last = std::move(trial);
        return {};
      }
    }
    if (suspects.size() == 1) return {};
    const auto middle = suspects.begin() + std::ssize(suspects) / 2;
    TRY(drop_needless({middle, suspects.end()}, is_repeatable));
    return drop_needless({suspects.begin(), middle}, is_repeatable);
  }

  Result<> shrink(bool is_repeatable) {
    std::vector<std::string> suspects;
    for (const Addition& addition : lesson_.additions) {
      if (addition.may_be_needless) suspects.push_back(addition.line);
    }
    return drop_needless(suspects, is_repeatable);
  }

  Result<> tidy() {
    Additions tidied = with_syscall_groups(lesson_.additions);
    if (!compile(tidied)) tidied = lesson_.additions;
    for (const Addition& limit : measured_limits(lesson_.last.receipt.usage, written_)) {
      if (Additions more = merged(tidied, {limit}); compile(more)) tidied = std::move(more);
    }
    if (std::ranges::equal(tidied, lesson_.additions, {}, &Addition::line, &Addition::line))
      return {};
    Trial trial = TRY(run_under(tidied, Watching::plain));
    if (outline_of(trial, false) != outline_of(lesson_.last, false)) return {};
    lesson_.additions = std::move(tidied);
    lesson_.last = std::move(trial);
    return {};
  }

  void propose_hosts(Needs& hosts) {
    if (lesson_.last.receipt.accepted) {
      for (const Addition& host : std::exchange(hosts.additions, {}))
        withhold({"the host " + host.key, "the job passes without it", by_hand(host)});
    }
    consider(hosts);
  }

  const PolicyFile& file_;
  const Policy& written_;
  const SampleJob& job_;
  std::size_t round_limit_;
  const std::function<void(const Trial&)>& on_round_;
  std::set<std::string> considered_;
  std::string image_root_;
  Lesson lesson_;
};

}  // namespace

Result<Compilation> PolicyFile::compile_with(const Additions& additions) const {
  const std::string text = TRY(with_additions(saved, additions));
  const auto with_text = [&](const WantedFile& wanted) -> Result<std::string> {
    if (wanted.name == base_name(path)) return text;
    return reader(wanted);
  };
  Compilation compilation = TRY(compile_policy(path, with_text));
  if (!compilation.compiled) return compilation;
  std::ranges::move(check_within_all(compilation.compiled->policy(), ceilings),
                    std::back_inserter(compilation.diagnostics));
  if (has_errors(compilation.diagnostics)) compilation.compiled.reset();
  return compilation;
}

std::vector<std::string> Lesson::hosts() const {
  std::vector<std::string> names;
  for (const Addition& addition : additions) {
    if (addition.section == Section::network) names.push_back(addition.key);
  }
  return names;
}

Result<Lesson> learn(const PolicyFile& file, const Policy& written, const SampleJob& job,
                     std::size_t rounds, const std::function<void(const Trial&)>& on_round) {
  return Learner(file, written, job, rounds, on_round).run();
}

}  // namespace policyc::compiler
