#include "runtime/evidence/journal.h"

#include <fcntl.h>

#include "tests/unit/support.h"

namespace policyc::evidence {
namespace {

struct OpenJournal {
  TemporaryFolder folder;
  Home home{folder.path()};
  Journal file = must(Journal::create(home, {.admitted = {.attempt = "one"}}));

  void note(const std::string& secret, const std::string& id) {
    must(file.note_credential({{secret, "command", id}, seconds(5), {"a.test"}, {"./revoke"}},
                              Durability::synced));
  }
  void append(const std::string& text) const {
    const Fd raw = must(open_file(home.journal("one"), O_WRONLY | O_APPEND));
    must(write_all(raw.get(), text));
  }
};

TEST_CASE("the journal gives the last word on each secret, and the requests without an answer") {
  OpenJournal journal;
  journal.note("first", "old");
  journal.note("second", "other");
  journal.note("first", "new");
  // Enough that lines lie across the reader's buffer.
  for (std::uint64_t number = 1; number <= 500; ++number) {
    must(journal.file.note_forwarding(number, {"POST", "/\n" + std::to_string(number)}));
    if (number != 7 && number != 499) must(journal.file.note_answered(number));
  }
  const RunningJob job = must(journal.file.read());
  REQUIRE((job.credentials.size() == 2 && job.unanswered.size() == 2));
  CHECK((job.credentials[0].record.id == "new" && job.credentials[1].record.id == "other"));
  CHECK(job.credentials[0].revoke == std::vector<std::string>{"./revoke"});
  CHECK((job.unanswered[0].url == "/\n7" && job.unanswered[1].url == "/\n499"));
}

TEST_CASE("an entry that was torn at any byte spoils no other") {
  OpenJournal journal;
  journal.note("before", "a");
  const std::string entry = "\n{\"answered\":1}";
  must(journal.file.note_forwarding(1, {"POST", "/"}));
  for (std::size_t length = 1; length < entry.size(); ++length)
    journal.append(entry.substr(0, length));
  journal.note("after", "b");
  const RunningJob job = must(journal.file.read());
  CHECK((job.credentials.size() == 2 && job.unanswered.size() == 1));

  journal.append(entry);
  CHECK(must(journal.file.read()).unanswered.empty());
}

TEST_CASE("journals that cannot be listed are not taken for none") {
  TemporaryFolder folder;
  const Home home(folder.path());
  CHECK(must(running_attempts(home)).empty());
  folder.write("running", "not a folder");
  CHECK(!running_attempts(home));
  CHECK(!observe_running(home));
}

}  // namespace
}  // namespace policyc::evidence
