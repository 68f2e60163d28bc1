#include "runtime/evidence/log.h"

#include "runtime/format/home.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

struct Log {
  TemporaryFolder folder;
  std::string home = must(open_home(folder.path()));
  PrivateKey key = must(read_host_private_key(home));

  [[nodiscard]] Result<> append() const {
    return TRY(LockedLog::open(home)).append(Event::trust, "data", key);
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    return must(read_file(home + "/evidence/" + name, mebibytes(1)));
  }
  // How many records there are; each must follow the one before.
  [[nodiscard]] std::uint64_t chained() const {
    std::optional<Digest> previous;
    std::uint64_t count = 0;
    must(for_each_line(home, [&](std::string_view line) -> Result<> {
      const Record record = TRY(parse_record(line));
      CHECK((record.sequence == ++count && record.previous == previous &&
             is_signed_by(record, key.public_key())));
      previous = digest_of(line);
      return {};
    }));
    return count;
  }
};

TEST_CASE("the log survives a writer's death at any byte") {
  Log log;
  must(log.append());
  const std::string head = log.read("head");
  const std::size_t first = log.read("log.jsonl").size();
  must(log.append());
  const std::string both = log.read("log.jsonl");
  for (std::size_t length = first; length <= both.size(); ++length) {
    log.folder.write("evidence/head", head);
    log.folder.write("evidence/log.jsonl", both.substr(0, length));
    must(log.append());
    CHECK(log.chained() == (length == both.size() ? 3 : 2));
  }
}

TEST_CASE("a log that has lost records takes no more") {
  Log log;
  must(log.append());
  const std::string first = log.read("log.jsonl");
  must(log.append());
  SUBCASE("cut") { log.folder.write("evidence/log.jsonl", first); }
  SUBCASE("headless") { must(remove_tree(log.home + "/evidence/head")); }
  SUBCASE("removed") { must(remove_tree(log_path(log.home))); }
  CHECK(error_of(log.append()).contains("has lost records"));
}

}  // namespace
}  // namespace policyc
